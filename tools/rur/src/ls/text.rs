//! The listing for people.

#![deny(unsafe_code)]

use super::listing::{Listing, State};
use super::sycl;
use crate::machine::{Device, OfDevice, OfPlatform};
use crate::terminal::{Page, Style};
use rur::core::select::{backend_name, type_name};

pub fn page(listing: &Listing, verbose: bool) -> Page {
    let mut page = Page::new();
    for device in &listing.devices {
        page.styled(Style::Cyan, &device.tags()).plain(" ").plain(&device.title());
        if let Some(cause) = listing.hidden_from_sycl(device) {
            page.styled(Style::Yellow, &format!(" (hidden from SYCL programs by {cause})"));
        }
        page.line("");
    }
    if verbose && !listing.devices.is_empty() {
        for device in &listing.devices {
            page.line("").styled(Style::Bold, &device.place().to_string()).line("");
            for (name, value) in facts(listing, device) {
                if let Some(value) = value.filter(|value| !value.is_empty()) {
                    page.line(&format!("  {name:<18}{value}"));
                }
            }
            for quirk in device.root().quirks() {
                page.line(&format!("  {:<18}{quirk}", "Driver quirk"));
            }
            tree(&mut page, device, "  ");
        }
        page.line("");
        for (name, pick) in listing.picks() {
            let pick = pick.map(|it| format!("{} {}", it.place(), it.text(OfDevice::NAME)));
            let selector = format!("{name}_selector_v");
            page.line(&format!("{selector:<24}{}", pick.as_deref().unwrap_or("no device")));
            if name == "accelerator" && pick.is_some() {
                page.line(&format!(
                    "{:<24}(none with oneAPI 2026.1, whose libsycl knows no accelerators)",
                    ""
                ));
            }
        }
    }
    page
}

fn facts(listing: &Listing, device: &Device) -> Vec<(&'static str, Option<String>)> {
    let platform = |query| Some(device.platform_text(query));
    let sizes = device.get(OfDevice::SUB_GROUP_SIZES_INTEL).unwrap_or_default();
    let spaced = |words: Vec<String>| Some(words.join(" "));
    let children = device.children();
    let grandchildren: usize = children.iter().map(|child| child.children().len()).sum();
    vec![
        ("Name", device.get(OfDevice::NAME)),
        ("Type", Some(type_name(device.place().kind).into())),
        ("Vendor", device.get(OfDevice::VENDOR)),
        ("Version", device.get(OfDevice::VERSION)),
        ("Driver", device.get(OfDevice::DRIVER_VERSION)),
        ("Platform", platform(OfPlatform::NAME)),
        ("Platform vendor", platform(OfPlatform::VENDOR_NAME)),
        ("Platform version", platform(OfPlatform::VERSION)),
        ("Architecture", sycl::architecture(device).or(Some("unknown".into()))),
        ("Device ID", device.get(OfDevice::DEVICE_ID).map(|id| format!("{id:#06x}"))),
        ("UUID", sycl::uuid(device)),
        ("PCI address", device.get(OfDevice::PCI_ADDRESS)),
        (
            "Same device as",
            spaced(listing.twins(device).map(|it| it.place().to_string()).collect()),
        ),
        ("Compute units", device.get(OfDevice::MAX_COMPUTE_UNITS).map(|it| it.to_string())),
        ("Memory", device.get(OfDevice::GLOBAL_MEM_SIZE).map(amount)),
        ("Largest block", device.get(OfDevice::MAX_MEM_ALLOC_SIZE).map(amount)),
        ("Local memory", device.get(OfDevice::LOCAL_MEM_SIZE).map(amount)),
        (
            "Work-group size",
            device.get(OfDevice::MAX_WORK_GROUP_SIZE).map(|it| format!("up to {it}")),
        ),
        ("Sub-group sizes", spaced(sizes.iter().map(u32::to_string).collect())),
        (
            "SPIR-V",
            match device.root().takes_spirv() {
                true => Some(device.text(OfDevice::IL_VERSION)),
                false => Some("none: compiled SYCL kernels cannot run on this device".into()),
            },
        ),
        (
            "SYCL programs",
            (listing.is_withheld(device))
                .then(|| format!("see it only with ONEAPI_DEVICE_SELECTOR={}", device.place())),
        ),
        ("Aspects", Some(sycl::aspects(device).join(" "))),
        ("Sub-devices", Some(children.len().to_string())),
        ("Sub-sub-devices", Some(grandchildren.to_string())),
    ]
}

fn tree(page: &mut Page, parent: &Device, indent: &str) {
    let children = parent.children();
    for (at, child) in children.iter().enumerate() {
        let (branch, below) =
            if at + 1 == children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let facts = [
            child.get(OfDevice::MAX_COMPUTE_UNITS).map(|units| format!("{units} compute units")),
            child.get(OfDevice::GLOBAL_MEM_SIZE).map(amount),
        ];
        page.plain(indent).plain(branch).styled(Style::Cyan, &child.place().to_string());
        page.plain("  ").line(&facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        tree(page, child, &format!("{indent}{below}"));
    }
}

fn amount(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} bytes"),
    }
}

/// For standard error, so that standard output stays one line for each device.
pub fn notes(listing: &Listing, verbose: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let is_empty = listing.devices.is_empty();
    for (at, device) in listing.devices.iter().enumerate() {
        let is_later =
            |twin: &&Device| listing.devices[at..].iter().any(|it| std::ptr::eq(it, *twin));
        for twin in listing.twins(device).filter(is_later) {
            notes.push(format!("{} and {} are the same device", device.place(), twin.place()));
        }
    }
    let mut hidden = match listing.hidden {
        0 => vec![],
        1 => vec!["1 device".to_owned()],
        count => vec![format!("{count} devices")],
    };
    for (backend, state) in &listing.backends {
        let name = backend_name(*backend);
        match state {
            State::Open(causes) => notes.extend(causes.iter().map(|it| format!("{name}: {it}"))),
            State::Absent(cause) if verbose || is_empty => notes.push(format!("{name}: {cause}")),
            State::Absent(_) => {}
            State::NotOpened => hidden.push(format!("all of {name}")),
        }
    }
    if let Some(selection) = listing.selection.as_ref().filter(|_| !hidden.is_empty()) {
        let (variable, hidden) = (selection.variable.name(), hidden.join(" and "));
        notes
            .push(format!("{variable} hides {hidden}; --ignore-device-selectors shows everything"));
    }
    if is_empty {
        notes.push("there is no device to list; `rur doctor` says what to do".into());
    }
    notes
}
