//! A mapping is a copy, unless the buffer is in host memory and the application has given none of its own.

use super::{Access, Mem};
use crate::driver::ZeMemory;
use crate::queue::Chain;
use rur_adapter_common::lock;
use std::ops::Range;
use ur_api::sys::MapFlags;
use ur_api::{Result, error};

pub struct Mapping {
    address: usize,
    /// In the whole buffer.
    bytes: Range<usize>,
    copies_back: bool,
    _memory: Option<ZeMemory>,
}

impl Mem {
    #[allow(unsafe_code)]
    pub fn map(&self, chain: &mut Chain, flags: MapFlags, bytes: Range<usize>) -> Result<usize> {
        let storage = &self.storage;
        let (start, size) = (self.offset + bytes.start, bytes.len());
        let is_copy = !storage.is_on_host || storage.host.is_some();
        let (address, memory) = match storage.host {
            None if !is_copy => (self.locate(chain, Access::Write)? + bytes.start, None),
            Some(host) => (host + start, None),
            None => storage.context.own_memory(None, size).map(|it| (it.address(), Some(it)))?,
        };
        let mapping = Mapping {
            address,
            bytes: start..start + size,
            copies_back: is_copy && flags != MapFlags::READ,
            _memory: memory,
        };
        let reads =
            flags.contains(MapFlags::READ) || !flags.contains(MapFlags::WRITE_INVALIDATE_REGION);
        if is_copy && reads {
            let source = self.locate(chain, Access::Read)? + bytes.start;
            // SAFETY: the range is in the buffer, and the mapping's memory is retired or the application's.
            unsafe { chain.copy_bytes(source, address, size) }?;
        }
        lock(&storage.mappings).push(mapping);
        Ok(address)
    }

    #[allow(unsafe_code)]
    pub fn unmap(&self, chain: &mut Chain, address: usize) -> Result<()> {
        let storage = &self.storage;
        let mut mappings = lock(&storage.mappings);
        let index = mappings.iter().position(|mapping| mapping.address == address);
        let index = index
            .ok_or_else(|| error!(INVALID_VALUE, "{address:#x} is no mapping of this buffer"))?;
        let Mapping { bytes, copies_back, .. } = &mappings[index];
        if *copies_back {
            let whole = self.locate(chain, Access::Write)? - self.offset;
            // SAFETY: as in `map`.
            unsafe { chain.copy_bytes(address, whole + bytes.start, bytes.len()) }?;
        }
        storage.context.retire(mappings.remove(index));
        Ok(())
    }
}
