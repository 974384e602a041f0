//! Pinned downloads through the ordinary package clients, into a cache outside the checkout.
//!
//! Each function returns the folder of a complete entry, and fetches only if there is none.

pub mod cache;
pub mod conda;
pub mod debian;
pub mod debian_13;
pub mod progress;
pub mod python;
