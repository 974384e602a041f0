//! Sorts the spans of a trace of any length: runs are sorted in memory, go to a temporary file, and
//! are merged from there.

use super::span::{Packed, Span};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// So many spans are in memory at once, while reading and again while merging.
const IN_MEMORY: usize = 1 << 17;
const SMALLEST_READ: usize = 16;

#[derive(Default)]
pub struct Sorter {
    spans: Vec<Span>,
    file: Option<File>,
    /// As positions of spans in the file.
    runs: Vec<Range<usize>>,
}

impl Sorter {
    pub fn push(&mut self, span: Span) -> Result<()> {
        if self.spans.len() == IN_MEMORY {
            self.spill()?;
        }
        self.spans.push(span);
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.spans.len());
        self.spans.sort_unstable();
        let mut out = BufWriter::with_capacity(1 << 16, file);
        self.spans
            .drain(..)
            .try_for_each(|span| out.write_all(bytemuck::bytes_of(&span.pack())))?;
        self.file = Some(out.into_inner()?);
        Ok(())
    }

    pub fn drain(mut self, mut take: impl FnMut(&Span)) -> Result<()> {
        if self.file.is_some() {
            self.spill()?;
        }
        let Self { mut spans, file, runs } = self;
        spans.sort_unstable();
        spans.into_iter().for_each(|span| take(&span));
        file.map_or(Ok(()), |file| merge(&file, runs, take))
    }
}

struct Run {
    unread: Range<usize>,
    read: std::vec::IntoIter<Packed>,
}

fn merge(file: &File, runs: Vec<Range<usize>>, mut take: impl FnMut(&Span)) -> Result<()> {
    let at_once = (IN_MEMORY / runs.len()).max(SMALLEST_READ);
    let next = |run: &mut Run| -> Result<Option<Span>> {
        if run.read.len() == 0 {
            let mut block = vec![Packed::default(); run.unread.len().min(at_once)];
            let offset = run.unread.start * size_of::<Packed>();
            file.read_exact_at(bytemuck::cast_slice_mut(&mut block), offset as u64)?;
            run.unread.start += block.len();
            run.read = block.into_iter();
        }
        Ok(run.read.next().map(Span::unpack))
    };
    let mut runs =
        Vec::from_iter(runs.into_iter().map(|unread| Run { unread, read: <_>::default() }));
    let mut heads = BinaryHeap::new();
    for (index, run) in runs.iter_mut().enumerate() {
        heads.extend(next(run)?.map(|span| Reverse((span, index))));
    }
    while let Some(Reverse((span, index))) = heads.pop() {
        take(&span);
        heads.extend(next(&mut runs[index])?.map(|span| Reverse((span, index))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_spans_than_fit_in_memory_come_back_whole_and_in_order() {
        let count = 2 * IN_MEMORY as u64 + 3;
        let span = |it: u64| Span::unpack([it, it + 1, !it, it << 33 | it, 0x0132_0709 << 32 | it]);
        let mut sorter = Sorter::default();
        (0..count).for_each(|index| sorter.push(span(index * 1009 % count)).unwrap());
        let mut expected = (0..count).map(span);
        sorter.drain(|span| assert!(Some(*span) == expected.next())).unwrap();
        assert!(expected.next().is_none());
    }
}
