//! Runs the suite on rur, over the test OpenCL driver. It needs the `intel-cpu` rig, and the
//! workspace built in the same profile.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

const SUITE: &str = env!("CARGO_BIN_EXE_rur-conformance");

fn built(library: &str) -> PathBuf {
    let path = Path::new(SUITE).with_file_name(library);
    assert!(path.exists(), "{path:?} is missing: run `cargo build --workspace` first");
    path
}

struct Run {
    status: Option<i32>,
    printed: String,
    report: Value,
    junit: String,
}

impl Run {
    /// `settings` are the test driver's. It forwards to the rig's driver unless they say otherwise.
    fn of(settings: &str, arguments: &[&str]) -> Self {
        Self::with_selector("opencl:*", settings, arguments)
    }

    fn with_selector(selector: &str, settings: &str, arguments: &[&str]) -> Self {
        let real = std::env::var("OCL_ICD_FILENAMES")
            .expect("there is no rig: run `eval \"$(cargo xtask env intel-cpu)\"` first");
        let folder = tempfile::tempdir().unwrap();
        let mut suite = Command::new(SUITE);
        suite.arg("--loader").arg(built("libur_loader.so")).args(arguments);
        suite.args(["--json", "report.json", "--junit", "report.xml"]).current_dir(&folder);
        suite.env("OCL_ICD_FILENAMES", built("librur_test_opencl.so"));
        suite.env("OCL_ICD_VENDORS", folder.path()).env("ONEAPI_DEVICE_SELECTOR", selector);
        suite.env("RUR_TEST_OPENCL", format!("driver={real}; {settings}"));
        let output = suite.output().unwrap();
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap_or_default();
        Self {
            status: output.status.code(),
            printed: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            report: serde_json::from_str(&read("report.json")).unwrap_or_default(),
            junit: read("report.xml"),
        }
    }

    /// The details of the first device's cases that had `outcome`.
    fn with(&self, outcome: &str) -> Vec<&str> {
        let cases = self.report["devices"][0]["cases"].as_array().expect(&self.printed);
        let matching = cases.iter().filter(|case| case["outcome"] == outcome);
        matching.map(|case| case["detail"].as_str().unwrap()).collect()
    }

    fn last_line(&self) -> &str {
        self.printed.lines().next_back().unwrap()
    }
}

