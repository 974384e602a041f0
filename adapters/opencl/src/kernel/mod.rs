mod indirect;
mod instance;
mod launch;
mod recorded;
mod sticky_svm;

pub use instance::exclusive;
pub use launch::Armed;

use self::instance::Instance;
use crate::driver::{ClKernel, FromInfo};
use crate::quirks;
use crate::{Context, Device, OpenCl, Program, Queue};
use opencl_sys::*;
use rur_adapter_common::kernel_instances::KernelInstances;
use rur_adapter_common::local_size::Limits;
use rur_adapter_common::lock;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, OnceLock};
use ur_api::adapter::{self, Arg, ExecInfo, Native, NdRange, Program as _};
use ur_api::sys::{Code, DeviceType, KernelGroupInfo, KernelInfo, KernelSubGroupInfo};
use ur_api::{Answer, Error, Object, Ref, Result};

/// How many of a program's kernels an error lists.
const NAMES_SHOWN: usize = 8;

pub struct Kernel {
    instances: KernelInstances<Instance>,
    /// The main instance, for queries, which need no lock.
    handle: Arc<ClKernel>,
    program: Ref<Program>,
    parameters: usize,
    /// `None` if no copy would behave as the kernel does.
    recipe: Mutex<Option<Recipe>>,
    required_size: OnceLock<Option<[usize; 3]>>,
    /// On the first device that was asked for. dpnp asks before each launch of a scan.
    largest_sub_group: OnceLock<(Ref<Device>, u32)>,
}

/// What a copy must be told besides its arguments.
#[derive(Clone, Copy, Default)]
struct Recipe {
    indirect_access: Option<bool>,
}

impl Kernel {
    fn new(handle: ClKernel, parameters: usize, program: Ref<Program>) -> Ref<Self> {
        let main = Instance::new(handle, parameters, &program.context);
        Ref::new(Self {
            handle: main.kernel.share(),
            instances: KernelInstances::new(main),
            program,
            parameters,
            recipe: Mutex::new(Some(Recipe::default())),
            required_size: OnceLock::new(),
            largest_sub_group: OnceLock::new(),
        })
    }

    fn change_recipe(&self, recipe: Option<Recipe>) {
        *lock(&self.recipe) = recipe;
        self.instances.take_copies();
    }

    fn share_with_native_code(&self) {
        let mut main = self.instances.main();
        main.is_shared = true;
        main.given.review(true);
        self.change_recipe(None);
    }

    /// Another kernel of the driver's for the same function, with nothing set.
    fn duplicate(&self) -> Result<ClKernel> {
        ClKernel::new(self.program.handle(), &self.handle.info::<CString>(CL_KERNEL_FUNCTION_NAME)?)
    }

    fn ask_group<T: FromInfo>(&self, device: &Device, name: cl_uint) -> Result<T> {
        self.handle.group_info(self.program.context.program_device(device), name).map_err(|error| {
            match error.driver_code() {
                CL_INVALID_KERNEL => error.explain(
                    Code::INVALID_PROGRAM_EXECUTABLE,
                    format_args!("the program is not built for {}", device.name()),
                ),
                _ => error,
            }
        })
    }

    /// For messages.
    fn name(&self) -> String {
        self.handle.info(CL_KERNEL_FUNCTION_NAME).unwrap_or_default()
    }

