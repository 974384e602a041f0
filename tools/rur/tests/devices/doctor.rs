//! The causes that lie with OpenCL's loader and drivers.

use crate::{Machine, doctor, real_driver, test_driver};
use serde_json::json;
use std::process::Command;

#[test]
fn a_healthy_machine_shows_where_it_looked_and_what_works() {
    let mut machine = Machine::new(&["doctor"]);
    let icd = machine.write("vendors/cpu.icd", format!("{}\n", real_driver().display()));
    let ran = machine.run();
    let opencl = ran.out.split("\n\n").next().unwrap();
    let looked = format!("looked   {}\n", machine.path("vendors").display());
    let driver = format!("{} (from {}): 1 device\n", real_driver().display(), icd.display());
    assert!(opencl.contains(&looked) && opencl.contains(&driver), "{}", ran.out);
    assert!(opencl.ends_with(": runs a kernel"), "{}", ran.out);
    assert!(ran.status == Some(0) && ran.out.ends_with("1 device is usable.\n"), "{ran:?}");
}

#[test]
fn no_loader() {
    let ran = doctor().set("RUR_OPENCL_LIBRARY", "/gone/libOpenCL.so.1").run();
    ran.assert_finds("no_loader", "/gone/libOpenCL.so.1", "unset RUR_OPENCL_LIBRARY");
    assert_eq!((ran.status, ran.findings("level_zero", "no_loader").len()), (Some(1), 1));
}

#[test]
fn no_icd_file() {
    let mut machine = doctor();
    let ran = machine.run();
    ran.assert_finds("no_driver", machine.path("vendors").to_str().unwrap(), "pip install");
    assert_eq!((ran.status, &ran.json()["usable_devices"]), (Some(1), &json!(0)));
}

#[test]
fn icd_files_that_name_no_loadable_driver() {
    let mut machine = doctor();
    let helper =
        machine.library("libhelper.so", "int help;", &["-Wl,-soname,libhelper.so".as_ref()]);
    let needy =
        machine.library("libneedy.so", "extern int help; int *p = &help;", &[helper.as_ref()]);
    let text = machine.write("libtext.so", "no library ".repeat(100));
    machine.write("vendors/stale.icd", "/gone/libdriver.so\n");
    machine.write("vendors/bare.icd", "libnowhere.so.1");
    for (file, library) in [("needy", needy), ("text", text), ("other", helper)] {
        machine.write(&format!("vendors/{file}.icd"), library.to_str().unwrap());
    }
    let ran = machine.run();
    ran.assert_finds("missing_driver", "/gone/libdriver.so, which does not exist", "stale.icd");
    ran.assert_finds("missing_driver", "libnowhere.so.1", "bare.icd");
    ran.assert_finds("missing_dependency", "libneedy.so needs libhelper.so", "LD_LIBRARY_PATH");
    ran.assert_finds("unloadable_driver", "invalid ELF header", "ldd");
    ran.assert_finds("driver_fails", "libhelper.so loads, but shows no device", "update");
}

#[test]
fn a_badly_saved_icd_file_hides_its_driver_until_the_fix_is_run() {
    let driver = test_driver().display().to_string();
    let utf16 = format!("\u{feff}{driver}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, flaw) in [
        (format!("{driver}\r\n").into_bytes(), "CRLF"),
        (format!("\u{feff}{driver}\n").into(), "BOM"),
        (format!("{driver} \n").into(), "stray spaces"),
        (format!("\t{driver}").into(), "stray spaces"),
        (format!("# Mine\n{driver}\n").into(), "more than one line"),
        (format!("\"{driver}\"\n").into(), "quotation marks"),
        (utf16, "UTF-16"),
    ] {
        let mut machine = doctor().set("RUR_TEST_OPENCL", "driver=none");
        machine.write("vendors/it's $mine.icd", content);
        let ran = machine.run();
        let fix = ran.assert_finds("bad_icd_file", flaw, &driver);
        assert_eq!(ran.json()["backends"][0]["devices"], json!([]), "{flaw}");
        assert!(Command::new("sh").args(["-c", &fix]).status().unwrap().success());
        let ran = machine.run();
        assert!(ran.findings("opencl", "bad_icd_file").is_empty(), "{}", ran.out);
        assert_eq!(ran.json()["backends"][0]["devices"][0]["label"], "opencl:0");
    }
}

#[test]
fn icd_files_under_other_names() {
    let mut machine = doctor().set("RUR_TEST_OPENCL", "driver=none");
    for name in ["a.ICD", "b.icd.txt", "c.icd.disabled", "notes.txt"] {
        machine.write(&format!("vendors/{name}"), test_driver().to_str().unwrap());
    }
    let ran = machine.run();
    assert!(ran.assert_finds("bad_icd_file", "a.ICD is skipped", "mv").ends_with("/a.icd"));
    assert!(ran.assert_finds("bad_icd_file", "b.icd.txt is skipped", "mv").ends_with("/b.icd"));
    assert_eq!(ran.findings("opencl", "bad_icd_file").len(), 2);
    assert_eq!(ran.json()["backends"][0]["devices"], json!([]));
}

#[test]
fn icd_files_without_a_name() {
    let mut machine = doctor();
    machine.write("vendors/empty.icd", "\n");
    machine.write("vendors/huge.icd", "x".repeat(8193));
    machine.write("vendors/binary.icd", "\x7fELF\x02\x01");
    machine.write("vendors/folder.icd/file", "");
    let ran = machine.run();
    for message in ["names no library", "limit of 8192 bytes", "not text", "not a regular file"] {
        ran.assert_finds("bad_icd_file", message, "one line");
    }
}

