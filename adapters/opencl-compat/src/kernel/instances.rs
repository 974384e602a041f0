//! Further kernels of one function, for launches that the application's own kernel cannot serve.
//!
//! Once a parameter has had SVM, NVIDIA's driver refuses a launch with a buffer or null there. And
//! large groups need a build with a limit on registers.

use crate::driver::{Argument, Kernel, Owned, Program, Result};
use opencl_sys::CL_KERNEL_FUNCTION_NAME;

const MOST_SPARES: usize = 8;

/// The parameters that have had SVM.
#[derive(Clone, Default)]
struct SvmHistory(Vec<usize>);

impl SvmHistory {
    fn note(&mut self, index: usize, argument: &Argument) {
        if matches!(argument, Argument::Svm(_)) && !self.0.contains(&index) {
            self.0.push(index);
        }
    }

    fn allows(&self, arguments: &[Option<Argument>]) -> bool {
        self.0.iter().all(|index| matches!(arguments[*index], Some(Argument::Svm(_))))
    }
}

struct Spare {
    kernel: Owned<Kernel>,
    history: SvmHistory,
    is_limited: bool,
}

#[derive(Default)]
pub struct Instances {
    arguments: Vec<Option<Argument>>,
    /// Of the application's kernel, which gets every argument.
    history: SvmHistory,
    spares: Vec<Spare>,
}

impl Instances {
    pub fn for_clone(&self) -> Self {
        Self {
            arguments: self.arguments.clone(),
            history: self.history.clone(),
            spares: Vec::new(),
        }
    }

    pub fn arguments(&self) -> &[Option<Argument>] {
        &self.arguments
    }

    pub fn is_null(&self, index: usize) -> bool {
        matches!(self.arguments.get(index), Some(Some(Argument::Bytes(it))) if **it == [0; 8])
    }

    /// The driver has taken the argument, so the index is that of a parameter.
    pub fn note(&mut self, index: usize, argument: Argument) {
        if self.arguments.len() <= index {
            self.arguments.resize(index + 1, None);
        }
        self.history.note(index, &argument);
        self.arguments[index] = Some(argument);
    }

    /// A kernel with the current arguments: of `limited` if that is given, else of `own`'s program.
    pub fn prepare<'a>(
        &'a mut self,
        own: &'a Kernel,
        limited: Option<&Program>,
    ) -> Result<&'a Kernel> {
        let is_limited = limited.is_some();
        if !is_limited && self.history.allows(&self.arguments) {
            return Ok(own);
        }
        let fits = |it: &Spare| it.is_limited == is_limited && it.history.allows(&self.arguments);
        let at = match self.spares.iter().position(fits) {
            Some(at) => at,
            None => {
                let (name, program) = (own.info(CL_KERNEL_FUNCTION_NAME)?.text(), own.program()?);
                let kernel = limited.unwrap_or(&program).kernel(&name)?;
                self.spares.truncate(MOST_SPARES - 1);
                self.spares.insert(0, Spare { kernel, history: SvmHistory::default(), is_limited });
                0
            }
        };
        let spare = &mut self.spares[at];
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Some(argument) = argument {
                spare.history.note(index, argument);
                spare.kernel.set(index as u32, argument)?;
            }
        }
        Ok(&spare.kernel)
    }
}
