use crate::{Machine, Ran, real_driver, rig};
use serde_json::json;
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use ur_api::query::QueryKey;
use ur_api::sys::DeviceInfo;

const THREE: &str = "platform=Alpha; device=A; type=accelerator; device=C; type=cpu
    platform=Beta; device=G; type=gpu; answer.0x102F=text:OpenCL 3.0 X; answer.0x102D=text:7.1";

fn labels(ran: &Ran) -> Vec<&str> {
    ran.out.lines().map(|line| line.split(['[', ']']).nth(3).unwrap()).collect()
}

#[test]
fn a_line_has_the_format_of_sycl_ls() {
    let ran = Machine::new(&["ls"]).showing(THREE).run();
    assert_eq!(labels(&ran), ["opencl:0", "opencl:1", "opencl:2"]);
    assert!(ran.out.ends_with("\n[opencl:gpu][opencl:2] Beta, G OpenCL 3.0 X [7.1]\n"), "{ran:?}");
    assert_eq!((ran.status, &*ran.err), (Some(0), ""));
}

#[test]
fn each_label_selects_its_own_line_and_the_rest_is_counted() {
    let all = Machine::new(&["ls"]).showing(THREE).run();
    for (label, line) in labels(&all).into_iter().zip(all.out.lines()) {
        for variable in ["ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER"] {
            let ran = Machine::new(&["ls"]).showing(THREE).set(variable, label).run();
            assert_eq!(ran.out.trim_end(), line);
            assert!(ran.err.contains(&format!("{variable} hides 2 devices")), "{ran:?}");
        }
    }
}

#[test]
fn a_bad_selector_is_an_error_unless_it_is_ignored() {
    let run =
        |arguments| Machine::new(arguments).showing(THREE).set("SYCL_DEVICE_FILTER", "gpuu").run();
    let (refused, ignored) = (run(&["ls"]), run(&["ls", "--ignore-device-selectors"]));
    assert_eq!((refused.status, &*refused.out), (Some(125), ""));
    assert!(refused.err.contains("gpuu"), "{refused:?}");
    assert_eq!((labels(&ignored).len(), &*ignored.err), (3, ""));
}

#[test]
fn with_no_device_it_says_why_and_fails() {
    let ran = Machine::new(&["ls"]).run();
    assert_eq!((ran.status, &*ran.out), (Some(1), ""));
    assert!(ran.err.contains("found no driver") && ran.err.contains("rur doctor"), "{ran:?}");
    let ran = Machine::new(&["ls", "--json"]).run();
    assert_eq!((ran.status, &ran.json()["devices"]), (Some(1), &json!([])));
}

#[test]
fn a_driver_that_cannot_match_is_not_opened() {
    let machine = Machine::new(&["ls"]).showing("crash=load");
    let ran = machine.set("ONEAPI_DEVICE_SELECTOR", "level_zero:*").run();
    assert!(ran.status == Some(1) && ran.err.contains("hides all of opencl"), "{ran:?}");
}

#[test]
fn the_verbose_form_has_the_facts_and_the_picks() {
    let gpu = "add=cl_khr_pci_bus_info,cl_khr_device_uuid,cl_intel_device_attribute_query
        answer.0x410F=u32:0,0x3a,0,1; answer.0x106A=u8:0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,255
        answer.0x4250=u32:0x030f0007; answer.0x101F=u64:0x180000000";
    let ran = Machine::new(&["ls", "--verbose"]).showing(&format!("{THREE};{gpu}")).run();
    let lines: Vec<_> =
        ran.out.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")).collect();
    for line in [
        "Architecture intel_gpu_pvc",
        "UUID 00010203-0405-0607-0809-0a0b0c0d0eff",
        "PCI address 0000:3a:00.1",
        "Memory 6.0 GiB",
        "default_selector_v opencl:2 G",
        "cpu_selector_v opencl:1 C",
        "accelerator_selector_v opencl:0 A",
        "(none with oneAPI 2026.1, whose libsycl knows no accelerators)",
        "Type gpu",
    ] {
        assert!(lines.iter().any(|it| it == line), "no {line:?} in\n{}", ran.out);
    }
}

