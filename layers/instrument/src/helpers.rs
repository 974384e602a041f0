//! The functions that a checked kernel calls off its fast path. Each is written if it is used.

use crate::abi::{self, Entry, Fault, Header};
use crate::bounds::{Bounds, Frame};
use crate::module::Id;
use crate::writer::{Writer, literal, write};
use spirv::{FunctionControl, MemorySemantics, Op, Scope, StorageClass};
use std::cell::RefCell;
use std::mem::offset_of;

/// The translator knows the helpers by this start of their names.
const HELPER_PREFIX: &str = "__rur_check_";

/// A *fault* stands for the parameters `site, address, size, start, length`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Helper {
    /// `(report, address)` gives the address of the last entry that starts at or before it.
    Find,
    /// `(report, item, fault)` writes the fault to the report.
    Report,
    /// `(report, item, fault, root)` gives whether the access is in an allocation, and else reports
    /// it. `root` has the bit of the pointer's root, if that is the host's.
    Judge,
    /// `(frame, fault)` also allows an access within any bounds in the frame.
    JudgeInFrame,
    /// `(frame, address)` leaves the bounds for a pointer in the frame.
    LookUp,
    /// `(address, count)` sets so many bytes.
    Mark,
}

pub struct Helpers<'a> {
    w: &'a Writer<'a>,
    used: RefCell<Vec<(Helper, Id)>>,
}

impl<'a> Helpers<'a> {
    pub fn new(w: &'a Writer<'a>) -> Self {
        Self { w, used: RefCell::default() }
    }

    /// The type of its result, and those of its parameters.
    fn signature(&self, helper: Helper) -> (Id, Vec<Id>) {
        let (w, long) = (self.w, self.w.int(64));
        let with_frame = |count| [vec![Frame::ty(w)], vec![long; count]].concat();
        match helper {
            Helper::Find => (long, vec![long; 2]),
            Helper::Report => (w.void(), vec![long; 7]),
            Helper::Judge => (w.bool(), vec![long; 8]),
            Helper::JudgeInFrame => (w.bool(), with_frame(5)),
            Helper::LookUp => (w.void(), with_frame(1)),
            Helper::Mark => (w.void(), vec![long; 2]),
        }
    }

    pub fn call(&self, helper: Helper, arguments: &[Id]) -> Id {
        let known = self.used.borrow().iter().find(|it| it.0 == helper).map(|it| it.1);
        let id = known.unwrap_or_else(|| self.w.id());
        self.used.borrow_mut().extend(known.is_none().then_some((helper, id)));
        self.w.value(Op::FunctionCall, self.signature(helper).0, &[&[id], arguments].concat())
    }

    /// The frame has `known` bounds, and the kernel `sites` checks.
    pub fn write(&self, known: usize, sites: usize) {
        let w = self.w;
        let nth = |index| self.used.borrow().get(index).copied();
        for (helper, id) in (0..).map_while(nth) {
            let name = literal(&format!("{HELPER_PREFIX}{helper:?}"));
            write(&mut w.sections.borrow_mut().names, Op::Name as u32, &[vec![id], name].concat());
            let (result, types) = self.signature(helper);
            let ty = w.ty(Op::TypeFunction, &[&[result], &types[..]].concat());
            // A copy at each access would take the compiler very long.
            w.emit(Op::Function, &[result, id, FunctionControl::DONT_INLINE.bits(), ty]);
            let all =
                Vec::from_iter(types.iter().map(|ty| w.value(Op::FunctionParameter, *ty, &[])));
            w.begin(w.id());
            match helper {
                Helper::Find => self.find(all[0], all[1]),
                Helper::Report => self.report(&all, abi::faults(sites)),
                Helper::Judge => self.judge(&all),
                Helper::JudgeInFrame => self.judge_in_frame(Frame(all[0]), &all[1..], known),
                Helper::LookUp => self.look_up(Frame(all[0]), all[1], known),
                Helper::Mark => self.mark(all[0], all[1]),
            }
            w.emit(Op::FunctionEnd, &[]);
        }
    }

    fn field(&self, address: Id, offset: usize) -> Id {
        self.w.load(self.w.global(64, address, offset))
    }

