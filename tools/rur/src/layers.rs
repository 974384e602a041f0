//! The flags of `rur run` that turn layers on.

use crate::launch::Variable;
use crate::trace;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// Names the program's mistakes; RUR_VALIDATION=fail makes them fail the run
    #[arg(long)]
    validate: bool,
    /// Writes a timeline of host and device, for Perfetto and `rur report`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Options {
    /// Layers that `RUR_LAYERS` names already stay on.
    pub fn variables(&self) -> Vec<Variable> {
        let mut variables = Vec::from_iter(self.trace.as_deref().and_then(trace::variable));
        let flags = [
            (self.validate, "UR_LAYER_FULL_VALIDATION"),
            (!variables.is_empty(), "UR_LAYER_TRACING"),
        ];
        let added = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.into());
        let names = Vec::from_iter(std::env::var_os("RUR_LAYERS").into_iter().chain(added));
        variables.extend((!names.is_empty()).then(|| ("RUR_LAYERS", names.join(",".as_ref()))));
        variables
    }
}