#[test]
fn json_has_every_query_with_its_type() {
    let listing = Machine::new(&["ls", "--json"]).showing(THREE).run().json();
    let gpu = &listing["devices"][2];
    let queries = gpu["queries"].as_object().unwrap();
    assert_eq!((&listing["format"], queries.len()), (&json!(1), DeviceInfo::ALL.len()));
    assert_eq!(gpu["platform_queries"]["UR_PLATFORM_INFO_NAME"], "Beta");
    assert_eq!(gpu["platform_queries"]["UR_PLATFORM_INFO_ADAPTER"], "opencl");
    assert_eq!(queries["UR_DEVICE_INFO_PLATFORM"], "Beta");
    assert_eq!(queries["UR_DEVICE_INFO_PARENT_DEVICE"], json!(null));
    assert_eq!(queries["UR_DEVICE_INFO_COMPONENT_DEVICES"], json!([]));
    assert_eq!(queries["UR_DEVICE_INFO_TYPE"], "UR_DEVICE_TYPE_GPU");
    assert_eq!(queries["UR_DEVICE_INFO_AVAILABLE"], true);
    assert_eq!(queries["UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS"], 3);
    assert_eq!(
        queries["UR_DEVICE_INFO_EXECUTION_CAPABILITIES"],
        json!(["UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL"])
    );
    assert_eq!(queries["UR_DEVICE_INFO_PARTITION_TYPE"], json!([]));
    assert_eq!(queries["UR_DEVICE_INFO_FAN_SPEED"], json!(null));
}

#[test]
fn devices_that_libsycl_hides_are_marked() {
    let machine = |arguments| {
        let machine = Machine::new(arguments).showing(&format!("{THREE};platform=NVIDIA CUDA"));
        machine.set("SYCL_DEVICE_ALLOWLIST", "DeviceType:cpu|PlatformName:{{NVIDIA.*}}")
    };
    let ran = machine(&["ls"]).run();
    let marks =
        ran.out.lines().map(|line| line.split_once("hidden from SYCL programs by ").map(|it| it.1));
    let (listed, banned) = (Some("SYCL_DEVICE_ALLOWLIST)"), Some("the libsycl of oneAPI 2025.3)"));
    assert_eq!(Vec::from_iter(marks), [listed, None, listed, banned]);
    assert_eq!(machine(&["ls", "--json"]).run().json()["picks"]["accelerator"], json!(null));
}

#[test]
fn a_device_without_spirv_keeps_its_number_says_so_and_is_no_pick() {
    let settings = "platform=Old; version=1.2; hide=cl_khr_il_program; device=G; type=gpu;\
        platform=New; device=C; type=cpu";
    let ran = Machine::new(&["ls", "--verbose"]).showing(settings).run();
    let gpu = ran.out.lines().next().unwrap();
    assert!(gpu.starts_with("[opencl:gpu][opencl:0] Old") && gpu.ends_with("takes no SPIR-V)"));
    for text in [
        "none: compiled SYCL kernels cannot run on this device\n",
        "see it only with ONEAPI_DEVICE_SELECTOR=opencl:0\n",
        "default_selector_v      opencl:1 C\n",
        "gpu_selector_v          no device\n",
    ] {
        assert_eq!(ran.out.matches(text).count(), 1, "{text}{}", ran.out);
    }
}

#[test]
fn a_drivers_quirks_are_named() {
    let listed = |settings| Machine::new(&["ls", "--verbose"]).showing(settings).run().out;
    let odd = "add=cl_intel_required_subgroup_size; answer.0x4108=u64:0,1,2,3";
    let quirk = "Driver quirk      lists impossible sub-group sizes";
    assert!(listed(odd).contains(quirk) && listed(odd).contains("Sub-group sizes   1 2\n"));
    assert!(!listed("").contains(quirk));
}

