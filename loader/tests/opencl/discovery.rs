use super::*;
use rur::Backend;
use rur::info::{DeviceQuery, DeviceType};

fn why_opencl_is_absent() -> String {
    let runtime = Runtime::new().unwrap();
    assert!(runtime.devices().unwrap().is_empty());
    let absent = runtime.absent_backends();
    absent.iter().find(|it| it.0 == Backend::OPENCL).unwrap().1.message().to_owned()
}

#[test]
fn a_missing_loader_removes_the_backend_and_is_named() {
    isolated_with("", &[("RUR_OPENCL_LIBRARY", "/nonexistent/libOpenCL.so.1".as_ref())], || {
        assert!(why_opencl_is_absent().contains("/nonexistent/libOpenCL.so.1: cannot open"));
    });
}

#[test]
fn a_library_that_is_no_loader_is_named() {
    isolated_with("", &[("RUR_OPENCL_LIBRARY", "libm.so.6".as_ref())], || {
        assert!(why_opencl_is_absent().contains("libm.so.6 has no clGetPlatformIDs"));
    });
}

#[test]
fn a_loader_without_drivers_says_where_it_looked() {
    isolated_with("", &[("OCL_ICD_FILENAMES", "/nonexistent/driver.so".as_ref())], || {
        assert!(why_opencl_is_absent().contains("found no driver in OCL_ICD_FILENAMES"));
    });
}

#[test]
fn the_loader_beside_a_wheels_driver_is_found_and_opened() {
    let real = std::env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    isolated_with("", &[("RUR_OPENCL_LIBRARY", "".as_ref()), ("OCL_ICD_FILENAMES", &real)], || {
        assert_eq!(devices().len(), 1);
    });
}

#[test]
fn a_broken_platform_is_left_out_alone_and_the_log_says_why() {
    let settings = "platform=Broken; devices=CL_OUT_OF_HOST_MEMORY; platform=Empty; devices=none; platform=Fine; device=D";
    let log = isolated_with(settings, &[("UR_LOG_LOADER", "level:warning".as_ref())], || {
        assert_eq!(Runtime::new().unwrap().platforms().unwrap().len(), 2);
        assert_eq!(devices()[0].info(DeviceQuery::NAME).unwrap(), "D");
    });
    let expected =
        "the platform \"Broken\" is left out; clGetDeviceIDs returned CL_OUT_OF_HOST_MEMORY";
    assert!(log.is_none_or(|log| log.contains(expected)));
}

#[test]
fn the_only_platform_being_broken_is_the_backends_reason() {
    isolated("platform=Broken; devices=CL_OUT_OF_HOST_MEMORY", || {
        assert!(why_opencl_is_absent().contains("\"Broken\" is left out"));
    });
}

#[test]
fn a_device_has_one_type_whatever_its_bits() {
    let kinds = [
        ("accelerator", DeviceType::FPGA),
        ("custom", DeviceType::CUSTOM),
        ("cpu,gpu,accelerator,default", DeviceType::GPU),
        ("cpu,accelerator", DeviceType::CPU),
    ];
    let settings: String = kinds.iter().map(|kind| format!("device=D; type={};", kind.0)).collect();
    isolated(&settings, || {
        let found: Vec<_> =
            devices().iter().map(|it| it.info(DeviceQuery::TYPE).unwrap()).collect();
        assert_eq!(found, kinds.map(|kind| kind.1));
    });
}
