//! Level Zero's lists, texts and 32-bit numbers.

use std::ffi::c_char;
use ur_api::{Result, error};

/// Runs a function that lists items, first for their number.
pub fn list<Count, T>(ask: impl Fn(*mut Count, *mut T) -> Result<()>) -> Result<Vec<T>>
where
    Count: Copy + Default + TryInto<usize>,
    T: Clone + Default,
{
    let mut count = Count::default();
    ask(&mut count, std::ptr::null_mut())?;
    let mut items = vec![T::default(); count.try_into().unwrap_or(0)];
    if !items.is_empty() {
        ask(&mut count, items.as_mut_ptr())?;
        items.truncate(count.try_into().unwrap_or(0));
    }
    Ok(items)
}

/// The text before the first NUL.
pub fn text(characters: &[c_char]) -> String {
    let bytes: Vec<_> = characters.iter().map(|it| *it as u8).take_while(|it| *it != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[inline]
pub fn narrow(sizes: [usize; 3], what: &str) -> Result<[u32; 3]> {
    match sizes.iter().all(|size| u32::try_from(*size).is_ok()) {
        true => Ok(sizes.map(|size| size as u32)),
        false => Err(error!(UNSUPPORTED_SIZE, "{what} {sizes:?} is over Level Zero's 32 bits")),
    }
}
