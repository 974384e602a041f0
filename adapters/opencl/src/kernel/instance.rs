//! One of the driver's kernels, and the arguments that it has been given.

use super::sticky_svm::StickySvm;
use crate::driver::{ClKernel, ExclusiveKernel, PointerKind};
use crate::quirks::Quirk;
use crate::svm::Reach;
use crate::{Context, Mem, OpenCl, Sampler};
use rur_adapter_common::arguments::{Given, Value};
use ur_api::Result;
use ur_api::adapter::{Arg, Context as _};
use ur_api::object::WeakRef;

pub struct Instance {
    pub kernel: ExclusiveKernel,
    pub given: Given,
    /// The arguments that are objects, by index. OpenCL does not keep them alive, and a launch with
    /// one that is gone would crash.
    pub objects: Vec<(u32, ObjectArg)>,
    /// Native code has the kernel too, and may change its arguments.
    pub is_shared: bool,
    /// Present if the kernel needs the list of all SVM.
    pub reach: Option<Reach>,
    pub sticky_svm: Option<StickySvm>,
}

pub enum ObjectArg {
    Mem(WeakRef<Mem>),
    Sampler(WeakRef<Sampler>),
}

impl ObjectArg {
    fn of(arg: Arg<OpenCl>) -> Option<Self> {
        match arg {
            Arg::Mem(Some(mem), _) => Some(Self::Mem(mem.downgrade())),
            Arg::Sampler(sampler) => Some(Self::Sampler(sampler.downgrade())),
            _ => None,
        }
    }

    fn is(&self, arg: Arg<OpenCl>) -> bool {
        match (self, arg) {
            (Self::Mem(own), Arg::Mem(Some(mem), _)) => own.is(mem),
            (Self::Sampler(own), Arg::Sampler(sampler)) => own.is(sampler),
            _ => false,
        }
    }

    fn is_alive(&self) -> bool {
        match self {
            Self::Mem(mem) => mem.is_alive(),
            Self::Sampler(sampler) => sampler.is_alive(),
        }
    }
}

/// Makes `kernel` take the context's kind of pointers.
pub fn exclusive(kernel: ClKernel, context: &Context) -> ExclusiveKernel {
    let pointers = if context.svm().is_some() { PointerKind::Svm } else { PointerKind::IntelUsm };
    ExclusiveKernel::new(kernel, pointers)
}

impl Instance {
    pub fn new(kernel: ClKernel, parameters: usize, context: &Context) -> Self {
        let is_sticky =
            context.svm().is_some() && context.devices[0].has(Quirk::StickySvmArguments);
        Self {
            kernel: exclusive(kernel, context),
            given: Given::new(parameters),
            objects: Vec::new(),
            is_shared: false,
            reach: None,
            sticky_svm: is_sticky.then(|| StickySvm::new(parameters)),
        }
    }

    /// Catches up with allocations that have come and gone. Call it after locking the instance.
    pub fn review(&mut self, context: &Context) -> Result<()> {
        self.given.review(self.is_shared);
        let Some(reach) = &mut self.reach else { return Ok(()) };
        reach.refresh(context, |list| {
            self.sticky_svm.iter_mut().for_each(|sticky| sticky.note_list(list));
            self.kernel.set_indirect_pointers(list)
        })
    }

    /// Passes `arg` on unless the driver has it. The kernel must have that parameter.
    // Passed between functions, an `Arg` is stored in parts and loaded whole, which stalls the processor.
    #[inline(always)]
    pub fn set_arg(&mut self, context: &Context, index: u32, arg: Arg<OpenCl>) -> Result<()> {
        let value = match arg {
            Arg::Value(bytes) => Value::Bytes(bytes),
            Arg::Local(size) => Value::Local(size),
            Arg::Pointer(pointer) => Value::Pointer(pointer as usize),
            Arg::Mem(None, _) => Value::Pointer(0),
            Arg::Mem(Some(mem), _) => Value::Object(mem.raw()? as usize),
            Arg::Sampler(sampler) => Value::Object(sampler.raw() as usize),
        };
        let is_pointer = matches!(value, Value::Pointer(1..));
        if is_pointer {
            context.check_has_usm()?;
        }
        // A new object may have the handle of one that has ended.
        if self.objects.iter().any(|(at, old)| *at == index && !old.is(arg)) {
            self.given.forget(index);
        }
        if self.given.set(index, value, || pass_on(&mut self.kernel, index, value))? {
            self.objects.retain(|(at, _)| *at != index);
            self.objects.extend(ObjectArg::of(arg).map(|object| (index, object)));
            if is_pointer && let Some(sticky) = &mut self.sticky_svm {
                sticky.note_pointer(index);
            }
        }
        Ok(())
    }

    /// The index of an argument that has been released.
    pub fn released(&self) -> Option<u32> {
        self.objects.iter().find(|(_, object)| !object.is_alive()).map(|(index, _)| *index)
    }
}

/// Gives the driver a value of the application's.
#[allow(unsafe_code)]
pub(super) fn pass_on(kernel: &mut ExclusiveKernel, index: u32, value: Value) -> Result<()> {
    // SAFETY: `Kernel::bind` has checked the index, and UR's caller vouches that the value fits the
    // parameter. Launches and suggestions first ask `Instance::released`.
    unsafe { kernel.set_arg(index, value) }
}
