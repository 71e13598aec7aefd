//! Ctrl-C and SIGTERM, turned into requests that the work can honour safely.

use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::output;
use crate::error::{Error, Result};
use crate::worker::Signals;

/// Cancels each stage in turn, one for each signal. One more ends the process; the next run then recovers.
fn in_stages(stages: Vec<(CancellationToken, &'static str)>) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::unfinished)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::unfinished)?;
    // If the terminal closes, nobody can send a second signal. Under `nohup`, SIGHUP stays ignored.
    if std::io::stderr().is_terminal() {
        let (mut hangup, stages) = (signal(SignalKind::hangup()).map_err(Error::unfinished)?, stages.clone());
        tokio::spawn(async move { hangup.recv().await.map(|()| stages.iter().for_each(|stage| stage.0.cancel())) });
    }
    tokio::spawn(async move {
        let mut stages = stages.into_iter();
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            let Some((stage, message)) = stages.next() else { std::process::exit(130) };
            output::remark(message);
            stage.cancel();
        }
    });
    Ok(())
}

/// For workers: the first signal lets running tasks finish, and the second aborts them.
pub fn listen() -> Result<Signals> {
    let signals = Signals::default();
    let drain = (signals.drain.clone(), "finishing what is running; interrupt again to roll it back instead");
    in_stages(vec![drain, (signals.abort.clone(), "rolling back")]).map(|()| signals)
}

/// For everything else that starts processes: the first signal stops it.
pub fn cancellation() -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    in_stages(vec![(cancel.clone(), "stopping")]).map(|()| cancel)
}
