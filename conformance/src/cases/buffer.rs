use super::*;

const BOX: [usize; 3] = [5, 3, 2];
const WIDE: Layout = Layout { origin: [3, 1, 1], row: 16, slice: 80 };
const NARROW: Layout = Layout { origin: [1, 2, 2], row: 7, slice: 42 };

pub unsafe fn write(t: &Rig, buffer: MemHandle, offset: usize, bytes: &[u8]) -> Status {
    let (size, from) = (bytes.len(), source(bytes));
    enqueue!(urEnqueueMemBufferWrite(t.queue, buffer, Bool::TRUE, offset, size, from))
}

pub unsafe fn fill(
    t: &Rig,
    buffer: MemHandle,
    pattern: &[u8],
    offset: usize,
    size: usize,
) -> Status {
    enqueue!(urEnqueueMemBufferFill(t.queue, buffer, source(pattern), pattern.len(), offset, size))
}

unsafe fn read_box(t: &Rig, buffer: MemHandle, from: Layout, host: &mut [u8]) -> Status {
    let (queue, at, to, size) = (t.queue, origin(from.origin), origin(NARROW.origin), region(BOX));
    let (row, slice, host) = (NARROW.row, NARROW.slice, target(host));
    let (pitch, plane, block) = (from.row, from.slice, Bool::TRUE);
    enqueue!(urEnqueueMemBufferReadRect(
        queue, buffer, block, at, to, size, pitch, plane, row, slice, host
    ))
}

unsafe fn try_part(buffer: MemHandle, origin: usize, size: usize, out: *mut MemHandle) -> Status {
    let region = BufferRegion { origin, size, ..Default::default() };
    urMemBufferPartition(buffer, MemFlags::READ_WRITE, BufferCreateType::REGION, &region, out)
}

/// Where a sub-buffer may begin.
unsafe fn alignment(t: &Rig) -> usize {
    (info(t.device, OfDevice::MEM_BASE_ADDR_ALIGN) as usize / 8).max(16)
}

pub unsafe fn map(
    t: &Rig,
    buffer: MemHandle,
    flags: MapFlags,
    offset: usize,
    size: usize,
) -> *mut u8 {
    let (block, none) = (Bool::TRUE, null_mut());
    output(|out| {
        urEnqueueMemBufferMap(t.queue, buffer, block, flags, offset, size, 0, null(), none, out)
    })
    .cast()
}

unsafe fn unmap(t: &Rig, buffer: MemHandle, mapped: *mut u8) {
    enqueue!(urEnqueueMemUnmap(t.queue, buffer, mapped.cast())).ok();
    t.finish();
}

