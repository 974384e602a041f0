//! The life of an object from its creation to its last release.

use crate::call::{Call, Outcome, outcome};
use crate::finding::{Finding, Id};
use crate::record::Record;
use crate::types::{TYPES, Type, Typed, type_of};
use crate::{kernels, order, quarantine, registry, usm};
use std::ffi::c_void;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use ur_api::object::{Kind, Tag};
use ur_api::sys::*;

/// Asks the table below a query of a fixed size. A failure gives the default.
macro_rules! ask {
    ($below:expr, $function:ident($($argument:expr),*) -> $ty:ty) => {{
        let mut answer = <$ty>::default();
        let room = (&raw mut answer).cast();
        ($below.$function)($($argument,)* size_of::<$ty>(), room, std::ptr::null_mut());
        answer
    }};
}
pub(crate) use ask;

impl Call {
    /// Notes a reference that this call has given to the application. Native code may destroy an
    /// imported object as soon as the application has let go of it.
    ///
    /// # Safety
    /// `handle` must be null or live.
    #[inline(always)]
    pub unsafe fn gave<H: Typed>(&mut self, handle: H, is_imported: bool) {
        let (Some(ty), object) = (H::TYPE, handle.as_ptr()) else { return };
        if object.is_null() {
            return;
        }
        let record = registry::place(object.expose_provenance());
        // Only these are handed out more than once.
        let is_single = matches!(ty.kind, Kind::Adapter | Kind::Platform | Kind::Device);
        if is_single {
            // SAFETY: the caller's promise.
            return unsafe { self.gave_again(record, ty.kind, object, is_imported) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.describe(record, ty.kind, object, is_imported) };
        record.references.store(1, Relaxed);
        self.made = Some(record);
    }

    unsafe fn gave_again(
        &self,
        record: &'static Record,
        kind: Kind,
        object: *mut c_void,
        is_imported: bool,
    ) {
        // Two threads may be given one object at once, and both find it new.
        static FIRST_SIGHT: std::sync::Mutex<()> = std::sync::Mutex::new(());
        // SAFETY: the object is live, and a device's kind has been checked.
        let is_permanent = unsafe { self.is_permanent(kind, object) };
        let _one_at_a_time = ur_api::lock(&FIRST_SIGHT);
        if record.count() == 0 || record.address() != object.addr() || !record.is(kind) {
            // SAFETY: the object is live.
            unsafe { self.describe(record, kind, object, is_imported) };
            record.is_permanent.store(is_permanent, Relaxed);
            record.references.store(1, Relaxed);
        } else if !is_permanent {
            record.references.fetch_add(1, Relaxed);
        }
    }

    unsafe fn is_permanent(&self, kind: Kind, object: *mut c_void) -> bool {
        let (device, query) = (DeviceHandle(object), DeviceInfo::PARENT_DEVICE);
        // SAFETY: it is a live device.
        let parent =
            || unsafe { ask!(self.below(), urDeviceGetInfo(device, query) -> DeviceHandle) };
        kind == Kind::Platform || kind == Kind::Device && parent().is_null()
    }

    /// Makes `record` that of a new object, which comes from the call's first handle.
    #[inline(always)]
    unsafe fn describe(
        &self,
        record: &'static Record,
        kind: Kind,
        object: *mut c_void,
        is_imported: bool,
    ) {
        // SAFETY: the object is live.
        let backend = unsafe { Tag::of(object) }.backend().unwrap_or_default();
        // Physical memory may be most of a device's, and external memory is another's.
        let is_holdable = !is_imported
            && !matches!(kind, Kind::PhysicalMem | Kind::ExternalMem)
            && self.first.is_none_or(Record::may_be_held);
        record.address.store(object.addr(), Relaxed);
        record.kind.store(kind as u8, Relaxed);
        record.backend.store(backend.0 as u8, Relaxed);
        record.generation.store(record.generation.load(Relaxed).wrapping_add(1), Relaxed);
        record.is_permanent.store(false, Relaxed);
        record.is_holdable.store(is_holdable, Relaxed);
        record.created.set(Some(self.site()));
        record.released.set(None);
        record.end_loans();
        record.context.set(match kind {
            Kind::Adapter | Kind::Platform | Kind::Device => None,
            Kind::Context => Some(record),
            _ => self.context,
        });
        match kind {
            Kind::Event => {
                record.past.clear();
                // Native code may have made it wait for anything.
                if is_imported {
                    order::settle_all();
                }
            }
            // SAFETY: the object is live, and of this kind.
            _ => unsafe { self.learn_details(record, kind, object, is_imported) },
        }
    }

    unsafe fn learn_details(
        &self,
        record: &'static Record,
        kind: Kind,
        object: *mut c_void,
        is_imported: bool,
    ) {
        // SAFETY: the object is live, and of the kind that each arm takes it for.
        unsafe {
            match kind {
                Kind::Queue => {
                    let queue = QueueHandle(object);
                    let flags =
                        ask!(self.below(), urQueueGetInfo(queue, QueueInfo::FLAGS) -> QueueFlags);
                    let any_order = flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
                    record.is_in_order.store(!any_order, Relaxed);
                    record.is_shared.store(false, Relaxed);
                    self.context.inspect(|it| _ = it.queues.fetch_add(1, Relaxed));
                    record.timeline.store(order::next_timeline(), Relaxed);
                    record.past.clear();
                    record.floor.clear();
                    if is_imported {
                        record.share();
                    }
                }
                Kind::Context => {
                    record.is_shared.store(false, Relaxed);
                    record.native.store(0, Relaxed);
                    record.queues.store(0, Relaxed);
                    record.floor.clear();
                }
                Kind::Mem => {
                    let size =
                        ask!(self.below(), urMemGetInfo(MemHandle(object), MemInfo::SIZE) -> usize);
                    record.root.set(Some(record));
                    record.offset.store(0, Relaxed);
                    record.size.store(size, Relaxed);
                    record.history.clear();
                }
                // Native code may have set the arguments of an imported kernel.
                Kind::Kernel if is_imported => record.arguments.reset(0),
                Kind::Kernel => {
                    let (kernel, query) = (KernelHandle(object), KernelInfo::NUM_ARGS);
                    record
                        .arguments
                        .reset(ask!(self.below(), urKernelGetInfo(kernel, query) -> u32));
                }
                _ => {}
            }
        }
    }

    /// Notes a handle in the answer to a query, which comes without a reference.
    ///
    /// # Safety
    /// `object` must be null or live.
    pub unsafe fn lent(&self, object: *mut c_void) {
        let known = registry::find(object.expose_provenance());
        if object.is_null() || known.is_some_and(|it| it.count() > 0) {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe {
            let Some(ty) = TYPES.iter().find(|it| Tag::of(object).kind_is(it.kind)) else { return };
            // An allocation does not keep its pool alive.
            if ty.kind == Kind::UsmPool {
                return;
            }
            let record = registry::place(object.addr());
            if self.is_permanent(ty.kind, object) {
                return self.gave_again(record, ty.kind, object, false);
            }
            if !known.is_some_and(|it| it.is(ty.kind)) {
                self.describe(record, ty.kind, object, false);
            }
            self.first.inspect(|child| record.borrow_from(child));
        }
    }

    /// Notes the pool of a device, which comes without a reference. One that the application has
    /// not made is good for as long as the call's context.
    ///
    /// # Safety
    /// `pool` must be live.
    pub unsafe fn lent_pool(&self, pool: *mut c_void) {
        static FIRST_SIGHT: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _one_at_a_time = ur_api::lock(&FIRST_SIGHT);
        let record = registry::place(pool.expose_provenance());
        if record.address() != pool.addr() || !record.is(Kind::UsmPool) || !record.is_usable() {
            // SAFETY: the caller's promise.
            unsafe { self.describe(record, Kind::UsmPool, pool, false) };
            self.first.inspect(|context| record.borrow_from(context));
        }
    }

    /// Takes a reference from the application, and returns whether that was its last.
    #[inline(always)]
    pub fn take_reference(&self, name: &'static str, record: &Record) -> Outcome<bool> {
        match record.references.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)) {
            Ok(1) => {
                record.released.set(Some(self.site()));
                record.end_loans();
                Ok(true)
            }
            Ok(_) => Ok(false),
            Err(_) => self.released_twice(name, record).map(|()| false),
        }
    }

