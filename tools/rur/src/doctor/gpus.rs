//! Intel GPUs as the kernel sees them.

#![deny(unsafe_code)]

use super::probe::INTEL;
use super::report::{Backend, Cause, Finding, quoted};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The top byte of the PCI class.
const DISPLAY_CONTROLLER: u32 = 0x03;
const KERNEL_DRIVERS: [&str; 2] = ["i915", "xe"];

pub struct Gpu {
    address: String,
    folder: PathBuf,
}

pub fn find(root: &Path) -> Vec<Gpu> {
    let entries = fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten();
    let all = entries
        .map(|it| Gpu { address: it.file_name().to_string_lossy().into(), folder: it.path() });
    let mut gpus: Vec<_> = all
        .filter(|it| it.number("vendor") == Some(INTEL))
        .filter(|it| it.number("class").is_some_and(|class| class >> 16 == DISPLAY_CONTROLLER))
        .collect();
    gpus.sort_by(|one, other| one.address.cmp(&other.address));
    gpus
}

impl Gpu {
    fn number(&self, file: &str) -> Option<u32> {
        let text = fs::read_to_string(self.folder.join(file)).ok()?;
        u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
    }

    /// The first thing that is missing on the way from the hardware to a backend.
    pub fn examine(&self, root: &Path, backends: &[Backend]) -> Option<Finding> {
        let devices = backends.iter().flat_map(|backend| &backend.devices);
        let mut addresses = devices.filter(|it| it.is_intel_gpu).map(|it| it.pci_address.as_ref());
        if addresses.any(|it| it.is_none_or(|it| it.eq_ignore_ascii_case(&self.address))) {
            return None;
        }
        let id = self.number("device").unwrap_or_default();
        let gpu = format!("the Intel GPU at {} (device {id:#06x})", self.address);
        let driver = fs::read_link(self.folder.join("driver")).unwrap_or_default();
        let driver = driver.file_name().unwrap_or_default().to_string_lossy();
        if !KERNEL_DRIVERS.contains(&&*driver) {
            let has = if driver.is_empty() {
                "no kernel driver".into()
            } else {
                format!("the kernel driver {driver}")
            };
            let fix = "Load i915 or xe with modprobe. If neither takes it, `dmesg` says why: a new \
                GPU needs a newer kernel and firmware.";
            return Some(
                Cause::NoKernelDriver.found(format!("{gpu} has {has}, and needs i915 or xe"), fix),
            );
        }
        let nodes = fs::read_dir(self.folder.join("drm")).into_iter().flatten().flatten();
        let node =
            nodes.map(|it| it.file_name()).find(|it| it.to_string_lossy().starts_with("renderD"));
        let node = node.map(|name| root.join("dev/dri").join(name));
        let Some((node, facts)) =
            node.and_then(|it| fs::metadata(&it).ok().map(|facts| (it, facts)))
        else {
            let fix = "In a container, start it with `--device /dev/dri`. Elsewhere, see `dmesg`.";
            return Some(
                Cause::NoRenderNode.found(format!("{gpu} has no render node in /dev/dri"), fix),
            );
        };
        // Opening also meets access lists and a container's device rules, which the mode does not show.
        if let Err(error) = fs::File::options().read(true).write(true).open(&node) {
            let message = format!("{gpu} needs {}, which you cannot open: {error}", node.display());
            return Some(
                Cause::NoPermission.found(message, how_to_get_access(root, &node, facts.gid())),
            );
        }
        let fix = "Install or update its drivers: the packages libze-intel-gpu1 for Level Zero, and \
            intel-opencl-icd for OpenCL.";
        Some(Cause::NoGpuDriver.found(format!("{gpu} is accessible, but no driver shows it"), fix))
    }
}

fn how_to_get_access(root: &Path, node: &Path, group: u32) -> String {
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let has_id = |line: &&str| line.split(':').nth(2).and_then(|id| id.parse().ok()) == Some(group);
    match groups.lines().find(has_id).and_then(|line| line.split(':').next()) {
        _ if group == 0 => {
            format!(
                "Give it to a group of yours: `sudo chgrp render {0} && sudo chmod g+rw {0}`.",
                quoted(node)
            )
        }
        Some(name) => {
            format!("Run `sudo usermod -aG {} \"$USER\"`, and log in again.", quoted(name))
        }
        None => {
            format!("Join the group {group}. In a container, start it with `--group-add {group}`.")
        }
    }
}
