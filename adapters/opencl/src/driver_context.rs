//! What all UR contexts over one OpenCL context share. It lasts as long as their work.
//!
//! In a context that native code has made, only the driver's blocking free knows the older queues.
//! PoCL 7.1 may crash in it beside another thread's submission, so there rur uses it only while its
//! own queues are idle, and holds its submissions back meanwhile. If memory is short and they never
//! rest, it uses the plain free, which does not wait for the older queues.

use crate::Device;
use crate::driver::{ClContext, Extensions, note_linked_frees, observe_queues};
use crate::native_queues::NativeQueues;
use crate::quirks::downloads::Downloads;
use crate::quirks::{self, Quirk, SpareQueues};
use crate::svm::Svm;
use dashmap::DashMap;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use rur_adapter_common::leaked;
use rur_adapter_common::sync::{NativeUse, Tracker};
use smallvec::SmallVec;
use std::sync::{Arc, LazyLock, Once, Weak};
use ur_api::sys::Backend;
use ur_api::{Ref, Result};

/// By the address of the OpenCL context.
static ALL: LazyLock<DashMap<usize, Weak<DriverContext>>> = LazyLock::new(DashMap::new);

pub struct DriverContext {
    pub tracker: Arc<Tracker>,
    pub native_queues: Arc<NativeQueues>,
    pub spare_queues: Arc<SpareQueues>,
    /// Present if its USM is SVM.
    pub svm: Option<Svm>,
    /// Present on a driver with [`Quirk::EarlyUploads`].
    pub downloads: Option<Downloads>,
    pub handle: ClContext,
    /// Never empty.
    pub devices: Vec<Ref<Device>>,
    /// Held for reading during a submission, on a driver that needs [`Self::hold_submissions`].
    submissions: Option<RwLock<()>>,
    exposure: Once,
}

impl DriverContext {
    fn new(
        handle: ClContext,
        devices: Vec<Ref<Device>>,
        spare_queues: Arc<SpareQueues>,
    ) -> Arc<Self> {
        let any = |test: fn(&Device) -> bool| devices.iter().any(|device| test(device));
        let is_fragile =
            any(|it| it.has(Quirk::RacyBlockingFree) || it.has(Quirk::DanglingSubBuffers));
        Arc::new(Self {
            tracker: Arc::default(),
            native_queues: Arc::new(NativeQueues::new(spare_queues.clone())),
            spare_queues,
            svm: any(|device| device.has_usm() && !device.has_intels_usm).then(Svm::default),
            downloads: any(|it| it.has(Quirk::EarlyUploads)).then(Downloads::default),
            handle,
            devices,
            submissions: is_fragile.then(RwLock::default),
            exposure: Once::new(),
        })
    }

    pub fn create(devices: Vec<Ref<Device>>) -> Result<Arc<Self>> {
        let new = || ClContext::new(&Vec::from_iter(devices.iter().map(|it| it.handle())));
        let (handle, queues) = match quirks::take_spare_context(&devices) {
            Some(spare) => spare,
            None => (new()?, Arc::default()),
        };
        let context = Self::new(handle, devices, queues);
        ALL.insert(context.handle.raw().addr(), Arc::downgrade(&context));
        Ok(context)
    }

    /// For a context that native code brings. Unless rur has made it, it may have queues already.
    pub fn import(handle: ClContext, devices: Vec<Ref<Device>>) -> Arc<Self> {
        let mut known = ALL.entry(handle.raw().addr()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let queues = quirks::take_spare_queues(&handle);
            let context = Self::new(handle, devices, queues);
            context.expose_as(NativeUse::Unseen);
            *known = Arc::downgrade(&context);
            context
        })
    }

    fn expose_as(&self, native_use: NativeUse) {
        if self.devices.iter().any(|it| it.has(Quirk::LostWaiters)) {
            quirks::note_native_waiters();
        }
        self.tracker.expose(native_use, Arc::<NativeQueues>::downgrade(&self.native_queues));
    }

    /// Call it before native code gets any handle, since each leads to the context.
    pub fn expose(&self) {
        note_linked_frees();
        self.exposure.call_once(|| {
            let is_observed =
                observe_queues(&self.handle, self.devices[0].handle(), |context, queue| {
                    let context = ALL.get(&context).and_then(|known| known.upgrade());
                    if let Some(context) = context.filter(|it| it.tracker.is_exposed())
                        && context.native_queues.watch(queue).is_err()
                    {
                        context.expose_as(NativeUse::Unseen);
                    }
                });
            self.expose_as(if is_observed { NativeUse::Watched } else { NativeUse::Unseen });
        });
    }

    pub fn functions(&self) -> &'static Extensions {
        self.devices[0].platform.functions
    }

    pub fn begin_submission(&self) -> Option<RwLockReadGuard<'_, ()>> {
        self.submissions.as_ref().map(RwLock::read)
    }

    /// Keeps rur from submitting, unless another thread is doing so right now.
    pub fn hold_submissions(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        self.submissions.as_ref()?.try_write()
    }

    /// # Safety
    /// `start` must be an allocation of the driver's that no work on the timelines uses.
    #[allow(unsafe_code)]
    pub unsafe fn free(&self, start: usize) -> Result<()> {
        let is_unseen = self.svm.is_none() && self.tracker.native_use() == NativeUse::Unseen;
        let is_racy = is_unseen && self.devices.iter().any(|it| it.has(Quirk::RacyBlockingFree));
        let still =
            is_racy.then(|| self.hold_submissions()).flatten().filter(|_| self.tracker.is_idle());
        let blocks = is_unseen && (!is_racy || still.is_some());
        // SAFETY: the caller's promise, and a blocking free covers the queues that no timeline does.
        unsafe {
            match self.svm {
                Some(_) => self.handle.free_svm(start),
                None => self.handle.free_usm(self.functions(), start, blocks)?,
            }
        }
        Ok(())
    }

    /// Frees allocations once all work so far has ended.
    ///
    /// # Safety
    /// They must be the driver's, and no later work may use them.
    #[allow(unsafe_code)]
    pub unsafe fn free_later(self: &Arc<Self>, starts: impl IntoIterator<Item = usize>) {
        struct Allocations(Arc<DriverContext>, SmallVec<[usize; 1]>);
        impl Drop for Allocations {
            fn drop(&mut self) {
                for start in &self.1 {
                    // SAFETY: the tracker has kept this until the work that could use it ended.
                    unsafe { self.0.free(*start) }.unwrap_or_else(|it| leaked(Backend::OPENCL, it));
                }
            }
        }
        self.tracker.defer(Allocations(self.clone(), starts.into_iter().collect()));
    }
}

impl Drop for DriverContext {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        ALL.remove_if(&self.handle.raw().addr(), |_, known| known.strong_count() == 0);
        self.native_queues.release_all();
        // SAFETY: each stream keeps the context until its work has ended.
        self.svm.iter().for_each(|svm| unsafe { svm.close(&self.handle) });
        quirks::keep_spare_context(&self.handle, &self.devices, &self.spare_queues);
    }
}
