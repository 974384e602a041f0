//! From spans in the order of time to the parts of the wall time, the causes, and the findings.

mod advice;
pub mod causes;
pub mod costs;
pub mod findings;
pub mod job;
pub mod pauses;
pub mod sweep;
mod waits;
pub mod wall;

pub const MICROSECOND: u64 = 1000;
pub const MILLISECOND: u64 = 1_000_000;
