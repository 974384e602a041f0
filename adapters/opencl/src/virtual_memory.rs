//! Virtual and physical memory, which OpenCL lacks. A CPU that reaches all memory of the process gets
//! the operating system's. Other devices have only [what SYCL's graphs need](crate::graph_memory).
//!
//! Queries call mapped memory device USM, but the driver does not know it, so native code must
//! treat it as ordinary memory.

use crate::driver::pages::{self, Physical};
use crate::{Context, Device, OpenCl, graph_memory};
use rur_adapter_common::address_space::{AddressSpace, is_inside, let_work_end};
use rur_adapter_common::lock;
use rur_adapter_common::usm::Allocation;
use std::ops::Range;
use ur_api::adapter::{Backing, VirtualMemory};
use ur_api::sys::{UsmType, VirtualMemAccessFlags as Access};
use ur_api::{Object, Ref, Result, ensure};

/// A context's virtual memory. It must outlive the context's work.
#[derive(Default)]
pub struct Pages {
    /// Each mapping has the device of its physical memory.
    pub space: AddressSpace<Ref<Device>>,
    /// The latest entry for an address counts.
    accesses: Vec<(Range<usize>, Access)>,
}

struct DevicePages(Physical, Ref<Device>);

impl Pages {
    /// The mapping around `address`, as the queries about USM tell of it.
    pub fn find(&self, address: usize) -> Option<Allocation> {
        let (range, device) = self.space.mapping_at(address)?;
        let device = std::ptr::from_ref::<Object<Device>>(device).expose_provenance();
        let (kind, base, size) = (UsmType::DEVICE, range.start, range.len());
        Some(Allocation { kind, base, size, device, pool: 0 })
    }

    fn note_access(&mut self, range: Range<usize>, access: Access) {
        self.accesses.retain(|(older, _)| !is_inside(older, &range));
        self.accesses.push((range, access));
    }
}

impl Context {
    pub fn is_virtual(&self, address: usize) -> bool {
        self.pool.find(address).is_none() && lock(&self.pages).find(address).is_some()
    }
}

impl Drop for Pages {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        _ = self.space.finish_unmaps(&(0..usize::MAX));
        // SAFETY: they are this context's, whose work has ended.
        self.space.reservations().iter().for_each(|range| unsafe { pages::free(range) });
    }
}

fn protection(access: Access) -> i32 {
    match access {
        Access::READ_WRITE => libc::PROT_READ | libc::PROT_WRITE,
        Access::READ_ONLY => libc::PROT_READ,
        _ => libc::PROT_NONE,
    }
}

fn has_pages(context: &Context) -> Result<bool> {
    context.devices.iter().try_fold(true, |all, device| Ok(all && device.reaches_all_memory()?))
}

/// The system would round a size up, and so change the pages of another mapping.
fn check_whole_pages(numbers: &[usize]) -> Result<()> {
    let page = pages::size();
    numbers.iter().try_for_each(|it| {
        ensure!(
            it.is_multiple_of(page),
            INVALID_VALUE,
            "{it:#x} is no multiple of the page size, {page}"
        );
        Ok(())
    })
}

impl VirtualMemory<OpenCl> for OpenCl {
    fn granularity(
        &self,
        context: &Context,
        device: Option<&Object<Device>>,
        _: usize,
    ) -> Result<usize> {
        device.map_or(Ok(()), |device| context.check_has(device))?;
        if has_pages(context)? {
            Ok(pages::size())
        } else {
            graph_memory::granularity(context, device)
        }
    }

    fn reserve(&self, context: &Context, start: usize, size: usize) -> Result<usize> {
        if !has_pages(context)? {
            return graph_memory::reserve(context, size);
        }
        check_whole_pages(&[size])?;
        let range = pages::reserve(start, size)?;
        lock(&context.pages).space.note_reserved(range.clone());
        Ok(range.start)
    }

    #[allow(unsafe_code)]
    unsafe fn unreserve(&self, context: &Context, range: Range<usize>) -> Result<()> {
        if !has_pages(context)? {
            // SAFETY: the caller's promise.
            return unsafe { graph_memory::unreserve(context, &range) };
        }
        let (mut all, own) = (lock(&context.pages), range.clone());
        all.space.unreserve(&range, &context.driver.tracker, move || {
            // SAFETY: it is a reservation with nothing in it.
            unsafe { pages::free(&own) };
            Ok(())
        })?;
        all.accesses.retain(|(it, _)| !is_inside(it, &range));
        Ok(())
    }

    fn physical(
        &self,
        context: &Object<Context>,
        device: &Object<Device>,
        size: usize,
    ) -> Result<Backing> {
        if !has_pages(context)? {
            return Ok(Box::new(()));
        }
        Ok(Box::new(DevicePages(Physical::new(size)?, device.share())))
    }

    #[allow(unsafe_code)]
    unsafe fn map(
        &self,
        context: &Context,
        range: Range<usize>,
        physical: &Backing,
        offset: usize,
        access: Access,
    ) -> Result<()> {
        let Some(DevicePages(memory, device)) = physical.downcast_ref() else {
            return graph_memory::map(context, &range);
        };
        check_whole_pages(&[range.start, range.len(), offset])?;
        if lock(&context.pages).space.has_lingering(&range) {
            let_work_end(&context.driver.tracker);
        }
        let mut all = lock(&context.pages);
        // SAFETY: the addresses are reserved and vacant, and the edge has checked the offset.
        all.space.map(&range, || unsafe {
            memory.map(offset, &range)?;
            pages::protect(&range, protection(access)).map(|()| device.clone())
        })?;
        all.note_access(range, access);
        Ok(())
    }

    #[allow(unsafe_code)]
    unsafe fn unmap(&self, context: &Context, range: Range<usize>) -> Result<()> {
        if !has_pages(context)? {
            return graph_memory::unmap(context, &range);
        }
        let tracker = &context.driver.tracker;
        tracker.wait_for_users(range.clone());
        // SAFETY: the commands that name it have ended, and the caller starts none there. So has all
        // earlier work by then, unless `map` could not wait for it and relies on its caller's promise.
        lock(&context.pages).space.unmap(&range, tracker, |it| unsafe { pages::vacate(it) })
    }

    #[allow(unsafe_code)]
    unsafe fn set_access(
        &self,
        context: &Context,
        range: Range<usize>,
        access: Access,
    ) -> Result<()> {
        check_whole_pages(&[range.start, range.len()])?;
        context.driver.tracker.wait_for_users(range.clone());
        let_work_end(&context.driver.tracker);
        let mut all = lock(&context.pages);
        all.space.check_mapped(&range)?;
        // SAFETY: the commands that name it have ended. So has other work, or else the caller's
        // promise covers it.
        unsafe { pages::protect(&range, protection(access)) }?;
        all.note_access(range, access);
        Ok(())
    }

    fn access(&self, context: &Context, range: Range<usize>) -> Result<Access> {
        let all = lock(&context.pages);
        all.space.check_mapped(&range)?;
        let latest = all.accesses.iter().rfind(|(it, _)| it.contains(&range.start));
        // libsycl takes no flag, and not `NONE`, for no access.
        Ok(latest.map_or(Access::empty(), |it| it.1.difference(Access::NONE)))
    }
}
