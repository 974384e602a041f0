//! What Intel's chips and drivers need of the Level Zero adapter, on ze-soft's profiles of them.

use super::*;
use crate::harness::ze::Soft;

const LARGE: usize = 5 << 30;

/// The command lists that a long upload adds, on a queue of each order.
unsafe fn copy_lists(profile: &str, variable: Option<(&str, &str)>) -> [i64; 2] {
    variable.inspect(|(name, value)| std::env::set_var(name, value));
    let soft = Soft::start(&format!("profile={profile}"));
    let (t, bytes) = (soft.rig(), noise(1 << 18, 1));
    let memory = t.alloc_with(UsmType::DEVICE, null(), bytes.len());
    let queues = host_task::ORDERS.map(|flags| t.new_queue(flags));
    queues.each_ref().map(|queue| {
        soft.growth("live.command_list", || {
            let (to, from) = (memory.start, source(&bytes));
            enqueue!(urEnqueueUSMMemcpy(**queue, Bool::TRUE, to, from, bytes.len())).ok();
        })
    })
}

unsafe fn region_copies_of_an_upload_with_gaps(profile: &str) -> i64 {
    let soft = Soft::start(&format!("profile={profile}"));
    let (t, rows) = (soft.rig(), [1u8, 2, 0, 0, 3, 4, 0, 0, 5, 6]);
    let memory = t.usm_of(UsmType::DEVICE, &[0u8; 6]);
    let copies = soft.growth("calls.zeCommandListAppendMemoryCopyRegion", || {
        let (to, from) = (memory.start, source(&rows));
        enqueue!(urEnqueueUSMMemcpy2D(t.queue, Bool::TRUE, to, 2, from, 4, 2, 3)).ok();
    });
    assert_eq!(memory.read::<u8>(), [1, 2, 3, 4, 5, 6]);
    copies
}

/// Only an ordinary event is ever reset.
unsafe fn has_ordinary_events(settings: &str) -> bool {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let (number, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
    let launch = t.launch(*kernel, &[1], args![&number, 1, 1]);
    (0..100).for_each(|_| wait(&[*launch.submit()]));
    assert_eq!(number.read::<u32>(), [100]);
    soft.count("calls.zeEventHostReset") > 0
}

cases!(
    #[needs(Rur)]
    fn a_chip_that_needs_flushes_gets_events_that_flush() {
        assert!(has_ordinary_events("profile=lnl"));
    }

    #[needs(Rur)]
    fn an_unknown_chip_gets_them_too() {
        assert!(has_ordinary_events("ip=40.0.0"));
    }

    #[needs(Rur)]
    fn a_coherent_chip_keeps_counter_based_events() {
        assert!(!has_ordinary_events("profile=b580"));
    }

    #[needs(Rur)]
    fn with_relaxed_limits_a_kernel_computes_at_the_end_of_one() {
        std::env::set_var("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", "1");
        let soft = Soft::start("profile=a770-26.14");
        let t = soft.rig();
        assert_eq!(info(t.device, OfDevice::MAX_MEM_ALLOC_SIZE), 16 << 30);
        for kind in USM_KINDS {
            let (memory, mut number) = (t.alloc_with(kind, null(), LARGE), 0u32);
            let (last, host) = (memory.at(LARGE - 4), (&raw mut number).cast());
            enqueue!(urEnqueueUSMFill(t.queue, last, 4, source(&[3u32]), 4)).ok();
            t.launch(*t.kernel(c"scale"), &[1], args![last, 2, 1]).run();
            enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::TRUE, host, last, 4)).ok();
            assert_eq!(number, 7, "{kind:?}");
        }
    }

    #[needs(Rur)]
    fn free_memory_is_told_under_sysmans_variable_and_counts_the_pools() {
        std::env::set_var("ZES_ENABLE_SYSMAN", "1");
        let soft = Soft::start("profile=a770-25.13");
        let t = soft.rig();
        let free = || info(t.device, OfDevice::GLOBAL_MEM_FREE);
        let (before, memory) = (free(), t.alloc_with(UsmType::DEVICE, null(), 16 << 20));
        assert_eq!(before - free(), 16 << 20);
        drop(memory);
        eventually("the block is free again", || free() == before);
        assert!(
            soft.count("calls.zeMemFreeExt") == 0 || std::env::var_os("RUR_USM_POOL").is_some()
        );
    }

    #[needs(Rur)]
    fn spirv_1_4_runs_on_a_driver_that_reports_1_3() {
        let (soft, mut il) = (Soft::start("profile=a770-25.13"), spirv!("small").to_vec());
        // The header's byte for the minor version.
        il[5] = 4;
        let t = soft.rig();
        assert_eq!(t.results(*t.built(&il), c"odds", 3), [1, 3, 5]);
    }

    #[needs(Rur)]
    fn rows_of_ordinary_memory_reach_an_older_driver_one_by_one() {
        assert_eq!(region_copies_of_an_upload_with_gaps("a770-25.13"), 0);
    }

    #[needs(Rur)]
    fn rows_of_ordinary_memory_reach_a_newer_driver_at_once() {
        assert_eq!(region_copies_of_an_upload_with_gaps("a770-26.14"), 1);
    }

    #[needs(Rur)]
    fn a_range_of_copy_engines_leaves_them_on() {
        assert_eq!(copy_lists("b580", Some(("UR_L0_USE_COPY_ENGINE", "0:1"))), [1, 1]);
    }

    #[needs(Rur)]
    fn a_variable_switches_the_copy_engine_off() {
        assert_eq!(copy_lists("b580", Some(("SYCL_PI_LEVEL_ZERO_USE_COPY_ENGINE", " 0"))), [0, 0]);
    }

    #[needs(Rur)]
    fn a_variable_keeps_in_order_queues_from_the_copy_engine() {
        let variable = ("UR_L0_USE_COPY_ENGINE_FOR_IN_ORDER_QUEUE", "0");
        assert_eq!(copy_lists("b580", Some(variable)), [0, 1]);
    }

    #[needs(Rur)]
    fn an_integrated_gpu_uses_no_copy_engine() {
        assert_eq!(copy_lists("lnl", None), [0, 0]);
    }
);
