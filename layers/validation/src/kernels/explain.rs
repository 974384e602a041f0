//! Words the faults in a launch's report.

#![deny(unsafe_code)]

use super::launch::{Launch, Progress, Range};
use super::memory::NULL_PAGES;
use super::pointers::Pointee;
use crate::finding::{Finding, Id, shown_name};
use crate::report;
use crate::usm::{self, Allocation};
use rur_instrument::abi::Fault;
use rur_instrument::{Action, Check, Site};
use std::fmt;

pub fn bytes(count: impl fmt::Display) -> String {
    let count = count.to_string();
    format!("{count} {}", if count == "1" { "byte" } else { "bytes" })
}

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Read => "reads",
        Action::Write => "writes",
        Action::Update => "atomically updates",
    }
}

/// The global id of a fault's `item`. SYCL writes the axes in the other order than drivers do.
fn work_item(range: &Range, item: usize) -> String {
    let step = |outer: usize, axis: usize| {
        outer.wrapping_mul(range.global[axis]).wrapping_add(range.offset[axis])
    };
    let mut linear = item.wrapping_sub((0..3).rfold(0, step));
    let mut axes = Vec::new();
    for axis in 0..range.dimensions {
        axes.push((linear % range.global[axis]).wrapping_add(range.offset[axis]).to_string());
        linear /= range.global[axis];
    }
    if ur_api::libsycl::is_loaded() {
        axes.reverse();
    }
    if axes.len() == 1 { axes.concat() } else { format!("({})", axes.join(", ")) }
}

/// Says where `size` bytes at `offset` lie, seen from memory of `length` bytes.
fn distance(offset: u64, size: u64, length: u64, what: &str) -> String {
    let (offset, memory) = (offset as i64, format!("{what} of {}", bytes(length)));
    match i128::from(offset) + i128::from(size) - i128::from(length) {
        _ if offset < 0 => format!(
            "at offset {offset} of {memory}, {} before its start",
            bytes(offset.unsigned_abs())
        ),
        over @ 1.. => format!("at offset {offset} of {memory}, up to {} past its end", bytes(over)),
        _ => format!("at offset {offset} of {memory}"),
    }
}

/// `version` is that of the allocations at the launch.
pub fn faults(launch: &Launch, version: u64, progress: Progress) {
    for fault in launch.new_faults(progress) {
        let Some(site) = launch.twin.interface.sites.get(fault.site as usize) else { continue };
        let Some(mut finding) = place(launch, version, site, &fault) else { continue };
        let action = verb(site.action);
        let (name, item) = (&launch.twin.name, work_item(&launch.range, fault.item as usize));
        let (shown, size) = (shown_name(name), bytes(fault.size));
        finding.text = format!("work-item {item} of {shown} {action} {size} {}", finding.text);
        finding.subject = format!("{name} {action} {:?} {:?}", site.line, site.root).into();
        (finding.kernels, finding.line, finding.count) =
            (vec![name.clone()], site.line.clone(), fault.count);
        report::finding(launch.site, &finding);
    }
}

/// A finding whose text says where the access is. `None` if the kernel's suspicion was wrong.
fn place(launch: &Launch, version: u64, site: &Site, fault: &Fault) -> Option<Finding> {
    let &Fault { address, size, start, length, .. } = fault;
    let finding = |id, text| Finding::new(id, "", text);
    let from_root = |what| distance(address.wrapping_sub(start), size, length, what);
    let known = |address: u64| {
        let has = |it: &Allocation| (it.start..it.end_of_red_zone()).contains(&(address as usize));
        let given = launch.pointees.iter().find_map(|it| match it {
            Pointee::Usm(it) if has(it) => Some(*it),
            _ => None,
        });
        given.or_else(|| {
            Some(usm::around(address as usize, launch.memory.context).ok()?.as_of(version))
        })
    };
    let about = |it: Allocation, id, rest: &str| {
        let what = if it.freed.is_some() { "a freed allocation" } else { "an allocation" };
        let place = distance(address.wrapping_sub(it.start as u64), size, it.size as u64, what);
        it.explain(finding(id, format!("{place}{rest} ({address:#x})")))
    };
    let in_usm = |it: Allocation| {
        about(it, if it.freed.is_some() { Id::KernelFreed } else { Id::KernelOverrun }, "")
    };
    if site.check == Check::Unwritten {
        let allocation = known(address).filter(|it| it.created.function == "urUSMDeviceAlloc")?;
        return Some(about(allocation, Id::KernelUnwritten, ", which nothing has written"));
    }
    let root = site.root.and_then(|it| launch.pointees.get(it));
    let allocation = known(start).filter(|it| it.start as u64 == start);
    // Bounds that have come through a phi or a call are told apart by their length.
    let fits = |it: &&Pointee| {
        allocation.is_none()
            && matches!(**it, Pointee::Buffer { size, .. } | Pointee::Local(size) if size as u64 == length)
    };
    let is_local = site.check == Check::LocalBounds
        || root.is_none()
            && allocation.is_none()
            && launch.twin.interface.local_variables.contains(&length);
    Some(match root.or_else(|| launch.pointees.iter().find(fits)) {
        Some(Pointee::Local(_)) => finding(Id::KernelLocalOverrun, from_root("a local array")),
        _ if is_local => finding(Id::KernelLocalOverrun, from_root("a local array")),
        Some(Pointee::Buffer { buffer, .. }) => {
            let created = buffer.current().and_then(|it| it.created.get());
            finding(Id::KernelBufferOverrun, from_root("a buffer")).after("created", created)
        }
        _ => match allocation.or_else(|| known(address)) {
            Some(allocation) => in_usm(allocation),
            None if start == 0 || address < NULL_PAGES as u64 => {
                finding(Id::KernelNull, format!("through a null pointer, at {address:#x}"))
            }
            None if length > 0 && !launch.memory.reaches_host => {
                finding(Id::KernelOverrun, format!("{} ({address:#x})", from_root("native memory")))
            }
            None => finding(
                Id::KernelUnreachable,
                format!(
                    "at {address:#x}, which the device cannot reach: it is no USM, or was freed long ago"
                ),
            ),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_work_item_keeps_its_offset_even_if_that_is_larger_than_the_range() {
        let range = Range { dimensions: 2, offset: [100, 7, 0], global: [8, 4, 1] };
        assert_eq!(work_item(&range, 103 + 8 * 9), "(103, 9)");
    }

    #[test]
    fn a_distance_counts_from_the_nearer_edge() {
        let at = |offset: i64, size| distance(offset as u64, size, 10, "a buffer");
        assert_eq!(at(-4, 4), "at offset -4 of a buffer of 10 bytes, 4 bytes before its start");
        assert_eq!(at(7, 4), "at offset 7 of a buffer of 10 bytes, up to 1 byte past its end");
        assert_eq!(at(6, 4), "at offset 6 of a buffer of 10 bytes");
    }
}
