//! Charges lost time to its cause. Each nanosecond that the sweep hands over is charged at most
//! once, so the findings never add up to more than the wall time.
//!
//! Time is lost in two ways: a device runs commands that use it badly, or it idles. Idle time is
//! explained when the next command starts, by what the host did meanwhile and by that command.

use super::costs::{Cause, Costs};
use super::waits::Waits;
use super::wall::{Part, Wall};
use super::{MICROSECOND, MILLISECOND};
use crate::trace::span::{Activity, HostSide, Span};
use crate::trace::sums::Sum;

/// A copy of this size spends a few microseconds on its bytes, and more than that on being one.
pub const SMALL_BYTES: u64 = 32 << 10;
/// Libraries send a kernel its scalars and strides, and fetch its result, in small copies. So many
/// in a row are a part of the launch, which the user cannot gather.
const COPIES_OF_A_LAUNCH: u64 = 4;
/// What the same bytes would take in one large copy: 10 GB/s, the pace of a slow bus.
const BYTES_PER_NANOSECOND: u64 = 10;
/// A launch through SYCL costs the host 5 to 10 µs, and one through dpnp about ten times that.
const SHORT_KERNEL: u64 = 100 * MICROSECOND;
/// Host code that takes longer than this for each command does more than issue it.
const HOST_WORK: u64 = MILLISECOND;
/// A busy machine's scheduler stops any thread for up to this long at a time.
const LONGEST_PREEMPTION: u64 = 20 * MILLISECOND;
/// The percentage of a device up to which a launch is too narrow.
const NARROW: u64 = 50;
/// The share of a pageable copy's time that a pinned one takes, if the program has none to compare.
/// On an H100 it is a half with rur's staging, and less with the driver's.
const PINNED_TIME: f64 = 0.5;
/// With more commands at once, the device is taken to be well used.
const MAX_OVERLAP: usize = 16;

/// From the start of one command to that of the next. A kernel's own small copies lie within it.
#[derive(Default)]
struct Step {
    idle: Wall,
    busy: u64,
    submissions: u64,
    /// For how long a thread had waited for its kernels, when it submitted again.
    blocked: Option<u64>,
    copies: Sum,
    last_copy: Option<Span>,
}

impl Step {
    fn in_calls(&self) -> u64 {
        self.idle[Part::Submitting] + self.idle[Part::OtherCalls]
    }

    fn per_command(&self, time: u64) -> u64 {
        time / self.submissions.max(1)
    }
}

#[derive(Default)]
pub struct Causes {
    costs: Costs,
    /// The main thread's time without a processor, less the pauses that it has explained so far.
    run_delay: u64,
    waits: Waits,
    step: Step,
    /// How many of the latest commands were small copies.
    copies_in_a_row: u64,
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
    pub fn new(run_delay: u64) -> Self {
        Self { run_delay, ..Self::default() }
    }

