//! The rig's driver with no adapter in the way.

use crate::driver::{ClCommand, Enqueued, WaitList};
use crate::driver::{ClContext, ClEvent, ClMem, ClProgram, ClQueue, api};
use crate::{Device, platform};
use opencl_sys::*;
use std::process::Command;
use std::ptr::{null, null_mut};
use ur_api::adapter::Platform as _;
use ur_api::{Ref, Result};

pub fn device() -> &'static Ref<Device> {
    let found = platform::discover().expect("no driver: eval \"$(cargo xtask env intel-cpu)\"");
    &found.platforms[0].devices()[0]
}

/// Runs `body` in a new process with these variables, and returns whether that ended well.
/// It runs the calling test again, up to its call with the same `name`.
pub fn survives(name: &str, variables: &[(&str, Option<&str>)], body: impl FnOnce()) -> bool {
    const CHILD: &str = "RUR_TEST_CHILD";
    if let Some(wanted) = std::env::var_os(CHILD) {
        if wanted == name {
            body();
            // SAFETY: it takes no pointer, and does not return.
            unsafe { libc::_exit(0) }
        }
        return true;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    for (variable, value) in variables {
        match value {
            Some(value) => child.env(variable, value),
            None => child.env_remove(variable),
        };
    }
    // A driver may be about to crash, and must leave no core file in the checkout.
    child.current_dir(std::env::temp_dir()).env(CHILD, name);
    let ended = child.output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&ended.stderr));
    ended.status.success()
}

/// The driver's status, which is zero for success.
pub fn status<T>(result: Result<T>) -> cl_int {
    result.map_or_else(|error| error.driver_code(), |_| CL_SUCCESS)
}

pub struct Bare(ClContext);

impl Bare {
    pub fn new() -> Self {
        Self::over(&[device().raw()])
    }

    pub fn over(devices: &[cl_device_id]) -> Self {
        let (count, first) = (devices.len() as u32, devices.as_ptr());
        // SAFETY: the devices are live, and the result is ours.
        unsafe {
            let made = create!(api(), clCreateContext(null(), count, first, None, null_mut()));
            Self(ClContext::adopt(made.unwrap()))
        }
    }

    pub fn handle(&self) -> &ClContext {
        &self.0
    }

    pub fn raw(&self) -> cl_context {
        self.0.raw()
    }

    pub fn queue(&self, device: &Device, flags: cl_command_queue_properties) -> Result<ClQueue> {
        // SAFETY: the handles are live, and the result is ours.
        unsafe {
            create!(api(), clCreateCommandQueue(self.raw(), device.raw(), flags))
                .map(|raw| ClQueue::adopt(raw))
        }
    }

    /// It begins with `bytes`.
    pub fn buffer(&self, bytes: &[u8]) -> ClMem {
        let (flags, host) = (CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut().cast());
        // SAFETY: the driver copies the bytes, and the result is ours.
        unsafe {
            let made = create!(api(), clCreateBuffer(self.raw(), flags, bytes.len(), host));
            ClMem::adopt(made.unwrap())
        }
    }

    /// Of one row.
    pub fn image(&self, (order, channel): (u32, u32), width: usize) -> Result<ClMem> {
        let format =
            cl_image_format { image_channel_order: order, image_channel_data_type: channel };
        // SAFETY: the description is plain data, there is no host memory, and the result is ours.
        unsafe {
            let desc = cl_image_desc {
                image_type: CL_MEM_OBJECT_IMAGE2D,
                image_width: width,
                image_height: 1,
                ..std::mem::zeroed()
            };
            create!(api(), clCreateImage(self.raw(), 0, &format, &desc, null_mut()))
                .map(|raw| ClMem::adopt(raw))
        }
    }

    /// Runs `body` with a user event, which it must end, and a marker that waits for that.
    pub fn held_marker(&self, body: impl FnOnce(&ClEvent, &ClEvent)) {
        let queue = self.queue(device(), 0).unwrap();
        // SAFETY: the handles are live, and the user event is ours.
        unsafe {
            let gate = ClEvent::adopt(create!(api(), clCreateUserEvent(self.raw())).unwrap());
            let marker = command_after(&queue, &[&gate], |it| it.marker());
            call!(api(), clFlush(queue.raw())).unwrap();
            body(&gate, &marker);
        }
    }

    pub fn program(&self, source: &str) -> ClProgram {
        ClProgram::from_source(&self.0, source.as_bytes()).unwrap()
    }

    pub fn build(&self, source: &str) -> ClProgram {
        let program = self.program(source);
        program.build(&[], c"").unwrap();
        program
    }

    /// The size of the code that the driver makes of `source`.
    pub fn binary_size(&self, source: &str) -> usize {
        self.build(source).info(CL_PROGRAM_BINARY_SIZES).unwrap()
    }
}

pub fn sub_buffer(whole: &ClMem, origin: usize, size: usize) -> Result<ClMem> {
    whole.sub_buffer(0, origin, size)
}

/// The event of the one command that `enqueue` adds to `queue`.
pub fn command(queue: &ClQueue, enqueue: impl FnOnce(ClCommand) -> Enqueued) -> ClEvent {
    command_after(queue, &[], enqueue)
}

pub fn command_after(
    queue: &ClQueue,
    after: &[&ClEvent],
    enqueue: impl FnOnce(ClCommand) -> Enqueued,
) -> ClEvent {
    let after = &WaitList::from_iter(after.iter().copied());
    enqueue(ClCommand { queue, after, wants_event: true }).unwrap().unwrap()
}
