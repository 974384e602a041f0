//! Writes a module's checked kernels to a folder, for `spirv-val` and `spirv-dis`.
//!
//! Usage: instrument MODULE FOLDER

use rur_instrument::{Options, instrument};
use spirv::Op;
use std::error::Error;
use std::path::PathBuf;
use ur_api::spirv::{Module, string};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, folder] = &Vec::from_iter(std::env::args_os().map(PathBuf::from))[..] else {
        return Err("usage: instrument MODULE FOLDER".into());
    };
    let (bytes, stem) = (std::fs::read(module)?, module.file_stem().unwrap_or_default().display());
    let module = Module::parse(&bytes)?;
    let entries = module.declarations().filter(|it| it.op == Some(Op::EntryPoint));
    for (index, entry) in entries.enumerate() {
        let name = Vec::from_iter(string(entry.operands.get(2..).unwrap_or_default()));
        let file = folder.join(format!("{stem}-{index}.spv"));
        match instrument(&bytes, &name, Options { footprints: true, unwritten: true }) {
            Ok((checked, it)) => {
                std::fs::write(&file, checked)?;
                println!("{file:?}: {} sites, looks up: {}", it.sites.len(), it.looks_up);
            }
            Err(error) => println!("{file:?}: not checked, as {error}"),
        }
    }
    Ok(())
}
