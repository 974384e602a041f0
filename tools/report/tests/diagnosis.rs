//! Findings on made-up traces, whose right figures are known exactly. Times are in microseconds.

use proptest::prelude::*;
use rur_report::{MAX_TRACES, Report, Summary};
use serde_json::{Value, json};

const QUEUE: u64 = 1 << 22;
const LAUNCH: &str = "urEnqueueKernelLaunch";

struct Trace(Vec<Value>);

impl Trace {
    fn on(device: Value, header: Value) -> Self {
        Self(vec![
            json!({"ph": "M", "name": "rur_trace", "args": header}),
            json!({"ph": "M", "name": "rur_queue", "tid": QUEUE, "args": device}),
        ])
    }

    fn on_card(header: Value) -> Self {
        Self::on(json!({"type": "gpu", "discrete": true, "compute_units": 100}), header)
    }

    fn new() -> Self {
        Self::on_card(json!({}))
    }

    fn span(
        &mut self,
        (category, thread): (&str, u64),
        name: &str,
        [ts, dur]: [u64; 2],
        args: Value,
    ) {
        let event = json!({"ph": "X", "cat": category, "tid": thread, "name": name, "ts": ts, "dur": dur, "args": args});
        self.0.push(event);
    }

    fn call(&mut self, thread: u64, name: &str, times: [u64; 2]) {
        self.span(("call", thread), name, times, json!({}));
    }

    fn kernel(&mut self, groups: u64, times: [u64; 2]) {
        let args = json!({"global": [groups * 256], "local": [256], "at": "a.cpp:3"});
        self.span(("kernel", QUEUE), "k", times, args);
    }

    fn copy(&mut self, bytes: u64, pageable: bool, times: [u64; 2]) {
        let args = json!({"bytes": bytes, "pageable": pageable});
        self.span(("transfer", QUEUE), "copy host to device", times, args);
    }

    fn summary(&self, traces: usize) -> Summary {
        Summary::read(json!(self.0).to_string().as_bytes(), traces).unwrap()
    }

    fn process(&self) -> Value {
        Report::new(vec![self.summary(1)]).unwrap().json()["processes"][0].take()
    }

    /// As in `waits 12000`.
    fn findings(&self) -> Vec<String> {
        let brief =
            |it: &Value| format!("{} {}", it["id"].as_str().unwrap(), micros(&it["seconds"]));
        self.process()["findings"].as_array().unwrap().iter().map(brief).collect()
    }
}

fn micros(seconds: &Value) -> u64 {
    (seconds.as_f64().unwrap() * 1e6).round() as u64
}

/// 1,001 times: a launch of 10, a kernel, 5 until the wait returns, and 5 in the program.
fn waiting_for_each(kernel: u64, header: Value) -> Trace {
    let mut trace = Trace::on_card(header);
    for start in (0..=1000).map(|round| round * (kernel + 20)) {
        trace.call(1, LAUNCH, [start, 10]);
        trace.kernel(1000, [start + 10, kernel]);
        trace.call(1, "urEventWait", [start + 10, kernel + 5]);
    }
    trace
}

#[test]
fn a_wait_costs_its_latency_and_as_much_of_the_next_launch_as_the_kernel_could_have_hidden() {
    assert_eq!(waiting_for_each(200, json!({})).findings(), ["waits 20000"]);
    // The first launch follows no wait.
    assert_eq!(waiting_for_each(5, json!({})).findings(), ["short-launches 10010", "waits 10000"]);
    assert_eq!(waiting_for_each(1000, json!({})).findings(), [""; 0]);
}

#[test]
fn a_wait_for_a_kernel_that_has_ended_costs_nothing() {
    let mut trace = Trace::new();
    for start in (0..=100).map(|round| round * 900) {
        trace.call(1, LAUNCH, [start, 0]);
        trace.kernel(1000, [start, 500]);
        trace.call(1, "urEventWait", [start + 800, 0]);
    }
    assert_eq!(trace.findings(), ["host-work 40000"]);
}

