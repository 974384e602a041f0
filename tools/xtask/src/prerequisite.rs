//! Programs that the machine must bring, and the one message that says how to get those it lacks.

use anyhow::{Result, bail};
use std::process::{Command, Stdio};

pub struct Prerequisite {
    /// A command that succeeds only if the prerequisite is there.
    probe: &'static [&'static str],
    name: &'static str,
    remedy: Remedy,
}

enum Remedy {
    /// The names of Debian's packages, with spaces between them.
    Install(&'static str),
    Advice(&'static str),
}

/// A program that answers `--version`.
macro_rules! program {
    ($name:literal, $remedy:expr) => {
        Prerequisite { probe: &[$name, "--version"], name: $name, remedy: $remedy }
    };
}

use Remedy::{Advice, Install};

pub const PYTHON: Prerequisite = Prerequisite {
    probe: &["python3", "-c", "import sys; sys.exit(sys.version_info < (3, 11))"],
    name: "Python 3.11 or later",
    remedy: Install("python3"),
};
pub const PIP: Prerequisite = Prerequisite {
    probe: &["python3", "-c", "import ensurepip, venv"],
    name: "Python's modules venv and ensurepip",
    remedy: Install("python3-venv"),
};
const CHROMIUM: Prerequisite = Prerequisite {
    probe: &["/bin/sh", "-c", "command -v chromium || command -v chromium-browser"],
    name: "chromium",
    remedy: Install("chromium"),
};
pub const MICROMAMBA: Prerequisite = program!(
    "micromamba",
    Advice("micromamba is a single file, published by the mamba project. Put it on PATH.")
);
pub const APT: Prerequisite = program!(
    "apt-get",
    Advice("Some rigs are made of Debian 12's packages. Use a Debian 12 machine or container.")
);
pub const CC: Prerequisite = program!("cc", Install("gcc libc6-dev"));
const CXX: Prerequisite = program!("c++", Install("g++"));
pub const VALGRIND: Prerequisite = program!("valgrind", Install("valgrind"));
pub const CLANG: Prerequisite = program!("clang-15", Install("clang-15"));
pub const LLVM_SPIRV: Prerequisite = program!("llvm-spirv-15", Install("llvm-spirv-15"));
pub const GIT: Prerequisite = program!("git", Install("git"));
pub const CMAKE: Prerequisite = program!("cmake", Install("cmake"));
pub const MAKE: Prerequisite = program!("make", Install("make"));
pub const PKG_CONFIG: Prerequisite = program!("pkg-config", Install("pkgconf"));
pub const GROFF: Prerequisite = program!("groff", Install("groff-base"));

pub const FOR_DEMO: &[Prerequisite] = &[CC, PYTHON, PIP];
pub const FOR_LINT: &[Prerequisite] = &[PYTHON, PIP, CLANG, LLVM_SPIRV];
pub const FOR_TESTS: &[Prerequisite] = &[
    CC, CXX, PYTHON, PIP, GIT, CMAKE, MAKE, PKG_CONFIG, GROFF, VALGRIND, CHROMIUM, CLANG,
    MICROMAMBA, APT,
];

impl Prerequisite {
    pub fn require(&self) -> Result<()> {
        require_all(std::slice::from_ref(self))
    }

    fn is_missing(&self) -> bool {
        let mut probe = Command::new(self.probe[0]);
        probe.args(&self.probe[1..]).stdout(Stdio::null()).stderr(Stdio::null());
        !probe.status().is_ok_and(|status| status.success())
    }

    fn packages(&self) -> Option<&'static str> {
        match self.remedy {
            Install(packages) => Some(packages),
            Advice(_) => None,
        }
    }
}

pub fn require_all(needed: &[Prerequisite]) -> Result<()> {
    let missing = Vec::from_iter(needed.iter().filter(|it| it.is_missing()));
    if missing.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(missing.iter().map(|it| it.name));
    let mut message = format!("this machine lacks {}", names.join(", "));
    let packages = Vec::from_iter(missing.iter().filter_map(|it| it.packages()));
    if !packages.is_empty() {
        message += &format!("\n  On Debian 12, as root: apt-get install {}", packages.join(" "));
    }
    for prerequisite in missing {
        if let Advice(advice) = prerequisite.remedy {
            message += &format!("\n  {advice}");
        }
    }
    bail!(message)
}

/// Prints the Debian packages that `lint` and `test` need and the machine lacks, one to a line.
pub fn print_missing_packages() {
    let missing = FOR_LINT.iter().chain(FOR_TESTS).filter(|it| it.is_missing());
    let packages = missing.filter_map(Prerequisite::packages).flat_map(str::split_whitespace);
    for package in std::collections::BTreeSet::from_iter(packages) {
        println!("{package}");
    }
}
