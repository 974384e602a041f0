//! What an adapter implements.
//!
//! The [edge](crate::edge) has checked every argument that it can check without the driver:
//! pointers are not null, enums are known, handles are this adapter's and of the right type, and
//! ranges lie inside their buffers and images. It also keeps the reference counts and answers the
//! queries for them. Every method may be called from many threads at once.

mod bindless;
mod capture;
mod commands;
mod describe;
mod linking;
mod memory;
mod tasks;
mod usm;
mod work;

pub use bindless::*;
pub use capture::*;
pub use commands::*;
pub use describe::*;
pub use linking::*;
pub use memory::*;
pub use tasks::*;
pub use usm::*;
pub use work::*;

use crate::object::Tagged;
use crate::sys::{
    Backend, ContextInfo, DeviceInfo, DeviceType, EventInfo, EventStatus, ExecutionInfo,
    KernelGroupInfo, KernelInfo, KernelSubGroupInfo, MapFlags, MemFlags, PlatformInfo,
    ProfilingInfo, ProgramBuildInfo, ProgramInfo, QueueFlags, QueueInfo,
};
use crate::{Answer, Error, Object, Ref, Result};
use std::borrow::Cow;
use std::ffi::{CStr, c_void};
use std::ops::Range;

pub trait Adapter: Sized + Send + Sync + 'static {
    const BACKEND: Backend;
    /// Without one of these, the entry points that need it answer `UNSUPPORTED_FEATURE`.
    const MEMORY: Option<&'static dyn MemoryControl<Self>> = None;
    const VIRTUAL_MEMORY: Option<&'static dyn VirtualMemory<Self>> = None;
    const LINKER: Option<&'static dyn DynamicLinker<Self>> = None;
    const BINDLESS: Option<&'static dyn BindlessImages<Self>> = None;

    /// Whether a cooperative launch may have more than one work-group.
    const COOPERATES_ACROSS_GROUPS: bool = false;

    type Platform: Platform<Self>;
    type Device: Device<Self>;
    type Context: Context<Self>;
    type Usm: Usm<Self>;
    type Mem: Mem<Self>;
    type Sampler: Sampler<Self>;
    type Program: Program<Self>;
    type Kernel: Kernel<Self>;
    type Queue: Queue<Self>;
    type Event: Event<Self>;
    type Commands: Commands<Self>;

    /// Opens the driver, unless an earlier call has. The error says why there is no platform.
    fn discover() -> Result<&'static Discovery<Self>>;
}

pub struct Discovery<A: Adapter> {
    /// Never empty.
    pub platforms: Vec<Ref<A::Platform>>,
    /// Why each platform that is left out is broken.
    pub broken: Vec<Error>,
}

pub trait Platform<A: Adapter>: Tagged {
    /// The edge answers `BACKEND` and `ADAPTER`.
    fn info(&self, query: PlatformInfo) -> Result<Answer>;
    /// The root devices, which live as long as the process.
    fn devices(&self) -> &[Ref<A::Device>];
    /// The driver's build option for an optimisation level from 0 to 3.
    fn optimization_option(&self, level: u8) -> &'static CStr;
    /// The option for correctly rounded single-precision division and square roots.
    fn exact_division_option(&self) -> &'static CStr;
    fn native(&self) -> usize;
}

pub trait Device<A: Adapter>: Tagged + DeviceWait + Sized {
    fn info(this: &Object<Self>, query: DeviceInfo) -> Result<Cow<'_, Answer>>;
    /// What [`Self::info`] has answered before, if that is kept.
    fn known(&self, query: DeviceInfo) -> Option<&Answer>;
    fn device_type(&self) -> DeviceType;
    /// Root devices have no parent, and are not counted.
    fn parent(&self) -> Option<&Object<Self>>;
    /// Makes every sub-device; the edge drops those that the caller has no room for.
    fn partition(this: &Object<Self>, how: &Partition) -> Result<Vec<Ref<Self>>>;
    /// The target of the ahead-of-time binaries that this device prefers to SPIR-V.
    fn native_binary_target(&self) -> Option<&'static CStr>;
    /// The device's and the host's clock at one moment, in nanoseconds.
    fn timestamps(&self) -> Result<(u64, u64)>;
    fn native(&self) -> usize;
    /// # Safety
    /// `native` must be a live device of this adapter's driver.
    unsafe fn import(native: Native) -> Result<Ref<Self>>;
}

