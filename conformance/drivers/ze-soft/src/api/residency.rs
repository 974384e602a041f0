//! Which memory a device has mapped when a kernel runs.
//!
//! As in Intel's driver, a command gets the memory that it names. Indirect access adds the host's
//! and that of the kernel's own card. All else, such as a peer's memory, must have been made resident.

use std::sync::atomic::Ordering::SeqCst;

use super::prelude::*;
use super::{Access, Allocation, Argument, Image, check_same_context, containing, memory_at};
use crate::control::note_violation;

/// How much of an argument's memory is searched for addresses.
const SEARCHED_BYTES: usize = 64;

/// What a launch can reach without naming it.
pub struct Reach {
    device: Ref<Device>,
    indirect_access: ze_kernel_indirect_access_flags_t,
}

fn allocations_in(bytes: &[u8]) -> Vec<Ref<Allocation>> {
    let words = bytes.as_chunks().0.iter().map(|word| usize::from_ne_bytes(*word));
    words.filter_map(|word| containing(Address(word))).collect()
}

impl Reach {
    pub fn new(list: &CommandList, indirect_access: ze_kernel_indirect_access_flags_t) -> Self {
        Self { device: list.device.clone(), indirect_access }
    }

    /// Nothing shows what a kernel touches, so each address that it is handed counts as used: those
    /// in its values, and those of other cards at the start of its arguments' memory.
    pub fn check(&self, arguments: &[Argument]) {
        let (mut named, mut handed) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                Argument::Value(bytes) => handed.extend(allocations_in(bytes)),
                Argument::Pointer(address) => {
                    let Some(memory) = containing(Address(*address)) else { continue };
                    if config().cards.len() > 1 {
                        let length = SEARCHED_BYTES.min(memory.end() - address);
                        // SAFETY: the bytes are in the allocation, and no other command runs.
                        let bytes = unsafe { std::slice::from_raw_parts(*address as _, length) };
                        handed
                            .extend(allocations_in(bytes).into_iter().filter(|it| self.is_far(it)));
                    }
                    named.push(memory);
                }
                _ => {}
            }
        }
        handed.retain(|memory| !named.iter().any(|it| it.is(memory)) && !self.has_mapped(memory));
        if let Some(memory) = handed.first() {
            let start = memory.storage.base;
            note_violation(format!("a kernel has an address in {start:#x}, which is not resident"));
        }
    }

    fn is_far(&self, memory: &Allocation) -> bool {
        let owner = memory.device.as_ref().filter(|_| memory.kind == ZE_MEMORY_TYPE_DEVICE);
        owner.is_some_and(|owner| !owner.shares_card_with(&self.device))
    }

    fn has_mapped(&self, memory: &Allocation) -> bool {
        let flag = match memory.kind {
            ZE_MEMORY_TYPE_HOST => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
            ZE_MEMORY_TYPE_DEVICE => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            _ => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
        };
        (self.indirect_access & flag != 0 && !self.is_far(memory))
            || lock(&memory.resident_on).iter().any(|it| it.shares_card_with(&self.device))
    }
}

fn set_memory_residency(
    context: &Ref<Context>,
    device: Ref<Device>,
    (address, size): (Address, usize),
    is_resident: bool,
) -> Result {
    context.check_has(&device)?;
    let known = !memory_at(context, &device, address, size, Access::Point)?.is_empty();
    ensure!(known, ZE_RESULT_ERROR_INVALID_ARGUMENT, "{:#x} is not the driver's memory", address.0);
    // Virtual memory is always resident.
    if let Some(memory) = containing(address) {
        let mut resident_on = lock(&memory.resident_on);
        resident_on.retain(|it| !it.is(&device));
        resident_on.extend(is_resident.then_some(device));
    }
    Ok(())
}

pub fn zeContextMakeMemoryResident(
    context: Ref<Context>,
    device: Ref<Device>,
    address: Address,
    size: usize,
) -> Result {
    set_memory_residency(&context, device, (address, size), true)
}

pub fn zeContextEvictMemory(
    context: Ref<Context>,
    device: Ref<Device>,
    address: Address,
    size: usize,
) -> Result {
    set_memory_residency(&context, device, (address, size), false)
}

fn set_image_residency(
    context: &Ref<Context>,
    device: &Device,
    image: &Image,
    is_resident: bool,
) -> Result {
    context.check_has(device)?;
    check_same_context(context, &image.context, "image")?;
    image.bindless.iter().for_each(|it| it.is_resident.store(is_resident, SeqCst));
    Ok(())
}

pub fn zeContextMakeImageResident(
    context: Ref<Context>,
    device: Ref<Device>,
    image: Ref<Image>,
) -> Result {
    set_image_residency(&context, &device, &image, true)
}

pub fn zeContextEvictImage(
    context: Ref<Context>,
    device: Ref<Device>,
    image: Ref<Image>,
) -> Result {
    set_image_residency(&context, &device, &image, false)
}