#[test]
fn the_picks_and_aspects_are_those_of_libsycl() {
    let script = "import dpctl, json
d = dpctl.select_default_device()
names = 'cpu gpu accelerator custom fp16 fp64 atomic64 online_compiler online_linker queue_profiling'.split()
names += [f'usm_{kind}_allocations' for kind in 'device host shared system atomic_host atomic_shared'.split()]
print(json.dumps([d.name, [name for name in names if getattr(d, 'has_aspect_' + name)]]))";
    let settings = format!(
        "driver={}; device=A; type=accelerator; device=C; device=G; type=gpu; hide=cl_khr_fp64; device=H; type=gpu",
        real_driver().display()
    );
    for selector in ["*:*", "!*:gpu"] {
        let run = |machine: Machine| {
            machine.showing(&settings).set("ONEAPI_DEVICE_SELECTOR", selector).run().json()
        };
        let theirs = run(Machine::with_program(&rig("RUR_TEST_PYTHON"), &["-c", script]));
        let listing = run(Machine::new(&["ls", "--json"]));
        let mut devices = listing["devices"].as_array().unwrap().iter();
        let ours = devices.find(|device| device["label"] == listing["picks"]["default"]).unwrap();
        assert_eq!(json!([ours["queries"]["UR_DEVICE_INFO_NAME"], ours["aspects"]]), theirs);
    }
}

#[test]
fn control_characters_in_a_name_stay_text() {
    let name = "a\"\x1b[2J\n\u{202e}b";
    let bytes: Vec<_> = name.bytes().chain([0]).map(|byte| byte.to_string()).collect();
    let settings = format!("answer.0x102B=u8:{}", bytes.join(","));
    for arguments in [&["ls", "--verbose"][..], &["doctor"]] {
        let ran = Machine::new(arguments).showing(&settings).run();
        assert!(
            ran.out.contains(r#"a"\u{1b}[2J\n\u{202e}b"#) && !ran.out.contains('\x1b'),
            "{ran:?}"
        );
    }
    let listing = Machine::new(&["ls", "--json"]).showing(&settings).run().json();
    assert_eq!(listing["devices"][0]["queries"]["UR_DEVICE_INFO_NAME"], name);
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in [&["ls"][..], &["ls", "--json"]] {
        let mut machine = Machine::new(arguments).showing(THREE);
        machine.command.stdout(std::io::pipe().unwrap().1);
        let ran = machine.run();
        assert_eq!((ran.status, &*ran.err), (Some(0), ""));
    }
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    for (no_color, start) in [("", b"\x1b[36m"), ("1", b"[open")] {
        let (mut screen, mut terminal) = (0, 0);
        // SAFETY: the call opens both, and nothing else owns them.
        let (screen, terminal) = unsafe {
            assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
            (OwnedFd::from_raw_fd(screen), OwnedFd::from_raw_fd(terminal))
        };
        let mut machine = Machine::new(&["ls"]).showing(THREE).set("NO_COLOR", no_color);
        machine.command.stdout(terminal);
        assert_eq!(machine.run().status, Some(0));
        let mut shown = [0; 5];
        std::fs::File::from(screen).read_exact(&mut shown).unwrap();
        assert_eq!(&shown, start);
    }
}

#[test]
fn json_escapes_all_that_a_terminal_would_obey() {
    let name = "é\u{9b}2J\u{202e}\u{200f}b";
    let ran = Machine::new(&["ls", "--json"]).showing(&format!("device={name}")).run();
    assert!(ran.out.contains(r#""é\u009b2J\u202e\u200fb""#), "{ran:?}");
    assert_eq!(ran.json()["devices"][0]["queries"]["UR_DEVICE_INFO_NAME"], name);
}

#[test]
fn libsycl_does_not_prefer_an_accelerator_to_a_custom_device() {
    let listing = Machine::new(&["ls", "--json"])
        .showing("device=X; type=custom; device=A; type=accelerator")
        .run()
        .json();
    assert_eq!(listing["picks"]["default"], "opencl:0");
}

#[test]
fn a_cpu_has_the_architecture_that_libsycl_gives_its_ip_version() {
    let cpus = [8, 9, 10, 4].map(|ip| format!("device=C{ip}; type=cpu; answer.0x4250=u32:{ip}"));
    let settings = format!("add=cl_intel_device_attribute_query;{}", cpus.join(";"));
    let listing = Machine::new(&["ls", "--json"]).showing(&settings).run().json();
    let found = listing["devices"].as_array().unwrap().iter().map(|it| &it["architecture"]);
    assert_eq!(
        Vec::from_iter(found),
        ["intel_cpu_spr", "intel_cpu_gnr", "intel_cpu_dmr", "x86_64"]
    );
}
