//! Checks that a module is whole before a driver sees it: their readers abort the process on one
//! that is not.

use super::module::cut_short;
use super::{Module, Version};
use crate::{Result, ensure};
use spirv::{Decoration, Op};
use std::collections::HashSet;

/// The most that is accepted; drivers count a module's bytes in 32 bits.
pub const MAX_BYTES: usize = 1 << 31;

const OLDEST: Version = Version { major: 1, minor: 0 };
const NEWEST_PUBLISHED: Version =
    Version { major: spirv::MAJOR_VERSION, minor: spirv::MINOR_VERSION };

/// Refuses a module that is not whole, or whose version is neither published nor one that `device`
/// has `reported`.
///
/// Drivers take newer versions than they report: Intel's CPU driver reports 1.4 and builds 1.6. So
/// the driver decides about each published version.
pub fn check(bytes: &[u8], reported: Version, device: &str) -> Result<()> {
    let size = bytes.len();
    ensure!(
        size <= MAX_BYTES,
        UNSUPPORTED_SIZE,
        "{size} bytes of SPIR-V are over the limit of {MAX_BYTES}"
    );
    let module = Module::parse(bytes)?;
    let (version, newest) = (module.version(), reported.max(NEWEST_PUBLISHED));
    ensure!(
        (OLDEST..=newest).contains(&version),
        UNSUPPORTED_VERSION,
        "the module is SPIR-V {version}, and only {OLDEST} to {newest} can be built for {device}"
    );
    early_end(&module).map_or(Ok(()), |place| Err(cut_short(size, &place)))
}

/// Where the module ends, if that is between two instructions and too early.
fn early_end(module: &Module) -> Option<String> {
    const LINKAGE_ATTRIBUTES: u32 = Decoration::LinkageAttributes as u32;
    let (mut has_memory_model, mut in_function) = (false, false);
    let (mut needed, mut defined) = (Vec::new(), HashSet::new());
    for instruction in module.instructions() {
        let operand = |index: usize| instruction.operands.get(index).copied();
        match instruction.op {
            Some(Op::MemoryModel) => has_memory_model = true,
            Some(Op::EntryPoint) => needed.extend(operand(1)),
            Some(Op::FunctionCall) => needed.extend(operand(2)),
            Some(Op::Decorate) if operand(1) == Some(LINKAGE_ATTRIBUTES) => {
                needed.extend(operand(0))
            }
            Some(Op::Variable | Op::UntypedVariableKHR) if !in_function => {
                defined.extend(operand(1))
            }
            Some(Op::DecorationGroup) => defined.extend(operand(0)),
            Some(Op::Function) => {
                in_function = true;
                defined.extend(operand(1));
            }
            Some(Op::FunctionEnd) => in_function = false,
            _ => {}
        }
    }
    match needed.iter().find(|id| !defined.contains(id)) {
        _ if !has_memory_model => Some("before the memory model".into()),
        _ if in_function => Some("inside a function".into()),
        missing => missing.map(|id| format!("before the definition of %{id}")),
    }
}
