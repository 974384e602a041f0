//! Text of programs and drivers, made safe to show: it must not drive a terminal.

#![deny(unsafe_code)]

/// Whether it would move the cursor, break the line or reorder it, or is no character for XML.
pub fn acts(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2066}'..='\u{2069}');
    c.is_control() || reorders || matches!(c, '\u{2028}'..='\u{202e}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with what [`acts`] spelt out.
pub fn line(text: &str) -> String {
    spelt_out(text, &[])
}

/// As [`line()`], but line ends and tabs stay.
pub fn lines(text: &str) -> String {
    spelt_out(text, &['\n', '\t'])
}

fn spelt_out(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match acts(c) && !kept.contains(&c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_act_is_spelt_out() {
        assert_eq!(line("é \"a\\b\"\x1b[2J\u{202e}\n"), r#"é "a\b"\u{1b}[2J\u{202e}\n"#);
        assert_eq!(lines("a\n\tb\r"), "a\n\tb\\r");
    }
}
