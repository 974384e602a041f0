//! What a reader of the report needs to know about the machine.

use serde::Serialize;

/// The variables that steer rur, SYCL, the drivers' loaders and Intel's drivers begin so.
const PREFIXES: [&str; 15] = [
    "IGC_",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NEO_",
    "NEOReadDebugKeys",
    "OCL_ICD_",
    "ONEAPI_DEVICE_SELECTOR",
    "OPENCL_",
    "POCL_",
    "RUR_",
    "SYCL_",
    "UR_",
    "ZE_",
    "ZEL_",
    "ZES_",
];

#[derive(Serialize)]
pub struct System {
    distribution: Option<String>,
    kernel: String,
    variables: Vec<String>,
}

pub fn describe() -> System {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let distribution = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let mut variables: Vec<_> = std::env::vars_os()
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .filter(|variable| steers_a_driver(variable))
        .collect();
    variables.sort();
    System {
        distribution: distribution.map(|name| name.trim_matches('"').into()),
        kernel: rustix::system::uname().release().to_string_lossy().into(),
        variables,
    }
}

fn steers_a_driver(variable: &str) -> bool {
    PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
}
