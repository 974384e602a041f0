//! The causes that lie outside the drivers: selectors, GPUs without access, mixed releases.

use crate::{Machine, doctor, real_driver};
use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

const NOBODY: u32 = 65534;

#[test]
fn a_selector_that_hides_the_only_device() {
    let machine = doctor().set("OCL_ICD_FILENAMES", real_driver());
    let ran = machine.set("SYCL_DEVICE_FILTER", "gpu").run();
    ran.assert_finds("hidden_by_selector", "SYCL_DEVICE_FILTER=gpu hides opencl:0", "add opencl:0");
    assert_eq!(ran.json()["backends"][0]["devices"][0]["runs_kernel"], true);
    assert_eq!(ran.status, Some(1));
}

#[test]
fn settings_that_do_not_parse() {
    let machine = doctor().showing("").set("ONEAPI_DEVICE_SELECTOR", "opencl:gpuu");
    let ran = machine.set("SYCL_DEVICE_ALLOWLIST", "Colour:red").run();
    ran.assert_finds("bad_selector", "opencl:gpuu", "unset");
    ran.assert_finds("bad_allow_list", "Colour:red", "remove");
}

#[test]
fn an_allow_list_in_sycl_conf() {
    let machine = doctor().showing("");
    machine.write("conda/lib/libsycl.so.9", "");
    machine.write("conda/lib/sycl.conf", "SYCL_DEVICE_ALLOWLIST=PlatformName:{{Intel.*}}\n");
    let prefix = machine.path("conda");
    let mut machine = machine.set("CONDA_PREFIX", prefix);
    let wider = "PlatformName:{{Intel.*}}|BackendName:opencl";
    machine.run().assert_finds("hidden_by_allow_list", "sycl.conf hides opencl:0", wider);
    let fixed = machine.set("SYCL_DEVICE_ALLOWLIST", wider).run();
    assert!(fixed.findings("opencl", "hidden_by_allow_list").is_empty(), "{}", fixed.out);
}

impl Machine {
    /// Returns its folder in sysfs.
    fn add_card(&self, bus: u8, vendor: &str, class: &str, driver: Option<&str>) -> String {
        let folder = format!("sys/bus/pci/devices/0000:{bus:02x}:00.0");
        for (file, value) in [("vendor", vendor), ("class", class), ("device", "0x56a0")] {
            self.write(&format!("{folder}/{file}"), format!("{value}\n"));
        }
        if let Some(driver) = driver {
            symlink(format!("../../drivers/{driver}"), self.path(&folder).join("driver")).unwrap();
        }
        folder
    }

    fn add_gpu(&self, bus: u8, node: &str) {
        let folder = self.add_card(bus, "0x8086", "0x038000", Some("i915"));
        self.write(&format!("{folder}/drm/{node}/dev"), "");
    }
}

#[test]
fn intel_gpus_that_lack_a_driver_or_a_node() {
    let mut machine = doctor().showing(
        "type=gpu; answer.0x1001=u32:0x8086; add=cl_khr_pci_bus_info; answer.0x410F=u32:0,5,0,0",
    );
    machine.add_card(1, "0x8086", "0x030000", None);
    machine.add_card(2, "0x8086", "0x030000", Some("vfio-pci"));
    for (bus, node) in [(3, "renderD128"), (4, "renderD129"), (5, "renderD130")] {
        machine.add_gpu(bus, node);
    }
    machine.write("dev/dri/renderD129", "");
    machine.write("dev/dri/renderD130", "");
    machine.add_card(6, "0x10de", "0x030000", None);
    machine.add_card(7, "0x8086", "0x020000", None);
    let ran = machine.run();
    ran.assert_finds(
        "no_kernel_driver",
        "01:00.0 (device 0x56a0) has no kernel driver",
        "modprobe",
    );
    ran.assert_finds(
        "no_kernel_driver",
        "02:00.0 (device 0x56a0) has the kernel driver vfio",
        "xe",
    );
    ran.assert_finds("no_render_node", "03:00.0", "--device /dev/dri");
    ran.assert_finds("no_gpu_driver", "04:00.0", "libze-intel-gpu1");
    assert_eq!(ran.json()["findings"].as_array().unwrap().len(), 4, "{}", ran.out);
}

