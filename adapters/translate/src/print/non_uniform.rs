//! Votes, ballots and arithmetic among the active work-items of a sub-group.

use super::function::Body;
use super::operand::{Operand, build};
use super::operator::{Operator, tag};
use super::shuffle::{among, shuffle};
use super::types::scalar_name;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Id, Instruction};
use spirv::GroupOperation::{self, *};
use spirv::Op::*;
use std::string::String;

const FIRST_ACTIVE: &str = "rur_lowest(rur_ballot(w, m, 1))";

impl Body<'_> {
    pub fn non_uniform(&self, instruction: &Instruction) -> Result<String> {
        let members = self.participants(instruction.value(0)?)?;
        let scalar = |expression: String| self.assign_scalar(instruction, &expression);
        let operation = || GroupOperation::from_u32(instruction.literal(0)?).ok_or_else(mismatch);
        let statement = match (instruction.op, &instruction.values[1..]) {
            (GroupNonUniformElect, []) => scalar(format!("rur_lane(w) == {FIRST_ACTIVE}")),
            (GroupNonUniformAll, &[vote]) => {
                scalar(format!("!rur_ballot(w, m, !{})", self.integer(vote)?))
            }
            (GroupNonUniformAny, &[vote]) => {
                scalar(format!("!!rur_ballot(w, m, {})", self.integer(vote)?))
            }
            (GroupNonUniformAllEqual, &[value]) => {
                let number =
                    |it: Operand| if it.scalar.is_float() { self.unit.widen(&it) } else { Ok(it) };
                let differences = self.lanes(value)?.into_iter().map(|lane| {
                    Ok(format!(
                        "({} != {})",
                        number(shuffle(&lane, "w", FIRST_ACTIVE))?,
                        number(lane)?
                    ))
                });
                let differs = differences.collect::<Result<Vec<_>>>()?.join(" | ");
                scalar(format!("!rur_ballot(w, m, {differs})"))
            }
            (GroupNonUniformBroadcastFirst, value @ [_]) => {
                self.lanewise(instruction, value, |_, it| {
                    Ok(shuffle(&it[0], "w", FIRST_ACTIVE).text)
                })
            }
            (GroupNonUniformBallot, &[vote]) => {
                let words = ["votes", "votes >> 32"];
                let ty = self.result_type(instruction)?;
                let mask =
                    build(ty, |lane| Ok(words.get(lane as usize).unwrap_or(&"0").to_string()))?;
                let assignment = self.assign(instruction, &mask)?;
                Ok(format!("ulong votes = rur_ballot(w, m, {}); {assignment}", self.integer(vote)?))
            }
            (GroupNonUniformInverseBallot, &[mask]) => {
                scalar(format!("{} >> rur_lane(w) & 1", self.votes(mask)?))
            }
            (GroupNonUniformBallotBitExtract, &[mask, index]) => {
                scalar(format!("{} >> {} & 1", self.votes(mask)?, self.integer(index)?))
            }
            (GroupNonUniformBallotFindLSB, &[mask]) => {
                scalar(format!("rur_lowest({})", self.votes(mask)?))
            }
            (GroupNonUniformBallotFindMSB, &[mask]) => {
                scalar(format!("63 - clz({})", self.votes(mask)?))
            }
            (GroupNonUniformBallotBitCount, &[mask]) => scalar(format!(
                "popcount({} & {})",
                self.votes(mask)?,
                self.sources(operation()?, &[])?
            )),
            (_, [value, cluster @ ..]) => {
                self.fold(instruction, *value, &self.sources(operation()?, cluster)?)
            }
            _ => Err(mismatch()),
        };
        Ok(among(members, &statement?))
    }

    /// The bits of a ballot that stand for work-items.
    fn votes(&self, mask: Id) -> Result<String> {
        let (low, high) = (self.lane(mask, 0)?, self.lane(mask, 1)?);
        Ok(format!("(((ulong){high} << 32 | {low}) & rur_below(rur_lanes(w)))"))
    }

    /// The lanes whose values go into this work-item's result.
    fn sources(&self, operation: GroupOperation, cluster: &[Id]) -> Result<String> {
        Ok(match (operation, cluster) {
            (Reduce, []) => "~0ul".into(),
            (InclusiveScan, []) => "rur_below(rur_lane(w) + 1)".into(),
            (ExclusiveScan, []) => "rur_below(rur_lane(w))".into(),
            (ClusteredReduce, &[size]) => {
                format!("(rur_below({0}) << (rur_lane(w) & (0u - {0})))", self.integer(size)?)
            }
            _ => return Err(unsupported(format_args!("the operation {operation:?}"))),
        })
    }

    /// Every work-item looks at each active lane in turn, so that all shuffle together.
    fn fold(&self, instruction: &Instruction, value: Id, sources: &str) -> Result<String> {
        let operator = Operator::of(instruction.op)?;
        self.lanewise(instruction, &[value], |scalar, operands| {
            let (ty, combine) = (scalar_name(scalar), self.unit.operator(operator, scalar)?);
            let body = format!(
                "{ty} result = {};
  ulong rest = rur_ballot(w, m, 1);
  sources &= rest;
  for (; rest; rest &= rest - 1) {{
    uint i = rur_lowest(rest);
    {ty} y = {};
    if (sources >> i & 1) result = i == rur_lowest(sources) ? y : {combine}(result, y);
  }}
  return result;",
                operator.identity(scalar),
                shuffle(&Operand::named("x", scalar), "w", "i")
            );
            let name = format!("fold_{operator:?}_{}", tag(scalar)).to_lowercase();
            let fold = self.unit.helper(
                ty,
                &name,
                &format!("uint w, uint m, ulong sources, {ty} x"),
                &body,
            );
            Ok(format!("{fold}(w, m, {sources}, {})", operands[0]))
        })
    }
}
