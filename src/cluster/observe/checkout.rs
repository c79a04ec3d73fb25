//! Who runs a command, and whether their inventory is older than the last one applied.

use std::path::Path;

use crate::cluster::state::{Checkout, Record};
use crate::diagnostic::Diagnostic;

impl Checkout {
    /// Refuses a checkout that would undo what someone else applied.
    pub(in crate::cluster) fn check_is_current(
        &self,
        folder: &Path,
        record: &Record,
    ) -> Result<(), Diagnostic> {
        let Some((entry, last)) = record.last_from_git() else { return Ok(()) };
        if !self.is_older_than(last, folder) {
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
