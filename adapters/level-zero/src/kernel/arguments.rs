//! A kernel's arguments. Most go to the driver at once, and the others at the launch.

use super::Kernel;
use super::instance::Settings;
use crate::driver::ZeKernel;
use crate::mem::Access;
use crate::{LevelZero, Mem, Sampler};
use rur_adapter_common::arguments::{Given, Value};
use std::sync::{Arc, Mutex};
use ur_api::adapter::{Arg, Args};
use ur_api::object::WeakRef;
use ur_api::sys::MemFlags;
use ur_api::{Error, Result, error};

/// The arguments that one launch at a time may change.
pub struct Bound {
    pub arguments: Vec<Argument>,
    /// How many of them a launch must look at.
    pub open: usize,
    /// The bytes of the local ones.
    pub local_memory: usize,
    /// By instance.
    pub targets: Vec<Target>,
    /// Native code has the kernel too, and may change its settings.
    pub is_shared: bool,
}

/// A driver's kernel, and what it has been given.
pub struct Target {
    pub raw: ZeKernel,
    pub given: Given,
    pub settings: Settings,
    /// It takes the launches that are held back.
    pub stand_in: Option<Arc<Mutex<ZeKernel>>>,
}

pub enum Argument {
    Unset,
    /// The driver has it.
    Plain,
    Local(usize),
    /// It may be a pointer, which a driver maps on the kernel's card or refuses there. So of several
    /// instances only one that is launched gets it.
    Word(usize),
    /// The driver gets these at the launch, when the device is known.
    Mem(WeakRef<Mem>, Access),
    Sampler(WeakRef<Sampler>),
}

impl Argument {
    fn is_open(&self) -> bool {
        !matches!(self, Self::Plain | Self::Local(_))
    }

    fn local_memory(&self) -> Option<usize> {
        if let Self::Local(size) = self { Some(*size) } else { None }
    }
}

impl Bound {
    /// `kernels` has one for each instance, each with `count` parameters.
    pub fn new(kernels: Vec<ZeKernel>, count: usize) -> Self {
        let target = |raw| Target {
            raw,
            given: Given::new(count),
            settings: Settings::of_new_kernel(),
            stand_in: None,
        };
        Self {
            arguments: (0..count).map(|_| Argument::Unset).collect(),
            open: count,
            local_memory: 0,
            targets: kernels.into_iter().map(target).collect(),
            is_shared: false,
        }
    }

    pub fn review(&mut self) {
        self.targets.iter_mut().for_each(|target| target.given.review(self.is_shared));
    }

    fn note(&mut self, index: u32, argument: Argument) {
        let (is_open, local) = (argument.is_open(), argument.local_memory());
        let old = std::mem::replace(&mut self.arguments[index as usize], argument);
        self.open = self.open + usize::from(is_open) - usize::from(old.is_open());
        if local != old.local_memory() {
            let sizes = self.arguments.iter().filter_map(Argument::local_memory);
            self.local_memory = sizes.fold(0, usize::saturating_add);
            self.targets.iter_mut().for_each(|target| target.settings.forget_suggestion());
        }
    }

    /// A new object may have the handle or the address of one that has ended.
    fn note_object(&mut self, index: u32, argument: Argument) {
        self.targets.iter_mut().for_each(|target| target.given.forget(index));
        self.note(index, argument);
    }
}

impl Kernel {
    /// Passes `value` on unless the driver has it, and returns whether it did.
    pub(super) fn set(&self, target: &mut Target, index: u32, value: Value) -> Result<bool> {
        let raw = &mut target.raw;
        target.given.set(index, value, || {
            if let Value::Bytes(bytes) = value {
                self.check_size(index, bytes.len())?;
            }
            pass_on(raw, index, value).map_err(|error| self.not_set(error, index))
        })
    }

    fn not_set(&self, error: Error, index: u32) -> Error {
        error.about(format_args!("cannot set argument {index} of {:?}", self.name))
    }

    /// The remedy for [`crate::quirks::Quirk::TruncatesArguments`]. oneMKL counts on the cut for whole words.
    fn check_size(&self, index: u32, size: usize) -> Result<()> {
        if size <= size_of::<usize>() {
            return Ok(());
        }
        let read = || self.program.scalar_parameters(&self.name);
        match self.scalar_sizes.get_or_init(|| read().unwrap_or_default()).get(index as usize) {
            Some(Some(own)) => Err(error!(
                INVALID_KERNEL_ARGUMENT_SIZE,
                "argument {index} of {:?} has {own} bytes, and the value {size}", self.name
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn bind_all(&self, bound: &mut Bound, args: Args<LevelZero>) -> Result<()> {
        bound.review();
        args.each(|index, arg| self.bind(bound, index, arg))
    }

    /// `bound` must have been reviewed since it was locked.
    pub(super) fn bind(&self, bound: &mut Bound, index: u32, arg: Arg<LevelZero>) -> Result<()> {
        let count = bound.arguments.len();
        let Some(old) = bound.arguments.get_mut(index as usize) else {
            return Err(error!(
                INVALID_KERNEL_ARGUMENT_INDEX,
                "{:?} has {count} arguments, and none is number {index}", self.name
            ));
        };
        let (value, argument) = match arg {
            Arg::Value(bytes) => (Value::Bytes(bytes), Argument::Plain),
            Arg::Pointer(pointer) => (Value::Pointer(pointer.addr()), Argument::Plain),
            Arg::Mem(None, _) => (Value::Pointer(0), Argument::Plain),
            Arg::Local(size) => (Value::Local(size), Argument::Local(size)),
            Arg::Mem(Some(mem), flags) => {
                let access =
                    if flags == MemFlags::READ_ONLY { Access::Read } else { Access::Write };
                match old {
                    Argument::Mem(same, old_access) if same.is(mem) => *old_access = access,
                    _ => bound.note_object(index, Argument::Mem(mem.downgrade(), access)),
                }
                return Ok(());
            }
            Arg::Sampler(sampler) => {
                if !matches!(old, Argument::Sampler(same) if same.is(sampler)) {
                    bound.note_object(index, Argument::Sampler(sampler.downgrade()));
                }
                return Ok(());
            }
        };
        if let Some(word) = as_word(value).filter(|_| bound.targets.len() > 1) {
            if !matches!(old, Argument::Word(_)) {
                // The driver says at once if the parameter takes no word.
                self.set(&mut bound.targets[0], index, Value::Pointer(0))?;
            }
            bound.note(index, Argument::Word(word));
        } else {
            bound.targets.iter_mut().try_for_each(|it| self.set(it, index, value).map(drop))?;
            bound.note(index, argument);
        }
        Ok(())
    }
}

#[allow(unsafe_code)]
fn pass_on(raw: &mut ZeKernel, index: u32, value: Value) -> Result<()> {
    // SAFETY: the application vouches that an argument suits its parameter, and objects are held.
    unsafe {
        match value {
            Value::Bytes(bytes) => raw.set_argument(index, bytes),
            Value::Pointer(word) | Value::Object(word) => {
                raw.set_argument(index, &word.to_ne_bytes())
            }
            Value::Local(size) => raw.set_local_memory(index, size),
        }
    }
}

pub(super) fn as_word(value: Value) -> Option<usize> {
    match value {
        Value::Pointer(address) => Some(address),
        Value::Bytes(bytes) => bytes.try_into().ok().map(usize::from_ne_bytes),
        _ => None,
    }
}
