mod functions;
mod indirect;
mod launch;
mod recorded;
mod twins;

use self::indirect::allow_indirect;
use self::launch::Bound;
use crate::driver::{ClKernel, Raw, api, check};
use crate::quirks;
use crate::{Context, Device, OpenCl, Program, Queue};
use opencl_sys::*;
use rur_adapter_common::kernel_instances::KernelInstances;
use rur_adapter_common::local_size::Limits;
use rur_adapter_common::lock;
use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::{self, Arg, ExecInfo, Native, NdRange, Program as _};
use ur_api::object::WeakRef;
use ur_api::sys::{Code, DeviceType, KernelGroupInfo, KernelInfo, KernelSubGroupInfo};
use ur_api::{Answer, Error, Object, Ref, Result};

/// How many of a program's kernels an error lists.
const NAMES_SHOWN: usize = 8;

pub struct Kernel {
    instances: KernelInstances<Bound>,
    raw: ClKernel,
    program: Ref<Program>,
    parameters: usize,
    /// `None` if no copy would behave as the kernel does.
    recipe: Mutex<Option<Recipe>>,
    required_size: OnceLock<Option<[usize; 3]>>,
    this: OnceLock<WeakRef<Self>>,
}

/// What a spare seat's kernel must be told besides its arguments.
#[derive(Clone, Copy, Default)]
struct Recipe {
    indirect_access: Option<bool>,
}

fn count_parameters(kernel: cl_kernel) -> Result<usize> {
    Ok(ask!(api(), clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS))?.size())
}

impl Kernel {
    fn new(raw: ClKernel, parameters: usize, program: Ref<Program>) -> Ref<Self> {
        let kernel = Ref::new(Self {
            instances: KernelInstances::new(Bound::new(raw.raw(), parameters, &program.context)),
            raw,
            program,
            parameters,
            recipe: Mutex::new(Some(Recipe::default())),
            required_size: OnceLock::new(),
            this: OnceLock::new(),
        });
        kernel.this.get_or_init(|| kernel.downgrade());
        kernel
    }

    fn change_recipe(&self, recipe: Option<Recipe>) {
        *lock(&self.recipe) = recipe;
        self.instances.take_copies();
    }

    fn share_with_native_code(&self) {
        let mut bound = self.instances.main();
        bound.is_shared = true;
        bound.review();
        self.change_recipe(None);
    }

    fn raw(&self) -> cl_kernel {
        self.raw.raw()
    }

    fn ask(&self, query: cl_kernel_info) -> Result<Raw> {
        ask!(api(), clGetKernelInfo(self.raw(), query))
    }

