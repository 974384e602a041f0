//! Instructions that move values between the work-items of a sub-group.

use super::barrier::Group;
use super::function::Body;
use super::operand::{Operand, build};
use super::types::scalar_name;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Id, Instruction, Scalar};
use spirv::Op::*;
use std::string::String;

/// The value that `lane` has, where `w` and `m` are as the prelude describes them.
pub fn shuffle(value: &Operand, w: &str, lane: &str) -> Operand {
    let function = if value.scalar.size() == 8 { "rur_shuffle_64" } else { "rur_shuffle" };
    Operand::from_bits(&format!("{function}({w}, m, {}, {lane})", value.bits()), value.scalar)
}

/// Runs a statement with `m` set to the work-items that `members` gives.
pub fn among(members: &str, statement: &str) -> String {
    format!("{{ uint m = {members}(w); {statement} }}")
}

impl Body<'_> {
    pub fn use_sub_groups(&self) {
        self.unit.use_prelude();
        self.needs.borrow_mut().sub_groups = true;
    }

    /// The work-items that take part in a `GroupNonUniform` instruction.
    pub fn participants(&self, scope: Id) -> Result<&'static str> {
        self.use_sub_groups();
        match self.group(scope)? {
            Group::WorkGroup => Err(unsupported("the scope Workgroup")),
            Group::SubGroup if self.unit.divergent_sub_groups => Ok("rur_active"),
            Group::SubGroup => Ok("rur_members"),
        }
    }

    pub fn shuffle_operation(&self, instruction: &Instruction) -> Result<String> {
        self.use_sub_groups();
        let index = |id| self.integer(id).map(|it| format!("(uint){it}"));
        let (members, value, lane) = match (instruction.op, &instruction.values[..]) {
            (SubgroupBlockReadINTEL | SubgroupBlockWriteINTEL, _) => {
                return self.block_access(instruction);
            }
            (SubgroupShuffleDownINTEL | SubgroupShuffleUpINTEL, &[low, high, delta]) => {
                // The two values form one row of twice the width.
                let position = match instruction.op {
                    SubgroupShuffleDownINTEL => format!("rur_lane(w) + {}", index(delta)?),
                    _ => format!("rur_lane(w) + rur_width(w) - {}", index(delta)?),
                };
                let either = self.lanewise(instruction, &[low, high], |scalar, halves| {
                    let [low, high] = [0, 1].map(|half| shuffle(&halves[half], "w", "i"));
                    let ty = scalar_name(scalar);
                    let parameters = format!("uint first, {ty} a, {ty} b");
                    let choose = self.unit.helper(
                        ty,
                        &format!("choose_{ty}"),
                        &parameters,
                        "return first ? a : b;",
                    );
                    Ok(format!("{choose}(i < rur_width(w), {low}, {high})"))
                })?;
                return Ok(among("rur_members", &format!("uint i = {position}; {either}")));
            }
            (SubgroupShuffleINTEL, &[value, lane]) => ("rur_members", value, index(lane)?),
            (SubgroupShuffleXorINTEL, &[value, mask]) => {
                ("rur_members", value, format!("rur_lane(w) ^ {}", index(mask)?))
            }
            (op, &[scope, value, operand, ref cluster @ ..]) => {
                let operand = index(operand)?;
                let lane = match (op, cluster) {
                    (GroupNonUniformShuffle | GroupNonUniformBroadcast, []) => operand,
                    (GroupNonUniformShuffleXor, []) => format!("rur_lane(w) ^ {operand}"),
                    (GroupNonUniformShuffleUp, []) => format!("rur_lane(w) - {operand}"),
                    (GroupNonUniformShuffleDown | GroupNonUniformRotateKHR, []) => {
                        format!("rur_lane(w) + {operand}")
                    }
                    (GroupNonUniformRotateKHR, &[size]) => {
                        format!(
                            "bitselect(rur_lane(w), rur_lane(w) + {operand}, {} - 1)",
                            index(size)?
                        )
                    }
                    _ => return Err(mismatch()),
                };
                (self.participants(scope)?, value, lane)
            }
            _ => return Err(mismatch()),
        };
        let moved =
            self.lanewise(instruction, &[value], |_, it| Ok(shuffle(&it[0], "w", &lane).text))?;
        Ok(among(members, &moved))
    }

    /// A work-item's lanes lie one sub-group's width apart.
    fn block_access(&self, instruction: &Instruction) -> Result<String> {
        let pointer = instruction.value(0)?;
        let place = |scalar: Scalar, lane: u32| -> Result<String> {
            let start = self.access(pointer, Some(scalar.size()))?;
            let index = format!("rur_lane(w) + {lane} * rur_width(w)");
            Ok(self.place(scalar_name(scalar), &start.element(&index, scalar.size())))
        };
        if instruction.op == SubgroupBlockReadINTEL {
            let ty = self.result_type(instruction)?;
            return self.assign(instruction, &build(ty, |lane| place(ty.lanes()?.0, lane))?);
        }
        let lanes = self.lanes(instruction.value(1)?)?.into_iter().zip(0..);
        lanes
            .map(|(value, lane)| Ok(format!("{} = {value}; ", place(value.scalar, lane)?)))
            .collect()
    }
}
