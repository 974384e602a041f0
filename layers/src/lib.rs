//! Where layers stack. One that is off is not in the stack, and so costs nothing.

#![cfg_attr(not(test), deny(unsafe_code))]

use ur_api::layer::{Layer, Setup};
use ur_api::sys::Table;
use ur_api::{Result, error};

/// From the adapters upwards.
pub const AVAILABLE: &[Layer] = &[rur_tracing::DEVICE, rur_validation::LAYER, rur_tracing::CALLS];

const SANITIZERS: [&str; 3] = ["UR_LAYER_ASAN", "UR_LAYER_MSAN", "UR_LAYER_TSAN"];

/// Each once, though the parts of a layer share it.
pub fn names() -> impl Iterator<Item = &'static str> {
    let mut seen = std::collections::BTreeSet::new();
    AVAILABLE.iter().flat_map(|layer| layer.names).copied().filter(move |name| seen.insert(*name))
}

pub fn is_sanitizer(name: &str) -> bool {
    SANITIZERS.iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
}

/// The proper spelling of a layer's name.
pub fn find(name: &str) -> Result<&'static str> {
    let name = name.trim();
    if is_sanitizer(name) {
        return Err(error!(
            LAYER_NOT_PRESENT,
            "{name} is one of Intel's device sanitizers, which rur does not have; run a sanitized \
             program on Intel's runtime"
        ));
    }
    names().find(|known| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let word: String = name.to_ascii_uppercase().chars().take(64).collect();
        let likeness = |known: &&str| (strsim::sorensen_dice(&word, known) * 1e6) as u32;
        let hint = names().max_by_key(likeness).map(|near| format!("; did you mean {near}?"));
        error!(LAYER_NOT_PRESENT, "rur has no layer {name:?}{}", hint.unwrap_or_default())
    })
}

/// Those of `layers` that `setup` enables, each once, in their own order.
pub fn enabled<'a>(layers: &'a [Layer], setup: &Setup) -> Vec<&'a Layer> {
    let is_on = |layer: &&Layer| layer.names.iter().any(|name| setup.enabled.contains(name));
    layers.iter().filter(is_on).collect()
}

pub fn stack(layers: &[&Layer], setup: &Setup, bottom: &'static Table) -> &'static Table {
    layers.iter().fold(bottom, |below, layer| (layer.wrap)(below, setup))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::OnceLock;
    use ur_api::sys::Code;

    /// A layer that appends `DIGIT` to the code from below.
    fn digit<const DIGIT: usize>(below: &'static Table, _: &Setup) -> &'static Table {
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
        let layers = [
            Layer { names: &["low"], wrap: digit::<1>, stop: || {} },
            Layer { names: &["high", "higher"], wrap: digit::<2>, stop: || {} },
        ];
        let top = |names: &[&'static str]| {
            let setup = Setup { enabled: names.to_vec(), locator: None };
            stack(&enabled(&layers, &setup), &setup, &BOTTOM)
        };
        assert!(std::ptr::eq(top(&[]), &BOTTOM));
        // SAFETY: the function has no parameters.
        let code = unsafe { (top(&["high", "low", "higher"]).urLoaderTearDown)() };
        assert_eq!(code.0, Code::UNSUPPORTED_FEATURE.0 * 100 + 12);
    }
}
