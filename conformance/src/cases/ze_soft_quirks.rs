//! Rows of the Level Zero adapter's table of quirks that no other case shows.

use super::*;
use crate::harness::ze::Soft;

unsafe fn calls_for_advice_to_prefer_the_host(settings: &str) -> i64 {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let memory = t.alloc_with(UsmType::SHARED, null(), 64);
    let advice = UsmAdviceFlags::SET_PREFERRED_LOCATION_HOST;
    soft.growth("calls.zeCommandListAppendMemAdvise", || {
        urEnqueueUSMAdvise(t.queue, memory.start, 64, advice, null_mut()).ok();
        t.finish();
    })
}

cases!(
    #[needs(Rur)]
    fn advice_to_prefer_the_host_reaches_a_driver_that_knows_it() {
        assert_eq!(calls_for_advice_to_prefer_the_host("api=1.7"), 1);
    }

    #[needs(Rur)]
    fn advice_to_prefer_the_host_is_kept_from_an_older_driver() {
        assert_eq!(calls_for_advice_to_prefer_the_host("api=1.6"), 0);
    }

    #[needs(Rur)]
    fn a_driver_that_tells_no_frequency_has_the_tick_that_it_states() {
        let soft = Soft::start("api=1.1;extensions=");
        assert_eq!(info(soft.devices[0], OfDevice::PROFILING_TIMER_RESOLUTION), 80);
    }

    #[needs(Rur)]
    fn spirv_that_would_end_the_process_is_kept_from_an_old_driver() {
        let soft = Soft::start("driver_version=0x01036013");
        let t = soft.rig();
        let (mut il, mut program) = (spirv!("small").to_vec(), ProgramHandle::NULL);
        il[5] = 5;
        t.try_program(&il, &mut program).is(Code::INVALID_BINARY).naming("SPIR-V 1.5");
        il[5] = 4;
        t.try_program(&il, &mut program).ok();
        drop(Owned::new(program));
    }

    #[needs(Rur)]
    fn a_driver_that_refuses_to_reserve_has_no_virtual_memory() {
        let soft = Soft::start(
            "device=A;device=B;fail=1;fail_in=zeVirtualMemReserve;fail_with=ZE_RESULT_ERROR_UNSUPPORTED_FEATURE",
        );
        let has_it = |index: usize| info(soft.devices[index], OfDevice::VIRTUAL_MEMORY_SUPPORT);
        assert_eq!([0, 1].map(has_it), [false, true].map(Bool::from));
    }
);
