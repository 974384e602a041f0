//! The macros that turn the generated lists into items.

macro_rules! handle {
    ($name:ident) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        impl $name {
            pub const NULL: Self = Self(std::ptr::null_mut());

            pub const fn is_null(self) -> bool {
                self.0.is_null()
            }
        }

        // SAFETY: a handle only names a driver's object; every use of it is an unsafe call.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    };
}

macro_rules! enumeration {
    ($name:ident { $($member:ident = $value:literal,)* }) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        $(pub const $member: $name = $name($value);)*

        impl $name {
            /// Every value that the headers name.
            pub const ALL: &[(Self, &str)] = &[$(($member, stringify!($member))),*];

            /// The name of this value in the headers, if it has one.
            pub fn name(self) -> Option<&'static str> {
                Self::ALL.iter().find(|(value, _)| *value == self).map(|(_, name)| *name)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => formatter.write_str(name),
                    None => write!(formatter, "{}({:#x})", stringify!($name), self.0),
                }
            }
        }
    };
}

macro_rules! flags {
    ($name:ident { $($member:ident = $value:literal,)* }) => {
        pub type $name = u32;
        $(pub const $member: $name = $value;)*
    };
}

macro_rules! text {
    ($name:ident = $value:literal) => {
        pub const $name: &str = $value;
    };
}

macro_rules! structure {
    ($name:ident $(= $stype:ident)? { $($field:ident: $type:ty,)* }) => {
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the members are integers, raw pointers and arrays and structures of them.
                let zero: Self = unsafe { std::mem::zeroed() };
                $(let zero = Self { stype: $stype, ..zero };)?
                zero
            }
        }

        // SAFETY: a structure is plain data; every use of its pointers is unsafe.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        $(impl crate::Chained for $name {
            const STYPE: u32 = $stype.0;
        })?
    };
}
