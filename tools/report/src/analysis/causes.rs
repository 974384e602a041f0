//! Charges lost time to its cause. Each nanosecond that the sweep hands over is charged at most
//! once, so the findings never add up to more than the wall time.
//!
//! Time is lost in two ways: a device runs commands that use it badly, or it idles. Idle time is
//! explained when the next command starts, by what the host did meanwhile and by that command.

use super::costs::{Cause, Costs};
use super::wall::{Part, Wall};
use super::{MICROSECOND, MILLISECOND};
use crate::trace::span::{Activity, HostSide, Span};
use crate::trace::sums::Sum;
use rustc_hash::FxHashSet;

/// A copy of this size spends a few microseconds on its bytes, and more than that on being one.
pub const SMALL_BYTES: u64 = 32 << 10;
/// What the same bytes would take in one large copy: 10 GB/s, the pace of a slow bus.
const BYTES_PER_NANOSECOND: u64 = 10;
/// A launch through SYCL costs the host 5 to 10 µs, and one through dpnp about ten times that.
const SHORT_KERNEL: u64 = 100 * MICROSECOND;
/// Host code that takes longer than this for each command does more than issue it.
const HOST_WORK: u64 = MILLISECOND;
/// The percentage of a device up to which a launch is too narrow.
const NARROW: u64 = 50;
/// The share of a pageable copy's time that a pinned one takes, if the program has none to compare.
/// On an H100 it is a half with rur's staging, and less with the driver's.
const PINNED_TIME: f64 = 0.5;
/// With more commands at once, the device is taken to be well used.
const MAX_OVERLAP: usize = 16;
const MAX_THREADS: usize = 1 << 16;

#[derive(Default)]
pub struct Causes {
    costs: Costs,
    /// The threads that have launched since they last waited, and those that have waited since then.
    launching: FxHashSet<u32>,
    waited: FxHashSet<u32>,
    /// Since a command last started: the submissions, and whether one came after a wait for kernels.
    submissions: u64,
    follows_wait: bool,
    /// For how long the devices worked before they last went idle.
    busy: u64,
    last_kernel: Option<Span>,
    /// Compiling and allocating since the last kernel, which are charged to the next one.
    preparation: Wall,
    first_build: Option<u64>,
    first_allocation: Option<u64>,
}

fn is_small_copy(command: &Span) -> bool {
    command.activity == Activity::Transfer && command.size <= SMALL_BYTES
}

/// What is wrong with a command by itself.
fn fault(command: &Span) -> Option<Cause> {
    match command.activity {
        _ if is_small_copy(command) => Some(Cause::SmallCopies),
        Activity::Transfer if command.host_side == HostSide::Pageable => {
            Some(Cause::PageableCopies)
        }
        Activity::Kernel if command.length() < SHORT_KERNEL => Some(Cause::ShortLaunches),
        Activity::Kernel if u64::from(command.occupancy) <= NARROW => Some(Cause::NarrowLaunches),
        _ => None,
    }
}

impl Causes {
    pub fn call_starts(&mut self, call: &Span) {
        let thread = call.owner;
        match call.activity {
            Activity::Wait if self.launching.remove(&thread) => _ = self.waited.insert(thread),
            Activity::Launch | Activity::Submit => {
                self.follows_wait |= self.waited.remove(&thread);
                self.submissions += 1;
                let has_room = self.launching.len() + self.waited.len() < MAX_THREADS;
                if call.activity == Activity::Launch && has_room {
                    self.launching.insert(thread);
                }
            }
            Activity::Build => _ = self.first_build.get_or_insert(call.start),
            Activity::Allocate => _ = self.first_allocation.get_or_insert(call.start),
            _ => {}
        }
    }

