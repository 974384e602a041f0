//! The shims, as the spec gives them. One converts a release's calls to the core's, and no more.

use crate::conversions;
use crate::slots::{CORE, FunctionPointer, FunctionTable};
use ur_api::reflect::{Reflect, Type};

/// A release's numbers that are not the core's, each with the core's.
type Numbers = &'static [(u32, u32)];

pub struct Shim {
    pub release: &'static str,
    /// `ur_dditable_t`: each table's getter, and its functions.
    pub tables: &'static [(&'static str, &'static [usize])],
    numbers: &'static [(Type, Numbers)],
    renumbered: &'static [(usize, FunctionPointer)],
    pub changed: &'static [Changed],
}

/// A function whose signature is not the core's.
pub struct Changed {
    pub name: &'static str,
    pub at: usize,
    convert: FunctionPointer,
    /// Sends the call to whoever made its handle.
    pub route: FunctionPointer,
    /// Tells XPTI of the call.
    pub notifying: FunctionPointer,
}

impl Shim {
    pub fn of(release: &str) -> &'static Self {
        SHIMS.iter().find(|shim| shim.release == release).expect("a known release has a shim")
    }

    /// The functions as this release calls them.
    pub fn slots(&self) -> FunctionTable {
        let mut slots = CORE;
        let changed = self.changed.iter().map(|function| (function.at, function.convert));
        let answers = conversions::ANSWERS.iter().filter(|it| it.0 == self.release);
        let answers = answers.map(|it| (it.1, it.2));
        for (at, convert) in changed.chain(answers).chain(self.renumbered.iter().copied()) {
            slots[at] = convert;
        }
        slots
    }

    /// The functions of `ur_dditable_t`, in its order.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().flat_map(|table| table.1).copied()
    }

    pub fn table(&self, getter: &str) -> Option<&'static [usize]> {
        self.tables.iter().find(|table| table.0 == getter).map(|table| table.1)
    }

    /// `None` unless `ty` is an enum that this release numbers in its own way.
    pub fn numbers_of(&self, ty: &Type) -> Option<Numbers> {
        let name = |ty: &Type| if let Type::Enum(known) = ty { Some(known.c_name) } else { None };
        self.numbers.iter().find(|it| name(&it.0) == name(ty)).map(|it| it.1)
    }
}

#[inline]
pub fn renumber(numbers: Numbers, theirs: u32) -> u32 {
    numbers.iter().find(|pair| pair.0 == theirs).map_or(theirs, |pair| pair.1)
}

macro_rules! shims {
    ($($module:ident $release:literal {
        tables { $($getter:ident [$($slot:ident)*])* }
        numbers { $($enum:ident [$($theirs:literal => $ours:literal),*])* }
        renumbered { $($renumbered:ident($($param:ident: $ty:ty $(=> $via:ident)?),*);)* }
        changed { $($changed:ident $route:tt ($($own_param:ident: $own_ty:ty),*);)* }
    })*) => {
        pub static SHIMS: &[Shim] = &[$($module::SHIM),*];

        $(#[allow(unused_imports, non_upper_case_globals)]
        mod $module {
            use super::*;
            use std::ffi::{c_char, c_void};
            use ur_api::sys::*;

            mod numbers {
                $(pub const $enum: super::Numbers = &[$(($theirs, $ours)),*];)*
            }

            $(unsafe extern "C" fn $renumbered($($param: $ty),*) -> Code {
                $($(let $param = $via(renumber(numbers::$via, $param.0));)?)*
                // SAFETY: the caller keeps the ABI's rules for this function.
                unsafe { rur::core::entry::$renumbered($($param),*) }
            })*

            pub const SHIM: Shim = Shim {
                release: $release,
                tables: &[$((stringify!($getter), &[$(at!($slot)),*])),*],
                numbers: &[$(($enum::SHAPE, numbers::$enum)),*],
                renumbered: &[$((at!($renumbered), slot!($renumbered))),*],
                changed: &[$(Changed {
                    name: stringify!($changed),
                    at: at!($changed),
                    convert: {
                        // The compiler asks for the conversion, and holds it to the spec.
                        let typed: unsafe extern "C" fn($($own_ty),*) -> Code =
                            conversions::$module::$changed;
                        slot!(typed)
                    },
                    route: route!($changed $route ($($own_param: $own_ty),*)),
                    notifying: crate::xpti::notifying!($changed($($own_param: $own_ty),*)),
                }),*],
            };
        })*
    };
}

ur_api::for_each_shim!(shims);
