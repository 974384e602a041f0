//! Work that is recorded once and run many times; `docs/behaviour.md` has what users can rely on.
//!
//! A [`Recording`] owns its work, and can always replay it through [`Queue::enqueue`]. Where the
//! driver has a [list](DriverList) that holds all of it, one call runs that instead.
//!
//! A recording's lock comes before all of its adapter's.
//!
//! [`Queue::enqueue`]: ur_api::adapter::Queue::enqueue

mod buffer;
mod launch;
mod listed;
mod replay;
mod work;

pub use buffer::Buffer;
pub use launch::Kept;
pub use replay::Recording;
pub use work::Recorded;

use ur_api::adapter::{Adapter, Order, Work};
use ur_api::{Object, Ref, Result};

/// What a recording needs of its adapter.
pub trait Recorder: Adapter {
    type List: DriverList<Self>;

    fn check_device(context: &Self::Context, device: &Self::Device) -> Result<()>;
    fn target(queue: &Self::Queue) -> Target<'_, Self>;
    fn snapshot(kernel: &Self::Kernel) -> Snapshot<'_, Self>;
    /// Another kernel that runs as this one does, with no arguments yet.
    fn copy(kernel: &Self::Kernel) -> Result<Ref<Self::Kernel>>;
    /// Makes the profile of `last` start where that of `first` does.
    fn start_with(last: &mut Self::Event, first: &Self::Event) -> Result<()>;
}

/// The queue that a recording runs on.
pub struct Target<'a, A: Adapter> {
    pub context: &'a Object<A::Context>,
    pub in_order: bool,
    pub profiles: bool,
}

/// A kernel at one moment.
pub struct Snapshot<'a, A: Adapter> {
    pub context: &'a Object<A::Context>,
    /// One for each parameter. `None` was never set through UR, or has been released.
    pub args: Vec<Option<Kept<A>>>,
    /// Native code has the kernel too, and may have set the others.
    pub is_shared: bool,
}

/// Work, with the positions of the earlier work that it waits for.
pub type Listed<'a, A> = (Work<'a, A>, &'a [u32]);

/// A driver's own list of commands. It may be dropped while it runs.
pub trait DriverList<A: Adapter>: Send + Sized + 'static {
    /// A closed list of `steps` for queues like this one, if the driver's can hold them all.
    ///
    /// # Safety
    /// The addresses in `steps` must be valid for their sizes.
    unsafe fn build(queue: &Object<A::Queue>, steps: Vec<Listed<A>>) -> Result<Option<Self>>;
    /// Whether a list that [`Self::build`] has made can run on `queue`.
    fn fits(&self, queue: &A::Queue) -> bool;

    /// An empty list for native code, which can run on any queue of the device.
    fn open(context: &Object<A::Context>, device: &Object<A::Device>) -> Result<Self>;
    fn native(&self) -> usize;
    fn close(&mut self) -> Result<()>;

    /// Whether it may be queued again before its previous run has ended.
    fn may_repeat(&self) -> bool;
    /// `order` wants an event.
    ///
    /// # Safety
    /// As for [`Queue::enqueue`](ur_api::adapter::Queue::enqueue), for each command.
    unsafe fn enqueue(
        &self,
        queue: &Object<A::Queue>,
        order: &Order<A>,
    ) -> Result<Option<Ref<A::Event>>>;
}
