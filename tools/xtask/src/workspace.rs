//! Where the checkout and its build products are.

use crate::prerequisite::CC;
use anyhow::{Context, Result, ensure};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static BUILDS_ALL: AtomicBool = AtomicBool::new(false);

pub struct Workspace {
    pub root: PathBuf,
    target: PathBuf,
    /// The folder inside `target/tmp`.
    corner: &'static str,
}

impl Workspace {
    pub fn locate() -> Result<Self> {
        // The path at compile time is wrong once the checkout has moved.
        let package =
            env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
        let grandparent = |path: &Path| path.ancestors().nth(2).map(Path::to_owned);
        Ok(Self {
            root: grandparent(package.as_ref()).context("xtask is not in a checkout")?,
            target: grandparent(&env::current_exe()?).context("xtask is not in a target folder")?,
            corner: "",
        })
    }

    /// The same, with a scratch folder of its own.
    pub fn in_corner(&self, corner: &'static str) -> Self {
        Self { root: self.root.clone(), target: self.target.clone(), corner }
    }

    /// The folder with the release build's programs and libraries.
    pub fn release(&self) -> PathBuf {
        self.target.join("release")
    }

    /// A folder for programs to run in, away from the sources.
    pub fn scratch(&self) -> Result<PathBuf> {
        let folder = self.target.join("tmp").join(self.corner);
        std::fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    pub fn cargo(&self, arguments: &[&str]) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(arguments).current_dir(&self.root);
        cargo
    }

    pub fn release_build(&self) -> Result<Command> {
        CC.require()?;
        BUILDS_ALL.store(true, Relaxed);
        Ok(self.cargo(&["build", "--release", "--workspace"]))
    }

    /// Builds a package of the release, unless this task builds them all. Alone it would get other
    /// features, and so be built again each time, and under the steps that use it.
    pub fn build_package(&self, name: &str) -> Result<()> {
        if !BUILDS_ALL.load(Relaxed) {
            let mut build = self.cargo(&["build", "--release", "--package", name]);
            let status = build.stdout(std::io::stderr()).status().context("cannot start cargo")?;
            ensure!(status.success(), "cannot build {name}: cargo ended with {status}");
        }
        Ok(())
    }

    /// Takes out of `LD_LIBRARY_PATH` what `cargo run` put there. It would show in a rig's exports,
    /// and let a client load the debug build's libraries.
    ///
    /// # Safety
    /// The process must have only one thread.
    #[allow(unsafe_code)]
    pub unsafe fn restore_library_path(&self) -> Result<()> {
        const NAME: &str = "LD_LIBRARY_PATH";
        let Some(current) = env::var_os(NAME) else { return Ok(()) };
        let is_cargos = |folder: &PathBuf| {
            folder.starts_with(&self.target)
                || folder.iter().any(|part| part == "rustlib" || part == "toolchains")
        };
        let users = env::join_paths(env::split_paths(&current).filter(|it| !is_cargos(it)))?;
        // SAFETY: no other thread exists that could read the environment.
        unsafe { if users.is_empty() { env::remove_var(NAME) } else { env::set_var(NAME, users) } }
        Ok(())
    }
}
