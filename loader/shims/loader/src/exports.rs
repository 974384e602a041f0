//! The symbols of every release. They are written in assembly, because a `#[no_mangle]` function
//! would get no symbol version, and calls to it from inside would go to whichever library has that
//! name first.

use crate::slots::{self, ENTRIES, FunctionPointer, FunctionTable};
use crate::{active, hosted, print};
use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::sys::*;

static BEFORE_INIT: FunctionTable =
    slots::of(Table { urLoaderInit: active::first_init, ..ENTRIES });
static SHIM: AtomicPtr<FunctionTable> = AtomicPtr::new((&raw const BEFORE_INIT).cast_mut());

/// Points to the pointer to the table that the exports jump through. For a shim that converts
/// nothing it is the core's own pointer, so that such a call pays for one jump.
static CURRENT: AtomicPtr<AtomicPtr<FunctionTable>> = AtomicPtr::new((&raw const SHIM).cast_mut());

pub fn lead_to_core() {
    CURRENT.store(rur::core::entry::top_address().cast_mut().cast(), Release);
}

pub fn lead_to(shim: &'static FunctionTable) {
    SHIM.store(std::ptr::from_ref(shim).cast_mut(), Release);
}

macro_rules! symbol {
    ($name:ident: $($instruction:expr),*) => {
        concat!(
            ".globl ", stringify!($name), "\n.type ", stringify!($name), ", @function\n",
            ".p2align 4\n", stringify!($name), ":\n", $($instruction, "\n",)*
            ".size ", stringify!($name), ", . - ", stringify!($name)
        )
    };
}

/// Exports `$target` as the C function `$name`.
macro_rules! export {
    ($($name:ident => $target:path;)*) => {
        std::arch::global_asm!(
            ".pushsection .text.exports, \"ax\"",
            $(symbol!($name: concat!("jmp {", stringify!($name), "}")),)*
            ".popsection",
            $($name = sym $target,)*
        );
    };
}

/// The one export that does more than jump: its caller gets what the command's function throws.
unsafe extern "C-unwind" fn native_command(
    queue: QueueHandle,
    function: ExpEnqueueNativeCommandFunction,
    data: *mut c_void,
    mem_count: u32,
    mems: *const MemHandle,
    properties: *const ExpEnqueueNativeCommandProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Code {
    // SAFETY: both pointers are to statics, and every release has the core's signature here. The
    // caller keeps the ABI's rules, and only this frame lies between it and `pass_on`.
    unsafe {
        let table = &*(*CURRENT.load(Acquire)).load(Acquire).cast::<Table>();
        let call = table.urEnqueueNativeCommandExp;
        ur_api::exception::pass_on(|| {
            call(queue, function, data, mem_count, mems, properties, count, after, event)
        })
    }
}

// `rax` carries no argument, so these pass on any signature.
macro_rules! functions {
    ($($name:ident $id:ident $route:tt $params:tt;)*) => {
        std::arch::global_asm!(
            ".pushsection .text.exports, \"ax\"",
            $(symbol!($name:
                concat!(".ifc ", stringify!($name), ",urEnqueueNativeCommandExp"),
                "jmp {native_command}",
                ".endif",
                "mov rax, [rip + {current}]",
                "mov rax, [rax]",
                concat!("jmp [rax + {", stringify!($name), "}]")
            ),)*
            ".popsection",
            current = sym CURRENT,
            native_command = sym native_command,
            $($name = const at!($name) * size_of::<FunctionPointer>(),)*
        );
    };
}

macro_rules! getters_and_printers {
    (getters { $($getter:ident)* }
     value_printers { $($value_printer:ident $ty:ident)* }
     param_printers { $($param_printer:ident $id:ident)* }) => {
        $(unsafe extern "C" fn $getter(version: ApiVersion, out: *mut FunctionPointer) -> Code {
            // SAFETY: the ABI has room for this table there.
            unsafe { active::get_table(stringify!($getter), version, out) }
        })*

        $(unsafe extern "C" fn $param_printer(
            params: *const c_void, buffer: *mut c_char, room: usize, size: *mut usize,
        ) -> Code {
            // SAFETY: the ABI's rules are the same for both.
            unsafe { print::params(Function::$id, params, buffer, room, size) }
        })*

        export! {
            $($getter => $getter;)*
            $($value_printer => print::value::<$ty>;)*
            $($param_printer => $param_printer;)*
        }
    };
}

ur_api::for_each_function!(functions);
ur_api::for_each_export!(getters_and_printers);

export! {
    urPrintFunctionParams => print::params;
    rurSubscribe => rur::core::trace::subscribe_from_c;
    rurUnsubscribe => rur::core::trace::unsubscribe_from_c;
    rurAdapterTable => hosted::adapter_table;
}
