//! The findings that the user does not want to hear of. `docs/validation.md` has the file's format.

#![deny(unsafe_code)]

use crate::finding::{Finding, Id, shown_name};
use crate::settings::OPTIONS;
use crate::site::Site;
use crate::{report, site};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

const MOST_BYTES: u64 = 1 << 20;
const DPCTL: &str = include_str!("../dpctl.suppressions");

/// Each pattern is in lower case. An empty one matches anything.
#[derive(Debug, Default, PartialEq)]
pub struct Rule {
    id: Option<Id>,
    kernel: String,
    library: String,
    function: String,
}

pub static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = Vec::new();
    // A rule about a library makes calls slower, so other programs are spared those for dpctl.
    if !OPTIONS.no_default_suppressions && site::is_python() {
        rules = Rule::parse(DPCTL, |_| {});
    }
    for path in &OPTIONS.suppressions {
        let complain =
            |what: &str| report::to_stderr(&format!("rur: the suppressions in {path:?}: {what}\n"));
        match read(path) {
            Ok(text) => rules.extend(Rule::parse(&text, complain)),
            Err(error) => complain(&error.to_string()),
        }
    }
    rules
});

fn read(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES
    {
        return Err(std::io::Error::other("the file is over its limit of 1 MiB, and is ignored"));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Whether `pattern` is in `text`. A `*` stands for any text.
fn contains(text: &str, pattern: &str) -> bool {
    let text = text.to_lowercase();
    pattern.split('*').try_fold(&text[..], |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

impl Rule {
    /// `complain` gets a message for each line that is wrong. The others hold.
    pub fn parse(text: &str, mut complain: impl FnMut(&str)) -> Vec<Self> {
        let mut rules = Vec::new();
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").to_lowercase();
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let line = Vec::from_iter(line.split('=').map(str::trim)).join("=");
            let words = shlex::split(&line.replace(char::is_whitespace, " "));
            let rule = match words.as_deref() {
                Some([]) => continue,
                Some([key, format]) if key == "format" && format == "1" => continue,
                Some([key, format]) if key == "format" => {
                    complain(&format!("the format is {format:?}, and this rur reads format 1"));
                    return Vec::new();
                }
                Some([id, conditions @ ..]) => Self::new(id, conditions),
                None => Err("a quote is not closed".into()),
            };
            match rule {
                Ok(rule) => rules.push(rule),
                Err(fault) => complain(&format!("line {number} is ignored: {fault}")),
            }
        }
        rules
    }

    fn new(id: &str, conditions: &[String]) -> Result<Self, String> {
        let mut rule =
            Self { id: Id::ALL.iter().copied().find(|it| it.name() == id), ..Self::default() };
        if rule.id.is_none() && id != "*" {
            return Err(format!("it must start with a finding's id or with *, not with {id:?}"));
        }
        for condition in conditions {
            let (place, pattern) = match condition.split_once('=') {
                Some(("kernel", pattern)) => (&mut rule.kernel, pattern),
                Some(("library", pattern)) => (&mut rule.library, pattern),
                Some(("function", pattern)) => (&mut rule.function, pattern),
                _ => {
                    return Err(format!(
                        "{condition:?} is none of kernel=, library= and function="
                    ));
                }
            };
            if pattern.is_empty() || !std::mem::replace(place, pattern.into()).is_empty() {
                return Err(format!("{condition:?} has no pattern, or comes twice"));
            }
        }
        Ok(rule)
    }

    pub fn names_library(&self) -> bool {
        !self.library.is_empty()
    }

    /// Whether it must know which library has called `function`.
    pub fn needs_library(&self, function: &str) -> bool {
        self.names_library() && contains(function, &self.function)
    }

    pub fn matches(&self, at: &Site, finding: &Finding) -> bool {
        self.id.is_none_or(|id| id == finding.id)
            && contains(at.function, &self.function)
            && (self.library.is_empty() || at.library.is_some_and(|it| contains(it, &self.library)))
            && (self.kernel.is_empty() || finding.kernels.iter().any(|it| self.names_kernel(it)))
    }

    fn names_kernel(&self, name: &str) -> bool {
        contains(name, &self.kernel) || contains(&shown_name(name), &self.kernel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> (Vec<Rule>, Vec<String>) {
        let mut complaints = Vec::new();
        (Rule::parse(text, |it| complaints.push(it.to_owned())), complaints)
    }

    #[test]
    fn case_spaces_and_line_ends_do_not_matter() {
        let clean = parse("format 1\nleak library=libx\n* kernel='sum<int, 2>'\n");
        assert_eq!((clean.0.len(), clean.1.len()), (2, 0));
        let untidy = "\u{feff}FORMAT\t1\r\n\r\n# Why\r LEAK\u{a0}Library = libX # it's old\r\n*  kernel=\"sum<int, 2>\"";
        assert_eq!(parse(untidy), clean);
    }

    #[test]
    fn a_wrong_line_is_named_and_suppresses_nothing_while_the_others_hold() {
        let (rules, complaints) =
            parse("leek\nleak kernal=a\nleak kernel=\nleak kernel=a kernel=b\n* kernel='a\nhazard");
        assert_eq!(rules, [Rule { id: Some(Id::Hazard), ..Rule::default() }]);
        assert_eq!(
            Vec::from_iter(complaints.iter().map(|it| &it[..6])),
            ["line 1", "line 2", "line 3", "line 4", "line 5"]
        );
        assert_eq!(parse("leak\nformat 2\nleak").0, []);
        assert!(read(Path::new("/dev/zero")).is_err_and(|it| it.to_string().contains("limit")));
    }

    #[test]
    fn a_pattern_matches_any_part_with_its_pieces_in_order() {
        assert!(["", "sum", "math*<int", "*"].iter().all(|it| contains("Math::Sum<int>", it)));
        assert!(!["sum*math", "float"].iter().any(|it| contains("Math::Sum<int>", it)));
    }

    #[test]
    fn the_shipped_rules_are_all_read() {
        let (rules, complaints) = parse(DPCTL);
        assert!(!rules.is_empty() && complaints.is_empty(), "{complaints:?}");
    }
}
