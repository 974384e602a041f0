//! The validation layer; `docs/validation.md` is its manual.
//!
//! A call passes three steps. `table` tests the spec's conditions and looks up each handle, `calls`
//! has the checks that are written by hand, and `forward` calls the table below and notes what came
//! back. No handle is followed before the `registry` has shown it to be alive.
//!
//! A launch writes only to its thread's own memory and to the records of its queue and its event.
//! No lock is held while the table below may call back, and none is taken under the USM index's.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod arguments;
mod call;
mod calls;
mod conditions;
mod finding;
mod forward;
mod hazards;
mod leaks;
mod objects;
mod order;
mod quarantine;
mod record;
mod region;
mod registry;
mod report;
mod settings;
mod site;
mod sync;
mod table;
mod usm;

pub use finding::Id;

use settings::Settings;
use ur_api::layer::{Layer, Setup};
use ur_api::sys::Table;

pub const LAYER: Layer = Layer { names: &settings::NAMES, wrap, stop };

fn wrap(below: &'static Table, setup: &Setup) -> &'static Table {
    Settings::install(below, setup);
    &table::TABLE
}

fn stop() {
    quarantine::close();
    leaks::report();
    report::repeats();
}
