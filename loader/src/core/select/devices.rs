//! Numbers the real devices, and applies a selection to the calls that list them.

use super::sycl::is_banned_platform;
use super::{DevicePosition, Selection, Variable, hidden_from_sycl, slices};
use crate::core::ask::{self, Counted};
use crate::core::backends;
use crate::core::dispatch::DISPATCH;
use rur_adapter_common::library::sycl_folder;
use std::ptr::null_mut;
use std::sync::OnceLock;
use ur_api::edge::args::{self, FromRaw};
use ur_api::edge::outputs::{Out, OutList};
use ur_api::edge::report;
use ur_api::query::Queries;
use ur_api::sys::*;
use ur_api::{Result, ensure};

/// Its handles are valid as long as the process runs.
#[derive(Clone, Debug)]
pub struct Root {
    // Private, since safe functions rely on them.
    pub(super) platform: PlatformHandle,
    pub(super) device: DeviceHandle,
    pub place: DevicePosition,
}

impl Root {
    pub fn platform(&self) -> PlatformHandle {
        self.platform
    }

    pub fn device(&self) -> DeviceHandle {
        self.device
    }

    /// What its driver is known to get wrong, and what rur does about each.
    pub fn quirks(&self) -> Vec<&'static str> {
        let mut native = 0;
        // SAFETY: root devices live for ever.
        let code = unsafe { (DISPATCH.urDeviceGetNativeHandle)(self.device, &mut native) };
        match (self.place.backend, code) {
            (Backend::OPENCL, Code::SUCCESS) => rur_adapter_opencl::quirks_of(native),
            (Backend::LEVEL_ZERO, Code::SUCCESS) => rur_adapter_level_zero::quirks_of(native),
            _ => Vec::new(),
        }
    }
}

/// A root device, or a sub-device with a reference that is released on drop.
pub struct Chosen {
    pub device: Counted,
    pub place: DevicePosition,
}

/// Every root device of a backend, in the order of their numbers. The error says why there is none.
pub fn roots(backend: Backend) -> Result<Vec<Root>> {
    let mut roots = Vec::new();
    for platform in platforms(backend)? {
        for device in devices(platform, DeviceType::ALL)? {
            // SAFETY: root devices live for ever.
            let kind = unsafe { ask::device(device, Queries::<DeviceInfo>::TYPE) }?;
            let place = DevicePosition { backend, kind, path: vec![roots.len() as u32] };
            roots.push(Root { platform, device, place });
        }
    }
    Ok(roots)
}

/// Those that libsycl may hide come last, so that no other device's number depends on that. The
/// rest keep the driver's order, as on Intel's runtime, since users have stored their labels.
fn platforms(backend: Backend) -> Result<Vec<PlatformHandle>> {
    let adapter = backends::find(backend)?.handle();
    // SAFETY: adapters and platforms live for ever, and `ask::list` passes room as it states.
    unsafe {
        let mut platforms =
            ask::list(|room, first, count| (DISPATCH.urPlatformGet)(adapter, room, first, count))?;
        if platforms.len() > 1 {
            platforms.sort_by_cached_key(|platform| is_banned_platform(*platform));
        }
        Ok(platforms)
    }
}

fn devices(platform: PlatformHandle, kind: DeviceType) -> Result<Vec<DeviceHandle>> {
    // SAFETY: platforms live for ever, and `ask::list` passes room as it states.
    ask::list(|room, first, count| unsafe {
        (DISPATCH.urDeviceGet)(platform, kind, room, first, count)
    })
}

impl Selection {
    /// The devices that this takes of `root`: itself, then its sub-devices, depth first.
    pub fn choose(&self, root: &Root) -> Result<Vec<Chosen>> {
        let mut chosen = Vec::new();
        // SAFETY: root devices live for ever, and are not counted.
        let device = unsafe { Counted::adopt(root.device) };
        self.visit(Chosen { device, place: root.place.clone() }, &mut chosen)?;
        Ok(chosen)
    }

