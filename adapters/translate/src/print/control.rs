//! Branches, returns and phis.
//!
//! Each phi has a second variable, which a block sets before it branches, and which the phi then
//! reads. So the phis of a block all see the values from before the branch, and no edge is split.

use super::function::Body;
use super::operand::Operand;
use crate::Dialect;
use crate::error::{Result, invalid, mismatch};
use crate::ir::{Block, Class, Function, Id, Instruction, Kind, Type, Unrolling};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

impl Body<'_> {
    /// For each block, the assignments that come before its branch.
    pub fn phi_copies(&self, function: &Function) -> Result<FxHashMap<Id, String>> {
        let mut copies = FxHashMap::<Id, String>::default();
        for phi in function.instructions().filter(|it| it.class == Class::Phi) {
            let mut add = |&[value, parent]: &[Id; 2]| {
                self.label(parent)?;
                let value = self.value_like(value, self.result_type(phi)?)?;
                *copies.entry(parent).or_default() += &format!("p{} = {value}; ", phi.result()?);
                Ok(())
            };
            let outcome = match phi.values.as_chunks() {
                (pairs, []) => pairs.iter().try_for_each(&mut add),
                _ => Err(mismatch()),
            };
            outcome.map_err(|error| error.within(phi))?;
        }
        Ok(copies)
    }

    /// The block's label. C attaches a hint only to a loop statement, so the branches back to a loop
    /// with a hint pass through one that is otherwise empty.
    pub fn begin_block(&mut self, block: &Block) -> String {
        let label = block.label;
        // PoCL copies the code around each barrier, and takes long enough without more of them.
        let count = match block.unrolling.filter(|_| self.unit.target.dialect != Dialect::Plain) {
            None => return format!("b{label}:\n"),
            Some(Unrolling::Full) => String::new(),
            Some(Unrolling::By(count)) => format!(" {count}"),
        };
        self.hinted_loops.insert(label);
        format!(
            "b{label}:;\n#pragma unroll{count}\n  for (;;) {{ goto h{label}; c{label}:; }}\nh{label}:\n"
        )
    }

    pub fn phi(&self, phi: &Instruction) -> Result<String> {
        let id = phi.result()?;
        self.declare_local(&format!("{} p{id}", self.unit.type_name(self.ty(id)?)?));
        self.assign(phi, &format!("p{id}"))
    }

    pub fn terminator(&self, instruction: &Instruction) -> Result<String> {
        let returns = self.ty(self.id)?;
        Ok(match (instruction.op, &instruction.values[..]) {
            (Op::Branch, &[target]) => format!("goto {};", self.label(target)?),
            (Op::BranchConditional, &[condition, then, otherwise]) => format!(
                "if ({}) goto {}; else goto {};",
                self.integer(condition)?,
                self.label(then)?,
                self.label(otherwise)?
            ),
            (Op::Switch, &[selector, default, ref targets @ ..]) => {
                let selector = self.integer(selector)?;
                let mut text = format!("switch ({selector}) {{");
                let mut seen = FxHashSet::default();
                for (&[low, high], &target) in
                    instruction.literals.as_chunks().0.iter().zip(targets)
                {
                    let case = u64::from(high) << 32 | u64::from(low);
                    if !seen.insert(case) {
                        return Err(invalid(format_args!("case {case} stands twice")));
                    }
                    let case = Operand::literal(case, selector.scalar);
                    text += &format!(" case {case}: goto {};", self.label(target)?);
                }
                format!("{text} default: goto {}; }}", self.label(default)?)
            }
            (Op::Return, []) if returns == Type::Void => "return;".into(),
            (Op::ReturnValue, &[value]) => format!("return {};", self.value_like(value, returns)?),
            // It may follow a failed assertion, and compilers for CPUs expect a kernel to end.
            (Op::Unreachable, []) if returns == Type::Void => "return;".into(),
            (Op::Unreachable, []) => format!("return {};", self.zero(returns)?),
            _ => return Err(mismatch()),
        })
    }

    fn label(&self, id: Id) -> Result<String> {
        match self.module.value(id)?.kind {
            _ if self.hinted_loops.contains(&id) => Ok(format!("c{id}")),
            Kind::Label(owner) if owner == self.id => Ok(format!("b{id}")),
            _ => Err(invalid(format_args!("id {id} is no block of this function"))),
        }
    }
}
