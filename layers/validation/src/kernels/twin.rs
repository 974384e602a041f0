//! Builds the checked twin of a kernel.

use super::programs::{Recipe, Source};
use super::unchecked::Reason;
use crate::call::outcome;
use crate::settings::Settings;
use rur_instrument::{Error, Interface, Options};
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::null;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use ur_api::kernel_name::demangled;
use ur_api::lock;
use ur_api::sys::*;

type Built = Result<Arc<Twin>, Reason>;
/// A kernel's name, and a device.
type Key = (CString, usize, Options);

#[derive(Default)]
pub struct Twins(Mutex<HashMap<Key, Arc<OnceLock<Built>>>>);

pub struct Twin {
    kernel: usize,
    /// Demangled.
    pub name: Arc<str>,
    pub interface: Interface,
    pub launches: AtomicU64,
    /// It has shared memory with a command that nothing ordered it with.
    pub was_unordered: AtomicBool,
}

/// One reference.
struct Program(ProgramHandle);

impl Drop for Program {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: we own this reference.
            unsafe { (Settings::current().below.urProgramRelease)(self.0) };
        }
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        // SAFETY: we own this reference.
        unsafe { (Settings::current().below.urKernelRelease)(self.kernel()) };
    }
}

impl Recipe {
    /// # Safety
    /// The context must be the program's, and alive, and the device one of its own.
    pub unsafe fn twin(
        &self,
        name: &CStr,
        context: ContextHandle,
        device: DeviceHandle,
        options: Options,
    ) -> Built {
        let place =
            lock(&self.twins.0).entry((name.into(), device.0.addr(), options)).or_default().clone();
        // SAFETY: the caller's promise.
        place.get_or_init(|| unsafe { Twin::new(self, name, context, device, options) }).clone()
    }
}

impl Twin {
    pub fn kernel(&self) -> KernelHandle {
        KernelHandle(self.kernel as _)
    }

    /// # Safety
    /// As for [`Recipe::twin`].
    unsafe fn new(
        recipe: &Recipe,
        name: &CStr,
        context: ContextHandle,
        device: DeviceHandle,
        options: Options,
    ) -> Built {
        let rewrite = |(index, it): (usize, &Source)| match rur_instrument::instrument(
            &it.spirv,
            name.to_bytes(),
            options,
        ) {
            Err(Error::NoSuchKernel) => None,
            rewritten => Some(rewritten.map(|it| (index, it))),
        };
        let rewritten =
            recipe.sources.iter().enumerate().find_map(rewrite).ok_or(Reason::NoSpirv)?;
        let (index, (spirv, interface)) = rewritten.map_err(Reason::Module)?;
        let mut sources = vec![Source { spirv: spirv.into(), ..recipe.sources[index].clone() }];
        let others =
            recipe.sources.iter().enumerate().filter(|it| interface.imports && it.0 != index);
        sources.extend(others.map(|(_, it)| it.clone()));
        if sources[1..]
            .iter()
            .any(|it| ur_api::spirv::has_global_variables(&it.spirv) == Some(true))
        {
            return Err(Reason::Module(Error::Variables));
        }
        let (below, mut kernel, yes) = (Settings::current().below, KernelHandle::NULL, Bool::TRUE);
        // SAFETY: the caller's promise; the modules are the application's own, or made from them.
        unsafe {
            let program = build(&sources, recipe.link_options.as_deref(), context, device);
            let made = program
                .and_then(|it| outcome((below.urKernelCreate)(it.0, name.as_ptr(), &mut kernel)));
            made.map_err(|_| Reason::Refused)?;
            // The table of allocations is no argument.
            let key = KernelExecInfo::USM_INDIRECT_ACCESS;
            (below.urKernelSetExecInfo)(
                kernel,
                key,
                size_of::<Bool>(),
                null(),
                (&raw const yes).cast(),
            );
        }
        let (kernel, name) = (kernel.0.expose_provenance(), demangled(name.to_bytes()).into());
        Ok(Arc::new(Self {
            kernel,
            name,
            interface,
            launches: 0.into(),
            was_unordered: false.into(),
        }))
    }
}

/// # Safety
/// The handles must be live, and the modules fit for the driver.
unsafe fn build(
    sources: &[Source],
    link_options: Option<&CStr>,
    context: ContextHandle,
    mut device: DeviceHandle,
) -> Result<Program, Code> {
    let (below, flags, mut programs) =
        (Settings::current().below, ExpProgramFlags::empty(), Vec::new());
    let compile =
        if link_options.is_some() { below.urProgramCompileExp } else { below.urProgramBuildExp };
    for Source { spirv, constants, options } in sources {
        let mut program = Program(ProgramHandle::NULL);
        // SAFETY: the caller's promise; each list has the length that is given.
        unsafe {
            outcome((below.urProgramCreateWithIL)(
                context,
                spirv.as_ptr().cast(),
                spirv.len(),
                null(),
                &mut program.0,
            ))?;
            for (&id, value) in constants {
                let constant = SpecializationConstantInfo {
                    id,
                    size: value.len(),
                    pValue: value.as_ptr().cast(),
                };
                outcome((below.urProgramSetSpecializationConstants)(program.0, 1, &constant))?;
            }
            outcome(compile(program.0, 1, &mut device, flags, options.as_ptr()))?;
        }
        programs.push(program);
    }
    let Some(options) = link_options else { return Ok(programs.swap_remove(0)) };
    let (inputs, mut linked) =
        (Vec::from_iter(programs.iter().map(|it| it.0)), Program(ProgramHandle::NULL));
    let (count, first) = (inputs.len() as u32, inputs.as_ptr());
    // SAFETY: as above.
    outcome(unsafe {
        (below.urProgramLinkExp)(
            context,
            1,
            &mut device,
            flags,
            count,
            first,
            options.as_ptr(),
            &mut linked.0,
        )
    })?;
    Ok(linked)
}
