//! The git commit that a folder has checked out.

use std::path::Path;
use std::process::Command;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub commit: String,
    pub committed_at: Timestamp,
    /// Whether it had changes that were not committed.
    pub is_dirty: bool,
}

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

    pub fn is_older_than(&self, other: &Self, folder: &Path) -> bool {
        let descends = |newer: &Self, older: &Self| {
            let question = ["merge-base", "--is-ancestor", "--", &older.commit, &newer.commit];
            git(folder, &question).is_some()
        };
        // After a rebase or a squash neither descends from the other, and only the dates can tell.
        self.commit != other.commit
            && !descends(self, other)
            && (descends(other, self) || self.committed_at < other.committed_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(folder: &Path, year: u32, arguments: &[&str]) -> Checkout {
        let mut git = Command::new("git");
        git.current_dir(folder).args([
            "-c",
            "user.name=admin",
            "-c",
            "user.email=admin@example.org",
        ]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_COMMITTER_DATE", format!("{year}-01-01T00:00:00Z"));
        assert!(git.args(arguments).output().unwrap().status.success());
        let unborn = Checkout {
            commit: String::new(),
            committed_at: Timestamp::UNIX_EPOCH,
            is_dirty: false,
        };
        Checkout::of(folder).unwrap_or(unborn)
    }

    #[test]
    fn commits_are_compared_by_ancestry_and_else_by_date() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        git(folder, 2020, &["init"]);
        let commit = |year| git(folder, year, &["commit", "--allow-empty", "-m", "change"]);
        // The second was made on a laptop whose clock is behind.
        let (first, second) = (commit(2022), commit(2021));
        let unfetched = |like: &Checkout| Checkout { commit: "f".repeat(40), ..like.clone() };
        assert!(!first.is_older_than(&first, folder) && !second.is_older_than(&first, folder));
        assert!(!first.is_older_than(&unfetched(&second), folder));
        assert!(
            second.is_older_than(&unfetched(&first), folder)
                && first.is_older_than(&second, folder)
        );
        std::fs::write(folder.join("hosts"), "").unwrap();
        assert!(!second.is_dirty && Checkout::of(folder).unwrap().is_dirty);
    }
}
