//! That rur's layers are on when they should be. Every other case tests them by running twice.

use super::*;

cases!(
    #[needs(Rur)]
    fn only_a_second_run_is_validated_and_traced(t: &Rig) {
        let usm = t.usm(&[0u8; 8]);
        let overlap = || enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::TRUE, usm.start, usm.at(1), 4));
        let trace = std::env::var_os("RUR_TRACE");
        assert_eq!(trace.is_some_and(|file| std::fs::metadata(file).is_ok()), has_layers());
        if has_layers() {
            assert_ne!(overlap().code, Code::SUCCESS, "the layer let an overlapping copy pass");
        }
    }

    #[needs(Rur)]
    fn a_configs_layer_names_a_mistake_with_the_place_that_its_callback_gives() {
        let log = format!("/proc/self/fd/{}", libc::memfd_create(c"log".as_ptr(), 0));
        std::env::set_var("RUR_VALIDATION", format!("log={log}"));
        let config = located_config();
        urLoaderConfigEnableLayer(*config, c"UR_LAYER_PARAMETER_VALIDATION".as_ptr()).ok();
        let _runtime = Runtime::with(*config);
        locate_at("somewhere");
        urQueueFinish(QueueHandle::NULL).is(Code::INVALID_NULL_HANDLE);
        let log = std::fs::read_to_string(log).unwrap();
        assert!(log.contains("[null-handle] urQueueFinish") && log.contains("somewhere"), "{log}");
    }
);
