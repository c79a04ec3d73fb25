//! The git commit that an inventory comes from, and whether it is older than the last one applied.

use std::path::Path;
use std::process::Command;

use jiff::Timestamp;

use crate::cluster::state::{Checkout, Record};
use crate::diagnostic::Diagnostic;

/// `None` if git fails, which is its answer outside a repository and to "is this an ancestor?".
fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

impl Checkout {
    pub fn of(folder: &Path) -> Option<Self> {
        let head = git(folder, &["log", "-1", "--no-show-signature", "--format=%H %ct"])?;
        let (commit, seconds) = head.split_once(' ')?;
        let changes = git(folder, &["--no-optional-locks", "status", "--porcelain", "--", "."])?;
        Some(Self {
            commit: commit.into(),
            committed_at: Timestamp::from_second(seconds.parse().ok()?).ok()?,
            is_dirty: !changes.is_empty(),
        })
    }

    pub fn short(&self) -> &str {
        self.commit.get(..10).unwrap_or(&self.commit)
    }

    /// Refuses a checkout that would undo what someone else applied.
    pub fn check_is_current(&self, folder: &Path, record: &Record) -> Result<(), Diagnostic> {
        let Some((entry, last)) = record.last_from_git() else { return Ok(()) };
        let descends = |newer: &Self, older: &Self| {
            let question = ["merge-base", "--is-ancestor", "--", &older.commit, &newer.commit];
            git(folder, &question).is_some()
        };
        // After a rebase or a squash neither descends from the other, and only the dates can tell.
        if self.commit == last.commit
            || descends(self, last)
            || !(descends(last, self) || self.committed_at < last.committed_at)
        {
            return Ok(());
        }
        let message = format!(
            "this checkout ({}) is older than {}, which {} applied at {}",
            self.short(),
            last.short(),
            entry.by,
            entry.at.strftime("%F %R UTC"),
        );
        Err(Diagnostic::error(message).with_hint("pull first, or go back on purpose with --force"))
    }
}

/// `user@laptop`.
pub fn admin() -> String {
    let user = std::env::var("USER").or_else(|_| std::env::var("LOGNAME"));
    let user = user.unwrap_or_else(|_| match rustix::process::getuid() {
        uid if uid.is_root() => "root".into(),
        uid => format!("uid {}", uid.as_raw()),
    });
    format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy())
}
