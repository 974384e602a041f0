//! Where layers stack. A layer takes the table below it and gives its own, so it knows no adapter,
//! and one that is off costs nothing.

use ur_api::sys::Table;
use ur_api::{Result, error};

pub struct Layer {
    pub name: &'static str,
    pub wrap: fn(below: &'static Table) -> &'static Table,
}

/// From the adapters upwards.
pub const AVAILABLE: &[Layer] = &[];

const SANITIZERS: [&str; 3] = ["UR_LAYER_ASAN", "UR_LAYER_MSAN", "UR_LAYER_TSAN"];

pub fn is_sanitizer(name: &str) -> bool {
    SANITIZERS.iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
}

pub fn find(name: &str) -> Result<&'static Layer> {
    let name = name.trim();
    AVAILABLE.iter().find(|layer| layer.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        if is_sanitizer(name) {
            error!(
                LAYER_NOT_PRESENT,
                "{name} is one of Intel's device sanitizers, which rur does not have; run a \
                 sanitized program on Intel's runtime"
            )
        } else {
            error!(LAYER_NOT_PRESENT, "rur has no layer {name:?}")
        }
    })
}

/// Puts the `enabled` ones of `layers` on `bottom`, each once, in the order of `layers`.
pub fn stack(layers: &[Layer], enabled: &[&str], bottom: &'static Table) -> &'static Table {
    let chosen = layers.iter().filter(|layer| enabled.contains(&layer.name));
    chosen.fold(bottom, |below, layer| (layer.wrap)(below))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::OnceLock;
    use ur_api::sys::Code;

    /// A layer that appends `DIGIT` to the code from below.
    fn digit<const DIGIT: usize>(below: &'static Table) -> &'static Table {
        static BELOW: [OnceLock<&Table>; 3] = [const { OnceLock::new() }; 3];
        extern "C" fn tear_down<const DIGIT: usize>() -> Code {
            // SAFETY: the function has no parameters.
            Code(unsafe { (BELOW[DIGIT].get().unwrap().urLoaderTearDown)() }.0 * 10 + DIGIT as u32)
        }
        BELOW[DIGIT].get_or_init(|| below);
        Box::leak(Box::new(Table { urLoaderTearDown: tear_down::<DIGIT>, ..*below }))
    }

    #[test]
    fn layers_stack_in_their_own_order_and_none_leaves_the_table_itself() {
        static BOTTOM: Table = Table::UNSUPPORTED;
        let layers =
            [Layer { name: "low", wrap: digit::<1> }, Layer { name: "high", wrap: digit::<2> }];
        assert!(std::ptr::eq(stack(&layers, &[], &BOTTOM), &BOTTOM));
        // SAFETY: the function has no parameters.
        let code =
            unsafe { (stack(&layers, &["high", "low", "high"], &BOTTOM).urLoaderTearDown)() };
        assert_eq!(code.0, Code::UNSUPPORTED_FEATURE.0 * 100 + 12);
    }
}
