//! The commands of a command list.

use super::{ZeDevice, ZeKernel};
use smallvec::SmallVec;
use std::ffi::c_void;
use ur_api::Result;
use ze_sys::*;

/// The next command of a list, with its events. Only [`super::ZeCommandList::append`] makes one.
pub struct Append<'a> {
    pub(super) list: ze_command_list_handle_t,
    pub(super) signal: ze_event_handle_t,
    /// Some loaders rewrite the handles of an array.
    pub(super) after: &'a mut [ze_event_handle_t],
    /// Where the calls of a command that is held back go, in place of the driver.
    pub(super) held: Option<&'a mut Vec<Later>>,
}

/// A call of the driver that is made later.
pub struct Later(Box<dyn Fn(Append) -> Result<()>>);

// SAFETY: the promise to `Append::issue`.
unsafe impl Send for Later {}

impl Later {
    pub fn call(&self, append: Append) -> Result<()> {
        (self.0)(append)
    }
}

/// Calls a `zeCommandListAppend*` function, given without the list and the events of `$append`.
/// The call may be made later, so its arguments cannot borrow.
macro_rules! append {
    ($append:ident, $name:ident($($arg:expr),* $(,)?)) => {
        $append.issue(move |it| {
            let count = it.after.len() as u32;
            let after = if count == 0 { std::ptr::null_mut() } else { it.after.as_mut_ptr() };
            call!($name(it.list, $($arg,)* it.signal, count, after))
        })
    };
}

impl<'a> Append<'a> {
    /// For a command that is held back. Its list and its events come with [`Later::call`].
    pub fn holding(calls: &'a mut Vec<Later>) -> Self {
        let (list, signal) = Default::default();
        Self { list, signal, after: &mut [], held: Some(calls) }
    }

    /// Runs `call` with the driver's list, now or when the command's turn comes.
    ///
    /// # Safety
    /// It must be sound to call `call`, and to drop it, on any thread until the command has ended.
    #[inline]
    pub unsafe fn issue(self, call: impl Fn(Append) -> Result<()> + 'static) -> Result<()> {
        match self.held {
            Some(calls) => calls.push(Later(Box::new(call))),
            None => call(self)?,
        }
        Ok(())
    }

