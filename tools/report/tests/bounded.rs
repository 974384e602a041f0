//! The reader's memory, counted by the allocator, on a trace that is made as it is read.

use rur_report::Report;
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{BufReader, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each read gives a launch, its kernel after an idle gap, and a change of the counter.
struct Launches(std::ops::Range<u64>);

impl Read for Launches {
    fn read(&mut self, room: &mut [u8]) -> std::io::Result<usize> {
        let Some(time) = self.0.next().map(|index| index * 10) else { return Ok(0) };
        let events = format!(
            r#",{{"ph":"X","tid":7,"cat":"call","name":"urEnqueueKernelLaunch","ts":{time},"dur":1}}
            ,{{"ph":"X","tid":4194368,"cat":"kernel","name":"k","ts":{time},"dur":3}}
            ,{{"ph":"C","name":"memory","ts":{time},"args":{{"device":{time}}}}}"#
        );
        events.as_bytes().read(room)
    }
}

fn peak_bytes(launches: u64) -> usize {
    let header = r#"{"traceEvents":[{"ph":"M","name":"rur_trace","args":{"version":1}},
        {"ph":"M","tid":4194368,"name":"rur_queue","args":{"device":0}}"#;
    let trace = BufReader::new(header.as_bytes().chain(Launches(0..launches)));
    PEAK.store(0, Relaxed);
    let whole = Report::read(trace).unwrap();
    let peak = PEAK.load(Relaxed);
    let (report, page) = (whole.text(), whole.html());
    assert!(page.len() < 1_500_000, "{} bytes", page.len());
    assert!(report.contains("70.0%") && report.contains(&format!(" {launches} ")), "{report}");
    peak
}

#[test]
fn five_times_the_calls_take_no_more_memory() {
    let (few, many) = (peak_bytes(80_000), peak_bytes(400_000));
    assert!(many < few + 1_000_000, "{few} bytes, then {many}");
}
