//! A call or a command, reduced to what the analysis needs.

use super::names::NameId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Kernel,
    Transfer,
    /// Any other command on a device.
    Command,
    /// A command that is the program's own code on the host.
    HostTask,
    Build,
    Allocate,
    Launch,
    /// A call that queues anything but a kernel.
    Submit,
    /// A call that opens or closes a driver, a context or a queue.
    Setup,
    Wait,
    Call,
}

impl Activity {
    pub const ALL: [Self; 11] = {
        use Activity::*;
        [Kernel, Transfer, Command, HostTask, Build, Allocate, Launch, Submit, Setup, Wait, Call]
    };

    pub fn of_call(name: &str) -> Self {
        let name = name.strip_prefix("ur").unwrap_or(name);
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match name {
            "EventWait" | "QueueFinish" | "DeviceWaitExp" => Self::Wait,
            "USMHostAlloc" | "USMDeviceAlloc" | "USMSharedAlloc" | "USMFree" | "MemRelease"
            | "MemBufferCreate" | "MemImageCreate" | "EnqueueUSMFreeExp" => Self::Allocate,
            _ if name.ends_with("AllocExp") || starts(&["PhysicalMem", "VirtualMem"]) => {
                Self::Allocate
            }
            _ if starts(&["EnqueueKernelLaunch"]) => Self::Launch,
            _ if starts(&["Enqueue"]) => Self::Submit,
            // Some drivers make the machine code only when a kernel is asked for.
            "KernelCreate" => Self::Build,
            _ if starts(&["ProgramCreate", "ProgramBuild", "ProgramCompile", "ProgramLink"]) => {
                Self::Build
            }
            "AdapterGet" | "AdapterRelease" | "PlatformGet" | "DeviceGet" | "ContextCreate"
            | "ContextRelease" | "QueueCreate" | "QueueRelease" => Self::Setup,
            _ if starts(&["Loader"]) => Self::Setup,
            _ => Self::Call,
        }
    }

    pub fn is_on_device(self) -> bool {
        self <= Self::Command
    }

    pub fn is_call(self) -> bool {
        self > Self::HostTask
    }
}

/// The host's memory in a copy across the bus of a discrete device.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostSide {
    None,
    Pinned,
    Pageable,
}

/// They are ordered by their start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    pub activity: Activity,
    /// A call's thread, or a command's queue.
    pub owner: u32,
    pub device: u8,
    pub name: NameId,
    /// Where the program submits a command.
    pub site: NameId,
    /// A kernel's work-items, or a transfer's bytes.
    pub size: u64,
    /// The percentage of its device that a kernel can occupy.
    pub occupancy: u8,
    pub host_side: HostSide,
}

/// A span in a file.
pub type Packed = [u64; 5];

impl Span {
    pub fn length(&self) -> u64 {
        self.end - self.start
    }

    pub fn pack(&self) -> Packed {
        let small = [self.activity as u8, self.device, self.occupancy, self.host_side as u8];
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (names, rest) =
            (pair(self.name, self.site), pair(self.owner, u32::from_le_bytes(small)));
        [self.start, self.end, self.size, names, rest]
    }

    pub fn unpack([start, end, size, names, rest]: Packed) -> Self {
        let [activity, device, occupancy, side] = ((rest >> 32) as u32).to_le_bytes();
        let activity = Activity::ALL[usize::from(activity)];
        let host_side = [HostSide::None, HostSide::Pinned, HostSide::Pageable][usize::from(side)];
        let (name, site, owner) = (names as u32, (names >> 32) as u32, rest as u32);
        Self { start, end, activity, owner, device, name, site, size, occupancy, host_side }
    }
}
