//! The functions that the process's libraries link, read from their tables in memory.

use libc::{Elf64_Sym, dl_phdr_info};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// Looks for names among the imports, again only when a library has been loaded.
pub struct ImportWatch {
    names: &'static [&'static CStr],
    /// The dynamic linker's count of loads at the last look that found nothing.
    loads: AtomicU64,
}

impl ImportWatch {
    pub const fn new(names: &'static [&'static CStr]) -> Self {
        Self { names, loads: AtomicU64::new(0) }
    }

    pub fn is_any_imported(&self) -> bool {
        const UNCHANGED: c_int = 1;
        const FOUND: c_int = 2;
        type Look<'a> = (&'a ImportWatch, u64);
        unsafe extern "C" fn visit(it: *mut dl_phdr_info, _: usize, look: *mut c_void) -> c_int {
            // SAFETY: the dynamic linker passes a loaded library, and the pointer that it was given.
            unsafe {
                let (watch, loads) = &mut *look.cast::<Look>();
                *loads = (*it).dlpi_adds;
                match *loads == watch.loads.load(Relaxed) {
                    true => UNCHANGED,
                    false if imports_any(&*it, watch.names) == Some(true) => FOUND,
                    false => 0,
                }
            }
        }
        let mut look: Look = (self, 0);
        // SAFETY: `visit` takes `look`, which outlives the call.
        let is_found =
            unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut look).cast()) } == FOUND;
        if !is_found {
            self.loads.store(look.1, Relaxed);
        }
        is_found
    }
}

/// # Safety
/// The library must stay loaded.
unsafe fn imports_any(library: &dl_phdr_info, names: &[&CStr]) -> Option<bool> {
    let base = library.dlpi_addr as usize;
    // SAFETY: these are the tables that the dynamic linker reads itself. The dynamic section ends with
    // a zero tag, and the hash table's second word counts the symbols before the defined ones.
    unsafe {
        let segments = std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
        let dynamic = segments.iter().find(|it| it.p_type == libc::PT_DYNAMIC)?;
        let first = (base + dynamic.p_vaddr as usize) as *const [usize; 2];
        let table = |tag| {
            let mut entries = (0..).map(|index| *first.add(index)).take_while(|it| it[0] != 0);
            // The linker has added the base, unless the section is read-only.
            entries.find(|it| it[0] == tag).map(|[_, at]| if at < base { base + at } else { at })
        };
        let count = *(table(DT_GNU_HASH)? as *const u32).add(1) as usize;
        let symbols = std::slice::from_raw_parts(table(DT_SYMTAB)? as *const Elf64_Sym, count);
        let text = table(DT_STRTAB)? as *const c_char;
        let mut undefined = symbols.iter().filter(|symbol| symbol.st_shndx == 0);
        Some(undefined.any(|it| names.contains(&CStr::from_ptr(text.add(it.st_name as usize)))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_is_imported_is_found_and_each_time() {
        // The C library defines the second, and nothing here calls it.
        for (names, expected) in [(&[c"dl_iterate_phdr"], true), (&[c"strfry"], false)] {
            let watch = ImportWatch::new(names);
            assert_eq!([watch.is_any_imported(), watch.is_any_imported()], [expected; 2]);
        }
    }
}
