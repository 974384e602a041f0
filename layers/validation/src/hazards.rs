//! Finds transfers that touch the same bytes, one of them writing, with no order between them.
//!
//! Only the order that the program has asked for counts, so a finding does not depend on timing.

use crate::call::Call;
use crate::finding::{Finding, Id};
use crate::order::{self, Past, WINDOW};
use crate::region::Region;
use crate::settings::Part;
use crate::site::Site;
use crate::sync::lock;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::sys::EventHandle;

#[derive(Clone, Copy)]
pub struct Access {
    /// The parameter that names the memory.
    pub name: &'static str,
    pub region: Region,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub reads: Option<Access>,
    pub writes: Option<Access>,
}

struct Window {
    latest: u32,
    transfers: [Option<(Transfer, &'static Site)>; WINDOW as usize],
}

static RECENT: Mutex<Window> = Mutex::new(Window { latest: 0, transfers: [None; _] });

impl Transfer {
    fn conflict(&self, earlier: &Self) -> Option<Finding> {
        let pairs = [
            (&self.writes, "writes", &earlier.writes, "writes"),
            (&self.writes, "writes", &earlier.reads, "reads"),
            (&self.reads, "reads", &earlier.writes, "writes"),
        ];
        pairs.into_iter().find_map(|(ours, we, theirs, they)| {
            let (Access { name, region }, theirs) = (ours.as_ref()?, &theirs.as_ref()?.region);
            region.overlap(theirs)?;
            let text = format!(
                "it {we} {name} ({region}), and nothing orders it after a command that {they} {theirs}"
            );
            Some(Finding::new(Id::Hazard, name, text))
        })
    }
}

/// Compares a transfer that has just been submitted with the earlier ones, and keeps it for the
/// later ones unless it is complete.
pub fn submitted(call: &mut Call, transfer: Transfer, blocked: bool, event: Option<EventHandle>) {
    let Some(queue) = call.first else { return };
    if !call.settings.has(Part::Bounds) || queue.is_shared.load(Relaxed) {
        return;
    }
    let site = call.site();
    let mut window = lock(&RECENT);
    // Under the lock, the queue knows of every transfer that another thread has put before it.
    let ordered = call.past.with(queue.floor.get()).with(order::seen_by_host());
    let (mut unordered, mut finding) = (!ordered.seen_from(window.latest), None);
    while unordered != 0 && finding.is_none() {
        let number = window.latest.wrapping_sub(unordered.trailing_zeros());
        unordered &= unordered - 1;
        if let Some((earlier, site)) = &window.transfers[(number % WINDOW) as usize] {
            finding =
                transfer.conflict(earlier).map(|it| it.after("the other submitted", Some(site)));
        }
    }
    if !blocked {
        let number = window.latest.wrapping_add(1);
        window.latest = number;
        window.transfers[(number % WINDOW) as usize] = Some((transfer, site));
        call.past = call.past.with(Past::only(number));
        order::submitted(call, event);
    }
    drop(window);
    finding.inspect(|finding| _ = call.report(finding));
}

/// Every transfer until now.
pub fn so_far() -> Past {
    Past::all_up_to(lock(&RECENT).latest)
}

/// For memory whose address may now mean other bytes.
pub fn forget(is_gone: impl Fn(&Region) -> bool) {
    for (transfer, _) in lock(&RECENT).transfers.iter_mut().flatten() {
        transfer.reads.take_if(|it| is_gone(&it.region));
        transfer.writes.take_if(|it| is_gone(&it.region));
    }
}
