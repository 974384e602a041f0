//! Keeps SYCL programs from choosing a device that cannot run their kernels.
//!
//! libsycl's selectors go by a device's type, so a GPU that takes no SPIR-V beats a CPU that does.
//! No answer to a query changes that, so libsycl is not shown such a device unless the user asks.
//!
//! The user asks by giving the device's label. It is also shown if no chosen device takes SPIR-V,
//! but one of NVIDIA's or AMD's then needs a selector that keeps to OpenCL. Programs without
//! libsycl always see it.

use super::sycl::is_banned;
use super::{Root, Selection, Variable, roots};
use crate::core::{ask, backends};
use ur_api::query::Queries;
use ur_api::sys::{Backend, DeviceHandle, DeviceInfo, DeviceType};

impl Root {
    /// True if the driver fails to say, since that is no reason to hide a device.
    pub fn takes_spirv(&self) -> bool {
        // SAFETY: root devices live for ever.
        let versions = unsafe { ask::device(self.device, Queries::<DeviceInfo>::IL_VERSION) };
        versions.ok().is_none_or(|versions| versions.contains("SPIR-V"))
    }
}

fn is_handed_on_with_numbers(selection: &Selection) -> bool {
    let has_number = selection.terms.iter().any(|term| term.path[0].is_some());
    selection.variable == Variable::Selector && (has_number || selection.needs_rewriting(false))
}

/// The OpenCL devices that `urDeviceGet` leaves out in a process that has libsycl.
pub fn hidden_from_sycl(selection: Option<&Selection>) -> Vec<DeviceHandle> {
    let opened = |backend| match selection.is_none_or(|it| it.may_match(backend)) {
        true => roots(backend).unwrap_or_default(),
        false => Vec::new(),
    };
    let opencl = opened(Backend::OPENCL);
    if opencl.iter().all(Root::takes_spirv) {
        return Vec::new();
    }
    let is_chosen = |root: &Root| {
        selection.is_none_or(|it| it.takes(&root.place) || it.reaches_into(&root.place))
    };
    let mut all = backends::ALL.iter().flat_map(|adapter| opened(adapter.backend));
    let has_better = all.any(|root| is_chosen(&root) && root.takes_spirv());
    let hides = |root: &&Root| {
        // An accelerator is nobody's default, and may run code that was compiled ahead of time.
        let competes = matches!(root.place.kind, DeviceType::CPU | DeviceType::GPU);
        let is_wanted = match selection {
            Some(it) if it.has_label_of(&root.place) => true,
            _ if has_better => false,
            Some(it) if it.keeps_to(Backend::OPENCL) => true,
            // Intel's runtime hides these, so a program may count on finding no device.
            _ => !is_banned(root),
        };
        competes && !is_wanted && !root.takes_spirv()
    };
    // Where libsycl counts the devices, only the last ones can go.
    let hidden: Vec<_> = match selection.is_some_and(is_handed_on_with_numbers) {
        true => opencl.iter().rev().take_while(hides).collect(),
        false => opencl.iter().filter(hides).collect(),
    };
    hidden.into_iter().map(Root::device).collect()
}
