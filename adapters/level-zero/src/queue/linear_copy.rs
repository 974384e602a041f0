//! A copy of consecutive bytes, in a form that the driver queues and does not wait in.
//!
//! These are the remedies for [`Quirk::CpuCopies`] and [`Quirk::StagedCopies`].

use super::Chain;
use crate::driver::Append;
use crate::quirks::Quirk;
use ur_api::Result;
use ur_api::sys::UsmType;
use ze_sys::ze_event_handle_t;

/// The most bytes that Intel's driver ever copies on the CPU.
const MOST_ON_CPU: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum CopyForm {
    Plain,
    /// A region of one row, which the CPU never copies.
    Region,
    /// With a wait list, which is never staged. The event is set for good.
    After(ze_event_handle_t),
}

impl CopyForm {
    /// # Safety
    /// Both ranges must be valid, and in the device's reach, until the command ends.
    #[allow(unsafe_code)]
    pub unsafe fn append(self, it: Append, src: usize, dst: usize, size: usize) -> Result<()> {
        let width = size as u32;
        // SAFETY: the caller's promise, and the event lasts as long as the context.
        unsafe {
            match self {
                Self::Plain => it.copy(src, dst, size),
                Self::Region => {
                    it.copy_region((src, width, width), (dst, width, width), [width, 1, 1])
                }
                Self::After(event) => it.copy_with_wait_list(src, dst, size, event),
            }
        }
    }
}

fn most_on_cpu(direction: [UsmType; 2]) -> usize {
    match direction {
        [UsmType::UNKNOWN, UsmType::DEVICE] => MOST_ON_CPU,
        [UsmType::DEVICE, UsmType::UNKNOWN] => 1 << 10,
        [UsmType::HOST, UsmType::DEVICE] => 50 << 10,
        [UsmType::DEVICE, UsmType::HOST] => 128,
        _ => 0,
    }
}

impl Chain<'_> {
    /// The form for the next command. With nothing to wait for, the driver's own way is the faster.
    #[inline]
    pub(super) fn copy_form(&self, src: usize, dst: usize, size: usize) -> Result<CopyForm> {
        let has = |quirk| self.device.platform.has_quirk(quirk);
        let (on_cpu, stages) =
            (size <= MOST_ON_CPU && has(Quirk::CpuCopies), has(Quirk::StagedCopies));
        if !on_cpu && !stages || self.is_recording() {
            return Ok(CopyForm::Plain);
        }
        let direction = [self.context.owner(src)?.0, self.context.owner(dst)?.0];
        if on_cpu && size <= most_on_cpu(direction) && !self.has_nothing_to_wait_for() {
            return Ok(CopyForm::Region);
        }
        let is_harmed = match direction.map(|kind| stages && kind == UsmType::UNKNOWN) {
            [true, false] => !self.has_nothing_to_wait_for(),
            // A staged download also waits for other queues' work in the ring.
            [false, true] => true,
            _ => false,
        };
        Ok(match is_harmed {
            true => CopyForm::After(self.context.gates.open_one(self.context)?),
            false => CopyForm::Plain,
        })
    }
}
