//! A launch that owns its arguments.
//!
//! It runs on a kernel of its own, so a replay leaves the application's kernel alone and finds every
//! argument set already.

use super::Recorder;
use std::ffi::c_void;
use std::sync::Arc;
use ur_api::adapter::{Adapter, Arg, Args, Kernel, NdRange, Update, Work};
use ur_api::sys::{
    ExpKernelArgMemObjTuple, ExpKernelArgProperties, ExpKernelArgType, ExpKernelArgValue,
    KernelGroupInfo, MemFlags, MemHandle, SamplerHandle,
};
use ur_api::{Object, Ref, Result, ensure, error};

/// The owned form of an [`Arg`].
pub enum Kept<A: Adapter> {
    Value(Arc<[u8]>),
    Pointer(usize),
    Mem(Ref<A::Mem>, MemFlags),
    Local(usize),
    Sampler(Ref<A::Sampler>),
}

impl<A: Adapter> Kept<A> {
    fn new(arg: Arg<A>) -> Self {
        match arg {
            Arg::Value(bytes) => Self::Value(bytes.into()),
            Arg::Pointer(pointer) => Self::Pointer(pointer as usize),
            Arg::Mem(None, _) => Self::Pointer(0),
            Arg::Mem(Some(mem), access) => Self::Mem(mem.share(), access),
            Arg::Local(size) => Self::Local(size),
            Arg::Sampler(sampler) => Self::Sampler(sampler.share()),
        }
    }

    pub fn arg(&self) -> Arg<'_, A> {
        match self {
            Self::Value(bytes) => Arg::Value(bytes),
            Self::Pointer(address) => Arg::Pointer(*address as *const c_void),
            Self::Mem(mem, access) => Arg::Mem(Some(mem), *access),
            Self::Local(size) => Arg::Local(*size),
            Self::Sampler(sampler) => Arg::Sampler(sampler),
        }
    }

    /// It points into what `self` owns.
    fn raw(&self, index: u32) -> ExpKernelArgProperties {
        use {ExpKernelArgType as Type, ExpKernelArgValue as Value};
        const WORD: usize = size_of::<usize>();
        let (r#type, size, value) = match self {
            Self::Value(it) => (Type::VALUE, it.len(), Value { value: it.as_ptr().cast() }),
            Self::Pointer(it) => (Type::POINTER, WORD, Value { pointer: *it as *const c_void }),
            Self::Mem(mem, flags) => {
                let tuple =
                    ExpKernelArgMemObjTuple { hMem: MemHandle(mem.as_ptr()), flags: *flags };
                (Type::MEM_OBJ, WORD, Value { memObjTuple: tuple })
            }
            Self::Local(size) => (Type::LOCAL, *size, Value::default()),
            Self::Sampler(it) => {
                (Type::SAMPLER, WORD, Value { sampler: SamplerHandle(it.as_ptr()) })
            }
        };
        ExpKernelArgProperties { r#type, index, size, value, ..Default::default() }
    }
}

pub struct Launch<A: Adapter> {
    /// The application's kernel.
    origin: Ref<A::Kernel>,
    /// A copy, or `origin` if no copy would behave as that does.
    kernel: Ref<A::Kernel>,
    range: NdRange,
    args: Vec<Option<Kept<A>>>,
    /// Those of `args` that are set, as a launch takes them.
    raw: Vec<ExpKernelArgProperties>,
}

// SAFETY: `raw` is only read, and points into `args` or to the application's memory.
unsafe impl<A: Adapter> Send for Launch<A> {}
// SAFETY: as for `Send`.
unsafe impl<A: Adapter> Sync for Launch<A> {}

/// The context and the device that work is recorded for.
pub type Home<'a, A> = (&'a Object<<A as Adapter>::Context>, &'a Object<<A as Adapter>::Device>);

impl<A: Recorder> Launch<A> {
    /// The kernel's present arguments stand in for those that `given` lacks.
    pub fn new(
        (context, device): Home<A>,
        origin: &Object<A::Kernel>,
        range: NdRange,
        given: &[(u32, Arg<A>)],
    ) -> Result<Self> {
        let mut snapshot = A::snapshot(origin);
        ensure!(snapshot.context.is(context), INVALID_CONTEXT, "the kernel is of another context");
        replace(&mut snapshot.args, given)?;
        let is_opaque = snapshot.is_shared && snapshot.args.iter().any(Option::is_none);
        let copy = if is_opaque { origin.share() } else { A::copy(origin)? };
        Self::checked(device, origin.share(), copy, range, snapshot.args)
    }

