//! What cannot be translated gets an error that names it, and what is hostile does no harm.

mod assemble;

use assemble::Assembler;
use rur_translate::{Error, MAX_MODULE_BYTES, Specialization, Target, translate};
use spirv::Op::*;
use spirv::{Decoration, ExecutionMode, LinkageType, OpenclStd100Op, Scope, StorageClass};
use std::string::String;

/// A module with the kernel "k". `body` gets the kernel's function.
fn module(body: impl FnOnce(&mut Assembler, u32)) -> Vec<u8> {
    let mut code = Assembler::default();
    let (kernel, []) = code.kernel("k", []);
    body(&mut code, kernel);
    code.finish()
}

fn refusal(module: &[u8], target: &Target) -> String {
    translate(&[module], &[], target).unwrap_err().to_string()
}

#[track_caller]
fn assert_unsupported(module: &[u8], target: &Target, what: &str) {
    let message = refusal(module, target);
    assert!(message.starts_with("the kernel \"k\" cannot") && message.contains(what), "{message}");
}

/// A function that cannot be translated.
fn with_clock(code: &mut Assembler) -> u32 {
    let (word, scope) = (code.int(64), code.number(32, Scope::Device as u64));
    let (function, []) = code.function(word, []);
    code.first_block();
    let time = code.op(ReadClockKHR, word, &[scope]);
    code.emit(ReturnValue, &[time]);
    code.end_function();
    function
}

#[test]
fn an_unknown_instruction_is_an_error_only_where_a_kernel_reaches_it() {
    let unused = module(|code, _| _ = with_clock(code));
    assert_eq!(translate(&[&unused], &[], &Target::NVIDIA).unwrap().kernels.len(), 1);
    let called = module(|code, _| {
        let (callee, word) = (with_clock(code), code.int(64));
        code.op(FunctionCall, word, &[callee]);
    });
    assert_eq!(
        refusal(&called, &Target::NVIDIA),
        "the kernel \"k\" cannot be translated to OpenCL C: it uses OpReadClockKHR"
    );
}

#[test]
fn images_modes_decorations_and_recursion_are_named() {
    let mut code = Assembler::default();
    let void = code.ty(TypeVoid, &[]);
    let image = code.ty(TypeImage, &[void, 1, 0, 0, 0, 0, 0, 0]);
    code.kernel("k", [image]);
    assert_unsupported(&code.finish(), &Target::NVIDIA, "OpTypeImage in OpFunctionParameter");
    let mode = module(|code, kernel| code.mode(kernel, ExecutionMode::RoundingModeRTZ, &[32]));
    assert_unsupported(&mode, &Target::NVIDIA, "RoundingModeRTZ");
    let decorated =
        module(|code, it| code.decorate(it, Decoration::FunctionDenormModeINTEL, &[32, 1]));
    assert_unsupported(&decorated, &Target::NVIDIA, "FunctionDenormModeINTEL");
    let recursive = module(|code, kernel| {
        let void = code.ty(TypeVoid, &[]);
        code.op(FunctionCall, void, &[kernel]);
    });
    assert_unsupported(&recursive, &Target::NVIDIA, "recursion");
}

#[test]
fn what_the_target_lacks_is_named() {
    let double = module(|code, _| {
        let ty = code.ty(TypeFloat, &[64]);
        code.op(Undef, ty, &[]);
    });
    assert_unsupported(&double, &Target { double: false, ..Target::NVIDIA }, "double");
    let variable = module(|code, _| {
        let int = code.int(32);
        let variable = code.variable(StorageClass::CrossWorkgroup, int, &[]);
        code.op(Load, int, &[variable]);
    });
    assert_unsupported(&variable, &Target::POCL_3, "program-scope variable");
    let sub_groups = module(|code, kernel| {
        code.mode(kernel, ExecutionMode::SubgroupSize, &[64]);
        let (int, zero) = (code.int(32), code.number(32, 0));
        code.op(SubgroupShuffleINTEL, int, &[zero, zero]);
    });
    assert_unsupported(&sub_groups, &Target::NVIDIA, "sub-groups of 64");
    assert_unsupported(&sub_groups, &Target::POCL_3, "sub-groups of 64");
}

#[test]
fn a_missing_definition_and_a_second_one_fail_the_link() {
    let caller = module(|code, _| {
        let void = code.ty(TypeVoid, &[]);
        let (callee, []) = code.function(void, []);
        code.end_function();
        code.link(callee, "f", LinkageType::Import);
        code.op(FunctionCall, void, &[callee]);
    });
    let library = |linkage| {
        let mut code = Assembler::default();
        let void = code.ty(TypeVoid, &[]);
        let (function, []) = code.function(void, []);
        code.link(function, "f", linkage);
        code.first_block();
        code.finish()
    };
    let (strong, weak) = (library(LinkageType::Export), library(LinkageType::LinkOnceODR));
    let link = |modules: &[&[u8]]| translate(modules, &[], &Target::NVIDIA).map(drop);
    let error = |text: &str| Err(Error::Link(text.into()));
    assert_eq!(link(&[&caller]), error("no module defines the function \"f\" (kernel \"k\")"));
    assert_eq!(link(&[&caller, &strong, &strong]), error("\"f\" is defined twice"));
    assert_eq!(link(&[&caller, &caller, &strong]), error("there are two kernels named \"k\""));
    assert_eq!(link(&[&weak, &caller, &strong, &weak]), Ok(()));
}

