//! Arguments and launches.

use super::Kernel;
use super::instance::{Instance, Settings};
use crate::mem::Access;
use crate::queue::Chain;
use crate::{LevelZero, Mem, Queue, Sampler};
use rur_adapter_common::lock;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::sync::MutexGuard;
use ur_api::adapter::{Arg, NdRange};
use ur_api::object::WeakRef;
use ur_api::sys::MemFlags;
use ur_api::{Error, Ref, Result, ensure, error};
use ze_sys::*;

/// Level Zero keeps arguments and sizes in the kernel, so a launch holds this from the first
/// argument until the driver has taken them all.
pub struct Bound {
    arguments: Vec<Argument>,
    /// By instance.
    pub settings: Vec<Settings>,
    /// Native code has the kernel too, and may change its settings.
    pub is_shared: bool,
}

enum Argument {
    Unset,
    /// The driver has it.
    Plain,
    /// It may be a pointer, which a driver maps on the kernel's card or refuses there. So of several
    /// instances only one that is launched gets it.
    Word {
        value: usize,
        given_to: Option<usize>,
    },
    Local(usize),
    /// The driver gets these at the launch, when the device is known.
    Mem(WeakRef<Mem>, Access),
    Sampler(WeakRef<Sampler>),
}

fn as_word(arg: Arg<LevelZero>) -> Option<usize> {
    match arg {
        Arg::Pointer(pointer) => Some(pointer as usize),
        Arg::Value(bytes) => bytes.try_into().ok().map(usize::from_ne_bytes),
        _ => None,
    }
}

impl Bound {
    pub fn new(instances: &[Instance]) -> Self {
        Self {
            arguments: (0..instances[0].properties.numKernelArgs)
                .map(|_| Argument::Unset)
                .collect(),
            settings: vec![Settings::of_new_kernel(); instances.len()],
            is_shared: false,
        }
    }

    pub fn local_memory(&self) -> usize {
        let size =
            |argument: &Argument| if let Argument::Local(size) = argument { *size } else { 0 };
        self.arguments.iter().map(size).fold(0, usize::saturating_add)
    }
}

/// A kernel that is ready to run, and that no other thread can change.
pub struct Armed<'a> {
    _held: Option<MutexGuard<'a, ()>>,
    _bound: MutexGuard<'a, Bound>,
    /// They must not be retired before the launch is queued.
    buffers: SmallVec<[(u32, Ref<Mem>, Access); 8]>,
    _samplers: Vec<Ref<Sampler>>,
    kernel: &'a Kernel,
    instance: &'a Instance,
    groups: ze_group_count_t,
}

impl Kernel {
    /// The caller must have locked the arguments.
    #[inline]
    fn set(
        &self,
        instance: &Instance,
        index: u32,
        size: usize,
        value: *const c_void,
    ) -> Result<()> {
        // SAFETY: the lock is held, and every caller passes null or `size` bytes, which the driver copies.
        unsafe { call!(zeKernelSetArgumentValue(instance.raw(), index, size, value)) }.map_err(
            |error| error.about(format_args!("cannot set argument {index} of {:?}", self.name)),
        )
    }

    /// Level Zero spells a null pointer as no value, which for a number means zero too.
    #[inline]
    fn set_bytes(&self, instance: &Instance, index: u32, bytes: &[u8]) -> Result<()> {
        let is_null = bytes == [0; size_of::<usize>()];
        self.set(
            instance,
            index,
            bytes.len(),
            if is_null { std::ptr::null() } else { bytes.as_ptr().cast() },
        )
    }

    #[inline]
    fn set_word(&self, instance: &Instance, index: u32, word: usize) -> Result<()> {
        self.set_bytes(instance, index, &word.to_ne_bytes())
    }

