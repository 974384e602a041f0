use super::*;

fn property(kind: DevicePartition, count: u32) -> DevicePartitionProperty {
    // Every member of the union is such a number.
    DevicePartitionProperty { r#type: kind, value: DevicePartitionValue { count } }
}

unsafe fn try_split(
    t: &Rig,
    how: &[DevicePartitionProperty],
    parts: &mut [DeviceHandle],
    count: *mut u32,
) -> Status {
    let properties = DevicePartitionProperties {
        pProperties: how.as_ptr(),
        PropCount: how.len(),
        ..Default::default()
    };
    let list = if parts.is_empty() { null_mut() } else { parts.as_mut_ptr() };
    urDevicePartition(t.device, &properties, parts.len() as u32, list, count)
}

unsafe fn split_by(t: &Rig, how: &[DevicePartitionProperty]) -> Vec<Owned<DeviceHandle>> {
    let count = output(|count| try_split(t, how, &mut [], count));
    let mut parts = vec![DeviceHandle::NULL; count as usize];
    try_split(t, how, &mut parts, null_mut()).ok();
    parts.into_iter().map(|part| Owned::new(part)).collect()
}

unsafe fn units(device: DeviceHandle) -> u32 {
    info(device, OfDevice::MAX_COMPUTE_UNITS)
}

unsafe fn supports(t: &Rig, kind: DevicePartition) -> bool {
    info(t.device, OfDevice::PARTITION_MAX_SUB_DEVICES) >= 2
        && info(t.device, OfDevice::SUPPORTED_PARTITIONS).contains(&kind)
}

/// A way that gives at least two sub-devices.
pub unsafe fn any_way(t: &Rig) -> DevicePartitionProperty {
    use DevicePartition as By;
    let next = DeviceAffinityDomainFlags::NEXT_PARTITIONABLE.bits();
    let ways =
        [(By::EQUALLY, units(t.device) / 2), (By::BY_AFFINITY_DOMAIN, next), (By::BY_CSLICE, 0)];
    let way = ways.into_iter().find(|(kind, _)| supports(t, *kind));
    require(way.is_some(), "way to partition it");
    way.map(|(kind, value)| property(kind, value)).unwrap()
}

pub unsafe fn split(t: &Rig) -> Vec<Owned<DeviceHandle>> {
    split_by(t, &[any_way(t)])
}

/// A compute slice is not: to Level Zero it is its parent, and so in each context that has that.
pub unsafe fn is_apart(device: DeviceHandle, other: DeviceHandle) -> bool {
    let native = |device| output(|out| urDeviceGetNativeHandle(device, out));
    native(device) != native(other)
}

pub unsafe fn check_2d_copy(near: DeviceHandle, far: DeviceHandle, [width, height]: [usize; 2]) {
    let t = Rig::new(&[near, far]);
    require(info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get(), "2D copy");
    let (to_pitch, from_pitch, size) = (width + 6, width + 2, (width + 9) * height);
    let (old, new, pool) = (noise(size, 1), noise(size, 2), UsmPoolHandle::NULL);
    let (from, mut seen) = (t.usm(&new), vec![0u8; size]);
    let to = output(|out| urUSMDeviceAlloc(t.context, far, null(), pool, size, out));
    t.copy(to, source(&old), size);
    enqueue!(urEnqueueUSMMemcpy2D(
        t.queue,
        Bool::TRUE,
        to,
        to_pitch,
        from.start,
        from_pitch,
        width,
        height
    ))
    .ok();
    t.copy(target(&mut seen), to, size);
    urUSMFree(t.context, to).ok();
    let expected = with_box(
        (&old, usm::rows(0, to_pitch)),
        (&new, usm::rows(0, from_pitch)),
        [width, height, 1],
    );
    assert_same(&seen, &expected, "the other device's memory");
}

cases!(
    fn equal_parts_have_the_units_asked_for(t: &Rig) {
        require(supports(t, DevicePartition::EQUALLY), "equal partition");
        let (all, each) = (units(t.device), units(t.device) / 2);
        let parts = split_by(t, &[property(DevicePartition::EQUALLY, each)]);
        assert_eq!(parts.len() as u32, all / each);
        for part in &parts {
            assert_eq!(units(**part), each);
            assert_eq!(info(**part, OfDevice::PARTITION_TYPE)[0].value.equally, each);
        }
        try_split(t, &[property(DevicePartition::EQUALLY, all + 1)], &mut [], &mut 0)
            .fails(Code::INVALID_DEVICE_PARTITION_COUNT);
    }

    fn counted_parts_have_the_units_asked_for(t: &Rig) {
        require(supports(t, DevicePartition::BY_COUNTS), "partition by counts");
        let all = units(t.device);
        let by = |counts: [u32; 2]| counts.map(|it| property(DevicePartition::BY_COUNTS, it));
        let parts = split_by(t, &by([1, all - 1]));
        assert_eq!(parts.iter().map(|part| units(**part)).collect::<Vec<_>>(), [1, all - 1]);
        let told = info(*parts[1], OfDevice::PARTITION_TYPE);
        assert!(!told.is_empty() && told.iter().all(|it| it.r#type == DevicePartition::BY_COUNTS));
        try_split(t, &by([1, all]), &mut [DeviceHandle::NULL; 2], &mut 0)
            .fails(Code::INVALID_DEVICE_PARTITION_COUNT);
    }

    fn a_part_knows_its_origin_and_counts_references(t: &Rig) {
        let parts = split(t);
        assert!(parts.len() >= 2 && *parts[0] != *parts[1]);
        assert!(parts.iter().map(|part| units(**part)).sum::<u32>() <= units(t.device));
        for &part in parts.iter().map(|part| &**part) {
            assert_eq!(info(part, OfDevice::PARENT_DEVICE), t.device);
            assert_eq!(info(part, OfDevice::PLATFORM), t.platform);
            assert_eq!(info(part, OfDevice::TYPE), info(t.device, OfDevice::TYPE));
            assert_eq!(info(part, OfDevice::PARTITION_TYPE)[0].r#type, any_way(t).r#type);
            check_counting(part);
        }
    }

    fn a_list_with_less_or_more_room_gets_what_fits(t: &Rig) {
        let (way, exist) = ([any_way(t)], split(t).len());
        for room in [1, exist + 2] {
            let mut parts = vec![DeviceHandle::NULL; room + 1];
            let count = output(|count| try_split(t, &way, &mut parts[..room], count));
            assert_eq!(count as usize, exist);
            let (given, rest) = parts.split_at(room.min(exist));
            assert!(rest.iter().all(|it| it.is_null()), "more than {} were written", given.len());
            for part in given.iter().map(|part| Owned::new(*part)) {
                assert_eq!(info(*part, OfDevice::PARENT_DEVICE), t.device);
            }
        }
    }

    #[needs(Rur)]
    fn properties_that_mean_nothing_are_refused(t: &Rig) {
        let refused = |how: &[_], code| try_split(t, how, &mut [], &mut 0).is(code);
        let equally = |units| property(DevicePartition::EQUALLY, units);
        refused(&[], Code::INVALID_VALUE);
        refused(&[property(DevicePartition(7), 1)], Code::INVALID_ENUMERATION);
        refused(&[equally(0)], Code::INVALID_DEVICE_PARTITION_COUNT);
        refused(&[equally(1), property(DevicePartition::BY_COUNTS, 1)], Code::INVALID_VALUE);
    }

    #[needs(Results)]
    fn a_program_runs_on_a_part_that_only_its_context_keeps(t: &Rig) {
        let part = Rig::new(&[*split(t)[1]]);
        assert_eq!(info(part.queue, OfQueue::DEVICE), part.device);
        assert_eq!(part.results(*part.built(spirv!("small")), c"odds", 3), [1, 3, 5]);
    }

    #[needs(Results)]
    fn usm_is_copied_between_two_parts(t: &Rig) {
        let parts = split(t);
        let first = Rig::new(&[*parts[0], *parts[1]]);
        let (bytes, pool) = (noise(4096, 1), UsmPoolHandle::NULL);
        let (from, mut seen) = (first.usm(&bytes), [0u8; 4096]);
        let to = output(|out| urUSMDeviceAlloc(first.context, *parts[1], null(), pool, 4096, out));
        // The specification lets a query give another handle for the same device.
        let owner = info((first.context, to), OfPointer::DEVICE);
        let native = |device| output(|out| urDeviceGetNativeHandle(device, out));
        assert!(owner == *parts[1] || (!is_rur() && native(owner) == native(*parts[1])));
        let second = create(|out| urQueueCreate(first.context, *parts[1], null(), out));
        let copied = create(|out| {
            urEnqueueUSMMemcpy(first.queue, Bool::FALSE, to, from.start, 4096, 0, null(), out)
        });
        let host = target(&mut seen);
        urEnqueueUSMMemcpy(*second, Bool::TRUE, host, to, 4096, 1, &*copied, null_mut()).ok();
        urUSMFree(first.context, to).ok();
        assert_same(&seen, &bytes, "the second part's memory");
    }

    #[needs(Results)]
    fn a_2d_copy_between_two_parts_keeps_each_sides_pitch(t: &Rig) {
        let parts = split(t);
        check_2d_copy(*parts[0], *parts[1], [7, 5]);
    }

    #[needs(Results)]
    fn a_2d_copy_between_two_roots_keeps_each_sides_pitch(t: &Rig) {
        let roots = device::devices_of(t.platform, DeviceType::ALL);
        let is_root = roots.contains(&t.device);
        let other = roots.into_iter().find(|it| is_root && *it != t.device);
        only_if(other.is_some(), "the platform has another root device");
        for shape in [[7, 5], [3 << 20, 3]] {
            check_2d_copy(t.device, other.unwrap(), shape);
        }
    }

    #[needs(Results)]
    fn a_buffer_follows_its_use_between_two_parts(t: &Rig) {
        let parts = split(t);
        let first = Rig::new(&[*parts[0], *parts[1]]);
        assert_eq!(info(first.context, OfContext::DEVICES), [*parts[0], *parts[1]]);
        let second = create(|out| urQueueCreate(first.context, *parts[1], null(), out));
        let (kernel, numbers) = (first.kernel(c"scale"), first.buffer(&[1u32, 2]));
        let before = first.launch(*kernel, &[2], args![*numbers, 10, 0]).submit();
        first.launch(*kernel, &[2], args![*numbers, 2, 1]).on(*second).after(&[*before]).run();
        assert_eq!(first.read::<u32>(*numbers), [21, 41]);
    }

    #[needs(Rur)]
    fn memory_names_a_live_device_after_its_sub_device_is_released(t: &Rig) {
        require(!info(t.device, OfDevice::USM_DEVICE_SUPPORT).is_empty(), "device USM");
        let parts = split_by(t, &[any_way(t)]);
        let pool = UsmPoolHandle::NULL;
        let memory = output(|out| urUSMDeviceAlloc(t.context, *parts[0], null(), pool, 64, out));
        drop(parts);
        let owner = info((t.context, memory), OfPointer::DEVICE);
        assert!(owner == t.device || info(owner, OfDevice::PARENT_DEVICE) == t.device);
        urUSMFree(t.context, memory).ok();
    }

    #[needs(Rur)]
    fn counts_over_the_total_and_a_domain_that_does_not_apply_are_refused(t: &Rig) {
        let status = |how: &[_]| try_split(t, how, &mut [], &mut 0);
        let (all, count) = (units(t.device), |units| property(DevicePartition::BY_COUNTS, units));
        if supports(t, DevicePartition::BY_COUNTS) {
            let code = Code::INVALID_DEVICE_PARTITION_COUNT;
            status(&[count(all), count(1)]).is(code).naming(all);
            status(&[count(1), count(0)]).is(code);
        } else {
            status(&[count(1)]).is(Code::INVALID_VALUE);
        }
        let offered = info(t.device, OfDevice::PARTITION_AFFINITY_DOMAIN);
        for domain in offered.complement().iter() {
            let how = property(DevicePartition::BY_AFFINITY_DOMAIN, domain.bits());
            status(&[how]).is(Code::INVALID_VALUE);
        }
    }

    #[needs(Results, Rur)]
    fn a_program_runs_on_a_part_in_its_parents_context(t: &Rig) {
        let (parts, kernel) = (split(t), t.kernel(c"scale"));
        let queue = create(|out| urQueueCreate(t.context, *parts[1], null(), out));
        assert_eq!(info(*queue, OfQueue::DEVICE), *parts[1]);
        assert!(info((*kernel, *parts[1]), OfGroup::WORK_GROUP_SIZE) > 0);
        t.check_scale(*kernel, *queue);
    }
);