#[test]
fn no_permission_on_the_render_node() {
    // Root may open anything, so then another user runs a copy of the command that it can reach.
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("rur");
    let installed = Command::new("install").arg(env!("CARGO_BIN_EXE_rur")).arg(&copy).status();
    assert!(installed.unwrap().success());
    let mut machine = Machine::with_program(&copy, &["doctor", "--json"]);
    machine.add_gpu(3, "renderD128");
    let node = machine.write("dev/dri/renderD128", "");
    if node.metadata().unwrap().uid() == 0 {
        std::os::unix::fs::chown(&node, None, Some(109)).unwrap();
        machine.command.uid(NOBODY).gid(NOBODY);
    }
    machine.write("etc/group", format!("render:x:{}:\n", node.metadata().unwrap().gid()));
    let opened = Command::new("chmod")
        .args(["-R", "a+rX"])
        .args([folder.path(), machine.root.path()])
        .status();
    assert!(opened.unwrap().success());
    set_permissions(node, Permissions::from_mode(0o000)).unwrap();
    let message = "renderD128, which you cannot open: Permission denied";
    machine.run().assert_finds("no_permission", message, "usermod -aG render");
}

#[test]
fn mixed_releases_but_not_mixed_patches() {
    for (version, is_mixed) in [("2025.3.2", true), ("2026.1.0", false)] {
        let machine = doctor();
        let source =
            format!(r#"__asm__(".ident \"Intel(R) oneAPI DPC++/C++ Compiler {version}\"");"#);
        let library = machine.library("other/libur_loader.so.0", &source, &[]);
        let machine = machine.set("VIRTUAL_ENV", real_driver().ancestors().nth(2).unwrap());
        let ran = machine.set("LD_LIBRARY_PATH", library.parent().unwrap()).run();
        assert_eq!(ran.findings("opencl", "mixed_releases").len(), usize::from(is_mixed));
        if is_mixed {
            let both = format!("2025.3 ({}) and 2026.1 (", library.display());
            ran.assert_finds("mixed_releases", &both, "LD_LIBRARY_PATH");
        }
    }
}

#[test]
fn an_allow_list_that_libsycl_refuses_leaves_no_device_usable() {
    for list in [
        "BackendName:ext_oneapi_level_zero",
        "DeviceType:CPU",
        "DeviceType:cpu ",
        "DeviceType:{{cpu}}",
        "DeviceType:cpu,DeviceType:gpu",
        "DeviceName:Intel",
        "DeviceName:{{.*}}DeviceType:cpu",
        "DeviceVendorId:8086",
    ] {
        let ran = doctor().showing("").set("SYCL_DEVICE_ALLOWLIST", list).run();
        ran.assert_finds("bad_allow_list", "cannot read SYCL_DEVICE_ALLOWLIST", "Correct");
    }
    let machine = doctor().set("OCL_ICD_FILENAMES", real_driver());
    let ran = machine.set("SYCL_DEVICE_ALLOWLIST", "BackendName:OpenCL").run();
    assert_eq!(
        (ran.status, &ran.json()["backends"][0]["devices"][0]["runs_kernel"]),
        (Some(1), &true.into())
    );
}

#[test]
fn the_fix_for_a_discarded_device_is_not_to_add_it() {
    let ran = doctor().showing("").set("ONEAPI_DEVICE_SELECTOR", "!opencl:0").run();
    ran.assert_finds("hidden_by_selector", "hides opencl:0", "no `!` term discards it");
}

#[test]
fn a_pattern_that_only_libsycl_can_match_is_a_note() {
    let ran = doctor().showing("").set("SYCL_DEVICE_ALLOWLIST", "DeviceName:{{(?!A).*}}").run();
    assert_eq!(ran.findings("opencl", "bad_allow_list")[0]["is_problem"], false);
    assert_eq!(ran.json()["backends"][0]["devices"][0]["hidden_by_allow_list"], false);
}
