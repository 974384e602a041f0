//! 2D copies of USM by a kernel. OpenCL has no command for them, and one for each row is slow.

use super::chain::Chain;
use crate::driver::{ClKernel, ClProgram, ExclusiveKernel};
use crate::kernel::exclusive;
use crate::{Context, Device};
use rur_adapter_common::arguments::Value;
use rur_adapter_common::lock;
use std::ffi::{CStr, c_void};
use std::sync::Mutex;
use ur_api::Result;
use ur_api::adapter::{NdRange, Rows};
use ur_api::sys::UsmType;

const SOURCE: &[u8] = b"
#define COPY(name, unit) kernel void name(global unit *to, global const unit *from, ulong2 pitch) { \\
    size_t x = get_global_id(0), y = get_global_id(1); \\
    to[y * pitch.x + x] = from[y * pitch.y + x]; }
COPY(copy_bytes, uchar)
COPY(copy_vectors, uint4)";
const VECTOR: usize = 16;

/// As many commands cost about what the compiler does, so a program with fewer never waits for it.
const ROWS_WORTH_A_BUILD: usize = 16_384;
/// A smaller copy does not wait for the compiler either.
const LEAST_ROWS_TO_BUILD: usize = 256;
const LEAST_ROWS: usize = 3;

enum State {
    RowsSoFar(usize),
    /// For bytes and for vectors. They keep their program alive.
    Built([ExclusiveKernel; 2]),
    /// Another thread is building, or the driver has no compiler, or that failed.
    Absent,
}

/// A context's kernels, which are built for all of its devices.
pub struct RowsKernel(Mutex<State>);

impl Default for RowsKernel {
    fn default() -> Self {
        Self(Mutex::new(State::RowsSoFar(0)))
    }
}

impl RowsKernel {
    /// Enqueues the copy as a step, and returns true, if the kernel is the way to do it.
    ///
    /// # Safety
    /// The rows must be valid, and in the device's reach, until the command ends.
    #[allow(unsafe_code)]
    pub unsafe fn copy(
        context: &Context,
        device: &Device,
        (src, dst): (Rows<*const c_void>, Rows<*mut c_void>),
        (width, height): (usize, usize),
        chain: &mut Chain,
    ) -> Result<bool> {
        let is_usm = |memory| context.usm_type(memory).map(|kind| kind != UsmType::UNKNOWN);
        // Some devices count work-items in 32 bits.
        let is_countable = width * height <= i32::MAX as usize;
        if height < LEAST_ROWS
            || !is_countable
            || !device.has_usm()
            || !is_usm(src.first)?
            || !is_usm(dst.first)?
        {
            return Ok(false);
        }
        let mut state = lock(&context.rows_kernel.0);
        if let State::RowsSoFar(rows) = &mut *state {
            *rows += height;
            if *rows > ROWS_WORTH_A_BUILD && height >= LEAST_ROWS_TO_BUILD {
                // Other queues go on row by row meanwhile.
                *state = State::Absent;
                drop(state);
                let built = build(context).map_or(State::Absent, State::Built);
                state = lock(&context.rows_kernel.0);
                *state = built;
            }
        }
        let State::Built([for_bytes, for_vectors]) = &mut *state else { return Ok(false) };
        let all = src.first.addr() | dst.first.addr() | src.pitch | dst.pitch | width;
        let (kernel, unit) = match all.is_multiple_of(VECTOR) {
            true => (for_vectors, VECTOR),
            false => (for_bytes, 1),
        };
        let pitches = [dst.pitch, src.pitch].map(|pitch| (pitch / unit).to_ne_bytes());
        let global = [width / unit, height, 1];
        let range =
            NdRange { dimensions: 2, offset: [0; 3], global, local: None, is_cooperative: false };
        // SAFETY: the arguments fit the parameters, and the kernel stays inside the rows.
        unsafe {
            kernel.set_arg(0, Value::Pointer(dst.first as usize))?;
            kernel.set_arg(1, Value::Pointer(src.first as usize))?;
            kernel.set_arg(2, Value::Bytes(pitches.as_flattened()))?;
            chain.step(|command| kernel.launch(&range, command))?;
        }
        Ok(true)
    }
}

fn build(context: &Context) -> Result<[ExclusiveKernel; 2]> {
    let program = ClProgram::from_source(context.handle(), SOURCE)?;
    program.build(&[], c"")?;
    let kernel = |name: &CStr| ClKernel::new(&program, name).map(|it| exclusive(it, context));
    Ok([kernel(c"copy_bytes")?, kernel(c"copy_vectors")?])
}
