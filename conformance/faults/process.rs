//! Both ends of a test's process.

use crate::driver::Setup;
use crate::harness::{self, api};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const TEST_VARIABLE: &str = "RUR_TEST_FAULT";

/// A test's last output, since a process that ends early may well have the status 0.
const DONE: &str = "the test has reached its end\n";

/// A process that takes longer hangs.
const SECONDS: u32 = 600;
const SECONDS_OF_A_FORK: u32 = 60;

const VALGRIND: [&str; 6] = [
    concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/faults/valgrind.supp"),
    "--quiet",
    "--error-exitcode=97",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
];

pub fn beside_this_program(name: &str) -> PathBuf {
    std::env::current_exe().expect("a program has a path").with_file_name(name)
}

pub fn chosen_test() -> Option<String> {
    std::env::var(TEST_VARIABLE).ok()
}

/// The process must reach its end with the status 0, and with no word from rur or a test driver.
pub fn run(name: &str, setup: Setup) -> Result<(), String> {
    let program = std::env::current_exe().map_err(|cause| cause.to_string())?;
    let mut command = Command::new(&program);
    if name.contains("valgrind") {
        command = Command::new("valgrind");
        command.args(VALGRIND).arg(program);
    }
    // A sweep needs the same driver calls in each turn.
    setup.apply(command.env(TEST_VARIABLE, name).env("RUR_CACHE", "off"));
    let output = command.output();
    let output = output.map_err(|cause| format!("{:?}: {cause}", command.get_program()))?;
    let [said, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let has_complaint = errors.lines().any(|it| it.starts_with("rur") || it.starts_with("ze-soft"));
    match said.strip_suffix(DONE) {
        Some(figures) if output.status.success() && !has_complaint => {
            figures.lines().for_each(|line| println!("{name}: {line}"));
            Ok(())
        }
        _ => Err(format!("{}\n{said}{errors}", output.status)),
    }
}

/// Until this is set, an `exit` is not the test's own, though it runs the same handlers.
static MAY_END: AtomicBool = AtomicBool::new(false);

pub fn serve(name: &str, body: unsafe fn()) {
    MAY_END.store(name.starts_with("exit::"), Relaxed);
    // A failed test may leave work in flight on its memory, so nothing unwinds.
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(std::io::stdout(), "{panic}\n{}", crate::attempt::situation());
        // SAFETY: it takes no pointer, and does not return.
        unsafe { libc::_exit(1) }
    }));
    // SAFETY: this process exists to contain the library's faults.
    unsafe {
        limit_life(SECONDS);
        // The first exit handler runs last, after the drivers' own.
        libc::atexit(say_done);
        api::open(&beside_this_program("libur_loader.so")).unwrap();
        harness::expect_rur(true);
        body();
    }
    MAY_END.store(true, Relaxed);
}

/// Neither setting passes through a fork.
unsafe fn limit_life(seconds: u32) {
    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    libc::alarm(seconds);
}

extern "C" fn say_done() {
    if MAY_END.load(Relaxed) {
        // SAFETY: the text has this length.
        unsafe { libc::write(libc::STDOUT_FILENO, DONE.as_ptr().cast(), DONE.len()) };
    }
}

/// A fork of this process.
pub struct Fork {
    pid: libc::pid_t,
    output: std::io::PipeReader,
}

impl Fork {
    /// Runs `body` in a child, which then ends with no exit handlers.
    pub unsafe fn run(body: impl FnOnce()) -> Self {
        use std::os::fd::AsRawFd;
        let (output, input) = std::io::pipe().unwrap();
        let pid = libc::fork();
        assert!(pid >= 0, "cannot fork");
        if pid == 0 {
            limit_life(SECONDS_OF_A_FORK);
            libc::dup2(input.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(input.as_raw_fd(), libc::STDERR_FILENO);
            body();
            libc::_exit(0);
        }
        Self { pid, output }
    }

    /// What the child, which must succeed, has written to its standard output and error.
    #[track_caller]
    pub unsafe fn output(self) -> String {
        self.ends_with(0)
    }

    #[track_caller]
    pub unsafe fn ends_with(self, code: i32) -> String {
        let (text, mut status) = (std::io::read_to_string(self.output).unwrap(), 0);
        libc::waitpid(self.pid, &mut status, 0);
        assert_eq!(status, code << 8, "the child's wait status; it said: {text}");
        text
    }
}
