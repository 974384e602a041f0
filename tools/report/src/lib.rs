//! Reads a trace in one pass and bounded memory, and shows it as text or as a page.

mod busy;
mod html;
mod picture;
mod read;
mod summary;
mod tables;

pub use summary::Summary;

/// Names are the program's: only what prints is kept, and the rest is escaped.
fn visible(text: &str) -> String {
    let show = |next: char| match next {
        '"' | '\'' | '\\' => next.to_string(),
        _ => next.escape_debug().to_string(),
    };
    text.chars().map(show).collect()
}
