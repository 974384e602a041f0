//! The process that loads the library under test.

use super::protocol::{Device, JOB_VARIABLE, Job, MARK, Message, Survey, Task};
use super::report::Outcome;
use super::{audit, bypass, bypass_opencl, environment, known};
use crate::cases::{self, Body, Need};
use crate::harness::{self, OfDevice, OfPlatform, Rig, Skip, api, info};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

/// If [`run`](crate::run) started this process as a worker, does the work and exits.
pub fn serve_if_worker() {
    let Some(job) = std::env::var_os(JOB_VARIABLE) else { return };
    // A failed case may leave work in flight on its memory, so nothing unwinds or is used again.
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|at| format!(" ({}:{})", at.file(), at.line()));
        let text = panic.payload_as_str().unwrap_or("a panic");
        if !harness::expects_no_result() || harness::is_about_a_call(text) {
            fail(format!("{text}{}", place.unwrap_or_default()))
        }
    }));
    let job: Job = serde_json::from_slice(job.as_encoded_bytes()).expect("the job is not valid");
    // SAFETY: the user vouches for the library, and this process exists to contain its faults.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        let open = || api::open(&job.loader).unwrap_or_else(|reason| fail(reason));
        match job.task {
            Task::Survey => {
                open();
                let survey = survey();
                if let Some(other) = environment::other_loader(&job.loader) {
                    fail(format!("{other:?} is in the process too"));
                }
                send(&Message::Survey(survey));
            }
            Task::Bypass { proof, device, opencl_loader } => {
                match opencl_loader {
                    Some(loader) => bypass_opencl::run(&proof, &device, &loader),
                    None => bypass::run(&proof, &device),
                }
                end_case(Outcome::Pass, String::new());
            }
            Task::Run { device, setting, cases } => {
                open();
                setting.enter();
                run(device, &cases);
            }
        }
    }
    std::process::exit(0)
}

fn send(message: &Message) {
    let json = serde_json::to_string(message).unwrap_or_default();
    // It fails only if the runner is gone. The first line end closes a driver's unfinished line.
    let _ = std::io::stdout().write_all(format!("\n{MARK}{json}\n").as_bytes());
}

fn end_case(outcome: Outcome, detail: String) {
    let [exercised, refused] = api::take_seen();
    send(&Message::Case { outcome, detail, exercised, refused });
}

fn fail(detail: String) -> ! {
    end_case(Outcome::Fail, detail);
    // SAFETY: it takes no pointer, and does not return.
    unsafe { libc::_exit(1) }
}

#[allow(unsafe_op_in_unsafe_fn)]
unsafe fn survey() -> Survey {
    let runtime = harness::Runtime::start();
    let describe = |device| {
        let platform = info(device, OfDevice::PLATFORM);
        Device {
            name: info(device, OfDevice::NAME).trim().to_owned(),
            backend: harness::backend_name(info(platform, OfPlatform::BACKEND)),
            platform: info(platform, OfPlatform::NAME),
            driver_version: info(device, OfDevice::DRIVER_VERSION),
        }
    };
    let devices = runtime.devices().into_iter().map(describe).collect();
    Survey { is_rur: runtime.is_rur(), devices, opencl_loader: bypass_opencl::loader_in_use() }
}

#[allow(unsafe_op_in_unsafe_fn)]
unsafe fn run(device: usize, names: &[String]) {
    // The rig comes first, so that it is dropped first.
    let mut shared: Option<(Rig, harness::Runtime)> = None;
    for name in names {
        let case = cases::all().find(|case| case.name() == *name).expect("there is no such case");
        if !matches!(case.body, Body::Alone(_)) && shared.is_none() {
            let runtime = harness::Runtime::with(*harness::located_config());
            let device = *runtime.devices().get(device).expect("the device is gone");
            shared = Some((Rig::new(&[device]), runtime));
        }
        harness::locate_at(name);
        let is_idle = harness::need_results(case.needs.contains(&Need::Results));
        let rig = shared.as_ref().map(|it| &it.0);
        let ended = panic::catch_unwind(AssertUnwindSafe(|| match case.body {
            Body::Alone(body) => body(),
            Body::OnDevice(body) => body(rig.unwrap()),
            Body::Errors(function) => cases::errors::check(rig.unwrap(), function),
        }));
        harness::need_results(false);
        if let Some(rig) = rig {
            rig.finish();
            audit::check_no_violation();
        }
        let (outcome, detail) = match ended.map_err(|payload| payload.downcast::<Skip>()) {
            Ok(()) if is_idle => (Outcome::Skipped, "a pass means nothing on this driver".into()),
            Ok(()) => (Outcome::Pass, String::new()),
            Err(Ok(skip)) => match *skip {
                Skip::Unsupported(reason) => (Outcome::Unsupported, reason),
                Skip::NotApplicable(reason) => (Outcome::Skipped, reason),
            },
            Err(Err(_)) if is_idle => (Outcome::KnownFailure, known::IDLE.into()),
            Err(Err(_)) => fail("the case unwound".into()),
        };
        end_case(outcome, detail);
    }
    if let Some(spared) = shared.as_ref().map(|it| audit::spared_kinds(&it.0)) {
        drop(shared);
        audit::check_nothing_is_left(spared);
    }
}
