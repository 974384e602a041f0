#![deny(unsafe_code)]

use std::fmt;
use ur_api::edge::report::last_error;
use ur_api::sys::Code;

/// What the functions of this crate return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A code for programs, and a message for people that names the cause.
#[derive(Clone, Debug)]
pub struct Error(ur_api::Error);

impl Error {
    /// Unified Runtime's code for the failure.
    pub fn code(&self) -> Code {
        self.0.code()
    }

    /// The cause, without the code. For a failed build it includes the log.
    pub fn message(&self) -> &str {
        self.0.message()
    }
}

#[doc(hidden)]
impl From<ur_api::Error> for Error {
    fn from(error: ur_api::Error) -> Self {
        Self(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Error {}

#[inline]
pub(super) fn check(call: &'static str, code: Code) -> Result<()> {
    if code == Code::SUCCESS { Ok(()) } else { Err(failure(call, code)) }
}

#[cold]
fn failure(call: &'static str, code: Code) -> Error {
    // A layer that fails without an error message leaves an older one behind.
    Error(match last_error() {
        Some((failed, error)) if failed == call && error.code() == code => error.about(call),
        _ => ur_api::Error::new(code, format!("{call} failed")),
    })
}
