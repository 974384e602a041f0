//! What stands between a device that a driver shows and a program that computes on it.

#![deny(unsafe_code)]

use super::probe::Question;
use super::report::{Backend, Cause, Device, Finding, quoted};
use super::supervise::Prober;
use crate::{machine, selector};
use anyhow::Result;
use rur::core::select::sycl::AllowList;
use rur::core::select::{REWRITTEN, Selection, Variable};
use ur_api::sys::Code;

/// Adds each device's findings to its backend, and returns the others.
pub fn examine(prober: &Prober, backends: &mut [Backend]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let (selection, allow_list) =
        (Selection::read(), AllowList::find(&selector::sycl_folders(None)));
    if let Err(error) = &selection {
        findings.push(Cause::BadSelector.found(error.message(), "Correct or unset the variable."));
    }
    // libsycl knows patterns that we do not.
    let is_bad_list = allow_list.as_ref().is_err_and(|it| it.code() != Code::UNSUPPORTED_FEATURE);
    if let Err(error) = &allow_list {
        let fix = if is_bad_list {
            "Correct or remove the setting."
        } else {
            "If a device is missing, unset it."
        };
        findings.push(Cause::BadAllowList.found(error.message(), fix).problem_if(is_bad_list));
    }
    let is_bad_selector = selection.is_err();
    let (selection, allow_list) = (selection.ok().flatten(), allow_list.ok().flatten());
    for warning in selection.iter().flat_map(|selection| &selection.warnings) {
        let fix = "Set one variable, and name only devices in it.";
        findings.push(Cause::BadSelector.found(warning, fix).problem_if(false));
    }
    let hides_all = backends.iter().flat_map(|it| &it.devices).all(|it| it.hidden_by_selector);
    for Backend { name, devices, findings, .. } in backends {
        for device in devices {
            // With a setting that does not parse, a program gets no device.
            device.hidden_by_selector |= is_bad_selector;
            device.hidden_by_allow_list |= is_bad_list;
            if let Some(selection) = selection.as_ref().filter(|_| device.hidden_by_selector) {
                findings.push(hidden_by_selector(device, selection).problem_if(hides_all));
            }
            if let Some(list) = allow_list.as_ref().filter(|_| device.hidden_by_allow_list) {
                findings.push(hidden_by_allow_list(device, name, list));
            }
            let failure = try_kernel(prober, device)?;
            device.runs_kernel = failure.is_none() && device.has_spirv;
            device.runs_only_opencl_c = failure.is_none() && !device.has_spirv;
            findings.extend((!device.has_spirv).then(|| no_spirv(device)));
            findings.extend(failure);
        }
    }
    Ok(findings)
}

fn hidden_by_selector(Device { label, .. }: &Device, selection: &Selection) -> Finding {
    let name = selection.variable.name();
    let value = quoted(std::env::var_os(name).unwrap_or_default());
    // Discards come last and win, so a label that is appended would not help.
    let fix = match selection.normal_form().contains('!') {
        true => format!(
            "Unset {name}, or change it so that it takes {label} and no `!` term discards it."
        ),
        false => format!("Unset {name}, or add {label} to it."),
    };
    Cause::HiddenBySelector.found(format!("{name}={value} hides {label}"), fix)
}

fn hidden_by_allow_list(device: &Device, backend: &str, list: &AllowList) -> Finding {
    let (source, label) = (machine::allow_list_source(list), &device.label);
    let wider = quoted(format!("{}|BackendName:{backend}", list.value));
    let fix = format!("export SYCL_DEVICE_ALLOWLIST={wider}");
    Cause::HiddenByAllowList.found(format!("{source} hides {label} from SYCL programs"), fix)
}

fn no_spirv(Device { label, .. }: &Device) -> Finding {
    Cause::NoSpirv.found(
        format!("{label} takes no SPIR-V, so compiled SYCL kernels cannot run on it"),
        format!(
            "Use a driver that does: Intel's, or a PoCL built with SPIR-V, such as conda-forge's. \
             For memory and for kernels in OpenCL C, a SYCL program gets the device with \
             ONEAPI_DEVICE_SELECTOR={label}."
        ),
    )
}

/// From SPIR-V, or else from OpenCL C.
fn try_kernel(
    prober: &Prober,
    &Device { ref label, has_spirv, .. }: &Device,
) -> Result<Option<Finding>> {
    let only_this = [
        (Variable::Selector.name(), Some(label.as_ref())),
        (Variable::Filter.name(), None),
        (REWRITTEN, None),
    ];
    let fix = format!("Update its driver, or avoid the device: ONEAPI_DEVICE_SELECTOR='!{label}'.");
    Ok(match prober.ask::<Option<String>>(&Question::Kernel { has_spirv }, &only_this)? {
        Ok(failure) => failure.map(|failure| {
            Cause::KernelFails.found(format!("a small kernel fails on {label}: {failure}"), fix)
        }),
        Err(death) => {
            Some(death.finding(&format!("the driver of {label}"), "on a small kernel", &fix))
        }
    })
}
