//! Puts an instruction behind the checks of its accesses.

use crate::access::{Access, Size};
use crate::bounds::{Bounds, Frame, flat_address};
use crate::function::Rewriter;
use crate::helpers::Helper;
use crate::module::{Id, Line, Operands};
use crate::plan::Source;
use crate::writer::write;
use crate::{Action, Check, Root, Site, abi};
use spirv::{Op, StorageClass};
use ur_api::spirv::Instruction;

/// More marks than this are left to a helper.
const INLINE_MARKS: u64 = 4;

/// An access as values in the kernel.
struct Place {
    address: Id,
    offset: Id,
    size: Id,
    bounds: Bounds,
    source: Source,
    /// It can only be in one local array, and its address is its offset.
    is_local: bool,
}

impl Rewriter<'_, '_> {
    pub fn guard(&mut self, it: Instruction, accesses: &[Access], line: Option<Line>) {
        let (w, module) = (self.w, self.module);
        let (after, mut skips) = (w.id(), Vec::new());
        for access in accesses {
            let Some(place) = self.place(access) else { continue };
            let is_inside = self.is_inside(access, &place);
            self.mark(access, &place, is_inside);
            let (allowed, outside) = (w.id(), w.id());
            w.emit(Op::BranchConditional, &[is_inside, allowed, outside]);
            w.begin(outside);
            skips.push(outside);
            let check = if place.is_local { Check::LocalBounds } else { Check::Bounds };
            let fault = self.fault(access, &place, check, line);
            let helpers = &self.unit.helpers;
            let is_allowed = match (self.frame, place.source) {
                _ if place.is_local => {
                    helpers.call(Helper::Report, &self.with_launch(&fault));
                    w.emit(Op::Branch, &[after]);
                    w.begin(allowed);
                    continue;
                }
                (None, _) | (_, Source::Host(_)) => {
                    let root = if let Source::Host(index) = place.source { 1 << index } else { 0 };
                    helpers.call(
                        Helper::Judge,
                        &[self.with_launch(&fault), vec![w.long(root)]].concat(),
                    )
                }
                (Some(frame), _) => {
                    helpers.call(Helper::JudgeInFrame, &[&[frame.0], &fault[..]].concat())
                }
            };
            w.branch(is_allowed, allowed, after);
            self.check_written(access, &place, line);
        }
        let result = module.result(it).filter(|_| it.at(0) != w.void());
        let mut operands = it.operands.to_vec();
        if let Some((id, new)) = result.zip(operands.get_mut(1)) {
            *new = w.id();
            self.unit.renamed.insert(id, *new);
        }
        write(&mut w.code.borrow_mut(), it.opcode, &operands);
        w.emit(Op::Branch, &[after]);
        let done = w.label.get();
        w.begin(after);
        if let Some(id) = result {
            let instead = match it.op {
                // It seems to succeed, so that a loop around it ends.
                Some(Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) => it.at(7),
                Some(Op::GroupAsyncCopy) => it.at(7),
                _ => w.null(it.at(0)),
            };
            let mut phi =
                vec![it.at(0), id, self.unit.renamed.get(&id).copied().unwrap_or(0), done];
            phi.extend(skips.into_iter().flat_map(|skip| [instead, skip]));
            w.emit(Op::Phi, &phi);
        }
    }

    fn place(&mut self, access: &Access) -> Option<Place> {
        let (w, module) = (self.w, self.module);
        let ((root, source), (class, pointee)) =
            (self.source(access.pointer)?, module.pointer(access.pointer)?);
        let wide = |id| w.widen(id, module.type_of(id));
        let times = |count, bytes| w.compute(Op::IMul, count, w.long(bytes));
        let size = match access.size {
            Size::Bytes(bytes) => w.long(bytes),
            Size::PerLane(bytes) => times(w.sub_group_size(), bytes),
            Size::Elements { count, stride: None, bytes } => times(wide(count), bytes),
            Size::Elements { count, stride: Some(stride), bytes } => {
                let last = w.compute(Op::IMul, w.subtract(wide(count), w.long(1)), wide(stride));
                w.select(w.is_set(wide(count)), times(w.add(last, w.long(1)), bytes), w.long(0))
            }
        };
        let moved = |address| {
            access.index.map_or(address, |(index, bytes)| w.add(address, times(wide(index), bytes)))
        };
        let is_local = match source {
            Source::Host(index) => matches!(self.unit.plan.roots[index], Root::Local(_)),
            _ => matches!(source, Source::LocalVariable(_)),
        };
        let bounds = self.bounds(access.pointer);
        if !is_local || !matches!(class, StorageClass::Workgroup | StorageClass::Generic) {
            let address = moved(flat_address(w, access.pointer));
            let offset = w.subtract(address, bounds.start);
            return Some(Place { address, offset, size, bounds, source, is_local: false });
        }
        // Within one address space, a compiler sees that the difference is just the index.
        let pointer = match class {
            StorageClass::Generic => {
                let ty = w.pointer(StorageClass::Workgroup, pointee);
                w.value(Op::GenericCastToPtr, ty, &[access.pointer])
            }
            _ => access.pointer,
        };
        let offset = moved(w.subtract(w.address(pointer), w.address(root)));
        let bounds = Bounds { start: w.long(0), ..bounds };
        Some(Place { address: offset, offset, size, bounds, source, is_local })
    }

