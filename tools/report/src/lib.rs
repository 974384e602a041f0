//! Reads a trace in one pass and bounded memory, and shows it as text or as a page.

#![deny(unsafe_code)]

mod busy;
mod html;
mod picture;
mod read;
mod summary;
mod tables;

pub use html::PAGE_START;
pub use summary::Summary;