#[test]
fn a_wait_behind_a_host_task_counts_though_another_thread_makes_the_call() {
    let with_own_call_at = |own: u64| {
        let mut trace = Trace::new();
        for start in (0..=100).map(|round| round * 900) {
            trace.call(1, LAUNCH, [start, 0]);
            trace.kernel(1000, [start, 500]);
            trace.call(2, "urEventWait", [start + 20, 480]);
            trace.call(1, "urQueueFinish", [start + own, 0]);
        }
        trace.findings()
    };
    // A thread that comes much later had work of its own.
    assert_eq!([550, 800].map(with_own_call_at), [["waits 40000"], ["host-work 40000"]]);
}

#[test]
fn a_busy_machine_excuses_no_more_of_the_hosts_work_than_it_took_away() {
    let mut trace = Trace::new();
    (0..=200).for_each(|round| trace.kernel(1000, [round * 15_000, 5000]));
    let end = json!({"run_delay_ns": 400_000_000});
    trace.0.push(json!({"ph": "M", "name": "rur_end", "ts": 3_005_000, "args": end}));
    assert_eq!(trace.findings(), ["host-work 1600000"]);
}

#[test]
fn a_thread_that_loses_its_processor_does_not_make_its_kernels_too_short() {
    let with_delay = |run_delay_ns: u64| {
        let mut trace = Trace::new();
        for round in 0..=100 {
            trace.call(1, LAUNCH, [round * 10_000 + 900, 9000]);
            trace.kernel(1000, [round * 10_000 + 9900, 500]);
        }
        let end = json!({"run_delay_ns": run_delay_ns});
        trace.0.push(json!({"ph": "M", "name": "rur_end", "args": end}));
        trace.findings()
    };
    assert_eq!([0, 1_000_000_000].map(with_delay), [vec!["short-launches 959000"], vec![]]);
}

#[test]
fn only_small_launches_are_sent_to_the_host() {
    let is_sent = |groups: u64| {
        let mut trace = Trace::new();
        (0..100).for_each(|round| trace.kernel(groups, [round * 500, 90]));
        let finding = trace.process()["findings"][0].take();
        assert_eq!(finding["id"], "short-launches");
        finding["advice"].to_string().contains("faster on the host")
    };
    assert_eq!([4, 1 << 18].map(is_sent), [true, false]);
}

#[test]
fn a_trace_of_calls_alone_claims_nothing_about_the_device() {
    for build in [100, 50_000] {
        let mut trace = Trace::new();
        trace.call(1, "urProgramBuild", [0, build]);
        trace.call(1, LAUNCH, [60_000, 10]);
        trace.call(1, "urQueueFinish", [70_000, 100_000]);
        let report = Report::new(vec![trace.summary(1)]).unwrap();
        for shown in [report.text(), report.html()] {
            assert_eq!(shown.contains("Compiling kernels"), build > 100);
            for claim in ["no command runs", "first command", "nothing else to do", "works for"] {
                assert!(!shown.contains(claim), "{claim}");
            }
        }
    }
}

#[test]
fn a_few_small_copies_belong_to_their_launch_and_many_are_a_fault_of_their_own() {
    let with_copies = |copies: u64| {
        let mut trace = Trace::new();
        for command in 0..=200 * (copies + 1) {
            match command % (copies + 1) {
                0 => trace.kernel(1000, [command * 100, 0]),
                _ => trace.copy(8, true, [command * 100, 0]),
            }
        }
        trace.findings()
    };
    assert_eq!(with_copies(2), ["short-launches 60000"]);
    assert_eq!(with_copies(9), ["small-copies 180000", "short-launches 20000"]);
}

#[test]
fn host_code_before_a_last_small_copy_is_charged_too() {
    let mut trace = Trace::new();
    trace.kernel(1000, [0, 1000]);
    trace.copy(8, true, [51_000, 1]);
    assert_eq!(trace.findings(), ["host-work 50000"]);
}

