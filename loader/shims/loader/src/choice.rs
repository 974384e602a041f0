//! Which release this process speaks. Only the process can tell: a script hides its programs from
//! `rur run`, and may start those of several releases.

#![deny(unsafe_code)]

use crate::linker;
use crate::shim::Shim;
use rur::core::{fork, log, release};
use rur_adapter_common::library::{all_loaded, is_named, is_sycl};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use ur_api::sys::BASE_RELEASE;
use ur_api::{Error, Result, ensure, lock};

pub struct Choice {
    pub shim: &'static Shim,
    pub caller: Caller,
    /// The SYCL runtime or the loader that the program came with. Plug-ins lie beside it.
    pub library: Option<PathBuf>,
}

/// Who calls this library.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Program,
    /// Another loader, through one of our adapter libraries.
    Loader,
}

/// The first call decides. libsycl would swallow a refusal, so that is printed too.
pub fn get(caller: Caller) -> Result<&'static Choice> {
    static CHOICE: OnceLock<Result<Choice>> = OnceLock::new();
    let choice = CHOICE.get_or_init(|| choose(caller).inspect_err(tell));
    let choice = choice.as_ref().map_err(Clone::clone)?;
    refuse_later_mixture().map(|()| choice)
}

/// For a libsycl that has come after the first, and is of another release.
pub fn refuse_later_mixture() -> Result<()> {
    /// How many runtimes there were at the last look, and what was wrong with them.
    static SEEN: Mutex<(usize, Result<()>)> = Mutex::new((0, Ok(())));
    let runtimes = runtimes(&all_loaded());
    if runtimes.len() < 2 || fork::is_child() || release::from_environment()?.is_some() {
        return Ok(());
    }
    let mut seen = lock(&SEEN);
    if seen.0 != runtimes.len() {
        *seen = (runtimes.len(), refuse_mixture(&runtimes).inspect_err(tell));
    }
    seen.1.clone()
}

fn tell(refusal: &Error) {
    log::notice(refusal.message());
}

/// Why there is no shim for the program's one release, unless the user has named one.
pub fn unknown_release() -> Option<Error> {
    let libraries = witnesses(Caller::Program);
    let is_open =
        matches!(release::from_environment(), Ok(None)) && refuse_mixture(&libraries).is_ok();
    release_of(libraries.first().filter(|_| is_open)?).err()
}

fn runtimes(loaded: &[PathBuf]) -> Vec<PathBuf> {
    loaded.iter().filter(|path| is_sycl(path)).cloned().collect()
}

fn choose(caller: Caller) -> Result<Choice> {
    let libraries = witnesses(caller);
    let release = match release::from_environment()? {
        Some(named) => named,
        None if libraries.is_empty() && caller == Caller::Loader => {
            return Err(release::refusal(format_args!(
                "the loader that opens rur's adapters is in no libsycl or libur_loader.so, so \
                 `rur run --abi RELEASE` must name its release"
            )));
        }
        None => common_release(&libraries)?,
    };
    Ok(Choice { shim: Shim::of(release), caller, library: libraries.into_iter().next() })
}

/// The libraries whose release the program was built for.
fn witnesses(caller: Caller) -> Vec<PathBuf> {
    let loaded = all_loaded();
    let runtimes = runtimes(&loaded);
    if !runtimes.is_empty() {
        return runtimes;
    }
    let is_other_loader = |path: &PathBuf| {
        is_named(path, "libur_loader.so")
            && release::origin(path).ok() != Some(release::Origin::Rur)
    };
    match caller {
        Caller::Loader => loaded.into_iter().filter(is_other_loader).collect(),
        Caller::Program => Vec::from_iter(linker::displaced_loader(&loaded)),
    }
}

fn common_release(libraries: &[PathBuf]) -> Result<&'static str> {
    refuse_mixture(libraries)?;
    libraries.first().map_or(Ok(BASE_RELEASE), |first| release_of(first))
}

/// The first init asks twice, and a library without a compiler version takes long to read.
fn release_of(library: &Path) -> Result<&'static str> {
    static FIRST: OnceLock<(PathBuf, Result<&str>)> = OnceLock::new();
    let read = || release::of_library(library);
    let (known, release) = FIRST.get_or_init(|| (library.into(), read()));
    if known == library { release.clone() } else { read() }
}

fn refuse_mixture(libraries: &[PathBuf]) -> Result<()> {
    let [first, others @ ..] = libraries else { return Ok(()) };
    let name = |library| release::name_of(library).unwrap_or_else(|| "of no known release".into());
    for library in others {
        let (release, other) = (name(first), name(library));
        ensure!(
            other == release,
            UNSUPPORTED_VERSION,
            "this process mixes oneAPI {release} ({first:?}) and {other} ({library:?})"
        );
    }
    Ok(())
}
