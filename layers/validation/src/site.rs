//! Places in the program. Each is kept once and for good, so an object only needs a pointer to it.

use crate::settings::Settings;
use crate::suppressions::RULES;
use crate::sync::{Link, slot_of};
use dashmap::{DashMap, DashSet};
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::LazyLock;
use ur_api::sys::CodeLocation;

/// Further places are known only by their function.
const MOST_SITES: usize = 1 << 16;
const MOST_FRAMES: usize = 24;
const CACHED: usize = 1024;

#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub function: &'static str,
    /// As in `main.cpp:3:5 in main`, or empty.
    source: String,
    frames: Vec<usize>,
    /// The name of the file that has called SYCL or UR, if a suppression needs that.
    pub library: Option<&'static str>,
}

/// A site with the addresses and numbers that it was first given by.
struct Known {
    key: [usize; 4],
    site: &'static Site,
}

static BY_KEY: LazyLock<DashMap<[usize; 4], &Known>> = LazyLock::new(DashMap::new);
static SITES: LazyLock<DashSet<&Site>> = LazyLock::new(DashSet::new);
static RECENT: [Link<Known>; CACHED] = [const { Link::none() }; CACHED];

impl Site {
    /// A function that is called from an unknown place.
    pub const fn bare(function: &'static str) -> Self {
        Self { function, source: String::new(), frames: Vec::new(), library: None }
    }

    /// Whether it shows more than its function.
    pub fn is_located(&self) -> bool {
        !self.source.is_empty() || !self.frames.is_empty()
    }

    /// Where this thread's current call of the bare function `self` comes from.
    #[inline]
    pub fn here(&'static self, settings: &Settings) -> &'static Self {
        let location = settings.locator.map_or_else(CodeLocation::default, |it| it.locate());
        if settings.backtraces || settings.names_libraries && self.needs_library() {
            return self.with_backtrace(&location, settings.backtraces);
        }
        if location.lineNumber == 0 {
            return self;
        }
        // The names are a compiler's constants, so their addresses tell them apart.
        let position = (location.lineNumber as usize) << 32 | location.columnNumber as usize;
        let [file, function] = [location.sourceFile.addr(), location.functionName.addr()];
        let key = [std::ptr::from_ref(self).addr(), file, function, position];
        let recent = &RECENT[slot_of::<CACHED>(key[0] ^ function ^ position)];
        match recent.get() {
            Some(known) if known.key.iter().zip(key).all(|(its, ours)| *its == ours) => known.site,
            _ => self.learn(key, &location, recent),
        }
    }

    #[cold]
    fn learn(
        &'static self,
        key: [usize; 4],
        at: &CodeLocation,
        recent: &Link<Known>,
    ) -> &'static Self {
        let known = BY_KEY.get(&key).map(|it| *it).or_else(|| {
            let new = || {
                let site = Self { source: source(at), ..self.clone() }.keep().unwrap_or(self);
                &*Box::leak(Box::new(Known { key, site }))
            };
            (BY_KEY.len() < MOST_SITES).then(|| *BY_KEY.entry(key).or_insert_with(new))
        });
        recent.set(known);
        known.map_or(self, |known| known.site)
    }

    #[cold]
    fn needs_library(&'static self) -> bool {
        static KNOWN: LazyLock<DashMap<usize, bool>> = LazyLock::new(DashMap::new);
        let (key, ask) = (std::ptr::from_ref(self).addr(), || {
            RULES.iter().any(|it| it.needs_library(self.function))
        });
        KNOWN.get(&key).map(|it| *it).unwrap_or_else(|| *KNOWN.entry(key).or_insert_with(ask))
    }

    #[cold]
    fn with_backtrace(&'static self, location: &CodeLocation, keeps_frames: bool) -> &'static Self {
        // The first few are the layer's own.
        let mut frames = [std::ptr::null_mut(); 2 * MOST_FRAMES];
        // SAFETY: it writes at most as many addresses as it is told.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
        let frames = frames[..count as usize].iter().map(|it| it.expose_provenance());
        let library = frames.clone().find_map(caller);
        let frames = frames.filter(|_| keeps_frames).collect();
        let site = Self { function: self.function, source: source(location), frames, library };
        site.keep().unwrap_or(self)
    }

    /// Threads that race may each keep a copy. Sites are compared by value, so that does no harm.
    fn keep(self) -> Option<&'static Self> {
        if let Some(known) = SITES.get(&self) {
            return Some(*known);
        }
        let site = &*Box::leak((SITES.len() < MOST_SITES).then(|| Box::new(self))?);
        SITES.insert(site);
        Some(site)
    }
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn text_at(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    ur_api::text::line(&text.to_string_lossy())
}

fn source(location: &CodeLocation) -> String {
    // SAFETY: a locator's strings are null or valid during the call.
    let (file, function) =
        unsafe { (text_at(location.sourceFile), text_at(location.functionName)) };
    let (line, column) = (location.lineNumber, location.columnNumber);
    match (line, function.is_empty()) {
        (0, _) => String::new(),
        // A release build of a SYCL program leaves out its files' names.
        _ if file.is_empty() => format!("line {line} in {function}"),
        (_, true) => format!("{file}:{line}:{column}"),
        (_, false) => format!("{file}:{line}:{column} in {function}"),
    }
}

/// The file that holds a return address, and a line that `addr2line` can go on from.
fn describe(frame: usize) -> (String, String) {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` leaves null or C strings in it.
    let (file, symbol, base) = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(frame as *const _, &mut found);
        (text_at(found.dli_fname), text_at(found.dli_sname), found.dli_fbase.addr())
    };
    let line = format!("{file}+{:#x} {symbol}", frame.wrapping_sub(base + 1));
    (file, line.trim_end().to_owned())
}

/// The name of the file that holds a return address, unless that is a part of the runtime.
fn caller(frame: usize) -> Option<&'static str> {
    static KNOWN: LazyLock<DashMap<usize, Option<&str>>> = LazyLock::new(DashMap::new);
    let ask = || {
        let (path, _) = describe(frame);
        let name = path.rsplit('/').next()?;
        let is_runtime = ["libur_", "libsycl.", "libsycl-", "libstdc++.", "libc."]
            .iter()
            .any(|it| name.starts_with(it));
        (!is_runtime).then(|| &*String::leak(name.into()))
    };
    // The dynamic linker's lock must not be taken under the map's.
    KNOWN.get(&frame).map(|it| *it).unwrap_or_else(|| {
        let name = ask();
        *KNOWN.entry(frame).or_insert(name)
    })
}

pub fn is_python() -> bool {
    // SAFETY: it only looks the name up.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"Py_IsInitialized".as_ptr()) }.is_null()
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.function)?;
        if !self.source.is_empty() {
            write!(out, " at {}", self.source)?;
        }
        let frames = self.frames.iter().map(|frame| describe(*frame));
        let mut shown = frames.skip_while(|(file, _)| file.contains("libur_")).take(MOST_FRAMES);
        shown.try_for_each(|(_, line)| write!(out, "\n        {line}"))
    }
}
