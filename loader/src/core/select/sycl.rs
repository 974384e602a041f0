//! What libsycl does with the devices that it is given: it hides some, numbers the rest, and
//! applies `ONEAPI_DEVICE_SELECTOR` with a stricter parser than ours.

use super::matcher::Term;
use super::{DevicePosition, Root, Selection, backend_name, roots, type_name};
use crate::core::{ask, backends};
use regex_lite::Regex;
use std::io::Read;
use std::path::{Path, PathBuf};
use ur_api::query::Queries;
use ur_api::sys::{Backend, DeviceInfo, DeviceType, PlatformHandle, PlatformInfo};
use ur_api::{Result, ensure, error};

const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";

/// What an allow list may name.
const BACKEND_NAMES: [&str; 8] =
    ["*", "opencl", "level_zero", "cuda", "hip", "native_cpu", "offload", "host"];
const TYPE_NAMES: [&str; 5] = ["*", "cpu", "gpu", "acc", "host"];

/// Of an allow list, and of the file that holds it.
const MAX_BYTES: usize = 64 << 10;

/// The libsycl of oneAPI 2025.3 skips OpenCL platforms with these names. Later ones leave that to
/// Intel's adapter, and so show them on rur.
const BANNED_PLATFORMS: [&str; 2] = ["NVIDIA CUDA", "AMD Accelerated Parallel Processing"];

/// # Safety
/// `platform` must be live.
pub(super) unsafe fn is_banned_platform(platform: PlatformHandle) -> bool {
    // SAFETY: the caller's promise.
    let name =
        unsafe { ask::platform(platform, Queries::<PlatformInfo>::NAME) }.unwrap_or_default();
    BANNED_PLATFORMS.iter().any(|banned| name.contains(banned))
}

/// Whether the libsycl of oneAPI 2025.3 hides the device for its platform's name.
pub fn is_banned(root: &Root) -> bool {
    // SAFETY: platforms live for ever.
    root.place.backend == Backend::OPENCL && unsafe { is_banned_platform(root.platform) }
}

/// `SYCL_DEVICE_ALLOWLIST`: libsycl shows only the devices that fit one of its descriptions.
pub struct AllowList {
    /// The file that sets it; `None` for the environment.
    pub file: Option<PathBuf>,
    pub value: String,
    descriptions: Vec<Vec<Condition>>,
}

enum Condition {
    Backend(String),
    Type(String),
    Vendor(u32),
    Device(DeviceInfo, Regex),
    Platform(PlatformInfo, Regex),
}

impl AllowList {
    /// The list that a program would get whose libsycl is in the first of `library_folders` to
    /// have one. The environment overrides the `sycl.conf` beside that.
    pub fn find(library_folders: &[PathBuf]) -> Result<Option<Self>> {
        if let Some(value) = std::env::var_os(ALLOW_LIST) {
            return Self::parse(&value.to_string_lossy(), None);
        }
        let has_sycl = |folder: &&PathBuf| {
            let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten();
            files.any(|file| file.file_name().to_string_lossy().starts_with("libsycl.so"))
        };
        let beside =
            || library_folders.iter().find(has_sycl).map(|folder| folder.join("sycl.conf"));
        match std::env::var_os("SYCL_CONFIG_FILE_NAME").map(PathBuf::from).or_else(beside) {
            Some(file) if file.is_file() => Self::read(&file),
            _ => Ok(None),
        }
    }

