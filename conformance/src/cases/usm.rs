use super::*;

unsafe fn fill(t: &Rig, to: *mut c_void, pattern: &[u8], size: usize) -> Status {
    enqueue!(urEnqueueUSMFill(t.queue, to, pattern.len(), source(pattern), size))
}

unsafe fn fill_2d(t: &Rig, to: *mut c_void, pattern: &[u8], shape: [usize; 3]) -> Status {
    let ([pitch, width, height], size) = (shape, pattern.len());
    enqueue!(urEnqueueUSMFill2D(t.queue, to, pitch, size, source(pattern), width, height))
}

/// The specification asks only for lengths that are a power of two.
fn patterns<const N: usize>(lengths: [usize; N]) -> impl Iterator<Item = usize> {
    lengths.into_iter().filter(|length| is_rur() || length.is_power_of_two())
}

fn repeated(pattern: &[u8], size: usize) -> Vec<u8> {
    pattern.iter().copied().cycle().take(size).collect()
}

pub fn rows(offset: usize, pitch: usize) -> Layout {
    Layout { origin: [offset, 0, 0], row: pitch, slice: 0 }
}

cases!(
    #[needs(Results)]
    fn a_kernel_computes_on_each_kind(t: &Rig) {
        let kernel = t.kernel(c"scale");
        for kind in t.usm_kinds() {
            let numbers = t.usm_of(kind, &[1u32, 2, 3, 4]);
            t.launch(*kernel, &[2], args![numbers.at(4), 10, 1]).run();
            assert_eq!(numbers.read::<u32>(), [1, 21, 31, 4], "{kind:?}");
        }
    }

    #[needs(Results)]
    fn the_host_and_a_kernel_see_each_others_writes(t: &Rig) {
        for kind in [UsmType::HOST, UsmType::SHARED] {
            let usm = t.alloc_with(kind, null(), 12);
            let numbers = usm.start.cast::<[u32; 3]>();
            numbers.write([5, 6, 7]);
            t.launch(*t.kernel(c"scale"), &[3], args![&usm, 2, 0]).run();
            assert_eq!(numbers.read(), [10, 12, 14], "{kind:?}");
        }
    }

    #[needs(Results)]
    fn an_upload_has_what_an_earlier_download_brought(t: &Rig) {
        let (queue, no) = (t.new_queue(QueueFlags::empty()), Bool::FALSE);
        let (first, last, buffer) = (t.usm(&[0u32]), t.usm(&[0u32]), t.buffer(&[0u32]));
        let mut relays = [0u32; 2];
        let [one, two] = relays.each_mut().map(|it| std::ptr::from_mut(it).cast());
        let _busy = t.store_slowly(*queue, &first, 7);
        enqueue!(urEnqueueUSMMemcpy(*queue, no, one, first.start, 4)).ok();
        enqueue!(urEnqueueMemBufferWrite(*queue, *buffer, no, 0, 4, one)).ok();
        enqueue!(urEnqueueMemBufferRead(*queue, *buffer, no, 0, 4, two)).ok();
        enqueue!(urEnqueueUSMMemcpy(*queue, no, last.start, two, 4)).ok();
        urQueueFinish(*queue).ok();
        assert_eq!((t.read::<u32>(*buffer), last.read::<u32>()), (vec![7], vec![7]));
    }

    fn a_pointer_tells_its_allocation_up_to_the_last_byte(t: &Rig) {
        for kind in t.usm_kinds() {
            let usm = t.alloc_with(kind, null(), 4096);
            for pointer in [0, 1, 4095].map(|offset| (t.context, usm.at(offset))) {
                assert_eq!(info(pointer, OfPointer::TYPE), kind);
                let (base, size) =
                    (info(pointer, OfPointer::BASE_PTR), info(pointer, OfPointer::SIZE));
                // The specification lets an allocation be larger than was asked for.
                assert!(base <= usm.start && usm.at(4096) <= base.wrapping_byte_add(size));
                assert!(!is_rur() || (base, size) == (usm.start, 4096), "{size} bytes at {base:?}");
                if kind != UsmType::HOST {
                    assert_eq!(info(pointer, OfPointer::DEVICE), t.device);
                }
            }
        }
    }

    fn ordinary_memory_has_the_unknown_type(t: &Rig) {
        let _usm = t.usm(&[0u8]);
        assert_eq!(info((t.context, source(&noise(8, 0))), OfPointer::TYPE), UsmType::UNKNOWN);
    }

    fn an_allocation_has_the_alignment_that_was_asked_for(t: &Rig) {
        for kind in t.usm_kinds() {
            for align in [1, 4, 16, 64, 128] {
                let desc = UsmDesc { align, ..Default::default() };
                for usm in [1, 3, 200].map(|size| t.alloc_with(kind, &desc, size)) {
                    assert_eq!(usm.start.addr() % align as usize, 0, "{kind:?}, {align}");
                }
            }
        }
    }

    fn an_alignment_over_the_largest_type_is_kept_or_refused(t: &Rig) {
        for (kind, align) in t.usm_kinds().iter().flat_map(|it| [(*it, 1 << 12), (*it, 1 << 24)]) {
            let (desc, mut start) = (UsmDesc { align, ..Default::default() }, null_mut());
            let status = t.try_alloc(kind, &desc, 64, &mut start);
            if status.code == Code::SUCCESS {
                assert_eq!(start.addr() % align as usize, 0, "{kind:?}, {align}");
                urUSMFree(t.context, start).ok();
            } else {
                status.is(Code::INVALID_VALUE);
            }
        }
    }

    #[needs(Results)]
    fn allocations_take_placement_flags(t: &Rig) {
        let flags = UsmDeviceMemFlags::INITIAL_PLACEMENT;
        let device = UsmDeviceDesc { flags, ..Default::default() };
        let host = UsmHostDesc { flags: UsmHostMemFlags::INITIAL_PLACEMENT, ..Default::default() };
        for next in [(&raw const device).cast(), (&raw const host).cast()] {
            let desc = UsmDesc { pNext: next, ..Default::default() };
            let usm = t.alloc_with(UsmType::SHARED, &desc, 4);
            fill(t, usm.start, &[9], 4).ok();
            assert_eq!(usm.read::<u8>(), [9; 4]);
        }
    }

    #[needs(Results)]
    fn copies_work_between_all_kinds_at_odd_offsets(t: &Rig) {
        let (old, new) = (noise(1000, 1), noise(1000, 2));
        let expected = [&old[..3], &new[7..908], &old[904..]].concat();
        let kinds = t.usm_kinds();
        for (from_kind, to_kind) in kinds.iter().flat_map(|a| kinds.iter().map(|b| (*a, *b))) {
            let (from, to) = (t.usm_of(from_kind, &new), t.usm_of(to_kind, &old));
            enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, to.at(3), from.at(7), 901)).ok();
            assert_same(&to.read(), &expected, &format!("{from_kind:?} to {to_kind:?}"));
        }
    }

    #[needs(Results)]
    fn a_copy_works_between_two_ordinary_pointers(t: &Rig) {
        let _usm = t.usm(&[0u8]);
        let (from, mut to) = (noise(100, 1), [0u8; 100]);
        t.copy(target(&mut to), source(&from), 100);
        assert_same(&to, &from, "the copy");
    }

    #[needs(Results)]
    fn a_fill_takes_any_pattern_size_at_any_alignment(t: &Rig) {
        for kind in t.usm_kinds() {
            for length in patterns([1, 2, 3, 4, 7, 8, 12, 16, 64, 128, 129, 256, 1000]) {
                for (offset, repeats) in [(0, 1), (0, 37), (1, 37), (6, 2), (128, 5)] {
                    let (pattern, size) = (noise(length, 1), length * repeats);
                    let mut expected = noise(offset + size + 9, 2);
                    let usm = t.usm_of(kind, &expected);
                    fill(t, usm.at(offset), &pattern, size).ok();
                    expected[offset..][..size].copy_from_slice(&repeated(&pattern, size));
                    let what = format!("{repeats} times {length} bytes at {offset} of {kind:?}");
                    assert_same(&usm.read(), &expected, &what);
                }
            }
        }
    }

    #[needs(Results)]
    fn a_large_fill_reaches_its_last_byte(t: &Rig) {
        for pattern in patterns([3, 4]).map(|length| noise(length, 1)) {
            let size = 12 * 100_003;
            let usm = t.usm(&vec![0u8; size + 1]);
            fill(t, usm.start, &pattern, size).ok();
            assert_same(&usm.read(), &[repeated(&pattern, size), vec![0]].concat(), "the memory");
        }
    }

    #[needs(Results, Rur)]
    fn a_fills_pattern_may_change_as_soon_as_the_call_returns(t: &Rig) {
        for length in [4, 5, 300] {
            let (cell, usm) = (t.usm(&[0u32]), t.usm(&[0u8; 600]));
            let mut pattern = noise(length, 1);
            let _busy = t.store_slowly(t.queue, &cell, 1);
            fill(t, usm.start, &pattern, 600).ok();
            std::hint::black_box(&mut pattern).fill(0);
            assert_same(&usm.read(), &repeated(&noise(length, 1), 600), "the memory");
        }
    }

    #[needs(Results)]
    fn a_2d_fills_pattern_runs_on_across_rows(t: &Rig) {
        require(t.fills_2d(), "2D fill");
        for (length, shape) in [(1, [9, 5, 3]), (4, [16, 8, 3]), (4, [11, 6, 4]), (8, [3, 3, 8])] {
            let [pitch, width, height] = shape;
            let (old, pattern) = (noise(2 + pitch * height, 1), noise(length, 2));
            let usm = t.usm(&old);
            fill_2d(t, usm.at(2), &pattern, shape).ok();
            let packed = repeated(&pattern, width * height);
            let expected =
                with_box((&old, rows(2, pitch)), (&packed, rows(0, width)), [width, height, 1]);
            assert_same(&usm.read(), &expected, &format!("{length} bytes over {shape:?}"));
        }
    }

    #[needs(Results)]
    fn a_2d_copy_keeps_each_sides_pitch(t: &Rig) {
        require(info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get(), "2D copy");
        let copy = |to, to_pitch, from, from_pitch| {
            enqueue!(urEnqueueUSMMemcpy2D(
                t.queue,
                Bool::TRUE,
                to,
                to_pitch,
                from,
                from_pitch,
                7,
                5
            ))
        };
        let (old, new) = (noise(100, 1), noise(100, 2));
        for (to_pitch, from_pitch) in [(13, 9), (7, 16), (7, 7)] {
            let expected =
                with_box((&old, rows(0, to_pitch)), (&new, rows(0, from_pitch)), [7, 5, 1]);
            let from = t.usm(&new);
            for start in [from.start, source(&new)] {
                let to = t.usm(&old);
                copy(to.start, to_pitch, start, from_pitch).ok();
                assert_same(&to.read(), &expected, "the device's memory");
            }
            let mut host = old.clone();
            copy(target(&mut host), to_pitch, from.start, from_pitch).ok();
            assert_same(&host, &expected, "the host's memory");
        }
    }

    #[needs(Results)]
    fn prefetch_and_advice_keep_the_contents(t: &Rig) {
        let bytes = noise(8192, 1);
        let usm = t.usm_of(t.preferring(UsmType::SHARED), &bytes);
        for flags in UsmMigrationFlags::all() {
            enqueue!(urEnqueueUSMPrefetch(t.queue, usm.start, usm.size, flags)).ok();
        }
        use UsmAdviceFlags as Advice;
        for advice in [Advice::DEFAULT, Advice::SET_READ_MOSTLY, Advice::CLEAR_READ_MOSTLY] {
            wait(&[*create(|out| urEnqueueUSMAdvise(t.queue, usm.start, usm.size, advice, out))]);
        }
        assert_same(&usm.read(), &bytes, "the memory");
    }

    #[needs(Results)]
    fn a_kernel_reaches_memory_indirectly_once_allowed(t: &Rig) {
        let allow = |kernel, key, value: &[u8]| {
            urKernelSetExecInfo(kernel, key, value.len(), null(), source(value)).ok();
        };
        for kind in t.usm_kinds() {
            let numbers = t.usm_of(kind, &[1u32, 2]);
            let address = numbers.start.addr().to_ne_bytes();
            let holder = t.usm(&address);
            for (key, value) in [
                (KernelExecInfo::USM_INDIRECT_ACCESS, &[1][..]),
                (KernelExecInfo::USM_PTRS, &address),
            ] {
                let kernel = t.kernel(c"increment_indirectly");
                allow(*kernel, key, value);
                t.launch(*kernel, &[2], args![&holder]).run();
            }
            assert_eq!(numbers.read::<u32>(), [3, 4], "{kind:?}");
        }
    }

    #[needs(Results, Rur)]
    fn memory_freed_under_queued_work_is_not_reused_before_that_ends(t: &Rig) {
        t.require_programs();
        let cell = output(|out| t.try_alloc(UsmType::SHARED, null(), 4, out));
        let busy = t.store_slowly(t.queue, cell, 1);
        urUSMFree(t.context, cell).ok();
        let next = t.alloc_with(UsmType::SHARED, null(), 4);
        next.start.cast::<u32>().write(2);
        wait(&[*busy]);
        assert_eq!(next.read::<u32>(), [2]);
    }

    #[needs(Rur)]
    fn only_the_start_of_an_allocation_can_be_freed(t: &Rig) {
        let usm = t.usm(&[0u8; 64]);
        urUSMFree(t.context, source(&noise(8, 0))).is(Code::INVALID_MEM_OBJECT);
        urUSMFree(t.context, usm.at(8)).is(Code::INVALID_MEM_OBJECT);
        assert_eq!(info((t.context, usm.start), OfPointer::TYPE), UsmType::DEVICE);
    }

    #[needs(Checks)]
    fn an_empty_or_misaligned_allocation_is_refused(t: &Rig) {
        let odd = UsmDesc { align: 24, ..Default::default() };
        for kind in t.usm_kinds() {
            t.try_alloc(kind, null(), 0, unused()).is(Code::INVALID_USM_SIZE);
            t.try_alloc(kind, &odd, 64, unused()).is(Code::INVALID_VALUE).naming(24);
        }
    }

    #[needs(Checks)]
    fn fills_and_copies_of_impossible_sizes_are_refused(t: &Rig) {
        let usm = t.usm(&[0u8; 64]);
        for (length, size) in [(0, 8), (4, 0), (4, 6), (8, 4)] {
            fill(t, usm.start, &[1; 8][..length], size).is(Code::INVALID_SIZE);
        }
        for shape in [[0, 4, 2], [3, 4, 2], [8, 0, 2], [8, 4, 0], [8, 3, 3]] {
            fill_2d(t, usm.start, &[1, 2], shape).is(Code::INVALID_SIZE);
        }
        let (queue, to, from) = (t.queue, usm.start, usm.at(32));
        enqueue!(urEnqueueUSMMemcpy(queue, Bool::TRUE, to, from, 0)).is(Code::INVALID_SIZE);
        for (to_pitch, from_pitch, height) in [(3, 4, 2), (4, 3, 2), (4, 4, 0)] {
            enqueue!(urEnqueueUSMMemcpy2D(
                queue,
                Bool::TRUE,
                to,
                to_pitch,
                from,
                from_pitch,
                4,
                height
            ))
            .is(Code::INVALID_SIZE);
        }
    }
);
