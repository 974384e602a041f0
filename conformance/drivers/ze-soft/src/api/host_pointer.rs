//! Ordinary memory that the driver keeps mapped for copies, through Intel's private functions.

use std::collections::BTreeMap;

use super::Driver;
use super::prelude::*;
use crate::objects::Kind;

struct ImportedPointer {
    start: usize,
    end: usize,
}

impl Kind for ImportedPointer {
    const NAME: &str = "imported_pointer";
}

type Imports = BTreeMap<usize, Ref<ImportedPointer>>;

static IMPORTS: Mutex<Imports> = Mutex::new(BTreeMap::new());

fn containing(imports: &Imports, address: usize) -> Option<Ref<ImportedPointer>> {
    imports.range(..=address).next_back().map(|(_, it)| it.clone()).filter(|it| address < it.end)
}

/// The import through which a command reaches these bytes.
pub fn import_around(address: Address, size: usize) -> Option<AnyRef> {
    let found = containing(&lock(&IMPORTS), address.0)?;
    (address.0 + size <= found.end).then_some(found)
}

/// A range inside an import succeeds, and is not counted.
pub fn zexDriverImportExternalPointer(_: Ref<Driver>, address: Address, size: usize) -> Result {
    let (start, end) = (address.0, address.0.saturating_add(size));
    ensure!(size != 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is empty");
    demand!(
        super::size_of_allocation(address) == 0,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{start:#x} is the driver's own memory"
    );
    let mut imports = lock(&IMPORTS);
    match imports.range(..end).next_back().map(|(_, it)| it).filter(|it| start < it.end) {
        Some(other) => ensure!(
            other.start <= start && end <= other.end,
            ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
            "the range overlaps the import at {:#x}",
            other.start
        ),
        None => _ = imports.insert(start, objects::without_handle(ImportedPointer { start, end })),
    }
    Ok(())
}

/// Any address in an import ends all of it.
pub fn zexDriverReleaseImportedPointer(_: Ref<Driver>, address: Address) -> Result {
    let mut imports = lock(&IMPORTS);
    let import = containing(&imports, address.0).ok_or_else(|| {
        refusal!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "{:#x} is not imported", address.0)
    })?;
    import.destroy()?;
    imports.remove(&import.start);
    Ok(())
}
