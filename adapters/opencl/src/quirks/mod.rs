//! Where drivers go wrong: one table, decided once for each device.
//!
//! A row has its evidence as its comment, and a test of its name in `tests/`. Code asks
//! [`Device::has`], and never for a driver's name. A remedy that costs nothing guards every driver,
//! and its row then tells only who is known to need it.
//!
//! The tests run on the three OpenCL rigs. Where one call shows the fault, the bare driver must
//! have it exactly where the row applies. No rig has NVIDIA's driver, whose rows were checked on an
//! H200.

mod compile_method;
pub mod downloads;
mod spares;
mod sub_buffers;
mod sub_group_size;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
mod waits;

use crate::Device;
use crate::device::TRANSLATED;
use crate::driver::Version;
use opencl_sys::{CL_DRIVER_VERSION, CL_INVALID_OPERATION};
use std::sync::OnceLock;
use ur_api::Result;
use ur_api::sys::DeviceType;

pub use compile_method::prepare_compiler;
pub use spares::{SpareQueues, keep_spare_context, take_spare_context, take_spare_queues};
pub use sub_buffers::SubBufferGuard;
pub use sub_group_size::required_sub_group_size;
pub use waits::{
    Company, Completion, note_another_submitter, note_native_waiters, note_submitter, status_of,
};

