//! Virtual and physical memory, peer access, and imported memory.

use super::args::{self, Releasing};
use super::outputs::{Out, Reply};
use crate::adapter::{Adapter, Backing, Context, MemoryControl, VirtualMemory};
use crate::object::{Kind, Tagged};
use crate::sys::{
    Backend, Bool, ExpExternalMemDesc, ExpExternalMemHandle, ExpExternalMemType, ExpFileDescriptor,
    ExpPeerInfo, PhysicalMemFlags, PhysicalMemHandle, PhysicalMemInfo, PhysicalMemProperties,
    Table, VirtualMemAccessFlags as Access, VirtualMemGranularityInfo, VirtualMemInfo,
};
use crate::{Answer, Error, Object, Ref, Result, ensure, error};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;

/// Takes out of an adapter's table the functions of the optional traits that it lacks.
pub(super) const fn withdraw<A: Adapter>(mut table: Table) -> Table {
    macro_rules! without {
        ($part:ident: $($name:ident)*) => {
            if A::$part.is_none() {
                table = Table { $($name: Table::UNSUPPORTED.$name,)* ..table };
            }
        };
    }
    without! { LINKER: urProgramDynamicLinkExp }
    without! { BINDLESS:
        urBindlessImagesGetImageMemoryHandleTypeSupportExp
        urBindlessImagesGetImageSampledHandleSupportExp
        urBindlessImagesGetImageUnsampledHandleSupportExp urBindlessImagesImageAllocateExp
        urBindlessImagesImageCopyExp urBindlessImagesImageFreeExp urBindlessImagesImageGetInfoExp
        urBindlessImagesSampledImageCreateExp urBindlessImagesSampledImageHandleDestroyExp
        urBindlessImagesUnsampledImageCreateExp urBindlessImagesUnsampledImageHandleDestroyExp
    }
    without! { VIRTUAL_MEMORY:
        urVirtualMemGranularityGetInfo urVirtualMemReserve urVirtualMemFree urVirtualMemMap
        urVirtualMemUnmap urVirtualMemSetAccess urVirtualMemGetInfo
        urPhysicalMemCreate urPhysicalMemRetain urPhysicalMemRelease urPhysicalMemGetInfo
    }
    without! { MEMORY:
        urUsmP2PEnablePeerAccessExp urUsmP2PDisablePeerAccessExp urUsmP2PPeerAccessGetInfoExp
        urBindlessImagesSupportsImportingHandleTypeExp urBindlessImagesImportExternalMemoryExp
        urBindlessImagesMapExternalLinearMemoryExp urBindlessImagesFreeMappedLinearMemoryExp
        urBindlessImagesReleaseExternalMemoryExp
        urUSMHostAllocRegisterExp urUSMHostAllocUnregisterExp
        urIPCGetMemHandleExp urIPCPutMemHandleExp urIPCOpenMemHandleExp urIPCCloseMemHandleExp
    }
    table
}

pub(super) fn control<A: Adapter>() -> Result<&'static dyn MemoryControl<A>> {
    A::MEMORY.ok_or(Error::unsupported("the backend has no memory beyond USM"))
}

fn paging<A: Adapter>() -> Result<&'static dyn VirtualMemory<A>> {
    A::VIRTUAL_MEMORY.ok_or(Error::unsupported("the backend has no virtual memory"))
}

/// Physical memory, or with `EXTERNAL` imported memory.
pub struct Backed<A: Adapter, const EXTERNAL: bool> {
    backing: Backing,
    context: Ref<A::Context>,
    device: Ref<A::Device>,
    size: usize,
    flags: PhysicalMemFlags,
}

type Physical<A> = Backed<A, false>;
type External<A> = Backed<A, true>;

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter, const EXTERNAL: bool> Tagged for Backed<A, EXTERNAL> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = if EXTERNAL { Kind::ExternalMem } else { Kind::PhysicalMem };
}

impl<A: Adapter, const EXTERNAL: bool> Backed<A, EXTERNAL> {
    fn check_part(&self, context: &Object<A::Context>, offset: usize, size: usize) -> Result<()> {
        ensure!(self.context.is(context), INVALID_CONTEXT, "the memory is of another context");
        let fits = size > 0 && offset.checked_add(size).is_some_and(|end| end <= self.size);
        ensure!(
            fits,
            INVALID_SIZE,
            "{size} bytes at {offset} are no part of the memory's {}",
            self.size
        );
        Ok(())
    }
}

