//! Graphs that are destroyed at the end of their scope.

use super::api::*;
use super::*;
use std::ptr::null;
use ur_api::sys::*;

pub struct Graph(pub ExpGraphHandle);

pub struct Executable(pub ExpExecutableGraphHandle);

impl Rig {
    pub unsafe fn new_graph(&self) -> Graph {
        self.require(OfDevice::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP);
        Graph(output(|out| urGraphCreateExp(self.context, out)))
    }

    /// The graph of what `calls` gives to `queue`.
    #[track_caller]
    pub unsafe fn capture(&self, queue: QueueHandle, calls: impl FnOnce()) -> Graph {
        self.require(OfDevice::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP);
        urQueueBeginGraphCaptureExp(queue).ok();
        calls();
        Graph(output(|out| urQueueEndGraphCaptureExp(queue, out)))
    }
}

impl Graph {
    #[track_caller]
    pub unsafe fn capture(&self, queue: QueueHandle, calls: impl FnOnce()) {
        urQueueBeginCaptureIntoGraphExp(queue, self.0).ok();
        calls();
        assert_eq!(output(|out| urQueueEndGraphCaptureExp(queue, out)), self.0);
    }

    #[track_caller]
    pub unsafe fn instantiate(&self) -> Executable {
        Executable(output(|out| urGraphInstantiateGraphExp(self.0, out)))
    }

    #[track_caller]
    pub unsafe fn is_empty(&self) -> bool {
        output(|out| urGraphIsEmptyExp(self.0, out)).get()
    }
}

impl Executable {
    #[track_caller]
    pub unsafe fn submit(&self, queue: QueueHandle) -> Owned<EventHandle> {
        create(|out| urEnqueueGraphExp(queue, self.0, 0, null(), out))
    }

    #[track_caller]
    pub unsafe fn run(&self, queue: QueueHandle) {
        wait(&[*self.submit(queue)]);
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this value owns the graph.
        unsafe { urGraphDestroyExp(self.0).ok() }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: this value owns the graph.
        unsafe { urGraphExecutableGraphDestroyExp(self.0).ok() }
    }
}

#[track_caller]
pub unsafe fn is_capturing(queue: QueueHandle) -> bool {
    output(|out| urQueueIsGraphCaptureEnabledExp(queue, out)).get()
}
