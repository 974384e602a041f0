//! Reads `.icd` files. ICD loaders take every byte but a last line feed as the library's name.

use super::report::{Cause, Finding, quoted};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Twice the longest path, as UTF-16 would have it.
const MAX_BYTES: usize = 8192;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Icd {
    /// The library that its author meant.
    pub library: Option<PathBuf>,
    /// Why loaders will not find that.
    pub flaw: Option<Finding>,
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect::<BTreeSet<_>>().into_iter()
}

/// The `.icd` files of a folder, by name.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    entries(folder).filter(|file| is_named_icd(file)).collect()
}

/// Files that were meant as `.icd` files, and that loaders skip for their names.
pub fn misnamed(folder: &Path) -> impl Iterator<Item = Finding> {
    entries(folder).filter(|file| !is_named_icd(file)).filter_map(|file| {
        let has_ending = |path: &Path, ending| {
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending))
        };
        let meant = if has_ending(&file, "txt") { file.with_extension("") } else { file.clone() };
        let message =
            format!("{} is skipped, because its name does not end in .icd", file.display());
        let fix = format!("mv -i {} {}", quoted(&file), quoted(meant.with_extension("icd")));
        has_ending(&meant, "icd").then(|| Cause::BadIcdFile.found(message, fix))
    })
}

pub fn is_named_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

pub fn read(file: &Path) -> Icd {
    let flawed = |what: &str, fix: String| {
        Some(Cause::BadIcdFile.found(format!("{} {what}", file.display()), fix))
    };
    let useless = |what: &str| {
        let fix = "Make it a readable file with one line, the driver's path, or delete it.";
        Icd { library: None, flaw: flawed(what, fix.into()) }
    };
    let bytes = match content(file) {
        Ok(bytes) if bytes.len() > MAX_BYTES => {
            return useless(&format!("is over the limit of {MAX_BYTES} bytes"));
        }
        Ok(bytes) => bytes,
        Err(error) => return useless(&format!("cannot be read: {error}")),
    };
    let (name, flaws) = clean(&bytes);
    if name.is_empty() {
        return useless("names no library");
    }
    if name.iter().any(u8::is_ascii_control) {
        return useless("is not text");
    }
    let library = PathBuf::from(OsString::from_vec(name));
    let what = format!("has {}, which loaders take as part of the name", flaws.join(" and "));
    let fix = format!("printf '%s\\n' {} > {}", quoted(&library), quoted(file));
    Icd { flaw: flawed(&what, fix).filter(|_| !flaws.is_empty()), library: Some(library) }
}

fn content(file: &Path) -> std::io::Result<Vec<u8>> {
    // Opening a pipe would block.
    if !std::fs::metadata(file)?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The name that was meant, and what else is there.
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
