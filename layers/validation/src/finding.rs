//! What the layer can find.

#![deny(unsafe_code)]

use crate::record::Record;
use crate::settings::Part;
use crate::site::Site;
use std::borrow::Cow;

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

pub struct Finding {
    pub id: Id,
    /// The parameter or the condition. It tells apart findings of one place, whatever the values.
    pub subject: Cow<'static, str>,
    pub text: String,
    /// What happened before, and where.
    pub history: Vec<(&'static str, &'static Site)>,
}

impl Finding {
    pub fn new(id: Id, subject: impl Into<Cow<'static, str>>, text: String) -> Self {
        Self { id, subject: subject.into(), text, history: Vec::new() }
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
