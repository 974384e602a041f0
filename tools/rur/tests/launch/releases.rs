use crate::{Installation, assert_fails, compile, install, stdout};
use std::path::{Path, PathBuf};

const SUPPORTED: &str = "rur supports oneAPI 2025.3, 2026.0, 2026.1, 2026.2";

fn library_of(path: &Path, version: &str) {
    let source = format!(r#"__asm__(".ident \"Intel(R) oneAPI DPC++/C++ Compiler {version}\"");"#);
    compile(path, &source, &["-shared"]);
}

/// A program in `prefix/bin` that links `library` in `prefix/lib`, and prints `ran`.
fn program_with(prefix: &Path, library: &str, version: &str) -> PathBuf {
    library_of(&prefix.join("lib").join(library), version);
    let (program, folder) = (prefix.join("bin/program"), format!("-L{}/lib", prefix.display()));
    let flags = ["-Wl,--no-as-needed,-rpath,$ORIGIN/../lib", &folder, &format!("-l:{library}")];
    compile(&program, "#include <stdio.h>\nint main() { printf(\"ran\"); }", &flags);
    program
}

#[test]
fn a_native_program_of_an_unknown_release_is_refused_only_a_check() {
    let installation = Installation::new();
    for library in ["libsycl.so.9", "libur_loader.so.0"] {
        let program = program_with(&installation.path(library), library, "2027.0.1");
        let program = program.to_str().unwrap();
        let refusal = format!("{library}\" is of oneAPI 2027.0; {SUPPORTED}");
        assert_fails(&mut installation.rur(&["run", "--validate", program]), 125, &refusal);
        assert_eq!(installation.rur(&["run", program]).output().unwrap().stdout, b"ran");
        let named = ["run", "--validate", "--abi", "2026.2", program];
        assert_eq!(stdout(&mut installation.rur(&named)), "ran");
    }
    let known = program_with(&installation.path("known"), "libsycl.so.8", "2025.3.2");
    assert_eq!(stdout(&mut installation.rur(&["run", known.to_str().unwrap()])), "ran");
}

#[test]
fn an_unknown_libsycl_with_its_loader_built_in_gets_none_of_rurs_variables() {
    let installation = Installation::new();
    library_of(&installation.path("venv/lib/libsycl.so.9"), "2027.0.0");
    install("/usr/bin/printenv".as_ref(), &installation.path("venv/bin/python3"));
    std::fs::write(installation.path("text"), "#!/usr/bin/env python3\n").unwrap();
    install(&installation.path("text"), &installation.path("script"));
    let active = |arguments: &[&str]| {
        let mut rur = installation.rur(arguments);
        rur.env("PATH", installation.path("venv/bin"));
        rur
    };
    for arguments in [&["run", "python3"][..], &["run", "./script"], &["env"]] {
        let done = active(arguments).output().unwrap();
        let line = format!("2027.0; {SUPPORTED}, so the program runs on its own runtime\n");
        assert!(String::from_utf8_lossy(&done.stderr).ends_with(&line), "{done:?}");
        assert!(!String::from_utf8_lossy(&done.stdout).contains("libur_"), "{done:?}");
    }
    assert_eq!(stdout(&mut active(&["run", "/bin/echo", "ran"])), "ran\n");
}

#[test]
fn the_named_release_reaches_the_program_and_an_unknown_name_is_refused() {
    let installation = Installation::new();
    let show = ["run", "--abi", " 2025.3.3", "/usr/bin/printenv", "RUR_ABI"];
    assert_eq!(stdout(&mut installation.rur(&show)), "2025.3\n");
    let exports = stdout(&mut installation.rur(&["env", "--abi=2026.0"]));
    assert!(exports.contains("export RUR_ABI=2026.0\n"), "{exports}");
    assert_fails(&mut installation.rur(&["run", "--abi", "2024.2", "/bin/true"]), 2, SUPPORTED);
    assert_fails(installation.shell("echo ran").env("RUR_ABI", "new"), 125, SUPPORTED);
}

#[test]
fn intels_loader_in_the_commands_environment_is_not_taken_for_rurs() {
    let installation = Installation::with_layout("bin", "lib/rur");
    library_of(&installation.path("lib/libur_loader.so"), "2026.1.1");
    let preloaded = stdout(&mut installation.shell("printf %s \"$LD_PRELOAD\""));
    assert_eq!(Path::new(&preloaded), installation.library);
    std::fs::remove_file(&installation.library).unwrap();
    assert_fails(&mut installation.shell("echo ran"), 125, "lib/libur_loader.so\" is not rur's");
}

#[test]
fn a_program_with_the_built_in_loader_does_not_start_without_the_adapter_libraries() {
    let installation = Installation::new();
    std::fs::remove_file(installation.path("rur/libur_adapter_level_zero.so")).unwrap();
    let run = |release| installation.rur(&["run", "--abi", release, "/bin/echo", "ran"]);
    assert_fails(&mut run("2026.2"), 125, "libur_adapter_level_zero.so\" is missing");
    assert_eq!(stdout(&mut run("2026.1")), "ran\n");
}

#[test]
fn rurs_layers_leave_urs_variable_and_other_names_stay() {
    let installation = Installation::new();
    let shown = |names: &str| {
        let mut show = installation.shell("echo \"${UR_ENABLE_LAYERS-unset} $RUR_LAYERS\"");
        stdout(show.env("UR_ENABLE_LAYERS", names).env("RUR_LAYERS", "UR_LAYER_TRACING"))
    };
    let both = "UR_LAYER_TRACING,UR_LAYER_LEAK_CHECKING\n";
    assert_eq!(shown(" ur_layer_leak_checking;"), format!("unset {both}"));
    assert_eq!(shown("UR_LAYER_ASAN,UR_LAYER_LEAK_CHECKING"), format!("UR_LAYER_ASAN {both}"));
    assert_eq!(shown("UR_LAYER_TRACING"), "UR_LAYER_TRACING UR_LAYER_TRACING\n");
}

#[test]
fn the_users_forced_adapters_move_aside_once_however_deep_the_nesting() {
    let installation = Installation::new();
    let environment = |arguments: &[&str]| {
        let forced = "/plug-ins/a.so, '/plug-ins/b.so'";
        stdout(installation.rur(arguments).env("UR_ADAPTERS_FORCE_LOAD", forced))
    };
    let once = environment(&["run", "env"]);
    assert!(once.contains("RUR_ADAPTERS_FORCE_LOAD=/plug-ins/a.so,/plug-ins/b.so\n"), "{once}");
    assert_eq!(environment(&["run", installation.rur.to_str().unwrap(), "run", "env"]), once);
}
