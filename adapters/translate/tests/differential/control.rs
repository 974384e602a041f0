//! Branches, switches and loops, with the phis that are hard to turn into copies.

use crate::generator::{BOOL, Generator, NUMBERS, Scalar, Type, U32};
use spirv::Op::*;

impl Generator {
    pub fn control(&mut self, depth: u32) {
        let ty = self.some_type(&NUMBERS);
        match self.rng.u32(..4) {
            _ if depth == 0 => self.arithmetic(),
            0 => self.branch(ty, depth),
            1 => self.switch(ty, depth),
            _ => self.rotation(ty, depth),
        }
    }

    /// Fills a block and leaves it for `next`. Gives a value and the block that it comes from.
    fn arm(&mut self, label: u32, next: u32, ty: Type, depth: u32) -> [u32; 2] {
        let visible = self.pool.len();
        self.code.label(label);
        self.control(depth - 1);
        let value = self.value(ty);
        self.code.emit(Branch, &[next]);
        self.pool.truncate(visible);
        [value, self.code.block]
    }

    /// One edge goes straight to the phi.
    fn branch(&mut self, ty: Type, depth: u32) {
        let (condition, unchanged, from) = (self.value(BOOL), self.value(ty), self.code.block);
        let [then, join] = [(); 2].map(|()| self.code.id());
        self.code.emit(BranchConditional, &[condition, then, join]);
        let changed = self.arm(then, join, ty, depth);
        self.code.label(join);
        self.observe_op(Phi, ty, &[changed, [unchanged, from]].concat());
    }

    fn switch(&mut self, ty: Type, depth: u32) {
        let bits = self.pick(&[8, 16, 32, 64]);
        let selector = self.load(Type(Scalar::Int(bits), 1));
        let [default, one, other, join] = [(); 4].map(|()| self.code.id());
        let mut operands = vec![selector, default];
        for (case, target) in
            [(1u64, one), (u64::MAX >> (64 - bits), other), (1 << (bits - 1), one)]
        {
            operands.extend(&[case as u32, (case >> 32) as u32][..bits.div_ceil(32) as usize]);
            operands.push(target);
        }
        self.code.emit(Switch, &operands);
        let arms = [default, one, other].map(|label| self.arm(label, join, ty, depth));
        self.code.label(join);
        self.observe_op(Phi, ty, &arms.concat());
    }

    /// A loop whose phis swap their values, and are read again after it.
    fn rotation(&mut self, ty: Type, depth: u32) {
        let [a, b, c] = [(); 3].map(|()| self.value(ty));
        let turns = self.value(U32);
        let (turns, zero) = (self.with_constant(UMod, U32, turns, 5), self.constant(U32, 0));
        let (before, id, counter) = (self.code.block, self.ty(ty), self.ty(U32));
        let [head, body, latch, after, x, y, z, fresh, count, next] =
            [(); 10].map(|()| self.code.id());
        self.code.emit(Branch, &[head]);
        self.code.label(head);
        for (ty, phi, first, later) in
            [(id, x, a, y), (id, y, b, x), (id, z, c, fresh), (counter, count, zero, next)]
        {
            self.code.emit(Phi, &[ty, phi, first, before, later, latch]);
        }
        self.pool.extend([(ty, x), (ty, y), (ty, z)]);
        // No hint, unroll, do not unroll, and unroll by 3 with a largest count before that.
        let hint = self.pick(&[&[0][..], &[1], &[2], &[0x120, 9, 3]]);
        self.code.emit(LoopMerge, &[&[after, latch], hint].concat());
        self.code.emit(Branch, &[body]);
        let computed = self.arm(body, latch, ty, depth);
        self.code.label(latch);
        self.code.emit(Phi, &[id, fresh, computed[0], computed[1]]);
        let one = self.constant(U32, 1);
        self.code.emit(IAdd, &[counter, next, count, one]);
        let again = self.op(ULessThan, BOOL, &[count, turns]);
        self.code.emit(BranchConditional, &[again, head, after]);
        self.code.label(after);
        for (ty, phi) in [(ty, x), (ty, y), (ty, z), (U32, count)] {
            self.observe("a loop's phi", ty, phi);
        }
    }
}
