//! Built-in variables. A function fills a private copy of each that it reads, and the compiler
//! drops the parts that are not used.

use super::function::Body;
use super::memory::Access;
use super::operand::build;
use crate::Dialect;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::Id;
use spirv::BuiltIn::{self, *};

const GLOBAL_LINEAR_ID: &str = "((get_global_id(2) - get_global_offset(2)) * get_global_size(1) \
    + get_global_id(1) - get_global_offset(1)) * get_global_size(0) \
    + get_global_id(0) - get_global_offset(0)";

impl Body<'_> {
    pub fn built_in(&self, id: Id, number: u32) -> Result<String> {
        let built_in = BuiltIn::from_u32(number)
            .ok_or_else(|| unsupported(format_args!("the built-in variable {number}")))?;
        let ty = self.module.pointee(id)?;
        if ty.lanes()?.0.is_float() {
            return Err(mismatch());
        }
        let value = build(ty, |lane| self.built_in_lane(built_in, lane))?;
        let name = self.unit.type_name(ty)?;
        self.declare_local(&format!("rur_private v{id}"));
        self.declare_local(&format!("{name} t{id}"));
        let (address, layout) = (self.storage(id, ty.layout()?), ty.layout()?);
        let store = self.store(
            &Access::private(format!("v{id}"), layout.alignment),
            ty,
            &format!("t{id}"),
        )?;
        Ok(format!("v{id} = {address}; t{id} = {value}; {store}"))
    }

    fn built_in_lane(&self, built_in: BuiltIn, lane: u32) -> Result<String> {
        let uneven_groups = self.unit.target.dialect == Dialect::SubGroups;
        let per_dimension = match built_in {
            NumWorkgroups => "get_num_groups",
            EnqueuedWorkgroupSize if uneven_groups => "get_enqueued_local_size",
            WorkgroupSize | EnqueuedWorkgroupSize => "get_local_size",
            WorkgroupId => "get_group_id",
            LocalInvocationId => "get_local_id",
            GlobalInvocationId => "get_global_id",
            GlobalSize => "get_global_size",
            GlobalOffset => "get_global_offset",
            WorkDim => return Ok("get_work_dim()".into()),
            GlobalLinearId => return Ok(GLOBAL_LINEAR_ID.into()),
            LocalInvocationIndex => {
                self.unit.use_prelude();
                return Ok("rur_local_index()".into());
            }
            _ => return self.sub_group_built_in(built_in, lane, uneven_groups),
        };
        Ok(format!("{per_dimension}({lane})"))
    }

    fn sub_group_built_in(
        &self,
        built_in: BuiltIn,
        lane: u32,
        uneven_groups: bool,
    ) -> Result<String> {
        let mask = |bits: &str| match lane {
            0 | 1 => format!("(({bits}) & rur_below(rur_lanes(w))) >> {}", lane * 32),
            _ => "0".into(),
        };
        self.use_sub_groups();
        Ok(match built_in {
            SubgroupSize => "rur_lanes(w)".into(),
            SubgroupMaxSize => "rur_width(w)".into(),
            NumEnqueuedSubgroups if uneven_groups => "get_enqueued_num_sub_groups()".into(),
            NumSubgroups | NumEnqueuedSubgroups => "rur_sub_groups(w)".into(),
            SubgroupId => "rur_sub_group(w)".into(),
            SubgroupLocalInvocationId => "rur_lane(w)".into(),
            SubgroupEqMask => mask("1ul << rur_lane(w)"),
            SubgroupGeMask => mask("~rur_below(rur_lane(w))"),
            SubgroupGtMask => mask("~rur_below(rur_lane(w) + 1)"),
            SubgroupLeMask => mask("rur_below(rur_lane(w) + 1)"),
            SubgroupLtMask => mask("rur_below(rur_lane(w))"),
            _ => return Err(unsupported(format_args!("the built-in variable {built_in:?}"))),
        })
    }
}