    pub fn call_starts(&mut self, call: &Span) {
        match call.activity {
            Activity::Wait => self.waits.add(call),
            Activity::Launch | Activity::Submit => {
                self.step.blocked = self.step.blocked.max(self.waits.end_with(call));
                self.step.submissions += 1;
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
        self.step.busy += time;
        if running.len() > MAX_OVERLAP {
            return;
        }
        // The longest command decides, since the others hide behind it.
        let Some(main) = running.clone().max_by_key(|it| (it.length(), **it)) else { return };
        let kernels = running.filter(|it| it.activity == Activity::Kernel);
        let occupancy: u64 = kernels.map(|it| u64::from(it.occupancy)).sum();
        let Some(cause) = fault(main).filter(|_| occupancy <= NARROW) else { return };
        let (lost, of) = match cause {
            Cause::SmallCopies if self.copies_in_a_row <= COPIES_OF_A_LAUNCH => return,
            Cause::SmallCopies => {
                (main.length().saturating_sub(main.size / BYTES_PER_NANOSECOND), main.length())
            }
            Cause::PageableCopies => (1, 1),
            _ => (100 - occupancy, 100),
        };
        let lost = u128::from(time) * u128::from(lost) / u128::from(of.max(1));
        self.costs[cause].charge(lost as u64, Some(main), &(main.start..main.end));
    }

    /// `idle` is what the host has done since a command last ran, if none runs.
    pub fn command_starts(&mut self, command: &Span, idle: &Wall) {
        self.preparation.add(idle);
        self.step.idle.add(idle);
        self.copies_in_a_row = if is_small_copy(command) { self.copies_in_a_row + 1 } else { 0 };
        if (1..=COPIES_OF_A_LAUNCH).contains(&self.copies_in_a_row) {
            self.step.last_copy = Some(*command);
            return self.step.copies.add(&Sum::of(command));
        }
        let step = std::mem::take(&mut self.step);
        self.explain(&step, command);
        if command.activity == Activity::Kernel {
            self.charge_preparation(Some(command), command.start);
            self.costs.launches += 1;
            self.last_kernel = Some(*command);
        } else if command.host_side == HostSide::Pinned && !is_small_copy(command) {
            self.costs.pinned_copies.add(&Sum::of(command));
        }
    }

    /// Whether a long step is put down to the wait for a processor, as long as any of that is left.
    fn excuse(&mut self, step: &Step) -> bool {
        let host_code = step.idle[Part::Between];
        let issuing = host_code + step.in_calls();
        let is_excused = step.per_command(issuing) >= HOST_WORK
            && step.per_command(host_code) < LONGEST_PREEMPTION
            && issuing <= self.run_delay;
        self.run_delay -= if is_excused { issuing } else { 0 };
        is_excused
    }

    fn explain(&mut self, step: &Step, next: &Span) {
        let is_preempted = self.excuse(step);
        let (idle, costs) = (&step.idle, &mut self.costs);
        let during = next.start - idle.total()..next.end;
        let mut host_code = idle[Part::Between];
        if !is_preempted && step.per_command(host_code) >= HOST_WORK {
            costs[Cause::HostWork].count(next);
            costs[Cause::HostWork].charge(std::mem::take(&mut host_code), Some(next), &during);
        }
        let mut issuing = host_code + step.in_calls();
        let mut latency = idle[Part::Waiting];
        if let Some((blocked, kernel)) = step.blocked.zip(self.last_kernel.as_ref()) {
            // In place of waiting, the host would have issued this command while the device was
            // busy. The rest of the issuing would be there in any case.
            let hidden = issuing.min(step.busy).min(blocked);
            let delay = latency.min(blocked);
            (issuing, latency) = (issuing - hidden, latency - delay);
            costs[Cause::Waits].count(kernel);
            costs[Cause::Waits].charge(hidden + delay, Some(kernel), &during);
        }
        let is_outweighed =
            next.activity == Activity::Kernel && next.length() < issuing && !is_preempted;
        let (cause, time) = match is_outweighed.then_some(Cause::ShortLaunches).or(fault(next)) {
            Some(cause @ (Cause::SmallCopies | Cause::ShortLaunches)) => (cause, issuing + latency),
            // Drivers stage such a copy in the call, or just after it.
            Some(cause @ Cause::PageableCopies) => {
                (cause, idle[Part::Submitting].min(issuing) + latency)
            }
            other => {
                other.inspect(|cause| costs[*cause].count(next));
                if is_preempted || host_code.min(issuing) == 0 {
                    return;
                }
                (Cause::HostWork, host_code.min(issuing))
            }
        };
        match cause {
            Cause::SmallCopies => costs[cause].commands.add(&step.copies),
            Cause::ShortLaunches => costs.copies_of_short_launches += step.copies.count,
            _ => {}
        }
        costs[cause].count(next);
        costs[cause].charge(time, Some(next), &during);
    }

    fn charge_preparation(&mut self, kernel: Option<&Span>, now: u64) {
        let spent = std::mem::take(&mut self.preparation);
        for (cause, part, first) in [
            (Cause::Compilation, Part::Compiling, self.first_build.take()),
            (Cause::Allocation, Part::Allocating, self.first_allocation.take()),
        ] {
            // The call may have begun before the last kernel.
            self.costs[cause].charge(
                spent[part],
                kernel,
                &(first.unwrap_or(now - spent[part])..now),
            );
        }
    }

    /// `idle` is what the host has done after the last command.
    pub fn finish(mut self, idle: &Wall, end: u64) -> Costs {
        let step = std::mem::take(&mut self.step);
        step.last_copy.inspect(|copy| self.explain(&step, copy));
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
