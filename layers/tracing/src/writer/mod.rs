//! The thread that turns records into the file.

mod file;
mod header;
mod json;
mod ledger;
mod line;
mod timeline;
mod tracks;

use self::file::TraceFile;
use self::header::{Extent, header};
use self::json::Json;
use self::ledger::Ledger;
use self::timeline::{Effort, Timeline};
use crate::clock::{self, Sample, Scale};
use crate::record::{Call, Note, What};
use crate::{memory, process};
use rtrb::Consumer;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};
use ur_api::layer::without_signals;
use ur_api::sys::EventHandle;

/// How old the file may be when the program crashes.
const PERIOD: Duration = Duration::from_millis(100);
/// Every so many periods all commands are looked at, or a long wait at a queue's head would hide
/// those that ended behind it. A crash must lose less than a second of them too.
const PERIODS_BETWEEN_SWEEPS: u32 = 5;
const _: () = assert!(PERIOD.saturating_mul(PERIODS_BETWEEN_SWEEPS).as_millis() < 1000);
/// For the demangler's recursion.
const STACK_BYTES: usize = 16 << 20;

pub enum Message {
    Thread(Source),
    /// Records of a thread that has no rings, with its id.
    Call(Call, i32),
    Note(Note, i32),
    Wake,
    Job(Job),
}

type Job = Box<dyn FnOnce(&mut Writer) + Send>;

pub struct Source {
    pub thread: i32,
    pub name: String,
    pub calls: Consumer<Call>,
    pub notes: Consumer<Note>,
}

pub struct Writer {
    sources: Vec<Source>,
    /// Each with its thread.
    notes: Vec<(Note, i32)>,
    ledger: Ledger,
    timeline: Timeline,
    json: Json,
}

/// Returns when the file is open, so that a child that starts next takes another.
pub fn spawn(path: Option<&'static Path>) -> Option<Sender<Message>> {
    let ((inbox, messages), (opened, is_open)) = (channel(), channel());
    let origin = Sample::monotonic();
    let body = move || match path
        .map(|it| TraceFile::claim(it, &header(origin, Extent::Process)))
        .transpose()
    {
        Ok(file) => {
            let _ = opened.send(());
            Writer::new(Json::new(file, Scale::since(origin))).serve(&messages);
        }
        Err(cause) => {
            let path = path.expect("only a file can fail");
            process::fail(&format!("cannot write the trace {path:?}: {cause}"))
        }
    };
    let thread = std::thread::Builder::new().name("rur-trace".into()).stack_size(STACK_BYTES);
    if let Err(cause) = without_signals(|| thread.spawn(body)) {
        process::fail(&format!("cannot start the thread that writes the trace: {cause}"));
    }
    is_open.recv().ok().map(|()| inbox)
}

impl Writer {
    fn new(json: Json) -> Self {
        let (ledger, timeline) = Default::default();
        Self { sources: Vec::new(), notes: Vec::new(), ledger, timeline, json }
    }

    fn serve(mut self, messages: &Receiver<Message>) {
        process::IS_WRITER.set(true);
        let (mut due, mut writes) = (Instant::now() + PERIOD, 0);
        loop {
            let first = messages.recv_timeout(due.saturating_duration_since(Instant::now()));
            let mut jobs = Vec::new();
            process::beat();
            for message in first.into_iter().chain(messages.try_iter()) {
                jobs.extend(self.accept(message));
            }
            self.drain();
            self.timeline.collect(&mut self.json, Effort::Oldest);
            jobs.into_iter().for_each(|job| job(&mut self));
            if Instant::now() >= due {
                writes = (writes + 1) % PERIODS_BETWEEN_SWEEPS;
                let effort = if writes == 0 { Effort::All } else { Effort::Some };
                self.timeline.collect(&mut self.json, effort);
                // The pool gives idle memory back with no call of the program's.
                memory::pool_change().inspect(|bytes| self.json.pool(clock::now(), *bytes));
                self.json.count_cache_hits();
                self.json.flush();
                due = Instant::now() + PERIOD;
            }
        }
    }

    fn accept(&mut self, message: Message) -> Option<Job> {
        match message {
            Message::Thread(source) => {
                self.json.name_thread(source.thread, &source.name);
                self.sources.push(source);
            }
            Message::Call(call, thread) => self.json.calls(thread, &[call]),
            Message::Note(note, thread) => self.notes.push((note, thread)),
            Message::Wake => {}
            Message::Job(job) => return Some(job),
        }
        None
    }

    fn drain(&mut self) {
        // A later note may depend on one that reaches a ring after that ring has been read.
        let cutoff = clock::now();
        self.sources.retain_mut(|Source { thread, calls, notes, .. }| {
            let has_ended = calls.is_abandoned() && notes.is_abandoned();
            if let Ok(chunk) = calls.read_chunk(calls.slots()) {
                let (first, second) = chunk.as_slices();
                [first, second].iter().for_each(|calls| self.json.calls(*thread, calls));
                chunk.commit_all();
            }
            while notes.peek().is_ok_and(|note| note.time <= cutoff) {
                self.notes.extend(notes.pop().map(|note| (note, *thread)));
            }
            !(has_ended && notes.is_empty())
        });
        self.notes.sort_by_key(|(note, _)| note.time);
        for (Note { time, what }, thread) in self.notes.drain(..) {
            match what {
                What::Submitted(command) => self.timeline.add(command, time, thread, &self.ledger),
                What::PoolHolds(bytes) => self.json.pool(time, bytes),
                _ if self.ledger.apply(what, time) => self.json.memory(time, self.ledger.totals()),
                _ => {}
            }
        }
    }

    pub fn holds(&mut self, event: EventHandle) -> bool {
        self.timeline.holds(event)
    }

    /// Lets go of the events of all commands that have ended.
    pub fn collect(&mut self) {
        self.timeline.collect(&mut self.json, Effort::All);
    }

    pub fn flush(&mut self) {
        self.collect();
        self.json.flush();
    }

    /// Goes on in a new file, whose time begins now.
    pub fn begin_block(&mut self, path: &Path) -> std::io::Result<()> {
        let origin = Sample::monotonic();
        let file = TraceFile::replace(path, &header(origin, Extent::Block))?;
        self.json = Json::new(Some(file), Scale::since(origin));
        self.json.earlier_run_delay = header::run_delay();
        self.timeline.restart(origin.ticks);
        self.sources.iter().for_each(|it| self.json.name_thread(it.thread, &it.name));
        self.json.memory(origin.ticks, self.ledger.totals());
        self.json.pool(origin.ticks, ur_api::counters::pool_bytes());
        Ok(())
    }

    pub fn unfinished(&mut self) -> usize {
        self.collect();
        self.timeline.unfinished()
    }

    pub fn end_block(&mut self) {
        self.collect();
        self.timeline.mark_unfinished(&mut self.json, "not ended with the block");
        self.json.exit();
        self.json.file = None;
    }

    /// Waits for no command, since one may never end. The drivers are not called again.
    pub fn exit(&mut self) {
        self.collect();
        self.timeline.close(&mut self.json);
        self.json.exit();
    }
}
