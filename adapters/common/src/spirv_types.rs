//! The sizes of a SPIR-V module's constants and parameters, for drivers that do not check them.
//! The module must have passed [`check`](crate::spirv::check).

use spirv::{Decoration, MAGIC_NUMBER, Op};
use std::collections::HashMap;

const HEADER_BYTES: usize = 20;

struct Instruction<'a> {
    words: &'a [[u8; 4]],
    read: fn([u8; 4]) -> u32,
}

impl Instruction<'_> {
    fn op(&self) -> Option<Op> {
        Op::from_u32(self.word(0)? & 0xffff)
    }

    fn word(&self, index: usize) -> Option<u32> {
        self.words.get(index).copied().map(self.read)
    }

    fn text(&self, start: usize) -> impl Iterator<Item = u8> {
        let words = self.words.iter().skip(start).flat_map(|word| (self.read)(*word).to_le_bytes());
        words.take_while(|byte| *byte != 0)
    }

    /// The id and the bytes of the scalar type that it declares.
    fn scalar_type(&self) -> Option<(u32, usize)> {
        match self.op()? {
            Op::TypeBool => Some((self.word(1)?, 1)),
            Op::TypeInt | Op::TypeFloat => Some((self.word(1)?, self.word(2)? as usize / 8)),
            _ => None,
        }
    }
}

fn instructions(module: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    let is_swapped = module.starts_with(&MAGIC_NUMBER.to_be_bytes());
    let read: fn([u8; 4]) -> u32 = if is_swapped { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut rest = module.get(HEADER_BYTES..).unwrap_or_default().as_chunks::<4>().0;
    std::iter::from_fn(move || {
        let length = (read(*rest.first()?) >> 16).max(1);
        Some(Instruction { words: rest.split_off(..length as usize)?, read })
    })
}

/// All that comes before the functions.
fn declarations(module: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    instructions(module).take_while(|it| it.op() != Some(Op::Function))
}

fn scalar_types(module: &[u8]) -> HashMap<u32, usize> {
    declarations(module).filter_map(|it| it.scalar_type()).collect()
}

/// The bytes of a specialization constant.
pub fn constant_size(module: &[u8], spec_id: u32) -> Option<usize> {
    let wanted = [Some(Decoration::SpecId as u32), Some(spec_id)];
    let decoration = declarations(module)
        .find(|it| it.op() == Some(Op::Decorate) && [it.word(2), it.word(3)] == wanted)?;
    let constant = declarations(module).find(|it| {
        matches!(it.op(), Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse))
            && it.word(2) == decoration.word(1)
    })?;
    scalar_types(module).remove(&constant.word(1)?)
}

/// For each parameter of a kernel, its bytes if it is a number.
pub fn scalar_parameters(module: &[u8], kernel: &[u8]) -> Option<Vec<Option<usize>>> {
    let entry = declarations(module)
        .find(|it| it.op() == Some(Op::EntryPoint) && it.text(3).eq(kernel.iter().copied()))?;
    let mut rest = instructions(module);
    rest.find(|it| it.op() == Some(Op::Function) && it.word(2) == entry.word(2))?;
    let header = rest.take_while(|it| !matches!(it.op(), Some(Op::Label | Op::FunctionEnd)));
    let (parameters, types) =
        (header.filter(|it| it.op() == Some(Op::FunctionParameter)), scalar_types(module));
    Some(parameters.map(|it| types.get(&it.word(1)?).copied()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASIC: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");

    #[test]
    fn numbers_have_sizes_and_pointers_and_structures_have_none() {
        let sizes = [None, Some(1), Some(2), Some(4), Some(8), Some(4), None];
        assert_eq!(scalar_parameters(BASIC, b"values").unwrap(), sizes);
        assert_eq!(scalar_parameters(BASIC, b"value"), None);
    }
}
