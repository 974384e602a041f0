//! Builds one event in place. The writer must keep up with a call every 100 ns, so the usual pieces
//! are copied at a fixed width, and the next piece overwrites what is too much.

#![deny(unsafe_code)]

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

    #[inline(always)]
    pub fn number(self, number: u64) -> Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// In the format's unit, the microsecond.
    #[inline(always)]
    pub fn time(self, nanos: u64) -> Self {
        // Adding 1000 gives the fraction its leading zeros.
        let mut digits = itoa::Buffer::new();
        let fraction = &digits.format(1000 + nanos % 1000)[1..];
        self.number(nanos / 1000).raw(".").raw(fraction)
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
