//! The flags of `rur run` that turn layers on.

use crate::launch::Changes;
use crate::trace;
use std::ffi::OsString;
use std::path::PathBuf;

const UR_LAYERS: &str = "UR_ENABLE_LAYERS";

#[derive(clap::Args, Default)]
pub struct Options {
    /// Names the program's mistakes; RUR_VALIDATION=fail makes them fail the run
    #[arg(long)]
    validate: bool,
    /// Writes a timeline of host and device, for Perfetto and `rur report`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Options {
    /// Whether the user expects something of rur's layers.
    pub fn are_any(&self) -> bool {
        self.validate
            || self.trace.is_some()
            || rur::core::has_own_layers()
            || !take_from_ur(&mut Changes::default()).is_empty()
    }

    /// Layers that `RUR_LAYERS` names already stay on.
    pub fn apply(&self, changes: &mut Changes) -> anyhow::Result<()> {
        let trace = self.trace.as_deref().map_or(Ok(None), trace::variable)?;
        let flags =
            [(self.validate, "UR_LAYER_FULL_VALIDATION"), (trace.is_some(), "UR_LAYER_TRACING")];
        changes.set.extend(trace);
        let mut added = take_from_ur(changes);
        added.extend(flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1));
        if !added.is_empty() {
            let kept = std::env::var_os("RUR_LAYERS").into_iter();
            let names = Vec::from_iter(kept.chain(added.into_iter().map(OsString::from)));
            changes.set.push(("RUR_LAYERS", names.join(",".as_ref())));
        }
        Ok(())
    }
}

/// Takes rur's layers out of UR's variable, where they would also start Intel's in a libsycl that
/// has the loader built in. Other names stay. So does tracing, which is for XPTI's tools, unless
/// both loaders would log each call.
fn take_from_ur(changes: &mut Changes) -> Vec<&'static str> {
    let value = std::env::var_os(UR_LAYERS).unwrap_or_default();
    let value = value.to_string_lossy();
    let has_log = std::env::var_os("UR_LOG_TRACING").is_some_and(|it| !it.is_empty());
    let (mut taken, mut left) = (Vec::new(), Vec::new());
    for name in value.split([',', ';']).filter(|name| !name.trim().is_empty()) {
        match rur_layers::find(name) {
            Ok(layer) if layer != "UR_LAYER_TRACING" || has_log => taken.push(layer),
            _ => left.push(name),
        }
    }
    match (taken.is_empty(), left.is_empty()) {
        (true, _) => {}
        (false, true) => changes.unset.push(UR_LAYERS),
        (false, false) => changes.set.push((UR_LAYERS, left.join(",").into())),
    }
    taken
}
