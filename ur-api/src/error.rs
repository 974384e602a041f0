#![deny(unsafe_code)]

use crate::sys::Code;
use std::borrow::Cow;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A UR code, and a message that names the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message} ({code:?})")]
pub struct Error {
    code: Code,
    driver_code: i32,
    message: Cow<'static, str>,
}

impl Error {
    /// A literal `message` allocates nothing, which matters where libsycl expects a refusal.
    pub fn new(code: Code, message: impl Into<Cow<'static, str>>) -> Self {
        Self { code, driver_code: 0, message: message.into() }
    }

    pub fn unsupported(message: &'static str) -> Self {
        Self::new(Code::UNSUPPORTED_FEATURE, message)
    }

    /// For a query that the ABI knows and this object cannot answer.
    pub fn unanswered() -> Self {
        Self::new(Code::UNSUPPORTED_ENUMERATION, "the driver has no answer to this query")
    }

    pub fn with_driver_code(self, driver_code: i32) -> Self {
        Self { driver_code, ..self }
    }

    /// Gives the driver's failure a more exact code, and puts the cause before its words.
    pub fn explain(self, code: Code, cause: impl std::fmt::Display) -> Self {
        Self { code, message: format!("{cause}; {}", self.message).into(), ..self }
    }

    /// Puts what was being attempted before the driver's words.
    pub fn about(self, attempt: impl std::fmt::Display) -> Self {
        let code = self.code;
        self.explain(code, attempt)
    }

    pub fn code(&self) -> Code {
        self.code
    }

    /// What the driver returned, or zero if the error is not the driver's.
    pub fn driver_code(&self) -> i32 {
        self.driver_code
    }

    pub fn message(&self) -> &str {
        &self.message
    }
}

/// An [`Error`] from the name of a [`Code`] and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::sys::Code::$code, format!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error!($($error)+).into());
        }
    };
}
