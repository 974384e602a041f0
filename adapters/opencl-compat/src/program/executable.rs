//! A translation that the driver has compiled.

use super::Contents;
use crate::driver::Result;
use crate::driver::{self, Argument, Buffer, Context, Device, Error, Handle, Owned, Queue, Range};
use crate::platform::Profile;
use crate::usm::Variable;
use opencl_sys::*;
use parking_lot::Mutex;
use rur_translate::{Specialization, Translation, translate};
use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::OnceLock;

/// A card has 65,536 registers for a group. With this limit every kernel takes groups of 1,024,
/// which is what SYCL programs expect of a device that reports that size. Any limit makes the
/// compiler spend registers freely, so that fewer groups run at once. Small groups go without it.
const REGISTER_LIMIT: &str = "-cl-nv-maxrregcount=64";

/// The application's options that change results. The others are hints, or are about source text.
const KEPT_OPTIONS: [&str; 2] = ["-cl-fp32-correctly-rounded-divide-sqrt", "-cl-denorms-are-zero"];

pub struct Executable {
    /// For each device that has been asked, in the translation's order. They are dropped before the
    /// code, whose release frees their addresses.
    variables: Mutex<BTreeMap<usize, Vec<Variable>>>,
    pub translation: Translation,
    pub code: Owned<driver::Program>,
    options: String,
    /// The code with [`REGISTER_LIMIT`], once a launch has needed it. `None` if `code` will do.
    limited: Option<OnceLock<Option<Owned<driver::Program>>>>,
}

impl Executable {
    /// The error is the build's log.
    pub(super) fn build(
        context: &Context,
        profile: &Profile,
        contents: &Contents,
    ) -> std::result::Result<Self, String> {
        let translation = translated(contents, profile)?;
        let is_given = |option: &&str| contents.options.split_whitespace().any(|it| it == *option);
        let kept = KEPT_OPTIONS.into_iter().filter(is_given);
        let options =
            Vec::from_iter([&*translation.options, "-w"].into_iter().chain(kept)).join(" ");
        // A second program would have variables of its own.
        let (limit, limited) = match (profile.is_nvidia(), translation.variables.is_empty()) {
            (true, false) => (REGISTER_LIMIT, None),
            (is_nvidia, _) => ("", is_nvidia.then(OnceLock::new)),
        };
        let code = compile(context, &translation.source, &format!("{options} {limit}"))?;
        Ok(Self { translation, code, options, limited, variables: Mutex::default() })
    }

    /// The same kernels for large groups, unless `code` takes those.
    pub fn for_large_groups(&self) -> Result<Option<&driver::Program>> {
        let Some(limited) = &self.limited else { return Ok(None) };
        let (source, options) =
            (&self.translation.source, format!("{} {REGISTER_LIMIT}", self.options));
        let build =
            || compile(&*self.code.context().ok()?, source, &options).map_err(crate::warn).ok();
        limited.get_or_init(build).as_deref().map(Some).ok_or(Error(CL_OUT_OF_RESOURCES))
    }

    /// The address and size of a program-scope variable.
    pub fn variable(&self, device: &Device, name: &str) -> Result<(usize, usize)> {
        let known = &self.translation.variables;
        driver::require(!name.is_empty(), CL_INVALID_ARG_VALUE)?;
        let index = (known.iter().position(|it| it.host_name.as_deref() == Some(name)))
            .or_else(|| known.iter().position(|it| it.name == name))
            .ok_or(Error(CL_INVALID_ARG_VALUE))?;
        let address = match self.variables.lock().entry(device.id()) {
            Entry::Occupied(entry) => entry.get()[index].address(),
            Entry::Vacant(entry) => entry.insert(self.locate_variables(device)?)[index].address(),
        };
        Ok((address, known[index].size as usize))
    }

    /// OpenCL has no query for their addresses, so a kernel writes them down.
    fn locate_variables(&self, device: &Device) -> Result<Vec<Variable>> {
        let (context, variables) = (self.code.context()?, &self.translation.variables);
        let name = self.translation.address_kernel.as_deref().ok_or(Error(CL_INVALID_ARG_VALUE))?;
        let (kernel, queue) = (self.code.kernel(name)?, Queue::new(&context, device)?);
        let mut addresses = vec![0usize; variables.len()];
        let buffer = Buffer::new(&context, size_of_val(&*addresses))?;
        kernel.set(0, &Argument::of(buffer.id()))?;
        kernel.launch(&queue, Range { offset: None, global: &[1], local: None }, &[], false)?;
        buffer.read(&queue, 0, bytemuck::cast_slice_mut(&mut addresses))?;
        let located = addresses.into_iter().zip(variables);
        located
            .map(|(address, it)| Variable::new(&context, device, address, it.size as usize))
            .collect()
    }
}

fn translated(contents: &Contents, profile: &Profile) -> std::result::Result<Translation, String> {
    let modules = Vec::from_iter(contents.modules.iter().map(|module| &*module.spirv));
    let mut constants = Vec::new();
    for (module, given) in contents.modules.iter().enumerate() {
        let values = given.constants.clone().into_iter();
        constants.extend(values.map(|(id, value)| Specialization { module, id, value }));
    }
    translate(&modules, &constants, &profile.target).map_err(|error| error.to_string())
}

fn compile(
    context: &Context,
    source: &str,
    options: &str,
) -> std::result::Result<Owned<driver::Program>, String> {
    let refusal =
        |Error(status)| format!("the driver refuses the OpenCL C that rur made ({status})");
    let program = driver::Program::from_source(context, source).map_err(refusal)?;
    program.build(options).map_err(|error| {
        let log = || program.build_info(context.devices()?.first()?, CL_PROGRAM_BUILD_LOG);
        format!("{}:\n{}", refusal(error), log().map(|log| log.text()).unwrap_or_default())
    })?;
    Ok(program)
}
