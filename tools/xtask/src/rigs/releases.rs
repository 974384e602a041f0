//! The SYCL runtimes of the other oneAPI releases, each with dpctl. They use intel-cpu's driver.

use super::{Variables, intel_cpu};
use crate::fetch::python;
use anyhow::Result;
use std::path::PathBuf;

#[derive(Clone, Copy)]
pub struct Release {
    pub name: &'static str,
    wheels: &'static str,
    dpctl: &'static str,
    umf: &'static str,
    headers: &'static str,
}

const HEADERS: &str = "include/unified-runtime";

pub const V2025_3: Release = Release {
    name: "2025.3",
    wheels: "2025.3.3",
    dpctl: "0.21.1",
    umf: "1.0.3",
    headers: "include",
};
pub const V2026_0: Release =
    Release { name: "2026.0", wheels: "2026.0.0", dpctl: "0.22.1", umf: "1.1.0", headers: HEADERS };
pub const V2026_2: Release =
    Release { name: "2026.2", wheels: "2026.2.1", dpctl: "0.22.1", umf: "1.2.0", headers: HEADERS };
pub const ALL: [Release; 3] = [V2025_3, V2026_0, V2026_2];

/// Releases that rur steps aside for. The first has older symbol versions, and the second ours.
const OLDER: [Release; 2] = [
    Release { name: "2025.0", wheels: "2025.0.4", dpctl: "0.18.3", umf: "0.9.1", headers: "" },
    Release { name: "2025.2", wheels: "2025.2.1", dpctl: "0.20.2", umf: "0.11.0", headers: "" },
];

/// The release of the intel-cpu rig.
const BASE: &str = "2026.1";

const OF_THE_RELEASE: [&str; 4] =
    ["intel-cmplr-lib-rt", "intel-cmplr-lib-ur", "intel-cmplr-lic-rt", "intel-sycl-rt"];
const OF_ALL: &str = "iniconfig==2.3.1 numpy==2.4.6 packaging==26.4 pluggy==1.7.0 \
    Pygments==2.21.1 pytest==9.2.0";

impl Release {
    /// dpctl and the SYCL runtime, as requirements for pip.
    pub fn runtime_pins(self) -> Vec<String> {
        let Self { wheels, dpctl, umf, .. } = self;
        let runtime = OF_THE_RELEASE.map(|package| format!("{package}=={wheels}"));
        [&[format!("dpctl=={dpctl}"), format!("umf=={umf}")], &runtime[..]].concat()
    }

    /// The Python environment, fetched if need be.
    pub fn prefix(self) -> Result<PathBuf> {
        // The oldest `umf` names its own version of this.
        let tcmlib = if self.umf == OLDER[0].umf { "1.2.0" } else { "1.6.0" };
        let pins = self.runtime_pins().join(" ");
        let arguments = format!("--no-compile {pins} {OF_ALL} tcmlib=={tcmlib}");
        python::environment(&format!("sycl-{}", self.name), &arguments.replace(' ', "\n"))
    }

    pub(super) fn variables(self) -> Result<Variables> {
        let prefix = self.prefix()?;
        Ok(intel_cpu::variables()?
            .set("RUR_TEST_PYTHON", prefix.join("bin/python"))
            .set("RUR_TEST_UR_HEADERS", prefix.join(self.headers)))
    }
}

/// `RUR_TEST_RELEASES`: a line of `RELEASE=PREFIX` for every release.
pub fn prefixes() -> Result<Variables> {
    let mut lines = format!("{BASE}={}", intel_cpu::prefix()?.display());
    for release in ALL {
        lines += &format!("\n{}={}", release.name, release.prefix()?.display());
    }
    Ok(Variables::default().set("RUR_TEST_RELEASES", lines))
}

/// `RUR_TEST_OLDER_RELEASES`, in the same form, and `RUR_TEST_PTI`: the profiler's library that
/// PyTorch loads.
pub fn bystanders() -> Result<Variables> {
    let line = |it: Release| Ok(format!("{}={}", it.name, it.prefix()?.display()));
    let lines = OLDER.map(line).into_iter().collect::<Result<Vec<_>>>()?;
    let pti = python::environment("pti", "--no-deps\nintel-pti==0.17.0")?;
    Ok(Variables::default()
        .set("RUR_TEST_OLDER_RELEASES", lines.join("\n"))
        .set("RUR_TEST_PTI", pti.join("lib/libpti_view.so")))
}
