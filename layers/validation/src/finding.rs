//! What the layer can find.

#![deny(unsafe_code)]

use crate::record::Record;
use crate::settings::Part;
use crate::site::Site;
use std::borrow::Cow;
use std::sync::Arc;
use ur_api::kernel_name;

macro_rules! ids {
    ($($part:ident { $($id:ident $name:literal)* })*) => {
        /// A kind of finding. Its name is stable, and `docs/validation.md` explains it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Id {
            $($($id,)*)*
        }

        impl Id {
            pub const ALL: &[Self] = &[$($(Self::$id,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$id => $name,)*)*
                }
            }

            pub(crate) fn part(self) -> Part {
                match self {
                    $($(Self::$id)|* => Part::$part,)*
                }
            }
        }
    };
}

ids! {
    Parameters {
        NullHandle "null-handle"
        NullPointer "null-pointer"
        UnknownEnum "unknown-enum"
        BadSize "bad-size"
        BadValue "bad-value"
        AdapterRefused "adapter-refused"
        ArgUnset "arg-unset"
    }
    Bounds {
        BufferOverrun "buffer-overrun"
        UsmOverrun "usm-overrun"
        CopyOverlap "copy-overlap"
        Hazard "hazard"
        KernelOverrun "kernel-overrun"
        KernelBufferOverrun "kernel-buffer-overrun"
        KernelLocalOverrun "kernel-local-overrun"
        KernelFreed "kernel-freed"
        KernelNull "kernel-null"
        KernelUnreachable "kernel-unreachable"
        KernelRace "kernel-race"
        KernelUnwritten "kernel-unwritten"
    }
    Lifetimes {
        HandleUnknown "handle-unknown"
        HandleReleased "handle-released"
        HandleReleasedTwice "handle-released-twice"
        HandleWrongType "handle-wrong-type"
        HandleWrongContext "handle-wrong-context"
        HandleWrongAdapter "handle-wrong-adapter"
        UsmFreed "usm-freed"
        UsmFreedTwice "usm-freed-twice"
        FreeInterior "free-interior"
        FreeUnknown "free-unknown"
        FreeWrongContext "free-wrong-context"
        ArgFreed "arg-freed"
    }
    Leaks {
        Leak "leak"
    }
}

/// A kernel's demangled name, cut down so that it does not bury the rest of a finding.
pub fn shown_name(name: &str) -> String {
    const MOST_CHARS: usize = 120;
    kernel_name::abridged(kernel_name::unwrapped(name), MOST_CHARS)
}

pub struct Finding {
    pub id: Id,
    /// The parameter or the condition. It tells apart findings of one place, whatever the values.
    pub subject: Cow<'static, str>,
    pub text: String,
    /// What happened before, and where.
    pub history: Vec<(&'static str, &'static Site)>,
    /// The whole names of the kernels that it is about.
    pub kernels: Vec<Arc<str>>,
    /// The line in a kernel's source.
    pub line: Option<String>,
    /// How often it has happened.
    pub count: u64,
}

impl Finding {
    pub fn new(id: Id, subject: impl Into<Cow<'static, str>>, text: String) -> Self {
        let (history, kernels, line) = Default::default();
        Self { id, subject: subject.into(), text, history, kernels, line, count: 1 }
    }

    pub fn after(mut self, what: &'static str, site: Option<&'static Site>) -> Self {
        self.history.extend(site.map(|site| (what, site)));
        self
    }

    pub fn about(self, record: &Record) -> Self {
        let released = record.released.get().filter(|_| record.count() == 0);
        self.after("created", record.created.get()).after("released", released)
    }
}
