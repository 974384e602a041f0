//! Failures that are a driver's own.

use super::bypass;
use super::protocol::Device;
use super::report::{CaseReport, Outcome};

pub struct KnownFailure {
    case: &'static str,
    /// The platform's whole name.
    platform: &'static str,
    /// The beginning of the driver's version.
    version: &'static str,
    /// Part of the failure's text, so that the case still fails for any other cause.
    symptom: &'static str,
    /// What the driver does wrong, and the call that shows it without rur.
    reason: &'static str,
}

/// For each case that needs results, once [`bypass::CASE`] is a known failure on its device.
pub const IDLE: &str = "its calls succeed, and the driver's own case shows why its results do not";

pub const FAILURES: &[KnownFailure] = &[
    KnownFailure {
        case: bypass::CASE,
        platform: "Intel(R) oneAPI Unified Runtime over Level-Zero",
        version: "1.3.24595",
        symptom: bypass::SYMPTOM,
        reason: "the GPU is simulated: zeCommandListAppendMemoryFill succeeds and changes no \
                 memory. So each case whose results are wrong here is a known failure",
    },
    KnownFailure {
        case: "program::a_failed_link_names_the_missing_function",
        platform: "Portable Computing Language",
        version: "7.1",
        symptom: "does not name \"square\"",
        reason: "a clLinkProgram that fails returns no program, and so there is no log",
    },
    KnownFailure {
        case: "query::a_kernel_tells_the_sub_group_size_that_it_requires",
        platform: "Portable Computing Language",
        version: "7.1",
        symptom: "gives UR_RESULT_ERROR_INVALID_VALUE",
        reason: "the device lists cl_intel_required_subgroup_size, but clGetKernelSubGroupInfo \
                 answers that extension's query with CL_INVALID_VALUE",
    },
];

/// Changes the outcome of a case that `list` has for this device.
pub fn apply(list: &[KnownFailure], device: &Device, case: &mut CaseReport) {
    let Some(known) = list.iter().find(|known| {
        known.case == case.name
            && known.platform == device.platform
            && device.driver_version.starts_with(known.version)
    }) else {
        return;
    };
    case.outcome = match case.outcome {
        Outcome::Fail if case.detail.contains(known.symptom) => Outcome::KnownFailure,
        Outcome::Pass => Outcome::UnexpectedPass,
        _ => return,
    };
    case.detail = known.reason.to_owned();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(version: &str, outcome: Outcome, detail: &str) -> Outcome {
        let list = [KnownFailure {
            case: "a::b",
            platform: "P",
            version: "7.1",
            symptom: "X",
            reason: "",
        }];
        let device =
            Device { platform: "P".into(), driver_version: version.into(), ..Device::default() };
        let mut case = CaseReport::new("a::b", outcome, detail);
        apply(&list, &device, &mut case);
        case.outcome
    }

    #[test]
    fn a_failure_is_known_only_with_its_version_and_symptom() {
        assert_eq!(outcome("7.1.0", Outcome::Fail, "got X"), Outcome::KnownFailure);
        assert_eq!(outcome("7.2.0", Outcome::Fail, "got X"), Outcome::Fail);
        assert_eq!(outcome("7.1.0", Outcome::Fail, "got Y"), Outcome::Fail);
    }

    #[test]
    fn a_known_failure_that_passes_is_reported() {
        assert_eq!(outcome("7.1.0", Outcome::Pass, ""), Outcome::UnexpectedPass);
    }

    #[test]
    fn every_known_failure_names_a_case() {
        for known in FAILURES.iter().filter(|known| known.case != bypass::CASE) {
            assert!(crate::cases::all().any(|case| case.name() == known.case), "{}", known.case);
        }
    }
}
