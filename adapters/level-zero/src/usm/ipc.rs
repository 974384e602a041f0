//! Device memory that processes share.

use crate::driver::{IpcBytes, ZeIpcMemory};
use crate::{Context, Device};
use rur_adapter_common::lock;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use ur_api::sys::UsmType;
use ur_api::{Result, ensure, error};

/// The last character is the version.
const MAGIC: &[u8; 8] = b"rur mem1";

/// Of Intel's handle: a descriptor and an offset. More follows only if the driver itself fetches the
/// descriptor, as it does from Xe2 on in 26.14.
const PLAIN_HANDLE_BYTES: usize = 16;

struct Handle {
    process: u64,
    /// Of the address in the driver's allocation, from which a pool may have cut it.
    offset: u64,
    driver: IpcBytes,
}

impl Handle {
    fn to_bytes(&self) -> Box<[u8]> {
        [&MAGIC[..], &self.process.to_le_bytes(), &self.offset.to_le_bytes(), &self.driver]
            .concat()
            .into()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (process, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (offset, driver) = rest.split_first_chunk()?;
        let [process, offset] = [*process, *offset].map(u64::from_le_bytes);
        Some(Self { process, offset, driver: driver.try_into().ok()? })
    }

    /// Puts a descriptor of this process in the place of the other's, if the driver needs that.
    fn fetch_descriptor(&mut self, device: &Device) -> Result<Option<OwnedFd>> {
        let is_plain = self.driver[PLAIN_HANDLE_BYTES..].iter().all(|byte| *byte == 0);
        let process = self.process;
        if !device.is_intels() || !is_plain || process == u64::from(std::process::id()) {
            return Ok(None);
        }
        let place = self.driver.first_chunk_mut().expect("a handle has room for a descriptor");
        let fetch = || {
            let id = i32::try_from(process).ok().and_then(Pid::from_raw).ok_or(Errno::SRCH)?;
            let owner = pidfd_open(id, PidfdFlags::empty())?;
            pidfd_getfd(owner, RawFd::from_ne_bytes(*place), PidfdGetfdFlags::empty())
        };
        let own = fetch().map_err(|cause| match cause {
            Errno::PERM => error!(
                INVALID_OPERATION,
                "process {process} must allow this one to trace it, with prctl(PR_SET_PTRACER)"
            ),
            Errno::SRCH => {
                error!(INVALID_VALUE, "process {process}, whose handle it is, has ended")
            }
            Errno::BADF => error!(INVALID_VALUE, "process {process} has freed the memory"),
            _ => error!(INVALID_OPERATION, "pidfd_getfd fails for process {process}: {cause}"),
        })?;
        *place = own.as_raw_fd().to_ne_bytes();
        Ok(Some(own))
    }
}

impl Context {
    /// The bytes of a new handle for `address`.
    pub fn export(&self, address: usize) -> Result<Range<usize>> {
        let is_devices = self.owner(address)?.0 == UsmType::DEVICE;
        let whole = self.driver.ask_extent(address)?.filter(|_| is_devices).ok_or_else(|| {
            error!(INVALID_VALUE, "{address:#x} is in no device allocation of this context")
        })?;
        let driver = self.raw().ipc_handle(whole.start)?;
        // The other process may keep the memory past its free, and must not see the next allocation.
        self.pool.keep_from_reuse(address);
        let (process, offset) = (std::process::id().into(), (address - whole.start) as u64);
        let bytes = Handle { process, offset, driver }.to_bytes();
        let range = bytes.as_ptr_range();
        lock(&self.mapped).handles.insert(range.start as usize, bytes);
        Ok(range.start as usize..range.end as usize)
    }

    pub fn put_handle(&self, start: usize) -> Result<()> {
        let handle = lock(&self.mapped).handles.remove(&start);
        ensure!(handle.is_some(), INVALID_VALUE, "{start:#x} is no handle that this context gave");
        Ok(())
    }

    pub fn open_shared(&self, device: &Device, bytes: &[u8]) -> Result<usize> {
        self.home_of(device)?;
        let mut handle = Handle::parse(bytes).ok_or_else(|| {
            error!(
                INVALID_VALUE,
                "the {} bytes are no memory handle of this version of rur",
                bytes.len()
            )
        })?;
        let _descriptor = handle.fetch_descriptor(device)?;
        let opened = ZeIpcMemory::open(self.raw(), device.raw, handle.driver).map_err(|error| {
            error.about(format_args!("cannot open the memory of process {}", handle.process))
        })?;
        let (memory, offset) = (opened.memory(), handle.offset as usize);
        let size =
            self.driver.ask_extent(memory.address())?.map_or(0, |it| it.end - memory.address());
        ensure!(offset < size, INVALID_VALUE, "the handle points past its {size} bytes of memory");
        self.note_size(size);
        self.make_resident(device, memory, size)?;
        self.offer_to_peers(device, memory, size)?;
        let address = memory.address() + offset;
        lock(&self.mapped).opened.push((address, opened));
        Ok(address)
    }

    pub fn close_shared(&self, address: usize) -> Result<()> {
        let mut mapped = lock(&self.mapped);
        let index = mapped.opened.iter().position(|it| it.0 == address).ok_or_else(|| {
            error!(INVALID_VALUE, "{address:#x} is no memory that this context has opened")
        })?;
        let opened = mapped.opened.swap_remove(index);
        drop(mapped);
        // As after a free, the program may count on the commands that name it having ended.
        let bytes = self.driver.ask_extent(address).ok().flatten();
        bytes.into_iter().for_each(|bytes| self.driver.tracker.wait_for_users(bytes));
        self.retire(opened);
        Ok(())
    }
}
