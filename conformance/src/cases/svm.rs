//! What a runtime must do itself where USM is OpenCL's shared virtual memory.

use super::native::Exchanged;
use super::*;

unsafe fn over_svm(t: &Rig) {
    only_if(t.is_over_svm(), "USM is OpenCL's SVM");
}

unsafe fn reaching_kernel(t: &Rig) -> Owned<KernelHandle> {
    let (kernel, key) = (t.kernel(c"increment_indirectly"), KernelExecInfo::USM_INDIRECT_ACCESS);
    urKernelSetExecInfo(*kernel, key, 1, null(), source(&[Bool::TRUE])).ok();
    kernel
}

/// Memory that is an allocation of the driver's by itself, until the pool is released.
unsafe fn own_allocation(t: &Rig) -> (Owned<UsmPoolHandle>, *mut c_void) {
    t.require(OfDevice::USM_POOL_SUPPORT);
    let pool = create(|out| urUSMPoolCreate(t.context, &mut Default::default(), out));
    let memory = output(|out| urUSMDeviceAlloc(t.context, t.device, null(), *pool, 4, out));
    (pool, memory)
}

cases!(
    #[needs(Results)]
    fn indirect_access_follows_allocations_that_come_and_go(t: &Rig) {
        let (kernel, holder) = (reaching_kernel(t), t.usm(&[0u64]));
        for round in 0..4u32 {
            let ((_pool, cell), mut seen) = (own_allocation(t), [round]);
            t.copy(cell, source(&seen), 4);
            t.copy(holder.start, source(&[cell as u64]), 8);
            t.launch(*kernel, &[1], args![&holder]).run();
            t.copy(target(&mut seen), cell, 4);
            assert_eq!(seen, [round + 1]);
            urUSMFree(t.context, cell).ok();
        }
    }

    #[needs(Results, Rur)]
    fn a_held_launch_with_indirect_access_outlasts_other_memory(t: &Rig) {
        over_svm(t);
        let (kernel, cell) = (reaching_kernel(t), t.usm(&[1u32]));
        let (holder, (pool, other)) = (t.usm(&[cell.start as u64]), own_allocation(t));
        urUSMFree(t.context, other).ok();
        gate::with_gate(t, |gate, open| {
            t.launch(*kernel, &[1], args![&holder]).after(&[gate]).status().ok();
            drop(pool);
            open();
            t.finish();
        });
        assert_eq!(cell.read::<u32>(), [2]);
    }

    #[needs(Results)]
    fn a_pointer_may_become_null_and_come_back_while_the_other_arguments_stay(t: &Rig) {
        for style in STYLES {
            let (kernel, out) = (t.kernel(c"is_null"), t.usm(&[0u32]));
            for (pointer, expected) in [(out.start, 2), (null_mut(), 1)].repeat(3) {
                t.launch(*kernel, &[1], args![&out, pointer]).style(style).run();
                assert_eq!(out.read::<u32>(), [expected], "{style:?}");
            }
        }
    }

    #[needs(Results)]
    fn a_short_pattern_fills_whole_words_at_any_offset(t: &Rig) {
        for (length, offset) in [1, 2, 4].into_iter().flat_map(|it| [0, 4, 8].map(|at| (it, at))) {
            let (pattern, usm) = (noise(length, 1), t.usm(&[0u8; 64]));
            enqueue!(urEnqueueUSMFill(t.queue, usm.at(offset), length, source(&pattern), 48)).ok();
            let expected = [vec![0; offset], pattern.repeat(48 / length), vec![0; 16 - offset]];
            assert_same(&usm.read(), &expected.concat(), &format!("{length} bytes at {offset}"));
        }
    }

    #[needs(Results, Rur)]
    fn any_alignment_is_kept_and_the_memory_has_its_size(t: &Rig) {
        over_svm(t);
        for (align, size) in [(256, 1), (1 << 16, 5000), (1 << 22, 1 << 20)] {
            let (desc, bytes) = (UsmDesc { align, ..Default::default() }, noise(size, align));
            let usm = t.alloc_with(UsmType::DEVICE, &desc, size);
            assert_eq!(usm.start.addr() % align as usize, 0, "{align}");
            t.copy(usm.start, source(&bytes), size);
            assert_same(&usm.read(), &bytes, "the memory");
        }
    }

    #[needs(Results)]
    fn many_small_allocations_keep_their_own_contents(t: &Rig) {
        let contents = |number: u32| noise(1 + number as usize * 211, number);
        let all: Vec<_> = (0..200).map(|number| t.usm(&contents(number))).collect();
        for (usm, number) in all.iter().zip(0..) {
            assert_same(&usm.read(), &contents(number), &format!("allocation {number}"));
        }
    }

    #[needs(Rur, NoLayers)]
    fn a_context_over_the_same_native_one_describes_and_frees_an_allocation(t: &Rig) {
        over_svm(t);
        let t = &Rig::new(&[t.device]);
        let all = [(); 2].map(|()| output(|out| t.try_alloc(UsmType::DEVICE, null(), 100, out)));
        let twin = t.context.import(t, false);
        for memory in all {
            let inside = (*twin, memory.byte_add(99));
            assert_eq!(info(inside, OfPointer::DEVICE), t.device);
            assert_eq!(info(inside, OfPointer::BASE_PTR), memory);
            assert_eq!(info(inside, OfPointer::SIZE), 100);
            urUSMFree(*twin, inside.1).is(Code::INVALID_MEM_OBJECT);
            urUSMFree(*twin, memory).ok();
            assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::UNKNOWN);
            urUSMFree(*twin, memory).is(Code::INVALID_MEM_OBJECT);
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn svm_of_native_code_is_unknown_and_serves_copies_and_kernels(t: &Rig) {
        over_svm(t);
        let allocate: unsafe extern "C" fn(usize, u64, usize, u32) -> *mut c_void =
            opencl("clSVMAlloc");
        let free: unsafe extern "C" fn(usize, *mut c_void) = opencl("clSVMFree");
        let (context, mut numbers) = (t.context.export(t), [4u32]);
        let memory = allocate(context, 1, 4, 0);
        assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::UNKNOWN);
        urUSMFree(t.context, memory).is(Code::INVALID_MEM_OBJECT);
        t.copy(memory, source(&numbers), 4);
        t.launch(*t.kernel(c"scale"), &[1], args![memory, 10, 2]).run();
        t.copy(target(&mut numbers), memory, 4);
        assert_eq!(numbers, [42]);
        free(context, memory);
    }
);
