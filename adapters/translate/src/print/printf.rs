//! `printf`. OpenCL C wants its format and its strings as literals, so they are read from the
//! module's constants. The format must fit the arguments.

use super::float::computed;
use super::function::Body;
use super::operand::build;
use super::types::{signed, unsigned, vector_name};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Datum, Id, Instruction, Kind, Scalar, Space, Type};

/// A string literal in which only letters, digits and plain punctuation stand for themselves.
fn literal(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b" %.,:+-_=".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

impl Body<'_> {
    pub fn print_formatted(&self, instruction: &Instruction) -> Result<String> {
        let given = self.string(instruction.value(0)?)?;
        let (mut rest, mut values) = (&given[..], instruction.values[1..].iter());
        let (mut format, mut arguments) = (Vec::new(), String::new());
        while let Some(&byte) = rest.split_off_first() {
            format.push(byte);
            if byte != b'%' {
                continue;
            }
            let mut take = |allowed: &[u8]| {
                let length = rest.iter().take_while(|byte| allowed.contains(byte)).count();
                rest.split_off(..length).unwrap_or_default()
            };
            format.extend(take(b"-+ #0123456789."));
            // The vector's size and the length follow from the argument's type.
            take(b"v0123456789");
            let length = take(b"hlzjt");
            let conversion = rest.split_off_first().copied().unwrap_or(0);
            if conversion != b'%' {
                let value = values.next().ok_or_else(|| invalid("the format lacks an argument"))?;
                let (modifier, argument) = self.formatted(*value, length, conversion)?;
                format.extend(modifier.bytes());
                arguments += &format!(", {argument}");
            }
            format.push(conversion);
        }
        self.assign_scalar(instruction, &format!("printf({}{arguments})", literal(&format)))
    }

    /// What stands before the conversion's letter, and the argument.
    fn formatted(&self, value: Id, length: &[u8], conversion: u8) -> Result<(String, String)> {
        let ty = self.ty(value)?;
        match (conversion, ty) {
            (b's', _) => return Ok((String::new(), literal(&self.string(value)?))),
            (b'p', Type::Pointer(..)) => return Ok((String::new(), self.value(value)?)),
            _ => {}
        }
        let (scalar, lanes) = ty.lanes()?;
        let (size, argument) = match (conversion, scalar.is_float()) {
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', true) => {
                let wide = computed(scalar);
                let ty = if lanes == 1 { Type::Scalar(wide) } else { Type::Vector(wide, lanes) };
                (
                    wide.size(),
                    build(ty, |lane| Ok(self.unit.widen(&self.lane(value, lane)?)?.text))?,
                )
            }
            (b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X', false) => {
                let size = match (length, lanes) {
                    (b"hh", 1) => 1,
                    (b"h", 1) => 2,
                    (b"", 1) => scalar.size().min(4),
                    _ => scalar.size(),
                };
                let name =
                    if matches!(conversion, b'd' | b'i') { signed(size) } else { unsigned(size) };
                let value = self.value(value)?;
                match lanes {
                    1 => (size, format!("({name}){value}")),
                    _ => (size, format!("as_{}({value})", vector_name(name, lanes))),
                }
            }
            _ => {
                let conversion = conversion.escape_ascii();
                return Err(unsupported(format_args!(
                    "the conversion %{conversion} with that argument"
                )));
            }
        };
        let modifier = match (lanes, size) {
            (1, 8) if matches!(scalar, Scalar::Int(_)) => "l".into(),
            (1, _) => String::new(),
            _ => format!("v{lanes}{}", ["hh", "h", "hl", "l"][size.ilog2() as usize]),
        };
        Ok((modifier, argument))
    }

    /// The constant string that `pointer` points to.
    fn string(&self, pointer: Id) -> Result<Vec<u8>> {
        let unknown = || unsupported("a string that is not a constant");
        let address = self.module.address(pointer, |id| self.definitions.get(&id).copied());
        let address = address.ok_or_else(unknown)?;
        let variable = self.module.value(address.variable)?;
        let is_constant = variable.ty.pointer()?.0 == Space::Constant
            || self.module.decorations(address.variable).constant;
        let (Kind::Variable { initializer: Some(constant) }, true) = (&variable.kind, is_constant)
        else {
            return Err(unknown());
        };
        let data = self.unit.data(*constant)?.into_iter();
        let from_start = data.skip_while(|(offset, _)| *offset < address.offset).zip(0..);
        let bytes = from_start.map_while(|((offset, datum), count)| match datum {
            Datum::Byte(byte) if offset - address.offset == count => Some(byte),
            _ => None,
        });
        Ok(bytes.collect())
    }
}
