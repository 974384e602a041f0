//! Reads traces in bounded memory, says why the program was slow, and shows that as text, JSON or a
//! page.
//!
//! ```text
//! a file ─> trace ──spans, sorted by start──> analysis ─> Summary ─> Report ─> show
//! ```
//!
//! `trace` reads the file once and sorts its calls and commands. `analysis` walks through them in the
//! order of time, and gives each moment to one part of the wall time and to at most one cause.
//! Every collection has a limit, whatever the file holds. Times are nanoseconds since the start of
//! the process, or of the trace if that does not tell.

#![deny(unsafe_code)]

mod analysis;
mod show;
mod summary;
mod trace;
mod units;

pub use show::html::PAGE_START;
pub use summary::{MAX_TRACES, Report, Summary};