pub trait Context<A: Adapter>: Tagged + Sized {
    /// `devices` is not empty.
    fn create(devices: &[&Object<A::Device>]) -> Result<Ref<Self>>;
    fn info(&self, query: ContextInfo) -> Result<Answer>;
    /// Runs `deleter` when the context is destroyed, while its driver object still exists.
    fn on_destroy(&self, deleter: Callback);
    fn native(&self) -> usize;
    /// # Safety
    /// `native` must be a live context of this adapter's driver.
    unsafe fn import(native: Native, devices: &[&Object<A::Device>]) -> Result<Ref<Self>>;

    fn check_has_usm(&self) -> Result<()>;
    /// Runs `attempt`, and again if it finds no memory and some that was kept could be given back.
    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T>;
}

/// A buffer or an image.
pub trait Mem<A: Adapter>: Tagged + Sized {
    /// # Safety
    /// `host` must be null or valid for `size` bytes: for the call, or with `USE_HOST_POINTER`
    /// for the buffer's life. It is null unless `flags` needs it.
    unsafe fn buffer(
        context: &Object<A::Context>,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Ref<Self>>;
    /// # Safety
    /// As for [`Self::buffer`], with the size that `image` implies.
    unsafe fn image(
        context: &Object<A::Context>,
        flags: MemFlags,
        image: Image,
        host: *mut c_void,
    ) -> Result<Ref<Self>>;
    /// `flags` has an access at most, and one that the buffer allows.
    fn sub_buffer(this: &Object<Self>, flags: MemFlags, bytes: Range<usize>) -> Result<Ref<Self>>;
    /// For fills and copies that go past a sub-buffer's end: the object to give them, this one's
    /// offset there, and the bytes from that to the end of the whole buffer.
    fn rest_of_whole(this: &Object<Self>) -> (&Object<Self>, usize, usize);
    /// Those that a buffer was made with. An imported one has none.
    fn flags(&self) -> MemFlags;
    fn context(&self) -> &Object<A::Context>;
    fn size(&self) -> usize;
    /// `None` for a buffer.
    fn as_image(&self) -> Option<&Image>;
    fn native(&self, device: Option<&Object<A::Device>>) -> Result<usize>;
    /// # Safety
    /// `native` must be a live buffer of `context`, or an image if `image` is given.
    unsafe fn import(
        native: Native,
        context: &Object<A::Context>,
        image: Option<Image>,
    ) -> Result<Ref<Self>>;
}

pub trait Sampler<A: Adapter>: Tagged + Sized {
    fn create(context: &Object<A::Context>, sampling: Sampling) -> Result<Ref<Self>>;
    fn context(&self) -> &Object<A::Context>;
    fn sampling(&self) -> Result<Sampling>;
    fn native(&self) -> usize;
    /// # Safety
    /// `native` must be a live sampler of `context`.
    unsafe fn import(native: Native, context: &Object<A::Context>) -> Result<Ref<Self>>;
}

pub trait Program<A: Adapter>: Tagged + Sized {
    fn from_il(context: &Object<A::Context>, il: &[u8]) -> Result<Ref<Self>>;
    fn from_binaries(
        context: &Object<A::Context>,
        binaries: &[(&Object<A::Device>, &[u8])],
    ) -> Result<Ref<Self>>;
    /// With no `devices`, for all that the program has. Otherwise it must succeed on each of
    /// them, and what it has built for others stays usable.
    fn build(&self, devices: &[&Object<A::Device>], options: &CStr) -> Result<()>;
    fn compile(&self, devices: &[&Object<A::Device>], options: &CStr) -> Result<()>;
    fn link(
        context: &Object<A::Context>,
        devices: &[&Object<A::Device>],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>>;
    fn specialize(&self, id: u32, value: &[u8]) -> Result<()>;
    /// The edge answers `BINARIES` and `BINARY_SIZES` from the two methods below.
    fn info(&self, query: ProgramInfo) -> Result<Answer>;
    /// One for each device, in the order of the `DEVICES` query.
    fn binaries(&self) -> Result<Vec<Vec<u8>>>;
    fn binary_sizes(&self) -> Result<Vec<usize>> {
        Ok(self.binaries()?.iter().map(Vec::len).collect())
    }
    fn build_info(&self, device: &Object<A::Device>, query: ProgramBuildInfo) -> Result<Answer>;
    fn function_pointer(&self, device: &Object<A::Device>, name: &CStr) -> Result<*mut c_void>;
    /// A device global's address and size.
    fn global(&self, device: &Object<A::Device>, name: &CStr) -> Result<(*mut c_void, usize)>;
    fn native(&self) -> Result<usize>;
    /// # Safety
    /// `native` must be a live program of `context`.
    unsafe fn import(native: Native, context: &Object<A::Context>) -> Result<Ref<Self>>;
}

pub trait Kernel<A: Adapter>: Tagged + Sized {
    fn create(program: &Object<A::Program>, name: &CStr) -> Result<Ref<Self>>;
    fn set_arg(&self, index: u32, arg: Arg<A>) -> Result<()>;
    fn set_exec_info(&self, info: ExecInfo) -> Result<()>;
    fn info(&self, query: KernelInfo) -> Result<Answer>;
    fn group_info(&self, device: &Object<A::Device>, query: KernelGroupInfo) -> Result<Answer>;
    fn sub_group_info(
        &self,
        device: &Object<A::Device>,
        query: KernelSubGroupInfo,
    ) -> Result<Answer>;
    /// `range` has no local size, and no global size of zero.
    fn suggest_local_size(&self, queue: &Object<A::Queue>, range: &NdRange) -> Result<[usize; 3]>;
    /// How many work-groups of a cooperative launch run at once. One fits the device, with
    /// `more_memory` bytes of local memory on top of the kernel's.
    fn cooperative_groups(
        &self,
        _device: &Object<A::Device>,
        _group: [usize; 3],
        _more_memory: usize,
    ) -> Result<u32> {
        Ok(1)
    }
    fn native(&self) -> usize;
    /// # Safety
    /// `native` must be a live kernel of `context`, and of `program` if that is given.
    unsafe fn import(
        native: Native,
        context: &Object<A::Context>,
        program: Option<&Object<A::Program>>,
    ) -> Result<Ref<Self>>;
}

pub trait Queue<A: Adapter>: Tagged + NativeCommands<A> + Sized {
    fn create(
        context: &Object<A::Context>,
        device: &Object<A::Device>,
        flags: QueueFlags,
        compute_index: Option<u32>,
    ) -> Result<Ref<Self>>;
    fn info(&self, query: QueueInfo) -> Result<Answer>;
    /// Returns an event if `order` wants one.
    ///
    /// # Safety
    /// The addresses in `work` must be valid for their sizes until the work ends, and a kernel
    /// must be sound to run with its arguments.
    unsafe fn enqueue(
        this: &Object<Self>,
        work: Work<A>,
        order: &Order<A>,
    ) -> Result<Option<Ref<A::Event>>>;
    fn map(
        this: &Object<Self>,
        buffer: &Object<A::Mem>,
        flags: MapFlags,
        bytes: Range<usize>,
        order: &Order<A>,
    ) -> Result<(*mut c_void, Option<Ref<A::Event>>)>;
    fn home(&self) -> (&Object<A::Context>, &Object<A::Device>, QueueFlags);
    fn capture(&self) -> &Capture<A>;
    fn finish(&self) -> Result<()>;
    /// The edge also calls this at the application's last release.
    fn flush(&self) -> Result<()>;
    /// The driver's handle, and the number that the backend puts in `ur_queue_native_desc_t`.
    fn native(&self) -> Result<(usize, Option<i32>)>;
    /// `flags` and `native_data` are what the caller chained to its properties.
    ///
    /// # Safety
    /// `native` must be a live queue of `context`, and of `device` if that is given.
    unsafe fn import(
        native: Native,
        context: &Object<A::Context>,
        device: Option<&Object<A::Device>>,
        flags: Option<QueueFlags>,
        native_data: Option<i32>,
    ) -> Result<Ref<Self>>;
}

pub trait Event<A: Adapter>: Tagged + Sized {
    /// The edge answers `COMMAND_EXECUTION_STATUS` from the method below.
    fn info(&self, query: EventInfo) -> Result<Answer>;
    fn status(&self) -> Result<EventStatus>;
    /// In nanoseconds, on the clock of [`Device::timestamps`].
    fn profile(&self, moment: ProfilingInfo) -> Result<u64>;
    /// The events may be of several contexts.
    fn wait(events: &[&Object<Self>]) -> Result<()>;
    /// Runs `callback` once, when the event has reached `status` or has failed. It may call the
    /// runtime, so it must not run inside the driver.
    fn on_status(&self, status: ExecutionInfo, callback: Callback) -> Result<()>;
    fn native(&self) -> Result<usize>;
    /// # Safety
    /// `native` must be a live event of `context`.
    unsafe fn import(native: Native, context: &Object<A::Context>) -> Result<Ref<Self>>;
}
