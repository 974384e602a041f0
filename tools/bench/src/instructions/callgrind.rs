//! Runs a program under callgrind, steers that from inside, and reads what it counted.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

/// The runtimes' libraries. What they spend in libc and its like is theirs too.
const RUNTIME: &str = "libur_";
/// The drivers with their loaders.
const DRIVERS: [&str; 3] = ["libOpenCL.", "librur_test_opencl.", "libze_"];

/// Valgrind's arguments. It counts nothing until [`count`] is called.
pub fn arguments(folder: &Path) -> [String; 7] {
    [
        "--quiet".into(),
        "--tool=callgrind".into(),
        "--instr-atstart=no".into(),
        "--separate-threads=yes".into(),
        "--compress-strings=no".into(),
        "--dump-line=no".into(),
        format!("--callgrind-out-file={}/counts", folder.display()).replace('%', "%%"),
    ]
}

/// The main thread's file for the call of [`count`] with this index.
pub fn file(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("counts.{}-01", index + 1))
}

/// Leaves a file with what `work` costs.
pub fn count<T>(name: &CStr, work: impl FnOnce() -> T) -> T {
    const ZERO: usize = 1;
    const DUMP: usize = 3;
    const START: usize = 4;
    request(START, 0);
    request(ZERO, 0);
    let result = work();
    request(DUMP, name.as_ptr() as usize);
    result
}

fn request(number: usize, argument: usize) {
    const CALLGRIND: usize = 0x4354_0000;
    let words = [CALLGRIND + number, argument, 0, 0, 0, 0];
    // SAFETY: the rotations add up to none. Valgrind takes them as a request, and reads `words`.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(), inout("rdx") 0usize => _, options(nostack),
        );
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Instructions {
    /// Inside the calls that `program` makes of the runtime.
    pub all: u64,
    /// Those of them that are inside the runtime's calls of a driver.
    pub drivers: u64,
}

/// A function, and the file name of its library.
type Function<'a> = (&'a str, &'a str);

/// Each caller and callee, with the whole cost of those calls. A callee with no `cob=` line is in
/// its caller's library.
fn calls(text: &str) -> Vec<(Function<'_>, Function<'_>, u64)> {
    let (mut all, mut lines) = (Vec::new(), text.lines());
    let (mut caller, mut callee, mut library) = (("", ""), "", None);
    while let Some(line) = lines.next() {
        let (key, value) = line.split_once('=').unwrap_or_default();
        let file_name = value.rsplit('/').next();
        match key {
            "ob" => caller.1 = file_name.unwrap_or_default(),
            "fn" => caller.0 = value,
            "cob" => library = file_name,
            "cfn" => callee = value,
            "calls" => {
                let cost = lines.next().and_then(|line| line.split(' ').nth(1)?.parse().ok());
                all.push((caller, (callee, library.take().unwrap_or(caller.1)), cost.unwrap_or(0)));
            }
            _ => {}
        }
    }
    all
}

impl Instructions {
    pub fn read(text: &str, program: &str) -> Self {
        let (calls, mut sum) = (calls(text), Self::default());
        let is_runtimes = |function: Function| function.1.starts_with(RUNTIME);
        // Callgrind puts the stubs through which a library calls another in none.
        let is_its_stub = |function: Function| {
            function.1 == "???" && calls.iter().any(|it| is_runtimes(it.0) && it.1 == function)
        };
        for &(caller, callee, cost) in &calls {
            let is_driver = DRIVERS.iter().any(|name| callee.1.starts_with(name));
            if caller.1 == program && is_runtimes(callee) {
                sum.all += cost;
            } else if is_driver && (is_runtimes(caller) || is_its_stub(caller)) {
                sum.drivers += cost;
            }
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtimes_share_takes_in_libc_and_leaves_out_the_driver() {
        let text = "ob=/b/bench\n0 7\ncob=/l/libur_loader.so\ncalls=2 0\n0 100\ncalls=1 0\n0 900\n\
            ob=/l/libur_loader.so\n0 30\ncob=/libc.so.6\ncalls=2 0\n0 10\n\
            cob=/libze_loader.so.1\ncalls=2 0\n0 55\ncalls=1 0\n0 20\n\
            cob=???\ncfn=0x1\ncalls=1 0\n0 7\nob=???\nfn=0x1\ncob=/libze_loader.so.1\ncalls=1 0\n0 5\n\
            fn=0x2\ncob=/libze_loader.so.1\ncalls=1 0\n0 9\n\
            ob=/libze_loader.so.1\ncob=/libze_soft.so\ncalls=2 0\n0 50\n";
        assert_eq!(Instructions::read(text, "bench"), Instructions { all: 100, drivers: 60 });
    }
}
