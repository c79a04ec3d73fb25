//! The `lineinfile` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::edit::{Document, Target, ended, inserted, without_ending};
use super::position::{Anchor, Position, find_line};
use crate::host::{Observed, Probe};
use crate::modules::common::Presence;
use crate::modules::{Decision, Module};
use crate::pattern::Pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineInFile {
    #[serde(alias = "value")]
    line: Option<String>,
    #[serde(alias = "regex")]
    regexp: Option<Pattern>,
    search_string: Option<String>,
    #[serde(default)]
    state: Presence,
    /// `line` refers to the groups of `regexp`, and is never added if that matches nothing.
    #[serde(default)]
    backrefs: bool,
    #[serde(default)]
    firstmatch: bool,
    #[serde(default)]
    create: bool,
    #[serde(rename = "..position")]
    position: Position,
    #[serde(rename = "..target")]
    target: Target,
}

impl Module for LineInFile {
    const NAMES: &[&str] = &["ansible.builtin.lineinfile"];
    const SUMMARY: &str = "Adds, replaces or removes a line of a text file.";
    const RESULTS: &[&str] = &["msg", "backup", "found"];
    const BACKUP_RESULT: &str = "backup";

    fn check(&self) -> Result<()> {
        ensure!(
            self.regexp.is_none() || self.search_string.is_none(),
            "give either `regexp` or `search_string`, not both"
        );
        match self.state {
            Presence::Present => {
                ensure!(self.line.is_some(), "`line` is required");
                ensure!(!self.backrefs || self.regexp.is_some(), "`backrefs` needs `regexp`");
            }
            Presence::Absent => ensure!(
                self.line.is_some() || self.has_search(),
                "`line`, `regexp` or `search_string` is required"
            ),
        }
        self.position.anchor()?;
        self.target.check()
    }

    fn probes(&self) -> Vec<Probe> {
        self.target.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let file = self.target.open(seen)?;
        let decision = match self.state {
            Presence::Absent if !file.exists => Decision::new().with("msg", "file not present"),
            Presence::Absent => self.remove(&file)?,
            Presence::Present if !file.exists && !self.create => file.missing(),
            Presence::Present => self.place(&file)?,
        };
        Ok(decision.with("backup", ""))
    }
}

impl LineInFile {
    fn line(&self) -> &str {
        self.line.as_deref().unwrap_or_default()
    }

    fn has_search(&self) -> bool {
        self.regexp.is_some() || self.search_string.is_some()
    }

    fn is_the_line(&self, line: &str) -> bool {
        without_ending(line) == self.line()
    }

    fn is_sought(&self, line: &str) -> Result<bool> {
        match (&self.regexp, &self.search_string) {
            (Some(regexp), _) => regexp.is_found_in(line),
            (_, Some(text)) => Ok(line.contains(text)),
            _ => Ok(self.is_the_line(line)),
        }
    }

    fn remove(&self, file: &Document) -> Result<Decision> {
        let (mut kept, mut found) = (String::new(), 0);
        for line in file.lines() {
            if self.is_sought(line)? { found += 1 } else { kept += line }
        }
        Ok(file.save(&kept, &format!("{found} line(s) removed"))?.with("found", found))
    }

    fn place(&self, file: &Document) -> Result<Decision> {
        let lines = file.lines();
        let replace = |index: usize, new: &str| {
            let text = lines[..index].concat() + &ended(new) + &lines[index + 1..].concat();
            file.save(&text, "line replaced")
        };
        if self.has_search()
            && let Some(index) = find_line(&lines, self.firstmatch, |line| self.is_sought(line))?
        {
            return replace(index, &self.expanded(lines[index])?);
        }
        let anchor = self.position.anchor()?;
        let index = anchor.index_in(&lines, self.firstmatch)?;
        // With `firstmatch`, the line counts as present only up to the place where it would go.
        let (before, next) = match (&anchor, index.filter(|_| self.firstmatch)) {
            (Anchor::Before(_), Some(index)) => (&lines[..=index], None),
            (Anchor::After(_), Some(index)) => (&lines[..index], lines.get(index)),
            _ => (&lines[..], None),
        };
        if let Some(index) = before.iter().rposition(|line| self.is_the_line(line)) {
            return replace(index, self.line());
        }
        if self.backrefs || next.is_some_and(|line| self.is_the_line(line)) {
            return file.keep();
        }
        let new = format!("{}\n", self.line());
        file.save(&inserted(&lines, index.unwrap_or(lines.len()), &new), "line added")
    }

    /// What replaces a line that was found.
    fn expanded(&self, old: &str) -> Result<String> {
        let regexp = self.regexp.as_ref().filter(|_| self.backrefs);
        let Some(found) = regexp.map(|it| it.find(old)).transpose()?.flatten() else {
            return Ok(self.line().to_owned());
        };
        let mut new = String::new();
        found.expand(self.line(), &mut new)?;
        Ok(new)
    }
}
