//! Builds and links that [the cache](rur_adapter_common::cache) may answer.
//!
//! OpenCL cannot put a binary into a program that exists. So after a hit, a second program of the
//! driver's stands in for the first, which keeps the SPIR-V. Compiling is left to the driver: it is
//! the link that takes the time.

use crate::driver::ClProgram;
use crate::quirks::Quirk;
use crate::{Context, Device, Program};
use opencl_sys::*;
use rur_adapter_common::cache::{Cache, Compiler, Entry, Key};
use rur_adapter_common::lock;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::LinkFailure;
use ur_api::sys::{Backend, DeviceType};
use ur_api::{Object, Ref, Result, ensure};

#[derive(Default)]
pub struct CacheState {
    /// It lasts as long as the program, since native code may have its handle.
    stand_in: OnceLock<ClProgram>,
    /// Kernels or variables have come from the stand-in, so the program has state there.
    has_served: AtomicBool,
    /// The log of the build that the cache has answered, until the driver builds again.
    log: Mutex<Option<Vec<u8>>>,
    /// The options of that build, until the program with the input has had it too.
    skipped_build: Mutex<Option<CString>>,
    /// Covers all that the driver has been told of the program. `None` once that is not known, or
    /// the program has been built. It is held while the program changes.
    history: Mutex<Option<Key>>,
}

impl CacheState {
    pub fn stand_in(&self) -> Option<&ClProgram> {
        self.stand_in.get().filter(|_| lock(&self.log).is_some())
    }

    pub fn log(&self) -> Option<Vec<u8>> {
        lock(&self.log).clone()
    }

    pub fn note_served(&self) {
        self.has_served.store(true, Relaxed);
    }

    /// Runs `change`, and adds the strings that describe it to the history.
    pub fn record(&self, strings: &[&[u8]], change: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut history = lock(&self.history);
        let outcome = change();
        *history = history.filter(|_| outcome.is_ok()).map(|it| strings.iter().fold(it, Key::with));
        outcome
    }
}

impl Device {
    fn open_cache(&self) -> Option<Cache> {
        let compiler = match self.kind {
            _ if !self.has(Quirk::NoProgramCache) => return None,
            DeviceType::CPU => Compiler::IntelCpu,
            _ => Compiler::IntelGpu,
        };
        Cache::open(Backend::OPENCL, compiler, || {
            let texts =
                [CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION, CL_DEVICE_EXTENSIONS];
            texts.into_iter().map(|query| self.ask(query)).collect()
        })
    }
}

impl Context {
    /// A program from binaries cannot be built for further devices, so there must be just one.
    fn cache(&self) -> Option<&Cache> {
        let [device] = &self.devices[..] else { return None };
        let root = device.lineage().last()?;
        root.cache.get_or_init(|| root.open_cache()).as_ref()
    }

    /// The built program, and the log of its first build.
    #[allow(unsafe_code)]
    fn load(&self, key: Key, options: &CStr) -> Option<(ClProgram, Vec<u8>)> {
        self.cache()?.load(key, |Entry { binary, log }| {
            let binaries = [(self.devices[0].handle(), &binary[..])];
            // SAFETY: the key and the checksum show that this driver has made it for this device.
            let program = unsafe { ClProgram::from_binaries(self.handle(), &binaries) }?;
            // A link's options may be none that a build takes.
            let built = program.build(&[], options).or_else(|error| match error.driver_code() {
                CL_INVALID_BUILD_OPTIONS => program.build(&[], c""),
                _ => Err(error),
            });
            built.map(|()| (program, log))
        })
    }
}

impl Program {
    pub(super) fn start_history(&self, il: &[u8]) {
        *lock(&self.cached.history) = self.context.cache().map(|_| Key::of(il));
    }

    pub(super) fn build_or_load(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        devices.iter().try_for_each(|device| self.context.check_has(device))?;
        let mut history = lock(&self.cached.history);
        let key =
            history.take().and_then(|it| self.context.cache()?.key(it.with("build"), options));
        if let Some((program, log)) = key.and_then(|key| self.context.load(key, options)) {
            _ = self.cached.stand_in.set(program);
            *lock(&self.cached.log) = Some(log);
            *lock(&self.cached.skipped_build) = Some(options.into());
            return Ok(());
        }
        self.translate(devices, |chosen| self.rebuildable(options)?.build(chosen, options))?;
        key.inspect(|key| self.save(*key));
        Ok(())
    }

    /// Native code can change the program, and expects a build to reach the handle that it has. So it
    /// gets the one with the input, unless that would leave kernels or variables behind.
    pub(super) fn expose(&self) -> Result<()> {
        let mut history = lock(&self.cached.history);
        *history = None;
        if self.cached.stand_in().is_some() && !self.cached.has_served.load(Relaxed) {
            self.up_to_date()?;
            *lock(&self.cached.log) = None;
        }
        Ok(())
    }

    /// The driver's program that has the input, for a change. What that does depends on earlier builds,
    /// so it first gets the one that the cache has answered.
    pub(super) fn up_to_date(&self) -> Result<&ClProgram> {
        let skipped = lock(&self.cached.skipped_build).take();
        skipped.map_or(Ok(()), |options| self.handle.build(&[], &options)).map(|()| &self.handle)
    }

    /// The same, for a build or a compilation that replaces a hit.
    pub(super) fn rebuildable(&self, options: &CStr) -> Result<&ClProgram> {
        // Only the stand-in knows whether kernels forbid that.
        if let Some(Err(error)) = self.cached.stand_in().map(|it| it.build(&[], options))
            && error.driver_code() == CL_INVALID_OPERATION
        {
            return Err(error);
        }
        self.up_to_date().inspect(|_| *lock(&self.cached.log) = None)
    }

    pub(super) fn link_or_load(
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        devices.iter().try_for_each(|device| context.check_has(device))?;
        let key_now = || {
            let add = |key: Key, input: &&Object<Self>| {
                let history = lock(&input.cached.history).filter(|_| input.context.is(context));
                Some(key.with(history?))
            };
            context.cache()?.key(programs.iter().try_fold(Key::of("link"), add)?, options)
        };
        let key = key_now().filter(|_| !options.to_string_lossy().contains("-create-library"));
        if let Some((program, log)) = key.and_then(|key| context.load(key, options)) {
            let linked = Self::new(program, context);
            *lock(&linked.cached.log) = Some(log);
            return Ok(linked);
        }
        let linked = Self::link_for(context, devices, programs, options)?;
        // Another thread may have changed an input meanwhile.
        key.filter(|_| key == key_now()).inspect(|key| linked.save(*key));
        Ok(linked)
    }

    fn save(&self, key: Key) {
        let device = &self.context.devices[0];
        let entry = || {
            let is_executable =
                self.has_binary(device, |kind| kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
            let binary = self.handle.binaries()?.pop().unwrap_or_default();
            ensure!(is_executable && !binary.is_empty(), INVALID_BINARY, "it is no executable");
            let log: CString = self.ask_build(device, CL_PROGRAM_BUILD_LOG)?;
            Ok(Entry { binary, log: log.into_bytes() })
        };
        self.context.cache().inspect(|cache| cache.save(key, entry()));
    }
}
