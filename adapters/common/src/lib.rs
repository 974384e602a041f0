//! What every adapter needs. Nothing here calls a driver.

pub mod arguments;
pub mod callbacks;
pub mod devices;
pub mod discovery;
pub mod facts;
pub mod fill;
pub mod host_rows;
pub mod library;
pub mod local_size;
pub mod pool;
pub mod progress;
pub mod seats;
pub mod spirv;
pub mod spirv_types;

pub use ur_api::lock;
