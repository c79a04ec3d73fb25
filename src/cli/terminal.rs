//! Puts the lower layers' questions to the user.

use anyhow::Result;
use itertools::Itertools;

use crate::engine;
use crate::report::prompt;
use crate::secret::Secret;
use crate::slurm::hostlist;
use crate::ssh::{self, OfferedKey};

pub fn confirm_keys(keys: &[OfferedKey]) -> bool {
    let width = keys.iter().map(|key| key.host.len()).max().unwrap_or(0);
    let list = (keys.iter().sorted_by(|a, b| hostlist::natural_order(&a.host, &b.host)))
        .map(|key| format!("  {:width$}  {} {}", key.host, key.algorithm, key.fingerprint))
        .join("\n");
    let question =
        format!("These host keys are not in known_hosts:\n{list}\nTrust and record them?");
    prompt::confirm(&question).unwrap_or(false)
}

pub struct Terminal;

impl ssh::Prompts for Terminal {
    fn secret(&self, question: &str) -> Result<Secret> {
        prompt::secret(question)
    }
}

impl engine::Questions for Terminal {
    fn line(&self, question: &str) -> Result<String> {
        prompt::line(question)
    }

    fn secret(&self, question: &str) -> Result<Secret> {
        prompt::secret(question)
    }
}
