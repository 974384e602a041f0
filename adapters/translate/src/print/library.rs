//! Functions that modules import, and that they expect the driver's compiler to know.

use super::extended_integer;
use super::function::Body;
use super::operand::Operand;
use super::shuffle::{among, shuffle};
use super::types::scalar_name;
use crate::Dialect;
use crate::error::{Error, Result, mismatch, unsupported};
use crate::ir::{Id, Instruction, Rounding, Scalar, Space, Type};
use crate::passes::ASSERTION_FAILURE;
use spirv::OpenclStd100Op::{self, *};

/// A name is looked up at each call, so a long one is not searched.
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Copy)]
enum Supplied {
    /// An intrinsic of LLVM that is a function of `OpenCL.std`, with so many operands.
    Integer(OpenclStd100Op, usize),
    SwapBytes,
    ReverseBits,
    FunnelShift {
        left: bool,
    },
    /// It has one value if `lanes` is `None`, and else reads and writes arrays.
    ToBFloat {
        lanes: Option<u64>,
    },
    FromBFloat {
        lanes: Option<u64>,
    },
    AssertionFailure,
    /// The dot products of Intel's matrix units, on a sub-group of 8.
    SystolicDot,
}

/// No module defines an intrinsic of LLVM. Many declare one that they no longer call.
pub fn supplies(name: &str) -> bool {
    name.starts_with("llvm.") || find(name).is_some()
}

fn find(name: &str) -> Option<Supplied> {
    use Supplied::*;
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    if let Some((intrinsic, _type)) = name.strip_prefix("llvm.").and_then(|it| it.rsplit_once('.'))
    {
        return Some(match intrinsic {
            "usub.sat" => Integer(u_sub_sat, 2),
            "ssub.sat" => Integer(s_sub_sat, 2),
            "uadd.sat" => Integer(u_add_sat, 2),
            "sadd.sat" => Integer(s_add_sat, 2),
            "umin" => Integer(u_min, 2),
            "umax" => Integer(u_max, 2),
            "smin" => Integer(s_min, 2),
            "smax" => Integer(s_max, 2),
            "abs" => Integer(s_abs, 1),
            "ctlz" => Integer(clz, 1),
            "cttz" => Integer(ctz, 1),
            "ctpop" => Integer(popcount, 1),
            "bswap" => SwapBytes,
            "bitreverse" => ReverseBits,
            "fshl" | "fshr" => FunnelShift { left: intrinsic == "fshl" },
            _ => return None,
        });
    }
    let (stem, lanes) = match name.split_once("INTELVec") {
        Some((stem, lanes)) => (stem, Some(lanes.parse().ok().filter(|it| (1..=16).contains(it))?)),
        None => (name.strip_suffix("INTEL").unwrap_or(name), None),
    };
    match stem {
        "__devicelib_ConvertFToBF16" => Some(ToBFloat { lanes }),
        "__devicelib_ConvertBF16ToF" => Some(FromBFloat { lanes }),
        ASSERTION_FAILURE => Some(AssertionFailure),
        "__builtin_IB_sub_group_idpas_s8_s8_8_1" => Some(SystolicDot),
        _ => None,
    }
}

