//! The step that runs the suites again without the USM pool.

use super::level_zero_clients::LUNAR_LAKE;
use super::{Run, Suite, conformance, level_zero_adapter, test};
use anyhow::Result;

pub fn switched_off(run: &mut Run) -> Result<()> {
    run.variables = crate::clients::kept_programs(run.workspace)?;
    run.variables.push(("RUR_USM_POOL", "off".into()));
    // The layers' step starts with the other adapter, so each finds programs that it has built.
    let suites: [Suite; 6] = [
        |run| LUNAR_LAKE.dpctl(run),
        |run| LUNAR_LAKE.dpnp(run),
        conformance::on_each_kind_of_memory,
        level_zero_adapter::conformance_once,
        test::dpctl,
        test::dpnp,
    ];
    suites.map(|suite| suite(run)).into_iter().collect()
}