    fn read(file: &Path) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        std::fs::File::open(file)
            .and_then(|open| open.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| error!(INVALID_VALUE, "cannot read {file:?}: {cause}"))?;
        ensure!(
            bytes.len() <= MAX_BYTES,
            INVALID_VALUE,
            "{file:?} is over the limit of {MAX_BYTES} bytes"
        );
        let text = String::from_utf8_lossy(&bytes);
        let settings = text.lines().filter_map(|line| line.split('#').next()?.split_once('='));
        let value = settings.rev().find(|(name, _)| *name == ALLOW_LIST);
        value.map_or(Ok(None), |(_, value)| Self::parse(value.trim(), Some(file)))
    }

    pub fn parse(value: &str, file: Option<&Path>) -> Result<Option<Self>> {
        ensure!(
            value.len() <= MAX_BYTES,
            INVALID_VALUE,
            "{ALLOW_LIST} is over the limit of {MAX_BYTES} bytes"
        );
        ensure!(
            !value.contains("(?=") && !value.contains("(?!"),
            UNSUPPORTED_FEATURE,
            "cannot tell what {ALLOW_LIST} hides, because a pattern looks ahead"
        );
        let (mut descriptions, mut conditions, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        let mut rest = value;
        while !rest.is_empty() {
            let is_new = |key: &&str| !keys.contains(key);
            let key = rest.split(':').next().filter(is_new);
            let (condition, after) = key.and(Condition::parse(rest)).ok_or_else(|| {
                let source = file.map(|file| format!(" in {file:?}")).unwrap_or_default();
                error!(INVALID_VALUE, "cannot read {ALLOW_LIST}{source} from {rest:?} on")
            })?;
            conditions.push(condition);
            keys.extend(key);
            rest = after.strip_prefix([',', '|']).unwrap_or(after);
            if rest.is_empty() || after.starts_with('|') {
                descriptions.push(std::mem::take(&mut conditions));
                keys.clear();
            }
        }
        let list = Self { file: file.map(Path::to_owned), value: value.to_owned(), descriptions };
        Ok(Some(list).filter(|list| !list.descriptions.is_empty()))
    }

    pub fn hides(&self, root: &Root) -> bool {
        !self.descriptions.iter().any(|conditions| conditions.iter().all(|it| it.holds(root)))
    }
}

impl Condition {
    /// Reads `Key:value` or `Key:{{pattern}}`, and returns what follows. It is as strict as libsycl,
    /// which ends the program over a list that it cannot read.
    fn parse(text: &str) -> Option<(Self, &str)> {
        let (key, text) = text.split_once(':')?;
        let (value, rest) = match text.strip_prefix("{{") {
            Some(text) => text.split_once("}}")?,
            None => text.split_at(text.find([',', '|']).unwrap_or(text.len())),
        };
        let is_pattern = text.starts_with("{{");
        let whole = || Regex::new(&format!("^(?:{value})$")).ok().filter(|_| is_pattern);
        let among = |known: &[&str]| (!is_pattern && known.contains(&value)).then_some(value);
        let condition = match key {
            "BackendName" => Self::Backend(among(&BACKEND_NAMES)?.into()),
            "DeviceType" => Self::Type(among(&TYPE_NAMES)?.replace("acc", "fpga")),
            "DeviceVendorId" => {
                let digits = value.strip_prefix("0x").or(value.strip_prefix("0X"))?;
                Self::Vendor(u32::from_str_radix(digits, 16).ok()?)
            }
            "DeviceName" => Self::Device(DeviceInfo::NAME, whole()?),
            "DriverVersion" => Self::Device(DeviceInfo::DRIVER_VERSION, whole()?),
            "PlatformName" => Self::Platform(PlatformInfo::NAME, whole()?),
            "PlatformVersion" => Self::Platform(PlatformInfo::VERSION, whole()?),
            _ => return None,
        };
        (rest.is_empty() || rest.starts_with([',', '|'])).then_some((condition, rest))
    }

    fn holds(&self, &Root { platform, device, ref place }: &Root) -> bool {
        type OfDevice = Queries<DeviceInfo>;
        type OfPlatform = Queries<PlatformInfo>;
        // SAFETY: platforms and root devices live for ever.
        let (pattern, text) = unsafe {
            match self {
                Self::Backend(name) => return name == "*" || name == backend_name(place.backend),
                Self::Type(name) => return name == "*" || name == type_name(place.kind),
                Self::Vendor(id) => {
                    return ask::device(device, OfDevice::VENDOR_ID).ok() == Some(*id);
                }
                Self::Device(DeviceInfo::NAME, pattern) => {
                    (pattern, ask::device(device, OfDevice::NAME))
                }
                Self::Device(_, pattern) => {
                    (pattern, ask::device(device, OfDevice::DRIVER_VERSION))
                }
                Self::Platform(PlatformInfo::NAME, pattern) => {
                    (pattern, ask::platform(platform, OfPlatform::NAME))
                }
                Self::Platform(_, pattern) => {
                    (pattern, ask::platform(platform, OfPlatform::VERSION))
                }
            }
        };
        text.is_ok_and(|text| pattern.is_match(&text))
    }
}

