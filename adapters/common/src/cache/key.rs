//! The name of a list of byte strings.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn of(first: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(first.as_ref()))
    }

    /// The key of the list with one more string. Each is hashed alone, so no two lists share a key.
    pub fn with(self, next: impl AsRef<[u8]>) -> Self {
        Self(blake3::keyed_hash(self.0.as_bytes(), next.as_ref()))
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// 64 hexadecimal digits.
impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
