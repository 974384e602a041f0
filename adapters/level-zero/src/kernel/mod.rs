mod instance;
mod launch;

use self::instance::Instance;
use self::launch::Bound;
use crate::driver::{Outcome, ZeKernel, ZeModule, text};
use crate::program::kernel_names;
use crate::{Context, Device, LevelZero, Program, Queue};
use rur_adapter_common::lock;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::{self, Arg, ExecInfo, Native, NdRange};
use ur_api::sys::{KernelCacheConfig, KernelGroupInfo, KernelInfo, KernelSubGroupInfo};
use ur_api::{Answer, Error, Object, Ref, Result, error};
use ze_sys::*;

/// How many of a program's kernels an error lists.
const NAMES_SHOWN: usize = 8;

pub struct Kernel {
    /// Never empty.
    instances: Vec<Instance>,
    /// Level Zero does not tell the device of a native kernel or module, so the driver must check.
    is_native: bool,
    bound: Mutex<Bound>,
    name: String,
    scalar_sizes: OnceLock<Vec<Option<usize>>>,
    /// A native kernel may come without one.
    program: Option<Ref<Program>>,
    context: Ref<Context>,
}

impl Kernel {
    fn new(
        instances: Vec<Instance>,
        is_native: bool,
        name: String,
        program: Option<&Object<Program>>,
        context: &Object<Context>,
    ) -> Ref<Self> {
        let bound = Mutex::new(Bound::new(&instances));
        Ref::new(Self {
            instances,
            is_native,
            bound,
            name,
            scalar_sizes: OnceLock::new(),
            program: program.map(Object::share),
            context: context.share(),
        })
    }

    #[inline]
    fn instance(&self, device: &Device) -> Result<(usize, &Instance)> {
        let instances = || self.instances.iter().enumerate();
        (instances().find(|(_, it)| it.device.raw == device.raw))
            .or_else(|| instances().find(|(_, it)| it.device.contains(device)))
            .or_else(|| {
                instances().find(|_| self.is_native && self.context.home_of(device).is_ok())
            })
            .ok_or_else(|| self.not_built_for(device))
    }

    #[cold]
    fn not_built_for(&self, device: &Device) -> Error {
        self.program.as_ref().and_then(|program| program.rejection(device)).unwrap_or_else(|| {
            error!(INVALID_DEVICE, "{:?} is not built for {}", self.name, device.name())
        })
    }

    fn attributes(&self) -> Result<String> {
        let (raw, mut size) = (self.instances[0].raw(), 0);
        // SAFETY: the kernel is live, and the buffer has the size that the driver has just given.
        unsafe {
            call!(zeKernelGetSourceAttributes(raw, &mut size, std::ptr::null_mut()))?;
            let mut characters = vec![0 as c_char; size as usize + 1];
            call!(zeKernelGetSourceAttributes(raw, &mut size, &mut characters.as_mut_ptr()))?;
            Ok(text(&characters))
        }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.context.retire(std::mem::take(&mut self.instances));
    }
}

/// Drivers differ in their code for a wrong name, so the names decide.
#[cold]
fn no_such_kernel(program: &Program, name: &CStr) -> Option<Error> {
    let names = program.kernel_names().ok().filter(|names| names.iter().all(|it| **it != *name))?;
    let (count, shown) = (names.len(), &names[..names.len().min(NAMES_SHOWN)]);
    Some(error!(
        INVALID_KERNEL_NAME,
        "{name:?} is none of the program's {count} kernels, such as {shown:?}"
    ))
}

impl adapter::Kernel<LevelZero> for Kernel {
    fn create(program: &Object<Program>, name: &CStr) -> Result<Ref<Self>> {
        let mut instances = Vec::new();
        for (device, modules) in program.executables()? {
            let has_it = |module: &ZeModule| {
                kernel_names(module).is_ok_and(|names| names.iter().any(|it| **it == *name))
            };
            let module = modules[1..].iter().find(|module| has_it(module)).unwrap_or(&modules[0]);
            let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
            // SAFETY: the module is live; the result is ours.
            let raw = unsafe {
                create!(zeKernelCreate(module.raw(), &desc)).map(|raw| ZeKernel::adopt(raw))
            }
            .map_err(|error| no_such_kernel(program, name).unwrap_or(error))?;
            instances.push(Instance::new(raw.raw(), || raw, Some(module.clone()), device)?);
        }
        let name = name.to_string_lossy().into();
        Ok(Self::new(instances, program.is_native(), name, Some(program), &program.context))
    }

    fn set_arg(&self, index: u32, arg: Arg<LevelZero>) -> Result<()> {
        self.bind(&mut lock(&self.bound), index, arg)
    }

