//! What the UR contexts over one native context share.
//!
//! Work in any of them may use the kernels and the memory of all.

use crate::command_list::CommandList;
use crate::driver::ZeContext;
use crate::retire::Retired;
use rur_adapter_common::lock;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

pub type ContextLists = Mutex<Vec<Arc<CommandList>>>;

pub struct Family {
    pub retired: Arc<Retired>,
    /// Native code has one of the queues, and may have work that no list knows of.
    pub has_native_work: AtomicBool,
    members: Mutex<Vec<Weak<ContextLists>>>,
    /// It is destroyed with the last object made in it, if a member was given it.
    pub raw: ZeContext,
}

static ALL: Mutex<Vec<(usize, Weak<Family>)>> = Mutex::new(Vec::new());

impl Family {
    /// Each is kept only for its turn, since it keeps its native context.
    pub fn all() -> impl Iterator<Item = Arc<Self>> {
        let all = lock(&ALL).clone();
        all.into_iter().filter_map(|(_, family)| family.upgrade())
    }

    /// Adds the context that has `lists` to the family of `raw`.
    pub fn join(raw: ZeContext, lists: &Arc<ContextLists>) -> Arc<Self> {
        let mut all = lock(&ALL);
        all.retain(|(_, family)| family.strong_count() > 0);
        let known = all.iter().filter(|it| it.0 == raw.native()).find_map(|it| it.1.upgrade());
        let family = match known {
            Some(family) => {
                family.raw.absorb(raw);
                family
            }
            None => {
                let (retired, has_native_work, members) = Default::default();
                let family = Arc::new(Self { retired, has_native_work, members, raw });
                all.push((family.raw.native(), Arc::downgrade(&family)));
                family
            }
        };
        drop(all);
        let mut members = lock(&family.members);
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(lists));
        drop(members);
        family
    }

    pub fn busy_lists(&self) -> Vec<Arc<CommandList>> {
        lock(&self.members).iter().filter_map(Weak::upgrade).flat_map(|it| busy(&it)).collect()
    }
}

/// A copy, since the driver may block under a list's lock, and the list must not wait for that.
pub fn busy(lists: &ContextLists) -> Vec<Arc<CommandList>> {
    lock(lists).iter().filter(|list| !list.is_known_idle()).cloned().collect()
}
