//! The process that runs one seed's programs. A failed check or a hang ends it.

use super::execute::{self, POSITIONS};
use super::{Options, PROGRAMS};
use crate::harness::{self, OfDevice, OfPlatform, Rig, Runtime, Setting, Skip, api, info};
use crate::runner::audit;
use anyhow::{Context, Result, anyhow, bail};
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

/// The start of the line that the worker prints before each program, whose number follows.
pub const BEGINS: &str = "program ";

pub unsafe fn run(options: &Options, seed: u32) -> Result<()> {
    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    // Work may be in flight on the program's memory, so nothing unwinds.
    panic::set_hook(Box::new(|panic| fail(panic.payload_as_str().unwrap_or("a panic"))));
    watch_for_a_hang(Duration::from_secs(options.time_limit));
    api::open(&std::path::absolute(&options.loader)?).map_err(|reason| anyhow!(reason))?;
    let runtime = Runtime::start();
    let device = *runtime.devices().first().context("the library finds no device")?;
    let backend = info(info(device, OfDevice::PLATFORM), OfPlatform::BACKEND);
    let backend = harness::backend_name(backend);
    Setting { is_rur: runtime.is_rur(), backend, ..Setting::default() }.enter();
    let rig = Rig::new(&[device]);
    if let Err(skip) = panic::catch_unwind(AssertUnwindSafe(|| execute::check_device(&rig))) {
        let (Skip::Unsupported(reason) | Skip::NotApplicable(reason)) =
            *skip.downcast().map_err(|_| anyhow!("the check of the device unwound"))?;
        bail!("the programs cannot run: {reason}");
    }
    for index in 0..PROGRAMS {
        println!("\n{BEGINS}{index}");
        execute::run(&rig, &options.program(seed, index));
        audit::check_no_violation();
    }
    let spared = audit::spared_kinds(&rig);
    drop((rig, runtime));
    audit::check_nothing_is_left(spared);
    Ok(())
}

fn positions() -> Vec<Option<usize>> {
    POSITIONS.lock().unwrap().clone()
}

fn watch_for_a_hang(limit: Duration) {
    std::thread::spawn(move || {
        let (mut last, mut since) = (positions(), Instant::now());
        while since.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(100));
            if positions() != last {
                (last, since) = (positions(), Instant::now());
            }
        }
        fail("it hangs")
    });
}

fn fail(what: &str) -> ! {
    let describe = |(thread, step): (usize, Option<usize>)| {
        Some(format!("thread {thread} is at step {}", step?))
    };
    let threads: Vec<_> = positions().into_iter().enumerate().filter_map(describe).collect();
    eprintln!("{what} [{}]", threads.join(", "));
    // SAFETY: it takes no pointer, and does not return.
    unsafe { libc::_exit(1) }
}
