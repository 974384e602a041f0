use super::*;

#[test]
fn odd_sub_group_sizes() {
    let listed = device().listed_sub_group_sizes().unwrap();
    assert_eq!(listed.first() == Some(&0), has(Quirk::OddSubGroupSizes));
    let sizes = device().sub_group_sizes().unwrap();
    assert!(!sizes.is_empty() && sizes.iter().all(|size| size.is_power_of_two()), "{sizes:?}");
}

#[test]
fn no_timer() {
    let refuses = status(device().read_timers()) == CL_INVALID_OPERATION;
    assert_eq!(refuses, has(Quirk::NoTimer));
    let expected = if refuses { Code::UNSUPPORTED_FEATURE } else { Code::SUCCESS };
    assert_eq!(code(device().timestamps()), expected);
}

#[test]
fn no_sub_devices_in_parent_context() {
    let Ok(parts) = crate::Device::partition(device(), &Partition::Equally(1)) else {
        return assert!(device().ask::<u64>(CL_DEVICE_PARTITION_MAX_SUB_DEVICES).unwrap() <= 1);
    };
    let refuses = status(Bare::new().queue(&parts[0], 0)) == CL_INVALID_DEVICE;
    assert_eq!(refuses, has(Quirk::NoSubDevicesInParentContext));
    assert_eq!(
        code(Queue::create(&context(), &parts[0], QueueFlags::empty(), None)),
        Code::SUCCESS
    );
}

#[test]
fn unheld_sub_devices() {
    let Ok(mut parts) = crate::Device::partition(device(), &Partition::Equally(1)) else { return };
    let part = parts.swap_remove(0);
    let count = || part.ask::<u64>(CL_DEVICE_REFERENCE_COUNT).unwrap();
    // rur's own, and the one that it never gives back.
    let before = count();
    assert_eq!(before, 1 + u64::from(has(Quirk::UnheldSubDevices)));
    if has(Quirk::UnheldSubDevices) {
        let _queue = Bare::new().queue(&part, 0).unwrap();
        assert_eq!(count(), before, "a queue holds its device");
    }
}
