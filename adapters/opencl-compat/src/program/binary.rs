//! A program's binary holds its SPIR-V, which is translated again when it is loaded. So it serves
//! any device and any version of rur, and the driver's own cache saves the compilation.

use super::{Contents, Module};
use opencl_sys::CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;

const MAGIC: &[u8] = b"rur SPIR-V program 1\n";
const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

/// libsycl also passes plain SPIR-V as a binary.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(&SPIRV_MAGIC)
}

pub(super) fn encode(contents: &Contents) -> Option<Vec<u8>> {
    postcard::to_extend(contents, MAGIC.to_vec()).ok()
}

pub(super) fn decode(bytes: &[u8]) -> Option<Contents> {
    let contents = match bytes.strip_prefix(MAGIC) {
        Some(encoded) => postcard::from_bytes(encoded).ok()?,
        None => Contents {
            kind: CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            modules: vec![Module { spirv: bytes.to_vec(), constants: Default::default() }],
            options: String::new(),
        },
    };
    let is_whole = |module: &Module| rur_translate::inspect(&module.spirv).is_ok();
    (!contents.modules.is_empty() && contents.modules.iter().all(is_whole)).then_some(contents)
}