macro_rules! table {
    ($($(#[$evidence:meta])* $name:ident: $summary:literal, |$device:ident| $applies:expr;)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Quirk {
            $($(#[$evidence])* $name,)*
        }

        impl Quirk {
            const ALL: &[Self] = &[$(Self::$name),*];

            fn summary(self) -> &'static str {
                match self {
                    $(Self::$name => $summary,)*
                }
            }

            fn applies(self, device: &Device) -> Result<bool> {
                Ok(match self {
                    $(Self::$name => { let $device = device; $applies })*
                })
            }
        }
    };
}

table! {
    /// PoCL 7.1 lists every number from 0 to 4,095, and dpnp divides by the first.
    OddSubGroupSizes: "lists impossible sub-group sizes; rur leaves them out",
        |it| !it.listed_sub_group_sizes()?.iter().all(is_sub_group_size);

    /// PoCL's default method copies the code after each barrier that a branch may skip, and 7.1
    /// takes a minute over some of dpnp's reductions. 3.1 does not know the other method.
    SlowCompileMethod: "compiles barriers slowly; rur sets POCL_WORK_GROUP_METHOD=cbs unless it is set",
        |it| it.is_cpu_of(Maker::Pocl) && it.driver_release()? >= 7;

    /// PoCL 7.1 lists the extension and refuses its query for a kernel, which ends a dpctl program.
    NoRequiredSubGroupSize: "does not tell a kernel's required sub-group size; rur reads it from the code",
        |it| it.platform.maker == Maker::Pocl && it.extensions.has("cl_intel_required_subgroup_size");

    /// A thread that waits on an out-of-order queue of Intel's CPU driver helps with its work, and
    /// may sleep for ever if another thread waits in the driver too, on any queue. On a busy machine a
    /// plain OpenCL program of two threads hangs within 20,000 waits. It did not in a million with
    /// one waiter at a time, or with in-order queues alone.
    LostWaiters: "may lose a thread that waits on an out-of-order queue beside another; rur lets one wait in it",
        |it| it.is_cpu_of(Maker::Intel);

    /// If an out-of-order queue of Intel's CPU driver is released just after its last command, the
    /// worker of that command may drop it, and then crash or wait for itself for ever. `clFinish`
    /// prevents that only for one thread on a whole device. Plain OpenCL programs with slowed
    /// workers failed in spite of it on a sub-device, and with four threads on their own queues.
    LostWorkers: "may lose a worker at the release of an out-of-order queue; rur uses the queue again",
        |it| it.is_cpu_of(Maker::Intel);

    /// Intel's CPU driver copies a pattern of several bytes one at a time, which is 20 times
    /// slower than a kernel.
    SlowFill: "fills slowly; rur fills large buffers itself",
        |it| it.is_cpu_of(Maker::Intel);

    /// NVIDIA's driver 580 and PoCL 3.1 refuse `clGetDeviceAndHostTimer`, as OpenCL 3.0 allows.
    NoTimer: "has no timer that the host can read",
        |it| it.version < Version(2, 1) || match it.read_timers() {
            Err(error) if error.driver_code() == CL_INVALID_OPERATION => true,
            other => other.map(|_| false)?,
        };

    /// NVIDIA's driver 580 spends a microsecond of each launch on each pointer of
    /// `CL_KERNEL_EXEC_INFO_SVM_PTRS`. Its kernels reach all SVM of their card without that list.
    SlowSvmLists: "launches slowly with a list of SVM, and needs none; rur gives none",
        |it| it.platform.maker == Maker::Nvidia;

    /// On NVIDIA's driver 580, all times of a barrier, and of a marker with a wait list, are zero. On
    /// Intel's CPU driver, the time at which any marker was queued is.
    UntimedMarkers: "gives markers and barriers no times; rur times a tiny fill",
        |it| it.platform.maker == Maker::Nvidia || it.is_cpu_of(Maker::Intel);

    /// Out of order, a marker of PoCL's waits for all earlier commands, whatever its wait list. So it
    /// holds up unrelated work, and 1,000 pending ones take 15 s to enqueue.
    MarkersWaitForAll: "lets each marker wait for all earlier work; rur enqueues a tiny fill",
        |it| it.platform.maker == Maker::Pocl;

    /// PoCL 3.1 crashes in `clEnqueueCopyBufferRect` with a sub-buffer.
    SubBuffersInRectCopies: "dies on a sub-buffer in a rectangular copy; rur passes the whole buffer",
        |it| it.platform.maker == Maker::Pocl && it.driver_release()? < 7;

    /// PoCL 7.1 aborts if a buffer that has had a sub-buffer is released under a command: it frees the
    /// sub-buffers that it has made itself before the command lets go of them.
    DanglingSubBuffers: "reads a sub-buffer after its release; rur keeps the buffer alive for its commands",
        |it| it.platform.maker == Maker::Pocl && it.driver_release()? >= 7;

    /// Once a parameter has had SVM, NVIDIA's driver 580 takes a buffer or null for it and then
    /// refuses the launch with `CL_INVALID_KERNEL_ARGS`. A clone of the kernel does so too.
    StickySvmArguments: "refuses a buffer or null where a kernel has had SVM; rur uses another kernel",
        |it| it.platform.maker == Maker::Nvidia;

    /// NVIDIA's driver 580 reads the source of a small upload from ordinary memory before the
    /// commands that it follows have ended. A plain OpenCL program that reads a buffer and then writes
    /// the same 64 bytes to another gets the old bytes. Only a user event holds the upload back.
    EarlyUploads: "uploads ordinary memory before an earlier download to it has ended; rur waits on the host",
        |it| it.platform.maker == Maker::Nvidia;

    /// A queue of PoCL 3.1 does not keep its sub-device, which a worker still reads in
    /// `clReleaseEvent` after the queue has finished. One run in 23 crashed there.
    UnheldSubDevices: "reads a sub-device after its release; rur never releases one",
        |it| it.is_cpu_of(Maker::Pocl);

    /// PoCL 7.1 runs a command buffer by copying and enqueueing each command. For 100 small kernels
    /// that took a tenth longer than enqueueing them.
    SlowCommandBuffers: "runs its command buffers slowly; rur replays their commands",
        |it| it.is_cpu_of(Maker::Pocl) && it.extensions.has("cl_khr_command_buffer");

    /// On an out-of-order queue of Intel's CPU driver, a SYCL graph of 100 small kernels took 0.8 ms as
    /// a command buffer and 0.5 ms as a replay, in processes that took turns. In half of those,
    /// the command buffer was also slower than submitting the kernels.
    SlowUnorderedCommandBuffers: "runs command buffers slowly out of order; rur replays their commands there",
        |it| it.is_cpu_of(Maker::Intel) && it.extensions.has("cl_khr_command_buffer");

    /// The blocking free of PoCL 7.1 waits for each queue's last event, even while another thread is
    /// still making that. With six threads that launch and free, 2 of 357 runs crashed there.
    RacyBlockingFree: "may crash in a blocking free beside another thread's command; rur holds its own commands back",
        |it| it.is_cpu_of(Maker::Pocl) && it.extensions.has("cl_intel_unified_shared_memory");

    /// Intel's CPU driver compiles each program anew in each process, which takes 50 ms for a small
    /// kernel where its binary loads in 1. Its GPU driver has had a cache since 2024 at the latest. The
    /// binary of a program that rur's layer translates is only the SPIR-V.
    NoProgramCache: "keeps no built programs; rur keeps them in its own cache",
        |it| !it.extensions.has(TRANSLATED) && it.spirv()?.is_some()
            && it.platform.maker == Maker::Intel
            && (it.kind == DeviceType::CPU || it.kind == DeviceType::GPU && it.driver_release()? < 24);

    // The remedies for the rest guard every driver.

    /// Out of order, markers pass a barrier on Intel's CPU driver, and on PoCL a barrier with a wait
    /// list lifts an earlier one.
    LeakyBarriers: "lets commands pass a barrier; rur makes them wait for it",
        |it| it.is_cpu_of(Maker::Intel) || it.platform.maker == Maker::Pocl;

    /// PoCL 3.1 gives a native kernel the whole's address for a sub-buffer, and 7.1 crashes.
    SubBuffersInNativeKernels: "gives native kernels wrong sub-buffers; rur passes them no buffer",
        |it| it.is_cpu_of(Maker::Pocl);

    /// PoCL 7.1 passes an address inside an allocation to `free`, which ends the process.
    FreesInteriorAddresses: "dies on a free inside an allocation; rur refuses that first",
        |it| it.is_cpu_of(Maker::Pocl) && it.extensions.has("cl_intel_unified_shared_memory");

    /// Intel's CPU driver refuses `CL_MEM_ALLOC_INITIAL_PLACEMENT_*_INTEL`, which are only hints.
    RefusesPlacementHints: "refuses hints about placement; rur then allocates without them",
        |it| it.is_cpu_of(Maker::Intel) && it.extensions.has("cl_intel_unified_shared_memory");

    /// The blocking free of Intel's CPU driver waits only for commands that it saw name the memory.
    HastyBlockingFree: "frees memory that queued work may use; rur keeps it until the work has ended",
        |it| it.is_cpu_of(Maker::Intel) && it.extensions.has("cl_intel_unified_shared_memory");

    /// Intel's CPU driver takes `CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL`, and then refuses the launch.
    ListsNeedIndirectAccess: "refuses a launch with a list of USM; rur allows all indirect access then",
        |it| it.is_cpu_of(Maker::Intel) && it.extensions.has("cl_intel_unified_shared_memory");

    /// Intel's CPU driver crashes in `clSetKernelArg` on the index 0xffffffff, and refuses others.
    UncheckedArgumentIndex: "dies on the largest argument index; rur refuses that first",
        |it| it.is_cpu_of(Maker::Intel);

    /// PoCL 3.1 aborts in `clSetProgramSpecializationConstant`.
    AbortsOnConstants: "dies on a specialization constant; rur refuses that first",
        |it| it.platform.maker == Maker::Pocl && it.spirv()?.is_none();

    /// PoCL 3.1 crashes in `clBuildProgram` on a linked program, which OpenCL says to refuse.
    DiesOnLinkedBuilds: "dies on a build of a linked program; rur refuses that first",
        |it| it.platform.maker == Maker::Pocl && it.spirv()?.is_none();

    /// PoCL keeps one state for all devices, and a launch on one that has lost its code ends the
    /// process.
    OneBuildForAllDevices: "drops other devices' code in a build for one; rur then builds for all",
        |it| it.platform.maker == Maker::Pocl;

    /// For a command that has failed, PoCL 7.1 and NVIDIA's driver 580 call back as for one that is
    /// complete, and PoCL 3.1 never.
    UntoldFailures: "tells no callback of a failure; rur asks the event",
        |it| matches!(it.platform.maker, Maker::Nvidia | Maker::Pocl);

    /// Intel's CPU driver knows only the devices that a context was made of.
    NoSubDevicesInParentContext: "refuses a sub-device in its parent's context; rur uses the parent there",
        |it| it.is_cpu_of(Maker::Intel);

    /// Intel's CPU driver 2026.21 checks a sub-buffer's address and not its offset. Over a host pointer
    /// that is not aligned, a fill of any part but the first is `CL_MISALIGNED_SUB_BUFFER_OFFSET`.
    SubBuffersOfHostPointers: "refuses sub-buffers over unaligned host memory; rur passes the whole buffer",
        |it| it.is_cpu_of(Maker::Intel);

    /// NVIDIA's driver 580 makes a sub-buffer at any offset, against the specification.
    UncheckedSubBufferOffsets: "takes misaligned sub-buffers; rur makes none",
        |it| it.platform.maker == Maker::Nvidia;

    /// NVIDIA's driver 580 makes an image over its limits, and PoCL answers as if it had no images.
    UncheckedImageSizes: "gives no proper error for an image over its limits; rur does",
        |it| matches!(it.platform.maker, Maker::Nvidia | Maker::Pocl);

    /// PoCL 3.1 and 7.1 answer a format that they lack with `CL_INVALID_OPERATION`.
    WrongCodeForImageFormats: "gives no proper error for an image format that it lacks; rur does",
        |it| it.platform.maker == Maker::Pocl;
}

/// Who made a driver. The device's vendor does not tell, since PoCL names the CPU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    Intel,
    Nvidia,
    Pocl,
    Other,
}

impl Maker {
    pub fn of(platform_vendor: &str) -> Self {
        let vendor = platform_vendor.to_lowercase();
        let known = [("intel", Self::Intel), ("nvidia", Self::Nvidia), ("pocl", Self::Pocl)];
        known.into_iter().find(|(name, _)| vendor.contains(name)).map_or(Self::Other, |it| it.1)
    }
}

/// The rows that have been decided for a device.
pub struct Quirks([OnceLock<bool>; Quirk::ALL.len()]);

impl Default for Quirks {
    fn default() -> Self {
        Self([const { OnceLock::new() }; Quirk::ALL.len()])
    }
}

pub fn is_sub_group_size(size: &usize) -> bool {
    size.is_power_of_two() && *size <= 128
}

impl Device {
    /// A row that the driver fails to answer for does not apply, and is decided again next time.
    #[inline]
    pub fn has(&self, quirk: Quirk) -> bool {
        let kept = &self.quirks.0[quirk as usize];
        let decide = || quirk.applies(self).is_ok_and(|applies| *kept.get_or_init(|| applies));
        kept.get().copied().unwrap_or_else(decide)
    }

    /// A line for each row that applies.
    pub fn quirk_summaries(&self) -> Vec<&'static str> {
        Quirk::ALL.iter().filter(|quirk| self.has(**quirk)).map(|quirk| quirk.summary()).collect()
    }

    fn is_cpu_of(&self, maker: Maker) -> bool {
        self.kind == DeviceType::CPU && self.platform.maker == maker
    }

    /// The first number of the driver's version.
    fn driver_release(&self) -> Result<u32> {
        let version = self.ask::<String>(CL_DRIVER_VERSION)?;
        let mut numbers = version.trim_start().split(|next: char| !next.is_ascii_digit());
        Ok(numbers.next().and_then(|first| first.parse().ok()).unwrap_or(0))
    }
}
