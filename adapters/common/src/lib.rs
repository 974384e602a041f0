//! What every adapter needs. Nothing here calls a driver.

pub mod address_space;
pub mod arguments;
pub mod cache;
pub mod callbacks;
pub mod devices;
pub mod discovery;
pub mod exports;
pub mod facts;
pub mod fill;
mod heap;
pub mod host_rows;
pub mod host_tasks;
pub mod huge_pages;
pub mod imports;
pub mod kernel_instances;
pub mod large;
pub mod library;
pub mod local_size;
mod primitives;
pub mod recording;
pub mod staging;
pub mod sync;
pub mod usm;

pub use ur_api::lock;

/// Logs a release that the driver has refused. It is not tried again, since a driver may report an
/// earlier kernel's fault here and destroy the object all the same.
#[cold]
pub fn leaked(backend: ur_api::sys::Backend, error: ur_api::Error) {
    ur_api::edge::report::fail(backend, "an object may be left with the driver", error);
}
