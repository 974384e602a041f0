//! rur as adapters under another loader, as libsycl has one built in from oneAPI 2026.2 on.
//!
//! That loader keeps init and teardown to itself. So the core starts when it first asks for an
//! adapter, and is torn down, with the layers' reports, when it has released the last.

use crate::choice::Caller;
use crate::slots::{FunctionPointer, FunctionTable};
use crate::{active, others};
use rur::core::release::{self, FORCE_LOAD, MOST_OTHERS, OTHERS_STUB};
use rur::core::{ask, entry, fork, log};
use rur_adapter_common::library::is_named;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};
use ur_api::edge::report;
use ur_api::object::Tag;
use ur_api::sys::{AdapterHandle, ApiVersion, Backend, Code, DeviceInitFlags, LoaderConfigHandle};
use ur_api::{Result, lock};

/// One count of `urLoaderInit`, on the other loader's behalf.
struct Session {
    /// Each with a reference of ours.
    adapters: Vec<AdapterHandle>,
    /// How many references to them that loader's users hold.
    references: usize,
}

/// A forked child must not lock it: a thread that the child lacks may have held it.
static SESSION: Mutex<Option<Session>> = Mutex::new(None);

impl Session {
    fn start() -> Result<Self> {
        // That loader has opened its layers by now. Its own OpenCL adapter is out of rur's reach, so
        // rur cannot step aside.
        if rur::core::has_intels_sanitizer() {
            log::notice(&format!(
                "Intel's device sanitizer runs over rur's adapters, which is tested only on CPUs; \
                 unset {FORCE_LOAD} to run it on Intel's own"
            ));
        }
        // SAFETY: the config is optional, and `ask::list` passes room as it states.
        unsafe {
            ask::check(entry::urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL))?;
            let adapters = ask::list(|room, first, count| entry::urAdapterGet(room, first, count))?;
            Ok(Self { adapters, references: 0 })
        }
    }

    fn end(self) {
        // SAFETY: these give back what `start` took.
        unsafe {
            for adapter in self.adapters {
                entry::urAdapterRelease(adapter);
            }
            entry::urLoaderTearDown();
        }
    }
}

/// `rurAdapterTable`, which the adapter libraries call. `UNKNOWN` stands for other makers' backends.
///
/// # Safety
/// `getter` must be a C string, and `out` null or with room for its table.
pub unsafe extern "C" fn adapter_table(
    backend: Backend,
    getter: *const c_char,
    version: ApiVersion,
    out: *mut c_void,
) -> Code {
    report::guard(Backend::UNKNOWN, "rurAdapterTable", || {
        // SAFETY: the caller's promise.
        let getter = unsafe { CStr::from_ptr(getter) }.to_string_lossy();
        let active = active::get(Caller::Loader)?;
        let mut slots = active.slots();
        if getter == "urGetAdapterProcAddrTable" {
            slots[at!(urAdapterGet)] = match backend {
                Backend::OPENCL => slot!(get_own::<{ Backend::OPENCL.0 }>),
                Backend::LEVEL_ZERO => slot!(get_own::<{ Backend::LEVEL_ZERO.0 }>),
                _ => next_other(),
            };
        }
        // SAFETY: the caller's promise.
        unsafe { active.fill(&slots, &getter, version, out.cast()) }
    })
}

const _: rur_shim_stub::AdapterTable = adapter_table;

/// The `urAdapterGet` for this mention of the stub, since the loader asks once for each.
fn next_other() -> FunctionPointer {
    macro_rules! getters {
        ($($index:literal)*) => { [$(slot!(get_other::<$index>)),*] };
    }
    static GETTERS: [FunctionPointer; MOST_OTHERS] =
        getters!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    static WARNED: Once = Once::new();
    let listed = release::listed_paths(FORCE_LOAD);
    let mentions = listed.iter().filter(|path| is_named(path, OTHERS_STUB)).count();
    let mentions = mentions.clamp(1, MOST_OTHERS);
    WARNED.call_once(|| {
        for other in others::all().iter().skip(mentions) {
            log::notice(&format!("{:?} is left out: {FORCE_LOAD} has no room for it", other.path));
        }
    });
    GETTERS[ASKED.fetch_add(1, Relaxed) % mentions]
}

/// Answers `urAdapterGet` with one adapter or none. The loader passes room even with no list.
///
/// # Safety
/// Each pointer must be null or valid. `acquire` must give a handle with a reference.
unsafe fn answer(
    acquire: Option<impl FnOnce() -> AdapterHandle>,
    (room, first, count): (u32, *mut AdapterHandle, *mut u32),
) {
    // SAFETY: the caller's promise.
    unsafe {
        if !count.is_null() {
            count.write(acquire.is_some().into());
        }
        if let Some(acquire) = acquire.filter(|_| room > 0 && !first.is_null()) {
            first.write(acquire());
        }
    }
}

unsafe extern "C" fn get_other<const INDEX: usize>(
    room: u32,
    first: *mut AdapterHandle,
    count: *mut u32,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    unsafe { answer(others::all().get(INDEX).map(|it| || it.acquire()), (room, first, count)) };
    Code::SUCCESS
}

unsafe extern "C" fn get_own<const BACKEND: u32>(
    room: u32,
    first: *mut AdapterHandle,
    count: *mut u32,
) -> Code {
    if fork::is_child() {
        // SAFETY: the caller keeps the ABI's rules, and the call is only refused.
        return unsafe { entry::urAdapterGet(room, first, count) };
    }
    report::guard(Backend::UNKNOWN, "urAdapterGet", || {
        let mut session = lock(&SESSION);
        let session = match &mut *session {
            Some(session) => session,
            none => none.insert(Session::start()?),
        };
        // SAFETY: adapters live for ever, and the caller keeps the ABI's rules.
        unsafe {
            let is_wanted = |it: &AdapterHandle| Tag::of(it.0).backend() == Some(Backend(BACKEND));
            let found = session.adapters.iter().copied().find(is_wanted);
            let acquire = found.map(|adapter| {
                move || {
                    entry::urAdapterRetain(adapter);
                    session.references += 1;
                    adapter
                }
            });
            answer(acquire, (room, first, count));
        }
        Ok(())
    })
}

/// The tables that another loader calls through count its references to our adapters.
pub fn with_counted_adapters(mut slots: FunctionTable) -> FunctionTable {
    slots[at!(urAdapterRetain)] = slot!(retain);
    slots[at!(urAdapterRelease)] = slot!(release);
    slots
}

unsafe extern "C" fn retain(adapter: AdapterHandle) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    if let Some(other) = unsafe { others::maker_of(adapter.0) } {
        other.acquire();
        return Code::SUCCESS;
    }
    // SAFETY: as above.
    let code = unsafe { entry::urAdapterRetain(adapter) };
    if code == Code::SUCCESS
        && !fork::is_child()
        && let Some(session) = lock(&SESSION).as_mut()
    {
        session.references += 1;
    }
    code
}

unsafe extern "C" fn release(adapter: AdapterHandle) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    if let Some(other) = unsafe { others::maker_of(adapter.0) } {
        return other.release();
    }
    // SAFETY: as above.
    let code = unsafe { entry::urAdapterRelease(adapter) };
    if fork::is_child() {
        return code;
    }
    let is_last = |session: &mut Session| {
        session.references = session.references.saturating_sub(1);
        session.references == 0
    };
    // The lock is given up first, since the teardown may end the process.
    let ended = lock(&SESSION).take_if(|session| code == Code::SUCCESS && is_last(session));
    if let Some(session) = ended {
        session.end();
    }
    code
}
