//! Each module needs the variables of its rig; the step `ze-commands` runs both.

use crate::{Machine, rig};
use serde_json::json;
use std::path::Path;

fn on_rig(name: &str, arguments: &[&str]) -> Machine {
    assert_eq!(rig("RUR_TEST_RIG"), Path::new(name), "eval \"$(cargo xtask env {name})\"");
    let mut machine = Machine::new(arguments);
    machine.command.envs(std::env::vars_os()).env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER");
    machine
}

mod soft {
    use super::*;
    use crate::self_test::{CASES, Tested};

    fn soft(arguments: &[&str], settings: &str) -> Machine {
        let settings = format!("{};{settings}", rig("RUR_ZE_SOFT").display());
        on_rig("ze-soft", arguments).set("RUR_ZE_SOFT", settings)
    }

    #[test]
    fn the_tree_has_tiles_and_their_slices() {
        let ran = soft(&["ls", "--verbose"], "tiles=2;slices=2").run();
        let branches = ran.out.lines().filter(|line| line.contains("─ "));
        let labels =
            branches.map(|line| line.split_whitespace().find(|it| it.contains(':')).unwrap());
        let paths = ["0.0", "0.0.0", "0.0.1", "0.1", "0.1.0", "0.1.1"];
        assert_eq!(Vec::from_iter(labels), paths.map(|path| format!("level_zero:{path}")));
        assert!(ran.out.contains("intel_gpu_pvc"), "{}", ran.out);
    }

    #[test]
    fn a_drivers_quirks_are_named() {
        let listed = |settings| soft(&["ls", "--verbose"], settings).run().out;
        let quirk = "Driver quirk      has no in-order command lists";
        assert!(listed("api=1.3;extensions=").contains(quirk));
        assert!(!listed("").contains(quirk));
    }

    #[test]
    fn json_says_how_a_tile_was_made() {
        let listing = soft(&["ls", "--json"], "tiles=2").run().json();
        let made =
            &listing["devices"][0]["sub_devices"][1]["queries"]["UR_DEVICE_INFO_PARTITION_TYPE"];
        let domain = ["UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA"];
        assert_eq!(
            made,
            &json!([{ "type": "UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN", "value": domain }])
        );
    }

    #[test]
    fn json_names_a_devices_parent_and_its_card() {
        let listing = soft(&["ls", "--json"], "tiles=2;slices=2").run().json();
        let (tile, parent) =
            (&listing["devices"][0]["sub_devices"][1], "UR_DEVICE_INFO_PARENT_DEVICE");
        assert_eq!(tile["queries"][parent], "level_zero:0");
        assert_eq!(tile["sub_devices"][0]["queries"][parent], "level_zero:0.1");
        let listing =
            soft(&["ls", "--json"], "hierarchy=combined;device=Card;tiles=2").run().json();
        assert_eq!(listing["devices"][1]["queries"]["UR_DEVICE_INFO_COMPOSITE_DEVICE"], "Card");
    }

    #[test]
    fn one_device_under_two_backends_is_known_by_its_uuid_or_its_address() {
        let level_zero = "device=A;pci=0000:01:00.0;uuid=0102030405060708090a0b0c0d0e0f10;device=B;pci=0000:3a:00.0";
        let opencl = "type=gpu; device=Other; add=cl_khr_pci_bus_info; answer.0x410F=u32:0,9,0,0
            device=B; add=cl_khr_pci_bus_info; answer.0x410F=u32:0,0x3a,0,0
            device=A; add=cl_khr_device_uuid; answer.0x106A=u8:1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16";
        let ran = soft(&["ls", "--json"], level_zero).showing(opencl).run();
        let notes = "rur: level_zero:0 and opencl:2 are the same device\n\
            rur: level_zero:1 and opencl:1 are the same device\n";
        assert_eq!(ran.err, notes);
        assert_eq!(ran.json()["devices"][4]["same_device_as"], json!(["level_zero:0"]));
        assert_eq!(ran.json()["picks"]["gpu"], "level_zero:0");
    }

