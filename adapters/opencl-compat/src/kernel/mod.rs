//! Kernels of translated programs, and all kernels of the GPUs that the layer serves.
//!
//! A translated kernel takes each pointer as the sum of a buffer and an added `ulong` parameter.
//! USM goes in the second, since the driver spends time on each pointer that it knows of.

mod info;
mod instances;
mod local_memory;

pub use info::sub_group_info;

use crate::driver::{self, Argument, Error, Event, Handle, Owned, Queue, Range, Result, require};
use crate::platform::Profile;
use crate::program::source::is_onemkls;
use crate::program::{Executable, Program, Reference};
use crate::registry::Registry;
use crate::usm::native_svm;
use instances::Instances;
use opencl_sys::*;
use parking_lot::Mutex;
use rur_translate::ParameterKind;
use std::sync::Arc;

pub static KERNELS: Registry<Kernel> = Registry::new();

/// The largest group that NVIDIA's driver promises for a kernel with any number of registers.
const SMALL_GROUP: usize = 256;

pub struct Kernel {
    name: Arc<str>,
    profile: Arc<Profile>,
    translated: Option<Translated>,
    /// oneMKL passes 8 bytes for parameters of 4, and Intel's GPU drivers take the first half.
    takes_wide_arguments: bool,
    /// Only on NVIDIA's driver.
    instances: Option<Mutex<Instances>>,
}

struct Translated {
    program: Reference,
    executable: Arc<Executable>,
    index: usize,
    fixed_local_bytes: usize,
}

impl Translated {
    fn description(&self) -> &rur_translate::Kernel {
        &self.executable.translation.kernels[self.index]
    }
}

impl Kernel {
    fn new(name: &str, profile: Arc<Profile>, translated: Option<Translated>) -> Self {
        let instances = profile.is_nvidia().then(Mutex::default);
        let takes_wide_arguments = profile.is_gpu;
        Self { name: name.into(), profile, translated, takes_wide_arguments, instances }
    }

    pub fn create(
        handle: &driver::Program,
        program: &Program,
        name: &str,
    ) -> Result<Owned<driver::Kernel>> {
        let executable = program.executable()?;
        let kernels = &executable.translation.kernels;
        let index = kernels.iter().position(|it| it.name == name);
        let index = index.ok_or(Error(CL_INVALID_KERNEL_NAME))?;
        let kernel = executable.code.kernel(&kernels[index].source_name)?;
        let devices = program.context.devices()?;
        let profile = program.profile.clone();
        // Only launches on NVIDIA's driver need it.
        let fixed_local_bytes = match profile.is_nvidia() {
            true => {
                kernel.group_info(devices.first()?, CL_KERNEL_LOCAL_MEM_SIZE)?.number() as usize
            }
            false => 0,
        };
        let program = Reference::new(handle)?;
        let translated = Translated { program, executable, index, fixed_local_bytes };
        let record = Self::new(name, profile, Some(translated));
        KERNELS.insert(kernel.id(), Arc::new(record));
        Ok(kernel)
    }

    /// Notes a kernel that the driver has made from a program of its own, if it needs a record.
    pub fn adopt(kernel: &driver::Kernel) -> Result {
        let profile = Profile::of_context(&*kernel.program()?.context()?);
        if let Some(profile) = profile.filter(|it| it.is_gpu) {
            let name = kernel.info(CL_KERNEL_FUNCTION_NAME)?.text();
            let takes_wide_arguments = is_onemkls(&kernel.program()?.source().unwrap_or_default());
            let record = Self { takes_wide_arguments, ..Self::new(&name, profile, None) };
            KERNELS.insert(kernel.id(), Arc::new(record));
        }
        Ok(())
    }

    /// Notes the driver's clone of this kernel.
    pub fn adopt_clone(&self, clone: &driver::Kernel) -> Result {
        let copy = |it: &Translated| {
            let (program, executable) = (Reference::new(&it.program.0)?, it.executable.clone());
            Ok(Translated { program, executable, ..*it })
        };
        let record = Self {
            name: self.name.clone(),
            profile: self.profile.clone(),
            translated: self.translated.as_ref().map(copy).transpose()?,
            takes_wide_arguments: self.takes_wide_arguments,
            instances: self.instances.as_ref().map(|it| Mutex::new(it.lock().for_clone())),
        };
        KERNELS.insert(clone.id(), Arc::new(record));
        Ok(())
    }

