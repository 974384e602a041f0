//! The report's words and figures, which the terminal and the page share.

use crate::read::Ending;
use crate::summary::{Group, Groups, Summary};
use ur_api::text;

const TERMINAL_ROWS: usize = 20;
const TERMINAL_NAME_CHARS: usize = 100;

pub struct Table {
    pub title: &'static str,
    /// The name comes after these, since it can be long.
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub cells: Vec<String>,
    pub name: String,
    /// From 0 to 1.
    pub share: f64,
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals =
        if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn time(nanos: u64) -> String {
    scaled(nanos as f64, 1e3, &["ns", "µs", "ms", "s"])
}

pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

fn bandwidth(group: &Group) -> String {
    let units = ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"];
    match group.time {
        0 => "-".into(),
        nanos => scaled(group.bytes as f64 * 1e9 / nanos as f64, 1e3, &units),
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The first `limit` characters.
pub fn shortened(name: &str, limit: usize) -> String {
    name.char_indices().nth(limit).map_or(name.into(), |(cut, _)| format!("{}…", &name[..cut]))
}

type Extra = (&'static str, fn(&Group) -> String);

/// What does not fit in `limit` rows is summed up in one more.
fn table(title: &'static str, groups: &Groups, extras: &[Extra], limit: usize) -> Table {
    let mut shown = groups.sorted();
    let total: f64 = shown.iter().map(|(_, group)| group.time as f64).sum();
    let hidden = shown.split_off(if shown.len() > limit + 1 { limit } else { shown.len() });
    let rest = hidden.iter().fold(Group::default(), |sum, (_, next)| Group {
        count: sum.count + next.count,
        failed: sum.failed + next.failed,
        time: sum.time.saturating_add(next.time),
        longest: sum.longest.max(next.longest),
        bytes: sum.bytes.saturating_add(next.bytes),
    });
    let rest_name = format!("({} more)", hidden.len());
    shown.extend((rest.count > 0).then_some((&rest_name, &rest)));
    let row = |(name, group): (&String, &Group)| {
        let (share, mean) = (group.time as f64 / total.max(1.0), group.time / group.count);
        let mut cells = vec![percent(share), time(group.time), group.count.to_string()];
        cells.extend([time(mean), time(group.longest)]);
        cells.extend(extras.iter().map(|extra| extra.1(group)));
        Row { cells, name: text::line(name), share }
    };
    let headings = ["Share", "Total", "Count", "Mean", "Longest"].into_iter();
    let headings = headings.chain(extras.iter().map(|extra| extra.0)).collect();
    Table { title, headings, rows: shown.into_iter().map(row).collect() }
}

impl Summary {
    pub(crate) fn headline(&self) -> String {
        let (process, length) = (text::line(&self.process), time(self.length));
        format!("{process}: {length} traced, at most {} in use", size(self.peak_memory))
    }

    pub(crate) fn remarks(&self) -> Vec<String> {
        let ending = match self.ending {
            Ending::Exited => None,
            Ending::Running => Some("The trace ends before the program's exit."),
            Ending::CutShort => Some("The file is cut short; this is what it holds."),
        };
        let untimed = format!("Commands without device times, left out below: {}.", self.untimed);
        ending.map(String::from).into_iter().chain((self.untimed > 0).then_some(untimed)).collect()
    }

    fn device_table(&self) -> Table {
        let used = self.devices.iter().filter(|(_, device)| device.commands > 0);
        let rows = used.map(|(number, device)| {
            let (busy, window) = (device.busy.busy(), device.busy.window());
            let share = (window - busy) as f64 / window.max(1) as f64;
            let cells = vec![percent(share), time(busy), time(window), device.commands.to_string()];
            Row { cells, name: format!("{number}: {}", text::line(&device.name)), share }
        });
        let headings = vec!["Idle", "Busy", "First to last", "Commands"];
        Table { title: "Devices", headings, rows: rows.collect() }
    }

    /// Those that have rows.
    pub(crate) fn tables(&self, limit: usize) -> impl Iterator<Item = Table> {
        let moved: [Extra; 2] = [("Size", |it| size(it.bytes)), ("Bandwidth", bandwidth)];
        let all = [
            self.device_table(),
            table("Kernels", &self.kernels, &[], limit),
            table("Transfers", &self.transfers, &moved, limit),
            table("Other commands", &self.commands, &[], limit),
            table("Calls", &self.calls, &[("Failed", |it| it.failed.to_string())], limit),
        ];
        all.into_iter().filter(|table| !table.rows.is_empty())
    }

    pub fn text(&self) -> String {
        let mut lines = vec![self.headline()];
        lines.extend(self.remarks());
        for Table { title, headings, rows } in self.tables(TERMINAL_ROWS) {
            let headings = headings.into_iter().map(String::from).collect();
            let mut all = vec![Row { cells: headings, name: "Name".into(), share: 0.0 }];
            all.extend(rows);
            let width =
                |column: usize| all.iter().map(|row| row.cells[column].chars().count()).max();
            lines.push(format!("\n{title}"));
            for row in &all {
                let cells = row.cells.iter().enumerate().map(|(column, cell)| {
                    format!("  {cell:>0$}", width(column).unwrap_or_default())
                });
                let name = shortened(&row.name, TERMINAL_NAME_CHARS);
                lines.push(format!("{}  {name}", cells.collect::<String>()));
            }
        }
        lines.join("\n") + "\n"
    }
}
