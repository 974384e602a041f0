//! An entry's file: [`HEADER`], a checksum of 32 bytes, the log's length in 8, the log, the binary.

use super::Key;

/// It ends with the format's version, which every key covers too.
pub const HEADER: &[u8] = b"rur program 1\n";

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub binary: Vec<u8>,
    /// What the compiler said.
    pub log: Vec<u8>,
}

/// It covers the key, so that a file under another's name counts as damaged.
fn checksum(key: Key, log: &[u8], binary: &[u8]) -> Key {
    key.with(log).with(binary)
}

impl Entry {
    pub(super) fn encode(&self, key: Key) -> Vec<u8> {
        let (sum, length) = (checksum(key, &self.log, &self.binary), self.log.len() as u64);
        [HEADER, sum.as_ref(), &length.to_le_bytes(), &self.log, &self.binary].concat()
    }

    /// `None` unless `file` is just what was written for `key`: drivers crash on damaged binaries.
    pub(super) fn decode(key: Key, file: &[u8]) -> Option<Self> {
        let (sum, rest) = file.strip_prefix(HEADER)?.split_first_chunk::<32>()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (log, binary) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        (checksum(key, log, binary).as_ref() == sum)
            .then(|| Self { binary: binary.into(), log: log.into() })
    }
}
