//! The symbols of every release. They are written in assembly, because a `#[no_mangle]` function
//! would get no symbol version, and calls to it from inside would go to whichever library has that
//! name first.

use crate::slots::{self, ENTRIES, FunctionPointer, FunctionTable};
use crate::{active, aside, hosted, print};
use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::sys::*;

static BEFORE_INIT: FunctionTable =
    slots::of(Table { urLoaderConfigEnableLayer: aside::enable_layer, ..ENTRIES });
static SHIM: AtomicPtr<FunctionTable> = AtomicPtr::new((&raw const BEFORE_INIT).cast_mut());

/// Points to the pointer to the table that the exports jump through. For a shim that converts
/// nothing it is the core's own pointer, so that such a call pays for one jump.
static CURRENT: AtomicPtr<AtomicPtr<FunctionTable>> = AtomicPtr::new((&raw const SHIM).cast_mut());

pub fn lead_to_core() {
    CURRENT.store(rur::core::entry::top_address().cast_mut().cast(), Release);
}

pub fn lead_to(shim: &'static FunctionTable) {
    SHIM.store(std::ptr::from_ref(shim).cast_mut(), Release);
    CURRENT.store((&raw const SHIM).cast_mut(), Release);
}

/// Leads every export to the program's own loader. `find` gives its function of a name.
pub fn step_aside(slots: FunctionTable, find: impl Fn(&str) -> Option<FunctionPointer>) {
    for (name, target) in &ONLY_IN_OLDER {
        find(name).inspect(|function| target.store(function.0.cast_mut(), Release));
    }
    lead_to(Box::leak(Box::new(slots)));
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

/// Gives an export the versions of oneAPI 2025.0 and 2025.1 too. Without them the dynamic linker
/// would stop such a program before rur could step aside.
macro_rules! in_older_versions {
    ($name:ident) => {
        concat!(in_older_versions!($name "10"), in_older_versions!($name "11"))
    };
    ($name:ident $minor:literal) => {
        concat!(
            ".globl v", $minor, stringify!($name), "\n",
            ".set v", $minor, stringify!($name), ", ", stringify!($name), "\n",
            ".symver v", $minor, stringify!($name), ", ", stringify!($name), "@LIBUR_LOADER_0.", $minor, "\n"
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

/// Its caller gets what the command's function throws.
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
                concat!(".ifc ", stringify!($name), ",urLoaderInit"),
                "jmp {init}",
                ".endif",
                "mov rax, [rip + {current}]",
                "mov rax, [rax]",
                concat!("jmp [rax + {", stringify!($name), "}]")
            ), in_older_versions!($name),)*
            ".popsection",
            current = sym CURRENT,
            init = sym active::init,
            native_command = sym native_command,
            $($name = const at!($name) * size_of::<FunctionPointer>(),)*
        );
    };
}

/// Functions of releases that rur has no shim for. They only lead to the program's own loader.
macro_rules! only_in_older {
    ($($index:literal $name:ident)*) => {
        static ONLY_IN_OLDER: [(&str, AtomicPtr<()>); [$($index),*].len()] =
            [$((stringify!($name), AtomicPtr::new(refuse as *mut ()))),*];

        std::arch::global_asm!(
            ".pushsection .text.exports, \"ax\"",
            $(symbol!($name: concat!("jmp [rip + {all} + {size} * ", $index, " + {target}]")),
            in_older_versions!($name),)*
            ".popsection",
            all = sym ONLY_IN_OLDER,
            size = const size_of::<(&str, AtomicPtr<()>)>(),
            target = const std::mem::offset_of!((&str, AtomicPtr<()>), 1),
        );
    };
}

extern "C" fn refuse() -> Code {
    Code::UNSUPPORTED_VERSION
}

only_in_older! {
    0 urCommandBufferCommandGetInfoExp
    1 urCommandBufferEnqueueExp
    2 urCommandBufferReleaseCommandExp
    3 urCommandBufferRetainCommandExp
    4 urEnqueueCooperativeKernelLaunchExp
    5 urEnqueueKernelLaunchCustomExp
    6 urKernelSuggestMaxCooperativeGroupCountExp
    7 urTensorMapEncodeIm2ColExp
    8 urTensorMapEncodeTiledExp
    9 urUSMPoolSetThresholdExp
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
    rurTraceStandBy => rur::core::trace::stand_by;
    rurTraceBegin => rur::core::trace::begin_block;
    rurTraceStopAndCount => rur::core::trace::stop_and_count;
    rurTraceEnd => rur::core::trace::end_block;
    rurAdapterTable => hosted::adapter_table;
}
