//! What happens to the module between reading and printing.

mod built_ins;
mod link;
mod order;

pub use built_ins::localize_built_ins;
pub use link::link;
pub use order::{Walk, constants_of};
