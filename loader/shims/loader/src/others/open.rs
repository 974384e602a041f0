//! Opens an adapter of another maker, if it is of the active release. One of another release would
//! load without a word, and fail at some later call.

use super::Other;
use crate::shim::{SHIMS, Shim};
use crate::slots::{self, COUNT, FunctionPointer, FunctionTable};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use rur::core::ask;
use rur::core::release::{self, Origin};
use std::error::Error;
use std::path::Path;
use ur_api::sys::{ApiVersion, Code, Table};

pub enum Failure {
    Refused(String),
    Unloadable(String),
}

/// Several times the longest table, for an adapter of a release that we do not know.
const ROOM: usize = 256;
const UNTOUCHED: FunctionPointer = FunctionPointer(std::ptr::without_provenance(1));
const EMPTY: FunctionPointer = FunctionPointer(std::ptr::null());

pub fn open(path: &Path, shim: &Shim) -> Result<Vec<Other>, Failure> {
    let active = shim.release;
    let mismatch = |found: &str| {
        Failure::Refused(format!("it is of oneAPI {found}, and this program is of {active}"))
    };
    let origin = release::origin(path).map_err(|error| Failure::Refused(error.message().into()))?;
    match &origin {
        Origin::OneApi(release) if release != active => return Err(mismatch(release)),
        _ => {}
    }
    // A bare name would be searched for, and is not the file that was checked.
    // SAFETY: it is the user's adapter, whose initialisers we must trust.
    let library = unsafe { Library::open(Some(Path::new(".").join(path)), RTLD_LAZY | RTLD_LOCAL) };
    let library = library
        .map_err(|error| Failure::Unloadable(error.source().unwrap_or(&error).to_string()))?;
    // Its threads and exit handlers may outlive any use of ours.
    let library = std::mem::ManuallyDrop::new(library);
    if origin == Origin::Unmarked && !has_tables_of(&library, shim) {
        return Err(match SHIMS.iter().find(|other| has_tables_of(&library, other)) {
            Some(other) => mismatch(other.release),
            None => Failure::Refused(format!(
                "it names no release, and its tables are not those of oneAPI {active}"
            )),
        });
    }
    let mut slots = [EMPTY; COUNT];
    for (getter, functions) in shim.tables {
        for (at, slot) in functions.iter().zip(read_table(&library, getter)) {
            slots[*at] = if slot == UNTOUCHED { EMPTY } else { slot };
        }
    }
    adapters(path, slots)
}

/// As far as the getter has written it; empty if there is none, or if it fails.
fn read_table(library: &Library, getter: &str) -> Vec<FunctionPointer> {
    let mut table = vec![UNTOUCHED; ROOM];
    // SAFETY: every getter has this signature, and there is room for its table.
    let code = unsafe {
        let getter =
            library.get::<unsafe extern "C" fn(ApiVersion, *mut FunctionPointer) -> Code>(getter);
        getter.map(|getter| getter(ApiVersion::CURRENT, table.as_mut_ptr()))
    };
    let last = table.iter().rposition(|slot| *slot != UNTOUCHED);
    table.truncate(last.filter(|_| matches!(code, Ok(Code::SUCCESS))).map_or(0, |last| last + 1));
    table
}

/// A plug-in that another compiler has built names no release. Its tables still tell: each release
/// has its own set of them, with their own lengths.
fn has_tables_of(library: &Library, shim: &Shim) -> bool {
    let length = |shim: &Shim, getter| shim.table(getter).map_or(0, <[_]>::len);
    SHIMS.iter().flat_map(|any| any.tables).all(|(getter, _)| {
        let (found, expected) = (read_table(library, getter).len(), length(shim, getter));
        let tells_apart = SHIMS.iter().any(|other| length(other, getter) != expected);
        found == expected || (found < expected && !tells_apart)
    })
}

fn adapters(path: &Path, slots: FunctionTable) -> Result<Vec<Other>, Failure> {
    let unsupported = slots::of(Table::UNSUPPORTED);
    let filled: FunctionTable =
        std::array::from_fn(|at| if slots[at] == EMPTY { unsupported[at] } else { slots[at] });
    // SAFETY: each slot holds a function, and only those that no release changes are called.
    let essential: Table = unsafe { std::mem::transmute(filled) };
    // SAFETY: `ask::list` passes room as it states.
    let handles =
        ask::list(|room, first, count| unsafe { (essential.urAdapterGet)(room, first, count) })
            .map_err(|error| {
                Failure::Unloadable(format!("urAdapterGet gives {:?}", error.code()))
            })?;
    let handles = handles.into_iter().filter(|adapter| !adapter.is_null());
    let other = |adapter: ur_api::sys::AdapterHandle| {
        // SAFETY: the handle is live, and begins with a pointer to its table.
        let first_word = unsafe { adapter.0.cast::<usize>().read() };
        Other { path: path.to_owned(), adapter, first_word, slots, essential }
    };
    Ok(handles.map(other).collect())
}
