//! The data from which the page's script draws the timeline.

use super::picture::{Row, RowId};
use crate::summary::{Report, Summary};
use crate::trace::memory::Curve;
use crate::trace::span::Activity;
use serde_json::{Value, json};
use std::collections::HashMap;
use ur_api::kernel_name::shortened;
use ur_api::text::line;

pub const NAME_CHARS: usize = 1000;
/// Once the names have so many bytes, further ones are cut shorter, and then left out.
const NAME_BYTES: usize = 1 << 20;
const SHORT_NAME_CHARS: usize = 100;

/// The style sheet has a colour for each class.
pub const CLASSES: [(&str, &str); 8] = [
    ("kernels", "kernel"),
    ("transfers", "copy or fill"),
    ("commands", "other command"),
    ("compiling", "compiling"),
    ("allocating", "allocating"),
    ("submitting", "submitting"),
    ("waiting", "waiting"),
    ("other_calls", "other call"),
];

fn class(activity: Activity) -> usize {
    match activity {
        Activity::Kernel => 0,
        Activity::Transfer => 1,
        Activity::Command | Activity::HostTask => 2,
        Activity::Build => 3,
        Activity::Allocate => 4,
        Activity::Launch | Activity::Submit => 5,
        Activity::Wait => 6,
        Activity::Setup | Activity::Call => 7,
    }
}

/// Those of all processes, each once.
#[derive(Default)]
struct Names<'a> {
    positions: HashMap<&'a str, usize>,
    shown: Vec<String>,
    bytes: usize,
}

impl<'a> Names<'a> {
    fn position(&mut self, name: &'a str) -> usize {
        let name = match self.bytes > 2 * NAME_BYTES && !self.positions.contains_key(name) {
            true => "(further names)",
            false => name,
        };
        *self.positions.entry(name).or_insert_with(|| {
            let limit = if self.bytes > NAME_BYTES { SHORT_NAME_CHARS } else { NAME_CHARS };
            let shown = shortened(&line(name), limit);
            self.bytes += shown.len();
            self.shown.push(shown);
            self.shown.len() - 1
        })
    }
}

/// Each slice is eight numbers: its start after the one before, its length, class, name, place,
/// count and queue, and then its size if it is one span, or else its busy time.
fn row<'a>(summary: &'a Summary, id: RowId, row: &Row, names: &mut Names<'a>) -> Value {
    let (mut numbers, mut before) = (Vec::new(), 0);
    for slice in &row.slices {
        let span = &slice.span;
        let [name, site] =
            [span.name, span.site].map(|id| names.position(summary.trace.names.text(id)));
        let queue = if span.activity.is_call() { 0 } else { span.owner.into() };
        let last = if slice.count == 1 { span.size } else { slice.busy };
        numbers.extend([span.start - std::mem::replace(&mut before, span.start), span.length()]);
        numbers.extend([
            class(span.activity) as u64,
            name as u64,
            site as u64,
            slice.count,
            queue,
            last,
        ]);
    }
    json!({"label": row.label, "isDevice": matches!(id, RowId::Device(..)), "slices": numbers})
}

fn curve(curve: &Curve) -> Value {
    json!({"width": 1u64 << curve.shift, "columns": curve.columns, "last": curve.last, "peak": curve.peak})
}

impl Report {
    /// JSON that may stand inside a script element.
    pub(super) fn timeline_data(&self) -> String {
        let mut names = Names::default();
        let processes = self.summaries.iter().zip(&self.job.starts).map(|(summary, start)| {
            let used = summary.picture.rows.iter().filter(|(_, row)| !row.slices.is_empty());
            let rows = Vec::from_iter(used.map(|(id, it)| row(summary, *id, it, &mut names)));
            json!({
                "label": summary.label(),
                "start": start,
                "length": summary.trace.length,
                "rows": rows,
                "inUse": curve(&summary.trace.memory.in_use),
                "pool": curve(&summary.trace.memory.pool),
            })
        });
        let (processes, classes) = (Vec::from_iter(processes), CLASSES.map(|class| class.0));
        let data = json!({"length": self.job.length, "classes": classes, "processes": processes, "names": names.shown});
        data.to_string().replace('<', "\\u003c")
    }
}
