//! Entry points and their execution modes, once all functions and constants are known.

use super::{Operands, Reader};
use crate::error::{Result, invalid};
use spirv::{ExecutionMode, Op};

/// `NamedSubgroupSizeINTEL`, which leaves the size to the device.
const NAMED_SUB_GROUP_SIZE: u32 = 6446;

impl Reader<'_> {
    pub(super) fn mode(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        use ExecutionMode::*;
        if op == Op::EntryPoint {
            let defined = self.module.functions.contains_key(&operands.id()?);
            return if defined { Ok(()) } else { Err(invalid("the kernel's function is missing")) };
        }
        let (function, number) = (operands.id()?, operands.word()?);
        let mut size = || match op {
            Op::ExecutionModeId => {
                let known = self.module.literal(operands.id()?);
                known
                    .and_then(|it| it.try_into().ok())
                    .ok_or_else(|| invalid("a size is not known"))
            }
            _ => operands.word(),
        };
        let mut modes = self.module.modes.get(&function).cloned().unwrap_or_default();
        match ExecutionMode::from_u32(number) {
            Some(LocalSize | LocalSizeId) => {
                modes.work_group_size = Some([size()?, size()?, size()?])
            }
            Some(MaxWorkgroupSizeINTEL) => {
                modes.max_work_group_size = Some([size()?, size()?, size()?]);
            }
            Some(SubgroupSize) => modes.sub_group_size = Some(size()?),
            Some(ContractionOff | FPFastMathDefault) => modes.contraction_off = true,
            // What the source does anyway.
            Some(DenormPreserve | SignedZeroInfNanPreserve | RoundingModeRTE) => {}
            Some(FloatingPointModeIEEEINTEL) => {}
            // Hints.
            Some(LocalSizeHint | LocalSizeHintId | VecTypeHint | MaxWorkDimINTEL) => {}
            Some(NoGlobalOffsetINTEL | NumSIMDWorkitemsINTEL | SchedulerTargetFmaxMhzINTEL) => {}
            Some(MaximumRegistersINTEL | MaximumRegistersIdINTEL | NamedMaximumRegistersINTEL) => {}
            None if number == NAMED_SUB_GROUP_SIZE => {}
            Some(other) => modes.unsupported = Some(format!("OpExecutionMode {other:?}")),
            None => modes.unsupported = Some(format!("OpExecutionMode {number}")),
        }
        self.module.modes.insert(function, modes);
        Ok(())
    }
}
