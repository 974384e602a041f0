//! Files that a user names for rur to write. A slip on the command line must not cost a file, so
//! rur replaces only what is empty or of the kind that it is about to write.

#![deny(unsafe_code)]

use std::fs::File;
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

/// Enough to tell the kinds apart.
const HEAD_BYTES: u64 = 512;

/// A kind of file that rur writes.
pub struct FileKind {
    /// As in `a trace of rur's`.
    pub name: &'static str,
    /// How every such file starts.
    pub start: &'static str,
    /// What follows soon after, where other programs' files start in the same way.
    pub marker: &'static str,
}

pub const TRACE: FileKind =
    FileKind { name: "a trace of rur's", start: "{\"traceEvents\":[", marker: "\"rur_trace\"" };

impl FileKind {
    fn matches(&self, head: &str) -> bool {
        head.strip_prefix(self.start).is_some_and(|rest| rest.contains(self.marker))
    }

    /// Fails with [`ErrorKind::AlreadyExists`] if `path` holds anything but a file of this kind.
    pub fn check_replaceable(&self, path: &Path) -> Result<()> {
        let head = head(path)?;
        match head.is_empty() || self.matches(&head) {
            true => Ok(()),
            false => Err(refusal(&format!("is not {}", self.name))),
        }
    }

    /// Tells early whether [`Self::write`] would refuse `path`.
    pub fn check_writable(&self, path: &Path) -> Result<()> {
        standard_stream(path).map_or_else(|| self.check_replaceable(path), |_| Ok(()))
    }

    pub fn write(&self, path: &Path, text: &str) -> Result<()> {
        match standard_stream(path) {
            Some(mut stream) => stream.write_all(text.as_bytes()),
            None => self.check_replaceable(path).and_then(|()| std::fs::write(path, text)),
        }
    }
}

/// Opens a log to add lines to. It may be shared with any other text, but lines would damage a
/// binary file or a trace.
pub fn open_log(path: &Path) -> Result<File> {
    // Reading fails for a log that may only be written.
    let head = match head(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => String::new(),
        head => head?,
    };
    // Rotation that truncates a log can leave zeros at its start.
    if TRACE.matches(&head) || head.trim_start_matches('\0').contains('\0') {
        return Err(refusal("is not a text log"));
    }
    File::options().create(true).append(true).open(path)
}

fn refusal(reason: &str) -> Error {
    Error::new(
        ErrorKind::AlreadyExists,
        format!("the file {reason}, and rur will not overwrite it"),
    )
}

/// The start of what is stored at `path`. A terminal, a pipe and a missing file store nothing.
fn head(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    match path.metadata() {
        Ok(facts) if facts.file_type().is_block_device() => return Err(refusal("is a disk")),
        Ok(facts) if facts.is_file() && facts.len() > 0 => {
            File::open(path)?.take(HEAD_BYTES).read_to_end(&mut bytes)?;
        }
        _ => {}
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Standard output or error, if it is redirected to the file that `path` leads to. Opening
/// `/dev/stdout` would start that file again, over what the stream has written.
fn standard_stream(path: &Path) -> Option<File> {
    let wanted = path.metadata().ok().filter(|facts| facts.is_file())?;
    let (stdout, stderr) = (std::io::stdout(), std::io::stderr());
    let streams =
        [stdout.as_fd(), stderr.as_fd()].map(|it| it.try_clone_to_owned().map(File::from));
    streams.into_iter().flatten().find(|stream| {
        stream.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (wanted.dev(), wanted.ino()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    const OURS: &str = "{\"traceEvents\":[\n{\"name\":\"rur_trace\"}]}";

    #[test]
    fn only_a_missing_file_an_empty_one_or_one_of_the_same_kind_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("file");
        TRACE.write(path, OURS).unwrap();
        TRACE.write(path, "").unwrap();
        TRACE.write(path, OURS).unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), OURS);
        TRACE.write("/dev/null".as_ref(), OURS).unwrap();

        for other in ["\x7fELF\0", "{\"traceEvents\":[]}", "print('\"rur_trace\"')", "\n"] {
            fs::write(path, other).unwrap();
            assert_eq!(TRACE.write(path, OURS).unwrap_err().kind(), ErrorKind::AlreadyExists);
            assert_eq!(fs::read_to_string(path).unwrap(), other);
        }
    }

    #[test]
    fn a_log_is_added_to_text_but_not_to_a_program_or_a_trace() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (before, added) in
            [("a line\n", "!"), ("\0\0a line\n", "!"), ("\x7fELF\0", ""), (OURS, "")]
        {
            fs::write(&file, before).unwrap();
            let written = open_log(file.path()).and_then(|mut log| log.write_all(b"!"));
            assert_eq!(written.is_err(), added.is_empty());
            assert_eq!(fs::read_to_string(&file).unwrap(), format!("{before}{added}"));
        }
    }
}
