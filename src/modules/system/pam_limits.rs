//! The `pam_limits` module.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::lines::Lines;
use crate::host::{Observed, Probe};
use crate::modules::common::{Write, WriteOptions, one_line, one_word};
use crate::modules::{Decision, Module};

const ITEMS: &str = "as chroot core cpu data fsize locks maxlogins maxsyslogins memlock msgqueue \
                     nice nofile nonewprivs nproc priority rss rtprio rttime sigpending stack";

/// A limit applies from a user's next login.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PamLimits {
    /// A user, an `@group`, a range of numbers, or `*`.
    domain: String,
    /// `hard`, `soft`, or `-` for both.
    limit_type: String,
    /// Such as `memlock` or `nofile`.
    limit_item: String,
    /// A number, or `unlimited`.
    value: String,
    /// Keeps the file's value if that is lower.
    #[serde(default)]
    use_min: bool,
    /// Keeps the file's value if that is higher.
    #[serde(default)]
    use_max: bool,
    /// A comment at the end of the line.
    comment: Option<String>,
    /// The file. By default `/etc/security/limits.conf`.
    #[serde(default = "usual_file")]
    dest: String,
    /// Keeps a copy of the old file.
    #[serde(default)]
    backup: bool,
}

fn usual_file() -> String {
    "/etc/security/limits.conf".into()
}

impl Module for PamLimits {
    const NAMES: &[&str] = &["community.general.pam_limits", "ansible.builtin.pam_limits"];
    const SUMMARY: &str = "Sets a resource limit for logins.";
    const RESULTS: &[&str] = &["msg"];

    fn check(&self) -> Result<()> {
        let is_type = matches!(&*self.limit_type, "hard" | "soft" | "-");
        ensure!(is_type, "`limit_type` is `hard`, `soft` or `-`");
        let is_item = ITEMS.split(' ').contains(&&*self.limit_item);
        ensure!(is_item, "`limit_item` is one of {}", ITEMS.replace(' ', ", "));
        ensure!(!(self.use_min && self.use_max), "give `use_min` or `use_max`, not both");
        one_word("domain", &self.domain)?;
        one_line("comment", &self.comment)?;
        match &*self.limit_item {
            "chroot" => one_word("value", &self.value),
            _ => self.size(&self.value).map(drop).context("`value` is a number, or `unlimited`"),
        }
    }

    fn probes(&self) -> Vec<Probe> {
        Write::edit_probes(&self.dest)
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut file = Lines::read(seen, &self.dest)?;
        let mut entry = None;
        for line in &mut file.lines {
            let (limit, comment) = line.split_once('#').unwrap_or((line, ""));
            let Some((domain, kind, item, value)) = limit.split_whitespace().collect_tuple() else {
                continue;
            };
            if [domain, kind, item] == [&self.domain, &self.limit_type, &self.limit_item] {
                if !self.keeps(value) {
                    *line = self.line(comment);
                }
                entry = Some(line.clone());
            }
        }
        if entry.is_none() {
            file.lines.push(self.line(""));
        }
        let options = WriteOptions { backup: self.backup, ..WriteOptions::default() };
        let entry = entry.unwrap_or_else(|| self.line(""));
        Ok(Decision::of(file.save(seen, &options)?).with("msg", entry + "\n"))
    }
}

impl PamLimits {
    fn size(&self, value: &str) -> Option<i128> {
        let is_signed = matches!(&*self.limit_item, "nice" | "priority");
        match value {
            "unlimited" | "infinity" | "-1" if !is_signed => Some(i128::MAX),
            _ => value.parse().ok().filter(|number| is_signed || *number >= 0),
        }
    }

    fn keeps(&self, old: &str) -> bool {
        match self.size(old).zip(self.size(&self.value)) {
            Some((old, new)) if self.use_min => old <= new,
            Some((old, new)) if self.use_max => old >= new,
            _ => old == self.value,
        }
    }

    fn line(&self, old_comment: &str) -> String {
        let Self { domain, limit_type, limit_item, value, .. } = self;
        let comment =
            self.comment.as_deref().filter(|text| !text.is_empty()).unwrap_or(old_comment);
        let mark = if comment.is_empty() { "" } else { "\t#" };
        format!("{domain}\t{limit_type}\t{limit_item}\t{value}{mark}{comment}")
    }
}
