use super::args::Releasing;
use super::outputs::{Out, Reply};
use super::report;
use crate::adapter::Adapter;
use crate::object::{Kind, Tagged};
use crate::sys::{AdapterInfo, Backend};
use crate::{Answer, Error, Object, Ref, Result};
use std::any::Any;
use std::ffi::c_char;
use std::marker::PhantomData;
use std::sync::OnceLock;

/// What an adapter's handle points to.
pub struct AdapterOf<A>(PhantomData<A>);

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for AdapterOf<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::Adapter;
}

/// The adapter's one object, which lives as long as the process.
pub fn adapter_object<A: Adapter>() -> &'static Ref<AdapterOf<A>> {
    // A static cannot be generic, so each backend has a slot.
    static SLOTS: [OnceLock<Box<dyn Any + Send + Sync>>; 8] = [const { OnceLock::new() }; 8];
    let slot = &SLOTS[A::BACKEND.0 as usize];
    let object = slot.get_or_init(|| Box::new(Ref::new(AdapterOf::<A>(PhantomData))));
    object.downcast_ref().expect("a backend has one adapter")
}

/// Declares the twins of an object's retain and release.
macro_rules! counted {
    ($retain:ident, $release:ident, $ty:ty) => {
        pub fn $retain<A: Adapter>(object: &Object<$ty>) -> Result<()> {
            object.retain();
            Ok(())
        }

        pub fn $release<A: Adapter>(object: Releasing<$ty>) -> Result<()> {
            object.release().map(drop)
        }
    };
}
pub(super) use counted;

counted!(adapter_retain, adapter_release, AdapterOf<A>);

pub fn adapter_get_last_error<A: Adapter>(
    _: &Object<AdapterOf<A>>,
    message: Out<*const c_char>,
    driver_code: Out<i32>,
) -> Result<()> {
    let (text, code) = report::last_message();
    message.set(text)?;
    driver_code.set(code)
}

pub fn adapter_get_info<A: Adapter>(
    adapter: &Object<AdapterOf<A>>,
    query: AdapterInfo,
    reply: Reply,
) -> Result<()> {
    let answer: Answer = match query {
        AdapterInfo::BACKEND => A::BACKEND.into(),
        AdapterInfo::REFERENCE_COUNT => adapter.reference_count().into(),
        // It tells a backend's adapters apart, and each has one.
        AdapterInfo::VERSION => 1u32.into(),
        _ => return Err(Error::unanswered()),
    };
    reply.send(query, &answer)
}
