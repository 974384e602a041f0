//! Which adapters of other makers to load.

#![deny(unsafe_code)]

use super::Other;
use super::open::{Failure, open};
use crate::choice::{Caller, Choice};
use crate::linker;
use rur::core::log;
use rur::core::release::{self, FORCE_LOAD, MOST_OTHERS, PLUG_INS};
use rur::core::select::{Selection, backend_name};
use rur_adapter_common::library::is_named;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use ur_api::sys::{Backend, Enumerated};

/// Those that the user has named, and then the first plug-in that loads for each backend we lack.
pub fn load(choice: &Choice) -> Vec<Other> {
    let mut others = Vec::new();
    let mut tried = BTreeSet::new();
    let mut attempt = |path: &Path, is_forced: bool| {
        if !tried.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return false;
        }
        let opened = match others.len() < MOST_OTHERS {
            true => open(path, choice.shim),
            false => Err(Failure::Refused(format!("rur takes {MOST_OTHERS} adapters at most"))),
        };
        match opened.map(|found| others.extend(found)) {
            Ok(()) => return true,
            // A plug-in is often installed where its vendor's driver is not.
            Err(Failure::Unloadable(cause)) if !is_forced => {
                log::start();
                tracing::warn!("the adapter {path:?} is not loaded: {cause}");
            }
            Err(Failure::Unloadable(cause) | Failure::Refused(cause)) => {
                let cause = ur_api::text::line(&cause);
                log::notice(&format!("the adapter {path:?} is not loaded: {cause}"));
            }
        }
        false
    };
    let mut forced = release::forced_adapters();
    // Another loader opens those in UR's variable itself, and would get them twice.
    let taken = match choice.caller {
        Caller::Loader => release::listed_paths(FORCE_LOAD),
        Caller::Program => Vec::new(),
    };
    forced.retain(|path| taken.contains(path) || attempt(path, true));
    let folders = folders(choice);
    for backend in wanted_plug_ins() {
        let stem = format!("libur_adapter_{backend}.so");
        if !forced.iter().any(|path| is_named(path, &stem)) {
            let paths = folders.iter().map(|folder| folder.join(format!("{stem}.0")));
            paths.filter(|path| path.is_file()).any(|path| attempt(&path, false));
        }
    }
    others
}

/// In the order of Intel's loader.
fn folders(choice: &Choice) -> Vec<PathBuf> {
    let mut folders = release::listed_paths("UR_ADAPTERS_SEARCH_PATH");
    folders.extend(linker::search_path(linker::PROGRAM.as_ref()));
    folders.extend(choice.library.iter().filter_map(|it| Some(it.parent()?.to_owned())));
    folders
}

/// As for our own backends, no driver is opened whose devices the selector rules out.
fn wanted_plug_ins() -> impl Iterator<Item = &'static str> {
    let selection = Selection::read().ok().flatten();
    let backends = Backend::ENUMERATION.values.iter().map(|known| Backend(known.value));
    let wanted = backends.filter(move |it| selection.as_ref().is_none_or(|by| by.may_match(*it)));
    wanted.map(backend_name).filter(|name| PLUG_INS.contains(name))
}
