//! Ctrl-C and SIGTERM. The first asks for a clean stop, and the second ends the process.

use strandline_data::{Fault, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::output::{leave_at_once, note};

pub struct Signals(watch::Receiver<bool>);

impl Signals {
    pub fn listen() -> Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Fault::bug)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Fault::bug)?;
        let (sender, receiver) = watch::channel(false);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                if sender.send_replace(true) {
                    leave_at_once();
                }
                note("Stopping. Press Ctrl-C again to leave at once.");
            }
        });
        Ok(Self(receiver))
    }

    /// Returns once a stop has been asked for, also if that was earlier.
    pub async fn next(&mut self) {
        let _ = self.0.wait_for(|is_asked| *is_asked).await;
    }

    pub fn has_come(&self) -> bool {
        *self.0.borrow()
    }
}
