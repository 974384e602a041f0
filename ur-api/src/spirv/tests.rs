use super::*;
use crate::sys::Code;
use proptest::prelude::*;
use spirv::{MAGIC_NUMBER, Op};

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
fn a_version_is_refused_only_if_it_is_neither_published_nor_reported() {
    check(&bytes(&module(0x10600)), NEWEST, "").unwrap();
    check(&bytes(&module(0x10700)), Version { major: 1, minor: 7 }, "").unwrap();
    let error = check(&bytes(&module(0x10700)), NEWEST, "the CPU").unwrap_err();
    assert_eq!(error.code(), Code::UNSUPPORTED_VERSION);
    let expected = "the module is SPIR-V 1.7, and only 1.0 to 1.6 can be built for the CPU";
    assert_eq!(error.message(), expected);
    assert_eq!(Version::newest_in("SPIR-V_1.4 junk SPIR-V_1.2 "), Some(NEWEST));
}

#[test]
fn an_unknown_opcode_is_passed_over_at_any_alignment() {
    let mut words = module(0x10000);
    words.splice(7..7, [2 << 16 | 0xfffe, 9]);
    for padding in 0..4 {
        let padded = [vec![0; padding], bytes(&words)].concat();
        check(&padded[padding..], NEWEST, "").unwrap();
        let module = Module::parse(&padded[padding..]).unwrap();
        let unknown = module.instructions().nth(1).unwrap();
        assert_eq!((unknown.op, unknown.operands), (None, &[9][..]));
    }
}

#[test]
fn parameters_that_are_numbers_have_sizes_and_pointers_and_structures_have_none() {
    let basic = include_bytes!("../../../conformance/kernels/basic.spv");
    let sizes = [None, Some(1), Some(2), Some(4), Some(8), Some(4), None];
    assert_eq!(scalar_parameters(basic, b"values").unwrap(), sizes);
    assert_eq!(scalar_parameters(basic, b"value"), None);
}

proptest! {
    #[test]
    fn noise_after_the_header_is_accepted_or_an_invalid_binary(noise: Vec<u16>) {
        let mut words = module(0x10000)[..5].to_vec();
        words.extend(noise.iter().map(|bits| u32::from(bits >> 13) << 16 | u32::from(bits & 127)));
        let code = check(&bytes(&words), NEWEST, "").err().map(|error| error.code());
        prop_assert!(matches!(code, None | Some(Code::INVALID_BINARY)));
    }
}
