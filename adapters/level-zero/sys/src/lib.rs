//! Level Zero's C ABI: the core, the extensions that a UR adapter needs, and a little of Sysman and the loader.
//!
//! Names are those of the C headers. An enumeration is an integer newtype, so an unknown value is
//! harmless; a set of flags is a plain `u32`; a handle is a pointer newtype. A structure's `Default` is
//! all zeros but for its `stype`. That of [`ze_device_properties_t`] is the one of version 1.0, which
//! every driver knows and under which `timerResolution` is in nanoseconds a tick.
//!
//! Nothing is linked. [`Functions::load`] finds the functions at run time, and [`for_each_function`] and
//! [`for_each_table`] hand their lists to a macro. `tools/ze-spec` writes `generated/` from `spec/`.

#![allow(non_camel_case_types, non_snake_case)]

#[macro_use]
mod declare;
mod functions;
mod generated;
mod intel;

pub use functions::Functions;
pub use generated::*;
pub use intel::*;

/// A structure that begins with `stype` and `pNext`.
pub trait Chained: Copy + Default {
    /// The value of its `stype` member.
    const STYPE: u32;
}

impl ze_api_version_t {
    pub const fn new(major: u16, minor: u16) -> Self {
        Self((major as u32) << 16 | minor as u32)
    }

    pub const fn major(self) -> u16 {
        (self.0 >> 16) as u16
    }

    pub const fn minor(self) -> u16 {
        self.0 as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_structure_is_zero_but_for_its_type() {
        let properties = ze_device_ip_version_ext_t::default();
        assert_eq!(properties.stype, ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT);
        assert!(properties.pNext.is_null());
        assert_eq!(properties.ipVersion, 0);
        assert_eq!(zes_mem_state_t::default().stype, ZES_STRUCTURE_TYPE_MEM_STATE);
    }

    #[test]
    fn an_enumeration_prints_its_name_or_else_its_number() {
        assert_eq!(format!("{ZE_RESULT_ERROR_DEVICE_LOST:?}"), "ZE_RESULT_ERROR_DEVICE_LOST");
        assert_eq!(format!("{:?}", ze_result_t(0x1234)), "ze_result_t(0x1234)");
    }

    #[test]
    fn versions_split_and_compare() {
        assert_eq!(ze_api_version_t::new(1, 12), ZE_API_VERSION_1_12);
        assert_eq!((ZE_API_VERSION_1_12.major(), ZE_API_VERSION_1_12.minor()), (1, 12));
        assert!(ZE_API_VERSION_1_9 < ZE_API_VERSION_1_12);
    }
}
