//! What Intel's CPU driver cannot run natively, or cannot be asked by one build, against results
//! that are worked out here.

use crate::assemble::Assembler;
use crate::device;
use crate::driver::{Argument, Code};
use rur_translate::{Specialization, Target, translate};
use spirv::Op::*;
use spirv::StorageClass::CrossWorkgroup;
use spirv::{BuiltIn, Decoration, LinkageType, Scope};

/// Opens a kernel with one buffer, and gives the buffer.
fn kernel(code: &mut Assembler) -> u32 {
    let word = code.int(64);
    let pointer = code.pointer(CrossWorkgroup, word);
    code.kernel("known", [pointer]).1[0]
}

/// A pointer to element `index` of the buffer, as an array of `ty`.
fn element(code: &mut Assembler, buffer: u32, ty: u32, index: u64) -> u32 {
    let (pointer, index) = (code.pointer(CrossWorkgroup, ty), code.number(64, index));
    let start = code.op(Bitcast, pointer, &[buffer]);
    code.op(PtrAccessChain, pointer, &[start, index])
}

fn store(code: &mut Assembler, buffer: u32, index: u64, value: u32) {
    let word = code.int(64);
    let cell = element(code, buffer, word, index);
    code.emit(Store, &[cell, value]);
}

/// Runs so many work-items on each of the targets that `applies` to, and checks the buffer.
fn check<const N: usize>(
    (modules, constants): (&[&[u8]], &[Specialization]),
    applies: fn(&Target) -> bool,
    work_items: usize,
    [before, after]: [[u64; N]; 2],
) {
    let (driver, targets, _turn) = device();
    for target in targets.iter().filter(|it| applies(it)) {
        let translation = translate(modules, constants, target).unwrap();
        let code = Code::Source { text: &translation.source, options: &translation.options };
        let program = driver.build(code).unwrap_or_else(|log| panic!("{log}"));
        let mut buffer = before.map(u64::to_le_bytes);
        let arguments = &mut [Argument::Buffer(buffer.as_flattened_mut())];
        driver.run(program, &translation.kernels[0].source_name, [work_items, 1], arguments);
        assert_eq!(buffer.map(u64::from_le_bytes), after, "{target:?}");
    }
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn narrow_atomics_leave_their_neighbours_alone() {
    let mut code = Assembler::default();
    let buffer = kernel(&mut code);
    let (scope, order) = (code.number(32, Scope::Device as u64), code.number(32, 0));
    let (byte, short, half) = (code.int(8), code.int(16), code.ty(TypeFloat, &[16]));
    for (op, ty, bits, index, value) in [
        (AtomicIAdd, byte, 8, 1, 3),
        (AtomicSMin, byte, 8, 2, 0xfe),
        (AtomicISub, short, 16, 2, 1),
        (AtomicFAddEXT, half, 16, 3, 0x3c00),
    ] {
        let (cell, value) = (element(&mut code, buffer, ty, index), code.bits(ty, bits, value));
        code.op(op, ty, &[cell, scope, order, value]);
    }
    // 300 wraps to 0x2c, -100 is 0xff9c, and the half for 100 is 0x5640.
    check((&[&code.finish()], &[]), |_| true, 100, [[0x7705_0011], [0x5640_ff9c_77fe_2c11]]);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn integers_of_odd_widths_wrap_and_have_a_sign() {
    let mut code = Assembler::default();
    let buffer = kernel(&mut code);
    let word = code.int(64);
    let cell = element(&mut code, buffer, word, 0);
    let input = code.op(Load, word, &[cell]);
    let cases = [
        (3, IAdd, 6),
        (3, SDiv, 2),
        (24, IMul, 0x40_0001),
        (33, ShiftRightArithmetic, 1),
        (33, UDiv, 2),
    ];
    for ((bits, op, operand), index) in cases.into_iter().zip(0..) {
        let (ty, operand) = (code.int(bits), code.number(bits, operand));
        let narrow = code.op(UConvert, ty, &[input]);
        let result = code.op(op, ty, &[narrow, operand]);
        let wide = code.op(SConvert, word, &[result]);
        store(&mut code, buffer, index, wide);
    }
    let after = [3, -1, 0x3f_fffd, -2, 0xffff_fffe_i64].map(|it| it as u64);
    check((&[&code.finish()], &[]), |_| true, 1, [[-3i64 as u64, 0, 0, 0, 0], after]);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn bfloat16_rounds_to_even_and_keeps_a_nan() {
    let mut code = Assembler::default();
    let buffer = kernel(&mut code);
    let (float, short) = (code.ty(TypeFloat, &[32]), code.int(16));
    for index in 0..4 {
        let cell = element(&mut code, buffer, float, 2 * index);
        let wide = code.op(Load, float, &[cell]);
        let narrow = code.op(ConvertFToBF16INTEL, short, &[wide]);
        let back = code.op(ConvertBF16ToFINTEL, float, &[narrow]);
        code.emit(Store, &[cell, back]);
    }
    let before = [0x3f80_8000, 0x3f81_8000, 0x3f80_8001, 0x7f80_0001];
    check(
        (&[&code.finish()], &[]),
        |_| true,
        1,
        [before, [0x3f80_0000, 0x3f82_0000, 0x3f81_0000, 0x7fc0_0000]],
    );
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn a_specialization_constant_sets_the_length_of_an_array() {
    let mut code = Assembler::default();
    let buffer = kernel(&mut code);
    let (int, word, two) = (code.int(32), code.int(64), code.number(32, 2));
    let given = code.declare(SpecConstant, &[int], &[1]);
    code.decorate(given, Decoration::SpecId, &[7]);
    let length = code.declare(SpecConstantOp, &[int], &[IMul as u32, given, two]);
    let array = code.ty(TypeArray, &[word, length]);
    let (second, pointer) =
        (element(&mut code, buffer, array, 1), code.pointer(CrossWorkgroup, word));
    let (cell, value) = (code.op(Bitcast, pointer, &[second]), code.op(UConvert, word, &[given]));
    code.emit(Store, &[cell, value]);
    let constants = [Specialization { module: 0, id: 7, value: vec![2, 0, 0, 0] }];
    check((&[&code.finish()], &constants), |_| true, 1, [[0; 5], [0, 0, 0, 0, 2]]);
}

/// Exports `table`, which holds a pointer into another variable, and `triple`.
fn library() -> Vec<u8> {
    let mut code = Assembler::default();
    let (word, zero, two) = (code.int(64), code.number(64, 0), code.number(64, 2));
    let (array, pointer) = (code.array(word, 3), code.pointer(CrossWorkgroup, word));
    let last = code.number(64, 14);
    let contents = code.constant(ConstantComposite, array, &[two, zero, last]);
    let numbers = code.variable(CrossWorkgroup, array, &[contents]);
    let third = code.declare(
        SpecConstantOp,
        &[pointer],
        &[InBoundsPtrAccessChain as u32, numbers, zero, two],
    );
    let table = code.variable(CrossWorkgroup, pointer, &[third]);
    code.link(table, "table", LinkageType::Export);
    let (triple, [x]) = code.function(word, [word]);
    code.link(triple, "triple", LinkageType::Export);
    code.first_block();
    let three = code.number(64, 3);
    let product = code.op(IMul, word, &[x, three]);
    code.emit(ReturnValue, &[product]);
    code.end_function();
    code.finish()
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn linked_modules_share_functions_and_variables() {
    let mut code = Assembler::default();
    let word = code.int(64);
    let pointer = code.pointer(CrossWorkgroup, word);
    let (table, (triple, _)) =
        (code.variable(CrossWorkgroup, pointer, &[]), code.function(word, [word]));
    code.end_function();
    code.link(table, "table", LinkageType::Import);
    code.link(triple, "triple", LinkageType::Import);
    let buffer = kernel(&mut code);
    let entry = code.op(Load, pointer, &[table]);
    let value = code.op(Load, word, &[entry]);
    let result = code.op(FunctionCall, word, &[triple, value]);
    store(&mut code, buffer, 0, result);
    check((&[&code.finish(), &library()], &[]), |it| it.program_variables, 1, [[0], [42]]);
}

/// As the compiler of oneAPI 2025.3 reads them.
#[test]
#[ignore = "needs the intel-cpu rig"]
fn a_built_in_variable_in_global_memory_is_read_through_a_cast() {
    let mut code = Assembler::default();
    let buffer = kernel(&mut code);
    let word = code.int(64);
    let vector = code.ty(TypeVector, &[word, 3]);
    let size = code.variable(CrossWorkgroup, vector, &[]);
    code.decorate(size, Decoration::BuiltIn, &[BuiltIn::GlobalSize as u32]);
    for index in 0..2 {
        let part = element(&mut code, size, word, index);
        let value = code.op(Load, word, &[part]);
        store(&mut code, buffer, index, value);
    }
    check((&[&code.finish()], &[]), |_| true, 5, [[0, 0], [5, 1]]);
}

/// The assertion holds, so only its code is built. The other imports are computed.
#[test]
#[ignore = "needs the intel-cpu rig"]
fn the_translator_supplies_assert_and_llvms_intrinsics() {
    let mut code = Assembler::default();
    let (void, boolean) = (code.ty(TypeVoid, &[]), code.ty(TypeBool, &[]));
    let (byte, int, word) = (code.int(8), code.int(32), code.int(64));
    let text = code.pointer(spirv::StorageClass::Generic, byte);
    fn import<const N: usize>(
        code: &mut Assembler,
        name: &str,
        result: u32,
        types: [u32; N],
    ) -> u32 {
        let function = code.function(result, types).0;
        code.end_function();
        code.link(function, name, LinkageType::Import);
        function
    }
    let parameters = [text, text, int, text, word, word, word, word, word, word];
    let fail = import(&mut code, "__devicelib_assert_fail", void, parameters);
    let swap = import(&mut code, "llvm.bswap.i64", word, [word]);
    let funnel = import(&mut code, "llvm.fshl.i64", word, [word; 3]);
    let subtract = import(&mut code, "llvm.usub.sat.i64", word, [word; 2]);
    let buffer = kernel(&mut code);
    let cell = element(&mut code, buffer, word, 0);
    let (x, four, line) = (code.op(Load, word, &[cell]), code.number(64, 4), code.number(32, 1));
    let swapped = code.op(FunctionCall, word, &[swap, x]);
    let shifted = code.op(FunctionCall, word, &[funnel, x, swapped, four]);
    let nothing = code.op(FunctionCall, word, &[subtract, four, x]);
    for (value, index) in [swapped, shifted, nothing].into_iter().zip(0..) {
        store(&mut code, buffer, index, value);
    }
    let (broken, [failure, end]) = (code.op(IEqual, boolean, &[x, four]), [code.id(), code.id()]);
    code.emit(BranchConditional, &[broken, failure, end]);
    code.label(failure);
    let message = code.op(PtrCastToGeneric, text, &[buffer]);
    code.op(FunctionCall, void, &[fail, message, message, line, message, x, x, x, x, x, x]);
    code.emit(Branch, &[end]);
    code.label(end);
    let after = [0xf001_0000_0000_0000, 0x1f0f, 0];
    check((&[&code.finish()], &[]), |_| true, 1, [[0x01f0, 9, 9], after]);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn the_erfc_for_nvidia_is_within_8_ulps_of_the_drivers() {
    let mut code = Assembler::default();
    let (buffer, word, double) = (kernel(&mut code), code.int(64), code.ty(TypeFloat, &[64]));
    let (id, pointer) =
        (code.built_in(BuiltIn::GlobalLinearId, word), code.pointer(CrossWorkgroup, double));
    let (index, first) = (code.op(Load, word, &[id]), element(&mut code, buffer, double, 0));
    let cell = code.op(PtrAccessChain, pointer, &[first, index]);
    let argument = code.op(Load, double, &[cell]);
    let result = code.extended(spirv::OpenclStd100Op::erfc, double, &[argument]);
    code.emit(Store, &[cell, result]);
    let (module, (driver, _, _turn)) = (code.finish(), device());

    let special = [0.0, 1e-300, 1e300, -1e300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let arguments =
        Vec::from_iter((-70_000..280_000).map(|it| f64::from(it) / 9_973.0).chain(special));
    let [ours, drivers] = [Target::NVIDIA, Target::INTEL_CPU].map(|target| {
        let translation = translate(&[&module], &[], &target).unwrap();
        let code = Code::Source { text: &translation.source, options: &translation.options };
        let mut buffer = Vec::from_iter(arguments.iter().map(|it| it.to_le_bytes()));
        let bytes = &mut [Argument::Buffer(buffer.as_flattened_mut())];
        let name = &translation.kernels[0].source_name;
        driver.run(driver.build(code).unwrap(), name, [arguments.len(), 1], bytes);
        buffer.into_iter().map(f64::from_le_bytes)
    });
    for ((ours, drivers), x) in ours.zip(drivers).zip(&arguments) {
        let is_near = ours.to_bits().abs_diff(drivers.to_bits()) <= 8;
        assert!(is_near || ours.is_nan() && x.is_nan(), "erfc({x}) is {drivers}, not {ours}");
    }
}