#[test]
fn a_busy_machine_gets_a_remark_unless_the_device_itself_took_its_processors() {
    let remarks = |device: &str| {
        let mut trace = Trace::on(json!({"type": device}), json!({}));
        trace.kernel(1000, [0, 60_000]);
        let end = json!({"run_delay_ns": 50_000_000});
        trace.0.push(json!({"ph": "M", "name": "rur_end", "ts": 100_000, "args": end}));
        trace.process()["remarks"].to_string()
    };
    assert!(remarks("gpu").contains("waited 50.0 ms for a free processor"));
    assert_eq!(remarks("cpu"), "[]");
}

#[test]
fn idle_time_is_not_judged_if_calls_are_left_out() {
    let trace = waiting_for_each(200, json!({"filtered": true}));
    assert_eq!(trace.findings(), [""; 0]);
    assert!(trace.process()["remarks"][0].as_str().unwrap().contains("RUR_TRACE_CALLS"));
}

#[test]
fn threads_that_compile_at_once_or_beside_a_kernel_cost_only_the_devices_idle_time() {
    let mut trace = Trace::on_card(json!({"age_ns": 7_000_000}));
    (1..=4).for_each(|thread| trace.call(thread, "urProgramBuild", [thread * 10_000, 100_000]));
    trace.call(5, "urQueueFinish", [5000, 200_000]);
    trace.kernel(1000, [120_000, 80_000]);
    trace.0.push(json!({"ph": "M", "name": "rur_end", "ts": 210_000}));
    assert_eq!(trace.findings(), ["compilation 110000"]);
    let process = trace.process();
    let parts =
        ["before_sycl", "before_commands", "waiting", "compiling", "kernels", "after_commands"];
    assert_eq!(
        parts.map(|it| micros(&process["wall"][it])),
        [7000, 5000, 10_000, 110_000, 80_000, 5000]
    );
    assert_eq!(process["findings"][0]["places"][0]["at"], "a.cpp:3");
}

#[test]
fn narrow_kernels_lose_the_part_of_the_device_that_none_of_them_uses() {
    let at_once = |count: u64| {
        let mut trace = Trace::new();
        (0..count).for_each(|_| trace.kernel(20, [0, 100_000]));
        trace.findings()
    };
    assert_eq!([1, 2].map(at_once), [["narrow-launches 80000"], ["narrow-launches 60000"]]);
    assert_eq!(at_once(3), [""; 0]);
}

#[test]
fn pageable_copies_are_measured_against_the_programs_pinned_ones_if_it_has_any() {
    let mut trace = Trace::new();
    trace.copy(1 << 30, true, [0, 100_000]);
    assert_eq!(trace.findings(), ["pageable-copies 50000"]);
    trace.copy(1 << 29, false, [100_000, 12_500]);
    assert_eq!(trace.findings(), ["pageable-copies 75000"]);
    trace.kernel(1000, [0, 200_000]);
    assert_eq!(trace.findings(), [""; 0]);
}

#[test]
fn advice_for_a_cpu_speaks_of_neither_pinned_memory_nor_overlap() {
    let mut trace = Trace::on(json!({"type": "cpu", "compute_units": 8}), json!({}));
    trace.copy(1 << 30, true, [0, 100_000]);
    trace.kernel(1000, [200_000, 1000]);
    assert_eq!(trace.findings(), ["host-work 100000"]);
    let advice = trace.process()["findings"][0]["advice"].to_string();
    assert!(advice.contains("all 8 cores") && !advice.contains("queue"), "{advice}");
}

#[test]
fn a_long_start_is_a_finding_only_if_it_takes_half_of_the_time() {
    let with_work = |length| {
        let mut trace = Trace::on_card(json!({"age_ns": 2_000_000_000}));
        trace.kernel(1000, [0, length]);
        trace.findings()
    };
    assert_eq!([1_000_000, 3_000_000].map(with_work), [vec!["start-and-end 2000000"], vec![]]);
}

