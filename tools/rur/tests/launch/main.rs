//! `rur run` and `rur env`, tried on a copy of the command beside a stand-in for its library.

mod discovery;
mod files;
mod preload;
mod process;
mod releases;
mod verdict;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

struct Installation {
    root: TempDir,
    rur: PathBuf,
    library: PathBuf,
}

impl Installation {
    fn new() -> Self {
        Self::with_layout("rur", "rur")
    }

    fn with_layout(executable_folder: &str, library_folder: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let rur = root.path().join(executable_folder).join("rur");
        let library = root.path().join(library_folder).join("libur_loader.so");
        install(Path::new(env!("CARGO_BIN_EXE_rur")), &rur);
        compile(&library, "int rurSubscribe;", &["-shared"]);
        for name in ["opencl", "level_zero", "others"] {
            install(&library, &library.with_file_name(format!("libur_adapter_{name}.so")));
        }
        Self { root, rur, library }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// The command, with none of the caller's variables.
    fn rur(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.rur);
        command.args(arguments).env_clear().current_dir(self.root.path());
        command
    }

    fn shell(&self, script: &str) -> Command {
        self.rur(&["run", "--", "/bin/sh", "-c", script])
    }
}

/// Copies in a child process: a file that this one held open for writing while another test forks
/// could not be executed.
fn install(from: &Path, to: &Path) {
    stdout(Command::new("install").arg("-D").args([from, to]));
}

fn empty_library(path: &Path) {
    compile(path, "", &["-shared"]);
}

fn compile(path: &Path, source: &str, flags: &[&str]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    stdout(Command::new("cc").arg(file.path()).args(flags).arg("-o").arg(path));
}

/// The output of a command that must succeed and print no complaint.
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn assert_fails(command: &mut Command, status: i32, message: &str) {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    assert!(output.stdout.is_empty(), "{output:?}");
}
