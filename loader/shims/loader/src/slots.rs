//! Tables of functions whose signatures depend on the release.

use rur::core::entry;
use ur_api::sys::Table;

/// A function in a dispatch table.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct FunctionPointer(pub *const ());

// SAFETY: it points to code.
unsafe impl Sync for FunctionPointer {}
// SAFETY: as for `Sync`.
unsafe impl Send for FunctionPointer {}

pub const COUNT: usize = size_of::<Table>() / size_of::<FunctionPointer>();

/// Every function, in the layout of the core's [`Table`].
pub type FunctionTable = [FunctionPointer; COUNT];

/// A function's index in [`FunctionTable`].
macro_rules! at {
    ($function:ident) => {
        std::mem::offset_of!(ur_api::sys::Table, $function)
            / size_of::<$crate::slots::FunctionPointer>()
    };
}

macro_rules! slot {
    ($function:expr) => {
        $crate::slots::FunctionPointer($function as *const ())
    };
}

macro_rules! entries {
    ($($name:ident $id:ident $route:tt $params:tt;)*) => {
        /// The core's own functions, which follow its top table wherever that moves.
        pub const ENTRIES: Table = Table { $($name: entry::$name,)* };
    };
}

ur_api::for_each_function!(entries);

/// A static, since each use of [`ENTRIES`] may get copies of the functions at other addresses.
pub static CORE: FunctionTable = of(ENTRIES);

pub const fn of(table: Table) -> FunctionTable {
    // SAFETY: a table is that many pointers to functions.
    unsafe { std::mem::transmute(table) }
}
