//! Failures that are a driver's own.
//!
//! Add one only when a call to the driver, without rur, shows the same fault, and make that call
//! its proof. An entry counts only if its proof has failed in the same run, so `ze-sim`'s driver
//! gets no excuse on a real GPU.

use super::bypass;
use super::bypass_opencl::{GROUP_LIMIT, LINK_LOG};
use super::protocol::Device;
use super::report::{CaseReport, DeviceReport, Outcome};

pub struct KnownFailure {
    cases: &'static [&'static str],
    /// The start of the platform's name, or part of the device's.
    driver: &'static str,
    /// The beginning of the driver's version.
    version: &'static str,
    /// Part of the failure's text, so that the case still fails for any other cause.
    symptom: &'static str,
    /// The call without any runtime that must have failed in the same run.
    proof: Option<&'static str>,
    /// What the driver does wrong, and the call that shows it without rur.
    reason: &'static str,
}

/// For each case that needs results, once [`bypass::FILL`] is a known failure on its device.
pub const IDLE: &str = "its calls succeed, and the driver changes no memory: see its own fill";

const SIMULATED: KnownFailure = KnownFailure {
    cases: &[bypass::FILL],
    driver: "Intel(R) Graphics [0x0bd5]",
    version: "1.3.24595",
    symptom: "the memory is unchanged",
    proof: None,
    reason: "the GPU is simulated: zeCommandListAppendMemoryFill succeeds and changes no memory. \
             So each case whose results are wrong here is a known failure",
};
const NO_TIMER: &str = "the GPU is simulated: zeDeviceGetGlobalTimestamps says that it is lost";
const NO_TIMES: &str = "the GPU is simulated: zeEventQueryKernelTimestamp is never ready";

const POCL_LINK: KnownFailure = KnownFailure {
    cases: &[LINK_LOG],
    driver: "Portable Computing Language",
    version: "7.1",
    symptom: "returns no program",
    proof: None,
    reason: "a clLinkProgram that fails returns no program, and so there is no log",
};

const POCL_LINK_CASE: KnownFailure = KnownFailure {
    cases: &["program::a_failed_link_names_the_missing_function"],
    symptom: "does not name \"square\"",
    proof: Some(LINK_LOG),
    ..POCL_LINK
};

/// The platform has another name under rur's OpenCL layer, which mends some faults.
const BARE_NVIDIA: &str = "NVIDIA CUDA";

/// The faults are those of 580. The proofs keep them from excusing a version that lacks them.
const NVIDIA_GROUP: KnownFailure = KnownFailure {
    cases: &[GROUP_LIMIT],
    driver: "NVIDIA",
    version: "",
    symptom: "takes twice the limit",
    proof: None,
    reason: "clEnqueueNDRangeKernel takes a group that is over CL_KERNEL_WORK_GROUP_SIZE",
};

pub const FAILURES: &[KnownFailure] = &[
    SIMULATED,
    KnownFailure { cases: &[bypass::TIMER], symptom: "DEVICE_LOST", reason: NO_TIMER, ..SIMULATED },
    KnownFailure {
        cases: &[
            "device::both_clocks_count_nanoseconds",
            "device::urDeviceGetGlobalTimestamps_gives_each_error",
            "event::profiled_times_are_on_the_devices_clock",
            "timestamp::one_that_blocks_returns_after_earlier_work_with_a_time_of_the_devices_clock",
        ],
        symptom: "urDeviceGetGlobalTimestamps gave UR_RESULT_ERROR_DEVICE_LOST",
        proof: Some(bypass::TIMER),
        reason: NO_TIMER,
        ..SIMULATED
    },
    KnownFailure { cases: &[bypass::PROFILE], symptom: "NOT_READY", reason: NO_TIMES, ..SIMULATED },
    KnownFailure {
        cases: &[
            "command_buffer::the_profile_of_a_submission_spans_all_its_commands",
            "event::profiled_times_are_in_order_and_in_nanoseconds",
            "event::urEventGetProfilingInfo_gives_each_error",
            "native_command::its_function_may_use_the_queue_on_any_thread_and_its_profile_covers_all",
            "timestamp::two_enclose_the_work_between_them_on_any_queue",
        ],
        symptom: "gave UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE",
        proof: Some(bypass::PROFILE),
        reason: NO_TIMES,
        ..SIMULATED
    },
    POCL_LINK,
    POCL_LINK_CASE,
    KnownFailure { version: "3.1", ..POCL_LINK },
    KnownFailure { version: "3.1", ..POCL_LINK_CASE },
    KnownFailure { driver: NVIDIA_GROUP.driver, version: "", ..POCL_LINK },
    KnownFailure { driver: BARE_NVIDIA, version: "", ..POCL_LINK_CASE },
    NVIDIA_GROUP,
    KnownFailure {
        cases: &["bad_input::an_impossible_work_group_size"],
        symptom: "gave UR_RESULT_SUCCESS and should give UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE",
        driver: BARE_NVIDIA,
        proof: Some(GROUP_LIMIT),
        ..NVIDIA_GROUP
    },
];

