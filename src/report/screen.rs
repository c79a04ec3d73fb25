//! The process's stdout and stderr, and the progress bar that shares the terminal with them.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::sync::Notify;

use super::{Printed, text};
use crate::event::Event;
use crate::sync::lock;

const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner:.cyan} {elapsed:>3.dim} {wide_msg}";
const BAR: &str = "{spinner:.cyan} {elapsed:>3.dim} [{bar:20.cyan}] {pos}/{len} {wide_msg}";

static HAS_BAR: LazyLock<bool> = LazyLock::new(|| !ProgressDrawTarget::stderr().is_hidden());
static PROGRESS: Mutex<Progress> = Mutex::new(Progress { bar: None, task: None, paused: false });
static STDOUT: Mutex<Stdout> = Mutex::new(Stdout::Open);
static STDOUT_CLOSED: Notify = Notify::const_new();
/// The terminal as it was before the question that is being asked.
static BEFORE_QUESTION: Mutex<Option<(File, Termios)>> = Mutex::new(None);

struct Progress {
    bar: Option<ProgressBar>,
    task: Option<String>,
    paused: bool,
}

enum Stdout {
    Open,
    Closed,
    Failed(io::Error),
}

pub fn write(printed: &Printed) {
    write_stdout(printed.stdout.as_bytes());
    write_stderr(&printed.stderr);
}

/// Never fails: a run that changes hosts must not stop halfway because nobody reads its output.
pub fn write_stdout(bytes: &[u8]) {
    if bytes.is_empty() || !matches!(*lock(&STDOUT), Stdout::Open) {
        return;
    }
    let written = above_bar(|| {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush())
    });
    written.unwrap_or_else(give_up_stdout);
}

pub fn write_stderr(text: &str) {
    if !text.is_empty() {
        // There is nowhere left to report a failure.
        let _ = above_bar(|| io::stderr().write_all(text.as_bytes()));
    }
}

pub fn give_up_stdout(error: io::Error) {
    *lock(&STDOUT) = match error.kind() {
        io::ErrorKind::BrokenPipe => Stdout::Closed,
        _ => Stdout::Failed(error),
    };
    STDOUT_CLOSED.notify_one();
}

/// Why output was lost, unless it was only that its reader went away.
pub fn take_stdout_error() -> Option<io::Error> {
    let mut stdout = lock(&STDOUT);
    match std::mem::replace(&mut *stdout, Stdout::Closed) {
        Stdout::Failed(error) => Some(error),
        other => {
            *stdout = other;
            None
        }
    }
}

/// Ends once stdout takes no more output.
pub async fn stdout_closed() {
    STDOUT_CLOSED.notified().await;
}

fn above_bar<T>(write: impl FnOnce() -> T) -> T {
    let bar = lock(&PROGRESS).bar.clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Moves the bar on. Returns whether there is a terminal to show one.
pub fn track_progress(event: &Event) -> bool {
    if !*HAS_BAR {
        return false;
    }
    let mut progress = lock(&PROGRESS);
    match event {
        Event::TaskStarted { name, hosts, .. } => {
            let name = text::one_line(name);
            progress.start(BAR, *hosts, name.clone());
            progress.task = Some(name);
        }
        Event::Result(result) if result.item.is_none() => {
            progress.bar.iter().for_each(|bar| bar.inc(1));
        }
        Event::Progress { message } => {
            let message = text::one_line(message);
            match (&progress.task, &progress.bar) {
                (Some(task), Some(bar)) => bar.set_message(format!("{task}: {message}")),
                _ => progress.start(SPINNER, 0, message),
            }
        }
        Event::TaskFinished => progress.task = None,
        Event::Recap(_) => progress.hide(),
        _ => {}
    }
    true
}

impl Progress {
    fn start(&mut self, template: &str, length: usize, message: String) {
        let bar = self.bar.get_or_insert_with(|| {
            let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
            bar.enable_steady_tick(TICK);
            bar
        });
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        bar.set_style(style.progress_chars("=> "));
        bar.set_length(length as u64);
        bar.set_message(message);
        bar.reset();
        if !self.paused && bar.is_hidden() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    fn hide(&mut self) {
        self.task = None;
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        let Some(shown) = self.bar.take() else { return };
        // A finished bar clears its line and never draws again, so a copy carries on.
        let target =
            if paused { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let copy = ProgressBar::with_draw_target(shown.length(), target)
            .with_style(shown.style())
            .with_message(shown.message())
            .with_position(shown.position());
        shown.finish_and_clear();
        copy.enable_steady_tick(TICK);
        self.bar = Some(copy);
    }
}

pub fn hide_progress() {
    lock(&PROGRESS).hide();
}

/// Keeps the bar off the terminal while `ask` runs. Other hosts' work goes on meanwhile.
pub fn for_question<T>(terminal: File, ask: impl FnOnce() -> T) -> T {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    lock(&PROGRESS).set_paused(true);
    *lock(&BEFORE_QUESTION) = tcgetattr(&terminal).ok().map(|modes| (terminal, modes));
    let answer = ask();
    *lock(&BEFORE_QUESTION) = None;
    lock(&PROGRESS).set_paused(false);
    answer
}

/// Turns echo back on if a password is being asked for. It waits for no output, so it is safe to
/// call on the way out of a process that is stuck.
pub fn restore_terminal() {
    if let Some((mut terminal, modes)) = lock(&BEFORE_QUESTION).take() {
        let _ = tcsetattr(&terminal, OptionalActions::Now, &modes);
        let _ = writeln!(terminal);
    }
}
