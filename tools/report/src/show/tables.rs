//! The report's tables, which the terminal and the page share.

use crate::analysis::wall::Part;
use crate::summary::{Report, Summary};
use crate::trace::memory::KINDS;
use crate::trace::sums::{Sum, Sums};
use crate::units::{bandwidth, percent, share, size, time};
use ur_api::text;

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
    /// Whether the name is that of slices on the timeline.
    pub is_drawn: bool,
}

type Extra = (&'static str, fn(&Sum) -> String);

impl Summary {
    pub(crate) fn wall_table(&self) -> Table {
        let wall = &self.analysis.wall;
        let row = |(part, ..): (Part, _, _)| {
            let share = share(wall[part], self.trace.length);
            Row {
                cells: vec![percent(share), time(wall[part])],
                name: self.name_of(part).into(),
                share,
                is_drawn: false,
            }
        };
        let rows = Part::ALL.into_iter().filter(|(part, ..)| wall[*part] > 0).map(row).collect();
        Table { title: "Wall time", headings: vec!["Share", "Time"], rows }
    }

    fn device_table(&self) -> Table {
        let rows = self.analysis.devices.iter().map(|(number, device)| {
            let (busy, window) = (device.busy, device.last - device.first);
            let share = share(window - busy, window);
            let cells = vec![percent(share), time(busy), time(window), device.commands.to_string()];
            let name = self.trace.devices.get(number).map_or("", |device| &device.name);
            Row { cells, name: format!("{number}: {}", text::line(name)), share, is_drawn: false }
        });
        let headings = vec!["Idle", "Busy", "First to last", "Commands"];
        Table { title: "Devices", headings, rows: rows.collect() }
    }

    fn memory_table(&self) -> Table {
        let memory = &self.trace.memory;
        let in_use = (0..KINDS.len()).map(|kind| {
            (memory.peaks[kind], memory.last[kind], format!("In use: {} memory", KINDS[kind]))
        });
        let pool =
            (memory.pool.peak, memory.pool.last, "Held by the USM pool, in use or kept".into());
        let most = memory.pool.peak.max(memory.in_use.peak);
        let rows =
            in_use.chain([pool]).filter(|(peak, ..)| *peak > 0).map(|(peak, last, name)| Row {
                cells: vec![size(peak), size(last)],
                name,
                share: share(peak, most),
                is_drawn: false,
            });
        Table { title: "Memory", headings: vec!["Peak", "At the end"], rows: rows.collect() }
    }

    /// What does not fit in `limit` rows is summed up in one more.
    fn sum_table(&self, title: &'static str, sums: &Sums, extras: &[Extra], limit: usize) -> Table {
        let mut shown = sums.sorted(&self.trace.names);
        let total: f64 = shown.iter().map(|(_, sum)| sum.time as f64).sum();
        let hidden = shown.split_off(if shown.len() > limit + 1 { limit } else { shown.len() });
        let (rest_name, mut rest) = (format!("({} more)", hidden.len()), Sum::default());
        hidden.iter().for_each(|(_, sum)| rest.add(sum));
        shown.extend((rest.count > 0).then_some((rest_name.as_str(), rest)));
        let row = |(name, sum): (&str, Sum)| {
            let (share, mean) = (sum.time as f64 / total.max(1.0), sum.time / sum.count);
            let mut cells = vec![percent(share), time(sum.time), sum.count.to_string()];
            cells.extend([time(mean), time(sum.longest)]);
            cells.extend(extras.iter().map(|extra| extra.1(&sum)));
            Row { cells, name: text::line(name), share, is_drawn: name != rest_name }
        };
        let headings = ["Share", "Total", "Count", "Mean", "Longest"].into_iter();
        let headings = headings.chain(extras.iter().map(|extra| extra.0)).collect();
        Table { title, headings, rows: shown.into_iter().map(row).collect() }
    }

    /// Those that follow the wall time, and have rows.
    pub(crate) fn tables(&self, limit: usize) -> impl Iterator<Item = Table> {
        let moved: [Extra; 2] =
            [("Size", |it| size(it.size)), ("Bandwidth", |it| bandwidth(it.size, it.time))];
        let trace = &self.trace;
        let all = [
            self.device_table(),
            self.sum_table("Kernels", &trace.kernels, &[], limit),
            self.sum_table("Transfers", &trace.transfers, &moved, limit),
            self.sum_table("Other commands", &trace.commands, &[], limit),
            self.memory_table(),
            self.sum_table("Calls", &trace.calls, &[("Failed", |it| it.failed.to_string())], limit),
        ];
        all.into_iter().filter(|table| !table.rows.is_empty())
    }
}

impl Report {
    pub(crate) fn process_table(&self) -> Table {
        let others = self.summaries.len().max(2) as u64 - 1;
        let rows = self.summaries.iter().enumerate().map(|(index, summary)| {
            let (wall, length) = (&summary.analysis.wall, summary.trace.length);
            let (device, outside) = (wall.on_device(), wall.outside());
            let (waited, waited_for) =
                (self.job.waited[index], self.job.waited_for[index] / others);
            let in_rur = length - device - outside;
            let times =
                [waited_for, waited, self.job.starts[index], length, device, in_rur, outside];
            let cells = times.map(|it| if it == 0 { "-".into() } else { time(it) }).to_vec();
            Row {
                cells,
                name: summary.label(),
                share: share(waited_for, self.job.length),
                is_drawn: false,
            }
        });
        let headings =
            vec!["Others wait", "It waits", "Start", "Wall time", "Device", "Runtime", "Outside"];
        Table { title: "Processes", headings, rows: rows.collect() }
    }
}
