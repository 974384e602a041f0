//! When the OpenCL layer is switched on.

use super::{Installation, assert_fails, empty_library, install, stdout};
use std::process::Command;

const LAYER: &str = "rur/librur_opencl_compat.so";
const MODE: &str = "RUR_TRANSLATE_SPIRV";
const SHOW: &str = r#"printf %s "$OPENCL_LAYERS""#;

fn with_layer() -> (Installation, String) {
    let installation = Installation::new();
    let layer = installation.path(LAYER);
    install(&installation.library, &layer);
    (installation, layer.display().to_string())
}

fn with_driver(installation: &Installation, driver: &str) -> Command {
    let mut shell = installation.shell(SHOW);
    shell.env("OCL_ICD_FILENAMES", driver).env("OCL_ICD_VENDORS", installation.path("none"));
    shell
}

#[test]
fn it_is_on_for_nvidias_driver_and_not_for_intels() {
    let (installation, layer) = with_layer();
    assert_eq!(stdout(&mut with_driver(&installation, "libnvidia-opencl.so.1")), layer);
    assert_eq!(stdout(&mut with_driver(&installation, "libintelocl.so")), "");
}

#[test]
fn nvidias_driver_is_found_without_an_icd_file() {
    let (installation, layer) = with_layer();
    empty_library(&installation.path("driver/libnvidia-opencl.so.1"));
    let mut shell = installation.shell(SHOW);
    assert_eq!(stdout(shell.env("LD_LIBRARY_PATH", installation.path("driver"))), layer);
}

#[test]
fn the_variable_overrides_the_drivers_and_a_bad_value_is_refused() {
    let (installation, layer) = with_layer();
    for (driver, mode, expected) in
        [("libintelocl.so", " Always ", &*layer), ("libnvidia-opencl.so.1", "never", "")]
    {
        let mut shell = with_driver(&installation, driver);
        assert_eq!(stdout(shell.env(MODE, mode)), expected);
    }
    let mut shell = installation.shell(SHOW);
    assert_fails(shell.env(MODE, "yes"), 125, "must be auto, always or never");
}

#[test]
fn other_layers_stay_above_it_and_another_copy_goes() {
    let (installation, layer) = with_layer();
    let mut shell = with_driver(&installation, "libnvidia-opencl.so.1");
    shell.env("OPENCL_LAYERS", "/mine.so:/old/librur_opencl_compat.so");
    assert_eq!(stdout(&mut shell), format!("{layer}:/mine.so"));
}
