//! Reads both variables into terms.

#![deny(unsafe_code)]

use super::matcher::{BACKENDS, Selection, TYPES, Term, Variable};
use std::ffi::OsStr;
use ur_api::{Result, ensure, error};

const MAX_BYTES: usize = 64 << 10;

/// Roots, sub-devices, and theirs.
const MAX_LEVELS: usize = 3;

/// What is wrong with a term, and the nearest spelling that is right.
struct Mistake {
    what: String,
    nearest: String,
}

impl Selection {
    /// The selector wins over the filter. `None` if both are empty.
    pub fn from_values(selector: &OsStr, filter: &OsStr) -> Result<Option<Self>> {
        let Some(mut selection) = parse(Variable::Selector, selector)? else {
            return parse(Variable::Filter, filter);
        };
        if !matches!(parse(Variable::Filter, filter), Ok(None)) {
            let (winner, loser) = (Variable::Selector.name(), Variable::Filter.name());
            selection
                .warnings
                .push(format!("{winner} and {loser} are both set; {loser} is ignored"));
        }
        Ok(Some(selection))
    }

    /// A selector in its strictest spelling.
    pub fn normal_form(&self) -> String {
        self.terms.iter().map(Term::to_string).collect::<Vec<_>>().join(";")
    }
}

fn parse(variable: Variable, value: &OsStr) -> Result<Option<Selection>> {
    let (name, size) = (variable.name(), value.len());
    ensure!(
        size <= MAX_BYTES,
        INVALID_VALUE,
        "{name} has {size} bytes, and the limit is {MAX_BYTES}"
    );
    let value = value.to_string_lossy();
    let separator = if variable == Variable::Selector { ';' } else { ',' };
    let mut selection = Selection { variable, terms: Vec::new(), warnings: Vec::new() };
    for written in value.split(separator).map(str::trim).filter(|term| !term.is_empty()) {
        let text = written.to_ascii_lowercase();
        let added = match variable {
            Variable::Selector => add_selector(&mut selection.terms, &text),
            Variable::Filter => add_filter(&mut selection, &text),
        };
        added.map_err(|Mistake { what, nearest }| {
            error!(INVALID_VALUE, "{name}: {written:?} {what}; did you mean {nearest:?}?")
        })?;
    }
    if selection.terms.first().is_some_and(|first| first.discards) {
        selection.terms.insert(0, Term::every_root());
    }
    Ok(Some(selection).filter(|it| !it.terms.is_empty() || !it.warnings.is_empty()))
}

fn find<T: Copy>(names: &[(&str, T)], word: &str) -> Option<T> {
    names.iter().find(|known| known.0 == word).map(|known| known.1)
}

fn number(word: &str) -> Option<u32> {
    // The largest is left free for `Selection::may_match`.
    word.parse().ok().filter(|number| *number < u32::MAX && !word.starts_with('+'))
}

fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    let word: String = word.chars().take(32).collect();
    let likeness = |name: &&str| (strsim::jaro_winkler(&word, name) * 1e6) as i64;
    names.min_by_key(|name| -likeness(name)).unwrap_or("*")
}

/// The parts that a term which is wrong most likely means, in whatever order it has them.
#[derive(Default)]
struct Guess<'a> {
    backend: Option<&'a str>,
    kind: Option<&'a str>,
    path: Option<String>,
}

impl Guess<'_> {
    fn of(text: &str) -> Self {
        let mut guess = Self::default();
        let is_separator = |next: char| !next.is_alphanumeric() && !"_-.*".contains(next);
        for word in text.split(is_separator).filter(|word| !matches!(*word, "" | "*")) {
            let levels: Vec<_> = word.split('.').take(MAX_LEVELS).collect();
            if word.contains(char::is_alphabetic) {
                let names = BACKENDS.iter().map(|it| it.0).chain(TYPES.iter().map(|it| it.0));
                let name = nearest(levels[0], names);
                let slot =
                    if find(&TYPES, name).is_some() { &mut guess.kind } else { &mut guess.backend };
                slot.get_or_insert(name);
            }
            if levels.len() > 1 || !word.contains(char::is_alphabetic) {
                // Below a star there can be only stars, so a number there asks for a numbered parent.
                let last_number = levels.iter().rposition(|level| number(level).is_some());
                let level = |(index, level)| match Some(index) <= last_number {
                    true => number(level).unwrap_or(0).to_string(),
                    false => "*".to_owned(),
                };
                guess.path.get_or_insert(
                    levels.into_iter().enumerate().map(level).collect::<Vec<_>>().join("."),
                );
            }
        }
        guess
    }

    fn selector(&self) -> String {
        format!(
            "{}:{}",
            self.backend.unwrap_or("*"),
            self.path.as_deref().or(self.kind).unwrap_or("*")
        )
    }

    fn filter(&self) -> String {
        let root = self.path.as_deref().and_then(|path| path.split('.').next());
        let parts: Vec<_> = [self.backend, self.kind, root].into_iter().flatten().collect();
        if parts.is_empty() { "*".into() } else { parts.join(":") }
    }
}