    /// Runs `turn` on the state, which starts as `first`, until the second word is at most 1.
    fn repeat(&self, first: [Id; 2], turn: impl FnOnce([Id; 2]) -> [Id; 2]) -> Id {
        let w = self.w;
        let (before, [body, after], next) = (w.label.get(), [w.id(), w.id()], [w.id(), w.id()]);
        w.emit(Op::Branch, &[body]);
        w.begin(body);
        let state =
            [0, 1].map(|it| w.value(Op::Phi, w.int(64), &[first[it], before, next[it], body]));
        for (id, value) in next.into_iter().zip(turn(state)) {
            w.emit(Op::IAdd, &[w.int(64), id, value, w.long(0)]);
        }
        w.emit(Op::BranchConditional, &[w.test(Op::UGreaterThan, next[1], w.long(1)), body, after]);
        w.begin(after);
        next[0]
    }

    fn find(&self, report: Id, address: Id) {
        let w = self.w;
        let table = self.field(report, offset_of!(Header, table));
        let found =
            self.repeat([w.add(table, w.long(8)), self.field(table, 0)], |[first, count]| {
                let half = w.compute(Op::ShiftRightLogical, count, w.long(1));
                let middle =
                    w.add(first, w.compute(Op::IMul, half, w.long(size_of::<Entry>() as u64)));
                let start = self.field(middle, offset_of!(Entry, start));
                let is_later = w.test(Op::ULessThanEqual, start, address);
                [w.select(is_later, middle, first), w.subtract(count, half)]
            });
        w.emit(Op::ReturnValue, &[found]);
    }

    fn report(&self, all: &[Id], places: usize) {
        let (w, report) = (self.w, all[0]);
        let index = w.compute(Op::UMod, all[2], w.long(places as u64));
        let offset = w.compute(Op::IMul, index, w.long(size_of::<Fault>() as u64));
        let place = w.add(w.add(report, w.long(size_of::<Header>() as u64)), offset);
        // Not every device has atomics of 64 bits, and the count's low half comes first.
        let (count, int) = (w.global(32, place, offset_of!(Fault, count)), w.int(32));
        let most = w.small(32, abi::MOST_FAULTS as u32);
        w.when(w.test(Op::ULessThan, w.value(Op::Load, int, &[count]), most), || {
            let [scope, relaxed, one] = [Scope::Device as u32, MemorySemantics::RELAXED.bits(), 1]
                .map(|it| w.small(32, it));
            let before = w.value(Op::AtomicIAdd, int, &[count, scope, relaxed, one]);
            w.when(w.test(Op::ULessThan, before, one), || {
                let fields = [
                    offset_of!(Fault, item),
                    offset_of!(Fault, site),
                    offset_of!(Fault, address),
                    offset_of!(Fault, size),
                    offset_of!(Fault, start),
                    offset_of!(Fault, length),
                ];
                for (field, value) in fields.into_iter().zip(&all[1..]) {
                    w.store(w.global(64, place, field), *value);
                }
                w.store(w.global(64, report, offset_of!(Header, has_faults)), w.long(1));
            });
        });
        w.emit(Op::Return, &[]);
    }

    /// Returns true if `condition` holds, and goes on otherwise.
    fn allow_if(&self, condition: Id) {
        let (w, rest) = (self.w, self.w.id());
        w.branch(condition, w.id(), rest);
        w.emit(Op::ReturnValue, &[w.truth(true)]);
        w.begin(rest);
    }

    fn judge(&self, all: &[Id]) {
        let (w, report, address, size) = (self.w, all[0], all[3], all[4]);
        self.allow_if(w.test(Op::ULessThan, size, w.long(1)));
        let entry = self.call(Helper::Find, &[report, address]);
        let offset = w.subtract(address, self.field(entry, offset_of!(Entry, start)));
        let fits = w.fits(offset, size, self.field(entry, offset_of!(Entry, size)));
        // Bounds that start at the end of an entry are a gap, and other gaps are as good.
        let (start, length) = (all[5], all[6]);
        let before = self.field(self.call(Helper::Find, &[report, start]), offset_of!(Entry, end));
        let is_gap = w.test(Op::ULessThan, w.subtract(start, before), w.long(1));
        let is_open = w.test(
            Op::LogicalOr,
            is_gap,
            w.is_set(self.field(report, offset_of!(Header, is_partial))),
        );
        let is_unknown =
            w.test(Op::UGreaterThanEqual, address, self.field(entry, offset_of!(Entry, end)));
        let may_be_other =
            w.test(Op::LogicalAnd, w.test(Op::LogicalAnd, is_open, w.is_set(length)), is_unknown);
        let fits = w.test(Op::LogicalOr, fits, may_be_other);
        let buffer =
            w.compute(Op::BitwiseAnd, all[7], self.field(report, offset_of!(Header, buffers)));
        self.allow_if(w.test(Op::LogicalAnd, fits, w.test(Op::ULessThan, buffer, w.long(1))));
        self.call(Helper::Report, &all[..7]);
        w.emit(Op::ReturnValue, &[w.truth(false)]);
    }

