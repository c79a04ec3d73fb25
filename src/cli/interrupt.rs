//! Ends the process promptly on Ctrl-C or SIGTERM.

use std::time::Duration;
use std::{io, process, thread};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::{report, vault};

/// How long a command has to drop what it holds. One that is busy or asking cannot, and is cut off.
const GRACE: Duration = Duration::from_millis(500);

/// The exit code that a shell gives a program which this signal ended.
pub fn exit_code(signal: SignalKind) -> u8 {
    128 + signal.as_raw_value() as u8
}

/// Yields the exit code when a signal has come. It watches from a thread of its own, because all of
/// the command's may be blocked.
pub fn watch() -> io::Result<oneshot::Receiver<u8>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new().name("signals".into()).spawn(move || {
        let code = exit_code(runtime.block_on(async {
            tokio::select! {
                _ = interrupt.recv() => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
            }
        }));
        let _ = sender.send(code);
        while vault::has_open_draft() {
            thread::sleep(GRACE);
        }
        thread::sleep(GRACE);
        report::restore_terminal();
        process::exit(code.into());
    })?;
    Ok(receiver)
}
