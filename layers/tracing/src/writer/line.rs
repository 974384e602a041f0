//! Builds one event in place. The writer must keep up with a call every 100 ns, so the usual pieces
//! are copied at a fixed width, and the next piece overwrites what is too much.

/// Text of at most 64 bytes.
#[derive(Clone, Copy)]
pub struct Short([u8; 64], usize);

impl Short {
    pub fn new(text: &str) -> Self {
        let mut bytes = [0; _];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self(bytes, text.len())
    }
}

/// The three digits of each number below 1000, the first in the lowest byte.
static DIGITS: [u32; 1000] = {
    let (mut all, mut number) = ([0; _], 0);
    while number < 1000 {
        all[number as usize] =
            0x30_30_30 | (number / 100) | ((number / 10 % 10) << 8) | ((number % 10) << 16);
        number += 1;
    }
    all
};

#[must_use]
pub struct Line<'a> {
    room: &'a mut [u8],
    pub end: usize,
}

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn new(room: &'a mut [u8], end: usize) -> Self {
        Self { room, end }
    }

    #[inline(always)]
    fn put(mut self, bytes: &[u8], kept: usize) -> Self {
        self.room[self.end..][..bytes.len()].copy_from_slice(bytes);
        self.end += kept;
        self
    }

    #[inline(always)]
    pub fn raw(self, text: &str) -> Self {
        self.put(text.as_bytes(), text.len())
    }

    #[inline(always)]
    pub fn short(self, text: &Short) -> Self {
        self.put(&text.0, text.1)
    }

    /// The last three digits, with leading zeros.
    #[inline(always)]
    fn group(self, number: u64) -> Self {
        self.put(&DIGITS[(number % 1000) as usize].to_le_bytes(), 3)
    }

    /// A number below 1000.
    #[inline(always)]
    fn small(self, number: u64) -> Self {
        let zeros = usize::from(number < 100) + usize::from(number < 10);
        self.put(&(DIGITS[number as usize] >> (8 * zeros)).to_le_bytes(), 3 - zeros)
    }

    #[inline(always)]
    pub fn number(self, number: u64) -> Self {
        match number {
            ..1000 => self.small(number),
            1000..1_000_000 => self.small(number / 1000).group(number),
            1_000_000..1_000_000_000 => {
                self.small(number / 1_000_000).group(number / 1000).group(number)
            }
            _ => self.raw(itoa::Buffer::new().format(number)),
        }
    }

    /// In the format's unit, the microsecond.
    #[inline(always)]
    pub fn time(self, nanos: u64) -> Self {
        self.number(nanos / 1000).raw(".").group(nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_are_written_as_rust_prints_them() {
        let powers = (0..20).map(|digits| 10u64.pow(digits));
        for number in powers.flat_map(|it| [it - 1, it, it + 7, it / 7]).chain([u64::MAX]) {
            let mut room = [0; 128];
            let line = Line::new(&mut room, 0).number(number).short(&Short::new(" ")).time(number);
            let (end, expected) =
                (line.end, format!("{number} {}.{:03}", number / 1000, number % 1000));
            assert_eq!(&room[..end], expected.as_bytes());
        }
    }
}