fn range(start: NonNull<c_void>, size: usize) -> Result<Range<usize>> {
    let start = start.as_ptr() as usize;
    let end = start.checked_add(size).filter(|_| size > 0);
    Ok(start
        ..end.ok_or_else(|| {
            error!(INVALID_SIZE, "there is no range of {size} bytes at {start:#x}")
        })?)
}

/// No flag means no access, and of several the widest counts.
fn one_access(flags: Access) -> Access {
    [Access::READ_WRITE, Access::READ_ONLY]
        .into_iter()
        .find(|it| flags.contains(*it))
        .unwrap_or(Access::NONE)
}

pub fn virtual_mem_granularity_get_info<A: Adapter>(
    context: &Object<A::Context>,
    device: Option<&Object<A::Device>>,
    size: usize,
    query: VirtualMemGranularityInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &paging::<A>()?.granularity(context, device, size.max(1))?.into())
}

pub fn virtual_mem_reserve<A: Adapter>(
    context: &Object<A::Context>,
    start: *const c_void,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    ensure!(size > 0, INVALID_SIZE, "size is zero");
    out.set(paging::<A>()?.reserve(context, start as usize, size)? as *mut c_void)
}

pub unsafe fn virtual_mem_free<A: Adapter>(
    context: &Object<A::Context>,
    start: NonNull<c_void>,
    size: usize,
) -> Result<()> {
    // SAFETY: the ABI asks the same.
    unsafe { paging::<A>()?.unreserve(context, range(start, size)?) }
}

pub unsafe fn virtual_mem_map<A: Adapter>(
    context: &Object<A::Context>,
    start: NonNull<c_void>,
    size: usize,
    physical: &Object<Physical<A>>,
    offset: usize,
    flags: Access,
) -> Result<()> {
    physical.check_part(context, offset, size)?;
    // SAFETY: the ABI asks the same.
    unsafe {
        paging::<A>()?.map(
            context,
            range(start, size)?,
            &physical.backing,
            offset,
            one_access(flags),
        )
    }
}

pub unsafe fn virtual_mem_unmap<A: Adapter>(
    context: &Object<A::Context>,
    start: NonNull<c_void>,
    size: usize,
) -> Result<()> {
    // SAFETY: the ABI asks the same.
    unsafe { paging::<A>()?.unmap(context, range(start, size)?) }
}

pub unsafe fn virtual_mem_set_access<A: Adapter>(
    context: &Object<A::Context>,
    start: NonNull<c_void>,
    size: usize,
    flags: Access,
) -> Result<()> {
    // SAFETY: the ABI asks the same.
    unsafe { paging::<A>()?.set_access(context, range(start, size)?, one_access(flags)) }
}

pub fn virtual_mem_get_info<A: Adapter>(
    context: &Object<A::Context>,
    start: NonNull<c_void>,
    size: usize,
    query: VirtualMemInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &paging::<A>()?.access(context, range(start, size)?)?.into())
}

pub fn physical_mem_create<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    size: usize,
    properties: Option<&PhysicalMemProperties>,
    out: Out<PhysicalMemHandle>,
) -> Result<()> {
    let flags = args::known(properties.copied().unwrap_or_default().flags, "pProperties->flags")?;
    let page = paging::<A>()?.granularity(context, Some(device), size.max(1))?;
    ensure!(
        size > 0 && size.is_multiple_of(page),
        INVALID_SIZE,
        "{size} bytes are no whole number of pages of {page}"
    );
    let backing = context.with_room(|| paging::<A>()?.physical(context, device, size))?;
    out.give(Ref::new(Physical::<A> {
        backing,
        context: context.share(),
        device: device.share(),
        size,
        flags,
    }))
}

super::adapter::counted!(physical_mem_retain, physical_mem_release, Physical<A>);

