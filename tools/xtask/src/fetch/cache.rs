//! The cache: one folder per recipe, valid only once its marker is written.

use anyhow::{Context, Result};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

const MARKER: &str = ".complete";

/// `$XDG_CACHE_HOME/rur`, or `~/.cache/rur`.
pub fn root() -> Result<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
    let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(base.context("no cache folder: set XDG_CACHE_HOME or HOME to an absolute path")?.join("rur"))
}

/// Returns the folder that `fill` made for this `recipe`, calling it on an empty one if need be.
///
/// `recipe` is any text that changes whenever the contents should. The folder is filled in place,
/// because Python and conda environments record their own path.
pub fn entry(name: &str, recipe: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry_in(&root()?, name, recipe, fill).with_context(|| format!("cannot fetch {name}"))
}

fn entry_in(
    root: &Path,
    name: &str,
    recipe: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = root.join(format!("{name}-{:08x}", fingerprint(recipe)));
    let complete = || fs::read_to_string(folder.join(MARKER)).is_ok_and(|made| made == recipe);
    if complete() {
        return Ok(folder);
    }
    fs::create_dir_all(root).with_context(|| format!("cannot create {}", root.display()))?;
    let _lock = lock(&root.join(format!("{name}.lock")), name)?;
    if !complete() {
        if folder.exists() {
            fs::remove_dir_all(&folder)
                .with_context(|| format!("cannot remove the unfinished {}", folder.display()))?;
        }
        fs::create_dir(&folder)?;
        fill(&folder)?;
        fs::write(folder.join(MARKER), recipe)?;
    }
    Ok(folder)
}

fn lock(path: &Path, name: &str) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another process that is fetching {name}");
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(file)
}

/// FNV-1a. The standard library's hasher may change between releases, which would empty the cache.
fn fingerprint(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::bail;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::time::Duration;

    #[test]
    fn an_interrupted_fetch_is_redone_in_an_empty_folder() {
        let root = tempfile::tempdir().unwrap();
        let interrupted = entry_in(root.path(), "rig", "1", |folder| {
            fs::write(folder.join("half"), "")?;
            bail!("the network went away")
        });
        assert!(interrupted.is_err());
        let folder =
            entry_in(root.path(), "rig", "1", |folder| Ok(fs::write(folder.join("whole"), "")?));
        let folder = folder.unwrap();
        assert!(folder.join("whole").exists() && !folder.join("half").exists());
    }

    #[test]
    fn a_changed_recipe_leaves_the_old_entry_usable() {
        let root = tempfile::tempdir().unwrap();
        let old = entry_in(root.path(), "rig", "1", |_| Ok(())).unwrap();
        assert_ne!(entry_in(root.path(), "rig", "2", |_| Ok(())).unwrap(), old);
        assert_eq!(entry_in(root.path(), "rig", "1", |_| bail!("fetched again")).unwrap(), old);
    }

    #[test]
    fn concurrent_callers_fetch_once() {
        let root = tempfile::tempdir().unwrap();
        let fetches = AtomicUsize::new(0);
        let fill = |_: &Path| {
            fetches.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(100));
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| entry_in(root.path(), "rig", "1", fill).unwrap());
            }
        });
        assert_eq!(fetches.into_inner(), 1);
    }
}
