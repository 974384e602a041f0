//! Finds the first byte on which two unordered commands conflict, and words it.

use super::Footprint;
use crate::finding::{Finding, Id, shown_name};
use crate::kernels::explain::{bytes, verb};
use crate::kernels::pointers::Pointee;
use crate::region::Region;
use crate::site::Site;
use rur_instrument::{Action, abi};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

#[derive(Clone)]
pub enum Party {
    Kernel(Arc<Footprint>),
    Transfer { region: Region, writes: bool, site: &'static Site },
}

pub fn race(later: &Party, earlier: &Party) -> Option<Finding> {
    use Action::*;
    let kernel = later.kernel().or(earlier.kernel())?;
    let shared = |(ours, theirs)| {
        let (mut one, mut other) = (later.runs(ours), earlier.runs(theirs));
        let mut from = 0;
        loop {
            let (start, end) = one(from)?;
            (from, _) = other(start)?;
            if from < end {
                return Some((from, ours, theirs));
            }
        }
    };
    let conflicts = [
        (Write, Write),
        (Write, Read),
        (Read, Write),
        (Write, Update),
        (Update, Write),
        (Read, Update),
        (Update, Read),
    ];
    let (byte, ours, theirs) = conflicts.into_iter().find_map(shared)?;
    let [we, they] = [ours, theirs].map(verb);
    let (what, size, offset, created) = match kernel.launch.pointees[kernel.roots[0]] {
        Pointee::Usm(it) => {
            ("an allocation", it.size, byte - it.start, ("allocated", Some(it.created)))
        }
        Pointee::Buffer { buffer, size } => (
            "a buffer",
            size,
            byte - kernel.region.start,
            ("created", buffer.current().and_then(|it| it.created.get())),
        ),
        _ => return None,
    };
    let (us, them) = (later.name(), earlier.name());
    let subject = format!("{us} {them}");
    let [us, them] = [us, them].map(shown_name);
    let text = format!(
        "{us} {we} the byte at offset {offset} of {what} of {}, and nothing orders it after {them}, which {they} it",
        bytes(size)
    );
    let mut finding = Finding::new(Id::KernelRace, subject, text);
    finding.kernels.extend(
        [later, earlier].iter().filter_map(|it| Some(it.kernel()?.launch.twin.name.clone())),
    );
    Some(finding.after("the other submitted", Some(earlier.site())).after(created.0, created.1))
}

impl Party {
    pub fn kernel(&self) -> Option<&Footprint> {
        if let Self::Kernel(it) = self { Some(it) } else { None }
    }

    pub fn site(&self) -> &'static Site {
        match self {
            Self::Kernel(it) => it.launch.site,
            Self::Transfer { site, .. } => site,
        }
    }

    fn name(&self) -> &str {
        self.kernel().map_or(self.site().function, |it| &it.launch.twin.name)
    }

    /// Gives the first run of bytes from a place on to which it has done that.
    fn runs(&self, action: Action) -> impl FnMut(usize) -> Option<(usize, usize)> {
        move |from| match self {
            Self::Kernel(it) => it.next_run(action, from),
            Self::Transfer { region, writes, .. } => region
                .next_run(from)
                .filter(|_| action == if *writes { Action::Write } else { Action::Read }),
        }
    }
}

impl Footprint {
    /// A run is one granule.
    fn next_run(&self, action: Action, from: usize) -> Option<(usize, usize)> {
        let (written, mark) = (
            action != Action::Read,
            if action == Action::Update { abi::ATOMIC } else { abi::PLAIN },
        );
        let (part, granule) = (self.layout.part() as usize, self.layout.granule as usize);
        let block = self.marks.as_ref().filter(|_| self.is_complete.load(Acquire))?;
        // SAFETY: the block has both parts, and its kernel has ended.
        let marks = unsafe {
            std::slice::from_raw_parts(
                (block.address + part * usize::from(written)) as *const u8,
                part,
            )
        };
        let first = from.saturating_sub(self.region.start) / granule;
        let start =
            self.region.start + (first + memchr::memchr(mark, marks.get(first..)?)?) * granule;
        Some((start.max(from), start + granule))
    }
}
