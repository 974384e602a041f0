//! Every function as an optional pointer.

use std::ffi::c_void;
use std::mem::transmute;

use crate::generated::*;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        /// The functions of a loader or a driver. One that it lacks is `None`.
        #[derive(Clone, Copy, Default)]
        pub struct Functions {
            $(pub $name: Option<unsafe extern "C" fn($($parameter: $type),*) -> $result>,)*
        }

        impl Functions {
            /// Asks `find` for the address of each function by its name.
            ///
            /// # Safety
            /// `find` answers null, or the address of the Level Zero function of that name.
            pub unsafe fn load(mut find: impl FnMut(&'static str) -> *mut c_void) -> Self {
                Self {$(
                    // SAFETY: null is `None`, and the caller vouches for any other address.
                    $name: unsafe {
                        transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) -> $result>>(
                            find(stringify!($name)),
                        )
                    },
                )*}
            }
        }
    };
}

crate::for_each_function!(functions);
