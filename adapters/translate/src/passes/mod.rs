//! What happens to the module between reading and printing.

mod built_ins;
mod link;
mod loops;
mod onemkl;
mod order;

pub use built_ins::localize_built_ins;
pub use link::{ASSERTION_FAILURE, link};
pub use loops::outermost_loop_headers;
pub use onemkl::set_lasets_diagonal;
pub use order::{Walk, constants_of};
