mod arguments;
mod held;
mod instance;
mod large;
mod launch;
mod recorded;

use self::arguments::{Bound, Target};
use self::instance::{Instance, Settings};
use crate::driver::{Outcome, ZeKernel, ZeModule};
use crate::{Context, Device, LevelZero, Program, Queue};
use rur_adapter_common::kernel_instances::KernelInstances;
use rur_adapter_common::lock;
use std::ffi::CStr;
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
    bindings: KernelInstances<Bound>,
    /// `None` if no copy would behave as the kernel does.
    recipe: Mutex<Option<Recipe>>,
    /// It is known to reach allocations of over 4 GB. If not, `rebuilt` is launched with them.
    reaches_large: bool,
    rebuilt: Mutex<Option<Ref<Kernel>>>,
    /// The program's, when the kernel was made.
    generation: u64,
    name: String,
    scalar_sizes: OnceLock<Vec<Option<usize>>>,
    program: Ref<Program>,
    context: Ref<Context>,
}

/// What a driver's kernel is told besides its arguments and its sizes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Recipe {
    indirect_access: Option<u32>,
    cache: Option<u32>,
}

impl Recipe {
    fn of(info: ExecInfo) -> Self {
        const ANY_MEMORY: u32 = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        let access = |flags| Self { indirect_access: Some(flags), cache: None };
        let cache = |flags| Self { indirect_access: None, cache: Some(flags) };
        match info {
            ExecInfo::IndirectAccess(false) => access(0),
            // Level Zero cannot be told single allocations.
            ExecInfo::IndirectAccess(true) | ExecInfo::Pointers(_) => access(ANY_MEMORY),
            ExecInfo::Cache(KernelCacheConfig::LARGE_SLM) => cache(ZE_CACHE_CONFIG_FLAG_LARGE_SLM),
            ExecInfo::Cache(KernelCacheConfig::LARGE_DATA) => {
                cache(ZE_CACHE_CONFIG_FLAG_LARGE_DATA)
            }
            ExecInfo::Cache(_) => cache(0),
        }
    }

    fn over(self, old: Self) -> Self {
        Self {
            indirect_access: self.indirect_access.or(old.indirect_access),
            cache: self.cache.or(old.cache),
        }
    }

    fn apply(self, kernel: &mut ZeKernel) -> Result<()> {
        if let Some(flags) = self.indirect_access {
            kernel.set_indirect_access(flags)?;
        }
        if let Some(flags) = self.cache {
            // It is a hint, which not every device can take.
            kernel.set_cache_config(flags).if_offered()?;
        }
        Ok(())
    }

    fn apply_to_all(self, bound: &mut Bound) -> Result<()> {
        bound.targets.iter_mut().try_for_each(|target| self.apply(&mut target.raw))
    }
}

impl Kernel {
    fn new(
        instances: Vec<Instance>,
        kernels: Vec<ZeKernel>,
        is_native: bool,
        name: String,
        program: &Object<Program>,
        context: &Object<Context>,
    ) -> Ref<Self> {
        let count = instances[0].properties.numKernelArgs as usize;
        let bindings = KernelInstances::new(Bound::new(kernels, count));
        Ref::new(Self {
            instances,
            is_native,
            bindings,
            recipe: Mutex::new((!is_native).then(Recipe::default)),
            reaches_large: !is_native && program.reaches_large(),
            rebuilt: Mutex::default(),
            generation: program.generation(),
            name,
            scalar_sizes: OnceLock::new(),
            program: program.share(),
            context: context.share(),
        })
    }

    fn change_recipe(&self, recipe: Option<Recipe>) {
        *lock(&self.recipe) = recipe;
        let copies = self.take_copies();
        if !copies.is_empty() {
            self.context.retire(copies);
        }
    }

    fn take_copies(&self) -> Vec<Target> {
        self.bindings.take_copies().into_iter().flat_map(|bound| bound.targets).collect()
    }

    fn share_with_native_code(&self) {
        let mut bound = self.bindings.main();
        bound.is_shared = true;
        bound.review();
        self.change_recipe(None);
    }

    fn instance(&self, device: &Device) -> Result<(usize, &Instance)> {
        match self.instances.first() {
            Some(first) if first.device.raw == device.raw => Ok((0, first)),
            _ => self.find_instance(device),
        }
    }

