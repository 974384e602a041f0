//! `RUR_TRACE_CALLS`: which calls the log and the file show.

#![deny(unsafe_code)]

use crate::notice;
use std::sync::OnceLock;
use ur_api::sys::SIGNATURES;

const VARIABLE: &str = "RUR_TRACE_CALLS";
const MAX_BYTES: usize = 16 << 10;

/// In the order of `SIGNATURES`.
pub fn shown() -> &'static [bool] {
    static SHOWN: OnceLock<Vec<bool>> = OnceLock::new();
    SHOWN.get_or_init(|| {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        select(&value.to_string_lossy()).unwrap_or_else(|cause| {
            notice(&format!("{VARIABLE} is ignored: {cause}"));
            vec![true; SIGNATURES.len()]
        })
    })
}

pub fn select(list: &str) -> Result<Vec<bool>, String> {
    if list.len() > MAX_BYTES {
        return Err(format!("its {} bytes are over the limit of {MAX_BYTES}", list.len()));
    }
    let terms: Vec<_> = list.split([',', ';']).map(str::trim).filter(|it| !it.is_empty()).collect();
    let mut shown = vec![terms.first().is_none_or(|term| term.starts_with('-')); SIGNATURES.len()];
    for term in terms {
        let pattern = term.trim_start_matches('-').trim().to_ascii_lowercase();
        let mut hits = (SIGNATURES.iter().zip(&mut shown))
            .filter(|(function, _)| matches(&pattern, &function.c_name.to_ascii_lowercase()))
            .peekable();
        hits.peek().ok_or_else(|| format!("{term:?} matches no function of Unified Runtime"))?;
        hits.for_each(|(_, is_shown)| *is_shown = !term.starts_with('-'));
    }
    Ok(shown)
}

/// `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = name.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> Vec<&'static str> {
        let pairs = SIGNATURES.iter().zip(select(list).unwrap());
        pairs.filter(|pair| pair.1).map(|pair| pair.0.c_name).collect()
    }

    #[test]
    fn later_terms_win_whatever_their_case_and_spaces() {
        assert_eq!(names(" URQUEUEF* ; - *flush,\r\n"), ["urQueueFinish"]);
        assert_eq!(names("ur*Event*Wait"), ["urEnqueueEventsWait", "urEventWait"]);
        assert_eq!(names("-urEventWait").len(), names("").len() - 1);
    }

    #[test]
    fn a_term_that_matches_nothing_is_quoted() {
        assert!(select("urQueue").unwrap_err().contains("\"urQueue\" matches no function"));
        assert!(select(&",".repeat(MAX_BYTES + 1)).unwrap_err().contains("limit"));
    }
}
