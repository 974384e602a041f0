//! Why a translation fails. A message is one line, in which the module's strings are escaped.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module is damaged or too large.
    #[error("the SPIR-V module is not valid: {0}")]
    Invalid(String),
    /// The module is valid, but the translator or the target lacks something that it uses.
    #[error("{} cannot be translated to OpenCL C: it uses {what}", subject(.kernel))]
    Unsupported { what: String, kernel: Option<String> },
    /// An import has no definition, or a name has two.
    #[error("the SPIR-V modules cannot be linked: {0}")]
    Link(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

fn subject(kernel: &Option<String>) -> String {
    kernel.as_ref().map_or("the SPIR-V module".into(), |name| format!("the kernel {name:?}"))
}

pub(crate) fn invalid(why: impl Display) -> Error {
    Error::Invalid(why.to_string())
}

pub(crate) fn unsupported(what: impl Display) -> Error {
    Error::Unsupported { what: what.to_string(), kernel: None }
}

/// For an instruction whose operands have the wrong number or types.
pub(crate) fn mismatch() -> Error {
    invalid("operands do not fit")
}

impl Error {
    pub(crate) fn within(mut self, instruction: impl Display) -> Self {
        if let Self::Invalid(text) | Self::Unsupported { what: text, .. } = &mut self {
            *text += &format!(" in {instruction}");
        }
        self
    }

    pub(crate) fn in_kernel(self, name: &str) -> Self {
        match self {
            Self::Unsupported { what, .. } => Self::Unsupported { what, kernel: Some(name.into()) },
            Self::Invalid(why) => Self::Invalid(format!("{why} (kernel {name:?})")),
            Self::Link(why) => Self::Link(format!("{why} (kernel {name:?})")),
        }
    }
}