    fn find_instance(&self, device: &Device) -> Result<(usize, &Instance)> {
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
        self.program.rejection(device).unwrap_or_else(|| {
            error!(INVALID_DEVICE, "{:?} is not built for {}", self.name, device.name())
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let main = std::mem::take(&mut self.bindings.main().targets);
        self.context.retire((main, self.take_copies()));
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
        let (mut instances, mut kernels) = (Vec::new(), Vec::new());
        for (device, modules) in program.executables()? {
            let has_it = |module: &ZeModule| {
                module.kernel_names().is_ok_and(|names| names.iter().any(|it| **it == *name))
            };
            let module = modules[1..].iter().find(|module| has_it(module)).unwrap_or(&modules[0]);
            let raw = ZeKernel::new(module, name)
                .map_err(|error| no_such_kernel(program, name).unwrap_or(error))?;
            instances.push(Instance::new(&raw, Some(module.clone()), device)?);
            kernels.push(raw);
        }
        let name = name.to_string_lossy().into();
        Ok(Self::new(instances, kernels, program.is_native(), name, program, &program.context))
    }

    fn set_arg(&self, index: u32, arg: Arg<LevelZero>) -> Result<()> {
        let mut bound = self.bindings.main();
        bound.review();
        self.bind(&mut bound, index, arg)
    }

    fn set_exec_info(&self, info: ExecInfo) -> Result<()> {
        let (mut bound, change) = (self.bindings.main(), Recipe::of(info));
        let old = *lock(&self.recipe);
        let new = old.map(|old| change.over(old));
        // libsycl repeats the cache's setting at each launch.
        if old.is_some() && new == old {
            return Ok(());
        }
        let applied = change.apply_to_all(&mut bound);
        self.change_recipe(new.filter(|_| applied.is_ok()));
        applied
    }

    fn info(&self, query: KernelInfo) -> Result<Answer> {
        Ok(match query {
            KernelInfo::FUNCTION_NAME => Answer::text(&self.name),
            KernelInfo::NUM_ARGS => self.instances[0].properties.numKernelArgs.into(),
            KernelInfo::NUM_REGS => match self.bindings.main().targets[0].raw.registers()? {
                0 => return Err(Error::unanswered()),
                count => count.into(),
            },
            KernelInfo::CONTEXT => (&self.context).into(),
            KernelInfo::PROGRAM => (&self.program).into(),
            KernelInfo::ATTRIBUTES => {
                Answer::text(self.bindings.main().targets[0].raw.attributes()?)
            }
            KernelInfo::SPILL_MEM_SIZE => {
                // A device that has rejected the program spills nothing.
                let size = |device: &Ref<Device>| {
                    self.instance(device).map_or(0, |(_, it)| it.properties.spillMemSize)
                };
                Answer::list(&self.program.devices.iter().map(size).collect::<Vec<_>>())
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
            Info::LOCAL_MEM_SIZE => self
                .bindings
                .main()
                .local_memory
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
        instance.suggest(&mut self.bindings.main().targets[number], range)
    }

    fn cooperative_groups(
        &self,
        device: &Object<Device>,
        group: [usize; 3],
        more_memory: usize,
    ) -> Result<u32> {
        let ((number, instance), bound) = (self.instance(device)?, &mut *self.bindings.main());
        let all_memory =
            bound.local_memory + instance.properties.localMemSize as usize + more_memory;
        let target = &mut bound.targets[number];
        if bound.is_shared {
            target.settings = Settings::default();
        }
        instance.cooperative_groups(target, group, (more_memory, all_memory))
    }

    fn native(&self) -> usize {
        self.share_with_native_code();
        self.bindings.main().targets[0].raw.raw().0 as usize
    }

    /// Level Zero does not tell a kernel's device, so its limits are those of the first.
    #[allow(unsafe_code)]
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        program: Option<&Object<Program>>,
    ) -> Result<Ref<Self>> {
        let unknown = "hProgram is null, and Level Zero does not tell a kernel's program";
        let program = program.ok_or_else(|| error!(INVALID_NULL_HANDLE, "{unknown}"))?;
        let executables = program.executables()?;
        let (device, module) = (executables[0].0.clone(), Some(executables[0].1[0].clone()));
        // SAFETY: the caller's promise.
        let import = |owned| unsafe {
            ZeKernel::import(context.raw(), module.clone(), Native { owned, ..native })
        };
        // A failed import must leave the kernel alone, so it is only borrowed for the queries.
        let borrowed = import(false);
        let (name, instance) =
            (borrowed.name()?, Instance::new(&borrowed, module.clone(), device)?);
        let kernel =
            Self::new(vec![instance], vec![import(native.owned)], true, name, program, context);
        kernel.share_with_native_code();
        Ok(kernel)
    }
}
