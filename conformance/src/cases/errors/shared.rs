//! Valid calls about memory that processes share.

use super::call::Call;
use crate::cases::*;

impl Call<'_, '_> {
    pub(super) unsafe fn set_shared(&mut self) {
        if !self.is("urIPC") || !self.is("MemHandle") {
            return;
        }
        let (t, memory) = (self.t, self.t.usm(&[0u32]));
        let start = memory.start;
        self.at_end(move || drop(memory));
        let (handle, size) = ipc_memory::handle_of(t, start);
        if !self.is("Put") {
            self.at_end(move || urIPCPutMemHandleExp(t.context, handle).ok());
        }
        if self.is("Get") {
            self.set("pMem", start);
            self.point("pIPCMemHandleDataSizeRet", 0usize);
        } else if self.is("Close") {
            let opened =
                output(|out| urIPCOpenMemHandleExp(t.context, t.device, handle, size, out));
            self.set("pMem", opened);
        } else {
            self.set("pIPCMemHandleData", handle);
        }
        if self.is("Open") {
            self.set("ipcMemHandleDataSize", size);
        }
    }
}
