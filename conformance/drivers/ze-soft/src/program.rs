//! Building SPIR-V, and the driver's native format.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use crate::config::config;
use crate::error::Result;
use crate::interface::Interface;
use crate::lock;
use crate::opencl::{self, OpenCl, Owned, check, created};

/// One SPIR-V module, with all that goes into its compilation.
pub struct Unit {
    pub interface: Interface,
    spirv: Vec<u8>,
    flags: String,
    pub constants: Vec<(u32, Vec<u8>)>,
}

impl Unit {
    pub fn new(spirv: Vec<u8>, flags: String) -> Result<Self> {
        let interface = Interface::read(&spirv);
        let interface = interface.ok_or_else(|| {
            refusal!(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "the input is not valid SPIR-V")
        })?;
        Ok(Self { interface, spirv, flags, constants: Vec::new() })
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.split_whitespace().any(|own| own == flag)
    }

    /// The flags that mean something to the OpenCL compiler. Those for a GPU's are ignored.
    fn opencl_flags(&self) -> CString {
        let shared = self
            .flags
            .split_whitespace()
            .filter(|flag| flag.starts_with("-cl-") && !flag.starts_with("-cl-intel"));
        CString::new(shared.collect::<Vec<_>>().join(" ")).unwrap_or_default()
    }

    fn create(&self, cl: &OpenCl) -> Result<Owned> {
        // SAFETY: the lengths are those of the buffers, and the program is ours to release.
        unsafe {
            let raw = created(|status| {
                (cl.api.clCreateProgramWithIL)(
                    cl.context,
                    self.spirv.as_ptr(),
                    self.spirv.len(),
                    status,
                )
            })?;
            let program = Owned::new(raw, cl.api.clReleaseProgram);
            for (id, value) in &self.constants {
                check((cl.api.clSetProgramSpecializationConstant)(
                    raw,
                    *id,
                    value.len(),
                    value.as_ptr(),
                ))?;
            }
            Ok(program)
        }
    }
}

/// Builds one executable program. The error's message is the compiler's log.
pub fn build(units: &[Arc<Unit>]) -> Result<Owned> {
    static BUILT: Mutex<BTreeMap<Vec<u8>, Result<Owned>>> = Mutex::new(BTreeMap::new());
    if let Some(folder) = &config().keep_builds {
        return crate::kept_builds::get(folder, &to_native(units, 0), || compile(units));
    }
    if !config().reuse_builds {
        return compile(units);
    }
    let mut built = lock(&BUILT);
    let kept = built.entry(to_native(units, 0)).or_insert_with(|| compile(units));
    let raw = kept.as_ref().map_err(Clone::clone)?.raw();
    // SAFETY: the map keeps the program alive, and the new reference is ours to release.
    opencl::with(|cl| unsafe {
        check((cl.api.clRetainProgram)(raw)).map(|()| Owned::new(raw, cl.api.clReleaseProgram))
    })
}

fn compile(units: &[Arc<Unit>]) -> Result<Owned> {
    opencl::with(|cl| {
        let finish = |status: i32, program: Owned| {
            ensure!(
                status == 0,
                ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                "error {status}: {}",
                cl.build_log(&program)
            );
            Ok(program)
        };
        let none = null_mut();
        let mut objects = Vec::new();
        for unit in units {
            let (program, flags) = (unit.create(cl)?, unit.opencl_flags());
            // SAFETY: the program is live, and the flags are a C string.
            let status = unsafe {
                match units.len() {
                    1 => {
                        return finish(
                            (cl.api.clBuildProgram)(
                                program.raw(),
                                0,
                                null(),
                                flags.as_ptr(),
                                none,
                                none,
                            ),
                            program,
                        );
                    }
                    _ => (cl.api.clCompileProgram)(
                        program.raw(),
                        0,
                        null(),
                        flags.as_ptr(),
                        0,
                        none,
                        none,
                        none,
                        none,
                    ),
                }
            };
            objects.push(finish(status, program)?);
        }
        let (inputs, mut status): (Vec<_>, _) = (objects.iter().map(Owned::raw).collect(), 0);
        // SAFETY: the inputs are live, and the result is ours to release.
        unsafe {
            let count = inputs.len() as u32;
            let linked = (cl.api.clLinkProgram)(
                cl.context,
                0,
                null(),
                null(),
                count,
                inputs.as_ptr(),
                none,
                none,
                &mut status,
            );
            ensure!(
                !linked.is_null(),
                ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                "error {status}: the modules do not link"
            );
            finish(status, Owned::new(linked, cl.api.clReleaseProgram))
        }
    })
}

const MAGIC: &[u8] = b"ze-soft native 1";

/// A native binary holds the units themselves, and the IP version that they were built for.
pub fn to_native(units: &[Arc<Unit>], ip_version: u32) -> Vec<u8> {
    let mut binary = MAGIC.to_vec();
    let mut put = |tag: u32, bytes: &[u8]| {
        binary.extend([tag, bytes.len() as u32].map(u32::to_le_bytes).as_flattened());
        binary.extend(bytes);
    };
    put(units.len() as u32, &ip_version.to_le_bytes());
    for unit in units {
        put(0, &unit.spirv);
        put(unit.constants.len() as u32, unit.flags.as_bytes());
        unit.constants.iter().for_each(|(id, value)| put(*id, value));
    }
    binary
}

pub fn from_native(binary: &[u8], ip_version: u32) -> Option<Vec<Unit>> {
    let mut rest = binary.strip_prefix(MAGIC)?;
    let mut take = || {
        let mut word = || Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?));
        let (tag, length) = (word()?, word()?);
        Some((tag, rest.split_off(..length as usize)?.to_vec()))
    };
    let (count, _) = take()
        .filter(|(count, built_for)| *count != 0 && *built_for == ip_version.to_le_bytes())?;
    let unit = |_| {
        let ((_, spirv), (constants, flags)) = (take()?, take()?);
        let mut unit = Unit::new(spirv, String::from_utf8(flags).ok()?).ok()?;
        unit.constants = (0..constants).map(|_| take()).collect::<Option<_>>()?;
        Some(unit)
    };
    (0..count).map(unit).collect()
}
