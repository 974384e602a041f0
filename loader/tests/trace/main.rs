//! The tracing layer. Each test runs its program in a process of its own, on the driver that does
//! no work unless it asks for the rig's: `eval "$(cargo xtask env intel-cpu)"`.

mod endings;
mod files;
mod hidden;
mod limits;
mod log;
mod ordered;
mod raw;
mod subscribers;
mod timeline;

use rur::{Backend, Context, Device, Queue, QueueOptions, Runtime};
use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use tempfile::TempDir;

struct Run {
    command: Command,
    folder: TempDir,
}

impl Run {
    /// Runs the current test again, and there `program` in place of the rest of it.
    fn on_rig(program: fn()) -> Self {
        if std::env::var_os("RUR_TEST_IS_PROGRAM").is_some() {
            program();
            std::process::exit(0);
        }
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        command.current_dir(folder.path()).env("RUR_TEST_IS_PROGRAM", "1");
        command.env("RUR_LAYERS", "UR_LAYER_TRACING").env("RUR_TRACE", "trace.json");
        Self { command, folder }
    }

    fn idle(program: fn()) -> Self {
        let driver = std::env::current_exe().unwrap().with_file_name("librur_test_opencl.so");
        Self::on_rig(program)
            .with("OCL_ICD_FILENAMES", driver)
            .with("RUR_TEST_OPENCL", "driver=none")
    }

    fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    fn output(&mut self) -> Output {
        self.command.output().unwrap()
    }

    /// What a program that must succeed writes to standard error.
    fn stderr(&mut self) -> String {
        let output = self.output();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stderr).unwrap()
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("trace.json")
    }

    fn trace(&mut self) -> Trace {
        assert_eq!(self.stderr(), "");
        Trace::read(&self.path())
    }
}

struct Trace(Value);

impl Trace {
    fn read(path: &Path) -> Self {
        Self(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    fn all(&self, key: &str, value: &str) -> Vec<&Value> {
        self.0["traceEvents"].as_array().unwrap().iter().filter(|it| it[key] == value).collect()
    }

    fn count(&self, name: &str) -> usize {
        self.all("name", name).len()
    }
}

fn wait_until(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed().as_secs() < 60, "it has not happened within a minute");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// In the program's own trace, so far.
fn times_written(name: &str) -> usize {
    std::fs::read_to_string("trace.json").unwrap().matches(name).count()
}

fn device() -> Device {
    let is_opencl = |device: &Device| device.platform().backend().unwrap() == Backend::OPENCL;
    Runtime::new().unwrap().devices().unwrap().into_iter().find(is_opencl).unwrap()
}

fn queue_with(options: QueueOptions) -> Queue {
    let device = device();
    Queue::with_options(&Context::new(&[&device]).unwrap(), &device, options).unwrap()
}

fn queue() -> Queue {
    queue_with(QueueOptions::default())
}

/// Launches a kernel that takes a time in proportion to `rounds`. Its memory is never freed.
fn launch(queue: &Queue, rounds: u32) -> rur::Event {
    use rur::{Arg, DeviceMemory, Program, Range};
    let spirv = include_bytes!("../../../conformance/kernels/basic.spv");
    let cell = Box::leak(Box::new(DeviceMemory::<u32>::zeroed(queue, 1).unwrap()));
    let args = [Arg::from(&*cell), Arg::value(&1u32), Arg::value(&rounds)];
    // SAFETY: the module is ours, and these are the kernel's arguments.
    unsafe {
        let kernel =
            Program::from_spirv(queue.context(), spirv, "").unwrap().kernel("store_slowly");
        queue.launch(&kernel.unwrap(), Range::new([1]).local([1]), &args, &[]).unwrap()
    }
}
