//! Splits a module into its header and its instructions.

use super::Version;
use crate::{Error, Result, ensure, error};
use spirv::{MAGIC_NUMBER, Op};
use std::borrow::Cow;

const HEADER_WORDS: usize = 5;

/// A module whose header and instructions each have all their words.
pub struct Module<'a> {
    /// In the machine's byte order.
    words: Cow<'a, [u32]>,
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// `None` for an opcode that the `spirv` crate does not know.
    pub op: Option<Op>,
    pub opcode: u32,
    pub operands: &'a [u32],
}

/// Whether `bytes` start as a module does, in either byte order.
pub fn is_module(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// The bytes of the literal string that starts at `operands`, without its terminator.
pub fn string(operands: &[u32]) -> impl Iterator<Item = u8> {
    operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0)
}

pub(super) fn cut_short(size: usize, place: &str) -> Error {
    error!(INVALID_BINARY, "the SPIR-V is cut short: its {size} bytes end {place}")
}

impl<'a> Module<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (chunks, rest) = bytes.as_chunks::<4>();
        if let Some(magic) = chunks.first() {
            let is_spirv = is_module(magic);
            ensure!(is_spirv, INVALID_BINARY, "this is not SPIR-V: it starts with {magic:02x?}");
        }
        if chunks.len() < HEADER_WORDS {
            return Err(cut_short(bytes.len(), "inside the header"));
        }
        if !rest.is_empty() {
            return Err(cut_short(bytes.len(), "inside a word"));
        }
        let mut words = bytemuck::try_cast_slice(bytes).map_or_else(
            |_| chunks.iter().map(|word| u32::from_ne_bytes(*word)).collect(),
            Cow::Borrowed,
        );
        if words[0] != MAGIC_NUMBER {
            words.to_mut().iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        let schema = words[4];
        ensure!(schema == 0, INVALID_BINARY, "the SPIR-V has the unknown schema {schema}");

        let mut unread = &words[HEADER_WORDS..];
        while next_words(&mut unread).is_some() {}
        if !unread.is_empty() {
            let place = "inside an instruction, or it has one of no length";
            return Err(cut_short(bytes.len(), place));
        }
        Ok(Self { words })
    }

    pub(super) fn words(&self) -> &[u32] {
        &self.words
    }

    pub fn header(&self) -> [u32; HEADER_WORDS] {
        std::array::from_fn(|index| self.words[index])
    }

    pub fn version(&self) -> Version {
        let [_, major, minor, _] = self.words[1].to_be_bytes();
        Version { major, minor }
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let mut unread = &self.words[HEADER_WORDS..];
        std::iter::from_fn(move || {
            let (first, operands) = next_words(&mut unread)?.split_first()?;
            let opcode = first & 0xffff;
            Some(Instruction { op: Op::from_u32(opcode), opcode, operands })
        })
    }

    /// The instructions before the first function.
    pub fn declarations(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.instructions().take_while(|it| it.op != Some(Op::Function))
    }
}

/// Takes the words of one instruction off `unread`, if it has them all.
fn next_words<'a>(unread: &mut &'a [u32]) -> Option<&'a [u32]> {
    let length = (unread.first()? >> 16) as usize;
    if length == 0 { None } else { unread.split_off(..length) }
}