#[test]
fn a_wheels_driver_that_only_rur_run_would_find() {
    let mut machine = doctor().set("VIRTUAL_ENV", real_driver().ancestors().nth(2).unwrap());
    machine.command.env_remove("OCL_ICD_VENDORS");
    let ran = machine.run();
    ran.assert_finds("unregistered_driver", "libintelocl.so", "`rur run` adds it");
    assert_eq!(ran.status, Some(0));
}

#[test]
fn a_conda_driver_that_nothing_points_to() {
    let machine = doctor();
    let driver = machine.write("conda/lib/libpocl.so.2", "");
    machine.write("conda/etc/OpenCL/vendors/pocl.icd", driver.to_str().unwrap());
    let prefix = machine.path("conda");
    let mut machine = machine.set("CONDA_PREFIX", prefix);
    let export = format!("export OCL_ICD_FILENAMES={}", driver.display());
    machine.run().assert_finds("unregistered_driver", "libpocl.so.2 is in the active", &export);
    let pointed = machine.set("OCL_ICD_FILENAMES", driver).run();
    assert!(pointed.findings("opencl", "unregistered_driver").is_empty(), "{}", pointed.out);
}

#[test]
fn a_loader_that_ignores_ocl_icd_filenames() {
    let machine = doctor().showing("");
    let source =
        r#"const char *reads = "OCL_ICD_VENDORS"; int clGetPlatformIDs() { return -1001; }"#;
    let loader = machine.library("libOpenCL.so.1", source, &[]);
    let ran = machine.set("RUR_OPENCL_LIBRARY", loader).run();
    ran.assert_finds("ignored_driver", "ignores OCL_ICD_FILENAMES", "new .icd file");
}

#[test]
fn a_driver_that_crashes_is_named_and_a_healthy_one_is_not() {
    for when in ["load", "clGetDeviceIDs"] {
        let mut machine = doctor().showing(&format!("crash={when}"));
        machine.write("vendors/cpu.icd", real_driver().to_str().unwrap());
        let ran = machine.run();
        ran.assert_finds(
            "driver_crashes",
            "test_opencl.so crashes (Segmentation",
            "OCL_ICD_FILENAMES",
        );
        assert_eq!((ran.status, ran.findings("opencl", "driver_crashes").len()), (Some(1), 1));
        assert_eq!(ran.json()["backends"][0]["drivers"][1]["devices"], 1);
    }
}

#[test]
fn a_driver_that_hangs_is_named() {
    let mut machine = Machine::new(&["doctor", "--json", "--time-limit", "4"]).showing("hang=load");
    machine.run().assert_finds("driver_hangs", "test_opencl.so hangs (no answer in 4 s)", "Update");
}

#[test]
fn a_platform_that_fails_is_named() {
    let ran = doctor().showing("platform=Good; platform=Bad; devices=CL_OUT_OF_HOST_MEMORY").run();
    ran.assert_finds("driver_fails", "\"Bad\" is left out", "Update the driver");
}

#[test]
fn a_device_without_spirv() {
    let ran = doctor().showing("version=1.2; hide=cl_khr_il_program").run();
    ran.assert_finds("no_spirv", "opencl:0 takes no SPIR-V", "PoCL");
    ran.assert_finds("no_spirv", "compiled SYCL kernels cannot run", "SELECTOR=opencl:0");
    assert_eq!(ran.status, Some(1));
}

#[test]
fn a_device_without_spirv_is_tried_with_opencl_c() {
    let settings = format!("driver={}; answer.0x105B=text:", real_driver().display());
    let ran = Machine::new(&["doctor"]).showing(&settings).run();
    assert!(ran.out.contains(": runs OpenCL C, but no compiled SYCL kernel\n"), "{ran:?}");
    let ran = doctor().showing(&format!("{settings}; fail=clBuildProgram")).run();
    ran.assert_finds("kernel_fails", "clBuildProgram", "Update its driver");
}

#[test]
fn nvidias_driver_without_an_icd_file() {
    let machine = doctor().set("RUR_TEST_OPENCL", "driver=none; platform=NVIDIA CUDA");
    let folder = machine.path("");
    std::os::unix::fs::symlink(test_driver(), folder.join("libnvidia-opencl.so.1")).unwrap();
    let mut machine = machine.set("LD_LIBRARY_PATH", folder);
    let fix = machine.run().assert_finds("unregistered_driver", "NVIDIA's driver", "nvidia.icd");
    assert!(Command::new("sh").args(["-c", &fix.replace("sudo ", "")]).status().unwrap().success());
    let ran = machine.run();
    assert!(ran.findings("opencl", "unregistered_driver").is_empty(), "{ran:?}");
    assert_eq!(ran.json()["backends"][0]["devices"][0]["label"], "opencl:0");
}

#[test]
fn a_kernel_that_crashes_fails_or_computes_nothing() {
    for (settings, cause, message) in [
        ("crash=clEnqueueNDRangeKernel", "driver_crashes", "opencl:0 crashes"),
        ("fail=clBuildProgram", "kernel_fails", "clBuildProgram"),
        ("", "kernel_fails", "results are wrong"),
    ] {
        let ran = doctor().showing(settings).run();
        ran.assert_finds(cause, message, "'!opencl:0'");
        assert_eq!(ran.status, Some(1));
    }
}
