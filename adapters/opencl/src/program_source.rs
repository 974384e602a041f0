//! Programs from OpenCL C, for the Rust API.
//!
//! UR has no call for them. So that the layers see such a program as any other, its text goes
//! through `urProgramCreateWithIL`, behind a mark with which no module begins.

use crate::Context;
use crate::driver::{ClProgram, api};
use ur_api::{Result, ensure};

const MARK: &[u8] = b"\0rur: OpenCL C\0";

/// What `urProgramCreateWithIL` takes for this source.
pub fn module_of_source(text: &str) -> Vec<u8> {
    [MARK, text.as_bytes()].concat()
}

/// `None` unless `module` is a source.
pub fn create(context: &Context, module: &[u8]) -> Option<Result<ClProgram>> {
    module.strip_prefix(MARK).map(|text| from_text(context, text))
}

fn from_text(context: &Context, text: &[u8]) -> Result<ClProgram> {
    // To the driver, a length of zero says that the text is terminated.
    ensure!(!text.is_empty(), INVALID_SIZE, "the source is empty");
    let (mut start, length) = (text.as_ptr().cast(), text.len());
    // SAFETY: the context is live and the driver copies the text; the result is ours.
    unsafe {
        create!(api(), clCreateProgramWithSource(context.raw(), 1, &mut start, &length))
            .map(|raw| ClProgram::adopt(raw))
    }
}