    fn judge_in_frame(&self, frame: Frame, fault: &[Id], known: usize) {
        let (w, address, size) = (self.w, fault[1], fault[2]);
        let (mut is_inside, mut root) = (w.truth(false), w.long(0));
        for index in 0..known {
            let Bounds { start, length, .. } = frame.load(w, Frame::known(index));
            is_inside =
                w.test(Op::LogicalOr, is_inside, w.fits(w.subtract(address, start), size, length));
            let bit = w.long(1u64.unbounded_shl(index as u32));
            root = w.select(w.test(Op::INotEqual, start, fault[3]), root, bit);
        }
        self.allow_if(is_inside);
        let launch = [Frame::REPORT, Frame::ITEM].map(|it| w.load(frame.word(w, it)));
        w.emit(Op::ReturnValue, &[self.call(Helper::Judge, &[&launch, fault, &[root]].concat())]);
    }

    fn look_up(&self, frame: Frame, address: Id, known: usize) {
        let (w, none) = (self.w, self.w.long(u64::MAX));
        // The smallest, since the bounds of ordinary host memory may take in a buffer.
        let best = (0..known).fold(Bounds::constant(w, u64::MAX), |best, index| {
            let it = frame.load(w, Frame::known(index));
            let has = w.test(Op::ULessThanEqual, w.subtract(address, it.start), it.length);
            let is_smaller = w.test(Op::ULessThan, it.length, best.length);
            Bounds::select(w, w.test(Op::LogicalAnd, has, is_smaller), it, best)
        });
        frame.store(w, Frame::RETURNED, best);
        w.when(w.test(Op::UGreaterThanEqual, best.length, none), || {
            let report = w.load(frame.word(w, Frame::REPORT));
            let entry = self.call(Helper::Find, &[report, address]);
            let [start, size, end, next] = [
                offset_of!(Entry, start),
                offset_of!(Entry, size),
                offset_of!(Entry, end),
                size_of::<Entry>() + offset_of!(Entry, start),
            ]
            .map(|it| self.field(entry, it));
            let bounds = |start, length| Bounds { start, length, footprint: w.long(0) };
            let is_complete = w.is_set(self.field(report, offset_of!(Header, is_complete)));
            let is_unreachable =
                w.test(Op::LogicalAnd, is_complete, self.is_surely_global(address));
            let gap = bounds(end, w.subtract(next, end));
            let other = Bounds::select(w, is_unreachable, bounds(address, w.long(0)), gap);
            let is_known = w.test(Op::ULessThan, address, end);
            frame.store(
                w,
                Frame::RETURNED,
                Bounds::select(w, is_known, bounds(start, size), other),
            );
        });
        w.emit(Op::Return, &[]);
    }

    /// A CPU cannot tell its address spaces apart, and says that a pointer is in all of them.
    fn is_surely_global(&self, address: Id) -> Id {
        let (w, byte) = (self.w, self.w.int(8));
        let pointer =
            w.value(Op::ConvertUToPtr, w.pointer(StorageClass::Generic, byte), &[address]);
        let [global, private] =
            [StorageClass::CrossWorkgroup, StorageClass::Function].map(|class| {
                let operands = [pointer, class as u32];
                w.address(w.value(Op::GenericCastToPtrExplicit, w.pointer(class, byte), &operands))
            });
        w.test(Op::LogicalAnd, w.is_set(global), w.test(Op::ULessThan, private, w.long(1)))
    }

    fn mark(&self, address: Id, count: Id) {
        let (w, one) = (self.w, self.w.long(1));
        w.when(w.is_set(count), || {
            self.repeat([address, w.add(count, one)], |[address, count]| {
                w.store(w.global(8, address, 0), w.small(8, abi::PLAIN.into()));
                [w.add(address, one), w.subtract(count, one)]
            });
        });
        w.emit(Op::Return, &[]);
    }
}
