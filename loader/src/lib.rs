//! Devices, memory and kernels over OpenCL and Level Zero, through Unified Runtime.
//!
//! ```
//! use rur::{Context, DeviceMemory, Queue, Runtime, info::DeviceQuery};
//!
//! for device in Runtime::new()?.devices()? {
//!     println!("{}", device.info(DeviceQuery::NAME)?);
//!     let queue = Queue::new(&Context::new(&[&device])?, &device)?;
//!     let mut numbers = DeviceMemory::<u32>::zeroed(&queue, 4)?;
//!     queue.write(&mut numbers, 1, &[7, 8])?;
//!     assert_eq!(queue.read_to_vec(&numbers)?, [0, 7, 8, 0]);
//! }
//! # Ok::<(), rur::Error>(())
//! ```
//!
//! [`Queue::launch`] has an example with a kernel.
//!
//! # Ownership and safety
//!
//! Every object is [`Send`] and [`Sync`], and keeps alive what it was made from, so they may be
//! dropped in any order. A clone is another reference to the same object.
//!
//! Memory holds [plain data](bytemuck::Pod) and is initialised. Safe functions have finished with it
//! when they return, and need `&mut` to change it. Only three things are `unsafe`: handing a
//! driver SPIR-V, which it trusts; launching a kernel, which may do anything; and importing a
//! driver's handle.
#![warn(missing_docs)]

mod api;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod core;

pub use self::core::trace::subscribe;
pub use api::context::Context;
pub use api::device::{Device, Partition};
pub use api::error::{Error, Result};
pub use api::event::Event;
pub use api::info;
pub use api::launch::{Arg, Range};
pub use api::memory::{DeviceMemory, HostMemory};
pub use api::program::{Kernel, Program};
pub use api::queue::{Queue, QueueOptions};
pub use api::runtime::{Platform, Runtime};
pub use rur_tracing::subscribers::{Call, Subscriber, Subscription};
pub use ur_api::sys::{Backend, Code};

#[cfg(doctest)]
#[doc = include_str!("../../docs/api.md")]
struct Manual;