    /// Intel's driver cuts a value short without a word. oneMKL counts on that for whole words.
    #[inline]
    fn check_size(&self, index: u32, size: usize) -> Result<()> {
        if size <= size_of::<usize>() {
            return Ok(());
        }
        let read = || self.program.as_ref()?.scalar_parameters(&self.name);
        match self.scalar_sizes.get_or_init(|| read().unwrap_or_default()).get(index as usize) {
            Some(Some(own)) => Err(error!(
                INVALID_KERNEL_ARGUMENT_SIZE,
                "argument {index} of {:?} has {own} bytes, and the value {size}", self.name
            )),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn bind(&self, bound: &mut Bound, index: u32, arg: Arg<LevelZero>) -> Result<()> {
        let count = bound.arguments.len();
        ensure!(
            (index as usize) < count,
            INVALID_KERNEL_ARGUMENT_INDEX,
            "{:?} has {count} arguments, and none is number {index}",
            self.name
        );
        if self.instances.len() > 1
            && let Some(value) = as_word(arg)
        {
            let argument = &mut bound.arguments[index as usize];
            if !matches!(argument, Argument::Word { .. }) {
                // The driver says at once if the parameter takes no word.
                self.set_word(&self.instances[0], index, 0)?;
            }
            *argument = Argument::Word { value, given_to: None };
            return Ok(());
        }
        let mut instances = self.instances.iter();
        bound.arguments[index as usize] = match arg {
            Arg::Value(bytes) => {
                self.check_size(index, bytes.len())?;
                instances.try_for_each(|it| self.set_bytes(it, index, bytes))?;
                Argument::Plain
            }
            Arg::Pointer(pointer) => instances
                .try_for_each(|it| self.set_word(it, index, pointer as usize))
                .map(|()| Argument::Plain)?,
            Arg::Mem(None, _) => instances
                .try_for_each(|it| self.set_word(it, index, 0))
                .map(|()| Argument::Plain)?,
            Arg::Local(size) => {
                instances.try_for_each(|it| self.set(it, index, size, std::ptr::null()))?;
                bound.settings.iter_mut().for_each(Settings::forget_suggestion);
                Argument::Local(size)
            }
            Arg::Mem(Some(mem), flags) => Argument::Mem(
                mem.downgrade(),
                if flags == MemFlags::READ_ONLY { Access::Read } else { Access::Write },
            ),
            Arg::Sampler(sampler) => Argument::Sampler(sampler.downgrade()),
        };
        Ok(())
    }

    /// Sets `args` and the sizes, and keeps them so until the result is dropped.
    #[inline]
    pub fn arm<'a>(
        &'a self,
        queue: &'a Queue,
        range: &NdRange,
        args: &[(u32, Arg<LevelZero>)],
    ) -> Result<Armed<'a>> {
        ensure!(
            self.context.raw() == queue.context.raw(),
            INVALID_CONTEXT,
            "{:?} is of another context than the queue",
            self.name
        );
        let (number, instance) = self.instance(&queue.device)?;
        let mut bound = lock(&self.bound);
        args.iter().try_for_each(|(index, arg)| self.bind(&mut bound, *index, *arg))?;
        let (mut buffers, mut samplers, mut local) =
            (SmallVec::new(), Vec::new(), instance.properties.localMemSize as usize);
        let is_shared = bound.is_shared;
        for (index, argument) in (0..).zip(&mut bound.arguments) {
            let released = || {
                error!(INVALID_KERNEL_ARGS, "argument {index} of {:?} has been released", self.name)
            };
            match argument {
                Argument::Unset => ensure!(
                    is_shared,
                    INVALID_KERNEL_ARGS,
                    "argument {index} of {:?} is not set",
                    self.name
                ),
                Argument::Plain => {}
                Argument::Word { value, given_to } => {
                    if *given_to != Some(number) {
                        self.set_word(instance, index, *value)?;
                        *given_to = Some(number);
                    }
                }
                Argument::Local(size) => local = local.saturating_add(*size),
                Argument::Mem(mem, access) => {
                    buffers.push((index, mem.upgrade().ok_or_else(released)?, *access))
                }
                Argument::Sampler(sampler) => {
                    let sampler = samplers.push_mut(sampler.upgrade().ok_or_else(released)?);
                    self.set_word(
                        instance,
                        index,
                        sampler.raw(self.context.home_of(&queue.device)?)?.0 as usize,
                    )?;
                }
            }
        }
        let most = queue.device.properties.compute.maxSharedLocalMemory as usize;
        ensure!(
            local <= most,
            OUT_OF_RESOURCES,
            "{:?} needs {local} bytes of local memory, and the device has {most}",
            self.name
        );
        if bound.is_shared {
            bound.settings[number] = Settings::default();
        }
        let groups = instance
            .shape(&mut bound.settings[number], range)
            .map_err(|error| self.refusal(error))?;
        let held = if buffers.is_empty() { None } else { queue.context.hold_buffers() };
        Ok(Armed {
            _held: held,
            _bound: bound,
            buffers,
            _samplers: samplers,
            kernel: self,
            instance,
            groups,
        })
    }

    #[cold]
    fn refusal(&self, error: Error) -> Error {
        error.about(format_args!("cannot launch {:?}", self.name))
    }
}

impl Armed<'_> {
    /// # Safety
    /// The kernel must be sound to run with its arguments.
    #[inline]
    pub unsafe fn launch(&self, chain: &mut Chain) -> Result<()> {
        for (index, mem, access) in &self.buffers {
            self.kernel.set_word(self.instance, *index, mem.locate(chain, *access)?)?;
        }
        // SAFETY: the kernel is retired, and the caller vouches for what it does.
        chain
            .last(|slot| unsafe {
                append!(slot, zeCommandListAppendLaunchKernel(self.instance.raw(), &self.groups))
            })
            .map_err(|error| self.kernel.refusal(error))
    }
}
