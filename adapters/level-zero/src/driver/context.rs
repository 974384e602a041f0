//! A driver's context. All that is made in it holds a clone, so it is destroyed last.

use super::ZeDriver;
use super::owned::{Handle, release};
use super::residency::Offer;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

#[derive(Clone)]
pub struct ZeContext(Arc<Shared>);

struct Shared {
    raw: ze_context_handle_t,
    is_owned: AtomicBool,
    frees_wait: AtomicBool,
    offers: Mutex<BTreeMap<usize, Offer>>,
}

impl ZeContext {
    pub fn new(driver: ZeDriver) -> Result<Self> {
        // SAFETY: the driver is live.
        let raw = unsafe { get!(zeContextCreate(driver.0, &ze_context_desc_t::default())) }?;
        Ok(Self::of(raw, true))
    }

    fn of(raw: ze_context_handle_t, is_owned: bool) -> Self {
        let (frees_wait, offers) = Default::default();
        Self(Arc::new(Shared { raw, is_owned: is_owned.into(), frees_wait, offers }))
    }

    /// # Safety
    /// `native` must be a live context, and stay so if it is not owned.
    pub unsafe fn import(native: Native) -> Self {
        Self::of(ze_context_handle_t::from_address(native.handle), native.owned)
    }

    /// Takes over the ownership of a second import of this context, so that it is destroyed once.
    pub fn absorb(&self, other: Self) {
        assert!(*self == other, "it is another context");
        let mut other = Arc::into_inner(other.0).expect("nothing is made in a new import");
        self.0.is_owned.fetch_or(std::mem::take(other.is_owned.get_mut()), Relaxed);
    }

    /// Has the driver, which must have free policies, wait in each free for all that uses the memory.
    /// Its deferred free would not block, but crashes Intel's 22.43.
    pub fn let_frees_wait(&self) {
        self.0.frees_wait.store(true, Relaxed);
    }

    pub(super) fn frees_wait(&self) -> bool {
        self.0.frees_wait.load(Relaxed)
    }

    pub(super) fn offers(&self) -> &Mutex<BTreeMap<usize, Offer>> {
        &self.0.offers
    }

    pub fn raw(&self) -> ze_context_handle_t {
        self.0.raw
    }

    pub fn native(&self) -> usize {
        self.raw().0 as usize
    }
}

impl PartialEq for ZeContext {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: the context is ours, and none of our objects is left in it.
            release(|| unsafe { self.raw.destroy() });
        }
    }
}
