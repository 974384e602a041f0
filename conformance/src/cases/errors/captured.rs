//! The parameters of a valid call about a captured graph.

use super::call::Call;
use crate::cases::*;

extern "C" fn do_nothing(_: *mut c_void) {}

impl Call<'_, '_> {
    pub unsafe fn set_captured(&mut self, name: &str) -> bool {
        let t = self.t;
        if !self.is("Graph") {
            return false;
        }
        match name {
            "hQueue" => {
                let queue = self.keep(t.new_queue(QueueFlags::empty()));
                if self.is("EndGraph") || self.is("GetGraph") {
                    urQueueBeginCaptureIntoGraphExp(queue, self.graph()).ok();
                }
                if self.is("BeginGraphCapture") {
                    self.at_end(move || {
                        drop(Graph(output(|out| urQueueEndGraphCaptureExp(queue, out))))
                    });
                }
                self.set(name, queue)
            }
            "hGraph" | "hExecutableGraph" if self.is("Executable") || self.is("urEnqueue") => {
                let graph = self.graph();
                let executable = output(|out| urGraphInstantiateGraphExp(graph, out));
                if !self.is("Destroy") {
                    self.at_end(move || drop(Executable(executable)));
                }
                self.set(name, executable)
            }
            "hGraph" if self.is("Destroy") => {
                self.set(name, std::mem::ManuallyDrop::new(t.new_graph()).0)
            }
            "hGraph" => self.set(name, self.graph()),
            "pfnCallback" => self.set(name, do_nothing as extern "C" fn(_)),
            "filePath" => self.set(name, c"/dev/null".as_ptr()),
            _ => return false,
        }
        true
    }

    unsafe fn graph(&self) -> ExpGraphHandle {
        let graph = self.t.new_graph();
        let handle = graph.0;
        self.at_end(move || drop(graph));
        handle
    }
}