cases!(
    fn it_knows_its_size_and_context_and_counts_references(t: &Rig) {
        let buffer = t.buffer(&[0u8; 100]);
        assert_eq!(info(*buffer, OfMem::SIZE), 100);
        assert_eq!(info(*buffer, OfMem::CONTEXT), t.context);
        check_counting(*buffer);
    }

    #[needs(Results)]
    fn reads_and_writes_keep_to_their_range(t: &Rig) {
        let (old, new) = (noise(200, 1), noise(50, 2));
        let buffer = t.buffer(&old);
        write(t, *buffer, 33, &new).ok();
        assert_same(&t.read(*buffer), &[&old[..33], &new, &old[83..]].concat(), "the buffer");
        let mut part = [0u8; 12];
        enqueue!(urEnqueueMemBufferRead(t.queue, *buffer, Bool::FALSE, 35, 10, target(&mut part)))
            .ok();
        t.finish();
        assert_same(&part, &[&new[2..12], &[0, 0]].concat(), "the part");
    }

    #[needs(Results)]
    fn each_kind_of_access_holds_what_is_written(t: &Rig) {
        use MemFlags as F;
        let bytes = noise(64, 1);
        for flags in [F::empty(), F::READ_WRITE, F::READ_ONLY, F::WRITE_ONLY, F::ALLOC_HOST_POINTER]
        {
            let buffer = create(|out| t.try_buffer(flags, 64, null_mut(), out));
            write(t, *buffer, 0, &bytes).ok();
            assert_same(&t.read(*buffer), &bytes, &format!("a buffer with {flags:?}"));
        }
    }

    #[needs(Results)]
    fn a_copied_host_pointer_is_not_looked_at_again(t: &Rig) {
        let mut bytes = noise(64, 1);
        let buffer = t.buffer(&bytes);
        std::hint::black_box(&mut bytes).fill(0);
        assert_same(&t.read(*buffer), &noise(64, 1), "the buffer");
    }

    #[needs(Results)]
    fn a_used_host_pointer_has_a_kernels_results_once_mapped(t: &Rig) {
        let mut numbers = vec![1u32, 2, 3, 4];
        let (flags, host) =
            (MemFlags::READ_WRITE | MemFlags::USE_HOST_POINTER, target(&mut numbers));
        let buffer = create(|out| t.try_buffer(flags, 16, host, out));
        t.launch(*t.kernel(c"scale"), &[4], args![*buffer, 3, 0]).run();
        let mapped = map(t, *buffer, MapFlags::READ, 0, 16);
        assert_eq!(mapped, host.cast());
        assert_eq!(mapped.cast::<[u32; 4]>().read(), [3, 6, 9, 12]);
        unmap(t, *buffer, mapped);
    }

    #[needs(Results)]
    fn a_copy_keeps_both_offsets(t: &Rig) {
        let (old, new) = (noise(100, 1), noise(100, 2));
        let (from, to) = (t.buffer(&new), t.buffer(&old));
        enqueue!(urEnqueueMemBufferCopy(t.queue, *from, *to, 11, 5, 60)).ok();
        assert_same(&t.read(*to), &[&old[..5], &new[11..71], &old[65..]].concat(), "the buffer");
    }

    #[needs(Results)]
    fn a_fill_takes_each_power_of_two_as_its_pattern(t: &Rig) {
        for length in (0..=10).map(|power| 1 << power) {
            let (old, pattern) = (noise(5 * length, 1), noise(length, 2));
            let buffer = t.buffer(&old);
            fill(t, *buffer, &pattern, length, 3 * length).ok();
            let expected = [&old[..length], &pattern.repeat(3), &old[4 * length..]].concat();
            assert_same(&t.read(*buffer), &expected, &format!("a fill with {length} bytes"));
        }
    }

    #[needs(Results)]
    fn a_long_fill_with_a_long_pattern_keeps_to_its_range(t: &Rig) {
        let (old, pattern) = (noise(256 * 1003, 1), noise(256, 2));
        let buffer = t.buffer(&old);
        fill(t, *buffer, &pattern, 512, 256 * 1000).ok();
        let expected = [&old[..512], &pattern.repeat(1000), &old[256 * 1002..]].concat();
        assert_same(&t.read(*buffer), &expected, "the buffer");
    }

    #[needs(Results)]
    fn a_rectangle_is_read_with_each_sides_origin_and_pitches(t: &Rig) {
        let (old, new) = (noise(300, 1), noise(300, 2));
        let packed = Layout { origin: [0; 3], row: BOX[0], slice: BOX[0] * BOX[1] };
        for (given, meant) in [(WIDE, WIDE), (Layout { row: 0, slice: 0, ..packed }, packed)] {
            let mut host = old.clone();
            read_box(t, *t.buffer(&new), given, &mut host).ok();
            assert_same(&host, &with_box((&old, NARROW), (&new, meant), BOX), "the host's memory");
        }
    }

    #[needs(Results)]
    fn a_rectangle_is_written_and_copied_with_each_sides_origin_and_pitches(t: &Rig) {
        let (old, new) = (noise(300, 1), noise(300, 2));
        let expected = with_box((&old, WIDE), (&new, NARROW), BOX);
        let (q, to, from, size) =
            (t.queue, origin(WIDE.origin), origin(NARROW.origin), region(BOX));
        let (r1, s1, r2, s2) = (WIDE.row, WIDE.slice, NARROW.row, NARROW.slice);

        let (buffer, host, block) = (t.buffer(&old), source(&new), Bool::TRUE);
        enqueue!(urEnqueueMemBufferWriteRect(
            q, *buffer, block, to, from, size, r1, s1, r2, s2, host
        ))
        .ok();
        assert_same(&t.read(*buffer), &expected, "the written buffer");

        let (buffer, other) = (t.buffer(&old), t.buffer(&new));
        enqueue!(urEnqueueMemBufferCopyRect(q, *other, *buffer, from, to, size, r2, s2, r1, s1))
            .ok();
        assert_same(&t.read(*buffer), &expected, "the copy");
    }

    #[needs(Results)]
    fn a_mapping_shows_its_range_and_writes_back(t: &Rig) {
        let (old, new) = (noise(256, 1), noise(40, 2));
        let expected = [&old[..64], &new, &old[104..]].concat();
        for flags in [MapFlags::READ | MapFlags::WRITE, MapFlags::WRITE_INVALIDATE_REGION] {
            let buffer = t.buffer(&old);
            let mapped = map(t, *buffer, flags, 64, 40);
            let view = std::slice::from_raw_parts_mut(mapped, 40);
            if flags.contains(MapFlags::READ) {
                assert_same(view, &old[64..104], "the mapping");
            }
            view.copy_from_slice(&new);
            unmap(t, *buffer, mapped);
            assert_same(&t.read(*buffer), &expected, "the buffer");
        }
    }

    #[needs(Results)]
    fn two_ranges_are_mapped_at_once(t: &Rig) {
        let buffer = t.buffer(&[0u8; 4]);
        let mapped = [0, 2].map(|offset| map(t, *buffer, MapFlags::WRITE, offset, 2));
        mapped[0].write(1);
        mapped[1].write(2);
        mapped.into_iter().for_each(|it| unmap(t, *buffer, it));
        assert_eq!(t.read::<u8>(*buffer), [1, 0, 2, 0]);
    }

    #[needs(Results)]
    fn a_sub_buffer_is_a_window_on_its_parent(t: &Rig) {
        let step = alignment(t);
        let mut expected = vec![1u32; 3 * step / 4];
        let parent = t.buffer(&expected);
        let part = create(|out| try_part(*parent, step, 16, out));
        t.launch(*t.kernel(c"scale"), &[4], args![*part, 5, 0]).run();
        fill(t, *part, &7u32.to_ne_bytes(), 4, 4).ok();
        expected[step / 4..][..4].copy_from_slice(&[5, 7, 5, 5]);
        assert_same(&t.read(*parent), &expected, "the parent");
        drop(parent);
        assert_eq!(t.read::<u32>(*part), [5, 7, 5, 5]);
    }

    #[needs(Checks)]
    fn a_sub_buffer_must_lie_in_its_parent(t: &Rig) {
        let step = alignment(t);
        let parent = t.buffer(&vec![0u8; 2 * step]);
        try_part(*parent, step, 0, unused()).is(Code::INVALID_BUFFER_SIZE);
        try_part(*parent, step, step + 1, unused()).is(Code::INVALID_BUFFER_SIZE);
    }

    #[needs(Checks)]
    fn a_sub_buffer_allows_no_more_than_its_parent(t: &Rig) {
        use MemFlags as F;
        let region = BufferRegion { origin: 0, size: 8, ..Default::default() };
        let part = |whole, flags, out| {
            urMemBufferPartition(whole, flags, BufferCreateType::REGION, &region, out)
        };
        for (allowed, other) in [(F::READ_ONLY, F::WRITE_ONLY), (F::WRITE_ONLY, F::READ_ONLY)] {
            let parent = create(|out| t.try_buffer(allowed, 64, null_mut(), out));
            part(*parent, F::READ_WRITE, unused()).is(Code::INVALID_VALUE);
            part(*parent, other, unused()).is(Code::INVALID_VALUE);
            drop(create(|out| part(*parent, allowed, out)));
        }
    }

    #[needs(Rur)]
    fn a_sub_buffer_has_its_own_size_and_must_be_aligned_for_a_kernel(t: &Rig) {
        let step = alignment(t);
        let parent = t.buffer(&vec![0u8; 2 * step]);
        assert_eq!(info(*create(|out| try_part(*parent, step, 8, out)), OfMem::SIZE), 8);
        only_if(info(t.device, OfDevice::MEM_BASE_ADDR_ALIGN) > 8, "some offsets are not aligned");
        let (part, misaligned) =
            (create(|out| try_part(*parent, 4, 8, out)), Code::MISALIGNED_SUB_BUFFER_OFFSET);
        urMemGetNativeHandle(*part, t.device, unused()).is(misaligned);
        urKernelSetArgMemObj(*t.kernel(c"scale"), 0, null(), *part).is(misaligned).naming(step);
    }

    #[needs(Results)]
    fn a_sub_buffer_over_unaligned_host_memory_takes_fills_copies_and_kernels(t: &Rig) {
        // The test driver can show Intel's CPU driver as a GPU, which hides its quirk from rur.
        let is_cpu = info(t.device, OfDevice::TYPE) == DeviceType::CPU;
        only_if(is_cpu || t.backend() != Backend::OPENCL, "an OpenCL device is a CPU");
        let step = alignment(t).max(16);
        let mut memory = vec![1u32; step + 2];
        // Of two words in a row, one is at no multiple of eight.
        let skipped = usize::from(memory.as_ptr().addr().is_multiple_of(8));
        let (host, flags) = (target(&mut memory[skipped..]), MemFlags::USE_HOST_POINTER);
        let parent = create(|out| t.try_buffer(flags, 3 * step, host, out));
        let [part, next] = [1, 2].map(|at| create(|out| try_part(*parent, at * step, 16, out)));
        fill(t, *part, &2u32.to_ne_bytes(), 0, 8).ok();
        t.launch(*t.kernel(c"scale"), &[4], args![*part, 5, 0]).run();
        enqueue!(urEnqueueMemBufferCopy(t.queue, *part, *next, 0, 0, 16)).ok();
        assert_eq!(t.read::<u32>(*next), [10, 10, 5, 5]);
        assert_eq!(t.read::<u32>(*parent)[step / 4 - 1..][..5], [1, 10, 10, 5, 5]);
    }

    #[needs(Results, Rur)]
    fn a_sub_buffer_at_any_offset_takes_every_transfer(t: &Rig) {
        let mut expected = noise(256, 1);
        let parent = t.buffer(&expected);
        let [part, next] = [3, 101].map(|start| create(|out| try_part(*parent, start, 64, out)));
        let (queue, block) = (t.queue, Bool::TRUE);
        fill(t, *part, &[1, 2, 3, 4], 8, 16).ok();
        expected[11..27].copy_from_slice(&[1, 2, 3, 4].repeat(4));
        // Only libsycl may go past the end.
        write(t, *part, 60, &[9; 5]).is(Code::INVALID_SIZE);
        write(t, *part, 30, &[9; 5]).ok();
        expected[33..38].fill(9);
        enqueue!(urEnqueueMemBufferCopy(queue, *part, *next, 0, 2, 40)).ok();
        expected.copy_within(3..43, 103);

        let (from, to) = (RectOffset { x: 2, y: 1, z: 0 }, RectOffset { x: 0, y: 6, z: 0 });
        let rows = RectRegion { width: 6, height: 2, depth: 1 };
        enqueue!(urEnqueueMemBufferCopyRect(queue, *part, *next, from, to, rows, 8, 0, 8, 0)).ok();
        expected.copy_within(13..19, 149);
        expected.copy_within(21..27, 157);

        let flags = MapFlags::READ | MapFlags::WRITE;
        let mapped = output(|out| {
            urEnqueueMemBufferMap(queue, *next, block, flags, 1, 2, 0, null(), null_mut(), out)
        });
        assert_eq!(mapped.cast::<[u8; 2]>().replace([7, 8]), expected[102..104]);
        expected[102..104].copy_from_slice(&[7, 8]);
        enqueue!(urEnqueueMemUnmap(queue, *next, mapped)).ok();
        assert_same(&t.read(*next), &expected[101..165], "the second part");
        assert_same(&t.read(*parent), &expected, "the parent");
    }

    #[needs(Results, Rur)]
    fn a_rectangle_goes_between_parts_of_one_buffer_with_other_pitches(t: &Rig) {
        let step = alignment(t).max(256);
        for skipped in [0, 3] {
            let mut expected = noise(3 * step, 1);
            let parent = t.buffer(&expected);
            let starts = [skipped, step + skipped];
            let [part, next] = starts.map(|at| create(|out| try_part(*parent, at, 256, out)));
            let (from, to) = (RectOffset { x: 2, y: 1, z: 1 }, RectOffset { x: 1, y: 2, z: 0 });
            let (queue, size) = (t.queue, RectRegion { width: 6, height: 3, depth: 2 });
            enqueue!(urEnqueueMemBufferCopyRect(
                queue, *part, *next, from, to, size, 8, 32, 16, 80
            ))
            .ok();
            for (y, z) in (0..6).map(|row| (row % 3, row / 3)) {
                let first = starts[0] + 2 + (1 + y) * 8 + (1 + z) * 32;
                expected.copy_within(first..first + 6, starts[1] + 1 + (2 + y) * 16 + z * 80);
            }
            assert_same(&t.read(*parent), &expected, "the parent");
        }
    }

    #[needs(Checks)]
    fn a_size_and_a_host_pointer_must_match_the_flags(t: &Rig) {
        use MemFlags as F;
        t.try_buffer(F::READ_WRITE, 0, null_mut(), unused()).is(Code::INVALID_BUFFER_SIZE);
        t.try_buffer(F::READ_WRITE, 8, unused(), unused()).is(Code::INVALID_HOST_PTR);
        for flags in [F::USE_HOST_POINTER, F::ALLOC_COPY_HOST_POINTER] {
            t.try_buffer(flags, 8, null_mut(), unused()).is(Code::INVALID_HOST_PTR);
        }
        let unknown = F::from_bits_retain(1 << 20);
        t.try_buffer(unknown, 8, null_mut(), unused()).is(Code::INVALID_ENUMERATION);
    }

    #[needs(Checks)]
    fn a_command_beyond_the_end_is_refused(t: &Rig) {
        let (buffer, large) = (t.buffer(&[0u8; 64]), t.buffer(&[0u8; 300]));
        let (queue, block, size) = (t.queue, Bool::TRUE, Code::INVALID_SIZE);
        write(t, *buffer, 60, &[0; 5]).is(size).naming(64);
        write(t, *buffer, usize::MAX, &[0; 2]).fails(size);
        enqueue!(urEnqueueMemBufferRead(queue, *buffer, block, 1, 64, unused())).is(size);
        enqueue!(urEnqueueMemBufferCopy(queue, *buffer, *large, 1, 0, 64)).is(size);
        enqueue!(urEnqueueMemBufferCopy(queue, *large, *buffer, 0, 1, 64)).is(size);
        fill(t, *buffer, &[0], 1, 64).is(size);
        read_box(t, *buffer, WIDE, &mut [0; 300]).is(size);
        let (read, none) = (MapFlags::READ, null_mut());
        urEnqueueMemBufferMap(queue, *buffer, block, read, 1, 64, 0, null(), none, unused())
            .is(size);
    }

    #[needs(Checks)]
    fn impossible_patterns_and_pitches_are_refused(t: &Rig) {
        let buffer = t.buffer(&[0u8; 300]);
        for (length, offset, size) in [(0, 0, 8), (3, 0, 9), (4, 2, 8), (4, 0, 6)] {
            fill(t, *buffer, &[1; 4][..length], offset, size).is(Code::INVALID_SIZE);
        }
        for (row, slice) in [(4, 80), (16, 32), (16, 81)] {
            read_box(t, *buffer, Layout { row, slice, ..WIDE }, &mut [0; 300])
                .is(Code::INVALID_SIZE);
        }
    }
);
