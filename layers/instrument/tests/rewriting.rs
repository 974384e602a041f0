//! What the rewriting makes of the conformance suite's kernels. The step `kernel-checks` runs its code.

use rur_instrument::{Action, Check, Error, Interface, Options, Root, instrument};
use rur_translate::{Target, translate};

const BASIC: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");
const MIX: &[u8] = include_bytes!("../../../conformance/kernels/mix.spv");
const CALLER: &[u8] = include_bytes!("../../../conformance/kernels/caller.spv");
const GLOBALS: &[u8] = include_bytes!("../../../conformance/kernels/globals.spv");
const ALL: Options = Options { footprints: true, unwritten: true };

fn interface(module: &[u8], kernel: &str) -> Interface {
    instrument(module, kernel.as_bytes(), Options::default()).unwrap().1
}

#[test]
fn each_access_is_tied_to_the_argument_that_it_comes_from() {
    let scale = interface(BASIC, "scale");
    assert_eq!((scale.parameters, &scale.roots[..]), (3, &[Root::Global(0)][..]));
    let sites = Vec::from_iter(scale.sites.iter().map(|it| (it.action, it.root)));
    assert_eq!(sites, [(Action::Read, Some(0)), (Action::Write, Some(0))]);
    let mirror = interface(BASIC, "mirror_groups");
    assert_eq!(mirror.roots, [Root::Global(0), Root::Local(1), Root::Local(2)]);
    assert!(mirror.sites.iter().all(|it| (it.check == Check::LocalBounds) == (it.root != Some(0))));
    assert!(!scale.looks_up && !mirror.looks_up);
}

#[test]
fn the_interface_tells_of_local_variables_pointers_from_memory_and_imports() {
    assert_eq!(interface(BASIC, "own_local_memory").local_variables, [1024]);
    assert!(interface(BASIC, "increment_indirectly").looks_up);
    assert!(interface(CALLER, "squares").imports && !interface(BASIC, "scale").imports);
}

#[test]
fn a_granule_divides_every_access_and_exists_only_on_request() {
    let granule = |kernel: &[u8], options| instrument(BASIC, kernel, options).unwrap().1.granule;
    assert_eq!([granule(b"scale", ALL), granule(b"values", ALL)], [Some(4), Some(8)]);
    assert_eq!(granule(b"scale", Options::default()), None);
}

#[test]
fn what_cannot_be_checked_is_refused_with_its_reason() {
    let refusal = |module, kernel| instrument(module, kernel, ALL).unwrap_err();
    assert_eq!(refusal(GLOBALS, b"double_table"), Error::Variables);
    assert_eq!(refusal(BASIC, b"scal"), Error::NoSuchKernel);
    assert_eq!(refusal(&BASIC[..22], b"scale"), Error::Unreadable);
}

#[test]
fn a_checked_kernel_translates_with_the_parameters_of_the_abi_and_helpers_out_of_line() {
    let kernels = [(BASIC, "values"), (BASIC, "own_local_memory"), (MIX, "mix_indirectly")];
    for (module, kernel) in kernels {
        let (checked, interface) = instrument(module, kernel.as_bytes(), ALL).unwrap();
        for target in [Target::NVIDIA, Target::INTEL_CPU, Target::POCL_3] {
            let translation = translate(&[&checked], &[], &target).unwrap();
            let [only] = &translation.kernels[..] else { panic!("{kernel} is not alone") };
            let count = interface.parameters as usize + 1 + 3 * interface.roots.len();
            assert_eq!((&only.name[..], only.parameters.len()), (kernel, count));
            assert!(translation.source.contains("noinline"));
        }
    }
}

#[test]
fn no_damage_makes_it_panic_or_hang() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let (module, kernel) = match random.u8(..3) {
            0 => (MIX, "mix_indirectly"),
            1 => (BASIC, "values"),
            _ => (BASIC, "own_local_memory"),
        };
        let mut module = module.to_vec();
        for _ in 0..8 {
            // The low byte of a word is an opcode or an id, and leaves the lengths whole.
            let word = random.usize(5..module.len() / 4);
            module[4 * word] = random.u8(..);
        }
        accepted += usize::from(instrument(&module, kernel.as_bytes(), ALL).is_ok());
    }
    assert!(accepted > 500, "{accepted}");
}
