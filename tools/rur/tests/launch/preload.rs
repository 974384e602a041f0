use crate::{Installation, assert_fails, empty_library, stdout};
use std::path::Path;
use std::process::Command;

const SHOW_MAPS: &str = "cat /proc/self/maps";

fn assert_mapped(command: &mut Command, library: &Path) {
    let maps = stdout(command);
    assert!(maps.contains(library.to_str().unwrap()), "{library:?} is not in\n{maps}");
}

#[test]
fn the_library_is_found_beside_the_command_or_in_lib() {
    for (bin, lib) in
        [("release", "release"), ("bin", "lib"), ("bin", "lib/rur"), ("my apps/bin", "my apps/lib")]
    {
        let installation = Installation::with_layout(bin, lib);
        assert_mapped(&mut installation.shell(SHOW_MAPS), &installation.library);
    }
}

#[test]
fn a_missing_library_is_named_and_nothing_runs() {
    let installation = Installation::with_layout("bin", "elsewhere");
    assert_fails(&mut installation.shell("echo ran"), 125, "libur_loader.so is neither in");
    assert_fails(&mut installation.rur(&["env"]), 125, "libur_loader.so is neither in");
}

#[test]
fn a_path_that_the_dynamic_linker_would_misread_is_refused() {
    for folder in ["a:b", "$LIB"] {
        let installation = Installation::with_layout(folder, folder);
        assert_fails(&mut installation.shell("echo ran"), 125, "move rur to another folder");
    }
}

#[test]
fn the_users_preloads_stay_first_and_another_loader_is_replaced() {
    let installation = Installation::new();
    let (own, other) = (installation.path("own.so"), installation.path("libur_loader.so.0"));
    empty_library(&own);
    empty_library(&other);
    let mut show = installation.shell("printf %s \"$LD_PRELOAD\"");
    show.env("LD_PRELOAD", format!("{} {}", other.display(), own.display()));
    assert_eq!(stdout(&mut show), format!("{}:{}", own.display(), installation.library.display()));
}

#[test]
fn nesting_changes_nothing() {
    for folder in ["plain", "with space"] {
        let installation = Installation::with_layout(folder, folder);
        let environment = |arguments: &[&str]| {
            stdout(installation.rur(arguments).env("LD_LIBRARY_PATH", "/users/own"))
        };
        let once = environment(&["run", "env"]);
        assert!(once.contains("/users/own\n"), "{once}");
        assert_eq!(environment(&["run", installation.rur.to_str().unwrap(), "run", "env"]), once);
    }
}

#[test]
fn a_shell_that_evaluates_env_preloads_the_library() {
    for folder in ["plain", "it's $HOME `id` \"x\""] {
        let installation = Installation::with_layout(folder, folder);
        let script = stdout(&mut installation.rur(&["env"])) + SHOW_MAPS;
        assert_mapped(Command::new("sh").args(["-c", &script]), &installation.library);
    }
}
