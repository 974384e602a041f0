//! The binary form: a header, and then instructions that each start with their length.

use crate::error::{Result, invalid, unsupported};
use crate::ir::Id;

const HEADER_WORDS: usize = 5;
/// The specification's limit.
const MAX_ID_BOUND: u32 = 0x3f_ffff;

/// The words of a module of either byte order.
pub fn of(bytes: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = bytes.as_chunks::<4>();
    let decode = match words.first() {
        Some(&word) if u32::from_le_bytes(word) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&word) if u32::from_be_bytes(word) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(invalid("it does not start with SPIR-V's magic number")),
    };
    if !rest.is_empty() {
        return Err(invalid("its size is not a multiple of 4"));
    }
    Ok(words.iter().copied().map(decode).collect())
}

/// What is left of a module.
pub struct Stream<'a>(Operands<'a>);

impl<'a> Stream<'a> {
    /// `first_id` is added to each id.
    pub fn new(words: &'a [u32], first_id: u32) -> Result<Self> {
        let Some((&[_, version, _, bound, _], words)) = words.split_first_chunk::<HEADER_WORDS>()
        else {
            return Err(invalid("its header is cut short"));
        };
        let [_, major, minor, _] = version.to_be_bytes();
        if major != 1 || minor > 6 {
            return Err(unsupported(format_args!("SPIR-V {major}.{minor}")));
        }
        if bound > MAX_ID_BOUND || first_id.checked_add(bound).is_none() {
            return Err(invalid(format_args!("{bound} ids are over the limit of {MAX_ID_BOUND}")));
        }
        Ok(Self(Operands { words, first_id, bound }))
    }

    pub fn end_of_ids(&self) -> u32 {
        self.0.first_id + self.0.bound
    }

    /// The next instruction's opcode and operands.
    pub fn next(&mut self) -> Result<Option<(u32, Operands<'a>)>> {
        let Some(&first) = self.0.words.first() else { return Ok(None) };
        let Some(([_, words @ ..], rest)) = self.0.words.split_at_checked(first as usize >> 16)
        else {
            return Err(invalid("an instruction has no length, or reaches beyond the end"));
        };
        self.0.words = rest;
        Ok(Some((first & 0xffff, Operands { words, ..self.0 })))
    }
}

/// What is left of an instruction.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    words: &'a [u32],
    first_id: u32,
    bound: u32,
}

impl Operands<'_> {
    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn word(&mut self) -> Result<u32> {
        self.words.split_off_first().copied().ok_or_else(|| invalid("an operand is missing"))
    }

    pub fn id(&mut self) -> Result<Id> {
        match self.word()? {
            id if (1..self.bound).contains(&id) => Ok(Id(self.first_id + id)),
            id => Err(invalid(format_args!("id {id} is out of bounds"))),
        }
    }

    /// A number of that many bits, which takes one word or two.
    pub fn number(&mut self, bits: u32) -> Result<u64> {
        let low = u64::from(self.word()?);
        Ok(if bits > 32 { low | u64::from(self.word()?) << 32 } else { low })
    }

    pub fn string(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        loop {
            for byte in self.word()?.to_le_bytes() {
                if byte == 0 {
                    return Ok(String::from_utf8_lossy(&bytes).into_owned());
                }
                bytes.push(byte);
            }
        }
    }
}