    /// `running` are all commands that run for this `time`.
    pub fn device_works<'a>(
        &mut self,
        running: impl ExactSizeIterator<Item = &'a Span> + Clone,
        time: u64,
    ) {
        self.busy += time;
        if running.len() > MAX_OVERLAP {
            return;
        }
        // The longest command decides, since the others hide behind it.
        let Some(main) = running.clone().max_by_key(|it| (it.length(), **it)) else { return };
        let kernels = running.filter(|it| it.activity == Activity::Kernel);
        let occupancy: u64 = kernels.map(|it| u64::from(it.occupancy)).sum();
        let Some(cause) = fault(main).filter(|_| occupancy <= NARROW) else { return };
        let (lost, of) = match cause {
            Cause::SmallCopies => {
                (main.length().saturating_sub(main.size / BYTES_PER_NANOSECOND), main.length())
            }
            Cause::PageableCopies => (1, 1),
            _ => (100 - occupancy, 100),
        };
        let lost = u128::from(time) * u128::from(lost) / u128::from(of.max(1));
        self.costs[cause].charge(lost as u64, Some(main), main.start..main.end);
    }

    /// `idle` is what the host has done since a command last ran, if none runs.
    pub fn command_starts(&mut self, command: &Span, idle: &Wall) {
        let fault = fault(command);
        fault.inspect(|cause| self.costs[*cause].count(command));
        if fault.is_none() && command.host_side == HostSide::Pinned {
            self.costs.pinned_copies.add(&Sum::of(command));
        }
        if idle.total() > 0 {
            self.explain(idle, command, fault);
        }
        (self.submissions, self.follows_wait) = (0, false);
        self.preparation.add(idle);
        if command.activity == Activity::Kernel {
            self.charge_preparation(Some(command), command.start);
            self.costs.launches += 1;
            self.last_kernel = Some(*command);
        }
    }

    fn explain(&mut self, idle: &Wall, next: &Span, fault: Option<Cause>) {
        let busy = std::mem::take(&mut self.busy);
        let during = next.start - idle.total()..next.end;
        let mut host_code = idle[Part::Between];
        if host_code / self.submissions.max(1) >= HOST_WORK {
            self.costs[Cause::HostWork].count(next);
            let time = std::mem::take(&mut host_code);
            self.costs[Cause::HostWork].charge(time, Some(next), during.clone());
        }
        let mut issuing = host_code + idle[Part::Submitting] + idle[Part::OtherCalls];
        let mut latency = idle[Part::Waiting];
        if let (true, Some(kernel)) = (self.follows_wait, &self.last_kernel) {
            // Without the wait the host would have issued this command while the device was busy,
            // as far as that lasted. The rest of the issuing would be there in any case.
            let hidden = issuing.min(busy);
            issuing -= hidden;
            self.costs[Cause::Waits].count(kernel);
            let time = hidden + std::mem::take(&mut latency);
            self.costs[Cause::Waits].charge(time, Some(kernel), during.clone());
        }
        let (cause, time) = match fault {
            Some(cause @ (Cause::SmallCopies | Cause::ShortLaunches)) => (cause, issuing + latency),
            // Drivers stage such a copy in the call, or just after it.
            Some(cause @ Cause::PageableCopies) => {
                (cause, idle[Part::Submitting].min(issuing) + latency)
            }
            _ => (Cause::HostWork, host_code.min(issuing)),
        };
        if cause == Cause::HostWork && time > 0 {
            self.costs[cause].count(next);
        }
        self.costs[cause].charge(time, Some(next), during);
    }

    fn charge_preparation(&mut self, kernel: Option<&Span>, now: u64) {
        let spent = std::mem::take(&mut self.preparation);
        for (cause, part, first) in [
            (Cause::Compilation, Part::Compiling, self.first_build.take()),
            (Cause::Allocation, Part::Allocating, self.first_allocation.take()),
        ] {
            // The call may have begun before the last kernel.
            self.costs[cause].charge(spent[part], kernel, first.unwrap_or(now - spent[part])..now);
        }
    }

    /// `idle` is what the host has done after the last command.
    pub fn finish(mut self, idle: &Wall, end: u64) -> Costs {
        self.preparation.add(idle);
        self.charge_preparation(None, end);
        let pace = |copies: Sum| copies.time as f64 / copies.size.max(1) as f64;
        let pageable = self.costs[Cause::PageableCopies].commands;
        let left = match self.costs.pinned_copies {
            pinned if pinned.count == 0 || pageable.time == 0 => PINNED_TIME,
            pinned => pace(pinned) / pace(pageable),
        };
        self.costs[Cause::PageableCopies].scale((1.0 - left).max(0.0));
        self.costs
    }
}
