//! A package of Debian 13, from the mirror that the system uses for Debian 12.

use super::{cache, progress};
use crate::prerequisite::APT;
use anyhow::{Context, Result};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// A folder with the files of `package`. Its programs and libraries would not run on Debian 12.
pub fn unpack(name: &str, package: &str) -> Result<PathBuf> {
    cache::entry(name, package, |folder| {
        APT.require()?;
        // apt finds its sources, lists and cache below `Dir`, and so touches none of the system's.
        let root = folder.join("apt");
        for part in ["etc/apt/preferences.d", "var/lib/apt/lists/partial", "downloads"] {
            fs::create_dir_all(root.join(part))?;
        }
        let source =
            format!("deb [signed-by={KEYRING} target=Packages] {} trixie main\n", mirror()?);
        fs::write(root.join("etc/apt/sources.list"), source)?;
        let settings = format!("Dir \"{}/\";\n#clear APT::Update;\n", root.display());
        fs::write(root.join("apt.conf"), settings)?;
        for arguments in [&["update"][..], &["download", package]] {
            let mut apt = Command::new("apt-get");
            apt.args(["--config-file", "../apt.conf"]).args(arguments);
            progress::run(&format!("Fetching {name}"), apt.current_dir(root.join("downloads")))?;
        }
        let download =
            fs::read_dir(root.join("downloads"))?.next().context("apt-get got nothing")?;
        let mut extract = Command::new("dpkg-deb");
        extract.arg("--extract").arg(download?.path()).arg(folder);
        progress::run(&format!("Unpacking {name}"), &mut extract)?;
        Ok(fs::remove_dir_all(root)?)
    })
}

fn mirror() -> Result<String> {
    let mut apt = Command::new("apt-get");
    apt.args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]);
    let listed =
        String::from_utf8(apt.args(["Release: bookworm", "Component: main"]).output()?.stdout)?;
    Ok(listed.lines().next().context("apt has no source for Debian 12 (bookworm)")?.to_owned())
}
