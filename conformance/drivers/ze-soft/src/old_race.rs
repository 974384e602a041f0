//! Intel's driver 22.43 now and then crashes if an immediate list is made beside a submission. A
//! driver of that age here reports each such overlap.

use std::sync::RwLock;
use std::time::Duration;

use crate::config::has_in_order_lists;
use crate::error::{Error, Result};

static ENGINES: RwLock<()> = RwLock::new(());

fn overlap() -> Error {
    violation!(
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        "one thread makes an immediate list while another makes one or submits work"
    )
}

pub fn submitting(submit: impl FnOnce()) -> Result {
    let shared = (!has_in_order_lists()).then(|| ENGINES.try_read().map_err(|_| overlap()));
    shared.transpose().map(|_held| submit())
}

pub fn make_immediate_list() -> Result {
    if !has_in_order_lists() {
        let _alone = ENGINES.try_write().map_err(|_| overlap())?;
        // Long enough for a thread that is submitting to run into it.
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}