/// Three ranks meet every 100 ms. `step` gives a rank's kernel within a round.
fn job(header: fn(u64) -> Value, step: fn(u64, u64) -> [u64; 2]) -> Value {
    let rank = |rank: u64| {
        let mut trace = Trace::on_card(header(rank));
        // A rank's trace begins so much later, and so its own times are earlier.
        let late = rank * 1000;
        for round in 0..10 {
            let [start, length] = step(rank, round);
            trace.kernel(1000, [5000 + round * 100_000 + start - late, length]);
        }
        trace.0.push(json!({"ph": "M", "name": "rur_end", "ts": 1_005_000 - late}));
        trace.summary(3)
    };
    Report::new([2, 0, 1].map(rank).into()).unwrap().json()["straggler"].take()
}

fn on_one_machine(rank: u64) -> Value {
    json!({"rank": rank, "boot": "a", "monotonic_ns": rank * 1_000_000, "realtime_ns": 0})
}

#[test]
fn the_straggler_is_the_rank_with_more_work_on_one_machine_or_several() {
    let on_several = |rank: u64| json!({"rank": rank, "boot": rank.to_string(), "monotonic_ns": rank << 40, "realtime_ns": rank * 1_000_000});
    for header in [on_one_machine, on_several] {
        let straggler = job(header, |rank, _| [0, if rank == 1 { 100_000 } else { 40_000 }]);
        assert_eq!((&straggler["process"], micros(&straggler["seconds"])), (&json!(1), 600_000));
    }
}

#[test]
fn a_rank_that_is_late_because_of_its_host_code_is_the_straggler_too() {
    let straggler = job(on_one_machine, |rank, _| [if rank == 2 { 89_900 } else { 0 }, 10_000]);
    assert_eq!(straggler["process"], 2);
}

#[test]
fn ranks_that_are_even_or_take_turns_have_no_straggler() {
    assert_eq!(job(on_one_machine, |_, _| [0, 40_000]), Value::Null);
    let in_turn = |rank, round| [0, if round % 3 == rank { 99_900 } else { 40_000 }];
    assert_eq!(job(on_one_machine, in_turn), Value::Null);
}

#[test]
fn the_most_traces_that_a_report_takes_make_a_page_of_a_few_megabytes() {
    let rank = |rank: usize| {
        let mut trace = Trace::on_card(json!({"rank": rank}));
        let length = if rank == 700 { 1000 } else { 300 };
        for index in 0..150 {
            trace.kernel(1000, [index / 30 * 30_000 + index % 30 * length, length]);
        }
        trace.summary(MAX_TRACES)
    };
    let page = Report::new((0..MAX_TRACES).map(rank).collect()).unwrap().html();
    assert!(page.contains("wait for rank 700") && page.len() < 5_000_000, "{} bytes", page.len());
}

#[test]
fn the_same_trace_twice_is_refused() {
    let twice = Report::new(vec![Trace::new().summary(2), Trace::new().summary(2)]);
    assert!(twice.err().unwrap().to_string().contains("given twice"));
}

proptest! {
    #[test]
    fn the_parts_add_up_and_no_second_is_charged_twice(
        spans in prop::collection::vec((0..9usize, 0..3u64, 0..400_000u64, 0..15u32), 0..300),
    ) {
        const CALLS: [&str; 5] = [LAUNCH, "urEventWait", "urProgramBuild", "urUSMFree", "urX"];
        let (mut trace, mut end) = (Trace::new(), 0);
        for (kind, thread, start, scale) in spans {
            let times = [start, (1 << scale) - 1];
            end = end.max(start + times[1]);
            match kind {
                5 | 6 => trace.kernel(1 + thread * 40, times),
                7 | 8 => trace.copy(1 << (10 * thread), kind == 7, times),
                _ => trace.call(thread, CALLS[kind], times),
            }
        }
        let process = trace.process();
        let parts = process["wall"].as_object().unwrap().values().map(micros);
        prop_assert_eq!((parts.sum::<u64>(), micros(&process["seconds"])), (end, end));
        let findings = process["findings"].as_array().unwrap().iter();
        prop_assert!(findings.map(|it| micros(&it["seconds"])).sum::<u64>() <= end);
        trace.0[2..].reverse();
        prop_assert_eq!(&trace.process()["wall"], &process["wall"]);
    }
}
