//! Modules. Level Zero compiles and links in one step.

use super::owned::Owned;
use super::{ZeContext, ZeDevice, text};
use rur_adapter_common::lock;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null;
use std::sync::{Arc, Mutex};
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

/// One input of a build.
#[derive(Clone)]
pub struct Unit {
    pub format: ze_module_format_t,
    pub bytes: Arc<[u8]>,
    /// Drivers read as much of a value as the constant has, or all eight bytes.
    pub constants: BTreeMap<u32, u64>,
    pub options: CString,
    /// A module of this unit that nothing has used yet, and its options.
    pub loaded: Arc<Mutex<Option<(ZeModule, CString)>>>,
}

impl Unit {
    pub fn new(format: ze_module_format_t, bytes: &[u8]) -> Self {
        Self {
            format,
            bytes: bytes.into(),
            constants: BTreeMap::new(),
            options: CString::default(),
            loaded: Arc::default(),
        }
    }
}

pub struct ZeModule {
    raw: Owned<ze_module_handle_t>,
    pub(super) context: ZeContext,
}

impl ZeModule {
    /// Several units are linked statically. What the driver says is added to `log`.
    pub fn new(
        context: &ZeContext,
        device: ZeDevice,
        units: &[Unit],
        options: &CStr,
        log: &mut String,
    ) -> Result<Self> {
        let ids: Vec<Vec<u32>> =
            units.iter().map(|unit| unit.constants.keys().copied().collect()).collect();
        let addresses =
            |unit: &Unit| unit.constants.values().map(|it| std::ptr::from_ref(it).cast()).collect();
        let mut values: Vec<Vec<*const c_void>> = units.iter().map(addresses).collect();
        let describe = |(ids, values): (&Vec<u32>, &mut Vec<_>)| ze_module_constants_t {
            numConstants: ids.len() as u32,
            pConstantIds: ids.as_ptr(),
            pConstantValues: values.as_mut_ptr(),
        };
        let constants: Vec<_> = ids.iter().zip(&mut values).map(describe).collect();
        let mut constants: Vec<_> = constants.iter().map(std::ptr::from_ref).collect();
        let flags: Vec<_> = units.iter().map(|unit| joined(&unit.options, options)).collect();
        let mut flags: Vec<_> = flags.iter().map(|it| it.as_ptr()).collect();
        let sizes: Vec<_> = units.iter().map(|unit| unit.bytes.len()).collect();
        let mut inputs: Vec<_> = units.iter().map(|unit| unit.bytes.as_ptr()).collect();
        let several = ze_module_program_exp_desc_t {
            count: units.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: inputs.as_mut_ptr(),
            pBuildFlags: flags.as_mut_ptr(),
            pConstants: constants.as_mut_ptr(),
            ..Default::default()
        };
        let desc = ze_module_desc_t {
            pNext: if units.len() > 1 { (&raw const several).cast() } else { null() },
            format: units[0].format,
            inputSize: sizes[0],
            pInputModule: inputs[0],
            pBuildFlags: flags[0],
            pConstants: if ids[0].is_empty() { null() } else { constants[0] },
            ..Default::default()
        };
        let (mut raw, mut words) = Default::default();
        // SAFETY: all that the description points to outlives the call; the module and the log are ours.
        unsafe {
            let made = call!(zeModuleCreate(context.raw(), device.0, &desc, &mut raw, &mut words));
            take_log(words, log);
            made.map(|()| Self { raw: Owned::adopt(raw), context: context.clone() })
        }
    }

    /// # Safety
    /// `native` must be a live module of `context`, and stay so if it is not owned.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, context: context.clone() }
    }

    pub fn raw(&self) -> ze_module_handle_t {
        self.raw.raw()
    }

    pub fn is_of(&self, context: &ZeContext) -> bool {
        self.context == *context
    }

    /// Resolves the imports of each among all.
    pub fn link(modules: &[Arc<Self>], log: &mut String) -> Result<()> {
        static LINKING: Mutex<()> = Mutex::new(());
        let _alone = lock(&LINKING);
        let mut raws: Vec<_> = modules.iter().map(|it| it.raw()).collect();
        let mut words = Default::default();
        // SAFETY: the modules are live, and no other thread links them; the log is ours.
        unsafe {
            let linked =
                call!(zeModuleDynamicLink(raws.len() as u32, raws.as_mut_ptr(), &mut words));
            take_log(words, log);
            linked
        }
    }

    pub fn properties(&self) -> Result<ze_module_properties_t> {
        // SAFETY: the module is live.
        unsafe { get!(zeModuleGetProperties(self.raw())) }
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        // SAFETY: the module is live, and each name is a C string that lives as long.
        unsafe {
            let names = list!(zeModuleGetKernelNames(self.raw()))?;
            let names = names.into_iter().map(|name| CStr::from_ptr(name).to_owned());
            // Intel's compiler adds this one to a module that has global variables.
            Ok(names.filter(|name| name != c"Intel_Symbol_Table_Void_Program").collect())
        }
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the module is live.
        unsafe { list!(zeModuleGetNativeBinary(self.raw())) }
    }

    pub fn function_pointer(&self, name: &CStr) -> Result<*mut c_void> {
        // SAFETY: the module is live.
        unsafe { get!(zeModuleGetFunctionPointer(self.raw(), name.as_ptr())) }
    }

    /// The address and the size of a global variable.
    pub fn global(&self, name: &CStr) -> Result<(*mut c_void, usize)> {
        let mut size = 0;
        // SAFETY: the module is live, and both outputs are given.
        Ok((unsafe { get!(zeModuleGetGlobalPointer(self.raw(), name.as_ptr(), &mut size)) }?, size))
    }
}

pub fn joined(first: &CStr, second: &CStr) -> CString {
    let both = [first.to_bytes(), second.to_bytes()].join(&b' ');
    CString::new(both.trim_ascii()).unwrap_or_default()
}

/// # Safety
/// `raw` must be null, or a log that nothing else destroys.
unsafe fn take_log(raw: ze_module_build_log_handle_t, log: &mut String) {
    if !raw.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            let owner = Owned::adopt(raw);
            log.push_str(&text(&list!(zeModuleBuildLogGetString(owner.raw())).unwrap_or_default()));
        }
    }
}
