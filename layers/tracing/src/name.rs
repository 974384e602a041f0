//! The names of kernels and devices, each kept once.

#![deny(unsafe_code)]

use dashmap::DashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{LazyLock, OnceLock};
use ur_api::kernel_name::{MAX_BYTES, demangled};

/// Of a quoted string. With it, each event fits into a page of the trace file.
pub const MAX_JSON_BYTES: usize = 2400;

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
        self.json.get_or_init(|| quoted(&demangled(&self.raw)))
    }
}

pub fn text(raw: &[u8]) -> String {
    String::from_utf8_lossy(raw).into_owned()
}

/// As a JSON string. `serde_json` would bring its `PartialEq` impls to every user of `rur`, where
/// they break type inference.
///
/// A text that is too long ends with an ellipsis and a hash of the whole, so that it stays distinct.
pub fn quoted(text: &str) -> String {
    let escape = |next: char| match next {
        '"' | '\\' => format!("\\{next}"),
        _ if next.is_control() => format!("\\u{:04x}", u32::from(next)),
        _ => next.to_string(),
    };
    let whole = format!("\"{}\"", text.chars().map(escape).collect::<String>());
    if whole.len() <= MAX_JSON_BYTES {
        return whole;
    }
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
    let (mut cut, end) = (String::from('"'), format!("…{hash:016x}\""));
    for next in text.chars().map(escape) {
        if cut.len() + next.len() + end.len() > MAX_JSON_BYTES {
            break;
        }
        cut += &next;
    }
    cut + &end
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

    #[test]
    fn long_names_are_cut_between_two_characters_and_stay_distinct() {
        for (letter, escaped) in [("x", "x"), ("é", "é"), ("\"", "\\\""), ("\n", "\\u000a")] {
            let names = ["a", "b"].map(|last| quoted(&(letter.repeat(5000) + last)));
            assert_ne!(names[0], names[1]);
            let (kept, _) = names[0][1..].split_once('…').unwrap();
            assert_eq!(kept.replace(escaped, ""), "");
            assert!((MAX_JSON_BYTES - 6..=MAX_JSON_BYTES).contains(&names[0].len()));
        }
    }
}