pub fn physical_mem_get_info<A: Adapter>(
    physical: &Object<Physical<A>>,
    query: PhysicalMemInfo,
    reply: Reply,
) -> Result<()> {
    let answer: Answer = match query {
        PhysicalMemInfo::CONTEXT => (&physical.context).into(),
        PhysicalMemInfo::DEVICE => (&physical.device).into(),
        PhysicalMemInfo::SIZE => physical.size.into(),
        PhysicalMemInfo::PROPERTIES => {
            PhysicalMemProperties { flags: physical.flags, ..Default::default() }.into()
        }
        PhysicalMemInfo::REFERENCE_COUNT => physical.reference_count().into(),
        _ => return Err(Error::unanswered()),
    };
    reply.send(query, &answer)
}

fn switch_peer_access<A: Adapter>(device: &A::Device, peer: &A::Device, on: bool) -> Result<()> {
    let is_peer = control::<A>()?.peer(device, peer, ExpPeerInfo::UR_PEER_ACCESS_SUPPORT)?;
    ensure!(is_peer, INVALID_OPERATION, "commandDevice cannot reach the memory of peerDevice");
    control::<A>()?.switch_peer_access(device, peer, on)
}

pub fn usm_p2p_enable_peer_access_exp<A: Adapter>(
    device: &Object<A::Device>,
    peer: &Object<A::Device>,
) -> Result<()> {
    switch_peer_access::<A>(device, peer, true)
}

pub fn usm_p2p_disable_peer_access_exp<A: Adapter>(
    device: &Object<A::Device>,
    peer: &Object<A::Device>,
) -> Result<()> {
    switch_peer_access::<A>(device, peer, false)
}

pub fn usm_p2p_peer_access_get_info_exp<A: Adapter>(
    device: &Object<A::Device>,
    peer: &Object<A::Device>,
    query: ExpPeerInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &i32::from(control::<A>()?.peer(device, peer, query)?).into())
}

pub fn bindless_images_supports_importing_handle_type_exp<A: Adapter>(
    device: &Object<A::Device>,
    kind: ExpExternalMemType,
    out: Out<Bool>,
) -> Result<()> {
    out.set(control::<A>()?.imports(device, kind)?.into())
}

pub unsafe fn bindless_images_import_external_memory_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    size: usize,
    kind: ExpExternalMemType,
    desc: Option<&ExpExternalMemDesc>,
    out: Out<ExpExternalMemHandle>,
) -> Result<()> {
    let desc = desc.ok_or_else(|| args::null_pointer("pExternalMemDesc"))?;
    ensure!(
        control::<A>()?.imports(device, kind)?,
        UNSUPPORTED_FEATURE,
        "the device does not import {kind:?}"
    );
    ensure!(size > 0, INVALID_SIZE, "size is zero");
    // SAFETY: the ABI asks for a valid chain.
    let file =
        unsafe { args::chained::<ExpFileDescriptor>(desc.pNext) }.filter(|file| file.fd >= 0);
    let file =
        file.ok_or_else(|| error!(INVALID_VALUE, "pExternalMemDesc has no file descriptor"))?;
    let backing = control::<A>()?.import(context, device, kind, file.fd, size)?;
    let (context, device, flags) = (context.share(), device.share(), Default::default());
    out.give(Ref::new(External::<A> { backing, context, device, size, flags }))
}

pub fn bindless_images_map_external_linear_memory_exp<A: Adapter>(
    context: &Object<A::Context>,
    _: &Object<A::Device>,
    offset: u64,
    size: u64,
    external: &Object<External<A>>,
    out: Out<*mut c_void>,
) -> Result<()> {
    external.check_part(context, offset as usize, size as usize)?;
    out.set(control::<A>()?.map_external(context, &external.backing, offset as usize) as *mut c_void)
}

pub unsafe fn bindless_images_free_mapped_linear_memory_exp<A: Adapter>(
    context: &Object<A::Context>,
    _: &Object<A::Device>,
    memory: NonNull<c_void>,
) -> Result<()> {
    // SAFETY: the ABI asks the same.
    unsafe { control::<A>()?.free_external(context, memory.as_ptr() as usize) }
}

pub fn bindless_images_release_external_memory_exp<A: Adapter>(
    _: &Object<A::Context>,
    _: &Object<A::Device>,
    external: Releasing<External<A>>,
) -> Result<()> {
    external.release().map(drop)
}
