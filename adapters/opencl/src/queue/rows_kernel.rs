//! 2D copies of USM by a kernel. OpenCL has no command for them, and one for each row is slow.

use super::chain::Chain;
use crate::driver::{ClKernel, ClProgram, api, check, missing};
use crate::{Context, Device};
use rur_adapter_common::lock;
use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null, null_mut};
use std::sync::Mutex;
use ur_api::Result;
use ur_api::adapter::Rows;
use ur_api::sys::UsmType;

const SOURCE: &CStr = c"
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
    Built([ClKernel; 2]),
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
        let State::Built([for_bytes, for_vectors]) = &*state else { return Ok(false) };
        let all = src.first.addr() | dst.first.addr() | src.pitch | dst.pitch | width;
        let (kernel, unit) = match all.is_multiple_of(VECTOR) {
            true => (for_vectors.raw(), VECTOR),
            false => (for_bytes.raw(), 1),
        };
        let (pitches, range) = ([dst.pitch / unit, src.pitch / unit], [width / unit, height]);
        let (set_pointer, name) = context.pointer_setter();
        let set_pointer = set_pointer.ok_or_else(|| missing(name))?;
        // SAFETY: the lock keeps the arguments until the driver has them, and the kernel stays
        // inside the rows.
        unsafe {
            check(set_pointer(kernel, 0, dst.first), name)?;
            check(set_pointer(kernel, 1, src.first), name)?;
            call!(
                api(),
                clSetKernelArg(kernel, 2, size_of_val(&pitches), from_ref(&pitches).cast())
            )?;
            chain.step(|slot| {
                enqueue!(
                    api(),
                    slot,
                    clEnqueueNDRangeKernel(kernel, 2, null(), range.as_ptr(), null())
                )
            })?;
        }
        Ok(true)
    }
}

fn build(context: &Context) -> Result<[ClKernel; 2]> {
    // SAFETY: the context is live and the source terminated; what the driver makes is ours.
    unsafe {
        let program = create!(
            api(),
            clCreateProgramWithSource(context.raw(), 1, &mut SOURCE.as_ptr(), null())
        )?;
        let program = ClProgram::adopt(program);
        call!(api(), clBuildProgram(program.raw(), 0, null(), c"".as_ptr(), None, null_mut()))?;
        let kernel = |name: &CStr| {
            create!(api(), clCreateKernel(program.raw(), name.as_ptr()))
                .map(|raw| ClKernel::adopt(raw))
        };
        Ok([kernel(c"copy_bytes")?, kernel(c"copy_vectors")?])
    }
}
