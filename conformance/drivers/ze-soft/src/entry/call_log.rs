//! Appends each call to the file that `RUR_ZE_SOFT_CALLS` names, once it has ended.
//!
//! A line has the function, its result and a `name=value` for each argument, between tabs. If the
//! call has succeeded, a descriptor is shown with its chain, and a pointer to handles as the handles.

use std::any::{Any, type_name};
use std::ffi::{CStr, c_char, c_void};
use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use ze_sys::*;

const VARIABLE: &str = "RUR_ZE_SOFT_CALLS";

pub fn file() -> Option<&'static File> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let path = std::env::var_os(VARIABLE).filter(|path| !path.is_empty())?;
        let file = File::options().append(true).create(true).open(&path);
        file.inspect_err(|error| eprintln!("ze-soft: cannot log calls to {path:?}: {error}")).ok()
    });
    FILE.as_ref()
}

pub struct Argument<'a> {
    name: &'static str,
    type_name: &'static str,
    value: &'a dyn Debug,
    /// Null unless the argument is a pointer.
    pointer: *const c_void,
    /// The length of the array that the next argument points to.
    count: Option<usize>,
}

impl<'a> Argument<'a> {
    pub fn new<T: Any + Debug>(name: &'static str, value: &'a T) -> Self {
        let type_name = type_name::<T>();
        let pointer = match type_name.starts_with('*') {
            // SAFETY: `T` is a raw pointer, and C's are thin.
            true => unsafe { std::mem::transmute_copy(value) },
            false => std::ptr::null(),
        };
        let count = match (value as &dyn Any).downcast_ref::<u32>() {
            Some(&count) if name.starts_with("num") => Some(count as usize),
            // The array of a query may be empty, and is not shown.
            _ => (name == "pCount").then_some(0),
        };
        Self { name, type_name, value, pointer, count }
    }

    /// # Safety
    /// The argument is valid for a call that has succeeded, and an array has `length` elements.
    unsafe fn expand(&self, length: usize) -> Option<String> {
        let Self { name, type_name, pointer, .. } = *self;
        if pointer.is_null() {
            None
        } else if type_name.ends_with("desc_t") || name == "pNext" {
            // SAFETY: the caller's promise.
            Some(unsafe { chain(pointer) })
        } else if name.starts_with("ph") || name == "pptr" {
            // SAFETY: the specification gives these names to handles and to a new address.
            let handle = |index| unsafe { pointer.cast::<*const ()>().add(index).read_unaligned() };
            Some(format!("{:?}", Vec::from_iter((0..length).map(handle))))
        } else {
            None
        }
    }
}

/// # Safety
/// The arguments are those of a call that has just ended with `result`.
pub unsafe fn write(mut log: &File, function: &str, arguments: &[Argument], result: ze_result_t) {
    let (mut line, mut length) = (format!("{function}\t{result:?}"), None);
    for argument in arguments {
        // SAFETY: the driver has accepted the argument.
        let expand = || unsafe { argument.expand(length.unwrap_or(1)) };
        let value = (result == ZE_RESULT_SUCCESS).then(expand).flatten();
        let value = value.unwrap_or_else(|| format!("{:?}", argument.value));
        line += &format!("\t{}={value}", argument.name);
        length = argument.count;
    }
    line.push('\n');
    // One write, so that the lines of two threads do not mix.
    _ = log.write_all(line.as_bytes());
}

/// The structures of a chain, with ` -> ` between them.
///
/// # Safety
/// `next` is a valid chain.
unsafe fn chain(mut next: *const c_void) -> String {
    let mut links = Vec::new();
    // SAFETY: every link begins like the base.
    while let Some(base) = unsafe { next.cast::<ze_base_desc_t>().as_ref() } {
        // SAFETY: the caller's promise.
        links.push(unsafe { structure(next, base.stype) });
        next = base.pNext;
    }
    links.join(" -> ")
}

/// # Safety
/// `link` is a valid structure of the type `stype`.
unsafe fn structure(link: *const c_void, stype: ze_structure_type_t) -> String {
    macro_rules! known {
        ($($type:ty),* $(,)?) => {
            [$((<$type>::STYPE, link.cast::<$type>() as *const dyn Debug)),*]
        };
    }
    let known = known![
        ze_command_list_append_launch_kernel_param_cooperative_desc_t,
        ze_command_list_desc_t,
        ze_command_queue_desc_t,
        ze_context_desc_t,
        ze_device_mem_alloc_desc_t,
        ze_event_counter_based_desc_t,
        ze_event_desc_t,
        ze_event_pool_counter_based_exp_desc_t,
        ze_event_pool_desc_t,
        ze_external_memmap_sysmem_ext_desc_t,
        ze_external_memory_export_desc_t,
        ze_external_memory_import_fd_t,
        ze_fence_desc_t,
        ze_host_mem_alloc_desc_t,
        ze_image_bindless_exp_desc_t,
        ze_image_desc_t,
        ze_image_pitched_exp_desc_t,
        ze_init_driver_type_desc_t,
        ze_kernel_desc_t,
        ze_memory_free_ext_desc_t,
        ze_module_desc_t,
        ze_module_program_exp_desc_t,
        ze_physical_mem_desc_t,
        ze_relaxed_allocation_limits_exp_desc_t,
        ze_sampler_desc_t,
    ];
    let Some((_, typed)) = known.iter().find(|(known, _)| *known == stype.0) else {
        return format!("{stype:?}");
    };
    // SAFETY: the type is the structure's own.
    let (fields, flags) = unsafe { (&**typed, build_flags(link, stype)) };
    format!("{fields:?}{}", String::from_iter(flags.iter().map(|it| format!(" {it:?}"))))
}

/// The text behind a descriptor's `pBuildFlags`.
///
/// # Safety
/// As for [`structure`].
unsafe fn build_flags<'a>(link: *const c_void, stype: ze_structure_type_t) -> Vec<&'a CStr> {
    // SAFETY: the types are the structures' own, and an array has `count` null or valid strings.
    unsafe {
        let (first, count): (*const *const c_char, _) = match stype {
            ZE_STRUCTURE_TYPE_MODULE_DESC => {
                (&raw const (*link.cast::<ze_module_desc_t>()).pBuildFlags, 1)
            }
            ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC => {
                let program = &*link.cast::<ze_module_program_exp_desc_t>();
                (program.pBuildFlags, program.count as usize)
            }
            _ => return Vec::new(),
        };
        let texts = (0..count).filter(|_| !first.is_null()).map(|index| *first.add(index));
        texts.filter(|text| !text.is_null()).map(|text| CStr::from_ptr(text)).collect()
    }
}