impl Body<'_> {
    pub fn imported_call(&self, call: &Instruction, callee: Id) -> Result<String> {
        let decorations = self.module.decorations(callee);
        let name = decorations.linkage.as_ref().map(|(name, _)| name).or(decorations.name.as_ref());
        let name = name.map_or("", String::as_str);
        let supplied = find(name).ok_or_else(|| match name.starts_with("llvm.") {
            true => unsupported(format_args!("the function {name:?}")),
            false => Error::Link(format!("no module defines the function {name:?}")),
        })?;
        let arguments = &call.values[1..];
        match supplied {
            Supplied::Integer(function, count) => {
                let operands = arguments.get(..count).ok_or_else(mismatch)?;
                self.lanewise(call, operands, |_, it| extended_integer::expression(function, it))
            }
            Supplied::SwapBytes | Supplied::ReverseBits | Supplied::FunnelShift { .. } => {
                self.lanewise(call, arguments, |_, it| self.move_bits(supplied, it))
            }
            Supplied::ToBFloat { lanes } => {
                self.convert_in_memory(call, lanes, Scalar::Float, Scalar::BFloat)
            }
            Supplied::FromBFloat { lanes } => {
                self.convert_in_memory(call, lanes, Scalar::BFloat, Scalar::Float)
            }
            Supplied::AssertionFailure => self.assertion_failure(arguments),
            Supplied::SystolicDot => self.systolic_dot(call),
        }
    }

    fn move_bits(&self, supplied: Supplied, operands: &[Operand]) -> Result<String> {
        let bits = operands.first().ok_or_else(mismatch)?.scalar.bits();
        Ok(match (supplied, operands) {
            (Supplied::SwapBytes, [x]) => {
                format!("as_ulong(as_uchar8((ulong){x}).s76543210) >> {}", 64 - bits)
            }
            (Supplied::ReverseBits, [x]) => self.reverse_bits(x),
            (Supplied::FunnelShift { left }, [high, low, count]) => {
                let (count, high, low) = (format!("({count} % {bits})"), high.wide(), low.wide());
                match left {
                    true => format!(
                        "{count} ? {high} << {count} | {low} >> ({bits} - {count}) : {high}"
                    ),
                    false => {
                        format!("{count} ? {high} << ({bits} - {count}) | {low} >> {count} : {low}")
                    }
                }
            }
            _ => return Err(mismatch()),
        })
    }

    fn convert_in_memory(
        &self,
        call: &Instruction,
        lanes: Option<u64>,
        from: Scalar,
        to: Scalar,
    ) -> Result<String> {
        let source = self.access(call.value(1)?, Some(from.size()))?;
        let converted = |lane: u64| {
            let place = self.place(scalar_name(from), &source.at(lane * from.size()));
            self.unit.round(&self.unit.widen(&Operand::wrap(&place, from))?, to, Rounding::Nearest)
        };
        let Some(lanes) = lanes else { return self.assign_scalar(call, &converted(0)?) };
        let target = self.access(call.value(2)?, Some(to.size()))?;
        let store =
            |lane| self.store(&target.at(lane * to.size()), Type::Scalar(to), &converted(lane)?);
        (0..lanes).map(store).collect()
    }

    /// Prints the message in the form of Intel's drivers, and stops the kernel.
    fn assertion_failure(&self, arguments: &[Id]) -> Result<String> {
        let &[expression, file, line, function, ref ids @ ..] = arguments else {
            return Err(mismatch());
        };
        let string = |id| {
            let space = self.ty(id)?.pointer()?.0;
            let generic = self.unit.cast_pointer(&self.value(id)?, space, Space::Generic)?;
            Ok(format!("({}char *){generic}", self.unit.qualifier(Space::Generic)))
        };
        let ids = ids.iter().map(|&id| Ok(format!("(ulong){}", self.integer(id)?)));
        let ids: [_; 6] = ids.collect::<Result<Vec<_>>>()?.try_into().map_err(|_| mismatch())?;
        let stop = match self.unit.target.dialect {
            Dialect::Nvidia => r#"__asm__ volatile("trap;" : : : "memory");"#,
            _ => "__builtin_trap();",
        };
        Ok(format!(
            r#"printf("%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n", {}, (int){}, {}, {}, {}); {stop}"#,
            string(file)?,
            self.integer(line)?,
            string(function)?,
            ids.join(", "),
            string(expression)?
        ))
    }

    /// Adds the products of lane `k`'s four signed bytes with those of element `k`, for each `k`.
    fn systolic_dot(&self, call: &Instruction) -> Result<String> {
        let [_, sum, row, column] = call.operands()?;
        self.use_sub_groups();
        let body = "int4 p = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return p.x + p.y + p.z + p.w;";
        let dot = self.unit.helper("uint", "dot_bytes", "uint a, uint b", body);
        let mut total = self.integer(sum)?.text;
        for (k, element) in self.lanes(column)?.iter().enumerate() {
            total += &format!(
                " + {dot}({}, {element})",
                shuffle(&self.integer(row)?, "w", &k.to_string())
            );
        }
        Ok(among("rur_members", &self.assign_scalar(call, &total)?))
    }
}
