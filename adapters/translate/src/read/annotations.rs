//! Decorations. One that is neither understood nor known to be a hint marks its target as
//! unsupported.

use super::{Operands, Reader};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Id, Linkage, Rounding};
use spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};

/// The numbers of `SPV_INTEL_global_variable_decorations`, which the registry has since given away.
const FIRST_HOST_ACCESS: u32 = 6147;
const FIRST_VARIABLE_HINTS: [u32; 2] = [6148, 6149];

/// A group is copied to each of its targets, so its size is limited.
const MAX_GROUP_WORDS: usize = 32;
const MAX_ALIGNMENT: u32 = 1 << 16;

impl<'a> Reader<'a> {
    pub(super) fn annotation(&mut self, op: Op, mut operands: Operands<'a>) -> Result<()> {
        let target = operands.id()?;
        match op {
            Op::Decorate | Op::DecorateString => {
                self.decorations.entry(target).or_default().push(operands);
                self.decorate(target, operands)
            }
            Op::GroupDecorate => self.copy_group(target, operands),
            Op::DecorationGroup => Ok(()),
            // Those with ids are hints: alignments, offsets and aliasing scopes.
            Op::DecorateId => Ok(()),
            Op::MemberDecorate | Op::MemberDecorateString => {
                let (_member, number) = (operands.word()?, operands.word()?);
                if !is_hint(number) {
                    self.module.decorations.entry(target).or_default().unsupported = Some(number);
                }
                Ok(())
            }
            _ => Err(unsupported("a decoration")),
        }
    }

    fn copy_group(&mut self, group: Id, mut targets: Operands) -> Result<()> {
        let decorations = self.decorations.get(&group).cloned().unwrap_or_default();
        if decorations.iter().map(Operands::len).sum::<usize>() > MAX_GROUP_WORDS {
            return Err(invalid(format_args!(
                "a group is over the limit of {MAX_GROUP_WORDS} words"
            )));
        }
        while !targets.is_empty() {
            let target = targets.id()?;
            decorations.iter().try_for_each(|operands| self.decorate(target, *operands))?;
        }
        Ok(())
    }

    fn decorate(&mut self, target: Id, mut operands: Operands) -> Result<()> {
        use Decoration::*;
        let number = operands.word()?;
        if is_hint(number) {
            return Ok(());
        }
        let all = self.module.decorations.entry(target).or_default();
        let known = if number == FIRST_HOST_ACCESS { HostAccessINTEL as u32 } else { number };
        match Decoration::from_u32(known) {
            Some(LinkageAttributes) => {
                all.linkage = Some((operands.string()?, linkage(operands.word()?)));
            }
            Some(HostAccessINTEL) => {
                let _access = operands.word()?;
                all.host_name = Some(operands.string()?);
            }
            Some(Alignment) => match operands.word()? {
                0 => {}
                bytes if bytes.is_power_of_two() => {
                    all.alignment = Some(bytes.min(MAX_ALIGNMENT).into());
                }
                _ => return Err(invalid("an alignment is no power of two")),
            },
            Some(FPRoundingMode) => {
                let rounding = Rounding::from_word(operands.word()?);
                all.rounding = Some(rounding.ok_or_else(|| invalid("unknown rounding mode"))?);
            }
            Some(FuncParamAttr) => match FunctionParameterAttribute::from_u32(operands.word()?) {
                Some(FunctionParameterAttribute::ByVal) => all.by_value = true,
                Some(FunctionParameterAttribute::NoAlias) => all.no_alias = true,
                _ => {}
            },
            Some(FPFastMathMode) => {
                let fusing = spirv::FPFastMathMode::FAST | spirv::FPFastMathMode::ALLOW_CONTRACT;
                all.contraction = (operands.word()? & fusing.bits() != 0).then_some(true);
            }
            Some(NoContraction) => all.contraction = Some(false),
            Some(BuiltIn) => all.built_in = Some(operands.word()?),
            Some(SpecId) => all.specialization = Some(operands.word()?),
            Some(SaturatedConversion) => all.saturated = true,
            Some(CPacked) => all.packed = true,
            Some(Constant) => all.constant = true,
            Some(Volatile) => all.volatile = true,
            Some(NoSignedWrap) => all.no_signed_wrap = true,
            _ => all.unsupported = Some(number),
        }
        Ok(())
    }
}

/// What is neither of the first two is a weak definition of some kind.
fn linkage(word: u32) -> Linkage {
    match LinkageType::from_u32(word) {
        Some(LinkageType::Export) => Linkage::Export,
        Some(LinkageType::Import) => Linkage::Import,
        _ => Linkage::LinkOnce,
    }
}

#[rustfmt::skip]
fn is_hint(number: u32) -> bool {
    use Decoration::*;
    let Some(decoration) = Decoration::from_u32(number) else {
        return FIRST_VARIABLE_HINTS.contains(&number);
    };
    // Those named for Altera lay out the circuits of an FPGA.
    let for_circuits = (RegisterALTERA as u32..=MathOpDSPModeALTERA as u32).contains(&number)
        || (LatencyControlLabelALTERA as u32..=StableKernelArgumentALTERA as u32).contains(&number);
    for_circuits || matches!(decoration,
        RelaxedPrecision | Restrict | Aliased | NonWritable | NonReadable | Uniform | MaxByteOffset
        | NoUnsignedWrap | UserSemantic | ReferencedIndirectlyINTEL | StackCallINTEL
        | AliasScopeINTEL | NoAliasINTEL | BufferLocationALTERA | InitModeALTERA
        | ImplementInRegisterMapALTERA | FPMaxErrorDecorationINTEL | CacheControlLoadINTEL
        | CacheControlStoreINTEL)
}
