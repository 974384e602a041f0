//! What the generated declarations expand to.

macro_rules! alias {
    ($name:ident $c_name:literal = $integer:ty) => {
        #[doc = concat!("`", $c_name, "`")]
        pub type $name = $integer;
    };
}

macro_rules! handle {
    ($name:ident $c_name:literal) => {
        #[doc = concat!("`", $c_name, "`")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub *mut c_void);

        impl $name {
            pub const NULL: Self = Self(std::ptr::null_mut());

            pub fn is_null(self) -> bool {
                self.0.is_null()
            }
        }

        impl Reflect for $name {
            const SHAPE: Type = Type::Opaque;
        }

        // SAFETY: a handle is an address, and the objects behind handles are thread-safe.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
        // SAFETY: a raw pointer may hold any address.
        unsafe impl Plain for $name {}
        // SAFETY: the type is declared above as a transparent pointer.
        unsafe impl Handle for $name {
            #[inline]
            fn from_ptr(object: *mut c_void) -> Self {
                Self(object)
            }

            #[inline]
            fn as_ptr(self) -> *mut c_void {
                self.0
            }
        }
    };
}

macro_rules! callback {
    ($name:ident $c_name:literal ($($param:ty),*) -> $returns:ty) => {
        #[doc = concat!("`", $c_name, "`")]
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(transparent)]
        pub struct $name(pub Option<unsafe extern "C" fn($($param),*) -> $returns>);

        impl Reflect for $name {
            const SHAPE: Type = Type::Opaque;
        }
    };
}

macro_rules! enumerated {
    ($name:ident $c_name:literal, flags: $is_flags:literal, |$this:ident| $is_known:expr;
     $($value:literal $c_value:literal $answer:expr, $optional:expr;)*) => {
        impl Enumerated for $name {
            const ENUMERATION: &'static Enumeration = {
                // Each crate would copy a constant, and each copy's pointers slow the loading.
                static ONE: Enumeration = Enumeration {
                    c_name: $c_name,
                    is_flags: $is_flags,
                    values: &[$(Enumerator {
                        c_name: $c_value, value: $value, answer: $answer, optional: $optional
                    }),*],
                };
                &ONE
            };

            #[inline]
            #[allow(unreachable_patterns, clippy::manual_range_patterns)]
            fn is_known(self) -> bool {
                let $this = self;
                $is_known
            }
        }

        impl Reflect for $name {
            const SHAPE: Type = Type::Enum(Self::ENUMERATION);
        }

        // SAFETY: it wraps an integer.
        unsafe impl Plain for $name {}
    };
}

macro_rules! newtype {
    ($name:ident $c_name:literal $($constant:ident $c_value:literal $value:literal)*) => {
        #[doc = concat!("`", $c_name, "`")]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            $(#[doc = concat!("`", $c_value, "`")] pub const $constant: Self = Self($value);)*
        }

        impl fmt::Debug for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                match Self::ENUMERATION.find(self.0) {
                    Some(known) => out.write_str(known.c_name),
                    None => write!(out, "{}({:#x})", $c_name, self.0),
                }
            }
        }
    };
}

macro_rules! enumeration {
    ($name:ident $c_name:literal $($constant:ident $c_value:literal = $value:literal;)*) => {
        newtype!($name $c_name $($constant $c_value $value)*);
        enumerated!($name $c_name, flags: false, |this| matches!(this.0, $($value)|*);
            $($value $c_value None, false;)*);
    };
}

macro_rules! queries {
    (@optional) => { false };
    (@optional optional) => { true };
    ($name:ident $c_name:literal
     $($constant:ident $c_value:literal = $value:literal => $answer:ty $(, $optional:ident)?;)*) => {
        newtype!($name $c_name $($constant $c_value $value)*);
        enumerated!($name $c_name, flags: false, |this| matches!(this.0, $($value)|*);
            $($value $c_value Some(<$answer>::SHAPE), queries!(@optional $($optional)?);)*);

        impl QueryKey for $name {
            const ALL: &'static [Self] = &[$(Self::$constant),*];

            #[inline(always)]
            fn index(self) -> Option<usize> {
                #[allow(non_camel_case_types, clippy::upper_case_acronyms, clippy::enum_variant_names)]
                enum Position { $($constant),* }
                match self.0 {
                    $($value => Some(Position::$constant as usize),)*
                    _ => None,
                }
            }
        }

        impl Queries<$name> {
            $(#[doc = concat!("`", $c_value, "`")]
            pub const $constant: Query<$name, $answer> = Query::new($name::$constant);)*
        }
    };
}

macro_rules! flags {
    ($name:ident $c_name:literal $($constant:ident $c_value:literal = $value:literal;)*) => {
        bitflags::bitflags! {
            #[doc = concat!("A set of `", $c_name, "`")]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            #[repr(transparent)]
            pub struct $name: u32 {
                $(#[doc = concat!("`", $c_value, "`")] const $constant = $value;)*
            }
        }
        enumerated!($name $c_name, flags: true, |this| Self::all().contains(this);
            $($value $c_value None, false;)*);
    };
}

macro_rules! record {
    (@stype) => { None };
    (@stype $stype:ident) => { Some(StructureType::$stype) };
    ($kind:tt $name:ident $c_name:literal $(= $stype:ident)?;
     $($field:ident: $ty:ty = $usage:expr,)*) => {
        #[doc = concat!("`", $c_name, "`. The default is zeros, with `stype` set if it has one.")]
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub $kind $name {
            $(pub $field: $ty,)*
        }

        impl Default for $name {
            #[allow(unused_mut, clippy::let_and_return)]
            fn default() -> Self {
                // SAFETY: the type is plain.
                let mut blank: Self = unsafe { std::mem::zeroed() };
                $(blank.stype = StructureType::$stype;)?
                blank
            }
        }

        impl Reflect for $name {
            const SHAPE: Type = {
                // A static, as for an enum.
                static ONE: Record = Record {
                    c_name: $c_name,
                    is_union: matches!(stringify!($kind).as_bytes(), b"union"),
                    size: size_of::<$name>(),
                    stype: record!(@stype $($stype)?),
                    fields: &[$((
                        Field::new(stringify!($field), <$ty>::SHAPE, $usage),
                        std::mem::offset_of!($name, $field),
                    )),*],
                };
                Type::Record(&ONE)
            };
        }

        // SAFETY: its members are numbers, integer newtypes, raw pointers and records of those.
        unsafe impl Plain for $name {}

        $(// SAFETY: the spec gives this structure that `stype`, and the common beginning.
        unsafe impl Chained for $name {
            const STYPE: StructureType = StructureType::$stype;
        })?
    };
}

macro_rules! index {
    ($($name:ident,)*) => {
        /// Every enum, set of flags, structure and union.
        pub static TYPES: &[Type] = &[$($name::SHAPE),*];
    };
}
