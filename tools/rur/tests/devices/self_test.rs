//! `rur self-test` on drivers that work, compute nothing, crash and hang.

use crate::{Machine, Ran, real_driver};
use serde_json::{Value, json};

pub const CASES: &str = "--cases=queue::it_knows_its_origin";

pub struct Tested {
    pub ran: Ran,
    pub text: String,
    pub file: Value,
}

impl Tested {
    pub fn on(mut machine: Machine) -> Self {
        machine.command.current_dir(machine.root.path());
        let ran = machine.run();
        let text = std::fs::read_to_string(machine.path("rur-self-test.json")).unwrap();
        let file: Value = serde_json::from_str(&text).unwrap();
        assert!(file["is_complete"] == true && ran.out.is_empty(), "{ran:?}");
        assert_eq!(ran.status, Some(i32::from(file["has_passed"] != true)), "{ran:?}");
        Self { ran, text, file }
    }

    /// Each as its name and its devices.
    pub fn parts(&self) -> Vec<String> {
        let name = |part: &Value| format!("{}{}", part["part"], part["devices"]).replace('"', "");
        self.file["parts"].as_array().unwrap().iter().map(name).collect()
    }

    pub fn part(&self, name: &str) -> &Value {
        self.file["parts"].as_array().unwrap().iter().find(|part| part["part"] == name).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, part: &str, words: &str) {
        assert!(self.part(part)["failures"].to_string().contains(words), "{:#}", self.part(part));
        assert!(self.ran.err.contains(words) && self.file["has_passed"] == false, "{:?}", self.ran);
    }
}

fn self_test(more: &[&str]) -> Machine {
    Machine::new(&[&["self-test", CASES], more].concat())
}

fn working(settings: &str) -> String {
    format!("driver={};{settings}", real_driver().display())
}

#[test]
fn a_working_device_gets_figures_and_counts_in_a_file_that_names_nobody() {
    let mut machine = self_test(&[]).showing(&working("device=Card of Wilhelmina at lab7"));
    // A loader that is named and missing would fail the doctor's part.
    machine.command.env_remove("RUR_LEVEL_ZERO_LIBRARY").env("ONEAPI_DEVICE_SELECTOR", "opencl:*");
    let machine = machine.set("USER", "wilhelmina").set("HOSTNAME", "lab7.example.org");
    let folder = machine.root.path().display().to_string();
    let tested = Tested::on(machine.set("SECRET", "hunter2"));
    let Tested { text, ran, .. } = &tested;
    assert!(
        text.starts_with("{\n  \"rur_self_test_format\": 1,") && ran.status == Some(0),
        "{ran:?}"
    );
    let parts = ["doctor[]", "ls[opencl:0]", "benchmark[opencl:0]", "conformance[opencl:0]"];
    assert_eq!(tested.parts(), parts);
    let rows = tested.part("benchmark")["result"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["value"].as_f64() > Some(0.0)).count(), 7);
    assert!(
        tested.part("conformance")["result"]["devices"][0]["counts"]["pass"].as_u64() > Some(0)
    );

    let device = &tested.part("ls")["result"]["devices"][0];
    assert_eq!(device["queries"]["UR_DEVICE_INFO_NAME"], "Card of <user> at <host>");
    let drivers_folder = real_driver().parent().unwrap().display().to_string();
    for private in ["Wilhelmina", "lab7", "hunter2", "uuid\"", "_UUID", &folder, &drivers_folder] {
        assert!(!text.contains(private), "{private} is in {text}");
    }
}

#[test]
fn a_device_that_computes_nothing_gets_no_figure() {
    let tested = Tested::on(self_test(&[]).showing(""));
    tested.assert_fails("doctor", "a small kernel fails on opencl:0");
    tested.assert_fails("benchmark", "kernel: result 0 of");
    let rows = tested.part("benchmark")["result"].as_array().unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["value"])), [&json!(null); 7]);
}

#[test]
fn a_driver_that_does_not_start_leaves_the_doctors_part() {
    for (fault, words) in [("crash=load", "Segmentation fault"), ("hang=load", "hangs")] {
        let tested = Tested::on(self_test(&["--time-limit=1"]).showing(fault));
        tested.assert_fails("doctor", words);
        assert_eq!(tested.parts(), ["doctor[]"]);
    }
}

#[test]
fn after_a_crash_in_the_benchmark_the_suite_still_runs() {
    let tested = Tested::on(self_test(&[]).showing(&working("crash=clEnqueueNDRangeKernel#3")));
    tested.assert_fails("benchmark", "Segmentation fault");
    assert_eq!(tested.part("conformance")["failures"], json!([]));
}

#[test]
fn a_device_that_hangs_is_spared_the_suite() {
    let machine = self_test(&["--time-limit=2"]).showing("hang=clEnqueueNDRangeKernel");
    let tested = Tested::on(machine);
    tested.assert_fails("benchmark", "it hangs (no end in 2 s)");
    assert_eq!(tested.parts(), ["doctor[]", "ls[opencl:0]", "benchmark[opencl:0]"]);
}

#[test]
fn a_failed_case_is_named_with_its_cause() {
    let machine = Machine::new(&["self-test", "--cases=a_sampler_knows_its_modes"]);
    let tested = Tested::on(machine.showing(&working("fail=clCreateSampler")));
    tested.assert_fails("conformance", "OUT_OF_RESOURCES");
    assert_eq!(tested.part("benchmark")["failures"], json!([]));
}

#[test]
fn it_replaces_only_its_own_file_and_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("report");
    let run = |more: &[&str]| self_test(&[&["-o", file.to_str().unwrap()], more].concat()).run();
    assert_eq!(run(&[]).status, Some(1), "there is no device");
    let refused = run(&[]);
    assert!(refused.status == Some(125) && refused.err.contains("--overwrite"), "{refused:?}");
    assert_eq!(run(&["--overwrite"]).status, Some(1));
    std::fs::write(&file, "thesis").unwrap();
    assert_eq!(run(&["--overwrite"]).status, Some(125));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "thesis");
}

#[test]
fn a_pipe_gets_one_document() {
    let ran = self_test(&["-o", "/dev/stdout"]).run();
    assert_eq!(
        ran.json()["parts"][0]["failures"].as_array().unwrap().last().unwrap(),
        "no device is usable"
    );
}
