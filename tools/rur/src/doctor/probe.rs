//! The child's side: it opens drivers, and answers one question with JSON on standard output.

use super::report;
use crate::machine::{Device, OfDevice};
use crate::{child, selector, terminal};
use anyhow::{Context as _, Result, ensure};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use rur::core::backends;
use rur::core::select::Selection;
use rur::core::select::sycl::AllowList;
use rur::{Arg, Context, DeviceMemory, Program, Queue, Range, Runtime};
use serde::{Deserialize, Serialize};
use std::error::Error;
use std::ffi::OsString;
use std::process::ExitCode;
use ur_api::sys::{Backend, DeviceType};

/// `odds` stores 2i + 1 at index i.
const SPIRV: &[u8] = include_bytes!("../../../../conformance/kernels/small.spv");
const SOURCE: &str = include_str!("../../../../conformance/kernels/small.cl");
const WORK_ITEMS: u32 = 64;

pub const INTEL: u32 = 0x8086;

#[derive(Deserialize, Serialize)]
pub enum Question {
    /// Which library whose name starts so does the adapter open? The answer is a [`Loader`].
    Loader { backend: u32, name: String },
    /// The answer is [`Devices`]. If there are none, `driver` is opened to find out why.
    Devices { backend: u32, driver: Option<OsString> },
    /// Does the first selected device compute? The answer is the failure, or null.
    Kernel { has_spirv: bool },
}

pub type Loader = Result<OsString, String>;

#[derive(Default, Deserialize, Serialize)]
pub struct Devices {
    pub devices: Vec<report::Device>,
    /// Why the backend or a platform is absent.
    pub failures: Vec<String>,
    /// The dynamic linker's words about the driver.
    pub load_failure: Option<String>,
}

pub fn run(question: &str) -> Result<ExitCode> {
    let answer = terminal::reserve_output()?;
    child::forgo_core_file();
    match serde_json::from_str(question)? {
        Question::Loader { backend, name } => {
            serde_json::to_writer(answer, &loader(Backend(backend), &name))
        }
        Question::Devices { backend, driver } => {
            serde_json::to_writer(answer, &devices(Backend(backend), driver))
        }
        Question::Kernel { has_spirv } => serde_json::to_writer(
            answer,
            &kernel(has_spirv).err().map(|error| format!("{error:#}")),
        ),
    }?;
    // SAFETY: it ends the process, without the drivers' exit handlers, which are not the question.
    unsafe { libc::_exit(0) }
}

fn loader(backend: Backend, name: &str) -> Loader {
    let failure = backends::find(backend).and_then(|adapter| (adapter.discover)()).err();
    let path = rur_adapter_common::library::loaded(name).map(OsString::from);
    path.ok_or_else(|| failure.map_or(format!("{name} is not loaded"), |it| it.message().into()))
}

fn devices(backend: Backend, driver: Option<OsString>) -> Devices {
    let mut found = Devices::default();
    let roots =
        backends::find(backend).and_then(|adapter| (adapter.discover)()).and_then(|broken| {
            found.failures.extend(broken.iter().map(|error| error.message().to_owned()));
            Device::roots(backend)
        });
    let roots =
        roots.inspect_err(|it| found.failures.push(it.message().into())).unwrap_or_default();
    if let Some(driver) = driver.filter(|_| roots.is_empty()) {
        // SAFETY: it is the user's driver, whose initialisers every program runs. It stays open.
        let opened = unsafe { Library::open(Some(driver), RTLD_NOW | RTLD_LOCAL) };
        let failure = opened.map(std::mem::forget).err();
        found.load_failure = failure.map(|error| error.source().unwrap_or(&error).to_string());
    }
    // The parent reports values that do not parse.
    let selection = Selection::read().ok().flatten();
    let allow_list = AllowList::find(&selector::sycl_folders(None)).ok().flatten();
    for root in roots {
        let is_hidden_by = |selection| root.choose(selection).is_ok_and(|taken| taken.is_empty());
        found.devices.push(report::Device {
            label: root.place().to_string(),
            description: root.title(),
            is_intel_gpu: root.place().kind == DeviceType::GPU
                && root.get(OfDevice::VENDOR_ID) == Some(INTEL),
            pci_address: root.get(OfDevice::PCI_ADDRESS),
            has_spirv: root.root().takes_spirv(),
            hidden_by_selector: selection.as_ref().is_some_and(is_hidden_by),
            hidden_by_allow_list: root.is_outside(allow_list.as_ref()),
            runs_kernel: false,
            runs_only_opencl_c: false,
        });
    }
    found
}

fn kernel(has_spirv: bool) -> Result<()> {
    let devices = Runtime::new()?.devices()?;
    let device = devices.first().context("the device is gone")?;
    let context = Context::new(&[device])?;
    let queue = Queue::new(&context, device)?;
    let program = match has_spirv {
        // SAFETY: a compiler made the module.
        true => unsafe { Program::from_spirv(&context, SPIRV, "") },
        false => Program::from_source(&context, SOURCE, ""),
    };
    let odds = program?.kernel("odds")?;
    let out = DeviceMemory::<u32>::zeroed(&queue, WORK_ITEMS as usize)?;
    // SAFETY: the argument is the kernel's, each work-item has its own item, and we wait.
    unsafe { queue.launch(&odds, Range::new([out.len()]), &[Arg::from(&out)], &[]) }?.wait()?;
    let right = (0..WORK_ITEMS).map(|index| 2 * index + 1);
    let wrong = right.zip(queue.read_to_vec(&out)?).filter(|(right, got)| right != got).count();
    ensure!(wrong == 0, "{wrong} of its {WORK_ITEMS} results are wrong");
    Ok(())
}
