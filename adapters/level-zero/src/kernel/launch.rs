//! Launches.

use super::Kernel;
use super::arguments::{Argument, Bound, Target};
use super::held::HeldLaunch;
use super::instance::{Instance, Settings};
use crate::driver::{Append, ZeKernel};
use crate::mem::Access;
use crate::queue::Chain;
use crate::{LevelZero, Mem, Queue, Sampler};
use rur_adapter_common::arguments::Value;
use rur_adapter_common::lock;
use smallvec::SmallVec;
use std::ffi::CString;
use ur_api::adapter::{Args, NdRange};
use ur_api::{Error, Ref, Result, ensure, error};
use ze_sys::*;

/// A kernel that is ready to run, and that no other thread can change.
pub struct Armed<'a> {
    kernel: &'a Kernel,
    instance: &'a Instance,
    target: &'a mut Target,
    range: &'a NdRange,
    groups: ze_group_count_t,
    buffers: &'a [(u32, Ref<Mem>, Access)],
}

/// The arguments that must not be retired before the launch is queued.
#[derive(Default)]
struct Objects {
    buffers: SmallVec<[(u32, Ref<Mem>, Access); 16]>,
    samplers: SmallVec<[Ref<Sampler>; 16]>,
}

impl Kernel {
    /// Sets `args` and the sizes, and keeps them so while `submit` runs.
    pub fn arm<T>(
        &self,
        queue: &Queue,
        range: &NdRange,
        args: Args<LevelZero>,
        submit: impl FnOnce(Armed) -> Result<T>,
    ) -> Result<T> {
        if self.context.raw() != queue.context.raw() {
            return Err(self.of_another_context());
        }
        let (number, instance) = self.instance(&queue.device)?;
        let count = instance.properties.numKernelArgs as usize;
        let mut locked = self.bindings.for_launch(args.cover(count), || self.copy_for_launch());
        let bound = &mut *locked;
        self.bind_all(bound, args)?;
        if self.is_out_of_reach(bound, queue) {
            return self.arm_rebuilt(bound, queue, range, args, submit);
        }
        let mut objects = None;
        let buffers = match bound.open {
            0 => &[][..],
            _ => &self.close(bound, number, queue, objects.get_or_insert_default())?.buffers,
        };
        let local = bound.local_memory.saturating_add(instance.properties.localMemSize as usize);
        let most = queue.device.properties.compute.maxSharedLocalMemory as usize;
        if local > most {
            return Err(self.too_much_local_memory(local, most));
        }
        let target = &mut bound.targets[number];
        if bound.is_shared {
            target.settings = Settings::default();
        }
        let groups = instance.shape(target, range).map_err(|error| refusal(&self.name, error))?;
        let _held = if buffers.is_empty() { None } else { queue.context.hold_buffers() };
        submit(Armed { kernel: self, instance, target, range, groups, buffers })
    }

    /// Sees to the arguments that waited for the launch.
    fn close<'a>(
        &self,
        bound: &mut Bound,
        number: usize,
        queue: &Queue,
        objects: &'a mut Objects,
    ) -> Result<&'a Objects> {
        let target = &mut bound.targets[number];
        for (index, argument) in (0..).zip(&bound.arguments) {
            let released = || {
                error!(INVALID_KERNEL_ARGS, "argument {index} of {:?} has been released", self.name)
            };
            match argument {
                Argument::Unset => ensure!(
                    bound.is_shared,
                    INVALID_KERNEL_ARGS,
                    "argument {index} of {:?} is not set",
                    self.name
                ),
                Argument::Plain | Argument::Local(_) => {}
                Argument::Word(word) => _ = self.set(target, index, Value::Pointer(*word))?,
                Argument::Mem(mem, access) => {
                    objects.buffers.push((index, mem.upgrade().ok_or_else(released)?, *access))
                }
                Argument::Sampler(sampler) => {
                    let sampler = sampler.upgrade().ok_or_else(released)?;
                    let handle = sampler.handle(self.context.home_of(&queue.device)?)?;
                    objects.samplers.push(sampler);
                    self.set(target, index, Value::Object(handle))?;
                }
            }
        }
        Ok(objects)
    }

    /// Without one, as after a failure, the launch waits for the main instance.
    fn copy_for_launch(&self) -> Option<Bound> {
        let recipe = (*lock(&self.recipe))?;
        let name = CString::new(&*self.name).ok()?;
        let copy = |it: &Instance| {
            let mut raw = ZeKernel::new(it.module.as_ref()?, &name).ok()?;
            recipe.apply(&mut raw).is_ok().then_some(raw)
        };
        let copies = self.instances.iter().map(copy).collect::<Option<_>>()?;
        Some(Bound::new(copies, self.instances[0].properties.numKernelArgs as usize))
    }

    fn of_another_context(&self) -> Error {
        error!(INVALID_CONTEXT, "{:?} is of another context than the queue", self.name)
    }

    fn too_much_local_memory(&self, local: usize, most: usize) -> Error {
        error!(
            OUT_OF_RESOURCES,
            "{:?} needs {local} bytes of local memory, and the device has {most}", self.name
        )
    }
}

fn refusal(name: &str, error: Error) -> Error {
    error.about(format_args!("cannot launch {name:?}"))
}

impl Armed<'_> {
    /// The addresses of the pointer arguments that are not null.
    pub fn pointers(&self) -> impl Iterator<Item = usize> {
        self.target.given.pointers()
    }

    /// # Safety
    /// The kernel must be sound to run with its arguments.
    #[allow(unsafe_code)]
    pub unsafe fn launch(self, chain: &mut Chain) -> Result<()> {
        for (index, mem, access) in self.buffers {
            self.kernel.set(self.target, *index, Value::Object(mem.locate(chain, *access)?))?;
        }
        let (groups, is_cooperative) = (self.groups, self.range.is_cooperative);
        let start = move |it: Append, raw: &ZeKernel, name: &str| {
            // SAFETY: the caller's promise. The buffers are set, and the kernel is retired.
            unsafe { it.launch(raw, &groups, is_cooperative) }
                .map_err(|error| match is_cooperative {
                    true => {
                        error.about("a cooperative launch has only as many groups as run at once")
                    }
                    false => error,
                })
                .map_err(|error| refusal(name, error))
        };
        if chain.would_hold() {
            match HeldLaunch::new((self.kernel, self.instance), self.target, self.range, &groups)? {
                Some(held) => {
                    let name = self.kernel.name.clone();
                    // SAFETY: the call owns all that it needs, but for objects that are retired.
                    return chain.last(|it| unsafe {
                        it.issue(move |it| held.with_kernel(|raw| start(it, raw, &name)))
                    });
                }
                None => chain.hurry()?,
            }
        }
        chain.last(|it| start(it, &self.target.raw, &self.kernel.name))
    }
}
