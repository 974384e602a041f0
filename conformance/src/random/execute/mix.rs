//! The kernels and the host task that compute [`mixed`].

use super::objects::WORD;
use super::*;
use std::ffi::c_void;
use std::time::Duration;

/// About what a CPU does.
const ROUNDS_PER_MICROSECOND: u32 = 500;
/// Two groups, so that a driver has work to share among its threads.
pub const GLOBAL_SIZE: &[usize] = &[2];
pub const LOCAL_SIZE: &[usize] = &[1];

pub struct Kernels {
    named: Owned<KernelHandle>,
    pub indirect: Owned<KernelHandle>,
}

impl Kernels {
    pub unsafe fn new(t: &Rig) -> Self {
        Self {
            named: kernel_of(t.program(spirv!("mix")), c"mix_named"),
            indirect: t.indirect_kernel(),
        }
    }
}

/// A host task's data. A graph may run it many times.
#[derive(Default)]
pub struct Task {
    to: usize,
    from: usize,
    words: usize,
    salt: u32,
    delay: Duration,
}

pub unsafe extern "C" fn run_task(task: *mut c_void) {
    let Task { to, from, words, salt, delay } = *task.cast::<Task>();
    std::thread::sleep(delay);
    for offset in (0..words * WORD).step_by(WORD) {
        let (to, from) = ((to + offset) as *mut u32, (from + offset) as *const u32);
        *to = mixed(*to, *from, salt);
    }
}

impl Thread<'_> {
    /// The data for [`run_task`], which lasts as long as the program. Only a mix has work to do.
    pub fn task(&self, command: &Command) -> *mut c_void {
        let task = match *command {
            Command::Mix { to, from, words, salt, delay, .. } => {
                let [to, from] = [to, from].map(|span| self.address(span) as usize);
                Task { to, from, words, salt, delay: Duration::from_micros(delay.into()) }
            }
            _ => Task::default(),
        };
        Arc::as_ptr(self.run.tasks.lock().unwrap().push_mut(Arc::new(task))).cast_mut().cast()
    }

    /// The one of `kernels` that carries out a mix, and its arguments.
    pub fn launch(&self, kernels: &Kernels, mix: &Command) -> (KernelHandle, Vec<Arg>) {
        let Command::Mix { by, to, from, words, salt, delay } = *mix else { panic!("no mix") };
        let (words, rounds) = (words as u32, delay * ROUNDS_PER_MICROSECOND);
        if let Mixer::IndirectKernel = by {
            let addresses = [to, from].map(|span| self.address(span));
            return (*kernels.indirect, indirect_args(addresses, words, salt, rounds));
        }
        let memory = |span: Span| match self.buffer(span.memory) {
            Some(buffer) => args![buffer, span.start as u32],
            None => args![self.address(span), 0],
        };
        let args = [memory(to), memory(from), args![words, salt, rounds]];
        (*kernels.named, args.into_iter().flatten().collect())
    }
}
