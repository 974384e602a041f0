use super::*;
use crate::reflect::Signature;

macro_rules! table {
    ($($name:ident $id:ident [$($route:tt)*] ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        /// The core's one dispatch table, which has every release's functions. An adapter ends
        /// in one, and a layer turns one into another.
        #[derive(Clone, Copy)]
        pub struct Table {
            $(pub $name: unsafe extern "C" fn($($param: $ty),*) -> Code,)*
        }

        impl Table {
            /// Answers `UNSUPPORTED_FEATURE` to every call.
            pub const UNSUPPORTED: Self = Self {
                $($name: {
                    extern "C" fn refuse($(_: $ty),*) -> Code {
                        crate::edge::report::unsupported(stringify!($name))
                    }
                    refuse
                },)*
            };
        }

        /// Every function of the core.
        pub static SIGNATURES: &[Signature] = &[$(Signature {
            c_name: stringify!($name),
            id: Function::$id,
            params: &[$(Field::new(stringify!($param), <$ty>::SHAPE, $usage)),*],
        }),*];
    };
}

for_each_function!(table);
