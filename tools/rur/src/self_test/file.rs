//! The file that the self-test writes.

use super::Report;
use super::anonymous::Anonymizer;
use crate::terminal;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use ur_api::output::FileKind;

const KIND: FileKind = FileKind {
    name: "a file of `rur self-test`",
    start: "{\n  \"rur_self_test_format\": ",
    marker: "",
};

pub struct ReportFile {
    file: File,
    path: PathBuf,
    /// Otherwise it is a pipe or a terminal, which takes only the last version.
    is_regular: bool,
    anonymizer: Anonymizer,
}

impl ReportFile {
    pub fn open(path: &Path, may_overwrite: bool) -> Result<Self> {
        let open = || {
            KIND.check_replaceable(path)?;
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            let facts = file.metadata()?;
            ensure!(
                may_overwrite || !facts.is_file() || facts.len() == 0,
                "it holds an earlier self-test; add --overwrite, or name another file with --output"
            );
            let anonymizer = Anonymizer::of_this_machine()?;
            Ok(Self { file, path: path.into(), is_regular: facts.is_file(), anonymizer })
        };
        open().with_context(|| format!("cannot write {path:?}"))
    }

    /// Keeps the parts so far, in case a driver takes the whole machine down.
    pub fn save_draft(&mut self, report: &Report) -> Result<()> {
        if self.is_regular { self.save(report) } else { Ok(()) }
    }

    pub fn save(&mut self, report: &Report) -> Result<()> {
        let mut rest = serde_json::to_value(report)?;
        self.anonymizer.clean(&mut rest);
        rest.as_object_mut().map(|keys| keys.remove("rur_self_test_format"));
        // A JSON value sorts its keys, and the format must come first.
        let rest = terminal::json_text(&rest)?;
        let text = format!("{}{},{}", KIND.start, report.rur_self_test_format, &rest[1..]);
        self.write(&text).with_context(|| format!("cannot write {:?}", self.path))
    }

    fn write(&mut self, text: &str) -> std::io::Result<()> {
        if !self.is_regular {
            return self.file.write_all(text.as_bytes());
        }
        self.file.rewind()?;
        self.file.write_all(text.as_bytes())?;
        self.file.set_len(text.len() as u64)?;
        self.file.sync_data()
    }
}
