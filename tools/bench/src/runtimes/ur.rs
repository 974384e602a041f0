//! The cases' calls through UR's C ABI, for rur and for Intel's runtime alike.

use super::target::*;
use crate::runtime;
use crate::sides::Side;
use anyhow::Result;
use std::ptr::{from_ref, null, null_mut};
use ur_api::sys::*;

pub struct Ur {
    ur: Table,
    device: DeviceHandle,
    context: ContextHandle,
    program: ProgramHandle,
}

impl Target for Ur {
    fn start(side: Side) -> Result<Self> {
        let ur = runtime::open(&side.loader()?)?;
        let (_, device) = runtime::first_device(&ur, Backend::OPENCL)?;
        Ok(Self { ur, device, context: ContextHandle::NULL, program: ProgramHandle::NULL })
    }

    fn prepare(&mut self) -> Result<()> {
        let (ur, il, length) = (&self.ur, SPIRV.as_ptr().cast(), SPIRV.len());
        // SAFETY: as in `start`.
        unsafe {
            call!(ur, urContextCreate(1, &self.device, null(), &mut self.context));
            let (query, mut versions) = (DeviceInfo::IL_VERSION, 0);
            call!(ur, urDeviceGetInfo(self.device, query, 0, null_mut(), &mut versions));
            if versions > 1 {
                call!(
                    ur,
                    urProgramCreateWithIL(self.context, il, length, null(), &mut self.program)
                );
            } else {
                // As a C program must, on a device that takes no SPIR-V.
                let mut native = 0;
                call!(ur, urContextGetNativeHandle(self.context, &mut native));
                let source = super::bare::program_from_source(native as Raw)? as usize;
                call!(
                    ur,
                    urProgramCreateWithNativeHandle(
                        source,
                        self.context,
                        null(),
                        &mut self.program
                    )
                );
            }
            call!(ur, urProgramBuild(self.context, self.program, null()));
        }
        Ok(())
    }

    fn stream(&self) -> Result<Stream> {
        let (mut queue, mut kernel) = (QueueHandle::NULL, KernelHandle::NULL);
        // SAFETY: the handles are live, and both outputs are given.
        unsafe {
            call!(self.ur, urQueueCreate(self.context, self.device, null(), &mut queue));
            call!(self.ur, urKernelCreate(self.program, KERNEL.as_ptr(), &mut kernel));
        }
        Ok(Stream { queue: queue.0, kernel: kernel.0 })
    }

