#![deny(unsafe_code)]

use super::adapter::{AdapterOf, adapter_object};
use super::outputs::{Out, OutList, Reply};
use crate::adapter::{Adapter, Platform};
use crate::sys::{ApiVersion, PlatformHandle, PlatformInfo, PlatformNativeProperties};
use crate::{Object, Result, ensure, error};
use std::ffi::{CStr, c_char};

pub fn platform_get<A: Adapter>(
    _: &Object<AdapterOf<A>>,
    list: OutList<PlatformHandle>,
    count: Option<Out<u32>>,
) -> Result<()> {
    let has_output = count.is_some() || !list.is_absent();
    ensure!(has_output, INVALID_VALUE, "phPlatforms and pNumPlatforms are both null");
    list.fill(&A::discover()?.platforms, |platform| platform.as_ptr(), count)
}

pub fn platform_get_info<A: Adapter>(
    platform: &Object<A::Platform>,
    query: PlatformInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match query {
        PlatformInfo::BACKEND => A::BACKEND.into(),
        PlatformInfo::ADAPTER => adapter_object::<A>().into(),
        _ => platform.info(query)?,
    };
    reply.send(query, &answer)
}

pub fn platform_get_api_version<A: Adapter>(
    _: &Object<A::Platform>,
    version: Out<ApiVersion>,
) -> Result<()> {
    version.set(ApiVersion::CURRENT)
}

pub fn platform_get_native_handle<A: Adapter>(
    platform: &Object<A::Platform>,
    out: Out<usize>,
) -> Result<()> {
    out.set(platform.native())
}

pub fn platform_create_with_native_handle<A: Adapter>(
    native: usize,
    _: &Object<AdapterOf<A>>,
    _: Option<&PlatformNativeProperties>,
    out: Out<PlatformHandle>,
) -> Result<()> {
    let found = A::discover()?.platforms.iter().find(|platform| platform.native() == native);
    let platform = found.ok_or_else(|| error!(INVALID_PLATFORM, "no platform is {native:#x}"))?;
    out.set(PlatformHandle(platform.as_ptr()))
}

pub fn platform_get_backend_option<A: Adapter>(
    platform: &Object<A::Platform>,
    option: &CStr,
    out: Out<*const c_char>,
) -> Result<()> {
    let translated = match option.to_bytes() {
        b"" => c"",
        [b'-', b'O', level @ b'0'..=b'3'] => platform.optimization_option(level - b'0'),
        b"-ftarget-compile-fast" => c"-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
        b"-foffload-fp32-prec-div" | b"-foffload-fp32-prec-sqrt" => {
            platform.exact_division_option()
        }
        _ => return Err(error!(INVALID_VALUE, "there is no backend option for {option:?}")),
    };
    out.set(translated.as_ptr())
}
