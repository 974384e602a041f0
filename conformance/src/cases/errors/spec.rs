//! The spec's errors, and what `errors.toml` says of each.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use ur_api::reflect::Field;

const RELEASE: &str = "2026.1";

macro_rules! objects {
    ($($name:literal)*) => {
        &[$(include_str!(concat!("../../../../ur-api/spec/objects/", $name, ".toml"))),*]
    };
}

const OBJECTS: &[&str] = objects! {
    "command_buffer" "graph"
    "adapter" "bindless_images" "context" "device" "enqueue" "event" "experimental" "kernel" "loader"
    "memory" "platform" "program" "queue" "sampler" "usm" "virtual_memory"
};

/// The code for a handle that is not what its type says, and how such parameters' names begin.
const HANDLES: [(&str, &[&str]); 12] = [
    ("INVALID_GRAPH", &["hGraph"]),
    ("INVALID_COMMAND_BUFFER_EXP", &["hCommandBuffer"]),
    ("INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP", &["hCommand"]),
    ("INVALID_PLATFORM", &["hPlatform"]),
    ("INVALID_DEVICE", &["hDevice"]),
    ("INVALID_CONTEXT", &["hContext"]),
    ("INVALID_MEM_OBJECT", &["hMem", "hBuffer", "hImage", "hSrcMem", "hDstMem"]),
    ("INVALID_SAMPLER", &["hSampler"]),
    ("INVALID_PROGRAM", &["hProgram"]),
    ("INVALID_KERNEL", &["hKernel"]),
    ("INVALID_QUEUE", &["hQueue"]),
    ("INVALID_EVENT", &["hEvent"]),
];

#[derive(Deserialize)]
struct Function {
    errors: Vec<Error>,
}

#[derive(Debug, Deserialize)]
pub struct Error {
    pub code: String,
    pub when: Option<String>,
    /// How many conditions the header gives in words.
    #[serde(default)]
    pub in_words: usize,
    releases: Option<Vec<String>>,
}

impl Error {
    /// Whether the spec says what causes it. If not, only rur is held to it.
    pub fn has_cause(&self) -> bool {
        self.when.is_some() || self.in_words > 0
    }
}

/// Parses only that function's part, since each worker pays for it.
pub fn errors_of(function: &str) -> Vec<Error> {
    let is_of_release =
        |it: &Option<Vec<String>>| it.as_ref().is_none_or(|all| all.iter().any(|it| it == RELEASE));
    let heading = format!("name = \"{function}\"\n");
    let mut parts = OBJECTS.iter().flat_map(|file| file.split("[[functions]]\n"));
    let part = parts.find(|part| part.starts_with(&heading)).expect("the spec has the function");
    let Function { mut errors } = toml_edit::de::from_str(part).expect("the spec is TOML");
    errors.retain(|error| is_of_release(&error.releases));
    errors
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub rules: Vec<Rule>,
    pub conditions: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    when: Option<String>,
    codes: Vec<String>,
    of: Vec<String>,
    pub mistakes: Vec<String>,
    pub with_layers: Vec<String>,
    pub case: Option<String>,
    reason: Option<String>,
}

pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("../../../errors.toml")).expect("errors.toml is valid")
});

/// How to provoke `error` in `function`, or why not.
pub fn rule_for(function: &str, params: &[Field], error: &Error) -> Option<Rule> {
    let about = || {
        RULES.rules.iter().filter(|rule| match &error.when {
            Some(_) => rule.when == error.when,
            None => rule.codes.contains(&error.code),
        })
    };
    let implied = || {
        let mistakes = match &error.when {
            Some(when) => {
                RULES.conditions.get(when).cloned().or_else(|| Some(vec![mistake_in(when)?]))?
            }
            None => wrong_handles(params, &error.code),
        };
        (!mistakes.is_empty()).then(|| Rule { mistakes, ..Rule::default() })
    };
    let named = about().find(|rule| rule.of.iter().any(|it| it == function)).cloned();
    let general = || about().find(|rule| rule.of.is_empty()).cloned();
    match error.when {
        Some(_) => named.or_else(general).or_else(implied),
        None => named.or_else(implied).or_else(general),
    }
}

fn mistake_in(condition: &str) -> Option<String> {
    let words: Vec<_> = condition.split(' ').collect();
    match words[..] {
        ["NULL", "==", name] | [name, "==", "NULL" | "0"] => Some(format!("{name}=0")),
        [limit, "<" | "&", name] | ["NULL", "!=", _, "&&", limit, "<" | "&", name]
            if limit.starts_with("UR_") =>
        {
            Some(format!("{name}=unknown"))
        }
        _ => None,
    }
}

fn wrong_handles(params: &[Field], code: &str) -> Vec<String> {
    let prefixes = HANDLES.iter().find(|it| it.0 == code).map_or(&[][..], |it| it.1);
    let names = params.iter().map(Field::c_name);
    let names = names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    names.map(|name| format!("{name}=foreign")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::{api, unsupported};

    fn all() -> Vec<(&'static str, Error, Option<Rule>)> {
        let errors = unsupported::on_any_backend().flat_map(|function| {
            errors_of(function.name).into_iter().map(move |error| (function.name, error))
        });
        let ruled = |(name, error)| {
            let rule = rule_for(name, api::params_of(name), &error);
            (name, error, rule)
        };
        errors.map(ruled).collect()
    }

    #[test]
    fn every_error_of_a_supported_entry_point_is_provoked_or_has_a_reason() {
        let is_settled = |error: &Error, rule: &Rule| {
            rule.mistakes.len() + rule.with_layers.len() >= error.in_words.max(1)
                || rule.reason.is_some()
                || crate::cases::all().any(|case| Some(case.name()) == rule.case)
        };
        let mut open = all();
        open.retain(|(_, error, rule)| !rule.as_ref().is_some_and(|rule| is_settled(error, rule)));
        assert!(open.is_empty(), "errors.toml does not settle {open:#?}");
    }

    #[test]
    fn every_rule_and_condition_has_an_error() {
        let all = all();
        for rule in &RULES.rules {
            assert!(all.iter().any(|it| it.2.as_ref() == Some(rule)), "{rule:?}");
        }
        for when in RULES.conditions.keys() {
            assert!(all.iter().any(|it| it.1.when.as_ref() == Some(when)), "{when}");
        }
    }
}
