//! The value of a `UR_LOG_*` variable: `level:debug;output:file,PATH`.

#![deny(unsafe_code)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use ur_api::sys::LoggerLevel;

const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub struct Settings {
    pub level: LoggerLevel,
    pub output: Output,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Stdout,
    Stderr,
    File(PathBuf),
}

/// The word before `separator`, in lower case, and what follows it.
fn split(text: &[u8], separator: u8) -> (String, &[u8]) {
    let mut parts = text.splitn(2, |byte| *byte == separator).map(<[u8]>::trim_ascii);
    let word = String::from_utf8_lossy(parts.next().unwrap_or_default()).to_ascii_lowercase();
    (word, parts.next().unwrap_or_default())
}

fn level(word: &str) -> Result<LoggerLevel, String> {
    Ok(match word {
        "debug" => LoggerLevel::DEBUG,
        "info" => LoggerLevel::INFO,
        "warning" | "warn" => LoggerLevel::WARN,
        "error" => LoggerLevel::ERROR,
        "quiet" => LoggerLevel::QUIET,
        _ => {
            return Err(format!(
                "{word:?} is none of the levels debug, info, warning, error and quiet"
            ));
        }
    })
}

impl Settings {
    pub fn parse(value: &OsStr) -> Result<Self, String> {
        if value.len() > MAX_BYTES {
            return Err(format!("its {} bytes are over the limit of {MAX_BYTES}", value.len()));
        }
        let mut settings = Self { level: LoggerLevel::QUIET, output: Output::Stderr };
        for part in value.as_bytes().split(|byte| *byte == b';') {
            let (key, rest) = split(part, b':');
            let (word, path) = split(rest, b',');
            match (&*key, &*word) {
                ("", "") => {}
                ("level", _) => settings.level = level(&word)?,
                // Every line is flushed, and names its call in place of a line of rur's source.
                ("flush", _) => drop(level(&word)?),
                ("fileline", _) => {}
                ("output", "stdout") => settings.output = Output::Stdout,
                ("output", "stderr") => settings.output = Output::Stderr,
                ("output", "file") if !path.is_empty() => {
                    settings.output = Output::File(OsStr::from_bytes(path).into())
                }
                ("output", _) => {
                    return Err(format!(
                        "the output {word:?} is none of stdout, stderr and file,PATH"
                    ));
                }
                _ => {
                    return Err(format!(
                        "{key:?} is none of the keys level, output, flush and fileline"
                    ));
                }
            }
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Settings, String> {
        Settings::parse(text.as_ref())
    }

    #[test]
    fn case_spaces_and_line_ends_make_no_difference_but_a_path_keeps_its_own() {
        let expected =
            Settings { level: LoggerLevel::WARN, output: Output::File("/A b,c:d".into()) };
        assert_eq!(
            parse(" Level : WARNING ; flush:error; OUTPUT: File, /A b,c:d;\r\n"),
            Ok(expected)
        );
        assert_eq!(parse("").unwrap().level, LoggerLevel::QUIET);
    }

    #[test]
    fn a_mistake_is_quoted() {
        assert!(parse("level:loud").unwrap_err().contains("\"loud\""));
        assert!(parse("debug").unwrap_err().contains("\"debug\" is none of the keys"));
        assert!(parse("output:file").unwrap_err().contains("file,PATH"));
        assert!(parse(&";".repeat(MAX_BYTES + 1)).unwrap_err().contains("limit"));
    }
}