    fn is_inside(&mut self, access: &Access, place: &Place) -> Id {
        let (w, length) = (self.w, place.bounds.length);
        let Size::Bytes(size) = access.size else {
            let is_empty = w.test(Op::ULessThan, place.size, w.long(1));
            return w.test(Op::LogicalOr, is_empty, w.fits(place.offset, place.size, length));
        };
        let limit = || {
            let has_room = w.test(Op::UGreaterThanEqual, length, place.size);
            w.select(has_room, w.subtract(length, w.long(size - 1)), w.long(0))
        };
        let limit = match place.source {
            Source::Host(_) | Source::LocalVariable(_) | Source::Caller => {
                *self.limits.entry((length, size)).or_insert_with(|| w.aside(&self.prologue, limit))
            }
            _ => limit(),
        };
        w.test(Op::ULessThan, place.offset, limit)
    }

    /// Makes a site, and gives the arguments that describe a fault there.
    fn fault(
        &mut self,
        access: &Access,
        place: &Place,
        check: Check,
        line: Option<Line>,
    ) -> [Id; 5] {
        let site = self.w.long(self.unit.sites.len() as u64);
        let root = if let Source::Host(index) = place.source { Some(index) } else { None };
        let line = line.and_then(|it| self.module.describe(it));
        self.unit.sites.push(Site { action: access.action, check, root, line });
        [site, place.address, place.size, place.bounds.start, place.bounds.length]
    }

    fn with_launch(&self, fault: &[Id]) -> Vec<Id> {
        let w = self.w;
        let from = |frame: Frame| [Frame::REPORT, Frame::ITEM].map(|it| w.load(frame.word(w, it)));
        self.launch
            .or_else(|| self.frame.map(from))
            .iter()
            .flatten()
            .chain(fault)
            .copied()
            .collect()
    }

    fn may_be_global(&self, access: &Access, place: &Place) -> Option<StorageClass> {
        let class = self.module.pointer(access.pointer)?.0;
        (!place.is_local && class != StorageClass::Workgroup).then_some(class)
    }

    /// Leaves the access's marks in its root's footprint.
    fn mark(&self, access: &Access, place: &Place, is_inside: Id) {
        let (w, Bounds { length, footprint, .. }) = (self.w, place.bounds);
        let leaves_marks =
            access.alignment.is_some() && self.may_be_global(access, place).is_some();
        let Some(granule) = self.unit.plan.granule.filter(|_| leaves_marks) else { return };
        let granules =
            |bytes| w.compute(Op::ShiftRightLogical, bytes, w.long(granule.ilog2().into()));
        w.when(w.test(Op::LogicalAnd, is_inside, w.is_set(footprint)), || {
            let part = match access.action {
                Action::Read => footprint,
                _ => w.add(footprint, w.add(granules(length), w.long(1))),
            };
            let mark = if access.action == Action::Update { abi::ATOMIC } else { abi::PLAIN };
            let first = w.add(part, granules(place.offset));
            match access.size {
                Size::Bytes(size) if size / granule <= INLINE_MARKS || mark == abi::ATOMIC => {
                    for index in 0..(size / granule) as usize {
                        w.store(w.global(8, first, index), w.small(8, mark.into()));
                    }
                }
                _ => _ = self.unit.helpers.call(Helper::Mark, &[first, granules(place.size)]),
            }
        });
    }

    /// Reports a read whose first aligned word is still as the host has filled it.
    fn check_written(&mut self, access: &Access, place: &Place, line: Option<Line>) {
        let reads = access.action != Action::Write && matches!(access.size, Size::Bytes(_));
        let class = self.may_be_global(access, place).filter(|_| reads && self.unit.plan.unwritten);
        let (Some(class), w) = (class, self.w) else { return };
        let aligned = w.compute(Op::BitwiseAnd, place.address, w.long(!3));
        let pointer = w.value(Op::ConvertUToPtr, w.pointer(class, w.int(32)), &[aligned]);
        let word = w.value(Op::Load, w.int(32), &[pointer]);
        let is_written = w.test(Op::INotEqual, word, w.small(32, abi::POISON));
        let fault = self.fault(access, place, Check::Unwritten, line);
        w.when(w.value(Op::LogicalNot, w.bool(), &[is_written]), || {
            self.unit.helpers.call(Helper::Report, &self.with_launch(&fault));
        });
    }
}
