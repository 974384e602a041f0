//! Finds what a kernel reaches, in an order where each definition comes before its uses.

use crate::error::{Result, unsupported};
use crate::ir::{Function, Id, Kind, Module};
use rustc_hash::FxHashMap;

/// A depth-first search without recursion, which visits each definition once over all its calls.
#[derive(Default)]
pub struct Walk {
    /// Whether the visit has ended.
    visited: FxHashMap<Id, bool>,
}

impl Walk {
    /// The functions, variables and constants that `root` needs and no earlier call has given.
    pub fn reach(&mut self, module: &Module, root: Id) -> Result<Vec<Id>> {
        self.post_order(vec![root], |id| match &module.values.get(&id)?.kind {
            Kind::Function => module.functions.get(&id).map(operands),
            Kind::Variable { initializer } => Some(initializer.iter().copied().collect()),
            Kind::Constant(instruction) => Some(instruction.values.to_vec()),
            _ => None,
        })
    }

    pub fn has_reached(&self, id: Id) -> bool {
        self.visited.contains_key(&id)
    }

    /// `uses` gives `None` for an id that is not to be listed.
    fn post_order(
        &mut self,
        roots: Vec<Id>,
        uses: impl Fn(Id) -> Option<Vec<Id>>,
    ) -> Result<Vec<Id>> {
        let mut order = Vec::new();
        let mut path = vec![(None, roots.into_iter())];
        while let Some((user, rest)) = path.last_mut() {
            let Some(next) = rest.next() else {
                self.visited.extend(user.map(|id| (id, true)));
                order.extend(*user);
                path.pop();
                continue;
            };
            match self.visited.get(&next) {
                Some(true) => {}
                Some(false) => {
                    return Err(unsupported("recursion in OpFunctionCall or in an initializer"));
                }
                None => {
                    if let Some(used) = uses(next) {
                        self.visited.insert(next, false);
                        path.push((Some(next), used.into_iter()));
                    }
                }
            }
        }
        Ok(order)
    }
}

/// The constants that a function must compute at its start, and the variables that it names.
pub fn constants_of(module: &Module, function: &Function) -> Result<Vec<Id>> {
    Walk::default().post_order(operands(function), |id| match &module.values.get(&id)?.kind {
        Kind::Variable { .. } => Some(Vec::new()),
        Kind::Constant(instruction) => Some(instruction.values.to_vec()),
        _ => None,
    })
}

fn operands(function: &Function) -> Vec<Id> {
    function.instructions().flat_map(|instruction| &instruction.values).copied().collect()
}
