//! Native binaries, and programs that take functions from each other.

use super::program::{binary_of, compiled, from_binary};
use super::*;
use crate::harness::ze::Soft;

const UNRESOLVED: ExpProgramFlags = ExpProgramFlags::ALLOW_UNRESOLVED_SYMBOLS;
/// Intel's driver exports functions only with it.
const AS_LIBRARY: &CStr = c"-library-compilation";

unsafe fn build_open(t: &Rig, program: Owned<ProgramHandle>) -> Owned<ProgramHandle> {
    t.require(OfDevice::DYNAMIC_LINK_SUPPORT_EXP);
    urProgramBuildExp(*program, 1, &mut { t.device }, UNRESOLVED, AS_LIBRARY.as_ptr()).ok();
    program
}

unsafe fn caller_and_callee(t: &Rig) -> [Owned<ProgramHandle>; 2] {
    t.require(OfDevice::DYNAMIC_LINK_SUPPORT_EXP);
    [spirv!("caller"), spirv!("callee")].map(|il| build_open(t, t.unbuilt(il)))
}

unsafe fn link(t: &Rig, programs: &[ProgramHandle]) -> Status {
    urProgramDynamicLinkExp(t.context, programs.len() as u32, programs.as_ptr())
}

unsafe fn loads_of_a_binary(options: &CStr) -> i64 {
    let soft = Soft::start("profile=b580");
    let t = soft.rig();
    let binary = binary_of(t.program(spirv!("small")));
    soft.growth("calls.zeModuleCreate", || {
        let program = create(|out| from_binary(t.context, t.device, &binary, out));
        urProgramBuild(t.context, *program, options.as_ptr()).ok();
        assert_eq!(t.results(*program, c"odds", 3), [1, 3, 5]);
    })
}

cases!(
    #[needs(Rur)]
    fn a_native_binary_is_loaded_once() {
        assert_eq!(loads_of_a_binary(c"-ze-opt-level=2 -ze-take-global-address"), 1);
    }

    #[needs(Rur)]
    fn it_is_loaded_again_for_an_option_that_the_driver_reads_at_a_load() {
        assert_eq!(loads_of_a_binary(c"-ze-opt-large-register-file"), 2);
    }

    #[needs(Results)]
    fn a_kernel_calls_a_function_of_another_program(t: &Rig) {
        let [caller, callee] = caller_and_callee(t);
        link(t, &[*caller, *callee]).ok();
        assert_eq!(t.results(*caller, c"squares", 4), [0, 1, 4, 9]);
    }

    #[needs(Results)]
    fn native_binaries_link_too(t: &Rig) {
        let [caller, callee] = caller_and_callee(t).map(|program| {
            let binary = binary_of(*program);
            build_open(t, create(|out| from_binary(t.context, t.device, &binary, out)))
        });
        link(t, &[*callee, *caller]).ok();
        assert_eq!(t.results(*caller, c"squares", 4), [0, 1, 4, 9]);
    }

    #[needs(Results)]
    fn a_static_link_may_leave_a_function_to_it(t: &Rig) {
        let [_, callee] = caller_and_callee(t);
        let inputs = [spirv!("caller"), spirv!("small")].map(|il| compiled(t, il));
        let (mut device, inputs) = (t.device, inputs.each_ref().map(|it| **it));
        let linked = create(|out| {
            urProgramLinkExp(t.context, 1, &mut device, UNRESOLVED, 2, inputs.as_ptr(), null(), out)
        });
        link(t, &[*linked, *callee]).ok();
        assert_eq!(t.results(*linked, c"squares", 3), [0, 1, 4]);
        assert_eq!(t.results(*linked, c"odds", 3), [1, 3, 5]);
    }

    #[needs(Rur, Results)]
    fn a_link_that_lacks_a_function_or_a_build_fails_and_can_be_repeated(t: &Rig) {
        let [caller, callee] = caller_and_callee(t);
        urKernelCreate(*caller, c"squares".as_ptr(), unused()).is(Code::PROGRAM_UNLINKED);
        link(t, &[*caller, t.program(spirv!("small"))])
            .is(Code::PROGRAM_LINK_FAILURE)
            .naming("square");
        link(t, &[*caller, *t.unbuilt(spirv!("callee"))])
            .is(Code::INVALID_PROGRAM)
            .naming("not built");
        link(t, &[*caller, *callee, *caller]).ok();
        assert_eq!(t.results(*caller, c"squares", 3), [0, 1, 4]);
    }

    #[needs(Rur, NoLayers)]
    fn a_program_keeps_the_code_that_it_calls() {
        let soft = Soft::start("");
        let t = soft.rig();
        let [caller, callee] = caller_and_callee(&t);
        link(&t, &[*caller, *callee]).ok();
        drop(callee);
        assert_eq!(t.results(*caller, c"squares", 3), [0, 1, 4]);
        assert_eq!(soft.count("live.module"), 2);
    }
);
