//! The ways to turn the tracing layer on without its name: a log, a subscriber, or the Python module.

use super::{entry, lifecycle, log};
use rur_tracing::blocks;
use rur_tracing::subscribers::{self, CBegin, CEnd, CSubscriber, Subscriber, Subscription};
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;
use ur_api::sys::{DeviceInitFlags, LoaderConfigHandle};

pub(super) fn prepare(enabled: &mut Vec<&'static str>) {
    let (is_named, has_subscribers) =
        (enabled.contains(&rur_tracing::NAME), subscribers::are_any());
    // With nowhere else to go, the layer logs to standard error. Not so if it is asked for in UR's
    // own ways, which PTI and libsycl use for XPTI behind the user's back.
    let by_user = lifecycle::layers_named(&std::env::var_os("RUR_LAYERS").unwrap_or_default());
    let by_user = by_user.contains(&Ok(rur_tracing::NAME));
    let has_log = log::of_calls::start(by_user && !has_subscribers && !rur_tracing::has_file());
    if !is_named && (has_log || has_subscribers || blocks::stands_by()) {
        enabled.push(rur_tracing::NAME);
    }
}

/// Runs `init`, the body of `urLoaderInit`, which must hold no lock when it returns. The call that
/// turns the layer on has not passed through it.
///
/// # Safety
/// `config` must be null or live.
pub unsafe fn around_init(
    flags: DeviceInitFlags,
    config: LoaderConfigHandle,
    init: impl FnOnce() -> ur_api::Result<()>,
) -> ur_api::Result<()> {
    let (began, is_traced) = (Instant::now(), || rur_tracing::is_on_top(entry::top()));
    let was_traced = is_traced();
    init()?;
    if !was_traced && is_traced() {
        // SAFETY: the caller's promise.
        unsafe { rur_tracing::tell_of_init(began, flags, config) };
    }
    Ok(())
}

/// Tells `subscriber` of each call to Unified Runtime in this copy of rur, from now on.
///
/// ```
/// struct Failures;
///
/// impl rur::Subscriber for Failures {
///     fn end(&self, call: &rur::Call, result: rur::Code, _: u64) {
///         if result != rur::Code::SUCCESS {
///             eprintln!("{} gave {result:?}", call.name());
///         }
///     }
/// }
///
/// let _subscription = rur::subscribe(Failures);
/// ```
pub fn subscribe(subscriber: impl Subscriber) -> Subscription {
    let subscription = subscribers::add(subscriber);
    lifecycle::add_top_layer(&rur_tracing::CALLS);
    subscription
}

/// `rurSubscribe`
///
/// # Safety
/// The callbacks must be callable with `data` on any thread.
pub unsafe extern "C" fn subscribe_from_c(
    begin: CBegin,
    end: CEnd,
    data: *mut c_void,
) -> Box<Subscription> {
    // SAFETY: the caller's promise.
    Box::new(subscribe(unsafe { CSubscriber::new(begin, end, data) }))
}

/// `rurUnsubscribe`
pub extern "C" fn unsubscribe_from_c(subscription: Option<Box<Subscription>>) {
    if let Some(subscription) = subscription {
        subscribers::remove_and_wait(*subscription);
    }
}

/// `rurTraceStandBy`. This and the three below are for the Python module alone.
pub extern "C" fn stand_by() {
    lifecycle::unless_started(blocks::stand_by);
}

/// `rurTraceBegin`. It returns 0, and a message in `refusal`, if the block is not traced.
///
/// # Safety
/// `path` must be a C string, and `refusal` must be `room` zeros.
pub unsafe extern "C" fn begin_block(path: *const c_char, refusal: *mut u8, room: usize) -> c_int {
    // SAFETY: the caller's promise.
    let (path, refusal) =
        unsafe { (CStr::from_ptr(path), std::slice::from_raw_parts_mut(refusal, room)) };
    let Err(error) = blocks::begin(OsStr::from_bytes(path.to_bytes()).as_ref()) else { return 1 };
    let text = error.message().bytes().take(room.saturating_sub(1));
    refusal.iter_mut().zip(text).for_each(|(place, byte)| *place = byte);
    0
}

/// `rurTraceStopAndCount`
pub extern "C" fn stop_and_count() -> c_uint {
    blocks::stop_and_count().try_into().unwrap_or(c_uint::MAX)
}

/// `rurTraceEnd`
pub extern "C" fn end_block() {
    blocks::end();
}
