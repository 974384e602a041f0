//! Hints about memory, which SYCL passes on for any array.

use super::*;

const TO_DEVICE: UsmMigrationFlags = UsmMigrationFlags::HOST_TO_DEVICE;

cases! {
    #[needs(Rur, NoLayers)]
    fn hints_for_an_empty_array_succeed_and_give_events(t: &Rig) {
        let (queue, advice) = (t.queue, UsmAdviceFlags::DEFAULT);
        let prefetch = create(|out| urEnqueueUSMPrefetch(queue, null(), 0, TO_DEVICE, 0, null(), out));
        let advise = create(|out| urEnqueueUSMAdvise(queue, null(), 0, advice, out));
        wait(&[*prefetch, *advise]);
        assert_eq!(info(*prefetch, OfEvent::COMMAND_TYPE), Command::USM_PREFETCH);
        assert_eq!(info(*advise, OfEvent::COMMAND_TYPE), Command::USM_ADVISE);

        let commands = t.commands(IN_ORDER);
        append!(commands, after(&[]), urCommandBufferAppendUSMPrefetchExp(null(), 0, TO_DEVICE));
        append!(commands, after(&[]), urCommandBufferAppendUSMAdviseExp(null(), 0, advice));
        commands.finalize();
        commands.run(queue);

        urUSMImportExp(t.context, null_mut(), 0).ok();
        urUSMReleaseExp(t.context, null_mut()).ok();
    }

    #[needs(Rur, Results)]
    fn host_memory_that_is_prepared_for_copies_is_copied_before_and_after_its_release(t: &Rig) {
        let (mut host, device) = (noise(4096, 1), t.usm(&[0u8; 4096]));
        urUSMImportExp(t.context, target(&mut host), host.len()).ok();
        t.copy(device.start, source(&host), host.len());
        urUSMReleaseExp(t.context, target(&mut host)).ok();
        host.fill(0);
        t.copy(target(&mut host), device.start, device.size);
        assert_same(&host, &noise(4096, 1), "the bytes that came back");
    }
}
