use super::*;

/// Runs `geometry`, checks every id, and returns the local size that the kernel saw.
unsafe fn check_range(
    t: &Rig,
    global: &[usize],
    launch: impl Fn(Launch) -> Launch,
    offset: &[usize],
) -> [u32; 3] {
    let axis = |sizes: &[usize], axis: usize, rest| *sizes.get(axis).unwrap_or(&rest);
    let items: usize = global.iter().product();
    let (kernel, out) = (t.kernel(c"geometry"), t.buffer(&vec![u32::MAX; 6 * items + 6]));
    launch(t.launch(*kernel, global, args![*out])).run();
    let seen = t.read::<u32>(*out);
    let (width, height) = (global[0], axis(global, 1, 1));
    for (item, seen) in seen.chunks(6).take(items).enumerate() {
        let ids = [item % width, item / width % height, item / width / height];
        let expected = [0, 1, 2].map(|at| (ids[at] + axis(offset, at, 0)) as u32);
        assert_eq!(seen[..3], expected, "the ids of work-item {item} of {global:?}");
    }
    assert_eq!(seen[6 * items..], [u32::MAX; 6], "what follows the last work-item");
    [seen[3], seen[4], seen[5]]
}

unsafe fn suggest(t: &Rig, kernel: KernelHandle, global: &[usize], out: *mut usize) -> Status {
    let dimensions = global.len() as u32;
    urKernelGetSuggestedLocalWorkSize(
        kernel,
        t.queue,
        dimensions,
        [0; 3].as_ptr(),
        global.as_ptr(),
        out,
    )
}

/// One number, followed by a page that cannot be touched. It lasts as long as the process.
unsafe fn before_a_hole(number: usize) -> &'static mut [usize] {
    let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let pages = libc::mmap(null_mut(), 2 * page, access, kind, -1, 0);
    assert_ne!(pages, libc::MAP_FAILED);
    assert_eq!(libc::mprotect(pages.byte_add(page), page, libc::PROT_NONE), 0);
    let last = pages.byte_add(page).cast::<usize>().sub(1);
    last.write(number);
    std::slice::from_raw_parts_mut(last, 1)
}

