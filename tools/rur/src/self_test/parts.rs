//! Runs each part of the self-test as a command of `rur`, and judges what it gives.

use super::benchmark::{MEASURES, Row};
use crate::child::{self, Captured};
use anyhow::{Context, Result};
use rur::core::select::{REWRITTEN, Variable};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, Instant};

/// The doctor and the suite limit each question and case themselves. This ends a run in which most
/// of them hang: it is so many time limits, for each device.
const LIMITS_PER_LONG_PART: u32 = 30;
const KEPT_BYTES: u64 = 32 << 10;

#[derive(Serialize)]
pub struct Part {
    pub part: &'static str,
    /// Their labels.
    pub devices: Vec<String>,
    /// Empty if it has passed.
    pub failures: Vec<String>,
    pub has_hung: bool,
    seconds: u64,
    result: Value,
    /// The end of what the command and its drivers printed, if it has failed.
    printed: Vec<String>,
    /// For the terminal.
    #[serde(skip)]
    pub summary: Vec<String>,
}

pub struct Runner {
    pub limit: Duration,
}

impl Runner {
    /// Also returns the labels of each backend's devices that no selector hides.
    pub fn doctor(&self, root: &Path) -> Result<(Part, Vec<Vec<String>>)> {
        let seconds = self.limit.as_secs().to_string();
        let arguments = ["doctor", "--json", "--time-limit", &seconds, "--root"].map(OsStr::new);
        let arguments = [&arguments[..], &[root.as_os_str()]].concat();
        let mut labels = Vec::new();
        let limit = self.limit * LIMITS_PER_LONG_PART;
        let part = attempt("doctor", &[], &arguments, limit, |part, output| {
            part.result = serde_json::from_str(output).ok()?;
            let backends = items(&part.result["backends"]);
            let findings =
                backends.iter().chain([&part.result]).flat_map(|it| items(&it["findings"]));
            let problems = findings.filter(|finding| finding["is_problem"] == true);
            part.failures.extend(problems.map(|finding| text(&finding["message"])));
            if part.result["usable_devices"] == 0 {
                part.failures.push("no device is usable".into());
            }
            for backend in backends {
                let shown = items(&backend["devices"]).iter();
                let shown = Vec::from_iter(shown.filter(|it| it["hidden_by_selector"] == false));
                labels.push(shown.iter().map(|device| text(&device["label"])).collect());
                let describe =
                    |it: &&Value| [text(&it["label"]), text(&it["description"])].join(" ");
                part.summary.extend(shown.iter().map(describe));
            }
            Some(())
        })?;
        Ok((part, labels))
    }

    pub fn listing(&self, labels: &[String]) -> Result<Part> {
        let arguments = ["ls", "--json", "--in-process"].map(OsStr::new);
        attempt("ls", labels, &arguments, self.limit, |part, output| {
            part.result = serde_json::from_str(output).ok()?;
            let (found, wanted) = (items(&part.result["devices"]).len(), labels.len());
            part.failures.extend((found != wanted).then(|| format!("{found} of {wanted} devices")));
            Some(())
        })
    }

    pub fn benchmark(&self, label: &str) -> Result<Part> {
        let arguments = [OsStr::new("time-device")];
        attempt("benchmark", &[label.into()], &arguments, self.limit, |part, output| {
            let rows = output.lines().filter_map(|line| serde_json::from_str(line).ok());
            let rows: Vec<Row> = rows.collect();
            for Row { measure, unit, value, failure } in &rows {
                part.summary
                    .extend(value.map(|value| format!("{measure:<20}{value:>10.2} {unit}")));
                part.failures.extend(failure.as_ref().map(|why| format!("{measure}: {why}")));
            }
            part.result = json!(rows);
            (rows.len() == MEASURES.len()).then_some(())
        })
    }

