//! Events, and the callbacks of all objects. A callback must get our handle, not the real one.

use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;

type EventCallback = unsafe extern "C" fn(Raw, cl_int, Raw);

/// A callback that waits in the real driver.
pub(super) struct Pending<F> {
    pub object: Ref,
    pub callback: F,
    pub data: Raw,
}

impl<F> Pending<F> {
    /// Boxes this for `register`, which gives it to the real driver as the callback's data.
    pub fn register(self, register: impl FnOnce(Raw) -> Result<cl_int>) -> Result {
        let pending = Box::into_raw(Box::new(self));
        // SAFETY: a driver that refuses a callback never calls it, so the box is still ours.
        register(pending.cast())
            .and_then(check)
            .inspect_err(|_| drop(unsafe { Box::from_raw(pending) }))
    }
}

unsafe extern "C" fn on_status(_: Raw, status: cl_int, pending: Raw) {
    // SAFETY: the driver calls once, with what `register` boxed.
    unsafe {
        let pending = Box::from_raw(pending.cast::<Pending<EventCallback>>());
        (pending.callback)(pending.object.handle(), status, pending.data);
    }
}

unsafe extern "C" fn on_end(_: Raw, pending: Raw) {
    // SAFETY: the driver calls once, with what `register` boxed.
    unsafe {
        let pending = Box::from_raw(pending.cast::<Pending<unsafe extern "C" fn(Raw, Raw)>>());
        (pending.callback)(pending.object.handle(), pending.data);
    }
}

macro_rules! end_callbacks {
    ($($name:ident: $kind:ty,)*) => {
        calls! {$(
            fn $name(object: $kind, callback: Notify, data: Raw) {
                let (handle, callback) = (object.handle(), callback.ok_or(CL_INVALID_VALUE)?);
                if object.is_idle() {
                    let call = Box::new(move || callback(handle, data));
                    object.idle.callbacks.lock().unwrap().push(call);
                    return Ok(());
                }
                Pending { object: object.share(), callback, data }.register(|pending| {
                    Ok(forward!(object, $name(object, Notify::Some(on_end), pending)))
                })
            }
        )*}
    };
}

end_callbacks! {
    clSetContextDestructorCallback: Context,
    clSetMemObjectDestructorCallback: Mem,
    clSetProgramReleaseCallback: Program,
}

creators! {
    fn clCreateUserEvent(context: Context) {
        let mut event = context.child(Kind::Event, create!(context, clCreateUserEvent(context)));
        event.idle.command = CL_COMMAND_USER;
        event.idle.status = CL_SUBMITTED.into();
        Ok(event.publish())
    }
}

calls! {
    fn clSetUserEventStatus(event: Event, status: cl_int) {
        if !event.is_idle() {
            return check(forward!(event, clSetUserEventStatus(event, status)));
        }
        require(event.idle.command == CL_COMMAND_USER, CL_INVALID_EVENT)?;
        require(status <= CL_COMPLETE, CL_INVALID_VALUE)?;
        let set = event.idle.status.compare_exchange(CL_SUBMITTED, status, Relaxed, Relaxed);
        set.map_err(|_| CL_INVALID_OPERATION)?;
        let due = std::mem::take(&mut *event.idle.callbacks.lock().unwrap());
        due.into_iter().for_each(|call| call());
        Ok(())
    }

    fn clSetEventCallback(event: Event, at: cl_int, callback: Option<EventCallback>, data: Raw) {
        let callback = callback.ok_or(CL_INVALID_VALUE)?;
        let pending = Pending { object: event.share(), callback, data };
        if !event.is_idle() {
            return pending.register(|pending| {
                let relay = Some(on_status as EventCallback);
                Ok(forward!(event, clSetEventCallback(event, at, relay, pending)))
            });
        }
        let call = move || {
            let status = pending.object.idle.status.load(Relaxed);
            callback(pending.object.handle(), if status < 0 { status } else { at }, data);
        };
        let mut waiting = event.idle.callbacks.lock().unwrap();
        if event.idle.status.load(Relaxed) > at {
            waiting.push(Box::new(call));
        } else {
            drop(waiting);
            call();
        }
        Ok(())
    }

    fn clWaitForEvents(count: cl_uint, events: *const Raw) {
        let reals = RealList::read::<Event>(count, events, CL_INVALID_VALUE)?;
        let first = Event::read(*events.as_ref().ok_or(CL_INVALID_VALUE)?)?;
        check(forward!(first, clWaitForEvents(count, reals)))
    }
}
