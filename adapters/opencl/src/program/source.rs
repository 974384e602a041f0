//! Programs from OpenCL C, for the Rust API.
//!
//! UR has no call for them. So that the layers see such a program as any other, its text goes
//! through `urProgramCreateWithIL`, behind a mark with which no module begins.

const MARK: &[u8] = b"\0rur: OpenCL C\0";

/// What `urProgramCreateWithIL` takes for this source.
pub fn module_of_source(text: &str) -> Vec<u8> {
    [MARK, text.as_bytes()].concat()
}

/// The source, if `module` is one.
pub fn text_of(module: &[u8]) -> Option<&[u8]> {
    module.strip_prefix(MARK)
}
