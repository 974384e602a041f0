//! The report as one page, without scripts or anything to fetch.

use crate::picture::{Activity, COLUMNS, Column};
use crate::summary::Summary;
use crate::tables::{Table, shortened, size, time};
use ur_api::text;

const ROWS: usize = 50;
const NAME_CHARS: usize = 1000;
/// The busiest so many threads, and queues.
const SHOWN_TRACKS: [usize; 2] = [6, 10];
/// A track's height in its picture's units.
const HEIGHT: usize = 20;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Bars of the given heights, as a path in which a run of equal ones is one rectangle.
fn bars(heights: &[usize]) -> String {
    let mut left = 0;
    let run = |run: &[usize]| {
        let (from, width, height) = (left, run.len(), run[0]);
        left += width;
        (height > 0).then(|| format!("M{from} {HEIGHT}v-{height}h{width}v{height}z"))
    };
    heights.chunk_by(|first, second| first == second).filter_map(run).collect()
}

/// How every page starts, by which an earlier page is told from another file.
pub const PAGE_START: &str = "<!doctype html>\n<html lang=en><meta charset=utf-8>\
    <meta name=viewport content=\"width=device-width\">\
    <meta http-equiv=Content-Security-Policy \
    content=\"default-src 'none'; style-src 'unsafe-inline'\">";

impl Summary {
    pub fn html(&self) -> String {
        let headline = escaped(&self.headline());
        let remarks: String = self.remarks().iter().map(|text| format!("<p>{text}</p>")).collect();
        let (style, timeline) = (include_str!("page.css"), self.timeline());
        let tables: String = self.tables(ROWS).map(table).collect();
        format!(
            "{PAGE_START}<title>{headline}</title><style>{style}</style>\n\
             <h1>{headline}</h1>{remarks}\n{timeline}\n{tables}</html>\n"
        )
    }

    fn used_columns(&self) -> usize {
        ((self.length >> self.picture.shift) as usize + 1).min(COLUMNS)
    }

    fn row(&self, label: &str, paths: &str) -> String {
        let (label, width) = (escaped(&text::line(label)), self.used_columns());
        format!(
            "<span>{label}</span><svg viewBox=\"0 0 {width} {HEIGHT}\" preserveAspectRatio=none \
             role=img aria-label=\"{label}\">{paths}</svg>\n"
        )
    }

    /// Each column has the colour of its main activity, and is as high as it is busy.
    fn track(&self, label: &str, columns: &[Column]) -> String {
        let path = |(activity, _): &(Activity, &str)| {
            let class = *activity as usize;
            let height = |column: &Column| {
                let main = (0..column.len()).rev().max_by_key(|index| column[*index]);
                let busy = column.iter().map(|time| *time as f64).sum::<f64>();
                let quarters = (4.0 * busy / (1u64 << self.picture.shift) as f64).ceil() as usize;
                if main == Some(class) { quarters.min(4) * HEIGHT / 4 } else { 0 }
            };
            let heights: Vec<_> = columns[..self.used_columns()].iter().map(height).collect();
            let bars = bars(&heights);
            (!bars.is_empty()).then(|| format!("<path class=a{class} d=\"{bars}\"/>"))
        };
        self.row(label, &Activity::ALL.iter().filter_map(path).collect::<String>())
    }

    fn memory(&self) -> String {
        let height = |column| {
            let bytes = *self.picture.memory.get(column).unwrap_or(&self.picture.last_memory);
            (bytes as f64 / self.peak_memory as f64 * HEIGHT as f64).ceil() as usize
        };
        let bars = bars(&Vec::from_iter((0..self.used_columns()).map(height)));
        let label = format!("memory, up to {}", size(self.peak_memory));
        self.row(&label, &format!("<path class=memory d=\"{bars}\"/>"))
    }

    fn timeline(&self) -> String {
        let (mut rows, mut has_more) = (String::new(), self.picture.has_dropped_tracks);
        for (kind, tracks) in self.picture.tracks.iter().enumerate() {
            let mut shown = Vec::from_iter(tracks);
            shown.sort_by_cached_key(|(_, columns)| {
                std::cmp::Reverse(
                    columns.iter().flatten().map(|time| u128::from(*time)).sum::<u128>(),
                )
            });
            has_more |= shown.len() > SHOWN_TRACKS[kind];
            shown.truncate(SHOWN_TRACKS[kind]);
            shown.sort_by_key(|(id, _)| **id);
            for (id, columns) in shown {
                let name = self.tracks.get(id).map_or("", String::as_str);
                let label = if kind == 0 { format!("thread {id} {name}") } else { name.into() };
                rows += &self.track(&label, columns);
            }
        }
        if self.peak_memory > 0 {
            rows += &self.memory();
        }
        let end = (self.used_columns() as u64) << self.picture.shift;
        let ticks: String =
            (0..=4).map(|tick| format!("<i>{}</i>", time(end / 4 * tick))).collect();
        let key =
            |(activity, name): (Activity, _)| format!("<b class=a{}></b>{name}", activity as u8);
        let legend = Activity::ALL.map(key).concat();
        let more = if has_more { " Some tracks are left out." } else { "" };
        format!(
            "<h2>Timeline</h2><div class=timeline>{rows}<span></span><div class=axis>{ticks}</div>\
             </div><p class=legend>{legend}<br>A bar is as high as its moment was busy.{more}</p>"
        )
    }
}

fn table(Table { title, headings, rows }: Table) -> String {
    let headings: String = headings.iter().map(|heading| format!("<th>{heading}")).collect();
    let rows = rows.iter().map(|row| {
        let (name, share) = (escaped(&shortened(&row.name, NAME_CHARS)), row.share * 100.0);
        let cells = row.cells.join("<td>");
        format!("<tr><td style=\"--share:{share:.0}%\">{cells}<td tabindex=0>{name}\n")
    });
    format!("<h2>{title}</h2><table><tr>{headings}<th>Name\n{}</table>\n", rows.collect::<String>())
}