fn add_selector(terms: &mut Vec<Term>, text: &str) -> Result<(), Mistake> {
    let (mark, rest) = text.strip_prefix('!').map_or(("", text), |rest| ("!", rest));
    let mistake = |what: &str, about: &str| Mistake {
        what: what.into(),
        nearest: format!("{mark}{}", Guess::of(about).selector()),
    };
    let (word, devices) =
        rest.split_once(':').ok_or_else(|| mistake("is not backend:device", rest))?;
    let backend = match word.trim() {
        "*" => None,
        "" => return Err(mistake("has no backend", rest)),
        word => Some(find(&BACKENDS, word).ok_or_else(|| mistake("has an unknown backend", rest))?),
    };
    let start = terms.len();
    let devices =
        Vec::from_iter(devices.strip_suffix(',').unwrap_or(devices).split(',').map(str::trim));
    let is_term = |device: &str| device.split_once(':').is_some_and(|it| is_backend(it.0));
    if devices[1..].iter().any(|device| device.is_empty() || is_term(device))
        || devices.len() > 1 && devices[0].is_empty()
    {
        return Err(misplaced_comma(text, devices.iter().any(|it| is_term(it))));
    }
    for device in devices.into_iter().filter(|device| !device.is_empty()) {
        let (kind, path) = match find(&TYPES, device) {
            Some(kind) => (Some(kind), vec![None]),
            None => {
                (None, path(device).map_err(|what| mistake(what, &format!("{word}:{device}")))?)
            }
        };
        terms.push(Term { discards: !mark.is_empty(), backend, kind, path });
    }
    if terms.len() == start {
        return Err(mistake("has no device", rest));
    }
    if mark.is_empty() && start > 0 && terms[start - 1].discards {
        terms.sort_by_key(|term| term.discards);
        let nearest = terms.iter().map(Term::to_string).collect::<Vec<_>>().join(";");
        return Err(Mistake { what: "follows a discard, and those come last".into(), nearest });
    }
    Ok(())
}

fn is_backend(word: &str) -> bool {
    let word = word.trim().trim_start_matches('!');
    word == "*" || find(&BACKENDS, word).is_some()
}

/// `text` has an empty place in its list of devices, or a comma before another term.
fn misplaced_comma(text: &str, has_terms: bool) -> Mistake {
    let mut mended = String::new();
    for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let separator = match part.split_once(':') {
            _ if mended.is_empty() => "",
            Some((word, _)) if is_backend(word) => ";",
            _ if mended.ends_with(':') => "",
            _ => ",",
        };
        mended += &format!("{separator}{part}");
    }
    // A term with a further mistake gets its own nearest spelling, and discards go last.
    let mend = |term: &str| {
        add_selector(&mut Vec::new(), term).map_or_else(|it| it.nearest, |()| term.into())
    };
    let mut terms = Vec::from_iter(mended.split(';').map(mend));
    terms.sort_by_key(|term| term.starts_with('!'));
    let what = if has_terms {
        "has a comma where a semicolon must end a term"
    } else {
        "has no device beside a comma"
    };
    Mistake { what: what.into(), nearest: terms.join(";") }
}

fn path(device: &str) -> Result<Vec<Option<u32>>, &'static str> {
    let mut path = Vec::new();
    for level in device.split('.').map(str::trim) {
        path.push(match number(level) {
            _ if path.len() == MAX_LEVELS => return Err("goes below sub-sub-devices"),
            _ if device.contains(':') => return Err("has more than a backend and a device"),
            Some(_) if path.last() == Some(&None) => return Err("has a number below a star"),
            Some(number) => Some(number),
            None if level == "*" => None,
            None if find(&TYPES, level).is_some() => return Err("has a type in a path of numbers"),
            None => return Err("has an unknown device"),
        });
    }
    Ok(path)
}

