//! Asks an object a query, and reads the answer as the type that the ABI names.

use super::api::*;
use super::{Status, is_rur, output, require};
use std::ffi::c_void;
use std::ptr::null_mut;
use ur_api::query::{Decode, Queries, Query, QueryKey};
use ur_api::sys::*;

pub trait Question: QueryKey {
    /// The handles that the query is about.
    type Subject: Copy;

    unsafe fn ask(self, of: Self::Subject, room: usize, to: *mut u8, size: *mut usize) -> Status;
}

macro_rules! questions {
    ($($alias:ident $key:ident $function:ident($($handle:ident: $ty:ty),*);)*) => {$(
        pub type $alias = Queries<$key>;

        #[allow(unused_parens)]
        impl Question for $key {
            type Subject = ($($ty),*);

            unsafe fn ask(
                self, ($($handle),*): Self::Subject, room: usize, to: *mut u8, size: *mut usize,
            ) -> Status {
                $function($($handle,)* self, room, to.cast(), size)
            }
        }
    )*};
}

questions! {
    OfConfig LoaderConfigInfo urLoaderConfigGetInfo(config: LoaderConfigHandle);
    OfAdapter AdapterInfo urAdapterGetInfo(adapter: AdapterHandle);
    OfPlatform PlatformInfo urPlatformGetInfo(platform: PlatformHandle);
    OfDevice DeviceInfo urDeviceGetInfo(device: DeviceHandle);
    OfContext ContextInfo urContextGetInfo(context: ContextHandle);
    OfPool UsmPoolInfo urUSMPoolGetInfo(pool: UsmPoolHandle);
    OfMem MemInfo urMemGetInfo(mem: MemHandle);
    OfImage ImageInfo urMemImageGetInfo(image: MemHandle);
    OfSampler SamplerInfo urSamplerGetInfo(sampler: SamplerHandle);
    OfPhysical PhysicalMemInfo urPhysicalMemGetInfo(memory: PhysicalMemHandle);
    OfPointer UsmAllocInfo urUSMGetMemAllocInfo(context: ContextHandle, pointer: *mut c_void);
    OfProgram ProgramInfo urProgramGetInfo(program: ProgramHandle);
    OfBuild ProgramBuildInfo urProgramGetBuildInfo(program: ProgramHandle, device: DeviceHandle);
    OfKernel KernelInfo urKernelGetInfo(kernel: KernelHandle);
    OfGroup KernelGroupInfo urKernelGetGroupInfo(kernel: KernelHandle, device: DeviceHandle);
    OfSubGroup KernelSubGroupInfo urKernelGetSubGroupInfo(kernel: KernelHandle, device: DeviceHandle);
    OfQueue QueueInfo urQueueGetInfo(queue: QueueHandle);
    OfEvent EventInfo urEventGetInfo(event: EventHandle);
    OfCommands ExpCommandBufferInfo urCommandBufferGetInfoExp(buffer: ExpCommandBufferHandle);
    OfProfile ProfilingInfo urEventGetProfilingInfo(event: EventHandle);
}

/// `None` if the query is optional and the adapter declines it.
#[track_caller]
pub unsafe fn answer_size<K: Question>(subject: K::Subject, key: K) -> Option<usize> {
    let mut size = usize::MAX;
    let status = key.ask(subject, 0, null_mut(), &mut size);
    if status.code == Code::UNSUPPORTED_ENUMERATION && key.facts().is_some_and(|it| it.optional) {
        return None;
    }
    let message = || super::last_message().unwrap_or_default();
    assert!(status.code == Code::SUCCESS, "{key:?} gave {:?}. {}", status.code, message());
    Some(size)
}

#[track_caller]
pub unsafe fn raw_info<K: Question>(subject: K::Subject, key: K) -> Vec<u8> {
    let mut bytes = vec![0; output(|size| key.ask(subject, 0, null_mut(), size))];
    if !bytes.is_empty() {
        key.ask(subject, bytes.len(), bytes.as_mut_ptr(), null_mut()).ok();
    }
    bytes
}

#[track_caller]
pub unsafe fn info<K: Question, T: Decode + ?Sized>(
    subject: K::Subject,
    query: Query<K, T>,
) -> T::Value {
    let bytes = raw_info(subject, query.key());
    match T::decode(&bytes) {
        Some(value) => value,
        None => panic!("the answer to {:?} cannot have {} bytes", query.key(), bytes.len()),
    }
}

#[track_caller]
pub unsafe fn optional_info<K: Question, T: Decode + ?Sized>(
    subject: K::Subject,
    query: Query<K, T>,
) -> Option<T::Value> {
    answer_size(subject, query.key())?;
    Some(info(subject, query))
}

/// Ends the case as unsupported if the device answers false. Another runtime may not know the query:
/// that fails the case about queries, and not each one that asks.
pub unsafe fn require_of(device: DeviceHandle, capability: Query<DeviceInfo, Bool>) {
    let key = capability.key();
    let unknown = [Code::INVALID_ENUMERATION, Code::UNSUPPORTED_ENUMERATION];
    let is_known =
        is_rur() || !unknown.contains(&urDeviceGetInfo(device, key, 0, null_mut(), &mut 0).code);
    require(is_known && info(device, capability).get(), &format!("{key:?}"));
}
