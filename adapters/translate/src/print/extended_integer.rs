//! The integer functions of `OpenCL.std`. OpenCL C chooses the signedness by the arguments' types.

use super::operand::Operand;
use crate::error::{Result, mismatch, unsupported};
use spirv::OpenclStd100Op::{self as Function, *};

pub fn expression(function: Function, operands: &[Operand]) -> Result<String> {
    let first = operands.first().ok_or_else(mismatch)?;
    let fits = |operand: &Operand| operand.scalar == first.scalar && !operand.scalar.is_float();
    if operands.len() != arity(function) || !operands.iter().all(fits) {
        return Err(mismatch());
    }
    let ignores_width = matches!(
        function,
        s_abs | u_abs | s_max | u_max | s_min | u_min | s_clamp | u_clamp | popcount
    );
    if first.scalar.is_odd() && !ignores_width {
        return Err(unsupported("an integer of an odd width"));
    }
    Ok(match (function, operands) {
        (u_abs, [x]) => x.text.clone(),
        // Newer compilers take `abs` of the least integer for undefined.
        (s_abs, [x]) => format!("{} < 0 ? 0u - {1} : {1}", x.signed(), x.wide()),
        // OpenCL C 1.2 has no `ctz`.
        (ctz, [x]) => {
            format!("popcount({})", Operand::wrap(&format!("~{0} & ({0} - 1)", x.wide()), x.scalar))
        }
        (s_upsample, [high, low]) => format!("upsample({}, {low})", high.signed()),
        _ => {
            let name = format!("{function:?}");
            let signed = name.starts_with("s_");
            let argument = |it: &Operand| if signed { it.signed() } else { it.text.clone() };
            let arguments: Vec<_> = operands.iter().map(argument).collect();
            let name = name.trim_start_matches("s_").trim_start_matches("u_");
            format!("{name}({})", arguments.join(", "))
        }
    })
}

fn arity(function: Function) -> usize {
    match function {
        s_abs | u_abs | clz | ctz | popcount => 1,
        s_clamp | u_clamp | s_mad_hi | u_mad_hi | s_mad_sat | u_mad_sat | s_mad24 | u_mad24 => 3,
        _ => 2,
    }
}
