//! What changes a compiler's output besides a build's own inputs: its files, its variables, and for
//! a CPU the processor. Only a compiler of which all that is known can have a cache.

use super::Key;
use crate::{library, lock};
use std::arch::x86_64::__cpuid_count;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

type Variables = Vec<(OsString, OsString)>;

#[derive(Clone, Copy)]
pub enum Compiler {
    IntelCpu,
    /// Under OpenCL or Level Zero.
    IntelGpu,
}

/// OpenCL's layers may change a build, and `CLI_` sets up Intel's intercept layer.
const LAYER_PREFIXES: &[&str] = &["OPENCL_LAYERS", "CLI_"];
const CPU_PREFIXES: &[&str] = &[
    "CL_CONFIG_",
    "OCLBACKEND_",
    "OVERRIDE_OCL_",
    "VOLCANO_",
    "OPENCL_PROGRAM_",
    "DISABLE_INFER_AS",
];
const GPU_PREFIXES: &[&str] = &["IGC_", "NEO", "Override", "ZET_", "ZE_FLAT_", "ZE_AFFINITY_"];

/// With it, Intel's GPU driver reads hundreds more, whose names are in mixed case.
const GPU_DEBUG_KEYS: &str = "NEOReadDebugKeys";

/// For each compiler, the variables that it has read. `None` once there is no telling.
static VARIABLES: LazyLock<[Mutex<Option<Variables>>; 2]> = LazyLock::new(|| {
    // A driver that native code has started may have read other values.
    Compiler::ALL.map(|it| Mutex::new(it.loaded_libraries().is_empty().then(|| it.variables())))
});

/// Call it wherever a driver may read its variables: before it is loaded, and before it makes a context.
pub fn note_variables() {
    Compiler::ALL.into_iter().for_each(|it| _ = it.has_its_first_variables());
}

/// Whether an option or a variable has the compiler write its steps to files, or read them there.
pub fn uses_files(setting: &[u8]) -> bool {
    // Those are dumps of a simulated GPU's commands.
    let setting = String::from_utf8_lossy(setting).to_lowercase().replace("aubdump", "");
    ["dump", "replace_ir", "shaderoverride", "inject"].iter().any(|word| setting.contains(word))
}

impl Compiler {
    const ALL: [Self; 2] = [Self::IntelCpu, Self::IntelGpu];

    fn loaded_libraries(self) -> Vec<PathBuf> {
        let prefixes: &[_] = match self {
            Self::IntelCpu => &["libintelocl."],
            Self::IntelGpu => &["libigdrcl.", "libze_intel_gpu.", "libigc."],
        };
        let loaded = library::all_loaded();
        let find = |prefix: &&str| loaded.iter().find(|path| library::is_named(path, prefix));
        prefixes.iter().filter_map(find).cloned().collect()
    }

    /// A driver reads this file beside its library, and in the working directory.
    fn settings_file(self) -> &'static str {
        match self {
            Self::IntelCpu => "cl.cfg",
            Self::IntelGpu => "igdrcl.config",
        }
    }

    /// The working directory's settings count as one more.
    fn variables(self) -> Variables {
        let (mut variables, file) =
            (self.select(std::env::vars_os().collect()), self.settings_file());
        variables.extend(settings_in(file.as_ref()).map(|text| (file.into(), text)));
        variables
    }

    pub(super) fn select(self, mut all: Variables) -> Variables {
        let (prefixes, reads_mixed_case) = match self {
            Self::IntelCpu => (CPU_PREFIXES, false),
            Self::IntelGpu => (GPU_PREFIXES, all.iter().any(|(name, _)| name == GPU_DEBUG_KEYS)),
        };
        all.retain(|(name, _)| {
            let name = name.to_string_lossy();
            let is_mixed_case =
                name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
            prefixes.iter().chain(LAYER_PREFIXES).any(|prefix| name.starts_with(prefix))
                || reads_mixed_case && is_mixed_case
        });
        all.sort();
        all
    }

    /// A driver reads some variables when it starts, and others in each build. So once one has
    /// changed, there is no telling which value counts.
    pub(super) fn has_its_first_variables(self) -> bool {
        let mut first = lock(&VARIABLES[self as usize]);
        first.take_if(|first| *first != self.variables());
        first.is_some()
    }

    /// `None` if the compiler has to see every build.
    pub(super) fn add_to(self, mut key: Key) -> Option<Key> {
        for (name, value) in lock(&VARIABLES[self as usize]).as_ref()? {
            let [name, value] = [name, value].map(|text| text.as_encoded_bytes());
            if uses_files(name) || uses_files(value) {
                return None;
            }
            key = key.with(name).with(value);
        }
        // A driver's version does not tell of its compiler's, or of a patched build.
        for library in self.loaded_libraries() {
            let (about, file) = (library.metadata().ok()?, library.canonicalize().ok()?);
            let settings = settings_in(&file.with_file_name(self.settings_file()));
            if settings.as_deref().is_some_and(asks_for_files) {
                return None;
            }
            key = key.with(format!("{} {} {settings:?}", about.len(), about.mtime()));
        }
        Some(match self {
            Self::IntelCpu => key.with(processor()),
            Self::IntelGpu => key,
        })
    }
}

/// The driver's own file lists settings that are off.
fn asks_for_files(settings: &OsStr) -> bool {
    let text = settings.to_string_lossy().to_lowercase();
    let mut lines = text.lines().filter_map(|line| line.split('#').next()?.split_once('='));
    lines.any(|(name, value)| {
        uses_files(name.as_bytes()) && !["", "false", "0"].contains(&value.trim())
    })
}

fn settings_in(file: &Path) -> Option<OsString> {
    file.is_file().then(|| std::fs::read(file).ok())?.map(OsString::from_vec)
}

/// The model and its instruction sets. Machines that share a home may differ in them under one name.
fn processor() -> String {
    let [model, features, more] =
        [(1, 0), (7, 0), (7, 1)].map(|(leaf, part)| __cpuid_count(leaf, part));
    // The system may have switched wide registers off.
    let usable = [is_x86_feature_detected!("avx"), is_x86_feature_detected!("avx512f")];
    // The first leaf's `ebx` names the core.
    format!("{:x?}", (model.eax, model.ecx, model.edx, features, more, usable))
}
