//! The commands about devices, on machines that are made up from the intel-cpu rig and the test driver.

mod children;
mod doctor;
#[cfg(feature = "rig")]
mod level_zero;
mod ls;
mod self_test;
mod system;

use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

fn rig(variable: &str) -> PathBuf {
    let missing = || panic!("{variable} is not set: eval \"$(cargo xtask env intel-cpu)\"");
    std::env::var_os(variable).unwrap_or_else(missing).into()
}

fn real_driver() -> PathBuf {
    rig("OCL_ICD_FILENAMES")
}

fn test_driver() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("librur_test_opencl.so")
}

/// It has an OpenCL loader, and nothing else of the real machine's.
struct Machine {
    root: TempDir,
    command: Command,
}

impl Machine {
    fn new(arguments: &[&str]) -> Self {
        Self::with_program(env!("CARGO_BIN_EXE_rur").as_ref(), arguments)
    }

    fn with_program(program: &Path, arguments: &[&str]) -> Self {
        let (root, mut command) = (tempfile::tempdir().unwrap(), Command::new(program));
        command.args(arguments).env_clear();
        if ["doctor", "self-test"].contains(&arguments[0]) {
            command.arg("--root").arg(root.path());
        }
        command.env("OCL_ICD_VENDORS", root.path().join("vendors"));
        command.env("RUR_OPENCL_LIBRARY", rig("RUR_OPENCL_LIBRARY"));
        command.env("RUR_LEVEL_ZERO_LIBRARY", root.path().join("libze_loader.so.1"));
        Self { root, command }
    }

    fn set(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Adds the test driver. It does no work unless `settings` name a driver.
    fn showing(self, settings: &str) -> Self {
        self.set("OCL_ICD_FILENAMES", test_driver())
            .set("RUR_TEST_OPENCL", format!("driver=none;{settings}"))
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Compiles C into a shared library.
    fn library(&self, relative: &str, source: &str, flags: &[&OsStr]) -> PathBuf {
        let (source, path) = (self.write("source.c", source), self.write(relative, ""));
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).arg(&path).arg(source).args(flags);
        assert!(cc.status().unwrap().success());
        path
    }

    fn run(&mut self) -> Ran {
        let output = self.command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The doctor's findings of that cause, of the system and of the backend `name`.
    fn findings(&self, name: &str, cause: &str) -> Vec<Value> {
        let report = self.json();
        let backends = report["backends"].as_array().unwrap().iter();
        let parts = backends.filter(|backend| backend["name"] == name).chain([&report]);
        let findings = parts.flat_map(|part| part["findings"].as_array().unwrap());
        findings.filter(|finding| finding["cause"] == cause).cloned().collect()
    }

    /// Returns the fix.
    #[track_caller]
    fn assert_finds(&self, cause: &str, message: &str, fix: &str) -> String {
        let text = |finding: &Value, key| finding[key].as_str().unwrap().to_owned();
        let mut findings = self.findings("opencl", cause).into_iter();
        let found = findings
            .find(|it| text(it, "message").contains(message) && text(it, "fix").contains(fix));
        text(
            &found.unwrap_or_else(|| {
                panic!("no {cause} with {message:?} and {fix:?}:\n{}{}", self.out, self.err)
            }),
            "fix",
        )
    }
}

fn doctor() -> Machine {
    Machine::new(&["doctor", "--json"])
}

#[test]
fn conformance_loads_the_given_library_in_a_worker() {
    let ran =
        Machine::new(&["conformance", "--backend", "opencl", "--loader", "/gone/ur.so"]).run();
    assert!(ran.status == Some(125) && ran.err.contains("/gone/ur.so"), "{ran:?}");
    assert!(ran.err.contains("No such file"), "{ran:?}");
}
