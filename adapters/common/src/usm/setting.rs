//! `RUR_USM_POOL`.

use std::sync::OnceLock;
use ur_api::{Result, ensure, error};

const VARIABLE: &str = "RUR_USM_POOL";

/// The bytes that may be kept, or `None` for the default.
pub fn chosen() -> Result<Option<u64>> {
    static SETTING: OnceLock<Result<Option<u64>>> = OnceLock::new();
    let read = || {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        // libsycl shows only the code of a failure.
        parse(&value.to_string_lossy()).inspect_err(|error| eprintln!("rur: {}", error.message()))
    };
    SETTING.get_or_init(read).clone()
}

pub fn parse(value: &str) -> Result<Option<u64>> {
    ensure!(value.len() <= 64, INVALID_VALUE, "{VARIABLE} is over the limit of 64 bytes");
    let word = value.trim().to_ascii_lowercase();
    let (digits, unit) = word.split_at(word.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match (digits, unit.trim_start()) {
        ("", "" | "on") => return Ok(None),
        ("", "off") | ("0", "") => return Ok(Some(0)),
        (_, "k" | "kb" | "kib") => Some(10),
        (_, "m" | "mb" | "mib") => Some(20),
        (_, "g" | "gb" | "gib") => Some(30),
        _ => None,
    };
    let bytes = shift.and_then(|shift| digits.parse::<u64>().ok()?.checked_mul(1 << shift));
    bytes.map(Some).ok_or_else(|| {
        error!(
            INVALID_VALUE,
            "{VARIABLE} is {value:?}; it takes on, off or a size, as in 512M or 2G"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_sizes_are_taken_in_any_case_and_with_spaces() {
        for (value, bytes) in [
            ("", None),
            (" On\r\n", None),
            ("OFF", Some(0)),
            ("0", Some(0)),
            ("64k", Some(64 << 10)),
            ("512 MiB", Some(512 << 20)),
            ("2GB ", Some(2 << 30)),
        ] {
            assert_eq!(parse(value).unwrap(), bytes, "{value:?}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_text_escaped() {
        // A bare 1 may mean "on" as well as a byte.
        for value in ["1", "no", "-1M", "1.5G", "G", "5 off", "99999999999999G", "\u{1b}[2J"] {
            let error = parse(value).unwrap_err();
            assert!(error.message().starts_with(&format!("RUR_USM_POOL is {value:?}")), "{error}");
        }
        assert!(parse(&" ".repeat(65)).unwrap_err().message().contains("64 bytes"));
    }
}
