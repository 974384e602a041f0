//! A program that rur cannot serve runs on the loader that it came with.
//!
//! rur's library has that loader's name, so the dynamic linker has not loaded it. It is opened here
//! by its path, and each export then jumps to its function. Only loader configs stay rur's, since
//! the program has made one before anything is decided.

use crate::choice;
use crate::slots::{CORE, FunctionPointer, FunctionTable};
use crate::{exports, linker};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use rur::core::release::{self, FORCE_LOAD};
use rur::core::{config, entry, log};
use rur_adapter_common::library::{all_loaded, is_sycl};
use std::error::Error;
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};
use ur_api::lock;
use ur_api::sys::*;

/// The sanitizers that the program has asked for in its config.
static SANITIZERS: Mutex<Vec<CString>> = Mutex::new(Vec::new());
static OWN_LOADER: OnceLock<Option<OwnLoader>> = OnceLock::new();

pub struct OwnLoader {
    library: Library,
    functions: FunctionTable,
}

/// The program's own loader, if rur has stepped aside.
pub fn current() -> Option<&'static OwnLoader> {
    OWN_LOADER.get()?.as_ref()
}

/// The first call decides.
pub fn decide() -> Option<&'static OwnLoader> {
    let step_aside = || {
        let (reason, path) = (reason()?, substitute()?);
        let opened = OwnLoader::open(&path).inspect_err(|cause| {
            log::notice(&format!("the program's own runtime does not load: {cause}"));
        });
        let loader = opened.ok()?;
        log::notice(&format!("{reason}, so the program runs on its own runtime"));
        exports::step_aside(loader.slots(), |name| loader.find(name));
        Some(loader)
    };
    OWN_LOADER.get_or_init(step_aside).as_ref()
}

fn reason() -> Option<String> {
    let named = std::env::var("UR_ENABLE_LAYERS").unwrap_or_default();
    if !lock(&SANITIZERS).is_empty() || named.split([',', ';']).any(rur_layers::is_sanitizer) {
        return Some("Intel's device sanitizers are on".into());
    }
    choice::unknown_release().map(|refusal| refusal.message().to_owned())
}

/// The loader to step aside for. There is none if the user would trust a check that never ran.
fn substitute() -> Option<PathBuf> {
    let has_checks = rur::core::has_own_layers();
    let loaded = all_loaded();
    let library = loaded.iter().find(|it| is_sycl(it));
    let path = match library {
        Some(library) => linker::own_loader(library, &loaded),
        None => linker::displaced_loader(&loaded),
    };
    path.filter(|it| !has_checks && release::origin(it).is_ok_and(|it| it != release::Origin::Rur))
}

/// Takes a sanitizer where rur will step aside for it. libsycl would print a refusal, and go on.
///
/// # Safety
/// As for `urLoaderConfigEnableLayer`.
pub unsafe extern "C" fn enable_layer(config: LoaderConfigHandle, name: *const c_char) -> Code {
    // SAFETY: the caller's promise.
    unsafe {
        let text = (!name.is_null() && !config.is_null()).then(|| CStr::from_ptr(name));
        let sanitizer = text.filter(|it| rur_layers::is_sanitizer(&it.to_string_lossy()));
        match sanitizer.filter(|_| substitute().is_some()) {
            Some(sanitizer) => {
                lock(&SANITIZERS).push(sanitizer.to_owned());
                Code::SUCCESS
            }
            None => entry::urLoaderConfigEnableLayer(config, name),
        }
    }
}

impl OwnLoader {
    fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: it is the library that the program would have loaded without rur.
        let library =
            with_own_adapters(|| unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) });
        let library = library.map_err(|error| error.source().unwrap_or(&error).to_string())?;
        let mut own = Self { library, functions: crate::slots::of(Table::UNSUPPORTED) };
        for (at, function) in SIGNATURES.iter().enumerate() {
            own.functions[at] = own.find(function.c_name).unwrap_or(own.functions[at]);
        }
        Ok(own)
    }

    pub fn find(&self, name: &str) -> Option<FunctionPointer> {
        // SAFETY: the address is not called here.
        unsafe { self.library.get::<*const ()>(name) }.ok().map(|it| FunctionPointer(*it))
    }

    /// What the exports lead to.
    fn slots(&self) -> FunctionTable {
        let stays = |at: usize| SIGNATURES[at].c_name.starts_with("urLoaderConfig");
        std::array::from_fn(|at| if stays(at) { CORE[at] } else { self.functions[at] })
    }

    /// `urLoaderInit`, with a config of this loader's that says what `config` does.
    ///
    /// # Safety
    /// `config` must be null or live.
    pub unsafe fn init(&self, flags: DeviceInitFlags, config: LoaderConfigHandle) -> Code {
        // SAFETY: the caller's promise. Each slot holds a function, and the loader's own have had
        // the same signatures in every release.
        unsafe {
            let (own, setup) = (
                std::mem::transmute::<FunctionTable, Table>(self.functions),
                config::setup(config),
            );
            let mut copy = LoaderConfigHandle::NULL;
            with_own_adapters(|| {
                let created = (own.urLoaderConfigCreate)(&mut copy);
                if created != Code::SUCCESS {
                    return created;
                }
                let layers = setup.enabled.iter().filter_map(|it| CString::new(*it).ok());
                // As without rur, a layer that this loader lacks does not stop the program.
                for layer in layers.chain(lock(&SANITIZERS).clone()) {
                    (own.urLoaderConfigEnableLayer)(copy, layer.as_ptr());
                }
                if let Some((callback, data)) = setup.locator.map(|it| it.parts()) {
                    (own.urLoaderConfigSetCodeLocationCallback)(copy, callback, data);
                }
                let started = (own.urLoaderInit)(flags, copy);
                (own.urLoaderConfigRelease)(copy);
                started
            })
        }
    }
}

/// Runs `read` while [`FORCE_LOAD`] has only what the user put there, and not rur's adapters. The
/// program's children need those again.
///
/// An old loader takes an empty value for an empty list, and `unsetenv` is not safe beside other
/// threads. So the variable's entry is exchanged in place, which a reader sees whole or not at all.
fn with_own_adapters<T>(read: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        static mut environ: *const AtomicPtr<c_char>;
    }
    // SAFETY: the list is null or ends with a null entry, and is read as `getenv` reads it.
    let entry_at = |index| unsafe { environ.as_ref().map(|_| &*environ.add(index)) };
    let entry_where = |test: &dyn Fn(*mut c_char) -> bool| {
        let mut entries = (0..).map_while(entry_at).take_while(|it| !it.load(SeqCst).is_null());
        entries.find(|it| test(it.load(SeqCst)))
    };
    let prefix = format!("{FORCE_LOAD}=");
    let is_it = |text: *mut c_char| {
        // SAFETY: an entry is a C string.
        unsafe { CStr::from_ptr(text) }.to_bytes().starts_with(prefix.as_bytes())
    };
    let Some(entry) = entry_where(&is_it) else { return read() };
    let users = release::forced_adapters();
    let users = Vec::from_iter(users.iter().map(|it| it.as_os_str().as_bytes())).join(&b',');
    let stand_in = if users.is_empty() {
        b"RUR_STEPS_ASIDE=1".into()
    } else {
        [prefix.as_bytes(), &users].concat()
    };
    // It is never freed, since another thread may have read the entry.
    let stand_in = CString::new(stand_in).unwrap_or_default().into_raw();
    let original = entry.swap(stand_in, SeqCst);
    let result = read();
    // The list may have moved meanwhile.
    entry_where(&|text| text == stand_in).inspect(|entry| entry.store(original, SeqCst));
    result
}