/// The entries of `list` for this case on this device.
fn entries<'a>(
    list: &'a [KnownFailure],
    device: &'a Device,
    case: &'a str,
) -> impl Iterator<Item = &'a KnownFailure> {
    list.iter().filter(move |known| {
        known.cases.contains(&case)
            && (device.platform.starts_with(known.driver) || device.name.contains(known.driver))
            && device.driver_version.starts_with(known.version)
    })
}

pub fn rests_on(proof: &str, device: &Device, case: &str) -> bool {
    entries(FAILURES, device, case).any(|known| known.proof == Some(proof))
}

/// Changes the outcome of a case that `list` has for the report's device.
pub fn apply(list: &[KnownFailure], report: &DeviceReport, case: &mut CaseReport) {
    let name = case.name.clone();
    let Some(known) = entries(list, &report.device, &name).next() else { return };
    let is_proven = known.proof.is_none_or(|proof| report.had(proof, Outcome::KnownFailure));
    case.outcome = match case.outcome {
        Outcome::Fail if is_proven && case.detail.contains(known.symptom) => Outcome::KnownFailure,
        Outcome::Pass => Outcome::UnexpectedPass,
        _ => return,
    };
    case.detail = known.reason.to_owned();
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRY: KnownFailure = KnownFailure {
        cases: &["a::b"],
        driver: "P",
        version: "7.1",
        symptom: "X",
        proof: Some("proof"),
        reason: "",
    };

    fn judged(version: &str, proof: Outcome, outcome: Outcome, detail: &str) -> Outcome {
        let device =
            Device { platform: "P".into(), driver_version: version.into(), ..Device::default() };
        let mut report = DeviceReport::new(device);
        report.cases.push(CaseReport::new("proof", proof, ""));
        let mut case = CaseReport::new("a::b", outcome, detail);
        apply(&[ENTRY], &report, &mut case);
        case.outcome
    }

    #[test]
    fn a_failure_is_known_only_with_its_version_symptom_and_proof() {
        use Outcome::*;
        assert_eq!(judged("7.1.0", KnownFailure, Fail, "got X"), KnownFailure);
        assert_eq!(judged("7.2.0", KnownFailure, Fail, "got X"), Fail);
        assert_eq!(judged("7.1.0", KnownFailure, Fail, "got Y"), Fail);
        assert_eq!(judged("7.1.0", UnexpectedPass, Fail, "got X"), Fail);
    }

    #[test]
    fn a_known_failure_that_passes_is_reported() {
        assert_eq!(judged("7.1.0", Outcome::Pass, Outcome::Pass, ""), Outcome::UnexpectedPass);
    }

    #[test]
    fn every_known_failure_is_a_proof_or_rests_on_one() {
        for known in FAILURES {
            let is_proof = known.cases.iter().all(|case| bypass::PROOFS.contains(case));
            assert!(is_proof || known.proof.is_some(), "{:?}", known.cases);
        }
    }

    #[test]
    fn every_known_failure_names_a_case() {
        for name in FAILURES.iter().flat_map(|known| known.cases) {
            let is_proof = bypass::PROOFS.contains(name);
            assert!(is_proof || crate::cases::all().any(|case| case.name() == *name), "{name}");
        }
    }
}
