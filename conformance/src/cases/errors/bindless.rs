//! Valid calls about bindless images.

use super::call::Call;
use crate::cases::bindless::{Memory, RED, part, sampled};
use crate::cases::*;

impl Call<'_, '_> {
    /// Says whether the function is one of theirs, and if so sets all of its arguments.
    pub(super) unsafe fn make_valid_bindless(&mut self) -> bool {
        let name = self.function.name.strip_prefix("urBindlessImages");
        if !name.is_some_and(|name| name.contains("Image")) {
            return false;
        }
        let (t, desc) = (self.t, image_2d(4, 2));
        let memory = Memory::new(t, RED, desc);
        let handle = memory.handle;
        if self.is("Free") {
            std::mem::forget(memory)
        } else {
            self.at_end(move || drop(memory))
        }
        for param in self.params {
            match param.c_name() {
                name @ "hContext" => self.set(name, t.context),
                name @ "hDevice" => self.set(name, t.device),
                name @ "hQueue" => self.set(name, t.queue),
                name @ ("hImageMem" | "pDst") => self.set(name, handle),
                name @ "hImage" => {
                    let addressing = SamplerAddressingMode::CLAMP;
                    self.set(name, output(|out| sampled(t, handle, desc, addressing, out)))
                }
                name @ "pSamplerDesc" => self.point(name, SamplerDesc::default()),
                name @ "pCopyRegion" => self.point(name, part([0; 3], [0; 3], [16, 2, 1])),
                name @ "imageCopyFlags" => self.set(name, ExpImageCopyFlags::HOST_TO_DEVICE),
                name @ ("pSrc" | "pPropValue" | "pSupportedRet" | "phImage" | "phImageMem") => {
                    self.point(name, 0usize)
                }
                name if name.ends_with("ImageDesc") => self.point(name, desc),
                name if name.ends_with("ImageFormat") => self.point(name, RED),
                _ => {}
            }
        }
        true
    }
}