    fn visit(&self, next: Chosen, chosen: &mut Vec<Chosen>) -> Result<()> {
        let children = if self.reaches_into(&next.place) { next.children()? } else { Vec::new() };
        chosen.extend(Some(next).filter(|next| self.takes(&next.place)));
        children.into_iter().try_for_each(|child| self.visit(child, chosen))
    }
}

impl Chosen {
    /// The sub-devices that a path counts: by affinity domain, and below that
    /// by compute slice where the device has those.
    pub fn children(&self) -> Result<Vec<Self>> {
        let device = self.device.handle();
        // SAFETY: `self` holds the device.
        let (offered, domains) = unsafe {
            (
                ask::device(device, Queries::<DeviceInfo>::SUPPORTED_PARTITIONS)?,
                ask::device(device, Queries::<DeviceInfo>::PARTITION_AFFINITY_DOMAIN)?,
            )
        };
        let next = DeviceAffinityDomainFlags::NEXT_PARTITIONABLE;
        let kind = if self.place.path.len() > 1 && offered.contains(&DevicePartition::BY_CSLICE) {
            DevicePartition::BY_CSLICE
        } else if offered.contains(&DevicePartition::BY_AFFINITY_DOMAIN) && domains.contains(next) {
            DevicePartition::BY_AFFINITY_DOMAIN
        } else {
            return Ok(Vec::new());
        };
        let how = DevicePartitionProperty {
            r#type: kind,
            value: DevicePartitionValue { affinity_domain: next },
        };
        let how =
            DevicePartitionProperties { pProperties: &how, PropCount: 1, ..Default::default() };
        // SAFETY: `self` holds the device, `ask::list` passes room as it states, and each handle
        // comes with a reference.
        unsafe {
            let made = ask::list(|room, first, count| {
                (DISPATCH.urDevicePartition)(device, &how, room, first, count)
            });
            let made = match made {
                Err(error) if error.code() == Code::DEVICE_PARTITION_FAILED => Vec::new(),
                other => other?,
            };
            let child = |(number, made)| Self {
                device: Counted::adopt(made),
                place: self.place.child(number),
            };
            Ok((0..).zip(made).map(child).collect())
        }
    }
}

/// Answers a call that lists a platform's devices with those that `selection` takes, and that are
/// not `hidden`.
///
/// # Safety
/// The arguments must keep the ABI's rules for `urDeviceGet`.
unsafe fn list_devices(
    selection: Option<Selection>,
    hidden: &[usize],
    platform: PlatformHandle,
    kind: DeviceType,
    list: (u32, *mut DeviceHandle),
    count: *mut u32,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let (backend, list, count) = unsafe {
        let backend = ask::platform(platform, Queries::<PlatformInfo>::BACKEND)?;
        (
            backend,
            OutList::from_raw(list, "phDevices")?,
            Option::<Out<u32>>::from_raw(count, "pNumDevices")?,
        )
    };
    let is_shown = |device: &DeviceHandle| !hidden.contains(&device.0.addr());
    let Some(selection) = selection else {
        let mut shown = devices(platform, kind)?;
        shown.retain(is_shown);
        return list.fill(shown, |device| device.0, count);
    };
    let any = matches!(args::known(kind, "DeviceType")?, DeviceType::ALL | DeviceType::DEFAULT);
    let mut chosen = Vec::new();
    for root in roots(backend)?
        .iter()
        .filter(|root| root.platform == platform && (any || root.place.kind == kind))
        .filter(|root| is_shown(&root.device))
    {
        chosen.extend(selection.choose(root)?);
    }
    if kind == DeviceType::DEFAULT {
        chosen.truncate(1);
    }
    list.fill(chosen, |chosen| chosen.device.into_handle().0, count)
}

/// `SYCL_DEVICE_FILTER`, if that is what counts. The other variable is libsycl's to apply.
fn filter() -> Result<Option<Selection>> {
    match Selection::from_environment() {
        Ok(selection) => Ok(selection.filter(|it| it.variable == Variable::Filter)),
        Err(error) if error.message().starts_with(Variable::Filter.name()) => Err(error),
        Err(_) => Ok(None),
    }
}

