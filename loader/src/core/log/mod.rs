//! UR's loggers, as a `tracing` subscriber.
//!
//! It is installed only when a `UR_LOG_*` variable or a logger callback asks for it, so a Rust
//! program that has a subscriber of its own gets rur's events there.

pub mod of_calls;
mod settings;
mod subscriber;

use self::settings::{Output, Settings};
use rur_adapter_common::lock;
use std::ffi::CString;
use std::io::Write;
use std::sync::{Mutex, Once};
use ur_api::sys::{Backend, LoggerCallback, LoggerLevel};

struct Logger {
    /// As in its variable and its lines.
    name: &'static str,
    /// `UNKNOWN` for the loader.
    backend: Backend,
    sinks: Mutex<Sinks>,
}

struct Sinks {
    stream: Option<(LoggerLevel, Box<dyn Write + Send>)>,
    /// With the address of its data.
    callback: Option<(LoggerCallback, usize)>,
    callback_level: LoggerLevel,
}

static LOGGERS: [Logger; 3] = [
    Logger::new("LOADER", Backend::UNKNOWN),
    Logger::new("OPENCL", Backend::OPENCL),
    Logger::new("LEVEL_ZERO", Backend::LEVEL_ZERO),
];

/// Tells the user of a setting that has no effect, whatever the log level.
pub fn notice(text: &str) {
    let _ = writeln!(std::io::stderr(), "rur: {text}");
}

/// Reads the `UR_LOG_*` variables, once.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        for logger in &LOGGERS {
            let variable = format!("UR_LOG_{}", logger.name);
            let Some(value) = std::env::var_os(&variable) else { continue };
            if let Err(cause) = Settings::parse(&value).and_then(|settings| logger.open(settings)) {
                notice(&format!("{variable} is ignored: {cause}"));
            }
        }
    });
}

fn open(output: Output) -> Result<Box<dyn Write + Send>, String> {
    Ok(match output {
        Output::Stdout => Box::new(std::io::stdout()),
        Output::Stderr => Box::new(std::io::stderr()),
        // Several loggers and processes may share the file.
        Output::File(path) => Box::new(
            ur_api::output::open_log(&path)
                .map_err(|cause| format!("cannot write {path:?}: {cause}"))?,
        ),
    })
}

impl Logger {
    const fn new(name: &'static str, backend: Backend) -> Self {
        let sinks = Sinks { stream: None, callback: None, callback_level: LoggerLevel::QUIET };
        Self { name, backend, sinks: Mutex::new(sinks) }
    }

    fn of(backend: Backend) -> &'static Self {
        LOGGERS.iter().find(|logger| logger.backend == backend).unwrap_or(&LOGGERS[0])
    }

    fn open(&self, Settings { level, output }: Settings) -> Result<(), String> {
        if level == LoggerLevel::QUIET {
            return Ok(());
        }
        lock(&self.sinks).stream = Some((level, open(output)?));
        subscriber::install();
        Ok(())
    }

    fn lowest_level(&self) -> LoggerLevel {
        let sinks = lock(&self.sinks);
        sinks
            .stream
            .as_ref()
            .map_or(LoggerLevel::QUIET, |stream| stream.0)
            .min(sinks.callback_level)
    }

    fn write(&self, level: LoggerLevel, message: &str) {
        let label = ["DEBUG", "INFO", "WARNING", "ERROR"][level.0 as usize];
        let line = format!("<{}>[{label}]: {}\n", self.name, ur_api::text::lines(message));
        let mut sinks = lock(&self.sinks);
        if let Some((_, stream)) = sinks.stream.as_mut().filter(|stream| level >= stream.0) {
            // A log that cannot be written must not stop the program.
            let _ = stream.write_all(line.as_bytes()).and_then(|()| stream.flush());
        }
        let callback = sinks.callback.filter(|_| level >= sinks.callback_level);
        // The callback may call the runtime, which may log.
        drop(sinks);
        if let Some((LoggerCallback(Some(callback)), data)) = callback {
            let line = CString::new(line).unwrap_or_default();
            // SAFETY: the application gave it to be called with `data`, from any thread.
            unsafe { callback(level, line.as_ptr(), data as *mut _) };
        }
    }
}

/// Each needs its arguments to keep the ABI's rules.
#[allow(non_snake_case)]
pub mod calls {
    use super::*;
    use std::ffi::c_void;
    use ur_api::edge::args;
    use ur_api::object::{Kind, Tag};
    use ur_api::sys::AdapterHandle;
    use ur_api::{Result, ensure};

    unsafe fn logger(adapter: AdapterHandle) -> Result<&'static Logger> {
        ensure!(!adapter.is_null(), INVALID_NULL_HANDLE, "hAdapter is null");
        // SAFETY: it is not null, so it is live.
        let tag = unsafe { Tag::of(adapter.0) };
        ensure!(tag.kind_is(Kind::Adapter), INVALID_ARGUMENT, "hAdapter is no adapter");
        Ok(Logger::of(tag.backend().unwrap_or_default()))
    }

    pub unsafe fn urAdapterSetLoggerCallback(
        adapter: AdapterHandle,
        callback: LoggerCallback,
        data: *mut c_void,
        level: LoggerLevel,
    ) -> Result<()> {
        // SAFETY: the ABI's rules.
        let logger = unsafe { logger(adapter) }?;
        callback.0.ok_or_else(|| args::null_pointer("pfnLoggerCallback"))?;
        let level = args::known(level, "level")?;
        let mut sinks = lock(&logger.sinks);
        (sinks.callback, sinks.callback_level) =
            (Some((callback, data.expose_provenance())), level);
        drop(sinks);
        subscriber::install();
        Ok(())
    }

    pub unsafe fn urAdapterSetLoggerCallbackLevel(
        adapter: AdapterHandle,
        level: LoggerLevel,
    ) -> Result<()> {
        // SAFETY: the ABI's rules.
        let (logger, level) = (unsafe { logger(adapter) }?, args::known(level, "level")?);
        lock(&logger.sinks).callback_level = level;
        tracing::callsite::rebuild_interest_cache();
        Ok(())
    }
}
