//! Checks that a SPIR-V module is whole before a driver sees it: their readers abort the process
//! on one that is not.

use spirv::{MAGIC_NUMBER, Op};
use std::collections::HashSet;
use std::fmt;
use ur_api::{Result, ensure, error};

const HEADER_WORDS: usize = 5;

/// The most that is accepted; drivers count a module's bytes in 32 bits.
pub const MAX_BYTES: usize = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    /// The newest of a list like `SPIR-V_1.0 SPIR-V_1.4`.
    pub fn newest_in(list: &str) -> Option<Self> {
        let parse = |word: &str| {
            let (major, minor) = word.strip_prefix("SPIR-V_")?.split_once('.')?;
            Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
        };
        list.split_whitespace().filter_map(parse).max()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

pub fn is_module(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// Refuses a module that is not whole, or is newer than `newest`, the most that `device` takes.
pub fn check(module: &[u8], newest: Version, device: &str) -> Result<()> {
    let size = module.len();
    ensure!(
        size <= MAX_BYTES,
        UNSUPPORTED_SIZE,
        "{size} bytes of SPIR-V are over the limit of {MAX_BYTES}"
    );
    let (words, rest) = module.as_chunks::<4>();
    let read: fn([u8; 4]) -> u32 = match words.first() {
        Some(magic) if u32::from_be_bytes(*magic) == MAGIC_NUMBER => u32::from_be_bytes,
        Some(magic) if u32::from_le_bytes(*magic) != MAGIC_NUMBER => {
            return Err(error!(INVALID_BINARY, "this is not SPIR-V: it starts with {magic:02x?}"));
        }
        _ => u32::from_le_bytes,
    };
    let cut = |place: &str| {
        error!(INVALID_BINARY, "the SPIR-V is cut short: its {size} bytes end {place}")
    };
    if words.len() < HEADER_WORDS {
        return Err(cut("inside the header"));
    }
    let [_, major, minor, _] = read(words[1]).to_be_bytes();
    let version = Version { major, minor };
    ensure!(
        Version { major: 1, minor: 0 } <= version && version <= newest,
        UNSUPPORTED_VERSION,
        "the module is SPIR-V {version}, and {device} takes 1.0 to {newest}"
    );
    let schema = read(words[4]);
    ensure!(schema == 0, INVALID_BINARY, "the SPIR-V has the unknown schema {schema}");
    if !rest.is_empty() {
        return Err(cut("inside a word"));
    }
    walk(&words[HEADER_WORDS..], read).map_err(|place| cut(&place))
}

/// The sub-group size that a kernel requires, or 0. `None` if the module has no such kernel.
pub fn required_sub_group_size(module: &[u8], kernel: &str) -> Option<u32> {
    let is_swapped = module.starts_with(&MAGIC_NUMBER.to_be_bytes());
    let read = if is_swapped { u32::from_be_bytes } else { u32::from_le_bytes };
    let words: Vec<_> = module.as_chunks().0.iter().map(|word| read(*word)).collect();
    let (mut rest, mut entry) = (words.get(HEADER_WORDS..)?, None);
    while let Some(first) = rest.first() {
        let (instruction, after) = rest.split_at_checked((first >> 16).max(1) as usize)?;
        match (Op::from_u32(first & 0xffff), &instruction[1..]) {
            (Some(Op::EntryPoint), [_, id, name @ ..]) => {
                let name = name.iter().flat_map(|word| word.to_le_bytes());
                if name.take_while(|byte| *byte != 0).eq(kernel.bytes()) {
                    entry = Some(id);
                }
            }
            (Some(Op::ExecutionMode), [id, mode, size])
                if entry == Some(id) && *mode == spirv::ExecutionMode::SubgroupSize as u32 =>
            {
                return Some(*size);
            }
            _ => {}
        }
        rest = after;
    }
    entry.map(|_| 0)
}

/// The error says where the module ends too early.
fn walk(mut words: &[[u8; 4]], read: fn([u8; 4]) -> u32) -> Result<(), String> {
    const LINKAGE_ATTRIBUTES: u32 = spirv::Decoration::LinkageAttributes as u32;
    let (mut has_memory_model, mut in_function) = (false, false);
    let (mut needed, mut defined) = (Vec::new(), HashSet::new());
    while let Some(first) = words.first().map(|word| read(*word)) {
        let length = (first >> 16) as usize;
        let (instruction, rest) = (words.split_at_checked(length).filter(|_| length > 0))
            .ok_or("inside an instruction, or it has one of no length")?;
        let operand = |index: usize| instruction.get(index).map(|word| read(*word));
        match Op::from_u32(first & 0xffff) {
            Some(Op::MemoryModel) => has_memory_model = true,
            Some(Op::EntryPoint) => needed.extend(operand(2)),
            Some(Op::FunctionCall) => needed.extend(operand(3)),
            Some(Op::Decorate) if operand(2) == Some(LINKAGE_ATTRIBUTES) => {
                needed.extend(operand(1))
            }
            Some(Op::Variable | Op::UntypedVariableKHR) if !in_function => {
                defined.extend(operand(2))
            }
            Some(Op::DecorationGroup) => defined.extend(operand(1)),
            Some(Op::Function) => {
                in_function = true;
                defined.extend(operand(2));
            }
            Some(Op::FunctionEnd) => in_function = false,
            _ => {}
        }
        words = rest;
    }
    match needed.iter().find(|id| !defined.contains(id)) {
        _ if !has_memory_model => Err("before the memory model".into()),
        _ if in_function => Err("inside a function".into()),
        Some(id) => Err(format!("before the definition of %{id}")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use ur_api::sys::Code;

    const NEWEST: Version = Version { major: 1, minor: 4 };

    /// A kernel %1 that calls %2.
    fn module(version: u32) -> Vec<u32> {
        let instructions: [(Op, &[u32]); 8] = [
            (Op::Capability, &[6]),
            (Op::MemoryModel, &[2, 2]),
            (Op::EntryPoint, &[6, 1, u32::from(b'k')]),
            (Op::Function, &[3, 1, 0, 4]),
            (Op::FunctionCall, &[3, 5, 2]),
            (Op::FunctionEnd, &[]),
            (Op::Function, &[3, 2, 0, 4]),
            (Op::FunctionEnd, &[]),
        ];
        let mut words = vec![MAGIC_NUMBER, version, 0, 6, 0];
        for (op, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | op as u32);
            words.extend(operands);
        }
        words
    }

    fn bytes(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn a_required_sub_group_size_is_that_of_the_named_kernel() {
        let with_size_of = |id| {
            let mut words = module(0x10400);
            let mode = spirv::ExecutionMode::SubgroupSize as u32;
            words.splice(14..14, [4 << 16 | Op::ExecutionMode as u32, id, mode, 8]);
            bytes(&words)
        };
        assert_eq!(required_sub_group_size(&with_size_of(1), "k"), Some(8));
        assert_eq!(required_sub_group_size(&with_size_of(2), "k"), Some(0));
        assert_eq!(required_sub_group_size(&with_size_of(1), "kk"), None);
    }

    #[test]
    fn every_cut_is_refused_unless_it_leaves_an_empty_module() {
        let whole = bytes(&module(0x10400));
        let accepted: Vec<_> =
            (0..=whole.len()).filter(|end| check(&whole[..*end], NEWEST, "").is_ok()).collect();
        assert_eq!(accepted, [40, whole.len()]);
    }

    #[test]
    fn an_unknown_schema_is_refused() {
        let mut words = module(0x10000);
        words[4] = 7;
        assert!(check(&bytes(&words), NEWEST, "").unwrap_err().message().contains("schema 7"));
    }

    #[test]
    fn either_byte_order_is_read() {
        let swapped: Vec<_> = module(0x10000).iter().map(|word| word.swap_bytes()).collect();
        assert!(check(&bytes(&swapped), NEWEST, "").is_ok());
    }

    #[test]
    fn a_newer_version_is_refused_with_both_versions() {
        let error = check(&bytes(&module(0x10600)), NEWEST, "the CPU").unwrap_err();
        assert_eq!(error.code(), Code::UNSUPPORTED_VERSION);
        assert_eq!(error.message(), "the module is SPIR-V 1.6, and the CPU takes 1.0 to 1.4");
        assert_eq!(Version::newest_in("SPIR-V_1.4 junk SPIR-V_1.2 "), Some(NEWEST));
    }

    proptest! {
        #[test]
        fn noise_after_the_header_is_accepted_or_an_invalid_binary(noise: Vec<u16>) {
            let mut words = module(0x10000)[..HEADER_WORDS].to_vec();
            words.extend(noise.iter().map(|bits| u32::from(bits >> 13) << 16 | u32::from(bits & 127)));
            let code = check(&bytes(&words), NEWEST, "").err().map(|error| error.code());
            prop_assert!(matches!(code, None | Some(Code::INVALID_BINARY)));
        }
    }
}
