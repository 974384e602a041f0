//! Intel's CPU OpenCL driver and the SYCL clients, from Intel's wheels.

use super::{Variables, vendors};
use crate::fetch::python;
use anyhow::Result;
use std::path::PathBuf;

pub const REQUIREMENTS: &str = include_str!("../../../../conformance/clients/requirements.txt");

/// The Python environment, fetched if need be.
pub fn prefix() -> Result<PathBuf> {
    python::environment("intel-cpu", REQUIREMENTS)
}

pub fn python() -> Result<PathBuf> {
    Ok(prefix()?.join("bin/python"))
}

pub(super) fn variables() -> Result<Variables> {
    let prefix = prefix()?;
    let (loader, driver) = (prefix.join("lib/libOpenCL.so.1"), prefix.join("lib/libintelocl.so"));
    // The wheel's ICD loader obeys OCL_ICD_FILENAMES, so no vendor file is needed.
    Ok(Variables::opencl(&loader, &driver, vendors(None)?)?
        .set("RUR_TEST_PYTHON", python()?)
        .set("RUR_TEST_UR_HEADERS", prefix.join("include/unified-runtime")))
}
