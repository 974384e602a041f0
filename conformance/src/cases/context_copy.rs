//! Copies without a queue.

use super::*;

const SIZE: usize = 1001;

/// Copies between any two of the host's own memory and each kind of USM on each device.
unsafe fn check_all_pairs(devices: &[DeviceHandle]) {
    let t = &Rig::new(devices);
    t.require(OfDevice::USM_CONTEXT_MEMCPY_SUPPORT_EXP);
    let pair = |kind, device| {
        let pool = UsmPoolHandle::NULL;
        [(); 2].map(|()| {
            output(|out| match kind {
                UsmType::HOST => urUSMHostAlloc(t.context, null(), pool, SIZE, out),
                UsmType::DEVICE => urUSMDeviceAlloc(t.context, device, null(), pool, SIZE, out),
                _ => urUSMSharedAlloc(t.context, device, null(), pool, SIZE, out),
            })
        })
    };
    let kinds = USM_KINDS.into_iter().filter(|kind| t.has_usm(*kind));
    let usm: Vec<_> =
        kinds.flat_map(|kind| devices.iter().map(move |it| pair(kind, *it))).collect();
    let mut plain = [[0u8; SIZE]; 2];
    let all = [&usm[..], &[plain.each_mut().map(|it| target(it))]].concat();
    for (([from, _], [_, to]), seed) in
        all.iter().flat_map(|a| all.iter().map(move |b| (*a, *b))).zip(1..)
    {
        let (new, mut expected, mut seen) = (noise(SIZE, seed), noise(SIZE, !seed), [0u8; SIZE]);
        t.copy(from, source(&new), SIZE);
        t.copy(to, source(&expected), SIZE);
        urUSMContextMemcpyExp(t.context, to.byte_add(1), from.byte_add(3), SIZE - 3).ok();
        t.copy(target(&mut seen), to, SIZE);
        expected[1..SIZE - 2].copy_from_slice(&new[3..]);
        assert_same(&seen, &expected, &format!("the destination of pair {seed}"));
    }
    usm.into_iter().flatten().for_each(|memory| urUSMFree(t.context, memory).ok());
}

cases!(
    #[needs(Results)]
    fn it_joins_any_two_kinds_of_memory(t: &Rig) {
        check_all_pairs(&[t.device]);
    }

    #[needs(Results)]
    fn it_joins_the_memory_of_two_roots_or_else_two_parts(t: &Rig) {
        match device::devices_of(t.platform, DeviceType::ALL)[..] {
            [near, far, ..] => check_all_pairs(&[near, far]),
            _ => {
                check_all_pairs(&Vec::from_iter(partition::split(t).iter().take(2).map(|it| **it)))
            }
        }
    }

    #[needs(Rur)]
    fn it_joins_cards_that_are_no_peers() {
        let soft = ze::Soft::start(ze_soft_devices::STRANGERS);
        check_all_pairs(&soft.devices);
    }

    #[needs(Results, Rur)]
    fn it_does_not_wait_for_a_blocked_queue(t: &Rig) {
        t.require(OfDevice::USM_CONTEXT_MEMCPY_SUPPORT_EXP);
        let t = &Rig::new(&[t.device]);
        let (memory, mut seen) = (t.usm(&[7u8]), [0u8]);
        gate::with_gate(t, |gate, open| {
            urEnqueueEventsWait(t.queue, 1, &gate, null_mut()).ok();
            let copied = urUSMContextMemcpyExp(t.context, target(&mut seen), memory.start, 1);
            open();
            t.finish();
            copied.ok();
            assert_eq!(seen, [7]);
        });
    }
);
