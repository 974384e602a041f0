//! Has this work ended, and what may go when it has?
//!
//! Each driver queue has a [`Timeline`], which numbers its submissions and knows how far they have
//! come. A context's [`Tracker`] sees all its timelines, and holds back what their work may still
//! touch. An adapter supplies only [`Fence`]s, which can be polled and waited for.
//!
//! Locks are taken in this order: an adapter's lock of a queue, a tracker's, a timeline's. Under
//! the last two, nothing calls a driver.

pub mod exit;
mod named;
pub mod reaper;
pub mod registry;
#[cfg(test)]
pub(crate) mod tests;
mod timeline;
pub mod timeout;
mod tracker;

pub use named::Addresses;
pub use timeline::{DriverQueue, Fence, Status, Timeline};
pub use tracker::{Epoch, NativeUse, Tracker};
