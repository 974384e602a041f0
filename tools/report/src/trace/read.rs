//! Cuts a trace into events, whatever its spacing and wherever it ends.

use super::event::Event;
use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;
use std::ffi::CStr;
use std::io::{BufRead, ErrorKind};

const NEWEST_VERSION: u64 = 1;
const MAX_EVENT_BYTES: usize = 1 << 20;
const NO_TRACE: &str = "it is no trace of rur's";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    #[default]
    Exited,
    Running,
    CutShort,
}

/// Follows the nesting of JSON, byte by byte.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Whether `byte` belongs to an event: an object in a list in the outermost object.
    #[inline]
    fn step(&mut self, byte: u8) -> bool {
        let before = self.depth;
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            b'\\' if self.in_string => self.is_escaped = true,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        before.max(self.depth) > 2
    }
}

pub fn events(mut input: impl BufRead, mut take: impl FnMut(&Event)) -> Result<Ending> {
    let (mut nesting, mut event, mut frame) = (Nesting::default(), Vec::new(), Vec::new());
    let (mut count, mut is_closed, mut is_bare) = (0u64, false, false);
    'file: loop {
        let block = match input.fill_buf() {
            // A compressed file that is cut short.
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => &[],
            block => block?,
        };
        // After a power failure a file may end in zeros.
        let text = CStr::from_bytes_until_nul(block).map_or(block, CStr::to_bytes);
        let mut rest = text;
        while let Some((&byte, after)) = rest.split_first() {
            if (byte, nesting.depth) == (b'{', 2)
                && count > 0
                && !is_closed
                && !nesting.in_string
                && let Some((event, after)) = whole_event(rest)
            {
                take(&event);
                (count, rest) = (count + 1, after);
                continue;
            }
            rest = after;
            // A bare list of events is read as if the outermost object were around it.
            if (byte, nesting.depth, count) == (b'[', 0, 0) && !nesting.in_string {
                (nesting.depth, is_bare) = (1, true);
            }
            let is_of_event = nesting.step(byte);
            // A running program moves the closing brackets on, so what follows those may begin
            // anywhere in an event.
            is_closed |= count > 0 && nesting.depth < 2;
            if is_closed && is_bare {
                return Ok(Ending::Exited);
            } else if is_closed && (is_of_event || frame.len() > MAX_EVENT_BYTES / 2) {
                return Ok(Ending::Running);
            } else if is_closed && nesting.depth == 0 {
                break 'file;
            } else if is_of_event {
                event.push(byte);
                ensure!(
                    event.len() <= MAX_EVENT_BYTES,
                    "event {} is over the limit of {MAX_EVENT_BYTES} bytes",
                    count + 1
                );
                if nesting.depth == 2 {
                    count += 1;
                    parse(&event, count, &mut take)?;
                    event.clear();
                }
            } else if !byte.is_ascii_whitespace() && byte != b',' {
                frame.push(byte);
            }
        }
        ensure!(frame.len() <= MAX_EVENT_BYTES, NO_TRACE);
        let (length, has_zero) = (text.len(), text.len() < block.len());
        if length == 0 || has_zero {
            ensure!(count > 0 || !has_zero, NO_TRACE);
            break;
        }
        input.consume(length);
    }
    const OPENING: &[u8] = br#"{"traceEvents":["#;
    if count == 0 {
        ensure!(!frame.is_empty(), "it is empty: no process called Unified Runtime on rur");
        ensure!(OPENING.starts_with(&frame), NO_TRACE);
        bail!("it is cut short before its first event");
    }
    const EXITED: &[u8] = br#""exited":true"#;
    Ok(match nesting.depth {
        0 if frame.windows(EXITED.len()).any(|text| text == EXITED) => Ending::Exited,
        0 => Ending::Running,
        _ => Ending::CutShort,
    })
}

/// The quick way, for an event that lies whole and sound in `text`. Also gives what follows it.
fn whole_event(text: &[u8]) -> Option<(Event<'_>, &[u8])> {
    let limited = &text[..text.len().min(MAX_EVENT_BYTES)];
    let mut events = serde_json::Deserializer::from_slice(limited).into_iter();
    Some((events.next()?.ok()?, &text[events.byte_offset()..]))
}

fn parse(bytes: &[u8], number: u64, take: &mut impl FnMut(&Event)) -> Result<()> {
    let text =
        std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
    let event = serde_json::from_str::<Event>(&text);
    if number == 1 {
        let header = event.as_ref().ok().filter(|it| it.name == "rur_trace").context(NO_TRACE)?;
        ensure!(
            header.args.version <= NEWEST_VERSION,
            "its format has version {}, and this rur reads up to {NEWEST_VERSION}",
            header.args.version
        );
    }
    take(&event.with_context(|| format!("event {number} is damaged"))?);
    Ok(())
}