    pub fn updated(&self, home: Home<A>, update: Update<A>) -> Result<Self> {
        let range = (update.range)(&self.range)?;
        if let Some(other) = update.kernel.filter(|kernel| !kernel.is(&self.origin)) {
            return Self::new(home, other, range, update.args);
        }
        let again = |kept: &Option<Kept<A>>| kept.as_ref().map(|it| Kept::new(it.arg()));
        let mut args = Vec::from_iter(self.args.iter().map(again));
        replace(&mut args, update.args)?;
        Self::checked(home.1, self.origin.clone(), self.kernel.clone(), range, args)
    }

    /// Finds now what the driver would refuse in the middle of a replay.
    fn checked(
        device: &Object<A::Device>,
        origin: Ref<A::Kernel>,
        kernel: Ref<A::Kernel>,
        range: NdRange,
        args: Vec<Option<Kept<A>>>,
    ) -> Result<Self> {
        let (is_copy, runs) = (!kernel.is(&origin), !range.global.contains(&0));
        if let Some(local) = range.local.filter(|_| runs) {
            check_local_size::<A>(&kernel, device, local)?;
        }
        let mut raw = Vec::new();
        for (index, kept) in (0..).zip(&args) {
            match kept {
                Some(kept) if is_copy => kernel.set_arg(index, kept.arg())?,
                None if is_copy && runs => {
                    return Err(error!(
                        INVALID_KERNEL_ARGS,
                        "argument {index} is not set, or released"
                    ));
                }
                _ => {}
            }
            raw.extend(kept.as_ref().map(|kept| kept.raw(index)));
        }
        Ok(Self { origin, kernel, range, args, raw })
    }

    /// Whether nothing but the recording decides what it does.
    pub fn is_fixed(&self) -> bool {
        !self.kernel.is(&self.origin)
    }

    /// The addresses of its pointer arguments that are not null.
    pub fn pointers(&self) -> impl Iterator<Item = usize> {
        self.args.iter().filter_map(|kept| match kept {
            Some(Kept::Pointer(address @ 1..)) => Some(*address),
            _ => None,
        })
    }

    pub fn work(&self) -> Work<'_, A> {
        if self.range.global.contains(&0) {
            return Work::Marker;
        }
        // SAFETY: `self.args` keeps what each points to.
        let args = unsafe { Args::new(&self.raw) };
        Work::Launch { kernel: &self.kernel, range: &self.range, args }
    }
}

pub fn listed<A: Adapter>(args: Args<'_, A>) -> Result<Vec<(u32, Arg<'_, A>)>> {
    let mut all = Vec::new();
    args.each(|index, arg| {
        all.push((index, arg));
        Ok(())
    })?;
    Ok(all)
}

fn replace<A: Adapter>(args: &mut [Option<Kept<A>>], given: &[(u32, Arg<A>)]) -> Result<()> {
    let count = args.len();
    for (index, arg) in given {
        *args.get_mut(*index as usize).ok_or_else(|| {
            error!(
                INVALID_KERNEL_ARGUMENT_INDEX,
                "the kernel has {count} arguments, and none is number {index}"
            )
        })? = Some(Kept::new(*arg));
    }
    Ok(())
}

/// Whether a group must divide the range is left to the driver.
fn check_local_size<A: Adapter>(
    kernel: &A::Kernel,
    device: &Object<A::Device>,
    local: [usize; 3],
) -> Result<()> {
    // SAFETY: both queries below are answered with sizes.
    let ask =
        |query| kernel.group_info(device, query).map(|it| Vec::from_iter(unsafe { it.sizes() }));
    let most = ask(KernelGroupInfo::WORK_GROUP_SIZE)?[0];
    let fits = local.into_iter().fold(1, usize::saturating_mul) <= most;
    ensure!(fits, INVALID_WORK_GROUP_SIZE, "the local size {local:?} is over the kernel's {most}");
    let required = ask(KernelGroupInfo::COMPILE_WORK_GROUP_SIZE)?;
    ensure!(
        required.contains(&0) || required == local,
        INVALID_WORK_GROUP_SIZE,
        "the local size is {local:?}, and the kernel requires {required:?}"
    );
    Ok(())
}