#[test]
fn every_device_is_tested_and_reported_three_ways() {
    let filter = " QUEUE::It_Knows ";
    let run = Run::of("device=First <&>; device=Second", &[filter, "--backend", "OpenCL"]);
    assert_eq!(run.status, Some(0), "{}", run.printed);
    assert!(run.last_line().starts_with("2 passed, 0 failed, 0 skipped"), "{}", run.printed);
    assert_eq!(run.report["format_version"], 1);
    assert_eq!(run.report["devices"][1]["name"], "Second");
    assert!(run.junit.contains(r#"name="[opencl] First &lt;&amp;&gt;" tests="1" failures="0""#));
}

#[test]
fn rur_is_recognised_and_so_held_to_its_own_checks() {
    let run = Run::of("", &["loader::the_last_error"]);
    assert_eq!(run.report["is_rur"], true);
    assert_eq!(run.with("pass").len(), 1, "{}", run.printed);
}

/// Two cases, of which only the first reads a rectangle.
const RECTANGLES: &str = "buffer::a_rectangle_is_";

#[test]
fn a_crash_is_one_failure_and_the_later_cases_run() {
    let run = Run::of("crash=clEnqueueReadBufferRect", &[RECTANGLES]);
    assert_eq!(run.status, Some(1));
    let [failure] = run.with("fail")[..] else { panic!("{}", run.printed) };
    assert!(failure.contains("SIGSEGV"), "{failure}");
    assert_eq!(run.with("pass").len() + 1, Run::of("", &[RECTANGLES]).with("pass").len());
    assert_eq!(run.junit.matches("<failure").count(), 1);
}

#[test]
fn a_hang_is_one_failure_and_the_later_cases_run() {
    let run = Run::of("hang=clEnqueueReadBufferRect", &[RECTANGLES, "--time-limit", "10"]);
    assert_eq!(run.with("fail"), ["it did not end within the time limit of 10s"]);
    let cases = run.report["devices"][0]["cases"].as_array().unwrap();
    assert_eq!(cases.last().unwrap()["outcome"], "pass");
}

#[test]
fn a_driver_that_does_no_work_fails_unless_it_is_declared_simulated() {
    let case = "usm::a_kernel_computes";
    assert_eq!(Run::of("driver=none", &[case]).with("fail").len(), 1);
    let declared = Run::of("driver=none", &[case, "--simulated"]);
    assert_eq!(declared.with("skipped"), ["it needs computed results"]);
}

#[test]
fn what_a_device_lacks_is_unsupported_and_leaves_entry_points_without_a_case() {
    let run = Run::of("version=1.2", &["usm::a_pointer_tells"]);
    assert_eq!(run.with("unsupported"), ["the device reports no USM"]);

    let run = Run::of(
        "answer.0x1016=u32:0; fail=clCreateSampler:-59",
        &["--require-coverage", "--no-layers"],
    );
    let [missing] = run.with("fail")[..] else { panic!("{}", run.printed) };
    assert!(missing.contains("urMemImageCreate") && !missing.contains("urMemBufferCreate"));
}

#[test]
fn a_case_runs_again_under_the_layers_unless_told_not_to() {
    for (flags, has_layers) in
        [(&["layers::only"][..], true), (&["layers::only", "--no-layers"], false)]
    {
        let run = Run::of("", flags);
        let case = &run.report["devices"][0]["cases"][0];
        assert_eq!((&case["outcome"], &case["layers"]), (&"pass".into(), &has_layers.into()));
    }
}

#[test]
fn an_object_that_the_driver_keeps_fails_the_run() {
    // A release that fails leaves its object alive.
    let run = Run::of("fail=clReleaseMemObject#1", &["buffer::it_knows", "--no-layers"]);
    let [failure] = run.with("fail")[..] else { panic!("{}", run.printed) };
    assert!(failure.contains("still has objects: 1 mem"), "{failure}");
}

#[test]
fn intels_runtime_is_tested_free_of_a_preloaded_rur() {
    let driver = PathBuf::from(std::env::var_os("OCL_ICD_FILENAMES").expect("there is no rig"));
    let folder = tempfile::tempdir().unwrap();
    let mut suite = Command::new(SUITE);
    suite.args(["usm::a_kernel_computes", "--json", "report.json", "--loader"]);
    suite.arg(driver.with_file_name("libur_loader.so.0")).current_dir(&folder);
    suite.env("LD_PRELOAD", built("libur_loader.so")).env("RUR_LAYERS", "UR_LAYER_TRACING");
    let output = suite.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = std::fs::read(folder.path().join("report.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&report).unwrap()["is_rur"], false);
}

#[test]
fn the_selector_variables_choose_the_devices() {
    let run =
        Run::with_selector("opencl:gpu", "device=One; device=Two; type=gpu", &["queue::it_knows"]);
    let devices = run.report["devices"].as_array().expect(&run.printed);
    assert_eq!(Vec::from_iter(devices.iter().map(|it| &it["name"])), ["Two"]);
}

#[test]
fn a_run_that_would_test_nothing_is_an_error_that_names_the_cause() {
    for (settings, arguments, cause) in [
        ("", &["nonsense"][..], "no case has \"nonsense\" in its name"),
        ("", &["--backend", "cuda"], "no device has the backend \"cuda\""),
        ("devices=none", &[], "the library finds no device"),
    ] {
        let run = Run::of(settings, arguments);
        assert_eq!(run.status, Some(2));
        assert!(run.last_line().contains(cause), "{}", run.printed);
    }
    let absent = Command::new(SUITE).args(["--loader", "/absent.so"]).output().unwrap();
    assert_eq!(absent.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&absent.stderr).contains("No such file"));
}
