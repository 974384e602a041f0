//! What the application still has at teardown or exit, by type and by the place of creation.

#![deny(unsafe_code)]

use crate::finding::{Finding, Id};
use crate::record::Record;
use crate::settings::{Part, Settings};
use crate::site::Site;
use crate::types::type_of;
use crate::{registry, report, usm};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::object::Kind;

/// libsycl releases these once too seldom, whatever the program does: the event of `async_malloc` on
/// an in-order queue, each sub-device, and an imported OpenCL context. Others of these kinds pass too.
const LIBSYCLS_LEAKS: [(Kind, &str); 3] = [
    (Kind::Event, "urEnqueueUSMDeviceAllocExp"),
    (Kind::Device, "urDevicePartition"),
    (Kind::Context, "urContextCreateWithNativeHandle"),
];

#[derive(Default)]
struct Group {
    count: usize,
    bytes: usize,
    example: usize,
}

/// At exit the drivers may be gone, so they are not asked what native code has freed.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Teardown,
    Exit,
}

/// Whether libsycl has it, so that there is nothing for the program to mend.
fn is_libsycls(record: &Record) -> bool {
    // It keeps these for as long as their context, whose leak is then the one to mend.
    let is_cached = (record.is(Kind::Program) || record.is(Kind::Kernel))
        && record.context.get().is_some_and(|it| it.count() > 0);
    let is_made = |(kind, function): &(Kind, &str)| {
        record.is(*kind) && record.created.get().is_some_and(|it| it.function == *function)
    };
    let is_dropped = LIBSYCLS_LEAKS.iter().any(is_made);
    (is_cached || is_dropped) && ur_api::libsycl::is_loaded()
}

pub fn report(end: End) {
    if !Settings::current().has(Part::Leaks) {
        return;
    }
    let mut groups = BTreeMap::<(&str, &Site), Group>::new();
    let mut add = |ty, site, address, bytes| {
        let group = groups.entry((ty, site)).or_default();
        *group = Group { count: group.count + 1, bytes: group.bytes + bytes, example: address };
    };
    for record in registry::all() {
        let is_leaked =
            record.count() > 0 && !record.is_permanent.load(Relaxed) && !is_libsycls(record);
        if let Some(site) = record.created.get().filter(|_| is_leaked) {
            let bytes = if record.is(Kind::Mem) { record.size.load(Relaxed) } else { 0 };
            add(type_of(record).name, site, record.address(), bytes);
        }
    }
    for allocation in usm::not_freed() {
        if end == End::Teardown && allocation.is_surely_gone(None) {
            continue;
        }
        add("USM allocation", allocation.created, allocation.start, allocation.size);
    }
    let when = if end == End::Teardown { "teardown" } else { "exit, with no last teardown" };
    for ((ty, site), Group { count, bytes, example }) in groups {
        let size = if bytes > 0 { format!(" of {bytes} bytes") } else { String::new() };
        let text = match count {
            1 => format!("1 {ty}{size} is left at {when}: {example:#x}"),
            _ => format!("{count} {ty}s{size} are left at {when}, such as {example:#x}"),
        };
        report::finding(site, &Finding::new(Id::Leak, ty, text));
    }
}
