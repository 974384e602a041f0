//! These cases assume that /etc/OpenCL/vendors does not register Intel's CPU driver.

use crate::{Installation, install, stdout};
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

const SHOW_DRIVER: &str = "printf %s \"${OCL_ICD_FILENAMES-unset}\"";

impl Installation {
    /// Makes an environment whose `python` is a shell, and returns the path of its driver.
    fn environment(&self, prefix: &str) -> String {
        let prefix = self.path(prefix);
        fs::create_dir_all(prefix.join("bin")).unwrap();
        fs::create_dir_all(prefix.join("lib")).unwrap();
        symlink("/bin/sh", prefix.join("bin/python")).unwrap();
        let driver = prefix.join("lib/libintelocl.so");
        fs::write(&driver, "").unwrap();
        driver.to_str().unwrap().to_owned()
    }

    fn script(&self, path: &str, interpreter: &str) {
        fs::write(self.path("text"), format!("#!{interpreter}\n{SHOW_DRIVER}\n")).unwrap();
        install(&self.path("text"), &self.path(path));
    }

    fn driver_seen_by(&self, program: &str) -> Command {
        self.rur(&["run", "--", program, "-c", SHOW_DRIVER])
    }
}

#[test]
fn the_active_environments_driver_is_used() {
    let it = Installation::new();
    let driver = it.environment("my env");
    assert_eq!(stdout(&mut it.shell(SHOW_DRIVER)), "unset");
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"] {
        assert_eq!(stdout(it.shell(SHOW_DRIVER).env(variable, it.path("my env"))), driver);
    }
    assert_eq!(stdout(it.shell(SHOW_DRIVER).env("PATH", it.path("my env/bin"))), driver);
    let exports = stdout(it.rur(&["env"]).env("VIRTUAL_ENV", it.path("my env")));
    assert!(exports.contains(&format!("export OCL_ICD_FILENAMES='{driver}'\n")), "{exports}");
}

#[test]
fn the_commands_own_environment_is_found_however_it_is_reached() {
    let it = Installation::new();
    let driver = it.environment("venv");
    it.script("venv/bin/tool", "/bin/sh");
    it.script("scripts/tool", &format!(" {} -e", it.path("venv/bin/python").display()));
    symlink("../venv/bin/tool", it.path("scripts/link")).unwrap();
    for program in ["venv/bin/python", "venv/bin/tool", "scripts/tool", "scripts/link"] {
        assert_eq!(stdout(&mut it.driver_seen_by(program)), driver, "{program}");
    }
    assert_eq!(stdout(it.driver_seen_by("link").env("PATH", it.path("scripts"))), driver);
    assert_eq!(stdout(it.driver_seen_by("./python").current_dir(it.path("venv/bin"))), driver);
}

#[test]
fn of_several_copies_only_the_commands_own_is_listed() {
    let it = Installation::new();
    let own = it.environment("own");
    it.environment("active");
    let mut python = it.driver_seen_by("own/bin/python");
    python.env("VIRTUAL_ENV", it.path("active")).env("CONDA_PREFIX", it.path("active"));
    assert_eq!(stdout(&mut python), own);
}

#[test]
fn the_user_site_is_searched() {
    let it = Installation::new();
    let driver = it.environment("home/.local");
    assert_eq!(stdout(it.shell(SHOW_DRIVER).env("HOME", it.path("home"))), driver);
}

#[test]
fn a_pyenv_shim_leads_to_the_selected_version() {
    let it = Installation::new();
    let [global, local, shell] = ["3.11", "3.12", "3.13"]
        .map(|version| it.environment(&format!("pyenv/versions/{version}")));
    it.script("pyenv/shims/python", "/bin/sh");
    let mut shim = it.driver_seen_by("pyenv/shims/python");
    fs::write(it.path("pyenv/version"), "3.11\n").unwrap();
    assert_eq!(stdout(&mut shim), global);
    fs::write(it.path(".python-version"), "3.12\r\n3.11\r\n").unwrap();
    assert_eq!(stdout(&mut shim), local);
    assert_eq!(stdout(shim.env("PYENV_VERSION", "3.13:3.11")), shell);
}

#[test]
fn the_users_choice_of_drivers_is_kept() {
    let it = Installation::new();
    it.environment("venv");
    let seen = |name, value| stdout(it.driver_seen_by("venv/bin/python").env(name, value));
    assert_eq!(seen("OCL_ICD_FILENAMES", "/mine.so"), "/mine.so");
    assert_eq!(seen("OCL_ICD_FILENAMES", ""), "");
    assert_eq!(seen("OCL_ICD_VENDORS", "/mine"), "unset");
    assert_eq!(seen("OPENCL_VENDOR_PATH", "/mine"), "unset");
}

#[test]
fn a_driver_behind_a_colon_is_left_out_with_a_reason() {
    let it = Installation::new();
    it.environment("a:b");
    let output = it.driver_seen_by("a:b/bin/python").output().unwrap();
    assert_eq!(output.stdout, b"unset");
    assert!(String::from_utf8_lossy(&output.stderr).contains("colon"), "{output:?}");
}