    pub fn set(&self, handle: &driver::Kernel, index: u32, argument: Argument) -> Result {
        let Some(translated) = &self.translated else {
            return self.set_or_narrow(handle, index, argument);
        };
        let parameter = translated.description().parameters.get(index as usize);
        let parameter = parameter.ok_or(Error(CL_INVALID_ARG_INDEX))?;
        match (parameter.address_index, argument) {
            // The driver spends half a microsecond of each launch on each pointer that it knows of.
            // And it refuses any other, such as an array's end, which a kernel may well be given.
            (Some(address_index), Argument::Svm(address)) if !native_svm::has(address) => {
                self.set_null(handle, index)?;
                self.set_exactly(handle, address_index, Argument::of(address))
            }
            (Some(address_index), argument) => {
                self.set_exactly(handle, index, argument)?;
                self.set_null(handle, address_index)
            }
            (None, Argument::Bytes(bytes))
                if parameter.kind == ParameterKind::Value && bytes.len() != parameter.size =>
            {
                let narrow = self.narrowed(&Argument::Bytes(bytes)).filter(|_| parameter.size == 4);
                self.set_exactly(handle, index, narrow.ok_or(Error(CL_INVALID_ARG_SIZE))?)
            }
            (None, argument) => self.set_exactly(handle, index, argument),
        }
    }

    /// For a kernel in OpenCL C, whose parameters only the driver knows.
    fn set_or_narrow(&self, handle: &driver::Kernel, index: u32, argument: Argument) -> Result {
        let narrow = self.narrowed(&argument);
        match (self.set_exactly(handle, index, argument), narrow) {
            (Err(Error(CL_INVALID_ARG_SIZE)), Some(narrow)) => {
                self.set_exactly(handle, index, narrow)
            }
            (outcome, _) => outcome,
        }
    }

    fn narrowed(&self, argument: &Argument) -> Option<Argument> {
        let Argument::Bytes(bytes) = argument else { return None };
        (self.takes_wide_arguments && bytes.len() == 8).then(|| Argument::Bytes(bytes[..4].into()))
    }

    /// It mostly is so already.
    fn set_null(&self, handle: &driver::Kernel, index: u32) -> Result {
        match self.instances.as_ref().is_some_and(|it| it.lock().is_null(index as usize)) {
            true => Ok(()),
            false => self.set_exactly(handle, index, Argument::of(0usize)),
        }
    }

    fn set_exactly(&self, handle: &driver::Kernel, index: u32, argument: Argument) -> Result {
        handle.set(index, &argument)?;
        if let Some(instances) = &self.instances {
            instances.lock().note(index as usize, argument);
        }
        Ok(())
    }

    pub fn launch(
        &self,
        handle: &driver::Kernel,
        queue: &Queue,
        range: Range,
        after: &[Event],
        wants_event: bool,
    ) -> Result<Option<Owned<Event>>> {
        let group = range.local.map(|it| it.iter().fold(1, |all, size| size.saturating_mul(all)));
        if let Some((group, limit)) = group.zip(self.stated_group_limit()) {
            require(group <= limit, CL_INVALID_WORK_GROUP_SIZE)?;
        }
        let Some(instances) = &self.instances else {
            return handle.launch(queue, range, after, wants_event);
        };
        crate::fault::check_not_lost(queue)?;
        // The compiler itself keeps a kernel within the registers of a size that it requires.
        let is_large = group.is_some_and(|group| group > SMALL_GROUP);
        let limited = match self.translated.as_ref().filter(|_| is_large) {
            Some(it) if it.description().work_group_size.is_none() => {
                it.executable.for_large_groups()?
            }
            _ => None,
        };
        let mut instances = instances.lock();
        let slack = self.translated.as_ref().and_then(|it| {
            let (parameters, group) = (&it.description().parameters, group.unwrap_or(SMALL_GROUP));
            local_memory::with_slack(parameters, instances.arguments(), it.fixed_local_bytes, group)
        });
        let instance = instances.prepare(handle, limited)?;
        if let Some((index, _, padded)) = slack {
            instance.set(index, &Argument::Size(padded))?;
        }
        let event = instance.launch(queue, range, after, wants_event);
        // Queries show the application's own size. The next launch sets it anew in any case.
        if let Some((index, own, _)) = slack {
            _ = instance.set(index, &Argument::Size(own));
        }
        event.inspect(|_| crate::fault::note_launch(&self.name))
    }

    /// The most work-items that the module and its translation allow in a group.
    fn stated_group_limit(&self) -> Option<usize> {
        let description = self.translated.as_ref()?.description();
        let sizes = description.work_group_size.or(description.max_work_group_size);
        let stated = sizes.map_or(u32::MAX, |it| it.into_iter().fold(1, u32::saturating_mul));
        Some(stated.min(self.profile.target.dialect.max_work_group_size()) as usize)
    }
}
