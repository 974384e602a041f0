//! Programs that the machine must bring, each with the message that says how to get it.

use anyhow::{Result, ensure};
use std::process::{Command, Stdio};

pub struct Prerequisite {
    /// A command that succeeds only if the prerequisite is there.
    probe: &'static [&'static str],
    name: &'static str,
    remedy: &'static str,
}

pub const PYTHON: Prerequisite = Prerequisite {
    probe: &["python3", "-c", "import sys; sys.exit(sys.version_info < (3, 11))"],
    name: "python3, version 3.11 or later,",
    remedy: "On Debian: apt-get install python3 python3-venv",
};
pub const VENV: Prerequisite = Prerequisite {
    probe: &["python3", "-c", "import venv"],
    name: "Python's venv module",
    remedy: "On Debian: apt-get install python3-venv",
};
pub const PIP: Prerequisite = Prerequisite {
    probe: &["python3", "-c", "import ensurepip"],
    name: "pip for new Python environments (the ensurepip module)",
    remedy: "On Debian: apt-get install python3-venv",
};
pub const MICROMAMBA: Prerequisite = Prerequisite {
    probe: &["micromamba", "--version"],
    name: "micromamba",
    remedy: "It is a single file, published by the mamba project: put it on PATH",
};
pub const APT: Prerequisite = Prerequisite {
    probe: &["apt-get", "--version"],
    name: "apt-get",
    remedy: "This rig is made of Debian 12's packages: use a Debian 12 machine or container",
};
pub const CC: Prerequisite = Prerequisite {
    probe: &["cc", "--version"],
    name: "a C compiler and linker (cc)",
    remedy: "On Debian: apt-get install gcc libc6-dev",
};
pub const VALGRIND: Prerequisite = Prerequisite {
    probe: &["valgrind", "--version"],
    name: "valgrind",
    remedy: "On Debian: apt-get install valgrind",
};
pub const CLANG: Prerequisite = Prerequisite {
    probe: &["clang-15", "--version"],
    name: "clang-15",
    remedy: "On Debian 12: apt-get install clang-15",
};
pub const LLVM_SPIRV: Prerequisite = Prerequisite {
    probe: &["llvm-spirv-15", "--version"],
    name: "llvm-spirv-15",
    remedy: "On Debian 12: apt-get install llvm-spirv-15",
};
pub const GIT: Prerequisite = Prerequisite {
    probe: &["git", "--version"],
    name: "git",
    remedy: "On Debian: apt-get install git",
};
pub const CMAKE: Prerequisite = Prerequisite {
    probe: &["cmake", "--version"],
    name: "cmake",
    remedy: "On Debian: apt-get install cmake make",
};
pub const PKG_CONFIG: Prerequisite = Prerequisite {
    probe: &["pkg-config", "--version"],
    name: "pkg-config",
    remedy: "On Debian: apt-get install pkgconf",
};
pub const GROFF: Prerequisite = Prerequisite {
    probe: &["groff", "--version"],
    name: "groff",
    remedy: "On Debian: apt-get install groff-base",
};

impl Prerequisite {
    pub fn require(&self) -> Result<()> {
        let status = Command::new(self.probe[0])
            .args(&self.probe[1..])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
        let present = status.is_ok_and(|status| status.success());
        ensure!(present, "{} is needed but was not found. {}", self.name, self.remedy);
        Ok(())
    }
}
