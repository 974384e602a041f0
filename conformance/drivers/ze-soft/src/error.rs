//! The two ways in which a call fails.

use ze_sys::ze_result_t;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: ze_result_t,
    pub message: String,
    /// The caller broke a rule of the specification. A real driver need not notice, and may crash.
    pub violation: bool,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl From<ze_result_t> for Error {
    fn from(code: ze_result_t) -> Self {
        Self { code, message: String::new(), violation: false }
    }
}

/// An error that a correct caller can meet, such as a failed build or a lack of memory.
macro_rules! refusal {
    ($code:ident, $($message:tt)+) => {
        $crate::error::Error { code: ze_sys::$code, message: format!($($message)+), violation: false }
    };
}

macro_rules! violation {
    ($code:ident, $($message:tt)+) => {
        $crate::error::Error { violation: true, ..refusal!($code, $($message)+) }
    };
}

/// Returns a refusal unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err(refusal!($($error)+));
        }
    };
}

/// Returns a violation unless the condition holds.
macro_rules! demand {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err(violation!($($error)+));
        }
    };
}
