//! Who waits for a result, and may break the wait off.

use std::time::Duration;

use crate::Result;
use crate::process::TURN;

/// The thread that pulls, as far as waiting concerns it.
pub trait Host {
    /// An error if the work should be broken off.
    fn poll(&self) -> Result<()>;

    /// Calls `ready`, which blocks for at most the time given, until it is true.
    fn wait(&self, ready: &(dyn Fn(Duration) -> bool + Sync)) -> Result<()> {
        while !ready(TURN) {
            self.poll()?;
        }
        Ok(())
    }
}

/// A host that never breaks off.
impl Host for () {
    fn poll(&self) -> Result<()> {
        Ok(())
    }
}
