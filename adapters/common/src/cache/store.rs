//! The entries' files. Processes share them with no lock: a file is written under a name of its own
//! and then renamed, and a reader checks all of it.
//!
//! The first digit of a key picks one of 16 folders, each with its share of the limit. So a write
//! has few files to look at when it makes room.

use super::{Entry, Key};
use rustix::process::{Resource, geteuid, getrlimit};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub const LIMIT: u64 = 1 << 30;
pub(super) const SHARDS: u64 = 16;

/// An entry counts as at least this, which bounds their number.
pub(super) const LEAST_COST: u64 = 32 << 10;

const DRAFT: &str = ".rur-draft";

/// A draft of this age is a dead process's.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

pub struct Store {
    folder: PathBuf,
    shard_limit: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub programs: u64,
    pub bytes: u64,
}

/// An entry, or a draft: an entry's name, a dot, a random part and [`DRAFT`].
struct Listed {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Listed {
    fn is_draft(&self) -> bool {
        self.path.extension().is_some()
    }

    fn is_abandoned(&self) -> bool {
        self.is_draft() && self.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
    }

    fn remove(&self) -> Result<()> {
        unless_missing(fs::remove_file(&self.path)).map(drop)
    }
}

impl Store {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, shard_limit: limit / SHARDS }
    }

    fn shard(&self, key: Key) -> PathBuf {
        self.folder.join(&key.to_string()[..1])
    }

    pub(super) fn path(&self, key: Key) -> PathBuf {
        self.shard(key).join(key.to_string())
    }

    pub fn read(&self, key: Key) -> Result<Option<Entry>> {
        // A pipe in its place must not hold the build up.
        let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key));
        let Some(file) = unless_missing(opened)? else { return Ok(None) };
        let about = file.metadata()?;
        check_private(&about)?;
        let mut bytes = Vec::new();
        if about.is_file() && about.len() <= self.shard_limit {
            (&file).read_to_end(&mut bytes)?;
        }
        let entry = Entry::decode(key, &bytes).ok_or_else(|| Error::other("it is damaged"))?;
        // Many file systems keep no time of access.
        _ = file.set_modified(SystemTime::now());
        Ok(Some(entry))
    }

    pub fn write(&self, key: Key, entry: &Entry) -> Result<()> {
        let (bytes, shard) = (entry.encode(key), self.shard(key));
        // A write past `ulimit -f` would end the process with a signal.
        let most = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX).min(self.shard_limit);
        if bytes.len() as u64 > most {
            return Err(Error::other(format!("it is over the limit of {most} bytes for a file")));
        }
        for folder in [&self.folder, &shard] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            check_private(&folder.metadata()?)?;
        }
        let prefix = format!("{key}.");
        let mut draft =
            tempfile::Builder::new().prefix(&prefix).suffix(DRAFT).tempfile_in(&shard)?;
        draft.write_all(&bytes)?;
        draft.persist(self.path(key))?;
        // After the write, so that the last of several processes sees what all have added.
        self.trim(&shard)
    }

    /// Keeps the files that were used last, as far as they fit.
    fn trim(&self, shard: &Path) -> Result<()> {
        let (mut files, mut total) = (list(shard)?, 0);
        files.sort_by_key(|file| std::cmp::Reverse(file.used));
        for file in files {
            total += if file.is_abandoned() { 0 } else { file.bytes.max(LEAST_COST) };
            if total > self.shard_limit || file.is_abandoned() {
                file.remove()?;
            }
        }
        Ok(())
    }

    fn all(&self) -> Result<Vec<Listed>> {
        let shards = (0..SHARDS).map(|digit| list(&self.folder.join(format!("{digit:x}"))));
        Ok(shards.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub fn usage(&self) -> Result<Usage> {
        self.all().map(|files| usage_of(&files))
    }

    /// Removes the cache's own files and no others. Returns what they were.
    pub fn clear(&self) -> Result<Usage> {
        let files = self.all()?;
        files.iter().try_for_each(Listed::remove).map(|()| usage_of(&files))
    }

    /// Says why no entry could be written, and changes nothing.
    pub fn check_writable(&self) -> Result<()> {
        if let Some(about) = unless_missing(self.folder.metadata())? {
            check_private(&about)?;
        }
        let nearest = self.folder.ancestors().find(|it| it.exists()).unwrap_or(&self.folder);
        Ok(rustix::fs::access(nearest.join("."), rustix::fs::Access::WRITE_OK)?)
    }
}

/// Entries are code that the process runs, so nobody else may be able to supply one.
fn check_private(about: &Metadata) -> Result<()> {
    match (about.uid() == geteuid().as_raw(), about.mode() & 0o022 == 0) {
        (false, _) => Err(Error::other("it belongs to another user")),
        (_, false) => Err(Error::other("other users may write to it")),
        _ => Ok(()),
    }
}

/// Any file may be deleted at any time.
fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn is_ours(shard: &Path, name: &str) -> bool {
    let key = name.strip_suffix(DRAFT).and_then(|it| it.split('.').next()).unwrap_or(name);
    blake3::Hash::from_hex(key).is_ok() && shard.ends_with(&key[..1])
}

fn list(shard: &Path) -> Result<Vec<Listed>> {
    let mut files = Vec::new();
    for file in unless_missing(fs::read_dir(shard))?.into_iter().flatten() {
        let file = file?;
        let path = file.path();
        if is_ours(shard, &file.file_name().to_string_lossy())
            && let Some(about) = unless_missing(file.metadata())?.filter(|it| !it.is_dir())
        {
            files.push(Listed { path, bytes: about.len(), used: about.modified()? });
        }
    }
    Ok(files)
}

fn usage_of(files: &[Listed]) -> Usage {
    let programs = files.iter().filter(|file| !file.is_draft()).count() as u64;
    Usage { programs, bytes: files.iter().map(|file| file.bytes).sum() }
}
