//! The addresses that a context has reserved, and what is mapped to them.

use std::ops::Range;
use ur_api::{Result, ensure, error};

/// Each change checks the range, has the caller's function do the work, and then records it.
pub struct AddressSpace<T> {
    reserved: Vec<Range<usize>>,
    mapped: Vec<(Range<usize>, T)>,
}

impl<T> Default for AddressSpace<T> {
    fn default() -> Self {
        Self { reserved: Vec::new(), mapped: Vec::new() }
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

pub fn is_inside(part: &Range<usize>, whole: &Range<usize>) -> bool {
    whole.start <= part.start && part.end <= whole.end
}

impl<T> AddressSpace<T> {
    pub fn reservations(&self) -> &[Range<usize>] {
        &self.reserved
    }

    pub fn mapping_at(&self, address: usize) -> Option<&(Range<usize>, T)> {
        self.mapped.iter().find(|(it, _)| it.contains(&address))
    }

    /// For a free of USM.
    pub fn check_is_not_reserved(&self, address: usize) -> Result<()> {
        let is_reserved = self.reserved.iter().any(|it| it.contains(&address));
        ensure!(!is_reserved, INVALID_MEM_OBJECT, "{address:#x} is virtual memory, and no USM");
        Ok(())
    }

    pub fn check_mapped(&self, range: &Range<usize>) -> Result<()> {
        let shared =
            |it: &Range<usize>| it.end.min(range.end).saturating_sub(it.start.max(range.start));
        let bytes: usize = self.mapped.iter().map(|(it, _)| shared(it)).sum();
        ensure!(bytes == range.len(), INVALID_VALUE, "only {bytes} bytes of {range:x?} are mapped");
        Ok(())
    }

    pub fn note_reserved(&mut self, range: Range<usize>) {
        self.reserved.push(range);
    }

    pub fn unreserve(
        &mut self,
        range: &Range<usize>,
        free: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let is_whole = self.reserved.contains(range);
        ensure!(is_whole, INVALID_VALUE, "{range:x?} is no whole reservation of this context");
        ensure!(!self.is_any_mapped(range), INVALID_OPERATION, "{range:x?} is still mapped");
        free().map(|()| self.reserved.retain(|it| it != range))
    }

    pub fn map(&mut self, range: &Range<usize>, map: impl FnOnce() -> Result<T>) -> Result<()> {
        let mut reached = range.start;
        // A mapping may span reservations that touch.
        while reached < range.end {
            let around = self.reserved.iter().find(|it| it.contains(&reached));
            let outside = || error!(INVALID_VALUE, "{reached:#x} is not reserved in this context");
            reached = around.ok_or_else(outside)?.end;
        }
        let is_vacant = !self.is_any_mapped(range);
        ensure!(is_vacant, INVALID_OPERATION, "a part of {range:x?} is mapped already");
        map().map(|kept| self.mapped.push((range.clone(), kept)))
    }

    /// Calls `unmap` for each mapping, and the range must consist of whole ones.
    pub fn unmap(
        &mut self,
        range: &Range<usize>,
        unmap: impl Fn(&Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.check_mapped(range)?;
        let is_cut = |it: &Range<usize>| overlap(it, range) && !is_inside(it, range);
        if let Some((cut, _)) = self.mapped.iter().find(|it| is_cut(&it.0)) {
            return Err(error!(INVALID_VALUE, "{range:x?} cuts the mapping {cut:x?}"));
        }
        while let Some(index) = self.mapped.iter().position(|it| is_inside(&it.0, range)) {
            unmap(&self.mapped[index].0)?;
            self.mapped.swap_remove(index);
        }
        Ok(())
    }

    fn is_any_mapped(&self, range: &Range<usize>) -> bool {
        self.mapped.iter().any(|(it, _)| overlap(it, range))
    }
}
