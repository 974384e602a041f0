//! The text of an `.icd` file. ICD loaders take every byte but a last line feed as the library's name.

#![deny(unsafe_code)]

/// Twice the longest path, as UTF-16 would have it.
pub const MAX_BYTES: usize = 8192;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// The name that was meant, and what else is there. The error says what is wrong with the file.
pub fn parse(bytes: &[u8]) -> Result<(Vec<u8>, Vec<&'static str>), String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("is over the limit of {MAX_BYTES} bytes"));
    }
    match clean(bytes) {
        (name, _) if name.is_empty() => Err("names no library".into()),
        (name, _) if name.iter().any(u8::is_ascii_control) => Err("is not text".into()),
        parsed => Ok(parsed),
    }
}

fn clean(bytes: &[u8]) -> (Vec<u8>, Vec<&'static str>) {
    let mut flaws = Vec::new();
    let mut note = |is_there: bool, flaw| flaws.extend(is_there.then_some(flaw));
    let wide = from_utf16(bytes);
    note(wide.is_some(), "UTF-16 text with a byte order mark (BOM)");
    let text = wide.as_ref().map_or(bytes, String::as_bytes);
    note(text.starts_with(UTF8_MARK), "a byte order mark (BOM)");
    let text = text.strip_prefix(UTF8_MARK).unwrap_or(text);
    // A loader's string ends at a NUL.
    let text = match text.iter().position(|byte| *byte == 0) {
        Some(end) if text[end..].iter().all(|byte| b"\0\n".contains(byte)) => &text[..end],
        _ => text.strip_suffix(b"\n").unwrap_or(text),
    };
    note(text.contains(&b'\r'), "a carriage return (CRLF line ends)");
    note(text.contains(&b'\n'), "more than one line");
    let is_name = |line: &&[u8]| !matches!(trim(line), [] | [b'#', ..]);
    let line = text.split(|byte| b"\r\n".contains(byte)).find(is_name).unwrap_or_default();
    note(trim(line) != line, "stray spaces");
    let name = match trim(line) {
        [first @ (b'"' | b'\''), name @ .., last] if first == last => name,
        name => name,
    };
    note(name != trim(line), "quotation marks");
    (name.to_vec(), flaws)
}

/// Where it is UTF-8, also of the no-break spaces that come with text from a web page.
fn trim(line: &[u8]) -> &[u8] {
    str::from_utf8(line).map_or(line.trim_ascii(), |text| text.trim().as_bytes())
}

fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (mark, rest) = bytes.as_chunks::<2>().0.split_first()?;
    let unit = match mark {
        [0xff, 0xfe] => u16::from_le_bytes,
        [0xfe, 0xff] => u16::from_be_bytes,
        _ => return None,
    };
    String::from_utf16(&rest.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).ok()
}