#[test]
fn a_specialization_of_the_wrong_size_is_refused() {
    let module = module(|code, _| {
        let int = code.int(32);
        let constant = code.declare(SpecConstant, &[int], &[0]);
        code.decorate(constant, Decoration::SpecId, &[3]);
    });
    let constants = [Specialization { module: 0, id: 3, value: vec![0; 8] }];
    let message = translate(&[&module], &constants, &Target::NVIDIA).unwrap_err().to_string();
    assert!(message.contains("constant 3 has 4 bytes, but 8 were given"), "{message}");
}

fn printing(format: &[u8], strings: &[&[u8]]) -> Vec<u8> {
    module(|code, _| {
        let texts: Vec<_> = [format].iter().chain(strings).map(|text| code.text(text)).collect();
        let int = code.int(32);
        code.extended(OpenclStd100Op::printf, int, &texts);
    })
}

#[test]
fn no_name_reaches_the_source() {
    let name = "evil\n*/ #include \"x\" \x1b[2J";
    let mut code = Assembler::default();
    let (kernel, []) = code.kernel(name, []);
    code.link(kernel, name, LinkageType::Export);
    let int = code.int(32);
    let variable = code.variable(StorageClass::CrossWorkgroup, int, &[]);
    code.link(variable, &name.repeat(2), LinkageType::Export);
    let module = code.finish();
    let translation = translate(&[&module], &[], &Target::NVIDIA).unwrap();
    assert_eq!((&*translation.kernels[0].name, translation.variables.len()), (name, 1));
    assert!(!translation.source.contains("evil"), "{}", translation.source);
    let message = translate(&[&module, &module], &[], &Target::NVIDIA).unwrap_err().to_string();
    assert!(message.contains("evil") && !message.contains(char::is_control), "{message:?}");
}

#[test]
fn the_strings_of_printf_stay_inside_their_literals() {
    let module = printing(b"\"); f(); //??/\n%s", &[b"\\\"\xff1"]);
    let source = translate(&[&module], &[], &Target::NVIDIA).unwrap().source;
    let call =
        r#"printf("\042\051\073 f\050\051\073 \057\057\077\077\057\012%s", "\134\042\3771")"#;
    assert!(source.contains(call), "{source}");
}

#[test]
fn a_format_must_fit_its_arguments() {
    assert!(refusal(&printing(b"%s %s", &[b"one"]), &Target::NVIDIA).contains("lacks an argument"));
    let writing = module(|code, _| {
        let (format, int, zero) = (code.text(b"%n"), code.int(32), code.number(64, 0));
        code.extended(OpenclStd100Op::printf, int, &[format, zero]);
    });
    assert_unsupported(&writing, &Target::NVIDIA, "%n");
}

#[test]
fn a_module_that_is_cut_short_or_too_large_is_refused() {
    let whole = printing(b"%s", &[b"text"]);
    let has_kernel =
        |length| translate(&[&whole[..length]], &[], &Target::NVIDIA).map(|it| it.kernels.len());
    assert_eq!(has_kernel(whole.len()), Ok(1));
    // The first instructions alone are a module without kernels.
    assert!(
        (0..whole.len()).all(|length| matches!(has_kernel(length), Err(Error::Invalid(_)) | Ok(0)))
    );
    assert!(refusal(&vec![0; MAX_MODULE_BYTES + 4], &Target::NVIDIA).contains("over the limit"));
}

/// Each level of the constant holds the one below twice.
#[test]
fn a_small_module_cannot_expand_into_a_huge_source() {
    let bomb = |levels| {
        module(|code, _| {
            let (mut ty, mut constant) = (code.int(8), code.number(8, 1));
            for _ in 0..levels {
                ty = code.array(ty, 2);
                constant = code.constant(ConstantComposite, ty, &[constant, constant]);
            }
            let variable = code.variable(StorageClass::UniformConstant, ty, &[constant]);
            let word = code.int(64);
            code.op(ConvertPtrToU, word, &[variable]);
        })
    };
    assert!(refusal(&bomb(40), &Target::NVIDIA).contains("expand beyond the limit"));
    assert!(refusal(&bomb(70), &Target::NVIDIA).contains("a type is over the limit"));
}

/// A translator that recursed would overflow its stack here.
#[test]
fn long_chains_of_calls_and_constants_translate() {
    let module = module(|code, _| {
        let float = code.ty(TypeFloat, &[32]);
        let (mut value, mut callee) = (code.bits(float, 32, 0), None);
        for _ in 0..20_000 {
            value = code.declare(SpecConstantOp, &[float], &[FNegate as u32, value]);
        }
        for _ in 0..20_000 {
            let (function, []) = code.function(float, []);
            code.first_block();
            let result = callee.map_or(value, |callee| code.op(FunctionCall, float, &[callee]));
            code.emit(ReturnValue, &[result]);
            code.end_function();
            callee = Some(function);
        }
        code.op(FunctionCall, float, &[callee.unwrap()]);
    });
    let source = translate(&[&module], &[], &Target::NVIDIA).unwrap().source;
    assert_eq!(source.matches("static float").count(), 20_000);
}
