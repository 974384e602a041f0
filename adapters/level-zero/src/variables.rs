//! The variables of Intel's adapter that applications tell their users to set.

use rur_adapter_common::library::level_zero_variable;
use std::sync::LazyLock;

/// Which queues may use a copy engine.
#[derive(Clone, Copy, PartialEq)]
pub enum CopyEngineUse {
    None,
    OutOfOrder,
    All,
}

/// A range of engines, as in `0:1`, leaves them on.
pub fn copy_engine_use() -> CopyEngineUse {
    match ["USE_COPY_ENGINE", "USE_COPY_ENGINE_FOR_IN_ORDER_QUEUE"].map(level_zero_variable) {
        [Some(0), _] => CopyEngineUse::None,
        [_, Some(0)] => CopyEngineUse::OutOfOrder,
        _ => CopyEngineUse::All,
    }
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
