//! Finds Python environments from the file system alone, without starting an interpreter.

use rur_adapter_common::library::is_named;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The kernel's limits on a chain of symbolic links and on a `#!` line.
const MAX_LINKS: usize = 40;
const MAX_SHEBANG_BYTES: u64 = 256;

/// The prefixes that `program` may take wheels from, the likeliest first.
pub fn prefixes(program: Option<&OsStr>) -> Vec<PathBuf> {
    let mut prefixes = Vec::new();
    if let Some(program) = program.and_then(find_program) {
        prefixes.extend(prefixes_of(&program));
        prefixes.extend(shebang_of(&program).iter().take(1).flat_map(|path| prefixes_of(path)));
    }
    prefixes.extend(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_in));
    let default_python = ["python3", "python"].iter().find_map(|name| find_program(name.as_ref()));
    prefixes.extend(default_python.iter().flat_map(|path| prefixes_of(path)));
    prefixes
        .extend(folder_in("PYTHONUSERBASE").or_else(|| Some(folder_in("HOME")?.join(".local"))));
    prefixes
}

/// The prefixes of `program`'s interpreter, if it is Python or a Python script.
pub fn own_prefixes(program: &Path) -> Option<Vec<PathBuf>> {
    let interpreter = match &shebang_of(program)[..] {
        [] => program.to_owned(),
        [env, name, ..] if env.ends_with("env") => find_program(name.as_os_str())?,
        [interpreter, ..] => interpreter.clone(),
    };
    is_named(&interpreter, "python").then(|| prefixes_of(&interpreter))
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The file that `execvp` would run.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let path = if name.as_bytes().contains(&b'/') {
        Some(PathBuf::from(name)).filter(is_executable)
    } else {
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_executable)
    };
    std::path::absolute(path?).ok()
}

/// The prefix of each link on the way to the real file. The first matters for a venv's `python`,
/// which links out of its environment, and the last for a pipx script, which links into one.
fn prefixes_of(program: &Path) -> Vec<PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let prefix = |file: PathBuf| {
        let folder = fs::canonicalize(file.parent()?).ok()?;
        let above = folder.parent()?;
        if folder.ends_with("shims") { pyenv_prefix(above) } else { Some(above.to_owned()) }
    };
    std::iter::successors(Some(program.to_owned()), follow)
        .take(MAX_LINKS)
        .filter_map(prefix)
        .collect()
}

/// The words of a script's `#!` line.
fn shebang_of(script: &Path) -> Vec<PathBuf> {
    let mut start = Vec::new();
    let _ = File::open(script).and_then(|it| it.take(MAX_SHEBANG_BYTES).read_to_end(&mut start));
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    let words = line.unwrap_or_default().split(u8::is_ascii_whitespace);
    words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect()
}

/// The Python that the shims of the pyenv at `root` lead to.
fn pyenv_prefix(root: &Path) -> Option<PathBuf> {
    let versions = env::var("PYENV_VERSION").ok().filter(|it| !it.is_empty()).or_else(|| {
        let here = env::current_dir().unwrap_or_default();
        let local = here.ancestors().map(|folder| folder.join(".python-version"));
        local.chain([root.join("version")]).find_map(|file| fs::read_to_string(file).ok())
    })?;
    let first = versions.trim_start().split(|c: char| c == ':' || c.is_whitespace()).next()?;
    Some(root.join("versions").join(first))
}
