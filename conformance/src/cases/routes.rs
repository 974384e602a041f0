//! Fills and 2D copies of the sizes at which a runtime changes its way of doing them.

use super::usm::rows;
use super::*;

const LARGE: usize = 6 << 20;

unsafe fn copy_rows(
    t: &Rig,
    to: (*mut c_void, usize),
    from: (*mut c_void, usize),
    [width, height]: [usize; 2],
) {
    require(info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get(), "2D copy");
    enqueue!(urEnqueueUSMMemcpy2D(t.queue, Bool::FALSE, to.0, to.1, from.0, from.1, width, height))
        .ok();
}

cases!(
    #[needs(Results)]
    fn a_large_fill_keeps_its_phase_at_any_alignment(t: &Rig) {
        for (kind, length, offset) in [(0, 1, 3), (1, 4, 0), (1, 12, 5), (2, 129, 64), (1, 5000, 1)]
        {
            let pattern = noise(length, 1);
            let filled = pattern.repeat(LARGE / length);
            let usm =
                t.usm_of(t.preferring(USM_KINDS[kind]), &vec![0u8; offset + filled.len() + 1]);
            let to = usm.at(offset);
            enqueue!(urEnqueueUSMFill(t.queue, to, length, source(&pattern), filled.len())).ok();
            let expected = [&vec![0; offset][..], &filled, &[0]].concat();
            assert_same(&usm.read(), &expected, &format!("a fill with {length} bytes at {offset}"));
        }
    }

    #[needs(Results)]
    fn a_large_fill_of_a_sub_buffer_stays_inside_its_range(t: &Rig) {
        let (start, offset, size, pattern) = (4096, 512, 1 << 20, noise(256, 1));
        let whole = t.buffer(&vec![0u8; start + offset + size + 1]);
        let region = BufferRegion { origin: start, size: offset + size, ..Default::default() };
        let (flags, kind) = (MemFlags::READ_WRITE, BufferCreateType::REGION);
        let part = create(|out| urMemBufferPartition(*whole, flags, kind, &region, out));
        for length in [4, 256] {
            enqueue!(urEnqueueMemBufferFill(
                t.queue,
                *part,
                source(&pattern),
                length,
                offset,
                size
            ))
            .ok();
            let expected =
                [vec![0; start + offset], pattern[..length].repeat(size / length), vec![0]];
            assert_same(&t.read(*whole), &expected.concat(), "the buffer");
        }
    }

    #[needs(Results)]
    fn a_large_fill_of_a_buffer_reaches_its_sub_buffer(t: &Rig) {
        let (start, size) = (4096, 1 << 20);
        let whole = t.buffer(&vec![0u8; start + size]);
        let region = BufferRegion { origin: start, size, ..Default::default() };
        let (flags, kind) = (MemFlags::READ_WRITE, BufferCreateType::REGION);
        let part = create(|out| urMemBufferPartition(*whole, flags, kind, &region, out));
        enqueue!(urEnqueueMemBufferFill(t.queue, *whole, source(&[7u8]), 1, 0, start + size)).ok();
        assert_same(&t.read(*part), &vec![7u8; size], "the sub-buffer");
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_large_fill_or_a_2d_copy_past_an_allocations_end_is_refused(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        let (size, rows) = (256 << 10, 4);
        let [short, long] = [(1u8, size), (2, 2 * size)].map(|(byte, n)| t.usm(&vec![byte; n]));
        enqueue!(urEnqueueUSMFill(t.queue, short.at(1), 1, source(&[3u8]), size))
            .is(Code::INVALID_SIZE)
            .naming(size - 1);
        let (pitch, wait) = (size / (rows - 1), Bool::FALSE);
        for (to, from) in [(short.start, long.start), (long.start, short.start)] {
            enqueue!(urEnqueueUSMMemcpy2D(t.queue, wait, to, pitch, from, pitch, 8, rows))
                .is(Code::INVALID_SIZE)
                .naming(size);
        }
        assert_same(&short.read(), &vec![1u8; size], "the short allocation");
        assert_same(&long.read(), &vec![2u8; 2 * size], "the long allocation");
    }

    #[needs(Results)]
    fn a_2d_copy_of_many_rows_keeps_its_gaps(t: &Rig) {
        let height = 9000;
        for (offset, width, to_pitch, from_pitch) in
            [(0, 32, 48, 64), (1, 7, 9, 8), (16, 16, 32, 16)]
        {
            let [old, new] = [1, 2].map(|seed| noise(offset + 64 * height, seed));
            let (to, from) = (t.usm(&old), t.usm(&new));
            copy_rows(t, (to.at(offset), to_pitch), (from.start, from_pitch), [width, height]);
            let expected = with_box(
                (&old, rows(offset, to_pitch)),
                (&new, rows(0, from_pitch)),
                [width, height, 1],
            );
            assert_same(&to.read(), &expected, &format!("rows of {width} bytes"));
        }
    }

    #[needs(Results)]
    fn a_2d_fill_of_many_rows_keeps_its_gaps(t: &Rig) {
        require(t.fills_2d(), "2D fill");
        let (pitch, height) = (48, 1000);
        for (length, width) in [(4, 32), (8, 20)] {
            let (old, pattern) = (noise(pitch * height, 1), noise(length, 2));
            let usm = t.usm(&old);
            enqueue!(urEnqueueUSMFill2D(
                t.queue,
                usm.start,
                pitch,
                length,
                source(&pattern),
                width,
                height
            ))
            .ok();
            let packed = pattern.repeat(width * height / length);
            let expected =
                with_box((&old, rows(0, pitch)), (&packed, rows(0, width)), [width, height, 1]);
            assert_same(&usm.read(), &expected, &format!("rows of {width} bytes"));
        }
    }

    // The allocations are large enough to be unmapped, so work that ran late would crash.
    #[needs(Results, Rur)]
    fn memory_may_be_freed_while_its_fill_and_its_2d_copy_wait(t: &Rig) {
        t.require_programs();
        let (size, cell) = (40 << 20, t.usm(&[0u32]));
        let allocate = || output(|out| t.try_alloc(UsmType::DEVICE, null(), size, out));
        let [filled, to, from] = [(); 3].map(|()| allocate());
        let _busy = t.store_slowly(t.queue, &cell, 1);
        enqueue!(urEnqueueUSMFill(t.queue, filled, 4, source(&[0x0102_0304u32]), size)).ok();
        urUSMFree(t.context, filled).ok();
        let _busy = t.store_slowly(t.queue, &cell, 2);
        copy_rows(t, (to, size / 8), (from, size / 8), [64, 8]);
        urUSMFree(t.context, from).ok();
        urUSMFree(t.context, to).ok();
        assert_eq!(cell.read::<u32>(), [2]);
    }
);
