//! The report as text, as JSON and as a page.

pub mod html;
mod json;
pub mod picture;
mod remarks;
mod tables;
mod text;
mod timeline;