    /// For a call that takes no events.
    fn without_events(&mut self) -> Append<'_> {
        let (list, signal) = (self.list, ze_event_handle_t::NULL);
        Append { list, signal, after: &mut [], held: self.held.as_deref_mut() }
    }

    /// A command that does nothing but wait and signal.
    pub fn barrier(self) -> Result<()> {
        // SAFETY: whoever has made `self` vouches for the list and the events.
        unsafe { append!(self, zeCommandListAppendBarrier()) }
    }

    /// Only a barrier with no wait list is sure to wait for all earlier commands of its list.
    pub fn barrier_after_all(self) -> Result<()> {
        Append { after: &mut [], ..self }.barrier()
    }

    /// # Safety
    /// Both ranges must be valid until the command ends.
    pub unsafe fn copy(self, src: usize, dst: usize, size: usize) -> Result<()> {
        let (src, dst) = (src as *const c_void, dst as *mut c_void);
        // SAFETY: the caller's promise.
        unsafe { append!(self, zeCommandListAppendMemoryCopy(dst, src, size)) }
    }

    /// A copy that waits for `event` if it has nothing else to wait for.
    ///
    /// # Safety
    /// As for [`Self::copy`], and the event must live until the command ends.
    pub unsafe fn copy_with_wait_list(
        self,
        src: usize,
        dst: usize,
        size: usize,
        event: ze_event_handle_t,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.issue(move |it| match it.after.is_empty() {
                true => Append { after: &mut [event], ..it }.copy(src, dst, size),
                false => it.copy(src, dst, size),
            })
        }
    }

    /// Each side is an address, a row pitch and a slice pitch.
    ///
    /// # Safety
    /// Both regions must be valid until the command ends.
    pub unsafe fn copy_region(
        self,
        (src, src_row, src_slice): (usize, u32, u32),
        (dst, dst_row, dst_slice): (usize, u32, u32),
        [width, height, depth]: [u32; 3],
    ) -> Result<()> {
        let (src, dst) = (src as *const c_void, dst as *mut c_void);
        let all = ze_copy_region_t { width, height, depth, ..Default::default() };
        // SAFETY: the caller's promise.
        unsafe {
            append!(
                self,
                zeCommandListAppendMemoryCopyRegion(
                    dst, &all, dst_row, dst_slice, src, &all, src_row, src_slice
                )
            )
        }
    }

    /// # Safety
    /// The range must be valid until the command ends.
    pub unsafe fn fill(self, dst: usize, pattern: &[u8], size: usize) -> Result<()> {
        let (dst, bytes) = (dst as *mut c_void, SmallVec::<[u8; 128]>::from_slice(pattern));
        // SAFETY: the caller's promise; the driver copies the pattern.
        unsafe {
            append!(
                self,
                zeCommandListAppendMemoryFill(dst, bytes.as_ptr().cast(), bytes.len(), size)
            )
        }
    }

    /// It takes no events.
    ///
    /// # Safety
    /// The range must be shared memory until the command ends.
    pub unsafe fn prefetch(&mut self, memory: *const c_void, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.without_events()
                .issue(move |it| call!(zeCommandListAppendMemoryPrefetch(it.list, memory, size)))
        }
    }

    /// It takes no events.
    ///
    /// # Safety
    /// As for [`Self::prefetch`].
    pub unsafe fn advise(
        &mut self,
        device: ZeDevice,
        memory: *const c_void,
        size: usize,
        advice: ze_memory_advice_t,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.without_events().issue(move |it| {
                call!(zeCommandListAppendMemAdvise(it.list, device.0, memory, size, advice))
            })
        }
    }

    /// # Safety
    /// The region must be in the image. Both that and the memory must be valid until the command ends.
    pub unsafe fn read_image(
        self,
        src: ze_image_handle_t,
        &region: &ze_image_region_t,
        dst: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { append!(self, zeCommandListAppendImageCopyToMemory(dst as *mut _, src, &region)) }
    }

    /// # Safety
    /// As for [`Self::read_image`].
    pub unsafe fn write_image(
        self,
        src: usize,
        dst: ze_image_handle_t,
        &region: &ze_image_region_t,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            append!(self, zeCommandListAppendImageCopyFromMemory(dst, src as *const _, &region))
        }
    }

    /// # Safety
    /// The regions must be in the images, which must live until the command ends.
    pub unsafe fn copy_image(
        self,
        (src, &from): (ze_image_handle_t, &ze_image_region_t),
        (dst, &to): (ze_image_handle_t, &ze_image_region_t),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { append!(self, zeCommandListAppendImageCopyRegion(dst, src, &to, &from)) }
    }

    /// # Safety
    /// The kernel must be sound to run with its arguments, and live until the command ends.
    pub unsafe fn launch(
        self,
        kernel: &ZeKernel,
        &groups: &ze_group_count_t,
        is_cooperative: bool,
    ) -> Result<()> {
        assert!(self.held.is_none(), "a kernel's arguments may change before a later call");
        let kernel = kernel.raw();
        // SAFETY: the caller's promise.
        unsafe {
            // Intel's GPU driver refuses an ordinary launch of a kernel with a device-wide barrier.
            match is_cooperative {
                true => append!(self, zeCommandListAppendLaunchCooperativeKernel(kernel, &groups)),
                false => append!(self, zeCommandListAppendLaunchKernel(kernel, &groups)),
            }
        }
    }

    /// # Safety
    /// `list` must be a closed regular list that is past its previous run. It and all that it
    /// names must be valid until the command ends.
    pub unsafe fn run_list(self, list: ze_command_list_handle_t) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { append!(self, zeCommandListImmediateAppendCommandListsExp(1, &mut { list })) }
    }
}