    /// Takes a reference to the call's first handle from the application. Its last one goes to
    /// the quarantine if it can, and not to the table below.
    ///
    /// # Safety
    /// `handle` must be the call's first, and have passed its checks.
    #[inline(always)]
    pub unsafe fn release<H: Typed>(&self, name: &'static str, handle: H) -> Outcome {
        let (ty, object) = (const { H::TYPE.unwrap() }, handle.as_ptr());
        if let Some(record) = self.first.filter(|it| !it.is_permanent.load(Relaxed))
            && self.take_reference(name, record)?
        {
            match ty.kind {
                Kind::Context => usm::forget_freed(record),
                Kind::Queue => _ = self.context.inspect(|it| _ = it.queues.fetch_sub(1, Relaxed)),
                _ => {}
            }
            if matches!(ty.kind, Kind::Context | Kind::Queue | Kind::Program | Kind::Kernel) {
                kernels::released(ty.kind, record);
            }
            // SAFETY: we own the application's last reference.
            return unsafe {
                // The last release of a queue ends its capture.
                let is_awaited = ty.kind == Kind::Queue && self.capture().is_some();
                match self.settings.holds.load(Relaxed) && record.may_be_held() && !is_awaited {
                    true => self.hold(ty, record, object),
                    false => outcome(quarantine::let_go(ty, object)),
                }
            };
        }
        // SAFETY: the caller's promise.
        outcome(unsafe { (ty.release)(self.below(), object) })
    }

    #[inline(always)]
    unsafe fn hold(&self, ty: &'static Type, record: &Record, object: *mut c_void) -> Outcome {
        // SAFETY: we own a reference, until the quarantine does.
        unsafe {
            // The last release of a queue starts its work.
            let flushed = match ty.kind {
                Kind::Queue => (self.below().urQueueFlush)(QueueHandle(object)),
                _ => Code::SUCCESS,
            };
            let root = if ty.kind == Kind::Mem { record.root.get() } else { None };
            quarantine::hold_object(ty, object, root.map_or(0, |it| it.size.load(Relaxed)));
            outcome(flushed)
        }
    }

    #[cold]
    pub fn released_twice(&self, name: &'static str, record: &Record) -> Outcome {
        let (address, ty) = (record.address(), type_of(record).name);
        let text = format!("{name} ({address:#x}) has no reference left: the {ty} was released");
        let finding = Finding::new(Id::HandleReleasedTwice, name, text).about(record);
        self.refuse(Code::INVALID_OPERATION, finding)
    }
}
