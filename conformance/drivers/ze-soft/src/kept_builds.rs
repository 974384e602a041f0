//! The compiler's output on disk, for later processes. What cannot be read or written is compiled.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::ptr::{null, null_mut};

use opencl_sys::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};

use crate::error::Result;
use crate::opencl::{self, Owned, check, created};

/// `source` is all that goes into the build. A file holds it, and then the binary.
pub fn get(folder: &Path, source: &[u8], compile: impl FnOnce() -> Result<Owned>) -> Result<Owned> {
    let mut hasher = DefaultHasher::new();
    (source, &crate::config::config().opencl).hash(&mut hasher);
    let file = folder.join(format!("{:016x}", hasher.finish()));
    let kept = fs::read(&file).unwrap_or_default();
    if let Some(program) = kept.strip_prefix(source).and_then(|binary| load(binary).ok()) {
        return Ok(program);
    }
    let program = compile()?;
    if let Ok(binary) = binary_of(&program) {
        // Another process must never see half a file.
        let draft = file.with_extension(format!("{}-{:p}", std::process::id(), program.raw()));
        _ = fs::write(&draft, [source, &binary].concat()).and_then(|()| fs::rename(&draft, file));
    }
    Ok(program)
}

fn load(binary: &[u8]) -> Result<Owned> {
    // SAFETY: the length is that of the binary, and the program is ours to release.
    opencl::with(|cl| unsafe {
        let (size, bytes, none) = (binary.len(), binary.as_ptr(), null_mut());
        let raw = created(|status| {
            (cl.api.clCreateProgramWithBinary)(
                cl.context,
                1,
                &cl.device,
                &size,
                &bytes,
                null_mut(),
                status,
            )
        })?;
        let program = Owned::new(raw, cl.api.clReleaseProgram);
        check((cl.api.clBuildProgram)(raw, 0, null(), c"".as_ptr(), none, none)).map(|()| program)
    })
}

fn binary_of(program: &Owned) -> Result<Vec<u8>> {
    // SAFETY: the program has one device, so each answer is one word, and the binary has its size.
    opencl::with(|cl| unsafe {
        let ask = |query, word: &mut usize| {
            check((cl.api.clGetProgramInfo)(
                program.raw(),
                query,
                size_of::<usize>(),
                word,
                null_mut(),
            ))
        };
        let mut size = 0;
        ask(CL_PROGRAM_BINARY_SIZES, &mut size)?;
        let mut binary = vec![0u8; size];
        ask(CL_PROGRAM_BINARIES, &mut binary.as_mut_ptr().expose_provenance()).map(|()| binary)
    })
}
