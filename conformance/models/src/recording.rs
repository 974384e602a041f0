//! The tracing layer's recorder and its way to the writer. The writer here only lists the calls
//! that it gets, and the rings are `rtrb`'s, inside which loom does not switch threads.

use crate::sync::atomic::{
    AtomicBool,
    Ordering::{Acquire, Release},
};
use crate::sync::model;
use crate::{process, recorder};
use loom::thread::spawn;
use std::cell::{Cell, RefCell};

/// All of loom's threads share this.
#[derive(Default)]
struct Process {
    written: RefCell<Vec<record::Call>>,
    writers: RefCell<Vec<loom::thread::JoinHandle<()>>>,
    exit_handler: Cell<Option<extern "C" fn()>>,
}

std::thread_local!(static PROCESS: Process = Process::default());

pub mod record {
    pub type Call = u32;
    pub type Note = ();
}

pub mod calls {
    pub fn close_file() {}
}

pub mod blocks {
    pub fn stands_by() -> bool {
        false
    }

    pub fn stop_recording() {}
}

pub mod name {
    pub fn text(_: &[u8]) -> String {
        String::new()
    }
}

pub fn notice(text: &str) {
    panic!("{text}");
}

pub mod libc {
    type Handler = extern "C" fn();

    pub unsafe fn pthread_atfork(_: Option<Handler>, _: Option<Handler>, _: Option<Handler>) {}

    pub unsafe fn atexit(handler: Handler) {
        super::PROCESS.with(|it| it.exit_handler.set(Some(handler)));
    }
}

#[allow(dead_code)]
pub mod writer {
    use super::{PROCESS, record::*};
    use crate::sync::mpsc::{Sender, channel};
    use rtrb::Consumer;

    pub enum Message {
        Thread(Source),
        Call(Call, i32),
        Note(Note, i32),
        Wake,
        Job(Box<dyn FnOnce(&mut Writer) + Send>),
    }

    pub struct Source {
        pub thread: i32,
        pub name: String,
        pub calls: Consumer<Call>,
        pub notes: Consumer<Note>,
    }

    #[derive(Default)]
    pub struct Writer {
        sources: Vec<Source>,
        pub is_over: bool,
    }

    impl Writer {
        pub fn flush(&mut self) {}

        pub fn exit(&mut self) {}

        fn take(&mut self, message: Message) {
            let write = |call| PROCESS.with(|it| it.written.borrow_mut().push(call));
            match message {
                Message::Thread(source) => self.sources.push(source),
                Message::Call(call, _) => write(call),
                Message::Job(job) => {
                    for source in &mut self.sources {
                        std::iter::from_fn(|| source.calls.pop().ok()).for_each(write);
                    }
                    job(self)
                }
                _ => {}
            }
        }
    }

    pub fn spawn(_: Option<&std::path::Path>) -> Option<Sender<Message>> {
        let (inbox, messages) = channel();
        let thread = loom::thread::spawn(move || {
            let mut writer = Writer::default();
            while !writer.is_over {
                writer.take(messages.recv().unwrap());
            }
        });
        PROCESS.with(|it| it.writers.borrow_mut().push(thread));
        Some(inbox)
    }
}

/// Runs `program`, which returns the calls that must be in the file when it ends.
fn check(program: fn() -> Vec<record::Call>) {
    // SAFETY: only Rust reads this process's environment, under its lock.
    unsafe { std::env::set_var("RUR_TRACE", "unwritten") };
    model(1, move || {
        let expected = program();
        let written = PROCESS.with(|it| it.written.take());
        for call in expected {
            assert_eq!(
                written.iter().filter(|it| **it == call).count(),
                1,
                "{call} in {written:?}"
            );
        }
        process::ask(|writer| writer.is_over = true);
        let [writer] =
            <[_; 1]>::try_from(PROCESS.with(|it| it.writers.take())).expect("one writer");
        writer.join().unwrap();
        PROCESS.with(|it| it.written.take());
    });
}

#[test]
fn the_first_calls_of_two_threads_start_one_writer_and_reach_it() {
    check(|| {
        let other = spawn(|| recorder::call(1));
        recorder::call(2);
        other.join().unwrap();
        process::flush();
        vec![1, 2]
    });
}

/// Nothing reads the rings after the exit handler. A call that overlaps it may be lost.
#[test]
fn calls_before_and_after_the_exit_handler_are_written() {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    static HAS_EXITED: AtomicBool = AtomicBool::new(false);
    check(|| {
        recorder::call(1);
        let other = spawn(|| {
            recorder::call(2);
            HAS_BEGUN.store(true, Release);
            let is_late = HAS_EXITED.load(Acquire);
            recorder::call(3);
            is_late
        });
        let is_early = HAS_BEGUN.load(Acquire);
        PROCESS.with(|it| it.exit_handler.take()).unwrap()();
        HAS_EXITED.store(true, Release);
        recorder::call(4);
        let is_late = other.join().unwrap();
        [1, 4].into_iter().chain(is_early.then_some(2)).chain(is_late.then_some(3)).collect()
    });
}
