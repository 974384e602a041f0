//! Answers that are worked out once, and answers that are the same on every backend.

use crate::library::{all_loaded, is_sycl};
use std::borrow::Cow;
use std::sync::OnceLock;
use ur_api::query::QueryKey;
use ur_api::sys::{
    DeviceCommandBufferUpdateCapabilityFlags, DeviceInfo, KernelLaunchPropertiesFlags,
};
use ur_api::{Answer, Error, Result};

/// The answer to `USM_FILL2D_SUPPORT`, although the call works. Told yes, libsycl passes it a
/// width and a pitch in elements where it takes bytes, and the result is wrong. Told no, libsycl
/// uses a kernel of its own.
pub const OFFERS_FILL_2D: bool = false;

/// Keeps a device's answers. Failures are not kept, since the next attempt may work.
pub struct Facts(Box<[OnceLock<Answer>]>);

impl Default for Facts {
    fn default() -> Self {
        Self(DeviceInfo::ALL.iter().map(|_| OnceLock::new()).collect())
    }
}

impl Facts {
    #[inline(always)]
    pub fn known(&self, query: DeviceInfo) -> Option<&Answer> {
        self.0.get(query.index()?)?.get()
    }

    pub fn get_or_ask(
        &self,
        query: DeviceInfo,
        ask: impl FnOnce() -> Result<Answer>,
    ) -> Result<Cow<'_, Answer>> {
        if let Some(answer) = self.known(query) {
            return Ok(Cow::Borrowed(answer));
        }
        let (index, answer) = (query.index().ok_or_else(Error::unanswered)?, ask()?);
        Ok(match query {
            // These change while a program runs.
            DeviceInfo::AVAILABLE | DeviceInfo::GLOBAL_MEM_FREE => Cow::Owned(answer),
            _ => Cow::Borrowed(self.0[index].get_or_init(|| answer)),
        })
    }
}

/// The answer of a device that lacks a feature. An adapter asks this for what it does not answer
/// itself; a query that is no capability has no such answer.
pub fn lacking(query: DeviceInfo) -> Result<Answer> {
    use DeviceInfo as Info;
    Ok(match query {
        Info::ASYNC_BARRIER
        | Info::BINDLESS_IMAGES_1D_USM_SUPPORT_EXP
        | Info::BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
        | Info::BINDLESS_IMAGES_GATHER_SUPPORT_EXP
        | Info::BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP
        | Info::BINDLESS_IMAGES_SUPPORT_EXP
        | Info::BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP
        | Info::BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
        | Info::BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
        | Info::BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP
        | Info::BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP
        | Info::BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP
        | Info::BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
        | Info::BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP
        | Info::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP
        | Info::CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP
        | Info::CUBEMAP_SUPPORT_EXP
        | Info::DYNAMIC_LINK_SUPPORT_EXP
        | Info::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP
        | Info::EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP
        | Info::HOST_PIPE_READ_WRITE_SUPPORT
        | Info::IMAGE_ARRAY_SUPPORT_EXP
        | Info::IPC_MEMORY_SUPPORT_EXP
        | Info::IPC_PHYSICAL_MEMORY_SUPPORT_EXP
        | Info::KERNEL_SET_SPECIALIZATION_CONSTANTS
        | Info::LOW_POWER_EVENTS_SUPPORT_EXP
        | Info::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP
        | Info::MEM_CHANNEL_SUPPORT
        | Info::MIPMAP_ANISOTROPY_SUPPORT_EXP
        | Info::MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
        | Info::MIPMAP_SUPPORT_EXP
        | Info::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP
        | Info::USM_P2P_SUPPORT_EXP => false.into(),
        Info::COMMAND_BUFFER_SUPPORT_EXP | Info::COMMAND_BUFFER_EVENT_SUPPORT_EXP => true.into(),
        Info::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP => {
            DeviceCommandBufferUpdateCapabilityFlags::all().into()
        }
        // No driver needs a feature for these: rur makes them of ordinary commands.
        Info::DEVICE_WAIT_SUPPORT_EXP
        | Info::ENQUEUE_HOST_TASK_SUPPORT_EXP
        | Info::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP
        | Info::IPC_EVENT_SUPPORT_EXP
        | Info::PER_EVENT_PROFILING_SUPPORT_EXP
        | Info::REUSABLE_EVENTS_SUPPORT_EXP
        | Info::TIMESTAMP_RECORDING_SUPPORT_EXP => true.into(),
        // The call always works. libsycl asks only to choose a route for interop host tasks, and on
        // the one for yes it forgets to time them.
        Info::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP => {
            (!all_loaded().iter().any(|it| is_sycl(it))).into()
        }
        Info::KERNEL_LAUNCH_CAPABILITIES => KernelLaunchPropertiesFlags::COOPERATIVE.into(),
        // The limits of bindless images.
        Info::IMAGE_PITCH_ALIGN_EXP | Info::MIPMAP_MAX_ANISOTROPY_EXP => 0u32.into(),
        Info::MAX_IMAGE_LINEAR_WIDTH_EXP
        | Info::MAX_IMAGE_LINEAR_HEIGHT_EXP
        | Info::MAX_IMAGE_LINEAR_PITCH_EXP => 0usize.into(),
        _ => return Err(Error::unanswered()),
    })
}