    fn required_size(&self, device: &Device) -> Result<Option<[usize; 3]>> {
        if let Some(known) = self.required_size.get() {
            return Ok(*known);
        }
        let mut sizes: Vec<usize> = self.ask_group(device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?;
        sizes.resize(3, 0);
        let required = (sizes[0] != 0).then(|| std::array::from_fn(|axis| sizes[axis].max(1)));
        Ok(*self.required_size.get_or_init(|| required))
    }

    fn limits(&self, device: &Device) -> Result<Limits> {
        let size = |name| self.ask_group::<usize>(device, name);
        Ok(Limits {
            group: size(CL_KERNEL_WORK_GROUP_SIZE)?,
            axes: device.ask(CL_DEVICE_MAX_WORK_ITEM_SIZES)?,
            multiple: size(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?.max(1),
            required: self.required_size(device)?,
            compute_units: device.ask(CL_DEVICE_MAX_COMPUTE_UNITS)?,
        })
    }

    fn largest_sub_group(&self, device: &Object<Device>) -> Result<u32> {
        if let Some((known_for, size)) = self.largest_sub_group.get()
            && std::ptr::eq(&**known_for, device)
        {
            return Ok(*size);
        }
        let limits = self.limits(device)?;
        let group = limits.required.unwrap_or([limits.group.min(limits.axes[0]), 1, 1]);
        let size = self.ask_sub_group(device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &group)?;
        let size = size.unwrap_or(1);
        _ = self.largest_sub_group.set((device.share(), size));
        Ok(size)
    }

    /// A number about sub-groups, or `None` on a device without them.
    fn ask_sub_group(
        &self,
        device: &Device,
        query: cl_uint,
        local: &[usize],
    ) -> Result<Option<u32>> {
        let extensions = &device.extensions;
        let by_extension = match query {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
                extensions.has("cl_khr_subgroups") || extensions.has("cl_intel_subgroups")
            }
            _ => query == CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL,
        };
        let is_core = device.has_sub_groups()?;
        if !is_core && !by_extension {
            return Ok(None);
        }
        let device = self.program.context.program_device(device);
        Ok(self.handle.sub_group_info(device, query, local, is_core)?.map(|value| value as u32))
    }

    fn spill_sizes(&self) -> Result<Answer> {
        let size =
            |device: &Ref<Device>| match device.extensions.has("cl_intel_required_subgroup_size") {
                true => self
                    .ask_group::<u32>(device, CL_KERNEL_SPILL_MEM_SIZE_INTEL)
                    .or_else(|it| (it.driver_code() == CL_INVALID_KERNEL).then_some(0).ok_or(it)),
                false => Err(Error::unanswered()),
            };
        let sizes: Result<Vec<_>> = self.program.devices()?.iter().map(size).collect();
        // Drivers that have the extension for its other queries refuse this one.
        sizes.map(|sizes| Answer::list(&sizes)).map_err(|error| match error.driver_code() {
            CL_INVALID_VALUE => Error::unanswered(),
            _ => error,
        })
    }
}

impl adapter::Kernel<OpenCl> for Kernel {
    fn create(program: &Object<Program>, name: &CStr) -> Result<Ref<Self>> {
        match ClKernel::new(program.handle(), name) {
            Ok(handle) => {
                let parameters = handle.info(CL_KERNEL_NUM_ARGS)?;
                Ok(Self::new(handle, parameters, program.share()))
            }
            Err(error) if error.code() == Code::INVALID_KERNEL_NAME => {
                let names = program.kernel_names().unwrap_or_default();
                let (count, shown) = (names.len(), &names[..names.len().min(NAMES_SHOWN)]);
                Err(error.about(format_args!(
                    "{name:?} is none of the program's {count} kernels, such as {shown:?}"
                )))
            }
            Err(error) if error.code() == Code::INVALID_PROGRAM_EXECUTABLE => {
                Err(error.about("the program is not built"))
            }
            Err(error) => Err(error),
        }
    }

    fn set_arg(&self, index: u32, arg: Arg<OpenCl>) -> Result<()> {
        let mut main = self.instances.main();
        main.review(&self.program.context)?;
        self.bind(&mut main, index, arg)
    }

    fn set_exec_info(&self, info: ExecInfo) -> Result<()> {
        match info {
            ExecInfo::IndirectAccess(allowed) => self.allow_indirect_access(allowed),
            ExecInfo::Pointers(pointers) => self.allow_pointers(pointers),
            // A hint, which OpenCL has no way to pass on.
            ExecInfo::Cache(_) => Ok(()),
        }
    }

    fn info(&self, query: KernelInfo) -> Result<Answer> {
        let text = |name| self.handle.info(name).map(|it: CString| Answer::text(it.as_bytes()));
        Ok(match query {
            KernelInfo::FUNCTION_NAME => text(CL_KERNEL_FUNCTION_NAME)?,
            KernelInfo::NUM_ARGS => (self.parameters as u32).into(),
            KernelInfo::CONTEXT => (&self.program.context).into(),
            KernelInfo::PROGRAM => (&self.program).into(),
            KernelInfo::ATTRIBUTES => text(CL_KERNEL_ATTRIBUTES)?,
            KernelInfo::SPILL_MEM_SIZE => self.spill_sizes()?,
            _ => return Err(Error::unanswered()),
        })
    }

