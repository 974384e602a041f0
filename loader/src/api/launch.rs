use super::error::Result;
use super::handle::{Owned, counted_list};
use super::memory::Allocation;
use crate::{DeviceMemory, Event, HostMemory, Kernel, Queue};
use bytemuck::{NoUninit, Pod};
use smallvec::SmallVec;
use std::ptr::null;
use ur_api::sys::{ExpKernelArgProperties, ExpKernelArgType, ExpKernelArgValue};

/// The work-items of a launch, in `N` dimensions from 1 to 3. The first varies fastest.
#[derive(Clone, Copy, Debug)]
pub struct Range<const N: usize> {
    offset: [usize; N],
    global: [usize; N],
    local: Option<[usize; N]>,
}

impl<const N: usize> Range<N> {
    /// So many work-items in each dimension, in work-groups of the runtime's choice.
    pub fn new(global: [usize; N]) -> Self {
        const { assert!(1 <= N && N <= 3, "a range has 1 to 3 dimensions") };
        Self { offset: [0; N], global, local: None }
    }

    /// Sets the size of a work-group.
    #[must_use]
    pub fn local(self, local: [usize; N]) -> Self {
        Self { local: Some(local), ..self }
    }

    /// Sets the global id of the first work-item.
    #[must_use]
    pub fn offset(self, offset: [usize; N]) -> Self {
        Self { offset, ..self }
    }
}

/// An argument of a kernel. A reference to memory converts into one, for a `global` pointer.
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a>(Kind<'a>);

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Value(&'a [u8]),
    Memory(&'a Allocation),
    Local(usize),
}

impl<'a> Arg<'a> {
    /// A number or a structure, which the launch copies.
    pub fn value<T: NoUninit>(value: &'a T) -> Self {
        Self(Kind::Value(bytemuck::bytes_of(value)))
    }

    /// For a `local` pointer: room for `len` items in each work-group.
    pub fn local<T>(len: usize) -> Self {
        Self(Kind::Local(size_of::<T>().saturating_mul(len)))
    }

    fn describe(self, index: u32, queue: &Queue) -> Result<ExpKernelArgProperties> {
        let (r#type, size, value) = match self.0 {
            Kind::Value(bytes) => {
                let value = ExpKernelArgValue { value: bytes.as_ptr().cast() };
                (ExpKernelArgType::VALUE, bytes.len(), value)
            }
            Kind::Memory(memory) => {
                memory.check_reachable(queue)?;
                let value = ExpKernelArgValue { pointer: memory.address() };
                (ExpKernelArgType::POINTER, size_of::<usize>(), value)
            }
            Kind::Local(size) => (ExpKernelArgType::LOCAL, size, ExpKernelArgValue::default()),
        };
        Ok(ExpKernelArgProperties { r#type, index, size, value, ..Default::default() })
    }
}

impl<'a, T: Pod> From<&'a DeviceMemory<T>> for Arg<'a> {
    fn from(memory: &'a DeviceMemory<T>) -> Self {
        Self(Kind::Memory(&memory.allocation))
    }
}

impl<'a, T: Pod> From<&'a HostMemory<T>> for Arg<'a> {
    fn from(memory: &'a HostMemory<T>) -> Self {
        Self(Kind::Memory(&memory.allocation))
    }
}

impl Queue {
    /// Queues `kernel`, to start once the events in `after` are complete.
    ///
    /// # Safety
    /// - `args` must match all of the kernel's parameters in order, type and size.
    /// - The kernel must stay inside its memory, and have no data race of its own.
    /// - Until it ends, its memory must not be dropped. Nothing else may write what it reads, or
    ///   touch what it writes; a slice of a [`HostMemory`] counts while it lives. A later command of
    ///   the same in-order queue starts after it has ended.
    ///
    /// # Example
    /// This is `cargo run -p rur --example launch`:
    /// ```no_run
    /// # macro_rules! include_bytes { ($path:literal) => { &[] } }
    /// # macro_rules! include_str { ($path:literal) => { "" } }
    #[doc = include_str!("../../examples/launch.rs")]
    /// ```
    pub unsafe fn launch<const N: usize>(
        &self,
        kernel: &Kernel,
        range: Range<N>,
        args: &[Arg],
        after: &[&Event],
    ) -> Result<Event> {
        self.context().check_owns("the kernel", kernel.context())?;
        let mut described = SmallVec::<[_; 16]>::new();
        for (index, arg) in (0..).zip(args) {
            described.push(arg.describe(index, self)?);
        }
        let mut events = SmallVec::<[_; 8]>::new();
        for event in after {
            self.context().check_owns("an event", event.queue.context())?;
            events.push(event.handle.get());
        }
        let (arg_count, args) = counted_list(&described)?;
        let (event_count, events) = counted_list(&events)?;
        // SAFETY: the objects are live, each list has the length that goes with it, and the call
        // gives a reference. The kernel's soundness is the caller's promise.
        let handle = unsafe {
            Owned::create(|out| {
                call!(urEnqueueKernelLaunchWithArgsExp(
                    self.handle(),
                    kernel.handle(),
                    N as u32,
                    range.offset.as_ptr(),
                    range.global.as_ptr(),
                    range.local.as_ref().map_or(null(), |local| local.as_ptr()),
                    arg_count,
                    args,
                    null(),
                    event_count,
                    events,
                    out,
                ))
            })
        }?;
        Ok(Event { handle, queue: self.clone() })
    }

    /// A work-group size that divides `global`, and that `kernel` can be launched with here.
    pub fn suggest_local_size<const N: usize>(
        &self,
        kernel: &Kernel,
        global: [usize; N],
    ) -> Result<[usize; N]> {
        self.context().check_owns("the kernel", kernel.context())?;
        let (range, mut local) = (Range::new(global), [0; N]);
        // SAFETY: the objects are live, and each array has `N` entries.
        unsafe {
            call!(urKernelGetSuggestedLocalWorkSize(
                kernel.handle(),
                self.handle(),
                N as u32,
                range.offset.as_ptr(),
                range.global.as_ptr(),
                local.as_mut_ptr(),
            ))
        }?;
        Ok(local)
    }
}
