//! Operations in which a whole work-group or sub-group takes part.
//!
//! A sub-group scans with shuffles, and full ones reduce in a butterfly.
//! A work-group scans each sub-group, and then their totals in
//! `scratch`. The last sub-group may be smaller than the others.

use super::Unit;
use super::barrier::Group;
use super::function::Body;
use super::operand::Operand;
use super::operator::{Operator, tag};
use super::shuffle::{among, shuffle};
use super::types::scalar_name;
use crate::Dialect;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Id, Instruction, Scalar, Space};
use spirv::{GroupOperation, Op};

impl Unit<'_> {
    /// One for each sub-group of the largest work-group. Drivers' sub-groups have at least 4.
    pub fn scratch_words(&self) -> u32 {
        let width = self.target.dialect.sub_group_sizes().last().unwrap_or(&4);
        self.target.dialect.max_work_group_size() / width
    }

    /// Declares the inclusive scan of a sub-group.
    fn scan(&self, operator: Operator, scalar: Scalar) -> Result<String> {
        let (combine, ty) = (self.operator(operator, scalar)?, scalar_name(scalar));
        let earlier =
            shuffle(&Operand::named("x", scalar), "w", "lane >= step ? lane - step : lane");
        let body = format!(
            "uint m = rur_members(w), lane = rur_lane(w);
  for (uint step = 1; step < rur_width(w); step *= 2) {{
    {ty} earlier = {earlier};
    x = lane >= step ? {combine}(earlier, x) : x;
  }}
  return x;"
        );
        let name = format!("scan_{operator:?}_{}", tag(scalar)).to_lowercase();
        Ok(self.helper(ty, &name, &format!("uint w, {ty} x"), &body))
    }

    fn collective(
        &self,
        (group, operation): (Group, GroupOperation),
        operator: Operator,
        scalar: Scalar,
    ) -> Result<String> {
        use GroupOperation::*;
        let (scan, combine) = (self.scan(operator, scalar)?, self.operator(operator, scalar)?);
        let (ty, identity) = (scalar_name(scalar), operator.identity(scalar));
        let (x, y) = (Operand::named("x", scalar), Operand::named("y", scalar));
        let word = |index: &str| Operand::from_bits(&format!("scratch[{index}]"), scalar);
        let mut body =
            String::from("uint m = rur_members(w), lane = rur_lane(w), lanes = rur_lanes(w);");
        if (group, operation) == (Group::SubGroup, Reduce) {
            // A lane may fuse its own product into the first sum, and then differ from the others.
            let may_fuse = scalar.is_float() && operator == Operator::Add;
            body += &format!(
                "
  if (rur_are_full(w)) {{
    for (uint step = rur_width(w) / 2; step; step /= 2) x = {combine}(x, {});
    return {};
  }}",
                shuffle(&x, "w", "lane ^ step"),
                if may_fuse { shuffle(&x, "w", "0") } else { x.clone() }
            );
        }
        body += &format!("\n  x = {scan}(w, x);");
        if group == Group::WorkGroup {
            body += &format!(
                "
  uint group = rur_sub_group(w), groups = rur_sub_groups(w);
  if (lane == lanes - 1) scratch[group] = {};
  barrier(RUR_FENCES);
  if (group == 0) {{
    {ty} carry = {identity};
    for (uint start = 0; start < groups; start += lanes) {{
      uint i = start + lane;
      {ty} y = {scan}(w, {});
      y = start ? {combine}(carry, y) : y;
      if (i < groups) scratch[i] = {};
      carry = {};
    }}
  }}
  barrier(RUR_FENCES);
  {ty} total = {};
  barrier(RUR_FENCES);",
                x.bits(),
                format_args!("i < groups ? {} : {identity}", word("i")),
                y.bits(),
                shuffle(&y, "w", "lanes - 1"),
                word(if operation == Reduce { "groups - 1" } else { "group ? group - 1 : 0" })
            );
        }
        if operation == ExclusiveScan {
            body += &format!("\n  x = {};", shuffle(&x, "w", "lane ? lane - 1 : 0"));
        }
        let result = match (group, operation) {
            (Group::SubGroup, Reduce) => shuffle(&x, "w", "lanes - 1").text,
            (Group::SubGroup, InclusiveScan) => "x".into(),
            (Group::SubGroup, ExclusiveScan) => format!("lane ? x : {identity}"),
            (Group::WorkGroup, Reduce) => "total".into(),
            (Group::WorkGroup, InclusiveScan) => format!("group ? {combine}(total, x) : x"),
            (Group::WorkGroup, ExclusiveScan) => {
                format!("group ? (lane ? {combine}(total, x) : total) : (lane ? x : {identity})")
            }
            _ => return Err(unsupported(format_args!("the operation {operation:?}"))),
        };
        let (prefix, scratch) = match group {
            Group::WorkGroup => ("work_group", "__local ulong *scratch, "),
            Group::SubGroup => ("sub_group", ""),
        };
        let name = format!("{prefix}_{operation:?}_{operator:?}_{}", tag(scalar)).to_lowercase();
        let parameters = format!("uint w, {scratch}{ty} x");
        Ok(self.helper(ty, &name, &parameters, &format!("{body}\n  return {result};")))
    }
}