    fn group_info(&self, device: &Object<Device>, query: KernelGroupInfo) -> Result<Answer> {
        use KernelGroupInfo as Info;
        let size = |name| self.ask_group::<usize>(device, name).map(Answer::from);
        match query {
            // OpenCL has it for custom devices alone.
            Info::GLOBAL_WORK_SIZE if device.kind == DeviceType::CUSTOM => {
                Ok(self.ask_group::<[usize; 3]>(device, CL_KERNEL_GLOBAL_WORK_SIZE)?.into())
            }
            Info::WORK_GROUP_SIZE => size(CL_KERNEL_WORK_GROUP_SIZE),
            Info::COMPILE_WORK_GROUP_SIZE => {
                Ok(self.required_size(device)?.unwrap_or([0; 3]).into())
            }
            Info::LOCAL_MEM_SIZE => {
                // It counts the local arguments, which another thread may be setting.
                let _main = self.instances.main();
                size(CL_KERNEL_LOCAL_MEM_SIZE)
            }
            Info::PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                size(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
            }
            Info::PRIVATE_MEM_SIZE => size(CL_KERNEL_PRIVATE_MEM_SIZE),
            _ => Err(Error::unanswered()),
        }
    }

    fn sub_group_info(&self, device: &Object<Device>, query: KernelSubGroupInfo) -> Result<Answer> {
        use KernelSubGroupInfo as Info;
        let value = match query {
            Info::MAX_SUB_GROUP_SIZE => self.largest_sub_group(device)?,
            Info::MAX_NUM_SUB_GROUPS => {
                self.ask_sub_group(device, CL_KERNEL_MAX_NUM_SUB_GROUPS, &[])?.unwrap_or(1)
            }
            // Zero means that the kernel asks for no particular one.
            Info::COMPILE_NUM_SUB_GROUPS => {
                self.ask_sub_group(device, CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[])?.unwrap_or(0)
            }
            Info::SUB_GROUP_SIZE_INTEL
                if device.extensions.has("cl_intel_required_subgroup_size") =>
            {
                match self.ask_sub_group(device, CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[]) {
                    Err(error) if device.has(quirks::Quirk::NoRequiredSubGroupSize) => {
                        quirks::required_sub_group_size(&self.handle, &self.program).ok_or(error)?
                    }
                    answer => answer?.unwrap_or(0),
                }
            }
            Info::SUB_GROUP_SIZE_INTEL => 0,
            _ => return Err(Error::unanswered()),
        };
        Ok(value.into())
    }

    fn suggest_local_size(&self, queue: &Object<Queue>, range: &NdRange) -> Result<[usize; 3]> {
        let limits = self.limits(&queue.device)?;
        // The driver refuses until the arguments are set, and may suggest a partial group.
        if queue.device.extensions.has("cl_khr_suggested_local_work_size")
            && let mut main = self.instances.main()
            && main.released().is_none()
            && let Ok(local) = main.kernel.suggested_local_size(queue.handle(), range)
            && !local.contains(&0)
            && limits.objection(range, local).is_none()
        {
            return Ok(local);
        }
        let local = limits.suggest(range);
        limits
            .objection(range, local)
            .map_or(Ok(local), |cause| Err(Error::new(Code::INVALID_WORK_GROUP_SIZE, cause)))
    }

    fn native(&self) -> usize {
        self.program.context.driver.expose();
        self.share_with_native_code();
        self.handle.raw() as usize
    }

    #[allow(unsafe_code)]
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        program: Option<&Object<Program>>,
    ) -> Result<Ref<Self>> {
        let platform = context.devices[0].platform.handle;
        // SAFETY: the kernel is live, and keeps its program alive.
        unsafe {
            let lent = ClKernel::borrow(native.handle as cl_kernel, platform);
            let owner: cl_program = lent.info(CL_KERNEL_PROGRAM)?;
            let parameters = lent.info(CL_KERNEL_NUM_ARGS)?;
            let program = match program.filter(|program| program.raw() == owner) {
                Some(program) => program.share(),
                None => Program::import(Native { handle: owner as usize, owned: false }, context)?,
            };
            let kernel = Self::new(ClKernel::import(native, platform)?, parameters, program);
            kernel.share_with_native_code();
            Ok(kernel)
        }
    }
}
