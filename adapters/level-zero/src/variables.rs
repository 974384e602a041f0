//! The variables of Intel's adapter that applications tell their users to set.

use std::sync::LazyLock;

/// The variable's number, under its name of today or its older one.
fn number(name: &str) -> Option<u64> {
    let value = |prefix| std::env::var(format!("{prefix}{name}")).ok();
    value("UR_L0_").or_else(|| value("SYCL_PI_LEVEL_ZERO_"))?.trim().parse().ok()
}

/// Which queues may use a copy engine.
#[derive(Clone, Copy, PartialEq)]
pub enum CopyEngineUse {
    None,
    OutOfOrder,
    All,
}

/// A range of engines, as in `0:1`, leaves them on.
pub fn copy_engine_use() -> CopyEngineUse {
    match ["USE_COPY_ENGINE", "USE_COPY_ENGINE_FOR_IN_ORDER_QUEUE"].map(number) {
        [Some(0), _] => CopyEngineUse::None,
        [_, Some(0)] => CopyEngineUse::OutOfOrder,
        _ => CopyEngineUse::All,
    }
}

pub fn relaxes_allocation_limits() -> bool {
    number("ENABLE_RELAXED_ALLOCATION_LIMITS").is_some_and(|value| value != 0)
}

/// Whether the driver starts Sysman itself, with the core's handles.
pub fn enables_sysman() -> bool {
    std::env::var("ZES_ENABLE_SYSMAN").is_ok_and(|value| value.trim() == "1")
}

/// Whether device memory is resident on all peers, without their access being enabled.
pub fn is_always_resident_on_peers() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| {
        std::env::var("SYCL_UR_L0_RESTRICT_USM_RESIDENCY_TO_P2P").is_ok_and(|it| it.trim() == "0")
    });
    *IS_SET
}
