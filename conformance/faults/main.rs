//! Tests what rur promises on driver failure, at exit, at a fork and under threads, through the C
//! ABI of the `libur_loader.so` beside this program. `docs/behaviour.md` has the promises.
//!
//! Each test runs in a copy of this program, on a driver that it sets up from the rig's variables.
//!
//! To run some, use the rig `ze-soft`, and `target/release/rur-faults FILTER` with `sweep`,
//! `valgrind`, `exit`, `fork`, `users` or `million`.
// Nearly every line calls the library under test, so the functions are unsafe as a whole.
#![allow(unsafe_op_in_unsafe_fn)]

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../src/harness/mod.rs"]
mod harness;

#[macro_use]
mod attempt;

mod driver;
mod exit;
mod fork;
mod process;
mod scenes;
mod sweep;
mod threads;
mod users;

mod prelude {
    pub(crate) use crate::harness::api::*;
    pub(crate) use crate::harness::*;
    pub use std::ffi::{CStr, c_void};
    pub use std::ptr::{null, null_mut};
    pub use ur_api::sys::*;
}

use driver::Setup::{self, Idle, Real, Soft, SoftAlone, Wrapped};
use libtest_mimic::{Arguments, Trial};

const OLD_SOFT: Setup = Soft("api=1.3;extensions=ZE_experimental_global_offset;tiles=2");
const TWO_CARDS: Setup = Soft("peer_access=off;device=A;device=B");

/// The drivers that count their objects, with a name for each.
const COUNTING: Drivers = &[("opencl", Wrapped("")), ("level_zero", Soft(""))];
const IDLE: Drivers = &[("opencl", Idle("")), ("level_zero", Soft("work=off"))];
/// As users have them, with nothing between.
const COMPUTING: Drivers = &[("opencl", Real), ("level_zero", SoftAlone)];
const SWEPT: Drivers = &[
    ("opencl", Wrapped("vendor=Other")),
    ("opencl_intel_cpu", Wrapped("")),
    ("opencl_two_gpus", Wrapped("type=gpu;device=A;device=B")),
    ("opencl_idle", Idle("")),
    ("opencl_1_2_idle", Idle("version=1.2")),
    ("opencl_svm_idle", Idle("hide=cl_intel_unified_shared_memory")),
    ("level_zero", Soft("tiles=2")),
    ("level_zero_1_3", OLD_SOFT),
    ("level_zero_two_cards", TWO_CARDS),
];

type Drivers = &'static [(&'static str, Setup)];

macro_rules! tests {
    ($($drivers:ident: $($module:ident::$name:ident)+;)*) => {
        &[$($((concat!(stringify!($module), "::", stringify!($name)), $module::$name, $drivers),)+)*]
    };
}

const TESTS: &[(&str, unsafe fn(), Drivers)] = tests! {
    COUNTING: threads::a_million_operations_are_right_and_leave_nothing;
    SWEPT: sweep::any_call_may_fail;
    IDLE:
        sweep::any_call_of_discovery_may_fail
        sweep::valgrind_finds_nothing_at_the_edge
        users::two_come_and_go_on_their_own
        users::objects_outlive_the_last_teardown_and_init_works_again
        fork::other_threads_may_be_inside_calls
        fork::before_an_exec_it_is_silent;
    COUNTING: users::objects_go_in_any_order;
    COMPUTING:
        exit::a_return_from_main_with_work_queued
        exit::on_a_thread_while_another_waits
        exit::in_a_callback
        exit::with_host_tasks_blocked_and_running
        exit::in_a_host_task_whose_queue_a_handler_finishes
        exit::handlers_release_before_and_after_the_drivers_own
        fork::the_child_is_refused_and_the_parent_goes_on
        fork::before_init_both_work;
};

fn main() {
    let all = TESTS.iter().flat_map(|&(name, body, drivers)| {
        drivers.iter().map(move |&(driver, setup)| (format!("{name}::{driver}"), body, setup))
    });
    if let Some(chosen) = process::chosen_test() {
        let (_, body, _) = all.clone().find(|test| test.0 == chosen).expect("no such test");
        return process::serve(&chosen, body);
    }
    let trials = all
        .filter(|test| test.2.fits_rig())
        .map(|(name, _, setup)| Trial::test(name.clone(), move || Ok(process::run(&name, setup)?)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
