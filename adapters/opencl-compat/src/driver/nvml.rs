//! NVIDIA's management library, which comes with the driver and knows a card's free memory.

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::LazyLock;

type Init = unsafe extern "C" fn() -> c_int;
type FindCard = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> c_int;
/// It writes the total, the free and the used bytes.
type MemoryInfo = unsafe extern "C" fn(*mut c_void, *mut [u64; 3]) -> c_int;

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: it is a library of the user's driver, and the function has that type.
    unsafe {
        let library = Library::new("libnvidia-ml.so.1").ok()?;
        let status = library.get::<Init>("nvmlInit_v2").ok()?();
        (status == 0).then_some(library)
    }
});

pub fn free_bytes(uuid: [u8; 16]) -> Option<u64> {
    let library = LIBRARY.as_ref()?;
    let digits = format!("{:032x}", u128::from_be_bytes(uuid));
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digits[range]);
    let name = CString::new(format!("GPU-{}", groups.join("-"))).ok()?;
    let (mut card, mut memory) = (std::ptr::null_mut(), [0; 3]);
    // SAFETY: the functions have these types, and the card is used only once it is found.
    let is_known = unsafe {
        library.get::<FindCard>("nvmlDeviceGetHandleByUUID").ok()?(name.as_ptr(), &mut card) == 0
            && library.get::<MemoryInfo>("nvmlDeviceGetMemoryInfo").ok()?(card, &mut memory) == 0
    };
    is_known.then_some(memory[1])
}