/// The dispatch table, with platforms in the order of their numbers. If `SYCL_DEVICE_FILTER` is
/// set, platforms and devices are only those that it takes.
pub fn filtered() -> &'static Table {
    static ORDERED: Table =
        Table { urPlatformGet: platform_get, urDeviceGet: unfiltered_device_get, ..DISPATCH };
    static FILTERED: Table = Table { urDeviceGet: device_get, ..ORDERED };
    static SLICED: Table = slices::as_a_domain(ORDERED);
    let names_slices = || matches!(Selection::read(), Ok(Some(it)) if it.terms.iter().any(|term| term.path.len() > 2));
    // libsycl swallows the error of the calls, and would show a machine without devices.
    match filter().inspect_err(|error| crate::core::log::notice(error.message())) {
        Ok(None) if names_slices() => &SLICED,
        Ok(None) => &ORDERED,
        _ => &FILTERED,
    }
}

unsafe extern "C" fn platform_get(
    adapter: AdapterHandle,
    room: u32,
    first: *mut PlatformHandle,
    count: *mut u32,
) -> Code {
    let mut all = 0;
    // SAFETY: the caller keeps the ABI's rules. The first call checks the adapter.
    unsafe {
        let checked = (DISPATCH.urPlatformGet)(adapter, 0, null_mut(), &mut all);
        let (Code::SUCCESS, Some(backend)) =
            (checked, crate::core::dispatch::backend_of(adapter.0))
        else {
            return checked;
        };
        report::guard(backend, "urPlatformGet", || {
            let list = OutList::from_raw((room, first), "phPlatforms")?;
            let count = Option::<Out<u32>>::from_raw(count, "pNumPlatforms")?;
            ensure!(
                count.is_some() || !list.is_absent(),
                INVALID_VALUE,
                "phPlatforms and pNumPlatforms are both null"
            );
            let mut platforms = platforms(backend)?;
            if let Some(filter) = filter()? {
                let roots = roots(backend)?;
                platforms.retain(|it| {
                    roots.iter().any(|root| root.platform == *it && filter.takes(&root.place))
                });
            }
            list.fill(platforms, |platform| platform.0, count)
        })
    }
}

/// The handles that `urDeviceGet` leaves out. Like libsycl's own choices, they are decided once.
fn hidden() -> &'static [usize] {
    static HIDDEN: OnceLock<Vec<usize>> = OnceLock::new();
    HIDDEN.get_or_init(|| match sycl_folder() {
        Some(_) => {
            let selection = Selection::read().ok().flatten();
            hidden_from_sycl(selection.as_ref()).iter().map(|device| device.0.addr()).collect()
        }
        None => Vec::new(),
    })
}

unsafe extern "C" fn unfiltered_device_get(
    platform: PlatformHandle,
    kind: DeviceType,
    room: u32,
    first: *mut DeviceHandle,
    count: *mut u32,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    unsafe {
        match hidden() {
            [] => (DISPATCH.urDeviceGet)(platform, kind, room, first, count),
            hidden => report::guard(Backend::UNKNOWN, "urDeviceGet", || {
                list_devices(None, hidden, platform, kind, (room, first), count)
            }),
        }
    }
}

unsafe extern "C" fn device_get(
    platform: PlatformHandle,
    kind: DeviceType,
    room: u32,
    first: *mut DeviceHandle,
    count: *mut u32,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    report::guard(Backend::UNKNOWN, "urDeviceGet", || unsafe {
        list_devices(filter()?, hidden(), platform, kind, (room, first), count)
    })
}

/// Each needs its arguments to keep the ABI's rules.
#[allow(non_snake_case)]
pub mod calls {
    use super::*;

    /// The caller gets a reference to each sub-device that is written.
    pub unsafe fn urDeviceGetSelected(
        platform: PlatformHandle,
        kind: DeviceType,
        room: u32,
        first: *mut DeviceHandle,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the ABI's rules are the same for both.
        unsafe {
            list_devices(Selection::from_environment()?, &[], platform, kind, (room, first), count)
        }
    }
}
