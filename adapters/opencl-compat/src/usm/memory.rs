//! What the driver gives for each kind of allocation.
//!
//! Device memory is a buffer whose address a kernel has told. NVIDIA's driver never moves one that
//! only one card uses, and makes it a thousand times faster than a large block of SVM, which has a
//! shadow on the host.

use super::Service;
use crate::driver::{Argument, Buffer, Device, Handle, Owned, Pinned, Range, Result, Svm};
use crate::platform::HostMemory;
use opencl_sys::*;

pub enum Memory {
    Device {
        buffer: Owned<Buffer>,
        address: usize,
        /// The buffer's storage on a CPU.
        svm: Option<Svm>,
    },
    Svm(Svm),
    Pinned(Pinned),
    /// A program-scope variable, which is the driver's.
    Variable(usize),
}

impl Memory {
    pub fn on_device(service: &Service, device: &Device, size: usize) -> Result<Self> {
        // A kernel would have to wait for a free core there.
        if device.is_cpu()? {
            let svm = Svm::new(&service.context, CL_MEM_READ_WRITE, size)?;
            return Ok(Self::Device {
                buffer: svm.buffer()?,
                address: svm.address,
                svm: Some(svm),
            });
        }
        let mut address = 0usize;
        let buffer = Buffer::new(&service.context, size.max(size_of_val(&address)))?;
        let (kernel, queue) = (service.kernel("write_own_address")?, service.queue(device)?);
        kernel.set(0, &Argument::of(buffer.id()))?;
        kernel.launch(&queue, Range { offset: None, global: &[1], local: None }, &[], false)?;
        buffer.read(&queue, 0, bytemuck::bytes_of_mut(&mut address))?;
        Ok(Self::Device { buffer, address, svm: None })
    }

    pub fn on_host(
        service: &Service,
        device: &Device,
        kind: HostMemory,
        size: usize,
    ) -> Result<Self> {
        if kind == HostMemory::Pinned {
            return Pinned::new(&*service.queue(device)?, size).map(Self::Pinned);
        }
        let has_atomics = device.number(CL_DEVICE_SVM_CAPABILITIES)? & CL_DEVICE_SVM_ATOMICS != 0;
        let atomics = if has_atomics { CL_MEM_SVM_ATOMICS } else { 0 };
        let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | atomics;
        Svm::new(&service.context, flags, size).map(Self::Svm)
    }

    /// Those of host memory.
    pub fn bytes(&mut self) -> Option<&mut [u8]> {
        match self {
            Self::Svm(svm) => Some(svm.bytes()),
            Self::Pinned(pinned) => Some(pinned.bytes()),
            Self::Device { .. } | Self::Variable(_) => None,
        }
    }

    pub fn address(&self) -> usize {
        match self {
            Self::Device { address, .. } | Self::Variable(address) => *address,
            Self::Svm(svm) => svm.address,
            Self::Pinned(pinned) => pinned.address,
        }
    }
}
