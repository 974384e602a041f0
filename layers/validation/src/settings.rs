//! Which parts are on, and the options in `RUR_VALIDATION`.

#![deny(unsafe_code)]

use crate::report;
use crate::suppressions::{RULES, Rule};
use crate::sync::Link;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, atomic::Ordering::Relaxed};
use ur_api::layer::{Locator, Setup};
use ur_api::sys::Table;

/// In the order of [`Part`], and then the name for all of them.
pub const NAMES: [&str; 5] = [
    "UR_LAYER_PARAMETER_VALIDATION",
    "UR_LAYER_BOUNDS_CHECKING",
    "UR_LAYER_LIFETIME_VALIDATION",
    "UR_LAYER_LEAK_CHECKING",
    "UR_LAYER_FULL_VALIDATION",
];

#[derive(Clone, Copy)]
pub enum Part {
    Parameters,
    Bounds,
    Lifetimes,
    Leaks,
}

/// Those of one round, from the first init to the last teardown.
pub struct Settings {
    pub below: &'static Table,
    pub locator: Option<Locator>,
    pub backtraces: bool,
    /// Some suppression names a library.
    pub names_libraries: bool,
    pub checks_kernels: bool,
    /// Whether the quarantine takes anything.
    pub holds: AtomicBool,
    parts: [bool; 4],
}

static CURRENT: Link<Settings> = Link::none();

impl Settings {
    pub fn install(below: &'static Table, setup: &Setup) {
        let is_on = |index: usize| setup.enabled.contains(&NAMES[index]);
        let parts: [bool; 4] = std::array::from_fn(|part| is_on(part) || is_on(NAMES.len() - 1));
        let (locator, backtraces) = (setup.locator, OPTIONS.backtrace);
        let checks_kernels = parts[Part::Bounds as usize] && !OPTIONS.no_kernels;
        let names_libraries = RULES.iter().any(Rule::names_library);
        let settings = Self {
            below,
            locator,
            backtraces,
            names_libraries,
            checks_kernels,
            holds: false.into(),
            parts,
        };
        settings.holds.store(settings.has(Part::Lifetimes), Relaxed);
        // Other threads may still be reading the last round's.
        CURRENT.set(Some(Box::leak(Box::new(settings))));
    }

    #[inline(always)]
    pub fn current() -> &'static Self {
        CURRENT.get().expect("the table is handed out after its settings")
    }

    #[inline(always)]
    pub fn has(&self, part: Part) -> bool {
        self.parts[part as usize]
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub fail: bool,
    pub backtrace: bool,
    pub log: Option<PathBuf>,
    pub no_kernels: bool,
    pub unwritten: bool,
    pub suppressions: Vec<PathBuf>,
    pub no_default_suppressions: bool,
}

const MOST_OPTION_BYTES: usize = 64 << 10;

pub static OPTIONS: LazyLock<Options> = LazyLock::new(|| {
    Options::from_environment(|complaint| report::to_stderr(&format!("rur: {complaint}\n")))
});

impl Options {
    pub fn from_environment(complain: impl FnMut(&str)) -> Self {
        Self::parse(std::env::var_os("RUR_VALIDATION").unwrap_or_default().as_bytes(), complain)
    }

    /// `complain` gets a message for each thing that is wrong.
    pub fn parse(text: &[u8], mut complain: impl FnMut(&str)) -> Self {
        let mut options = Self::default();
        if text.len() > MOST_OPTION_BYTES {
            complain("RUR_VALIDATION is over its limit of 64 KiB, and is ignored");
            return options;
        }
        for option in text.split(|byte| b",;".contains(byte)) {
            let mut halves = option.splitn(2, |byte| *byte == b'=').map(<[u8]>::trim_ascii);
            let key = halves.next().unwrap_or_default().to_ascii_lowercase();
            match (&key[..], halves.next()) {
                (b"", None) => {}
                (b"fail", None) => options.fail = true,
                (b"backtrace", None) => options.backtrace = true,
                (b"no-kernels", None) => options.no_kernels = true,
                (b"unwritten", None) => options.unwritten = true,
                (b"no-default-suppressions", None) => options.no_default_suppressions = true,
                (b"suppress", Some(path @ [_, ..])) => {
                    options.suppressions.push(OsStr::from_bytes(path).into());
                }
                // The program may change its folder before the first finding.
                (b"log", Some(path @ [_, ..])) => {
                    options.log = std::path::absolute(OsStr::from_bytes(path)).ok();
                }
                _ => complain(&format!(
                    "RUR_VALIDATION has no option {:?}; there are fail, backtrace, log=FILE, \
                     suppress=FILE, no-default-suppressions, unwritten and no-kernels",
                    String::from_utf8_lossy(option.trim_ascii())
                )),
            }
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_spaces_do_not_matter_and_an_unknown_option_is_named() {
        let mut unknown = Vec::new();
        let text = b" FAIL ;; Log = /a b/C=d ,fial, log=,backtrace\n";
        let options =
            Options::parse(text, |it| unknown.extend(it.split('"').nth(1).map(str::to_owned)));
        let log = Some("/a b/C=d".into());
        assert_eq!(options, Options { fail: true, backtrace: true, log, ..Options::default() });
        assert_eq!(unknown, ["fial", "log="]);
    }

    #[test]
    fn options_over_the_limit_are_all_ignored_with_one_complaint() {
        let mut complaints = Vec::new();
        let options = Options::parse(&b"fail,".repeat(20_000), |it| complaints.push(it.to_owned()));
        assert_eq!((options, complaints.len()), (Options::default(), 1));
        assert!(complaints[0].contains("limit"));
    }
}
