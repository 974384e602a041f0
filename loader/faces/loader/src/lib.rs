//! `libur_loader.so.0`: the library that libsycl loads in place of Intel's.
//!
//! It does nothing before `urLoaderInit`, since `rur run` preloads it into every child process.
#![allow(non_snake_case)]

/// Exports `$target` as the C function `$name`. A `#[no_mangle]` function would get no symbol
/// version, and calls to it from inside would go to whichever library has that name first.
macro_rules! export {
    ($($name:ident => $target:path;)*) => {
        std::arch::global_asm!(
            ".pushsection .text.exports, \"ax\"",
            $(concat!(
                ".globl ", stringify!($name), "\n.type ", stringify!($name), ", @function\n",
                stringify!($name), ": jmp {", stringify!($name), "}\n",
                ".size ", stringify!($name), ", . - ", stringify!($name)
            ),)*
            ".popsection",
            $($name = sym $target,)*
        );
    };
}

export! {
    rurSubscribe => rur::core::trace::subscribe_from_c;
    rurUnsubscribe => rur::core::trace::unsubscribe_from_c;
}

mod interop;
mod print;
mod release_2026_1;
mod tables;
