//! The report for a terminal.

use super::tables::{Row, Table};
use crate::analysis::findings::Finding;
use crate::summary::Report;
use crate::units::time;
use ur_api::kernel_name::abridged;

const ROWS: usize = 20;
const NAME_CHARS: usize = 100;
const WIDTH: usize = 100;

impl Report {
    /// Blocks of lines, with an empty line between them.
    pub fn text(&self) -> String {
        let (mut blocks, summary) = (Vec::new(), self.focused());
        if self.is_of_job() {
            blocks.push(opening(self.job_headline(), self.job_remarks()));
            blocks.extend(self.straggler.iter().map(|it| finding("!", it)));
            blocks.push(table(self.process_table()));
        }
        blocks.push(opening(summary.headline(), self.process_remarks()));
        blocks.extend(self.findings.is_empty().then(|| vec![summary.no_finding()]));
        blocks.extend(
            (1..).zip(&self.findings).map(|(number, it)| finding(&format!("{number}."), it)),
        );
        blocks.extend([summary.wall_table()].into_iter().chain(summary.tables(ROWS)).map(table));
        Vec::from_iter(blocks.iter().map(|lines| lines.join("\n"))).join("\n\n") + "\n"
    }
}

fn opening(headline: String, remarks: Vec<String>) -> Vec<String> {
    [headline].into_iter().chain(remarks.iter().flat_map(|remark| wrapped("", remark))).collect()
}

fn wrapped(indent: &str, text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => {
                *line += &format!(" {word}")
            }
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines
}

fn finding(mark: &str, finding: &Finding) -> Vec<String> {
    let mut lines = vec![format!("{mark:<2} {}: {}", finding.words.title, finding.cost())];
    lines.extend(wrapped("   ", &finding.words.evidence));
    for place in &finding.places {
        let name = abridged(&place.name, NAME_CHARS);
        lines.push(format!("   {:>9} {} {name}", time(place.time), place.relation));
        let details = place.details();
        lines.extend((!details.is_empty()).then(|| format!("{:13}({details})", "")));
    }
    lines.extend(wrapped("   ", &format!("What to do: {}", finding.words.advice)));
    lines
}

fn table(Table { title, headings, rows }: Table) -> Vec<String> {
    let cells = headings.into_iter().map(String::from).collect();
    let mut all = vec![Row { cells, name: "Name".into(), share: 0.0, is_drawn: false }];
    all.extend(rows);
    let width = |column: usize| all.iter().map(|row| row.cells[column].chars().count()).max();
    let widths = Vec::from_iter((0..all[0].cells.len()).flat_map(width));
    let line = |row: &Row| {
        let cells = row.cells.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{}  {}", cells.collect::<String>(), abridged(&row.name, NAME_CHARS))
    };
    [title.to_owned()].into_iter().chain(all.iter().map(line)).collect()
}
