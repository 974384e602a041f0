//! What all UR contexts over one Level Zero context share. Work in any of them may use the kernels
//! and the memory of all.

use crate::driver::{ZeContext, is_closing};
use crate::native_work::NativeWork;
use crate::quirks::Quirk;
use crate::{Context, Platform};
use dashmap::DashMap;
use rur_adapter_common::sync::{NativeUse, Tracker};
use std::sync::{Arc, LazyLock, Weak};

/// By the address of the Level Zero context.
static ALL: LazyLock<DashMap<usize, Weak<DriverContext>>> = LazyLock::new(DashMap::new);

pub struct DriverContext {
    pub tracker: Arc<Tracker>,
    pub native_work: Arc<NativeWork>,
    has_free_policies: bool,
    /// It is destroyed with the last object made in it, if a UR context was given it.
    pub raw: ZeContext,
}

impl DriverContext {
    /// The one for `raw`, and whether it is new.
    pub fn of(raw: ZeContext, platform: &Platform) -> (Arc<Self>, bool) {
        let mut known = ALL.entry(raw.native()).or_default();
        if let Some(context) = known.upgrade() {
            context.raw.absorb(raw);
            return (context, false);
        }
        let (tracker, native_work) = Default::default();
        let has_free_policies = !platform.has_quirk(Quirk::NoFreePolicies);
        let context = Arc::new(Self { tracker, native_work, has_free_policies, raw });
        *known = Arc::downgrade(&context);
        (context, true)
    }

    pub fn all() -> Vec<Arc<Self>> {
        ALL.iter().filter_map(|known| known.upgrade()).collect()
    }

    pub fn expose_as(&self, native_use: NativeUse) {
        if native_use == NativeUse::Unseen {
            self.native_work.stop_watching();
            self.let_frees_wait();
        }
        self.tracker.expose(native_use, Arc::<NativeWork>::downgrade(&self.native_work));
    }

    fn let_frees_wait(&self) {
        if self.has_free_policies {
            // Such a free also waits for each later kernel that has indirect access.
            self.tracker.release_only_at_rest();
            self.raw.let_frees_wait();
        }
    }
}

impl Drop for DriverContext {
    /// Each UR context has waited for its lists, so only native code's work can be left.
    fn drop(&mut self) {
        ALL.remove_if(&self.raw.native(), |_, known| known.strong_count() == 0);
        if self.tracker.is_exposed() {
            self.let_frees_wait();
        }
        self.tracker.release_all();
    }
}

impl Context {
    /// Call it before native code gets the context or a list.
    pub fn expose(&self) {
        let is_blind = self.platform().has_quirk(Quirk::NoDeviceWait);
        self.driver.expose_as(if is_blind { NativeUse::Unseen } else { NativeUse::Watched });
    }

    /// Drops `object` once the work queued so far has ended. Level Zero keeps nothing alive for that
    /// work, and commands do not note what they use. The object must hold no UR object but devices.
    pub fn retire(&self, object: impl Send + 'static) {
        if !is_closing() {
            self.driver.tracker.defer(object);
        }
    }
}
