//! The validation layer; `docs/validation.md` is its manual.
//!
//! A call passes three steps. `table` tests the spec's conditions and looks up each handle, `calls`
//! has the checks that are written by hand, and `forward` calls the table below and notes what came
//! back. No handle is followed before the `registry` has shown it to be alive.
//!
//! `kernels` has the checks inside kernels. Without those, a launch writes only to its thread's own
//! memory and to the records of its queue and its event.
//! No lock is held while the table below may call back. Under the USM index's only a
//! history's is taken, and nothing under that.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod arguments;
mod call;
mod calls;
mod captures;
mod conditions;
mod ending;
mod finding;
mod forward;
mod hazards;
mod kernels;
mod leaks;
mod objects;
mod order;
mod quarantine;
mod record;
mod recorded;
mod region;
mod registry;
mod report;
mod settings;
mod site;
mod suppressions;
mod sync;
mod table;
mod types;
mod usm;

#[doc(hidden)]
pub use ending::{FAILED_RUN, TALLY};
pub use finding::Id;
#[doc(hidden)]
pub use settings::Options;

use settings::Settings;
use ur_api::layer::{Layer, Setup};
use ur_api::sys::Table;

pub const LAYER: Layer = Layer { names: &settings::NAMES, wrap, stop };

fn wrap(below: &'static Table, setup: &Setup) -> &'static Table {
    Settings::install(below, setup);
    ending::note_running(true);
    &table::TABLE
}

fn stop() {
    if ending::is_running() {
        kernels::lookout::stop();
        kernels::collect();
    }
    quarantine::close();
    ending::note_running(false);
    leaks::report(leaks::End::Teardown);
    report::summary();
}
