//! What a caller learns about a module and its kernels.

mod assemble;

use assemble::{Assembler, string};
use rur_translate::{
    ParameterKind, SpecializationConstant, Summary, Target, Variable, inspect, translate,
};
use spirv::StorageClass::*;
use spirv::{BuiltIn, Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op};

#[test]
fn a_kernel_has_the_parameters_and_sizes_of_its_module() {
    let mut code = Assembler::default();
    let (byte, int) = (code.int(8), code.int(32));
    let vector = code.ty(Op::TypeVector, &[int, 3]);
    let structure = code.ty(Op::TypeStruct, &[byte, int, byte]);
    let [global, constant, local, copied] = [CrossWorkgroup, UniformConstant, Workgroup, Function]
        .map(|it| code.pointer(it, structure));
    let (kernel, [.., last]) = code.kernel("k", [global, constant, local, byte, vector, copied]);
    code.decorate(last, Decoration::FuncParamAttr, &[FunctionParameterAttribute::ByVal as u32]);
    code.mode(kernel, ExecutionMode::LocalSize, &[8, 4, 2]);
    code.mode(kernel, ExecutionMode::SubgroupSize, &[16]);
    let translation = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap();
    let kernel = &translation.kernels[0];
    use ParameterKind::*;
    let parameters: Vec<_> = kernel.parameters.iter().map(|it| (it.kind, it.size)).collect();
    assert_eq!(
        parameters,
        [(Global, 8), (Constant, 8), (Local, 8), (Value, 1), (Value, 16), (Value, 12)]
    );
    assert_eq!((kernel.work_group_size, kernel.sub_group_size), (Some([8, 4, 2]), Some(16)));
    assert!(translation.source.contains("reqd_work_group_size(8, 4, 2)"));
}

#[test]
fn each_global_pointer_may_have_a_parameter_for_an_address() {
    let mut code = Assembler::default();
    let int = code.int(32);
    let [global, local] = [CrossWorkgroup, Workgroup].map(|it| code.pointer(it, int));
    code.kernel("k", [global, int, local, global]);
    let module = code.finish();
    for (address_parameters, expected) in
        [(true, [Some(4), None, None, Some(5)]), (false, [None; 4])]
    {
        let target = Target { address_parameters, ..Target::NVIDIA };
        let kernel = &translate(&[&module], &[], &target).unwrap().kernels[0];
        assert_eq!(Vec::from_iter(kernel.parameters.iter().map(|it| it.address_index)), expected);
    }
}

#[test]
fn a_loops_hint_reaches_the_compiler() {
    for (hint, pragma) in
        [(&[1][..], "unroll\n"), (&[2], "unroll 1\n"), (&[0x120, 9, 3], "unroll 3\n")]
    {
        let mut code = Assembler::default();
        code.kernel("k", []);
        let (head, after) = (code.id(), code.id());
        code.emit(Op::Branch, &[head]);
        code.label(head);
        code.emit(Op::LoopMerge, &[&[after, head], hint].concat());
        code.emit(Op::Branch, &[head]);
        code.label(after);
        let source = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap().source;
        assert!(source.contains(pragma) && source.contains(&format!("goto c{head};")), "{source}");
    }
}

#[test]
fn a_pointer_is_restricted_only_where_no_barrier_lets_others_write() {
    for has_barrier in [false, true] {
        let mut code = Assembler::default();
        let int = code.int(32);
        let local = code.pointer(Workgroup, int);
        let (_, [tile]) = code.kernel("k", [local]);
        code.decorate(
            tile,
            Decoration::FuncParamAttr,
            &[FunctionParameterAttribute::NoAlias as u32],
        );
        let group = code.number(32, spirv::Scope::Workgroup as u64);
        if has_barrier {
            code.emit(Op::ControlBarrier, &[group; 3]);
        }
        let source = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap().source;
        assert_eq!(source.contains("restrict"), !has_barrier);
    }
}

#[test]
fn only_a_value_that_is_assumed_to_fit_32_bits_is_narrowed() {
    for (limit, is_narrowed) in [(1 << 32, true), ((1 << 32) + 1, false)] {
        let mut code = Assembler::default();
        let (long, boolean) = (code.int(64), code.ty(Op::TypeBool, &[]));
        let (_, [given]) = code.kernel("k", [long]);
        let (sum, limit) = (code.op(Op::IAdd, long, &[given, given]), code.number(64, limit));
        let fits = code.op(Op::ULessThan, boolean, &[sum, limit]);
        code.emit(Op::AssumeTrueKHR, &[fits]);
        let source = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap().source;
        assert_eq!(source.contains(&format!("v{sum} = (uint)v{sum};")), is_narrowed);
    }
}