    unsafe fn close(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.ur, urKernelRelease(KernelHandle(stream.kernel)));
            call!(self.ur, urQueueRelease(QueueHandle(stream.queue)));
        }
        Ok(())
    }

    unsafe fn take_native(&self, stream: Stream) -> Result<()> {
        let (queue, mut native) = (QueueHandle(stream.queue), 0);
        // SAFETY: the caller's promise, and the output is given.
        unsafe {
            call!(self.ur, urContextGetNativeHandle(self.context, &mut native));
            call!(self.ur, urQueueGetNativeHandle(queue, null_mut(), &mut native));
        }
        Ok(())
    }

    #[inline]
    fn name(&self, room: &mut [u8]) -> Result<()> {
        let (size, to) = (room.len(), room.as_mut_ptr().cast());
        // SAFETY: `to` has `size` bytes.
        unsafe {
            call!(self.ur, urDeviceGetInfo(self.device, DeviceInfo::NAME, size, to, null_mut()))
        };
        Ok(())
    }

    #[inline]
    fn has_device_usm(&self) -> Result<bool> {
        let (mut flags, query) = (0u32, DeviceInfo::USM_DEVICE_SUPPORT);
        let to = (&raw mut flags).cast();
        // SAFETY: the answer has four bytes.
        unsafe { call!(self.ur, urDeviceGetInfo(self.device, query, 4, to, null_mut())) };
        Ok(flags != 0)
    }

    #[inline]
    fn is_device_memory(&self, pointer: Raw) -> Result<bool> {
        let (mut kind, query) = (UsmType::UNKNOWN, UsmAllocInfo::TYPE);
        let to = (&raw mut kind).cast();
        // SAFETY: the answer has four bytes, and the pointer is only looked up.
        unsafe {
            call!(self.ur, urUSMGetMemAllocInfo(self.context, pointer, query, 4, to, null_mut()))
        };
        Ok(kind == UsmType::DEVICE)
    }

    #[inline]
    fn allocate(&self, size: usize) -> Result<Raw> {
        let (mut memory, pool) = (null_mut(), UsmPoolHandle::NULL);
        // SAFETY: the handles are live, and the output is given.
        unsafe {
            call!(
                self.ur,
                urUSMDeviceAlloc(self.context, self.device, null(), pool, size, &mut memory)
            );
        }
        Ok(memory)
    }

    #[inline]
    unsafe fn free(&self, memory: Raw) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.ur, urUSMFree(self.context, memory)) };
        Ok(())
    }

    unsafe fn fill(&self, stream: Stream, to: Raw, pattern: &[u8], size: usize) -> Result<()> {
        let (queue, length, bytes) =
            (QueueHandle(stream.queue), pattern.len(), pattern.as_ptr().cast());
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.ur, urEnqueueUSMFill(queue, to, length, bytes, size, 0, null(), null_mut()))
        };
        Ok(())
    }

    unsafe fn copy_rows(&self, stream: Stream, to: Raw, from: Raw, rows: Rows) -> Result<()> {
        let (queue, Rows { pitch, width, height }) = (QueueHandle(stream.queue), rows);
        // SAFETY: the caller's promise.
        unsafe {
            #[rustfmt::skip]
            call!(self.ur, urEnqueueUSMMemcpy2D(
                queue, Bool::FALSE, to, pitch, from, pitch, width, height, 0, null(), null_mut()));
        }
        Ok(())
    }

    unsafe fn copy(&self, stream: Stream, to: Raw, from: Raw, size: usize) -> Result<()> {
        let (queue, blocks) = (QueueHandle(stream.queue), Bool::FALSE);
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.ur, urEnqueueUSMMemcpy(queue, blocks, to, from, size, 0, null(), null_mut()))
        };
        Ok(())
    }

    unsafe fn read(&self, stream: Stream, from: Raw, to: &mut [u8]) -> Result<()> {
        let (queue, size, to) = (QueueHandle(stream.queue), to.len(), to.as_mut_ptr().cast());
        // SAFETY: the caller's promise, and the copy ends before `to` is given back.
        unsafe {
            call!(
                self.ur,
                urEnqueueUSMMemcpy(queue, Bool::TRUE, to, from, size, 0, null(), null_mut())
            );
        }
        Ok(())
    }

    #[inline]
    unsafe fn launch(&self, stream: Stream, launch: &Launch) -> Result<()> {
        let pointer = |pointer: Raw| (ExpKernelArgType::POINTER, 8, ExpKernelArgValue { pointer });
        let value = |it: &u32| {
            (ExpKernelArgType::VALUE, 4, ExpKernelArgValue { value: from_ref(it).cast() })
        };
        let args = [
            pointer(launch.out),
            pointer(launch.input),
            value(&launch.factor),
            value(&launch.addend),
        ];
        let args: [_; 4] = std::array::from_fn(|at| {
            let (r#type, size, value) = args[at];
            ExpKernelArgProperties { r#type, index: at as u32, size, value, ..Default::default() }
        });
        let (queue, kernel) = (QueueHandle(stream.queue), KernelHandle(stream.kernel));
        let (count, after) = (launch.after.len() as u32, or_null(launch.after).cast());
        // SAFETY: the caller's promise, and these are the kernel's arguments.
        unsafe {
            #[rustfmt::skip]
            call!(self.ur, urEnqueueKernelLaunchWithArgsExp(
                queue, kernel, 1, null(), &1, null(), 4, args.as_ptr(), null(), count, after,
                launch.event.cast()));
        }
        Ok(())
    }

    unsafe fn release_event(&self, event: Raw) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.ur, urEventRelease(EventHandle(event))) };
        Ok(())
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.ur, urQueueFinish(QueueHandle(stream.queue))) };
        Ok(())
    }
}