/// A device's place by our numbers, and by libsycl's.
pub struct Numbered {
    pub own: DevicePosition,
    pub sycl: DevicePosition,
    root: Root,
}

impl Selection {
    /// Whether libsycl would take other devices than we do for [`Self::normal_form`]. It knows
    /// only the types `cpu` and `gpu`, discards a whole device for one of its sub-devices, and
    /// counts only the devices that its allow list leaves.
    pub fn needs_rewriting(&self, has_allow_list: bool) -> bool {
        self.terms.iter().any(|term| {
            term.kind.is_some_and(|kind| !matches!(kind, DeviceType::CPU | DeviceType::GPU))
                || (term.discards && term.path.len() > 1)
                || (has_allow_list && term.path[0].is_some())
        })
    }

    /// A selector that names each device that we take, by libsycl's number. It opens the drivers.
    pub fn rewritten(&self, allow_list: Option<&AllowList>) -> Result<String> {
        let mut labels =
            Vec::from_iter(self.shown(allow_list)?.iter().map(|it| it.sycl.to_string()));
        labels.extend(self.of_plug_ins().iter().map(Term::to_string));
        Ok(if labels.is_empty() { "!*:*".into() } else { labels.join(";") })
    }

    fn shown(&self, allow_list: Option<&AllowList>) -> Result<Vec<Numbered>> {
        let mut devices = Vec::new();
        for adapter in backends::ALL.iter().filter(|adapter| self.may_match(adapter.backend)) {
            let mut shown = roots(adapter.backend).unwrap_or_default();
            shown.retain(|root| !allow_list.is_some_and(|list| list.hides(root)));
            for (number, root) in (0..).zip(&shown) {
                for chosen in self.choose(root)? {
                    let mut sycl = chosen.place.clone();
                    sycl.path[0] = number;
                    devices.push(Numbered { own: chosen.place, sycl, root: root.clone() });
                }
            }
        }
        Ok(devices)
    }

    /// The ranks of a machine take these in turn: its GPUs if any is selected, and those of one
    /// backend only, since each backend may show the same cards.
    pub fn devices_for_ranks(&self, allow_list: Option<&AllowList>) -> Result<Vec<Numbered>> {
        let mut devices = self.shown(allow_list)?;
        devices.retain(|it| it.root.takes_spirv());
        let order =
            |it: &Numbered| (it.own.kind != DeviceType::GPU, it.own.backend != Backend::LEVEL_ZERO);
        let best = devices.iter().map(order).min();
        devices.retain(|it| Some(order(it)) == best);
        Ok(devices)
    }

    /// The terms for the backends that we lack, whose devices only libsycl numbers. Discards come
    /// last, as it demands.
    fn of_plug_ins(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        for term in &self.terms {
            let named = match &term.backend {
                Some(backend) => std::slice::from_ref(backend),
                None => &[Backend::CUDA, Backend::HIP, Backend::NATIVE_CPU],
            };
            let lacking = named.iter().filter(|backend| backends::find(**backend).is_err());
            terms.extend(lacking.map(|backend| Term { backend: Some(*backend), ..term.clone() }));
        }
        terms.retain(|it| matches!(it.kind, None | Some(DeviceType::CPU | DeviceType::GPU)));
        let taken: Vec<_> = terms.iter().filter(|it| !it.discards).map(|it| it.backend).collect();
        terms.retain(|term| taken.contains(&term.backend));
        terms.sort_by_key(|term| term.discards);
        terms
    }
}
