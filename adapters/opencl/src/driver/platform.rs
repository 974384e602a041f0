//! Platforms, which live as long as the process.

use super::query::{FromInfo, handles, query};
use super::{ClContext, ClDevice, Extensions, Version, api, free_hook, missing, open};
use opencl_sys::*;
use rur_adapter_common::lock;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;
use ur_api::{Result, error};

/// One that the loader lists, and that may be unusable.
#[derive(Clone, Copy, PartialEq)]
pub struct PlatformId(usize);

pub struct ClPlatform {
    id: PlatformId,
    version: Version,
    functions: Extensions,
    are_lookups_seen: bool,
}

static OPENED: Mutex<Vec<&'static ClPlatform>> = Mutex::new(Vec::new());

fn opened(id: PlatformId) -> Option<&'static ClPlatform> {
    lock(&OPENED).iter().copied().find(|platform| platform.id == id)
}

impl PlatformId {
    pub fn all() -> Result<Vec<Self>> {
        open()?;
        free_hook::note_libraries();
        // SAFETY: `handles` passes room for as many as it states.
        let ids = handles(|room, ids, count| unsafe {
            call!(api(), clGetPlatformIDs(room, ids, count))
        })?;
        Ok(ids.into_iter().map(|id| Self(id as usize)).collect())
    }

    pub fn raw(self) -> cl_platform_id {
        self.0 as cl_platform_id
    }

    pub fn info<T: FromInfo>(self, name: cl_platform_info) -> Result<T> {
        // SAFETY: the platform is live, and `query` passes a buffer of the size that it states.
        query(|size, value, size_out| unsafe {
            call!(api(), clGetPlatformInfo(self.raw(), name, size, value, size_out))
        })
    }

    pub fn open(self) -> Result<&'static ClPlatform> {
        if let Some(platform) = opened(self) {
            return Ok(platform);
        }
        let text: String = self.info(CL_PLATFORM_VERSION)?;
        let version = Version::parse(&text).filter(|version| *version >= Version(1, 2));
        let version = version.ok_or_else(|| {
            error!(UNSUPPORTED_VERSION, "its version is {text:?}, and rur needs OpenCL 1.2")
        })?;
        let functions = match api().clGetExtensionFunctionAddressForPlatform {
            // SAFETY: it returns the platform's function of that name, or null.
            Some(find) => unsafe { Extensions::resolve(|name| find(self.raw(), name.as_ptr())) },
            None => Extensions::default(),
        };
        let are_lookups_seen = free_hook::observe_lookups(self, &functions);
        let platform =
            Box::leak(Box::new(ClPlatform { id: self, version, functions, are_lookups_seen }));
        Ok(*lock(&OPENED).push_mut(platform))
    }
}

impl ClPlatform {
    pub fn of(context: &ClContext) -> Result<&'static Self> {
        let devices: Vec<cl_device_id> = context.info(CL_CONTEXT_DEVICES)?;
        let device = devices.first().copied().unwrap_or(null_mut());
        // SAFETY: the context keeps its devices alive, and the loader refuses null.
        let id = PlatformId(unsafe { device_info(device, CL_DEVICE_PLATFORM) }?);
        opened(id).ok_or_else(|| error!(INVALID_CONTEXT, "the context is of no working platform"))
    }

    /// What rur's layer knows about a lost device.
    pub(super) fn describe_loss() -> Option<String> {
        let describe = lock(&OPENED).iter().find_map(|it| it.functions.clDescribeLossRUR)?;
        // SAFETY: it returns a C string that lasts as long as the process.
        Some(unsafe { CStr::from_ptr(describe()) }.to_string_lossy().into_owned())
    }

    pub fn id(&self) -> PlatformId {
        self.id
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn functions(&self) -> &Extensions {
        &self.functions
    }

    /// Whether native code may have a function that frees USM.
    #[inline]
    pub fn may_free_natively(&self) -> bool {
        !self.are_lookups_seen || free_hook::is_looked_up()
    }

    /// The loader jumps through the driver's table unchecked, so call this before any function that
    /// is newer than OpenCL 1.2.
    pub(super) fn require(&self, version: Version, function: &'static str) -> Result<()> {
        if self.version >= version { Ok(()) } else { Err(missing(function)) }
    }

    pub fn devices(&'static self, kind: cl_device_type) -> Result<Vec<ClDevice>> {
        // SAFETY: the platform is live, and `handles` passes room for as many as it states.
        let ids = handles(|room, ids, count| unsafe {
            call!(api(), clGetDeviceIDs(self.id.raw(), kind, room, ids, count))
        })?;
        // SAFETY: they are root devices, whose release does nothing.
        Ok(ids.into_iter().map(|id| unsafe { ClDevice::adopt(id, self) }).collect())
    }
}

/// For a device whose platform is not known yet.
///
/// # Safety
/// The device must be live.
pub unsafe fn device_info<T: FromInfo>(device: *mut c_void, name: cl_device_info) -> Result<T> {
    // SAFETY: the caller's promise, and `query` passes a buffer of the size that it states.
    query(|size, value, size_out| unsafe {
        call!(api(), clGetDeviceInfo(device, name, size, value, size_out))
    })
}