cases!(
    fn it_knows_its_name_and_origin_and_counts_references(t: &Rig) {
        let kernel = t.kernel(c"scale");
        assert_eq!(info(*kernel, OfKernel::FUNCTION_NAME), "scale");
        assert_eq!(info(*kernel, OfKernel::NUM_ARGS), 3);
        assert_eq!(info(*kernel, OfKernel::CONTEXT), t.context);
        assert_eq!(info(*kernel, OfKernel::PROGRAM), t.basic());
        check_counting(*kernel);
    }

    fn it_knows_its_group_sizes_and_local_memory(t: &Rig) {
        let kernels = [c"scale", c"required_size", c"own_local_memory"].map(|name| t.kernel(name));
        let [plain, required, local] = kernels.each_ref().map(|kernel| (**kernel, t.device));
        assert_eq!(info(plain, OfGroup::COMPILE_WORK_GROUP_SIZE), [0; 3]);
        assert_eq!(info(required, OfGroup::COMPILE_WORK_GROUP_SIZE), [4, 2, 1]);
        assert!(info(local, OfGroup::LOCAL_MEM_SIZE) >= 1024);
        let largest = info(plain, OfGroup::WORK_GROUP_SIZE);
        assert!((1..=info(t.device, OfDevice::MAX_WORK_GROUP_SIZE)).contains(&largest));
        assert!((1..=largest).contains(&info(plain, OfGroup::PREFERRED_WORK_GROUP_SIZE_MULTIPLE)));
        assert!(info(plain, OfSubGroup::MAX_SUB_GROUP_SIZE) as usize <= largest);
        assert_eq!(info(plain, OfSubGroup::COMPILE_NUM_SUB_GROUPS), 0);
    }

    #[needs(Results)]
    fn values_of_every_size_arrive(t: &Rig) {
        let record: Vec<_> = (11..16u32).flat_map(u32::to_ne_bytes).collect();
        for style in STYLES {
            let (kernel, out) = (t.kernel(c"values"), t.buffer(&[0u64; 10]));
            let (short, long) = (60_000u16.to_ne_bytes(), (1u64 << 40).to_ne_bytes());
            let args =
                args![*out, &[200u8][..], &short[..], 3, &long[..], 1.5f32.to_bits(), &record[..]];
            t.launch(*kernel, &[1], args).style(style).run();
            let expected = [200, 60_000, 3, 1 << 40, 1.5f32.to_bits().into(), 11, 12, 13, 14, 15];
            assert_eq!(t.read::<u64>(*out), expected, "{style:?}");
        }
    }

    #[needs(Results)]
    fn pointers_and_buffers_arrive_and_may_be_null(t: &Rig) {
        let (usm, buffer) = (t.usm(&[0u32]), t.buffer(&[0u32]));
        for style in STYLES {
            let kernel = t.kernel(c"is_null");
            let pointers = args![&usm, null_mut(), *buffer, MemHandle::NULL];
            for (pointer, expected) in pointers.into_iter().zip([2, 1, 2, 1]) {
                t.launch(*kernel, &[1], args![&usm, pointer]).style(style).run();
                assert_eq!(usm.read::<u32>(), [expected], "{style:?}");
            }
        }
    }

    #[needs(Results)]
    fn two_local_arguments_are_separate_and_shared_by_a_group(t: &Rig) {
        for style in STYLES {
            let (kernel, numbers) =
                (t.kernel(c"mirror_groups"), t.buffer(&[1u32, 2, 3, 4, 5, 6, 7, 8]));
            t.launch(*kernel, &[8], args![*numbers, Arg::Local(16), Arg::Local(16)])
                .local(&[4])
                .style(style)
                .run();
            assert_eq!(t.read::<u32>(*numbers), [12, 9, 6, 3, 24, 21, 18, 15], "{style:?}");
        }
    }

    #[needs(Results)]
    fn a_queued_launch_keeps_its_arguments_and_the_next_inherits_them(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
        let _busy = t.store_slowly(t.queue, *number, 1);
        t.launch(*kernel, &[1], args![*number, 10, 2]).style(Style::SetArgs).status().ok();
        Arg::from(3).set(*kernel, 2).ok();
        t.launch(*kernel, &[1], args![]).style(Style::SetArgs).run();
        assert_eq!(t.read::<u32>(*number), [123]);
    }

    #[needs(Results)]
    fn it_outlives_its_program_and_its_launch_outlives_it(t: &Rig) {
        let (kernel, out) = (kernel_of(*t.built(spirv!("small")), c"odds"), t.buffer(&[0u32; 2]));
        let _busy = t.store_slowly(t.queue, *out, 9);
        t.launch(*kernel, &[2], args![*out]).status().ok();
        drop(kernel);
        assert_eq!(t.read::<u32>(*out), [1, 3]);
    }

    #[needs(Results)]
    fn each_work_item_of_any_range_runs_with_its_ids(t: &Rig) {
        for global in [&[1][..], &[10_007], &[13, 7], &[6, 5, 3]] {
            check_range(t, global, |launch| launch, &[]);
        }
        assert_eq!(check_range(t, &[8, 6, 4], |launch| launch.local(&[4, 3, 2]), &[]), [4, 3, 2]);
    }

    #[needs(Results)]
    fn an_offset_shifts_the_ids_of_its_own_launch_only(t: &Rig) {
        for style in STYLES {
            check_range(
                t,
                &[4, 3, 2],
                |launch| launch.offset(&[100, 20, 3]).style(style),
                &[100, 20, 3],
            );
        }
        let (kernel, numbers) = (t.kernel(c"scale"), t.buffer(&[0u32; 4]));
        t.launch(*kernel, &[1], args![*numbers, 1, 5]).offset(&[2]).run();
        t.launch(*kernel, &[1], args![*numbers, 1, 7]).run();
        assert_eq!(t.read::<u32>(*numbers), [7, 0, 5, 0]);
    }

    #[needs(Results)]
    fn a_required_size_is_used_when_none_is_given(t: &Rig) {
        let (kernel, out) = (t.kernel(c"required_size"), t.buffer(&[0u32; 32]));
        t.launch(*kernel, &[8, 4], args![*out]).run();
        assert_eq!(t.read::<u32>(*out), [42; 32]);
    }

    fn a_suggested_size_divides_the_range_and_launches_with_no_argument_set_before(t: &Rig) {
        for global in [&[1024][..], &[10_007], &[48, 30], &[6, 10, 4]] {
            let (kernel, mut local) = (t.kernel(c"geometry"), [0; 4]);
            suggest(t, *kernel, global, local.as_mut_ptr()).ok();
            let (local, rest) = local.split_at(global.len());
            let divides =
                global.iter().zip(local).all(|(all, part)| all.checked_rem(*part) == Some(0));
            assert!(
                divides && rest.iter().all(|it| *it == 0),
                "{local:?}, {rest:?} for {global:?}"
            );
            let out = t.buffer(&vec![0u32; 6 * global.iter().product::<usize>()]);
            t.launch(*kernel, global, args![*out]).local(local).run();
        }
        let mut local = [0; 2];
        suggest(t, *t.kernel(c"required_size"), &[64, 64], local.as_mut_ptr()).ok();
        assert!(local == [4, 2] || !is_rur(), "{local:?} is not the size that the kernel requires");
    }

    fn no_array_is_touched_beyond_its_dimensions(t: &Rig) {
        let (kernel, numbers) = (t.kernel(c"scale"), t.buffer(&[0u32; 8]));
        let [global, local, offset] = [4, 2, 4].map(|number| before_a_hole(number));
        for style in STYLES {
            t.launch(*kernel, global, args![*numbers, 1, 1])
                .local(local)
                .offset(offset)
                .style(style)
                .run();
        }
        let (offset, global, out) = (offset.as_ptr(), global.as_ptr(), local.as_mut_ptr());
        urKernelGetSuggestedLocalWorkSize(*kernel, t.queue, 1, offset, global, out).ok();
        assert!([1, 2, 4].contains(&local[0]), "it suggests {local:?}");
    }

    #[needs(Results, Rur)]
    fn an_empty_range_runs_nothing_and_keeps_its_place(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
        let busy = t.store_slowly(t.queue, *number, 1);
        wait(&[*t.launch(*kernel, &[0], args![*number, 5, 5]).submit()]);
        assert!(is_complete(*busy));
        assert_eq!(t.read::<u32>(*number), [1]);
    }

    #[needs(Results, Rur)]
    fn threads_launch_one_kernel_with_their_own_arguments(t: &Rig) {
        const LAUNCHES: u32 = 300;
        let kernel = t.kernel(c"scale");
        std::thread::scope(|scope| {
            for thread in 1..=8 {
                let kernel = *kernel;
                scope.spawn(move || {
                    let (own, numbers) = (t.new_queue(QueueFlags::empty()), t.buffer(&[0u32; 4]));
                    let queue = if thread % 2 == 0 { *own } else { t.queue };
                    for _ in 0..LAUNCHES {
                        t.launch(kernel, &[4], args![*numbers, 1, thread]).on(queue).status().ok();
                    }
                    urQueueFinish(queue).ok();
                    assert_eq!(t.read::<u32>(*numbers), [thread * LAUNCHES; 4]);
                });
            }
        });
    }

    #[needs(Results)]
    fn it_computes_whatever_the_cache_hint(t: &Rig) {
        let (kernel, key) = (t.kernel(c"scale"), KernelExecInfo::CACHE_CONFIG);
        for config in [KernelCacheConfig::LARGE_SLM, KernelCacheConfig::DEFAULT] {
            urKernelSetExecInfo(*kernel, key, 4, null(), (&raw const config).cast()).ok();
            t.check_scale(*kernel, t.queue);
        }
    }

    fn an_argument_needs_its_index_and_its_size(t: &Rig) {
        let kernel = t.kernel(c"scale");
        for arg in args![1, Arg::Local(4), MemHandle::NULL] {
            arg.set(*kernel, 3).is(Code::INVALID_KERNEL_ARGUMENT_INDEX).naming(3);
        }
        Arg::from(&[0u8; 64][..]).set(*kernel, 1).is(Code::INVALID_KERNEL_ARGUMENT_SIZE);
    }

    #[needs(Checks)]
    fn a_launch_needs_its_arguments_and_one_to_three_dimensions(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
        t.launch(*kernel, &[1], args![*number]).status().fails(Code::INVALID_KERNEL_ARGS);
        for dimensions in [0, 4] {
            t.launch(*kernel, &[1; 4][..dimensions], args![*number, 1, 1])
                .status()
                .is(Code::INVALID_WORK_DIMENSION);
        }
    }
);
