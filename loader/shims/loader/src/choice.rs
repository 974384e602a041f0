//! Which release this process speaks. Only the process can tell: a script hides its programs from
//! `rur run`, and may start those of several releases.

#![deny(unsafe_code)]

use crate::linker;
use crate::shim::Shim;
use rur::core::{log, release};
use rur_adapter_common::library::{all_loaded, is_named, is_sycl};
use std::path::PathBuf;
use std::sync::OnceLock;
use ur_api::sys::BASE_RELEASE;
use ur_api::{Result, ensure};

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
    let choose = || choose(caller).inspect_err(|refusal| log::notice(refusal.message()));
    CHOICE.get_or_init(choose).as_ref().map_err(Clone::clone)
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
    let runtimes: Vec<_> = loaded.iter().filter(|path| is_sycl(path)).cloned().collect();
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
    let [first, others @ ..] = libraries else { return Ok(BASE_RELEASE) };
    let release = release::of_library(first)?;
    for library in others {
        let other = release::of_library(library)?;
        ensure!(
            other == release,
            UNSUPPORTED_VERSION,
            "this process mixes oneAPI {release} ({first:?}) and {other} ({library:?})"
        );
    }
    Ok(release)
}
