//! Slack behind a translated kernel's local memory on NVIDIA's cards.
//!
//! Kernels that were written for Intel's devices may read past their local arrays, and drop the
//! values. dpctl's masked extraction reads an element for each work-item, however short its array
//! is. That is harmless there, and a fault on NVIDIA's cards.

use crate::driver::Argument;
use rur_translate::{Parameter, ParameterKind};

/// The largest scalar of SYCL's libraries, a complex double. Local arguments are aligned to it.
const ELEMENT: usize = 16;
/// What a group may have on every card, less a margin for the driver's own use.
const ROOM: usize = 47 << 10;

/// The index of the last local argument, its size, and its size with slack. `fixed` is what the
/// kernel itself declares.
pub fn with_slack(
    parameters: &[Parameter],
    arguments: &[Option<Argument>],
    fixed: usize,
    group: usize,
) -> Option<(u32, usize, usize)> {
    let (mut used, mut last) = (fixed, None);
    for (index, (parameter, argument)) in (0..).zip(parameters.iter().zip(arguments)) {
        if let (ParameterKind::Local, Some(Argument::Size(size))) = (&parameter.kind, argument) {
            used = used.saturating_add(size.saturating_add(ELEMENT));
            last = Some((index, *size));
        }
    }
    let slack = ((group + 1) * ELEMENT).min(ROOM.saturating_sub(used));
    last.map(|(index, size)| (index, size, size + slack))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded(sizes: [usize; 2]) -> Option<(u32, usize, usize)> {
        let parameters = [ParameterKind::Local, ParameterKind::Local, ParameterKind::Global];
        let arguments = [sizes[0], sizes[1], 8].map(|size| Some(Argument::Size(size)));
        with_slack(
            &parameters.map(|kind| Parameter { kind, size: 8, address_index: None }),
            &arguments,
            0,
            256,
        )
    }

    #[test]
    fn the_last_local_argument_gets_an_element_for_each_work_item() {
        assert_eq!(padded([100, 8]), Some((1, 8, 8 + 257 * 16)));
    }

    #[test]
    fn a_kernel_that_fills_its_local_memory_gets_none() {
        assert_eq!(padded([40 << 10, 8 << 10]), Some((1, 8 << 10, 8 << 10)));
    }
}
