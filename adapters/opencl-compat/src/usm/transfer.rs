//! Copies and fills that the driver has no command for, done by kernels: those between device memory
//! and a buffer or SVM of the application's, and those of program-scope variables.

use super::Allocation;
use crate::driver::{Argument, Buffer, Error, Event, Handle, Owned, Queue, Range, Result, require};
use opencl_sys::*;

pub const LARGEST_PATTERN: usize = 128;
const WIDE_UNIT: usize = 16;
const GROUP: usize = 64;
const MOST_ITEMS: usize = 1 << 18;

/// One side of a copy.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    base: Base<'a>,
    offset: usize,
    pitches: [usize; 2],
}

#[derive(Clone, Copy)]
enum Base<'a> {
    Buffer(&'a Buffer),
    /// The application's own, in a range that the caller has checked.
    Svm(usize),
    /// The offset is an address in one of the layer's allocations.
    Null,
}

impl<'a> Side<'a> {
    pub fn buffer(buffer: &'a Buffer, offset: usize) -> Self {
        Self { base: Base::Buffer(buffer), offset, pitches: [0; 2] }
    }

    pub fn address(address: usize) -> Self {
        Self { base: Base::Null, offset: address, pitches: [0; 2] }
    }

    pub fn svm(address: usize) -> Self {
        Self { base: Base::Svm(address), offset: 0, pitches: [0; 2] }
    }

    /// The box at `origin`. As in OpenCL, a pitch of zero leaves no gap.
    pub fn rectangle(
        self,
        origin: [usize; 3],
        pitches: [usize; 2],
        region: [usize; 3],
    ) -> Result<Self> {
        let row = if pitches[0] == 0 { region[0] } else { pitches[0] };
        let tight = row.checked_mul(region[1]).ok_or(Error(CL_INVALID_VALUE))?;
        let slice = if pitches[1] == 0 { tight } else { pitches[1] };
        require(row >= region[0] && slice >= tight, CL_INVALID_VALUE)?;
        let pitched = Self { pitches: [row, slice], ..self };
        Ok(Self { offset: pitched.offset_of(origin)?, ..pitched })
    }

    fn offset_of(&self, [x, y, z]: [usize; 3]) -> Result<usize> {
        let terms = [Some(x), y.checked_mul(self.pitches[0]), z.checked_mul(self.pitches[1])];
        let sum = terms.into_iter().try_fold(self.offset, |sum, term| sum.checked_add(term?));
        sum.ok_or(Error(CL_INVALID_VALUE))
    }

    fn check(&self, [width, height, depth]: [usize; 3], forbidden: cl_mem_flags) -> Result {
        let end = self.offset_of([width, height - 1, depth - 1])?;
        let buffer = match self.base {
            Base::Buffer(buffer) => buffer,
            Base::Svm(_) => return Ok(()),
            Base::Null => {
                let allocation = Allocation::holding(self.offset, end - self.offset)?;
                return require(allocation.is_some(), CL_INVALID_VALUE);
            }
        };
        require(buffer.info(CL_MEM_FLAGS)?.number() & forbidden == 0, CL_INVALID_OPERATION)?;
        require(end as u64 <= buffer.info(CL_MEM_SIZE)?.number(), CL_INVALID_VALUE)
    }

    /// Its bits show how the side is aligned. A buffer over the application's memory may not be.
    fn alignment_bits(&self) -> Result<usize> {
        let base = match self.base {
            Base::Buffer(buffer) => buffer.info(CL_MEM_HOST_PTR)?.number() as usize,
            Base::Svm(address) => address,
            Base::Null => 0,
        };
        Ok(base | self.offset | self.pitches[0] | self.pitches[1])
    }

    fn arguments(&self) -> [Argument; 2] {
        let layout = [self.offset, self.pitches[0], self.pitches[1], 0];
        let base = match self.base {
            Base::Buffer(buffer) => Argument::of(buffer.id()),
            Base::Svm(address) => Argument::Svm(address),
            Base::Null => Argument::of(0usize),
        };
        [base, Argument::of(layout)]
    }
}

impl Allocation {
    /// A copy of which this allocation is one side.
    pub fn copy(
        &self,
        queue: &Queue,
        [to, from]: [Side; 2],
        region @ [width, height, depth]: [usize; 3],
        after: &[Event],
    ) -> Result<Owned<Event>> {
        require(!region.contains(&0), CL_INVALID_VALUE)?;
        to.check(region, CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)?;
        from.check(region, CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)?;
        let bits = to.alignment_bits()? | from.alignment_bits()? | width;
        let unit = if bits.is_multiple_of(WIDE_UNIT) { WIDE_UNIT } else { 1 };
        let shape = Argument::of([width, height, depth, unit]);
        let arguments = [&to.arguments()[..], &from.arguments(), &[shape]].concat();
        self.run("copy", queue, &arguments, width / unit * height * depth, after)
    }

    /// Some of its bytes, as they are now.
    pub fn read(&self, address: usize, size: usize) -> Result<Vec<u8>> {
        let (context, devices) = (&self.service.context, self.service.context.devices()?);
        let home =
            devices.iter().find(|it| it.id() == self.device).map_or_else(|| devices.first(), Ok)?;
        let (queue, staging) = (self.service.queue(home)?, Buffer::new(context, size)?);
        self.copy(&queue, [Side::buffer(&staging, 0), Side::address(address)], [size, 1, 1], &[])?;
        let mut bytes = vec![0; size];
        staging.read(&queue, 0, &mut bytes).map(|()| bytes)
    }

    /// The range is in this allocation, and the pattern's length divides [`LARGEST_PATTERN`].
    pub(super) fn fill_by_kernel(
        &self,
        queue: &Queue,
        (address, size): (usize, usize),
        pattern: &[u8],
        after: &[Event],
    ) -> Result<Owned<Event>> {
        let repeated = Argument::Bytes(pattern.repeat(LARGEST_PATTERN / pattern.len()).into());
        self.run("fill", queue, &[Argument::of(address), Argument::of(size), repeated], size, after)
    }

    fn run(
        &self,
        name: &str,
        queue: &Queue,
        arguments: &[Argument],
        items: usize,
        after: &[Event],
    ) -> Result<Owned<Event>> {
        self.check_reach(queue)?;
        let kernel = self.service.kernel(name)?;
        (0..).zip(arguments).try_for_each(|(index, argument)| kernel.set(index, argument))?;
        let global = [items.min(MOST_ITEMS).next_multiple_of(GROUP)];
        let range = Range { offset: None, global: &global, local: Some(&[GROUP]) };
        kernel.launch(queue, range, after, true)?.ok_or(Error(CL_OUT_OF_RESOURCES))
    }
}