    #[test]
    fn libsycl_takes_the_same_gpu_when_both_backends_have_one() {
        let script = "import dpctl
for d in dpctl.select_default_device(), dpctl.select_gpu_device(): print(d.name)";
        let python = rig("RUR_TEST_PYTHON");
        let run = |arguments: &[&str]| {
            soft(arguments, "device=Z0;device=Z1").showing("device=G;type=gpu").run()
        };
        let theirs = Machine::with_program(&python, &["-c", script]);
        let mut theirs = theirs.showing("device=G;type=gpu");
        for name in ["LD_LIBRARY_PATH", "ZE_ENABLE_ALT_DRIVERS"] {
            theirs = theirs.set(name, rig(name));
        }
        let settings = format!("{};device=Z0;device=Z1", rig("RUR_ZE_SOFT").display());
        assert_eq!(theirs.set("RUR_ZE_SOFT", settings).run().out, "Z0\nZ0\n");
        let picks = &run(&["ls", "--json"]).json()["picks"];
        assert_eq!([&picks["default"], &picks["gpu"]], ["level_zero:0"; 2]);
    }

    #[test]
    fn the_doctor_runs_its_kernel_on_both_backends() {
        let report = soft(&["doctor", "--json"], "").run().json();
        assert_eq!(
            (&report["usable_devices"], &report["backends"][1]["findings"]),
            (&json!(2), &json!([]))
        );
    }

    #[test]
    fn the_doctor_names_the_driver_whose_ze_init_fails() {
        let ran = soft(&["doctor", "--json"], "init=ZE_RESULT_ERROR_UNINITIALIZED").run();
        let [finding] = &ran.findings("level_zero", "ze_init_fails")[..] else {
            panic!("{}", ran.out)
        };
        let text = |key| finding[key].as_str().unwrap();
        assert!(text("message").contains("libze_soft.so loads, but zeInit fails"), "{finding}");
        assert!(text("fix").contains("kernel driver") && ran.status == Some(0), "{ran:?}");
    }

    #[test]
    fn the_self_test_reaches_each_card_beside_an_opencl_driver_that_crashes() {
        let machine = soft(&["self-test", CASES], "memory_mib=32;device=A;device=B");
        let tested = Tested::on(machine.showing("crash=load"));
        tested.assert_fails("doctor", "Segmentation fault");
        let parts = [
            "ls[level_zero:0,level_zero:1]",
            "benchmark[level_zero:0]",
            "benchmark[level_zero:1]",
            "conformance[level_zero:0,level_zero:1]",
        ];
        assert_eq!(tested.parts()[1..], parts);
        let rest = &tested.file["parts"].as_array().unwrap()[1..];
        assert!(rest.iter().all(|part| part["failures"] == json!([])), "{}", tested.ran.err);
    }

    #[test]
    fn the_doctor_names_a_missing_driver() {
        let ran = soft(&["doctor", "--json"], "").set("ZE_ENABLE_ALT_DRIVERS", "/gone/ze.so").run();
        let message = "ZE_ENABLE_ALT_DRIVERS names /gone/ze.so, which does not exist";
        assert_eq!(ran.findings("level_zero", "missing_driver")[0]["message"], message);
    }
}

mod simulated {
    use super::*;

    #[test]
    fn a_selector_for_the_tiles_lists_both_and_nothing_else() {
        let ran = on_rig("ze-sim", &["ls"]).set("ONEAPI_DEVICE_SELECTOR", "level_zero:0.*").run();
        let tags = ran.out.lines().map(|line| line.split(' ').next().unwrap());
        let tiles = ["[level_zero:gpu][level_zero:0.0]", "[level_zero:gpu][level_zero:0.1]"];
        assert_eq!((Vec::from_iter(tags), ran.status), (tiles.into(), Some(0)));
    }

    #[test]
    fn the_doctor_finds_intels_driver_by_name_and_sees_that_nothing_is_computed() {
        let mut machine = on_rig("ze-sim", &["doctor", "--json"]);
        machine.command.env_remove("ZE_ENABLE_ALT_DRIVERS");
        let ran = machine.run();
        let found = json!([{ "library": "libze_intel_gpu.so.1", "named_by": "the library path", "devices": 1 }]);
        assert_eq!(ran.json()["backends"][1]["drivers"], found);
        assert_eq!(ran.findings("level_zero", "kernel_fails").len(), 1, "{}", ran.out);
    }
}