impl Body<'_> {
    pub fn group_operation(&self, instruction: &Instruction) -> Result<String> {
        let group = self.group(instruction.value(0)?)?;
        if instruction.op == Op::GroupAsyncCopy {
            return self.group_copy(instruction, group);
        }
        let leading = self.enter(group);
        let operation = match (instruction.op, &instruction.values[1..]) {
            (Op::GroupBroadcast, &[value, source]) => {
                return self.broadcast(instruction, group, value, source);
            }
            (Op::GroupAll | Op::GroupAny, [_]) => GroupOperation::Reduce,
            (_, [_]) => GroupOperation::from_u32(instruction.literal(0)?).ok_or_else(mismatch)?,
            _ => return Err(mismatch()),
        };
        let operator = Operator::of(instruction.op)?;
        self.lanewise(instruction, &instruction.values[1..], |scalar, operands| {
            let function = self.unit.collective((group, operation), operator, scalar)?;
            Ok(format!("{function}({leading}, {})", operands[0]))
        })
    }

    /// Notes what an operation of `group` needs, and returns its helper's first arguments.
    fn enter(&self, group: Group) -> &'static str {
        if group == Group::SubGroup {
            self.use_sub_groups();
            return "w";
        }
        self.unit.use_prelude();
        let mut needs = self.needs.borrow_mut();
        (needs.scratch, needs.barriers) = (true, true);
        // Whole warps, whatever the kernel's own sub-groups are.
        if self.unit.target.dialect == Dialect::Nvidia { "32, scratch" } else { "w, scratch" }
    }

    fn broadcast(
        &self,
        instruction: &Instruction,
        group: Group,
        value: Id,
        source: Id,
    ) -> Result<String> {
        if group == Group::SubGroup {
            let lane = self.integer(source)?.text;
            let moved =
                self.lanewise(instruction, &[value], |_, it| Ok(shuffle(&it[0], "w", &lane).text))?;
            return Ok(among("rur_members", &moved));
        }
        let matches = self.lanes(source)?.into_iter().enumerate();
        let matches: Vec<_> =
            matches.map(|(axis, id)| format!("get_local_id({axis}) == {id}")).collect();
        // One number is the index in the whole work-group, as SYCL's libraries use it.
        let is_source = match &self.lanes(source)?[..] {
            [index] => format!("rur_local_index() == {index}"),
            _ => matches.join(" && "),
        };
        let broadcast = self.unit.helper(
            "ulong",
            "broadcast",
            "__local ulong *scratch, uint is_source, ulong x",
            "if (is_source) scratch[0] = x;
  barrier(RUR_FENCES);
  x = scratch[0];
  barrier(RUR_FENCES);
  return x;",
        );
        self.lanewise(instruction, &[value], |scalar, it| {
            let call = format!("{broadcast}(scratch, {is_source}, {})", it[0].bits());
            Ok(Operand::from_bits(&call, scalar).text)
        })
    }

    /// The work-items share the copy, and make it at once. The stride is that of global memory.
    fn group_copy(&self, instruction: &Instruction, group: Group) -> Result<String> {
        let [_, target, source, count, stride, _event] = instruction.operands()?;
        self.unit.use_prelude();
        let (first, step) = match group {
            Group::WorkGroup => ("rur_local_index()", "rur_local_count()"),
            Group::SubGroup => {
                self.use_sub_groups();
                ("rur_lane(w)", "rur_lanes(w)")
            }
        };
        let size = self.module.pointee(target)?.layout()?.size;
        let strided = format!("i * {}", self.integer(stride)?);
        let element = |pointer| {
            let start = self.access(pointer, None)?;
            Ok(start.element(if start.space == Space::Local { "i" } else { &strided }, size))
        };
        Ok(format!(
            "for (ulong i = {first}; i < {}; i += {step}) {{ {} }} {}",
            self.integer(count)?,
            self.copy(&element(target)?, &element(source)?, size),
            self.assign_scalar(instruction, "1")?
        ))
    }
}
