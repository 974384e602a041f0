//! The parameters of a valid call about a command buffer.

use super::call::Call;
use crate::cases::*;

extern "C" fn add_nothing(_: *mut c_void) {}

impl Call<'_, '_> {
    pub unsafe fn set_recorded(&mut self, name: &str) -> bool {
        let t = self.t;
        match name {
            "hCommandBuffer" | "hCommand" if self.is("Update") => self.set_update(name),
            "hCommandBuffer" => {
                if self.is("Native") {
                    command_native::require_native_lists(t);
                }
                let commands = t.commands(Shape::default());
                if self.is("urEnqueue") {
                    commands.finalize();
                }
                self.set(name, self.own(commands.buffer));
            }
            "hSrcMem" | "hDstMem" => self.set(name, self.own(self.buffer())),
            "pMemory" => {
                let memory = t.usm(&[0u8; 256]);
                self.set(name, memory.start);
                self.at_end(move || drop(memory));
            }
            "pCommandBufferDesc" => self.point(name, ExpCommandBufferDesc::default()),
            "pfnNativeCommand" => self.set(name, add_nothing as extern "C" fn(_)),
            "numKernelUpdates" => self.set(name, 1),
            "pUpdateKernelLaunch" => {}
            _ => return false,
        }
        true
    }

    /// A finalized buffer with one launch, which has an event if the function needs that.
    unsafe fn set_update(&mut self, name: &str) {
        let commands = self.t.commands(Shape { updatable: true, ..Shape::default() });
        let kernel = self.keep(self.kernel_with_arguments());
        let place = Place { signals: self.is("Signal"), ..Place::default() };
        let launch = commands.launch(kernel, &[1], Vec::new(), place);
        commands.finalize();
        let (command, buffer) = (launch.handle, self.keep(commands.buffer));
        if name == "hCommand" {
            return self.set(name, command);
        }
        self.set(name, buffer);
        self.point("pUpdateKernelLaunch", launch.update());
    }
}
