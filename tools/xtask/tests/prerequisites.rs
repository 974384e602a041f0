//! The README's two commands, on a machine that has only some programs.

use std::os::unix::fs::symlink;
use std::process::{Command, Output};

/// Runs a task with only `programs` on `PATH`, each of which succeeds.
fn xtask(task: &str, programs: &[&str]) -> Output {
    let (bin, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for program in programs {
        symlink("/bin/true", bin.path().join(program)).unwrap();
    }
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.arg(task).env_clear().env("PATH", bin.path()).env("XDG_CACHE_HOME", cache.path());
    let output = xtask.output().unwrap();
    assert_eq!(cache.path().read_dir().unwrap().count(), 0, "it has begun to fetch");
    output
}

fn refusal(task: &str, programs: &[&str]) -> String {
    let output = xtask(task, programs);
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_demo_names_all_that_is_missing_before_it_starts() {
    assert_eq!(
        refusal("demo", &["cc"]),
        "error: this machine lacks Python 3.11 or later, Python's modules venv and ensurepip\n  \
         On Debian 12, as root: apt-get install python3 python3-venv\n"
    );
}

#[test]
fn the_tests_name_all_that_is_missing_before_they_start() {
    let message = refusal("test", &["cc", "git", "apt-get"]);
    let [lacks, install, advice] = Vec::from_iter(message.lines())[..] else { panic!("{message}") };
    assert!(lacks.ends_with("micromamba") && advice.ends_with("Put it on PATH."), "{message}");
    let packages = Vec::from_iter(install.split_once("apt-get install ").unwrap().1.split(' '));
    let wanted =
        "g++ python3 python3-venv cmake make pkgconf groff-base valgrind chromium clang-15";
    assert!(wanted.split(' ').all(|it| packages.contains(&it)), "{message}");
    assert!(!packages.contains(&"gcc") && !packages.contains(&"git"), "{message}");
}

#[test]
fn ci_gets_each_missing_package_once_and_no_other() {
    let listed = String::from_utf8(xtask("missing-packages", &["cc", "python3"]).stdout).unwrap();
    let count = |package| listed.lines().filter(|line| *line == package).count();
    assert_eq!(["clang-15", "llvm-spirv-15", "g++", "gcc", "python3"].map(count), [1, 1, 1, 0, 0]);
}
