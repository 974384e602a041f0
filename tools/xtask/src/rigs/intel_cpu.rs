//! Intel's CPU OpenCL driver and the SYCL clients, from Intel's wheels.

use super::{Variables, vendors};
use crate::fetch::python;
use anyhow::Result;

const REQUIREMENTS: &str = include_str!("../../../../conformance/clients/requirements.txt");

pub fn variables() -> Result<Variables> {
    let prefix = python::environment("intel-cpu", REQUIREMENTS)?;
    let (loader, driver) = (prefix.join("lib/libOpenCL.so.1"), prefix.join("lib/libintelocl.so"));
    // The wheel's ICD loader obeys OCL_ICD_FILENAMES, so no vendor file is needed.
    Ok(Variables::opencl(&loader, &driver, vendors(None)?)?
        .set("RUR_TEST_PYTHON", prefix.join("bin/python")))
}
