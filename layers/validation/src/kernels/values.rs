//! Each kernel's program and the values of its arguments, since its twin must be given them all.

use super::programs::{self, Recipe};
use crate::record::{Life, Record};
use crate::registry;
use dashmap::DashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null;
use std::sync::{Arc, LazyLock, Mutex};
use ur_api::lock;
use ur_api::sys::*;

#[derive(Clone)]
pub enum Value {
    Bytes(Arc<[u8]>),
    Pointer(usize),
    Local(usize),
    Mem(Option<Life>, MemFlags),
    Sampler(Life),
}

pub struct Kernel {
    pub name: CString,
    pub recipe: Arc<Recipe>,
    /// `None` once native code may set them too.
    values: Mutex<Option<Vec<Option<Value>>>>,
}

/// Only those whose program has a recipe.
static KERNELS: LazyLock<DashMap<usize, Arc<Kernel>>> = LazyLock::new(DashMap::new);

pub fn created(kernel: KernelHandle, program: ProgramHandle, name: &CStr) {
    if let Some(recipe) = programs::recipe(program.0.addr()) {
        let values = Mutex::new(Some(Vec::new()));
        KERNELS.insert(kernel.0.addr(), Arc::new(Kernel { name: name.into(), recipe, values }));
    }
}

pub fn find(kernel: KernelHandle) -> Option<Arc<Kernel>> {
    KERNELS.get(&kernel.0.addr()).as_deref().cloned()
}

pub fn forget(kernel: usize) {
    KERNELS.remove(&kernel);
}

/// Notes arguments that the table below has accepted.
///
/// # Safety
/// They must be valid.
pub unsafe fn keep(kernel: KernelHandle, args: &[ExpKernelArgProperties]) {
    let Some(kernel) = find(kernel) else { return };
    let Some(values) = &mut *lock(&kernel.values) else { return };
    for arg in args {
        values.resize(values.len().max(arg.index as usize + 1), None);
        // SAFETY: the caller's promise.
        values[arg.index as usize] = unsafe { Value::of(arg) };
    }
}

impl Kernel {
    pub fn share_with_native_code(&self) {
        *lock(&self.values) = None;
    }

    pub fn is_shared(&self) -> bool {
        lock(&self.values).is_none()
    }

    /// The `count` arguments of a launch that brings `args`. `None` if one is missing or not valid.
    ///
    /// # Safety
    /// The member of the union that each names must be null or valid.
    pub unsafe fn values(&self, count: u32, args: &[ExpKernelArgProperties]) -> Option<Vec<Value>> {
        let mut values = lock(&self.values).clone().unwrap_or_default();
        values.resize(count as usize, None);
        for arg in args {
            // SAFETY: the caller's promise.
            *values.get_mut(arg.index as usize)? = unsafe { Value::of(arg) };
        }
        values.into_iter().map(|it| it.filter(Value::is_alive)).collect()
    }
}

fn life(handle: *mut c_void) -> Option<Life> {
    registry::find(handle.addr()).map(Record::life)
}

impl Value {
    pub fn word(word: u64) -> Self {
        Self::Bytes(word.to_ne_bytes().into())
    }

    /// # Safety
    /// The member of the union that `arg` names must be null or valid.
    unsafe fn of(arg: &ExpKernelArgProperties) -> Option<Self> {
        // SAFETY: the caller's promise.
        Some(unsafe {
            match arg.r#type {
                ExpKernelArgType::VALUE => {
                    let bytes =
                        ur_api::edge::args::slice(arg.value.value.cast::<u8>(), arg.size, "");
                    Self::Bytes(bytes.ok()?.into())
                }
                ExpKernelArgType::POINTER => Self::Pointer(arg.value.pointer.expose_provenance()),
                ExpKernelArgType::LOCAL if arg.size > 0 => Self::Local(arg.size),
                ExpKernelArgType::MEM_OBJ => {
                    let ExpKernelArgMemObjTuple { hMem: mem, flags } = arg.value.memObjTuple;
                    Self::Mem(if mem.is_null() { None } else { Some(life(mem.0)?) }, flags)
                }
                ExpKernelArgType::SAMPLER => Self::Sampler(life(arg.value.sampler.0)?),
                _ => return None,
            }
        })
    }

    fn is_alive(&self) -> bool {
        match self {
            Self::Mem(Some(life), _) | Self::Sampler(life) => {
                life.current().is_some_and(Record::is_usable)
            }
            _ => true,
        }
    }

    /// It points into `self`.
    pub fn argument(&self, index: u32) -> ExpKernelArgProperties {
        use {ExpKernelArgType as Type, ExpKernelArgValue as Raw};
        let handle = |life: &Life| life.record.address() as *mut c_void;
        let (r#type, size, value) = match self {
            Self::Bytes(bytes) => (Type::VALUE, bytes.len(), Raw { value: bytes.as_ptr().cast() }),
            Self::Pointer(pointer) => (Type::POINTER, 8, Raw { pointer: *pointer as _ }),
            Self::Local(size) => (Type::LOCAL, *size, Raw { pointer: null() }),
            Self::Mem(mem, flags) => {
                let hMem = mem.as_ref().map_or(MemHandle::NULL, |it| MemHandle(handle(it)));
                (
                    Type::MEM_OBJ,
                    8,
                    Raw { memObjTuple: ExpKernelArgMemObjTuple { hMem, flags: *flags } },
                )
            }
            Self::Sampler(it) => (Type::SAMPLER, 8, Raw { sampler: SamplerHandle(handle(it)) }),
        };
        ExpKernelArgProperties { r#type, index, size, value, ..Default::default() }
    }
}

/// Gives the original the arguments that its twin was launched with: a launch leaves them in its
/// kernel, for queries and for later launches.
///
/// # Safety
/// The kernel must be live, and the arguments valid.
pub unsafe fn pass_on(below: &Table, kernel: KernelHandle, args: &[ExpKernelArgProperties]) {
    for &ExpKernelArgProperties { r#type, index, size, value, .. } in args {
        // SAFETY: the caller's promise; the type says which member of the union is set.
        unsafe {
            match r#type {
                ExpKernelArgType::VALUE => {
                    (below.urKernelSetArgValue)(kernel, index, size, null(), value.value)
                }
                ExpKernelArgType::POINTER => {
                    (below.urKernelSetArgPointer)(kernel, index, null(), value.pointer)
                }
                ExpKernelArgType::LOCAL => (below.urKernelSetArgLocal)(kernel, index, size, null()),
                ExpKernelArgType::SAMPLER => {
                    (below.urKernelSetArgSampler)(kernel, index, null(), value.sampler)
                }
                _ => {
                    let memoryAccess = value.memObjTuple.flags;
                    let more = KernelArgMemObjProperties { memoryAccess, ..Default::default() };
                    (below.urKernelSetArgMemObj)(kernel, index, &more, value.memObjTuple.hMem)
                }
            }
        };
    }
}
