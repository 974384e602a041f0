//! Launches a kernel, through either of the two entry points.

use super::api::*;
use super::*;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use ur_api::sys::*;

pub enum Arg {
    Value(Vec<u8>),
    Pointer(*mut c_void),
    Mem(MemHandle),
    Local(usize),
    Sampler(SamplerHandle),
}

macro_rules! into_arg {
    ($($it:ident: $ty:ty => $arg:expr,)*) => {$(
        impl From<$ty> for Arg {
            fn from($it: $ty) -> Self {
                $arg
            }
        }
    )*};
}

into_arg! {
    value: u32 => Arg::Value(value.to_ne_bytes().into()),
    bytes: &[u8] => Arg::Value(bytes.into()),
    pointer: *mut c_void => Arg::Pointer(pointer),
    usm: &Usm<'_> => Arg::Pointer(usm.start),
    mem: MemHandle => Arg::Mem(mem),
    sampler: SamplerHandle => Arg::Sampler(sampler),
}

macro_rules! args {
    ($($arg:expr),* $(,)?) => { Vec::<$crate::harness::Arg>::from([$(Into::<$crate::harness::Arg>::into($arg)),*]) };
}
pub(crate) use args;

impl Arg {
    pub unsafe fn set(&self, kernel: KernelHandle, index: u32) -> Status {
        match *self {
            Arg::Value(ref it) => urKernelSetArgValue(kernel, index, it.len(), null(), source(it)),
            Arg::Pointer(pointer) => urKernelSetArgPointer(kernel, index, null(), pointer),
            Arg::Mem(mem) => urKernelSetArgMemObj(kernel, index, null(), mem),
            Arg::Local(size) => urKernelSetArgLocal(kernel, index, size, null()),
            Arg::Sampler(sampler) => urKernelSetArgSampler(kernel, index, null(), sampler),
        }
    }

    pub fn describe(&self, index: u32) -> ExpKernelArgProperties {
        use {ExpKernelArgType as Kind, ExpKernelArgValue as Value};
        const WORD: usize = size_of::<usize>();
        let (r#type, size, value) = match *self {
            Arg::Value(ref it) => (Kind::VALUE, it.len(), Value { value: source(it) }),
            Arg::Pointer(pointer) => (Kind::POINTER, WORD, Value { pointer }),
            Arg::Mem(mem) => {
                let tuple = ExpKernelArgMemObjTuple { hMem: mem, flags: MemFlags::READ_WRITE };
                (Kind::MEM_OBJ, WORD, Value { memObjTuple: tuple })
            }
            Arg::Local(size) => (Kind::LOCAL, size, Value::default()),
            Arg::Sampler(sampler) => (Kind::SAMPLER, WORD, Value { sampler }),
        };
        ExpKernelArgProperties { r#type, index, size, value, ..Default::default() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Style {
    /// `urEnqueueKernelLaunchWithArgsExp`
    WithArgs,
    /// `urKernelSetArg*`, then `urEnqueueKernelLaunch`
    SetArgs,
}

pub const STYLES: [Style; 2] = [Style::WithArgs, Style::SetArgs];

#[must_use]
pub struct Launch<'a> {
    queue: QueueHandle,
    kernel: KernelHandle,
    global: &'a [usize],
    local: *const usize,
    offset: *const usize,
    args: Vec<Arg>,
    after: &'a [EventHandle],
    style: Style,
}

impl Rig {
    pub fn launch<'a>(
        &self,
        kernel: KernelHandle,
        global: &'a [usize],
        args: Vec<Arg>,
    ) -> Launch<'a> {
        let (queue, style) = (self.queue, Style::WithArgs);
        Launch { queue, kernel, global, local: null(), offset: null(), args, after: &[], style }
    }

    /// Runs a kernel whose only argument is its output, with a work-item for each number.
    #[track_caller]
    pub unsafe fn results(&self, program: ProgramHandle, name: &CStr, count: usize) -> Vec<u32> {
        let out = self.buffer(&vec![0u32; count]);
        self.launch(*kernel_of(program, name), &[count], args![*out]).run();
        self.read(*out)
    }

    /// Checks that `kernel`, a `scale` of `basic.cl`, computes on `queue`.
    #[track_caller]
    pub unsafe fn check_scale(&self, kernel: KernelHandle, queue: QueueHandle) {
        let numbers = self.buffer(&[1u32, 2, 3, 4]);
        self.launch(kernel, &[4], args![*numbers, 10, 7]).on(queue).run();
        assert_eq!(self.read::<u32>(*numbers), [17, 27, 37, 47]);
    }
}

impl<'a> Launch<'a> {
    pub fn on(self, queue: QueueHandle) -> Self {
        Self { queue, ..self }
    }

    pub fn local(self, local: &'a [usize]) -> Self {
        Self { local: local.as_ptr(), ..self }
    }

    pub fn offset(self, offset: &'a [usize]) -> Self {
        Self { offset: offset.as_ptr(), ..self }
    }

    pub fn after(self, after: &'a [EventHandle]) -> Self {
        Self { after, ..self }
    }

    pub fn style(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// Launches with this raw wait list, and not with that of [`Self::after`].
    #[track_caller]
    pub unsafe fn raw(
        &self,
        waits: u32,
        list: *const EventHandle,
        out: *mut EventHandle,
    ) -> Status {
        let Self { queue, kernel, offset, local, .. } = *self;
        let (dims, global) = (self.global.len() as u32, self.global.as_ptr());
        let numbered = self.args.iter().zip(0..);
        if let Style::SetArgs = self.style {
            for (arg, index) in numbered {
                arg.set(kernel, index).ok();
            }
            return urEnqueueKernelLaunch(
                queue,
                kernel,
                dims,
                offset,
                global,
                local,
                null(),
                waits,
                list,
                out,
            );
        }
        let args: Vec<_> = numbered.map(|(arg, index)| arg.describe(index)).collect();
        let (count, args) = counted_list(&args);
        let none = null();
        urEnqueueKernelLaunchWithArgsExp(
            queue, kernel, dims, offset, global, local, count, args, none, waits, list, out,
        )
    }

    /// Launches with no event.
    #[track_caller]
    pub unsafe fn status(&self) -> Status {
        let (waits, list) = counted_list(self.after);
        self.raw(waits, list, null_mut())
    }

    #[track_caller]
    pub unsafe fn submit(&self) -> Owned<EventHandle> {
        let (waits, list) = counted_list(self.after);
        create(|out| self.raw(waits, list, out))
    }

    /// Launches, and waits for the queue.
    #[track_caller]
    pub unsafe fn run(&self) {
        self.status().ok();
        urQueueFinish(self.queue).ok();
    }
}

/// The specification wants null for an empty list.
pub fn counted_list<T>(items: &[T]) -> (u32, *const T) {
    (items.len() as u32, if items.is_empty() { null() } else { items.as_ptr() })
}
