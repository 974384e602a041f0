//! The flags of `rur run` that turn layers on.

use crate::launch::Variable;

#[derive(clap::Args)]
pub struct Options {
    /// Names the program's mistakes; RUR_VALIDATION=fail makes them fail the run
    #[arg(long)]
    validate: bool,
}

impl Options {
    /// Layers that `RUR_LAYERS` names already stay on.
    pub fn variables(&self) -> Vec<Variable> {
        let mut variables = Vec::new();
        let flags = [(self.validate, "UR_LAYER_FULL_VALIDATION")];
        let added = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.into());
        let names = Vec::from_iter(std::env::var_os("RUR_LAYERS").into_iter().chain(added));
        variables.extend((!names.is_empty()).then(|| ("RUR_LAYERS", names.join(",".as_ref()))));
        variables
    }
}
