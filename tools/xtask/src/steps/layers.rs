//! The step that runs the clients on both adapters under the layers, which must raise no false
//! alarm.

use super::level_zero_clients::B580;
use super::{Run, Suite, test};
use crate::clients;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::fs;

const TRUE_FINDINGS: &str = "true_findings.txt";

pub fn clients(run: &mut Run) -> Result<()> {
    let folder = run.workspace.scratch()?.join("layers");
    let log = folder.join("findings");
    _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder)?;
    fs::write(&log, "")?;
    run.variables = vec![
        ("RUR_LAYERS", "UR_LAYER_FULL_VALIDATION,UR_LAYER_TRACING".into()),
        ("RUR_TRACE", folder.join("trace.json").into()),
        ("RUR_VALIDATION", format!("no-default-suppressions,log={}", log.display()).into()),
    ];
    run.variables.extend(clients::kept_programs(run.workspace)?);
    let suites: [Suite; 4] = [test::dpctl, test::dpnp, |run| B580.dpctl(run), |run| B580.dpnp(run)];
    let passed = suites.map(|suite| suite(run));
    let (found, known) =
        (fs::read_to_string(&log)?, clients::folder(run.workspace).join(TRUE_FINDINGS));
    let known = fs::read_to_string(known)?;
    let new = unlisted(&found, &known);
    ensure!(new.is_empty(), "{log:?} has findings that are not in {TRUE_FINDINGS}: {new:?}");
    // The clients do make mistakes, so silence would mean that the layer was off.
    ensure!(!found.is_empty(), "the validation layer has found nothing at all");
    ensure!(fs::metadata(folder.join("trace.json"))?.len() > 0, "the trace is empty");
    passed.into_iter().collect()
}

/// Each as `[id] function`.
fn unlisted<'a>(log: &'a str, known: &str) -> BTreeSet<&'a str> {
    let heading = |line: &'a str| {
        let rest = line.strip_prefix("rur: error ").or(line.strip_prefix("rur: warning "))?;
        rest.split(':').next()
    };
    log.lines().filter_map(heading).filter(|it| !known.lines().any(|line| line == *it)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_is_known_only_by_its_id_and_its_function_together() {
        let log = "rur: error [leak] urQueueCreate: 1 queue\n    in urQueueCreate at a.cpp:1:1\n\
                   rur: error [leak] urKernelCreate: 1 kernel\nrur: warning [hazard] urQueueCreate: x";
        let new = unlisted(log, "# [leak] urKernelCreate\n[leak] urQueueCreate\n");
        assert_eq!(Vec::from_iter(new), ["[hazard] urQueueCreate", "[leak] urKernelCreate"]);
    }
}