fn add_filter(selection: &mut Selection, text: &str) -> Result<(), Mistake> {
    let mistake = |what: &str| Mistake { what: what.into(), nearest: Guess::of(text).filter() };
    let (mut term, mut is_host) = (Term::every_root(), false);
    // A word fills the first slot that it can, of backend, type and number, and none before it.
    let mut next_slot = 0;
    for word in text.strip_suffix(':').unwrap_or(text).split(':').map(str::trim) {
        let slot = if let Some(backend) = find(&BACKENDS, word) {
            term.backend = Some(backend);
            0
        } else if let Some(kind) = find(&TYPES, word) {
            term.kind = Some(kind);
            1
        } else if let Some(number) = number(word) {
            term.path = vec![Some(number)];
            2
        } else if word == "host" {
            is_host = true;
            next_slot.min(1)
        } else if matches!(word, "" | "*") {
            next_slot.min(2)
        } else if path(word).is_ok() {
            return Err(mistake("names a sub-device, which takes ONEAPI_DEVICE_SELECTOR"));
        } else {
            return Err(mistake("has a part that is no backend, type or number"));
        };
        if slot < next_slot {
            return Err(mistake("is not in the order backend:type:number"));
        }
        next_slot = slot + 1;
    }
    match is_host {
        true => {
            selection.warnings = vec!["SYCL_DEVICE_FILTER: SYCL no longer has a host device".into()]
        }
        false => selection.terms.push(term),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn suggestion(variable: Variable, value: &str) -> Option<String> {
        let error = parse(variable, value.as_ref()).err()?;
        Some(error.message().rsplit('"').nth(1).unwrap().to_owned())
    }

    #[test]
    fn a_mistake_gets_the_nearest_spelling() {
        for (value, expected) in [
            ("opencl:cpu:1", "opencl:1"),
            ("opencl", "opencl:*"),
            ("opencl:", "opencl:*"),
            (":cpu", "*:cpu"),
            ("gpu", "*:gpu"),
            ("*:0,,2", "*:0,2"),
            ("*:0,,", "*:0"),
            ("opencl:,0", "opencl:0"),
            ("opencl:cpu,level_zero:gpu", "opencl:cpu;level_zero:gpu"),
            ("opencl:0,1, !level_zero:0, *:gpuu", "opencl:0,1;*:gpu;!level_zero:0"),
            ("opencl:gpuu", "opencl:gpu"),
            ("!level-zero:0", "!level_zero:0"),
            ("[opencl:0]", "opencl:0"),
            ("opencl:gpu.0", "opencl:0.0"),
            ("opencl:*.1", "opencl:0.1"),
            ("level_zero:0.1.2.3", "level_zero:0.1.2"),
            ("!opencl:0;opencl:*", "opencl:*;!opencl:0"),
        ] {
            assert_eq!(suggestion(Variable::Selector, value).as_deref(), Some(expected), "{value}");
        }
        for (value, expected) in [
            ("gpu:opencl", "opencl:gpu"),
            ("opncl:1", "opencl:1"),
            ("level_zero:0.1", "level_zero:0"),
        ] {
            assert_eq!(suggestion(Variable::Filter, value).as_deref(), Some(expected), "{value}");
        }
    }

    #[test]
    fn a_value_of_separators_is_unset_and_a_huge_one_is_refused() {
        assert_eq!(Selection::from_values(" ;\r".as_ref(), ",".as_ref()).unwrap(), None);
        let huge = "opencl:0;".repeat(MAX_BYTES / 9 + 1);
        assert!(
            parse(Variable::Selector, huge.as_ref())
                .unwrap_err()
                .message()
                .contains("limit is 65536")
        );
    }

    proptest! {
        #[test]
        fn any_text_parses_or_gets_a_suggestion_that_does(
            value in "(opencl|level_zero|gpu|cpu|host|4294967295|[0-9*:;,.!é +_-]|[a-z]{1,3}){0,9}",
        ) {
            for variable in [Variable::Selector, Variable::Filter] {
                if let Some(nearest) = suggestion(variable, &value) {
                    prop_assert_eq!(suggestion(variable, &nearest), None, "{}", nearest);
                }
            }
        }
    }
}
