//! Output for people: drivers' and users' text stays text, and a closed pipe is no error.

use anyhow::{Context, Result};
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use ur_api::text::{acts, line};

/// Standard output as the process got it.
fn output() -> Result<&'static File> {
    static OUTPUT: OnceLock<File> = OnceLock::new();
    let copy =
        std::io::stdout().as_fd().try_clone_to_owned().context("cannot use standard output")?;
    Ok(OUTPUT.get_or_init(|| copy.into()))
}

/// Keeps standard output for this module and the caller. What drivers print goes to standard error.
pub fn reserve_output() -> Result<&'static File> {
    let output = output()?;
    _ = rustix::stdio::dup2_stdout(std::io::stderr());
    Ok(output)
}

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

/// Text for standard output, or for standard error.
pub struct Page {
    text: String,
    is_for_errors: bool,
    has_colour: bool,
}

impl Page {
    pub fn new() -> Self {
        Self::with(false, output().is_ok_and(File::is_terminal))
    }

    pub fn on_standard_error() -> Self {
        Self::with(true, std::io::stderr().is_terminal())
    }

    fn with(is_for_errors: bool, is_terminal: bool) -> Self {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        let is_wanted = variable("NO_COLOR").is_empty() && variable("TERM") != "dumb";
        Self { text: String::new(), is_for_errors, has_colour: is_wanted && is_terminal }
    }

    pub fn styled(&mut self, style: Style, text: &str) -> &mut Self {
        self.text += &match self.has_colour {
            true => format!("\x1b[{}m{}\x1b[0m", style as u8, line(text)),
            false => line(text),
        };
        self
    }

    pub fn plain(&mut self, text: &str) -> &mut Self {
        self.text += &line(text);
        self
    }

    /// Adds `text`, and ends the line.
    pub fn line(&mut self, text: &str) -> &mut Self {
        self.plain(text).text.push('\n');
        self
    }

    pub fn print(&self) -> Result<()> {
        if self.is_for_errors {
            _ = std::io::stderr().write_all(self.text.as_bytes());
            return Ok(());
        }
        print(&self.text)
    }
}

pub fn print_json(document: &impl serde::Serialize) -> Result<()> {
    print(json_text(document)?)
}

pub fn json_text(document: &impl serde::Serialize) -> Result<String> {
    // serde escapes only the controls below the space, and a terminal obeys others too.
    let escaped =
        |c: char| if c > '~' && acts(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    Ok(serde_json::to_string_pretty(document)?.chars().map(escaped).collect::<String>() + "\n")
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    match output()?.write_all(text.as_ref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// A line on standard error, which may be closed too.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "rur: {}", line(text));
}
