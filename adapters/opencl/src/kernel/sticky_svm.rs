//! The remedy for [`Quirk::StickySvmArguments`](crate::quirks::Quirk::StickySvmArguments).
//!
//! A launch with a buffer or null where the kernel has had SVM runs on a substitute: another
//! instance of the same function, which has not.

use super::instance::pass_on;
use crate::driver::ExclusiveKernel;
use rur_adapter_common::arguments::{Given, Value};
use ur_api::Result;

/// Each serves every launch that has SVM at least where it has had it, so few are needed.
const MOST_SUBSTITUTES: usize = 8;

/// For each parameter, whether it has had SVM.
struct History(Vec<bool>);

fn is_svm(value: Option<Value>) -> bool {
    matches!(value, Some(Value::Pointer(1..)))
}

impl History {
    fn allows(&self, given: &Given) -> bool {
        self.0.iter().zip(0..).all(|(had, index)| !had || is_svm(given.latest(index)))
    }
}

pub struct StickySvm {
    /// That of the kernel which gets every argument, and which queries and native code see.
    history: History,
    indirect_pointers: Vec<usize>,
    substitutes: Vec<(ExclusiveKernel, History)>,
}

impl StickySvm {
    pub fn new(parameters: usize) -> Self {
        let history = History(vec![false; parameters]);
        Self { history, indirect_pointers: Vec::new(), substitutes: Vec::new() }
    }

    pub fn note_pointer(&mut self, index: u32) {
        self.history.0[index as usize] = true;
    }

    pub fn note_list(&mut self, list: &[usize]) {
        list.clone_into(&mut self.indirect_pointers);
    }

    /// A kernel that has the `given` arguments, if the original cannot run with them.
    pub fn substitute(
        &mut self,
        given: &Given,
        make: impl FnOnce() -> Result<ExclusiveKernel>,
    ) -> Result<Option<&ExclusiveKernel>> {
        let count = self.history.0.len();
        // A substitute would run with an earlier launch's value for an argument that is not known.
        let is_whole = || (0..count as u32).all(|index| given.latest(index).is_some());
        if self.history.allows(given) || !is_whole() {
            return Ok(None);
        }
        let (kernel, History(had)) = match self.substitutes.iter().position(|it| it.1.allows(given))
        {
            Some(position) => &mut self.substitutes[position],
            None => {
                let kernel = make()?;
                if self.substitutes.len() == MOST_SUBSTITUTES {
                    self.substitutes.remove(0);
                }
                self.substitutes.push_mut((kernel, History(vec![false; count])))
            }
        };
        for (had, index) in had.iter_mut().zip(0..) {
            let value = given.latest(index);
            *had |= is_svm(value);
            value.map_or(Ok(()), |value| pass_on(kernel, index, value))?;
        }
        if !self.indirect_pointers.is_empty() {
            kernel.set_indirect_pointers(&self.indirect_pointers)?;
        }
        Ok(Some(kernel))
    }
}
