//! Finds the SPIR-V modules that lie in shared libraries.

use anyhow::{Context, Result};
use spirv::{MAGIC_NUMBER, Op};
use std::fs;
use std::path::Path;

const HEADER_BYTES: usize = 20;

/// Adds the modules with code, of all libraries below `folder`.
pub fn collect(folder: &Path, modules: &mut Vec<Vec<u8>>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder:?}"))? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, modules)?;
        } else if path.extension().is_some_and(|it| it == "so") {
            let library = fs::read(&path)?;
            for start in memchr::memmem::find_iter(&library, &MAGIC_NUMBER.to_le_bytes()) {
                let rest = &library[start..];
                modules.extend(length(rest).map(|length| rest[..length].to_vec()));
            }
        }
    }
    Ok(())
}

/// A module ends with the first function that no other follows.
fn length(bytes: &[u8]) -> Option<usize> {
    let half = |at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let op = |at| Op::from_u32(half(at)?.into());
    op(HEADER_BYTES).filter(|first| *first == Op::Capability)?;
    let mut at = HEADER_BYTES;
    loop {
        let ends_function = op(at)? == Op::FunctionEnd;
        at += 4 * usize::from(half(at + 2).filter(|words| *words > 0)?);
        if ends_function && op(at) != Some(Op::Function) {
            return (at <= bytes.len()).then_some(at);
        }
    }
}
