//! How much memory the pool may keep: `RUR_USM_POOL`, and what the device and the host allow.

use std::path::Path;
use ur_api::Result;

/// The memory of a context's devices.
#[derive(Clone, Copy)]
pub struct DeviceMemory {
    /// Of the smallest.
    pub bytes: u64,
    /// That of some device is the host's.
    pub is_hosts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// For idle blocks. Zero switches the pool off.
    pub kept: usize,
    /// Beyond this many bytes of pending frees, an allocation waits for them.
    pub pending: usize,
    /// For all blocks. With `None`, the user has chosen `kept`, and the program's peak does not count.
    pub total: Option<usize>,
}

impl Limits {
    pub fn of(memory: DeviceMemory) -> Result<Self> {
        let host = if memory.is_hosts { host_limit() } else { u64::MAX };
        Ok(Self::new(super::setting::chosen()?, memory.bytes, host))
    }

    /// A device that is full refuses an allocation, and the pool then gives way. A container that is
    /// full kills the process, so the pool stays well inside the host's limit.
    pub(super) fn new(setting: Option<u64>, device: u64, host: u64) -> Self {
        let bytes = |count: u64| count.min(isize::MAX as u64) as usize;
        let default = (device / 2).min(host / 4);
        Self {
            kept: bytes(setting.unwrap_or(default)),
            pending: bytes(default),
            total: setting.is_none_or(|kept| kept == 0).then(|| bytes(host / 2)),
        }
    }
}

/// The least of the limits of the process and of its control groups.
fn host_limit() -> u64 {
    use rustix::process::{Resource, getrlimit};
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = [Resource::As, Resource::Data].into_iter().filter_map(|it| getrlimit(it).current);
    own.fold(group_limit(Path::new("/sys/fs/cgroup"), &groups), u64::min)
}

/// `groups` has a line `ID:CONTROLLERS:PATH` for each hierarchy. Version 2 names no controller.
fn group_limit(root: &Path, groups: &str) -> u64 {
    let files = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let has_memory = controllers.split(',').any(|name| name == "memory");
        let first = has_memory.then_some(("memory", "memory.limit_in_bytes"));
        let (folder, name) = first.or(controllers.is_empty().then_some(("", "memory.max")))?;
        Some(Path::new(path).ancestors().map(move |it| root.join(folder).join(it).join(name)))
    });
    let limit = |file| std::fs::read_to_string(file).ok()?.trim().parse().ok();
    files.flatten().filter_map(limit).min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_control_group_counts_in_either_version() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("job/memory.max", "4096\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "8192\n"),
        ] {
            std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(file), limit).unwrap();
        }
        assert_eq!(group_limit(root.path(), "0::/job/step\n"), 4096);
        assert_eq!(group_limit(root.path(), "5:cpu:/job\n4:memory:/outside\n"), 8192);
        assert_eq!(group_limit(root.path(), "0::/\n"), u64::MAX);
    }

    #[test]
    fn a_container_bounds_the_default_and_not_a_chosen_size() {
        let limits = Limits::new(None, 64 << 30, 1 << 30);
        assert_eq!((limits.kept, limits.total), (256 << 20, Some(512 << 20)));
        let limits = Limits::new(Some(2 << 30), 64 << 30, 1 << 30);
        assert_eq!((limits.kept, limits.total), (2 << 30, None));
    }
}
