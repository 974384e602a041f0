//! The report as one page that fetches nothing. Only the timeline needs its script.

use super::tables::{Row, Table};
use super::timeline::{CLASSES, NAME_CHARS};
use crate::analysis::findings::{Finding, Place};
use crate::analysis::wall::Part;
use crate::summary::{Report, Summary};
use crate::units::{percent, share, time};
use ur_api::kernel_name::{abridged, shortened};

const ROWS: usize = 50;
const SHOWN_CHARS: usize = 100;
/// The script's files share one scope.
const SCRIPT: [&str; 4] = [
    include_str!("page/model.js"),
    include_str!("page/draw.js"),
    include_str!("page/find.js"),
    include_str!("page/controls.js"),
];

/// How every page starts, by which an earlier page is told from another file.
pub const PAGE_START: &str = "<!doctype html>\n<html lang=en><meta charset=utf-8>\
    <meta name=viewport content=\"width=device-width\">\
    <meta http-equiv=Content-Security-Policy \
    content=\"default-src 'none'; style-src 'unsafe-inline'";

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// What stands between backquotes is code.
fn prose(text: &str) -> String {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => escaped(part),
        _ => format!("<code>{}</code>", escaped(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

fn remarks(all: Vec<String>) -> String {
    all.iter().map(|text| format!("<p class=remark>{}</p>", escaped(text))).collect()
}

/// A name that leads to its slices on the timeline.
fn finder(name: &str) -> String {
    let (whole, shown) = (shortened(name, NAME_CHARS), abridged(name, SHOWN_CHARS));
    format!("<button class=find title=\"{}\">{}</button>", escaped(&whole), escaped(&shown))
}

impl Report {
    pub fn html(&self) -> String {
        let (summary, timeline) = (self.focused(), self.timeline());
        let (headline, remarks) = (escaped(&summary.headline()), remarks(self.process_remarks()));
        let (findings, wall) = (self.finding_list(), wall(summary));
        let (title, top) = match self.is_of_job() {
            true => {
                let (job, rest) = (self.job_part(), format!("<h2 class=process>{headline}</h2>"));
                (self.job_headline(), format!("{job}{timeline}{rest}{remarks}{findings}"))
            }
            false => (headline, format!("{remarks}{findings}{timeline}")),
        };
        let tables: String = summary.tables(ROWS).map(table).collect();
        let (style, data, script) =
            (include_str!("page/page.css"), self.timeline_data(), SCRIPT.concat());
        format!(
            "{PAGE_START}; script-src 'unsafe-inline'\"><title>{title}</title><style>{style}</style>\n\
             <main><h1>{title}</h1>{top}{wall}{tables}</main>\n\
             <script id=data type=application/json>{data}</script>\n\
             <script>\"use strict\";\n{script}</script></html>\n"
        )
    }

    fn job_part(&self) -> String {
        let straggler: String = self.straggler.iter().map(|it| finding(it, None)).collect();
        let (remarks, processes) = (remarks(self.job_remarks()), table(self.process_table()));
        format!("{remarks}<ol class=findings>{straggler}</ol>{processes}")
    }

    fn finding_list(&self) -> String {
        if self.findings.is_empty() {
            return format!("<p class=healthy>{}</p>", self.focused().no_finding());
        }
        let start = Some(self.job.starts[self.focus]);
        let items: String = self.findings.iter().map(|it| finding(it, start)).collect();
        format!("<ol class=findings>{items}</ol>")
    }

    fn timeline(&self) -> String {
        let key = |(class, name)| format!("<span><b class={class}></b>{name}</span>");
        let coarsest = self.summaries.iter().map(|it| it.picture.resolution).max();
        let detail = coarsest.filter(|it| *it > 0).map_or(String::new(), |resolution| {
            format!(
                "To keep this page small, neighbours within {} are one slice, which is as high as it \
                 is busy. Perfetto shows the trace in full.",
                time(resolution)
            )
        });
        let markup = include_str!("page/timeline.html");
        markup.replace("{legend}", &CLASSES.map(key).concat()).replace("{detail}", &detail)
    }
}

/// `start` is that of its process on the timeline, if it has an example to show there.
fn finding(finding: &Finding, start: Option<u64>) -> String {
    let place = |it: &Place| {
        let (cost, name, details) = (time(it.time), finder(&it.name), escaped(&it.details()));
        format!("<li><span>{cost} {}</span>{name}<i>{details}</i>", it.relation)
    };
    let show = start.map_or(String::new(), |start| {
        let (from, to) = (start + finding.example.start, start + finding.example.end);
        format!("<button class=show data-from={from} data-to={to}>Show on the timeline</button>")
    });
    let (words, share) = (&finding.words, share(finding.time, finding.out_of) * 100.0);
    let (title, evidence, advice) =
        (escaped(&words.title), escaped(&words.evidence), prose(&words.advice));
    let (cost, places) = (time(finding.time), finding.places.iter().map(place).collect::<String>());
    format!(
        "<li><div class=cost style=\"--share:{share:.0}%\"><strong>{share:.0}%</strong>{cost}</div>\
         <div><header><h2>{title}</h2>{show}</header><p>{evidence}</p><ul>{places}</ul>\
         <p><b>What to do:</b> {advice}</p></div>\n"
    )
}

/// The table, under a bar of the same parts in the timeline's colours.
fn wall(summary: &Summary) -> String {
    let (wall, length) = (&summary.analysis.wall, summary.trace.length);
    let parts = Part::ALL.into_iter().filter(|(part, ..)| wall[*part] > 0);
    let segment = |(part, class, _): (Part, _, _)| {
        let (name, width) = (summary.name_of(part), percent(share(wall[part], length)));
        format!("<b class={class} style=\"width:{width}\" title=\"{name}: {width}\"></b>")
    };
    let bar = format!(
        "<div class=bar aria-hidden=true>{}</div>",
        parts.clone().map(segment).collect::<String>()
    );
    let row = |((_, class, _), row): ((Part, &str, &str), Row)| {
        format!("<tr><td>{}<td><b class={class}></b>{}\n", row.cells.join("<td>"), row.name)
    };
    let rows: String = parts.zip(summary.wall_table().rows).map(row).collect();
    format!(
        "<h2>Wall time</h2>{bar}<table class=wall><tr><th>Share<th>Time<th>Name\n{rows}</table>\n"
    )
}

fn table(Table { title, headings, rows }: Table) -> String {
    let headings: String = headings.iter().map(|heading| format!("<th>{heading}")).collect();
    let rows = rows.iter().map(|row| {
        let name = if row.is_drawn { finder(&row.name) } else { escaped(&row.name) };
        let (cells, share) = (row.cells.join("<td>"), row.share * 100.0);
        format!("<tr><td style=\"--share:{share:.0}%\">{cells}<td>{name}\n")
    });
    format!("<h2>{title}</h2><table><tr>{headings}<th>Name\n{}</table>\n", rows.collect::<String>())
}