    /// The devices go together, since some cases are about two.
    pub fn conformance(&self, labels: &[String], cases: Option<&str>) -> Result<Part> {
        let file = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        let seconds = self.limit.as_secs().to_string();
        let arguments = ["conformance", "--time-limit", &seconds, "--json"].map(OsStr::new);
        let mut arguments = [&arguments[..], &[file.path().as_os_str(), "--".as_ref()]].concat();
        arguments.extend(cases.map(OsStr::new));
        let limit = self.limit * LIMITS_PER_LONG_PART * labels.len() as u32;
        attempt("conformance", labels, &arguments, limit, |part, _| {
            let report: Value = serde_json::from_slice(&std::fs::read(&file).ok()?).ok()?;
            let devices = items(&report["devices"]).iter().zip(labels);
            let devices = Vec::from_iter(devices.map(|(it, label)| condense(part, label, it)));
            let is_whole = devices.len() == labels.len();
            part.result = json!({ "only_cases": cases, "devices": devices });
            is_whole.then_some(())
        })
    }
}

/// Counts a device's cases by outcome, and keeps those that say something about it.
fn condense(part: &mut Part, label: &str, device: &Value) -> Value {
    let (mut counts, mut kept) = (BTreeMap::<String, u32>::new(), Vec::new());
    for case in items(&device["cases"]) {
        let [name, outcome, detail] = ["name", "outcome", "detail"].map(|key| text(&case[key]));
        if outcome == "fail" {
            part.failures.push(format!("{name} on {label}: {detail}"));
        }
        if !["pass", "skipped"].contains(&outcome.as_str()) {
            kept.push(json!({ "case": name, "outcome": outcome, "detail": detail }));
        }
        *counts.entry(outcome).or_default() += 1;
    }
    let listed = Vec::from_iter(counts.iter().map(|(outcome, count)| format!("{outcome} {count}")));
    part.summary.push(format!("{label}: {}", listed.join(", ").replace('_', " ")));
    json!({ "label": label, "counts": counts, "cases": kept })
}

/// Runs `rur` on the devices of `labels`, or with none on the user's selection. `judge` reads its
/// standard output, and gives `None` if the answer is not whole.
fn attempt(
    name: &'static str,
    labels: &[String],
    arguments: &[&OsStr],
    limit: Duration,
    judge: impl FnOnce(&mut Part, &str) -> Option<()>,
) -> Result<Part> {
    let mut command = child::command()?;
    if !labels.is_empty() {
        command.env(Variable::Selector.name(), labels.join(";"));
        command.env_remove(Variable::Filter.name()).env_remove(REWRITTEN);
    }
    // The parts are to reach the driver's compiler, and to leave the user's cache alone.
    command.args(arguments).env(rur_adapter_common::cache::VARIABLE, "off");
    let started = Instant::now();
    let Captured { status, mut output, mut errors } = child::capture(&mut command, limit)?;
    let mut part = Part {
        part: name,
        devices: labels.into(),
        failures: Vec::new(),
        has_hung: status.is_none(),
        seconds: started.elapsed().as_secs(),
        result: Value::Null,
        printed: Vec::new(),
        summary: Vec::new(),
    };
    let is_whole = judge(&mut part, &child::tail(&mut output, u64::MAX)).is_some();
    let mut printed = child::tail(&mut errors, KEPT_BYTES);
    // The status 1 only repeats a failure that is known.
    let is_explained = |code| code == Some(0) || (code == Some(1) && !part.failures.is_empty());
    match status {
        Some(status) if is_whole && is_explained(status.code()) => {}
        Some(status) => {
            let words = printed.trim_end().lines().last().map(|line| format!(": {line}"));
            let ending = child::ending(status);
            part.failures
                .push(format!("the process ended ({ending}){}", words.unwrap_or_default()));
        }
        None => part.failures.push(format!("it hangs (no end in {} s)", limit.as_secs())),
    }
    if !is_whole && part.result.is_null() {
        // The suite names each case that fails as it goes.
        printed = child::tail(&mut output, KEPT_BYTES) + &printed;
    }
    if !part.failures.is_empty() {
        part.printed = printed.lines().map(String::from).collect();
    }
    Ok(part)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
