//! The names of kernels and devices, each kept once.

#![deny(unsafe_code)]

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use dashmap::DashMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

/// Longer names are cut. Demangling can make a short name grow without bound.
const MAX_BYTES: usize = 16 << 10;
/// A byte takes at most six in JSON.
pub const MAX_JSON_BYTES: usize = 6 * MAX_BYTES + 2;
const MAX_NESTING: u32 = 512;

pub struct Name {
    raw: Box<[u8]>,
    json: OnceLock<String>,
}

impl Name {
    pub fn of(raw: &[u8]) -> &'static Self {
        static ALL: LazyLock<DashMap<Box<[u8]>, &Name>> = LazyLock::new(DashMap::new);
        let raw = &raw[..raw.len().min(MAX_BYTES)];
        if let Some(known) = ALL.get(raw) {
            return *known;
        }
        let new = || &*Box::leak(Box::new(Self { raw: raw.into(), json: OnceLock::new() }));
        *ALL.entry(raw.into()).or_insert_with(new)
    }

    /// Demangled and quoted.
    #[inline]
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| quoted(&demangled(&self.raw).unwrap_or_else(|| text(&self.raw))))
    }
}

pub fn text(raw: &[u8]) -> String {
    String::from_utf8_lossy(raw).into_owned()
}

/// As a JSON string. `serde_json` would bring its `PartialEq` impls to every user of `rur`, where
/// they break type inference.
pub fn quoted(text: &str) -> String {
    let escape = |next: char| match next {
        '"' | '\\' => format!("\\{next}"),
        _ if next.is_control() => format!("\\u{:04x}", u32::from(next)),
        _ => next.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        (self.0.len() + more.len() <= MAX_BYTES).then(|| self.0.push_str(more)).ok_or(fmt::Error)
    }
}

fn demangled(raw: &[u8]) -> Option<String> {
    // Without the prefix, a kernel named `f` would be read as the type `float`.
    raw.strip_prefix(b"_Z")?;
    let parsing = ParseOptions::default().recursion_limit(MAX_NESTING);
    let (symbol, mut out) = (Symbol::new_with_options(raw, &parsing).ok()?, Bounded(String::new()));
    let printing = DemangleOptions::default().recursion_limit(MAX_NESTING);
    symbol.structured_demangle(&mut out, &printing).ok()?;
    // SYCL names a kernel after a type.
    Some(out.0.trim_start_matches("typeinfo name for ").to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sycl_names_are_demangled_and_all_others_stay_text() {
        assert_eq!(Name::of(b"_ZTSN4math3addIiEE").json(), r#""math::add<int>""#);
        assert_eq!(Name::of(b"f").json(), r#""f""#);
        assert_eq!(Name::of(b"_Z\"\n\x1b\xff").json(), "\"_Z\\\"\\u000a\\u001b\u{fffd}\"");
    }
}
