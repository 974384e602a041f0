//! The report for programs. Later releases may add members, and change none within a version.

use crate::analysis::findings::{self, Finding, Place};
use crate::analysis::wall::Part;
use crate::summary::{Report, Summary};
use serde_json::{Map, Value, json};

const FORMAT_VERSION: u32 = 1;

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

fn finding(Finding { words, time, places, .. }: &Finding) -> Value {
    let place = |it: &Place| {
        let at = (!it.site.is_empty()).then_some(&it.site);
        json!({"seconds": seconds(it.time), "command": it.name, "at": at})
    };
    json!({
        "id": words.id,
        "title": words.title,
        "seconds": seconds(*time),
        "evidence": words.evidence,
        "places": Vec::from_iter(places.iter().map(place)),
        "advice": words.advice,
    })
}

impl Report {
    fn process(&self, index: usize, summary: &Summary) -> Value {
        let (process, memory) = (&summary.trace.process, &summary.trace.memory);
        let part = |(part, key, _): (Part, &str, _)| {
            (key.into(), seconds(summary.analysis.wall[part]).into())
        };
        json!({
            "name": process.name,
            "pid": process.id,
            "rank": process.rank,
            "seconds": seconds(summary.trace.length),
            "wall": Map::from_iter(Part::ALL.map(part)),
            "findings": Vec::from_iter(findings::of_process(summary).iter().map(finding)),
            "remarks": summary.remarks(),
            "peak_bytes_in_use": memory.in_use.peak,
            "peak_bytes_in_pool": memory.pool.peak,
            "seconds_waiting_for_others": seconds(self.job.waited[index]),
        })
    }

    pub fn json(&self) -> Value {
        let processes =
            self.summaries.iter().enumerate().map(|(index, it)| self.process(index, it));
        let straggler = self.straggler.as_ref().map(|it| {
            let mut straggler = finding(it);
            straggler["process"] = self.focus.into();
            straggler
        });
        json!({"format": FORMAT_VERSION, "processes": Vec::from_iter(processes), "straggler": straggler})
    }
}
