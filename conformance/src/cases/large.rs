//! Allocations of over 4 GB on ze-soft's Arc A770, which objects to a kernel that cannot reach them.

use super::program::{binary_of, from_binary, specialize};
use super::*;
use crate::harness::ze::Soft;

const LARGE: usize = 5 << 30;
const A770: &str = "profile=a770-26.14";
const BUILDS: &str = "calls.zeModuleCreate";

/// Has `kernel`, a `scale`, compute at the end of `memory`.
unsafe fn check_scales_last(t: &Rig, kernel: KernelHandle, memory: &Usm, style: Style) {
    let (last, mut number) = (memory.at(memory.size - 4), [3u32]);
    t.copy(last, source(&number), 4);
    t.launch(kernel, &[1], args![last, 2, 1]).style(style).run();
    t.copy(target(&mut number), last, 4);
    assert_eq!(number, [7]);
}

cases!(
    #[needs(Rur)]
    fn a_kernel_computes_at_the_end_of_one_without_any_variable() {
        let soft = Soft::start(A770);
        let t = soft.rig();
        assert_eq!(info(t.device, OfDevice::MAX_MEM_ALLOC_SIZE), (4 << 30) - (8 << 10));
        for kind in USM_KINDS {
            let memory = t.alloc_with(kind, null(), LARGE);
            check_scales_last(&t, *t.kernel(c"scale"), &memory, Style::WithArgs);
        }
        assert_eq!(soft.count(BUILDS), 1);
    }

    #[needs(Rur)]
    fn an_earlier_program_is_built_again_once_it_gets_one() {
        let soft = Soft::start(A770);
        let t = soft.rig();
        let (kernels, small) = ([(); 2].map(|()| t.kernel(c"scale")), t.usm(&[0u32]));
        let large = t.alloc_with(UsmType::DEVICE, null(), LARGE);
        check_scales_last(&t, *kernels[0], &small, Style::WithArgs);
        assert_eq!(soft.count(BUILDS), 1);
        for (kernel, style) in kernels.iter().flat_map(|it| STYLES.map(|style| (**it, style))) {
            [&large, &small].into_iter().for_each(|it| check_scales_last(&t, kernel, it, style));
        }
        assert_eq!(soft.count(BUILDS), 2);
    }

    #[needs(Rur)]
    fn an_earlier_kernel_never_gets_constants_that_were_set_after_its_build() {
        let soft = Soft::start(A770);
        let t = soft.rig();
        let programs = [(); 2].map(|()| t.built(spirv!("constants")));
        let kernels = programs.each_ref().map(|program| kernel_of(**program, c"constants"));
        programs.iter().for_each(|it| specialize(**it, &[(3, &9u32.to_ne_bytes())]).ok());
        urProgramBuild(t.context, *programs[1], null()).ok();
        let (large, mut number) = (t.alloc_with(UsmType::DEVICE, null(), LARGE), [0u32]);
        t.launch(*kernels[0], &[1], args![&large]).run();
        t.copy(target(&mut number), large.start, 4);
        assert_eq!(number, [30]);
        let status = t.launch(*kernels[1], &[1], args![&large]).status();
        status.is(Code::INVALID_KERNEL_ARGS).naming("built again");
    }

    #[needs(Rur)]
    fn an_earlier_kernel_takes_a_large_buffer() {
        let soft = Soft::start(A770);
        let t = soft.rig();
        let (scale, mut number) = (t.kernel(c"scale"), [3u32]);
        let buffer = create(|out| t.try_buffer(MemFlags::READ_WRITE, LARGE, null_mut(), out));
        buffer::write(&t, *buffer, 0, &3u32.to_ne_bytes()).ok();
        t.launch(*scale, &[1], args![*buffer, 2, 1]).run();
        enqueue!(urEnqueueMemBufferRead(t.queue, *buffer, Bool::TRUE, 0, 4, target(&mut number)))
            .ok();
        assert_eq!(number, [7]);
    }

    #[needs(Rur)]
    fn a_kernel_that_cannot_be_built_again_is_refused_with_the_remedy() {
        let soft = Soft::start(A770);
        let t = soft.rig();
        let binary = binary_of(t.program(spirv!("small")));
        let native = create(|out| from_binary(t.context, t.device, &binary, out));
        urProgramBuild(t.context, *native, null()).ok();
        let with_globals = kernel_of(t.program(spirv!("globals")), c"double_table");
        let large = t.alloc_with(UsmType::DEVICE, null(), LARGE);
        for (kernel, cause) in [(kernel_of(*native, c"odds"), "native"), (with_globals, "global")] {
            let launch = t.launch(*kernel, &[1], args![&large]);
            launch.status().is(Code::INVALID_KERNEL_ARGS).naming(cause);
            launch.status().is(Code::INVALID_KERNEL_ARGS).naming("RELAXED_ALLOCATION_LIMITS=1");
        }
        // The pool's padding must not take the largest ordinary allocation out of its reach.
        let pool = create(|out| urUSMPoolCreate(t.context, &mut Default::default(), out));
        let (limit, mut odds) = (info(t.device, OfDevice::MAX_MEM_ALLOC_SIZE) as usize, [0u32; 2]);
        let memory = output(|out| urUSMDeviceAlloc(t.context, t.device, null(), *pool, limit, out));
        t.launch(*kernel_of(*native, c"odds"), &[2], args![memory]).run();
        t.copy(target(&mut odds), memory, 8);
        urUSMFree(t.context, memory).ok();
        assert_eq!(odds, [1, 3]);
    }
);
