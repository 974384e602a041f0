//! The bytes behind an allocation.

use std::alloc::Layout;
use std::ffi::{CStr, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError, RwLock};

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};

use crate::config::config;
use crate::error::{Error, Result};
use crate::lock;

pub const HOST_PAGE: usize = 4096;
pub const SHARED_FILE: &CStr = c"ze-soft-ipc";
/// Enough for the widest type and no more, so that nothing can rely on whole pages.
const DEFAULT_ALIGNMENT: usize = 128;
/// How much of a new allocation is filled with junk, so that nothing can rely on zeros.
const JUNK_BYTES: usize = 64 << 10;

/// Written while pages are replaced by those of a file.
static MOVING: RwLock<()> = RwLock::new(());

/// Runs a command, whose writes would be lost if its memory moved to a file meanwhile.
pub fn while_in_place<T>(command: impl FnOnce() -> T) -> T {
    let _still = MOVING.read().unwrap_or_else(PoisonError::into_inner);
    command()
}

pub struct Storage {
    pub base: usize,
    pub size: usize,
    /// At or before `base`.
    start: usize,
    source: Source,
}

enum Source {
    /// With the file that has taken its place, once it is shared.
    Heap(Layout, Mutex<Option<File>>),
    File,
    Caller,
}

fn system_failure() -> Error {
    refusal!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "{}", std::io::Error::last_os_error())
}

impl Storage {
    pub fn is_callers(&self) -> bool {
        matches!(self.source, Source::Caller)
    }

    /// Only memory with `own_pages` can be shared.
    pub fn from_heap(size: usize, alignment: usize, own_pages: bool) -> Result<Self> {
        let exhausted = || {
            refusal!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no room for {size} bytes")
        };
        let alignment = alignment.max(DEFAULT_ALIGNMENT);
        let (offset, layout) = match own_pages {
            true => {
                let offset = alignment % HOST_PAGE;
                let pages = size.saturating_add(offset).checked_next_multiple_of(HOST_PAGE);
                let pages = pages.ok_or_else(exhausted)?;
                (offset, Layout::from_size_align(pages, alignment.max(HOST_PAGE)))
            }
            false => (0, Layout::from_size_align(size, alignment)),
        };
        let layout = layout.map_err(|_| exhausted())?;
        // SAFETY: the size is not zero.
        let start =
            std::ptr::NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or_else(exhausted)?;
        if config().work {
            // SAFETY: the allocation has at least this many bytes.
            unsafe { start.write_bytes(0xcd, offset + size.min(JUNK_BYTES)) };
        }
        let (start, source) = (start.as_ptr() as usize, Source::Heap(layout, Mutex::default()));
        Ok(Self { base: start + offset, size, start, source })
    }

    /// Shows `size` bytes of a file from `offset` on, or else all the rest.
    pub fn from_file(descriptor: RawFd, offset: usize, size: Option<usize>) -> Result<Self> {
        // SAFETY: the call refuses a bad descriptor.
        let length = unsafe { libc::lseek(descriptor, 0, libc::SEEK_END) };
        let rest = usize::try_from(length).unwrap_or(0).saturating_sub(offset);
        let size = size.unwrap_or(rest);
        ensure!(
            (1..=rest).contains(&size),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "descriptor {descriptor} is no buffer of {size} bytes"
        );
        let (anywhere, access) = (std::ptr::null_mut(), PROT_READ | PROT_WRITE);
        // SAFETY: the mapping goes where nothing is.
        let start =
            unsafe { libc::mmap(anywhere, offset + size, access, MAP_SHARED, descriptor, 0) };
        ensure!(
            start != MAP_FAILED,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a buffer of {length} bytes cannot be mapped: {}",
            std::io::Error::last_os_error()
        );
        Ok(Self {
            base: start as usize + offset,
            size,
            start: start as usize,
            source: Source::File,
        })
    }

    /// Memory that stays the caller's.
    pub fn borrowed(base: usize, size: usize) -> Self {
        Self { base, size, start: base, source: Source::Caller }
    }

    /// The file that holds the bytes from now on, and their offset in it. It is open until the drop.
    pub fn share(&self) -> Result<(RawFd, usize)> {
        let offset = self.base - self.start;
        let (pages, mut file) = match &self.source {
            Source::Heap(layout, file) if layout.align() >= HOST_PAGE => {
                (layout.size(), lock(file))
            }
            _ => return Err(refusal!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the memory is imported")),
        };
        if file.is_none() {
            let _moving = MOVING.write().unwrap_or_else(PoisonError::into_inner);
            let new = anonymous_file(SHARED_FILE)?;
            // SAFETY: the pages are this allocation's alone, and no command runs.
            unsafe {
                let bytes = std::slice::from_raw_parts(self.base as *const u8, self.size);
                new.write_all_at(bytes, offset as u64).map_err(|_| system_failure())?;
                self.replace_pages(pages, MAP_SHARED, new.as_raw_fd())?;
            }
            *file = Some(new);
        }
        Ok((file.as_ref().map_or(-1, File::as_raw_fd), offset))
    }

    /// # Safety
    /// The first `length` bytes are whole pages of this allocation, which nothing uses.
    unsafe fn replace_pages(&self, length: usize, flags: i32, descriptor: RawFd) -> Result {
        let (start, access) = (self.start as *mut c_void, PROT_READ | PROT_WRITE);
        // SAFETY: the caller's promise.
        let mapped = unsafe { libc::mmap(start, length, access, flags | MAP_FIXED, descriptor, 0) };
        if mapped == MAP_FAILED { Err(system_failure()) } else { Ok(()) }
    }
}

pub fn anonymous_file(name: &CStr) -> Result<File> {
    // SAFETY: the name is a C string, and the new descriptor is ours.
    unsafe {
        let descriptor = libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC);
        if descriptor < 0 { Err(system_failure()) } else { Ok(File::from_raw_fd(descriptor)) }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the memory came from the matching call above, and no command uses it any more.
        unsafe {
            match &self.source {
                Source::Heap(layout, file) => {
                    // The heap must not get pages that another process still sees.
                    let private = MAP_PRIVATE | MAP_ANONYMOUS;
                    if lock(file).is_none()
                        || self.replace_pages(layout.size(), private, -1).is_ok()
                    {
                        std::alloc::dealloc(self.start as *mut u8, *layout);
                    }
                }
                Source::File => {
                    libc::munmap(self.start as *mut c_void, self.base - self.start + self.size);
                }
                Source::Caller => {}
            }
        }
    }
}
