//! Kernels of translated programs, and all kernels of NVIDIA's driver.

mod info;
mod instances;

pub use info::sub_group_info;

use crate::driver::{self, Argument, Error, Event, Handle, Owned, Queue, Range, Result, require};
use crate::platform::Profile;
use crate::program::{Executable, Program, Reference};
use crate::registry::Registry;
use instances::Instances;
use opencl_sys::*;
use parking_lot::Mutex;
use rur_translate::{Dialect, ParameterKind};
use std::sync::Arc;

pub static KERNELS: Registry<Kernel> = Registry::new();

/// The largest group that NVIDIA's driver promises for a kernel with any number of registers.
const SMALL_GROUP: usize = 256;

pub struct Kernel {
    name: Arc<str>,
    translated: Option<Translated>,
    /// Only on NVIDIA's driver.
    instances: Option<Mutex<Instances>>,
}

struct Translated {
    program: Reference,
    executable: Arc<Executable>,
    index: usize,
    dialect: Dialect,
    is_for_gpu: bool,
    /// The limit on registers has moved some of its values to memory.
    spills: bool,
}

impl Translated {
    fn description(&self) -> &rur_translate::Kernel {
        &self.executable.translation.kernels[self.index]
    }
}

impl Kernel {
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
        let is_for_gpu = devices.first()?.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0;
        let is_nvidia = program.profile.is_nvidia();
        let dialect = program.profile.target.dialect;
        let spills = is_nvidia
            && kernel.group_info(devices.first()?, CL_KERNEL_PRIVATE_MEM_SIZE)?.number() > 0;
        let program = Reference::new(handle)?;
        let translated =
            Some(Translated { program, executable, index, dialect, is_for_gpu, spills });
        let record =
            Self { name: name.into(), translated, instances: is_nvidia.then(Mutex::default) };
        KERNELS.insert(kernel.id(), Arc::new(record));
        Ok(kernel)
    }

    /// Notes a kernel that the driver has made from a program of its own, if it needs a record.
    pub fn adopt(kernel: &driver::Kernel) -> Result {
        if Profile::of_context(&*kernel.program()?.context()?).is_some_and(|it| it.is_nvidia()) {
            let name = kernel.info(CL_KERNEL_FUNCTION_NAME)?.text().into();
            let record = Self { name, translated: None, instances: Some(Mutex::default()) };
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
            translated: self.translated.as_ref().map(copy).transpose()?,
            instances: self.instances.as_ref().map(|it| Mutex::new(it.lock().for_clone())),
        };
        KERNELS.insert(clone.id(), Arc::new(record));
        Ok(())
    }

    pub fn set(&self, handle: &driver::Kernel, index: u32, mut argument: Argument) -> Result {
        if let Some(translated) = &self.translated {
            let parameter = translated.description().parameters.get(index as usize);
            let parameter = parameter.ok_or(Error(CL_INVALID_ARG_INDEX))?;
            if let (ParameterKind::Value, Argument::Bytes(bytes)) = (&parameter.kind, &mut argument)
            {
                // oneMKL passes 8 bytes for parameters of 4, as Intel's GPU drivers allow.
                if translated.is_for_gpu && (bytes.len(), parameter.size) == (8, 4) {
                    bytes.truncate(4);
                }
                require(bytes.len() == parameter.size, CL_INVALID_ARG_SIZE)?;
            }
        }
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
        let is_small = group.is_none_or(|group| group <= SMALL_GROUP);
        let spilling = self.translated.as_ref().filter(|it| it.spills && is_small);
        let unlimited = spilling.and_then(|it| it.executable.unlimited());
        let mut instances = instances.lock();
        let instance = instances.prepare(handle, unlimited)?;
        let event = instance.launch(queue, range, after, wants_event)?;
        crate::fault::note_launch(&self.name);
        Ok(event)
    }

    /// The most work-items that the module and its translation allow in a group.
    fn stated_group_limit(&self) -> Option<usize> {
        let translated = self.translated.as_ref()?;
        let description = translated.description();
        let sizes = description.work_group_size.or(description.max_work_group_size);
        let stated = sizes.map_or(u32::MAX, |it| it.into_iter().fold(1, u32::saturating_mul));
        Some(stated.min(translated.dialect.max_work_group_size()) as usize)
    }
}
