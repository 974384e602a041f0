//! Device memory that processes share.
//!
//! A handle is laid out as Intel's: a descriptor, an offset in its file, and with `ipc=opaque` the
//! process that has the descriptor. Without that, the caller must bring the descriptor over.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use super::prelude::*;
use super::{Allocation, allocation_starting_at};
use crate::config::Ipc;
use crate::storage::{SHARED_FILE, Storage};

fn need_ipc() -> Result {
    ensure!(config().ipc != Ipc::Off, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "there is no IPC");
    Ok(())
}

fn words(handle: &ze_ipc_mem_handle_t) -> [usize; 3] {
    let byte = |word: usize, index: usize| handle.data[8 * word + index] as u8;
    [0, 1, 2].map(|word| usize::from_ne_bytes(std::array::from_fn(|index| byte(word, index))))
}

fn descriptor_of(process: usize, descriptor: RawFd) -> Result<OwnedFd> {
    let own = |result: libc::c_long| {
        ensure!(
            result >= 0,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "descriptor {descriptor} of process {process} is out of reach: {}",
            std::io::Error::last_os_error()
        );
        // SAFETY: the call has just made it.
        Ok(unsafe { OwnedFd::from_raw_fd(result as RawFd) })
    };
    // SAFETY: the calls take only numbers.
    unsafe {
        let process = own(libc::syscall(libc::SYS_pidfd_open, process, 0))?;
        own(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0))
    }
}

pub fn zeMemGetIpcHandle(
    context: Ref<Context>,
    address: Address,
    handle: &mut ze_ipc_mem_handle_t,
) -> Result {
    need_ipc()?;
    let memory = allocation_starting_at(&context, address)?;
    let is_devices = memory.kind == ZE_MEMORY_TYPE_DEVICE;
    ensure!(is_devices, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "only device memory can be shared");
    let (descriptor, offset) = memory.storage.share()?;
    let process = if config().ipc == Ipc::Opaque { std::process::id() as usize } else { 0 };
    let bytes = [descriptor as usize, offset, process].map(usize::to_ne_bytes);
    handle.data.iter_mut().zip(bytes.as_flattened()).for_each(|(to, from)| *to = *from as c_char);
    Ok(())
}

/// The descriptor lasts until the free.
pub fn zeMemPutIpcHandle(_: Ref<Context>, _: ze_ipc_mem_handle_t) -> Result {
    need_ipc()
}

pub fn zeMemOpenIpcHandle(
    context: Ref<Context>,
    device: Ref<Device>,
    handle: ze_ipc_mem_handle_t,
    flags: ze_ipc_memory_flags_t,
    pointer: &mut *mut c_void,
) -> Result {
    need_ipc()?;
    check_range("IPC flags", flags, 0x3)?;
    context.check_has(&device)?;
    let [descriptor, offset, process] = words(&handle);
    let fetched =
        (process != 0).then(|| descriptor_of(process, descriptor as RawFd)).transpose()?;
    let descriptor = fetched.as_ref().map_or(descriptor as RawFd, AsRawFd::as_raw_fd);
    let name = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    ensure!(
        name.to_string_lossy().contains(&*SHARED_FILE.to_string_lossy()),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "descriptor {descriptor} of this process is no shared memory"
    );
    let storage = Storage::from_file(descriptor, offset, None)?;
    let memory = Allocation::new(context, Some(device), ZE_MEMORY_TYPE_DEVICE, storage);
    give(pointer, Allocation { is_opened: true, ..memory }.register())
}

pub fn zeMemCloseIpcHandle(context: Ref<Context>, address: Address) -> Result {
    let memory = allocation_starting_at(&context, address)?;
    demand!(memory.is_opened, ZE_RESULT_ERROR_INVALID_ARGUMENT, "no IPC handle gave the memory");
    memory.check_idle()?;
    super::unregister(&memory)
}