#[test]
fn the_variables_are_those_that_hold_state() {
    let mut code = Assembler::default();
    code.kernel("k", []);
    let int = code.int(32);
    let [for_host, unnamed, table, _unused] =
        [(); 4].map(|()| code.variable(CrossWorkgroup, int, &[]));
    code.decorate(for_host, Decoration::HostAccessINTEL, &[vec![2], string("counter")].concat());
    code.decorate(table, Decoration::Constant, &[]);
    code.op(Op::Load, int, &[unnamed]);
    code.op(Op::Load, int, &[table]);
    let translation = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap();
    let variable = |host_name| Variable { name: String::new(), host_name, size: 4 };
    assert_eq!(translation.variables, [variable(Some("counter".into())), variable(None)]);
    assert!(translation.source.contains(&translation.address_kernel.unwrap()));
}

#[test]
fn a_summary_leaves_out_the_imports_that_need_no_other_module() {
    let mut code = Assembler::default();
    let int = code.int(32);
    for name in ["llvm.usub.sat.i32", "theirs"] {
        let (function, _) = code.function(int, [int, int]);
        code.end_function();
        code.link(function, name, LinkageType::Import);
    }
    let built_in = code.built_in(BuiltIn::SubgroupId, int);
    code.link(built_in, "__spirv_BuiltInSubgroupId", LinkageType::Import);
    let constant = code.declare(Op::SpecConstant, &[int], &[0]);
    code.decorate(constant, Decoration::SpecId, &[9]);
    let (kernel, []) = code.kernel("k", []);
    code.link(kernel, "ours", LinkageType::Export);
    let module = code.finish();
    let expected = Summary {
        kernels: vec!["k".into()],
        constants: vec![SpecializationConstant { id: 9, size: 4 }],
        imports: vec!["theirs".into()],
        exports: vec!["ours".into()],
    };
    assert_eq!(inspect(&module).as_ref(), Ok(&expected));
    let big_endian: Vec<_> = module.chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    assert_eq!(inspect(&big_endian), Ok(expected));
}

/// NVIDIA's compiler 535 does not return from some of dpnp's histograms and scans otherwise.
#[test]
fn nvidias_compiler_never_sees_a_local_pointer_loaded() {
    let mut code = Assembler::default();
    let int = code.int(32);
    let local = code.pointer(Workgroup, int);
    let holder = code.pointer(CrossWorkgroup, local);
    let (_, [pointer]) = code.kernel("k", [holder]);
    code.op(Op::Load, local, &[pointer]);
    let source = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap().source;
    assert!(source.contains("= (rur_local)rur_hide(*(__global rur_ulong_8 *)"), "{source}");
}

#[test]
fn lanes_that_share_local_memory_without_a_barrier_meet_in_the_outermost_loops() {
    let meetings = |has_barrier: bool| {
        let mut code = Assembler::default();
        let (int, boolean) = (code.int(32), code.ty(Op::TypeBool, &[]));
        let local = code.pointer(Workgroup, int);
        let (kernel, [shared]) = code.kernel("k", [local]);
        code.mode(kernel, ExecutionMode::SubgroupSize, &[32]);
        let lane = code.built_in(BuiltIn::SubgroupLocalInvocationId, int);
        let values = [lane, shared].map(|pointer| code.op(Op::Load, int, &[pointer]));
        let again = code.op(Op::IEqual, boolean, &values);
        let [outer, inner, latch, second, end] = [(); 5].map(|()| code.id());
        code.emit(Op::Branch, &[outer]);
        for (block, one, other) in [
            (outer, inner, second),
            (second, second, end),
            (inner, inner, latch),
            (latch, outer, end),
        ] {
            code.label(block);
            code.emit(Op::BranchConditional, &[again, one, other]);
        }
        code.label(end);
        if has_barrier {
            let scope = code.number(32, spirv::Scope::Workgroup as u64);
            code.emit(Op::ControlBarrier, &[scope, scope, scope]);
        }
        let source = translate(&[&code.finish()], &[], &Target::NVIDIA).unwrap().source;
        [outer, inner, latch, second, end]
            .map(|block| source.contains(&format!("b{block}:\n  rur_sub_group_barrier(w);")))
    };
    assert_eq!(meetings(false), [true, false, false, true, false]);
    assert_eq!(meetings(true), [false; 5]);
}
