//! What the UR contexts over one native context share.
//!
//! Work in any of them may use the kernels and the memory of all.

use crate::driver::ZeContext;
use crate::lane::Lane;
use crate::retire::Retired;
use rur_adapter_common::lock;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};
use ze_sys::ze_context_handle_t;

pub type LaneList = Mutex<Vec<Arc<Lane>>>;

#[derive(Default)]
pub struct Family {
    pub retired: Arc<Retired>,
    /// Native code has one of the queues, and may have work that no lane knows of.
    pub has_native_work: AtomicBool,
    members: Mutex<Vec<Weak<LaneList>>>,
    /// The native context, if a member was given it. It ends after all that was made in it.
    owned: Mutex<Option<ZeContext>>,
}

static ALL: Mutex<Vec<(ze_context_handle_t, Weak<Family>)>> = Mutex::new(Vec::new());

impl Family {
    /// Each is kept only for its turn, since it keeps its native context.
    pub fn all() -> impl Iterator<Item = Arc<Self>> {
        let all = lock(&ALL).clone();
        all.into_iter().filter_map(|(_, family)| family.upgrade())
    }

    /// Adds the context that has `lanes` to the family of `native`.
    pub fn join(native: ZeContext, lanes: &Arc<LaneList>) -> Arc<Self> {
        let mut all = lock(&ALL);
        all.retain(|(_, family)| family.strong_count() > 0);
        let known = all.iter().filter(|it| it.0 == native.raw()).find_map(|it| it.1.upgrade());
        let family = known.unwrap_or_else(|| {
            let family = Arc::default();
            all.push((native.raw(), Arc::downgrade(&family)));
            family
        });
        drop(all);
        let mut members = lock(&family.members);
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(lanes));
        drop(members);
        if native.is_owned() {
            // A context that is given to us twice is still destroyed once.
            std::mem::forget(lock(&family.owned).replace(native));
        }
        family
    }

    pub fn busy_lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.members).iter().filter_map(Weak::upgrade).flat_map(|it| busy(&it)).collect()
    }
}

/// A copy, since the driver may block under a lane's lock, and the list must not wait for that.
pub fn busy(lanes: &LaneList) -> Vec<Arc<Lane>> {
    lock(lanes).iter().filter(|lane| !lane.is_known_idle()).cloned().collect()
}
