//! Puts the layer that translates SPIR-V below libOpenCL, if a driver needs it.

use crate::launch::Variable;
use crate::machine::{Device, OfDevice};
use crate::{child, drivers, preload, terminal};
use anyhow::{Result, bail};
use rur_adapter_common::library::is_named;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use ur_api::sys::{Backend, DeviceType};

const MODE: &str = "RUR_TRANSLATE_SPIRV";
const LAYERS: &str = "OPENCL_LAYERS";
const LIBRARY: &str = "librur_opencl_compat.so";
/// The layer adds it to the extensions of the devices that it serves.
const MARK: &str = "cl_rur_translated_spirv";
const PROBE_SECONDS: u32 = 10;

/// `added` are the variables that lead `program` to further drivers.
pub fn variable(program: Option<&OsStr>, added: &[Variable]) -> Result<Option<Variable>> {
    let mode = std::env::var_os(MODE).unwrap_or_default();
    let is_needed = match mode.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" | "auto" => {
            has_driver(drivers::NVIDIA_STEM, program, added) || pocl_needs_it(program, added)?
        }
        "always" => true,
        "never" => false,
        _ => bail!("{MODE} is {mode:?}, and must be auto, always or never"),
    };
    if !is_needed {
        return Ok(None);
    }
    let library = preload::library().map(|it| it.with_file_name(LIBRARY));
    let Some(library) = library.ok().filter(|it| it.is_file()) else {
        terminal::note(&format!("cannot translate SPIR-V, since rur's {LIBRARY} is not installed"));
        return Ok(None);
    };
    // The first layer is the nearest to the drivers. It replaces that of an enclosing `rur run`.
    let current = std::env::var_os(LAYERS).unwrap_or_default();
    let is_other = |it: &PathBuf| !it.as_os_str().is_empty() && !it.ends_with(LIBRARY);
    let layers = [library].into_iter().chain(std::env::split_paths(&current).filter(is_other));
    Ok(Some((LAYERS, std::env::join_paths(layers)?)))
}

fn has_driver(name: &str, program: Option<&OsStr>, added: &[Variable]) -> bool {
    drivers::named(program, added).iter().any(|library| is_named(library, name))
}

/// PoCL takes SPIR-V if it was built so. Opening a driver takes long, so the names come first.
fn pocl_needs_it(program: Option<&OsStr>, added: &[Variable]) -> Result<bool> {
    if !has_driver("libpocl", program, added) {
        return Ok(false);
    }
    let mut probe = child::command()?;
    probe.arg("needs-translation").envs(added.iter().cloned()).env_remove(LAYERS);
    Ok(probe.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success())
}

/// Succeeds if there are CPUs and none takes SPIR-V. One that does is the better choice for SYCL
/// programs, which would not prefer it to a translated one.
#[allow(unsafe_code)]
pub fn probe() -> Result<ExitCode> {
    // SAFETY: it only sets a timer, which ends this process if a driver hangs.
    unsafe { libc::alarm(PROBE_SECONDS) };
    let mut cpus = Device::roots(Backend::OPENCL)?;
    cpus.retain(|device| device.place().kind == DeviceType::CPU);
    let is_needed = !cpus.is_empty() && !cpus.iter().any(|device| device.root().takes_spirv());
    Ok(if is_needed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn serves(device: &Device) -> bool {
    device.text(OfDevice::EXTENSIONS).split_whitespace().any(|it| it == MARK)
}