    fn set_exec_info(&self, info: ExecInfo) -> Result<()> {
        const ANY_MEMORY: u32 = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        let _bound = lock(&self.bound);
        // SAFETY: the kernels are live, and the lock is held.
        self.instances.iter().map(Instance::raw).try_for_each(|raw| unsafe {
            match info {
                ExecInfo::IndirectAccess(false) => call!(zeKernelSetIndirectAccess(raw, 0)),
                // Level Zero cannot be told single allocations.
                ExecInfo::IndirectAccess(true) | ExecInfo::Pointers(_) => {
                    call!(zeKernelSetIndirectAccess(raw, ANY_MEMORY))
                }
                ExecInfo::Cache(config) => {
                    let flags = match config {
                        KernelCacheConfig::LARGE_SLM => ZE_CACHE_CONFIG_FLAG_LARGE_SLM,
                        KernelCacheConfig::LARGE_DATA => ZE_CACHE_CONFIG_FLAG_LARGE_DATA,
                        _ => 0,
                    };
                    // A hint, which not every device can take.
                    call!(zeKernelSetCacheConfig(raw, flags)).if_offered().map(drop)
                }
            }
        })
    }

    fn info(&self, query: KernelInfo) -> Result<Answer> {
        Ok(match query {
            KernelInfo::FUNCTION_NAME => Answer::text(&self.name),
            KernelInfo::NUM_ARGS => self.instances[0].properties.numKernelArgs.into(),
            KernelInfo::CONTEXT => (&self.context).into(),
            KernelInfo::PROGRAM => self.program.as_deref().into(),
            KernelInfo::ATTRIBUTES => Answer::text(self.attributes()?),
            KernelInfo::SPILL_MEM_SIZE => {
                let devices =
                    self.program.as_ref().map_or(&self.context.homes[..1], |it| &it.devices);
                // A device that has rejected the program spills nothing.
                let size = |device: &Ref<Device>| {
                    self.instance(device).map_or(0, |(_, it)| it.properties.spillMemSize)
                };
                Answer::list(&devices.iter().map(size).collect::<Vec<_>>())
            }
            _ => return Err(Error::unanswered()),
        })
    }

    fn group_info(&self, device: &Object<Device>, query: KernelGroupInfo) -> Result<Answer> {
        use KernelGroupInfo as Info;
        let Instance { properties, limits, .. } = self.instance(device)?.1;
        Ok(match query {
            Info::GLOBAL_WORK_SIZE => {
                [0, 1, 2].map(|axis| device.most_groups()[axis] * limits.axes[axis]).into()
            }
            Info::WORK_GROUP_SIZE => limits.group.into(),
            Info::COMPILE_WORK_GROUP_SIZE => limits.required.unwrap_or([0; 3]).into(),
            Info::LOCAL_MEM_SIZE => lock(&self.bound)
                .local_memory()
                .saturating_add(properties.localMemSize as usize)
                .into(),
            Info::PREFERRED_WORK_GROUP_SIZE_MULTIPLE => limits.multiple.into(),
            Info::PRIVATE_MEM_SIZE => (properties.privateMemSize as usize).into(),
            _ => return Err(Error::unanswered()),
        })
    }

    fn sub_group_info(&self, device: &Object<Device>, query: KernelSubGroupInfo) -> Result<Answer> {
        use KernelSubGroupInfo as Info;
        let properties = &self.instance(device)?.1.properties;
        Ok(Answer::from(match query {
            Info::MAX_SUB_GROUP_SIZE => properties.maxSubgroupSize,
            Info::MAX_NUM_SUB_GROUPS => properties.maxNumSubgroups,
            Info::COMPILE_NUM_SUB_GROUPS => properties.requiredNumSubGroups,
            Info::SUB_GROUP_SIZE_INTEL => properties.requiredSubgroupSize,
            _ => return Err(Error::unanswered()),
        }))
    }

    fn suggest_local_size(&self, queue: &Object<Queue>, range: &NdRange) -> Result<[usize; 3]> {
        let (number, instance) = self.instance(&queue.device)?;
        instance.suggest(&mut lock(&self.bound).settings[number], range)
    }

    fn native(&self) -> usize {
        lock(&self.bound).is_shared = true;
        self.instances[0].raw().0 as usize
    }

    /// Level Zero does not tell a kernel's device, so its limits are those of the first.
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        program: Option<&Object<Program>>,
    ) -> Result<Ref<Self>> {
        let raw = ze_kernel_handle_t(native.handle as *mut c_void);
        let name = text(&list!(zeKernelGetName(raw))?);
        let (device, module) = match program.map(|program| program.executables()).transpose()? {
            Some(executables) => (executables[0].0.clone(), Some(executables[0].1[0].clone())),
            None => (context.homes[0].clone(), None),
        };
        // SAFETY: the caller's promise.
        let instance = Instance::new(raw, || unsafe { ZeKernel::import(native) }, module, device)?;
        let kernel = Self::new(vec![instance], true, name, program, context);
        lock(&kernel.bound).is_shared = true;
        Ok(kernel)
    }
}
