//! Looks for a backend's platforms once.

use crate::lock;
use crate::sync::exit;
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::{Adapter, Discovery};
use ur_api::{Error, Ref, Result, ensure};

/// Keeps what a search has found. A failure is not kept, since the next attempt may work.
pub struct Search<A: Adapter> {
    found: OnceLock<Discovery<A>>,
    /// Some drivers fail when two threads start them at once.
    running: Mutex<()>,
}

impl<A: Adapter> Search<A> {
    #[expect(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self { found: OnceLock::new(), running: Mutex::new(()) }
    }

    /// `search` gives each platform, or the reason why it is left out.
    pub fn get_or_run(
        &self,
        search: impl FnOnce() -> Result<Vec<Result<Ref<A::Platform>>>>,
    ) -> Result<&Discovery<A>> {
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        let _running = lock(&self.running);
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        crate::cache::note_variables();
        let (mut platforms, mut broken) = (Vec::new(), Vec::new());
        for outcome in exit::starting_drivers(search)? {
            match outcome {
                Ok(platform) => platforms.push(platform),
                Err(cause) => broken.push(cause),
            }
        }
        let causes: Vec<_> = broken.iter().map(Error::message).collect();
        ensure!(!platforms.is_empty(), DEVICE_NOT_FOUND, "{}", causes.join("; "));
        Ok(self.found.get_or_init(|| Discovery { platforms, broken }))
    }
}