    fn ask_group(&self, device: &Device, query: cl_kernel_work_group_info) -> Result<Raw> {
        let id = self.program.context.program_device(device);
        ask!(api(), clGetKernelWorkGroupInfo(self.raw(), id, query)).map_err(|error| {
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
        self.ask(CL_KERNEL_FUNCTION_NAME).map(|name| name.text()).unwrap_or_default()
    }

    fn required_size(&self, device: &Device) -> Result<&Option<[usize; 3]>> {
        self.required_size.get().map_or_else(|| self.ask_required_size(device), Ok)
    }

    fn ask_required_size(&self, device: &Device) -> Result<&Option<[usize; 3]>> {
        let size = self.ask_group(device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.triple(0);
        Ok(self.required_size.get_or_init(|| (size[0] != 0).then_some(size.map(|it| it.max(1)))))
    }

    fn limits(&self, device: &Device) -> Result<Limits> {
        Ok(Limits {
            group: self.ask_group(device, CL_KERNEL_WORK_GROUP_SIZE)?.size(),
            axes: device.ask(CL_DEVICE_MAX_WORK_ITEM_SIZES)?.triple(1),
            multiple: self
                .ask_group(device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?
                .size()
                .max(1),
            required: *self.required_size(device)?,
            compute_units: device.ask(CL_DEVICE_MAX_COMPUTE_UNITS)?.size(),
        })
    }

    /// A number about sub-groups, or `None` on a device without them.
    fn ask_sub_group(
        &self,
        device: &Device,
        query: cl_uint,
        local: &[usize],
    ) -> Result<Option<u32>> {
        let (kernel, size) = (self.raw(), size_of_val(local));
        let input = if local.is_empty() { null() } else { local.as_ptr().cast() };
        let extensions = &device.extensions;
        let by_extension = match query {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
                extensions.has("cl_khr_subgroups") || extensions.has("cl_intel_subgroups")
            }
            _ => query == CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL,
        };
        let function = match device.has_sub_groups()? {
            true => api().clGetKernelSubGroupInfo,
            false => device.platform.functions.clGetKernelSubGroupInfoKHR.filter(|_| by_extension),
        };
        let Some(function) = function else { return Ok(None) };
        let (id, mut value) = (self.program.context.program_device(device), 0usize);
        let (room, place) = (size_of::<usize>(), (&raw mut value).cast());
        // SAFETY: the handles are live, and both buffers have the sizes stated.
        let status = unsafe { function(kernel, id, query, size, input, room, place, null_mut()) };
        check(status, "clGetKernelSubGroupInfo").map(|()| Some(value as u32))
    }

    fn spill_sizes(&self) -> Result<Answer> {
        let size =
            |device: &Ref<Device>| match device.extensions.has("cl_intel_required_subgroup_size") {
                true => self
                    .ask_group(device, CL_KERNEL_SPILL_MEM_SIZE_INTEL)
                    .map(|raw| raw.number() as u32)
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
        // SAFETY: the program is live; the result is ours.
        match unsafe {
            create!(api(), clCreateKernel(program.raw(), name.as_ptr()))
                .map(|raw| ClKernel::adopt(raw))
        } {
            Ok(raw) => count_parameters(raw.raw()).map(|it| Self::new(raw, it, program.share())),
            Err(error) if error.code() == Code::INVALID_KERNEL_NAME => {
                let all =
                    program.ask(CL_PROGRAM_KERNEL_NAMES).map(|raw| raw.text()).unwrap_or_default();
                let names: Vec<_> = all.split(';').filter(|name| !name.is_empty()).collect();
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
        let mut bound = self.instances.main();
        self.review(&mut bound)?;
        self.bind(&mut bound, index, arg)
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
        Ok(match query {
            KernelInfo::FUNCTION_NAME => self.ask(CL_KERNEL_FUNCTION_NAME)?.text_answer(),
            KernelInfo::NUM_ARGS => (self.parameters as u32).into(),
            KernelInfo::CONTEXT => (&self.program.context).into(),
            KernelInfo::PROGRAM => (&self.program).into(),
            KernelInfo::ATTRIBUTES => self.ask(CL_KERNEL_ATTRIBUTES)?.text_answer(),
            KernelInfo::SPILL_MEM_SIZE => self.spill_sizes()?,
            _ => return Err(Error::unanswered()),
        })
    }

    fn group_info(&self, device: &Object<Device>, query: KernelGroupInfo) -> Result<Answer> {
        use KernelGroupInfo as Info;
        let size = |name| self.ask_group(device, name).map(|raw| Answer::from(raw.size()));
        match query {
            // OpenCL has it for custom devices alone.
            Info::GLOBAL_WORK_SIZE if device.kind == DeviceType::CUSTOM => {
                Ok(self.ask_group(device, CL_KERNEL_GLOBAL_WORK_SIZE)?.triple(1).into())
            }
            Info::WORK_GROUP_SIZE => size(CL_KERNEL_WORK_GROUP_SIZE),
            Info::COMPILE_WORK_GROUP_SIZE => {
                Ok(self.required_size(device)?.unwrap_or([0; 3]).into())
            }
            Info::LOCAL_MEM_SIZE => {
                // It counts the local arguments, which another thread may be setting.
                let _bound = self.instances.main();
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
            Info::MAX_SUB_GROUP_SIZE => {
                let limits = self.limits(device)?;
                let largest = limits.required.unwrap_or([limits.group.min(limits.axes[0]), 1, 1]);
                self.ask_sub_group(device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &largest)?
                    .unwrap_or(1)
            }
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
                        quirks::required_sub_group_size(&self.raw, &self.program).ok_or(error)?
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
        if queue.device.extensions.has("cl_khr_suggested_local_work_size")
            && let bound = self.instances.main()
            && bound.released().is_none()
        {
            let (mut local, dimensions) = ([1; 3], range.dimensions as u32);
            let (offset, global, out) =
                (range.offset.as_ptr(), range.global.as_ptr(), local.as_mut_ptr());
            let functions = self.program.context.functions();
            // SAFETY: the handles are live, the lock is held, and each array has three entries.
            let asked = unsafe {
                call!(
                    functions,
                    clGetKernelSuggestedLocalWorkSizeKHR(
                        queue.raw(),
                        self.raw(),
                        dimensions,
                        offset,
                        global,
                        out
                    )
                )
            };
            // The driver refuses until the arguments are set, and may suggest a partial group.
            if asked.is_ok() && !local.contains(&0) && limits.objection(range, local).is_none() {
                return Ok(local);
            }
        }
        let local = limits.suggest(range);
        limits
            .objection(range, local)
            .map_or(Ok(local), |cause| Err(Error::new(Code::INVALID_WORK_GROUP_SIZE, cause)))
    }

    fn native(&self) -> usize {
        self.share_with_native_code();
        self.raw() as usize
    }

    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        program: Option<&Object<Program>>,
    ) -> Result<Ref<Self>> {
        let raw = native.handle as cl_kernel;
        let owner = ask!(api(), clGetKernelInfo(raw, CL_KERNEL_PROGRAM))?.pointer();
        let parameters = count_parameters(raw)?;
        // SAFETY: the kernel is live, and keeps its program alive.
        unsafe {
            let program = match program.filter(|program| program.raw() == owner) {
                Some(program) => program.share(),
                None => Program::import(Native { handle: owner as usize, owned: false }, context)?,
            };
            let kernel = Self::new(ClKernel::import(native)?, parameters, program);
            kernel.share_with_native_code();
            Ok(kernel)
        }
    }
}
