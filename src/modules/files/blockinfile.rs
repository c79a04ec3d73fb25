//! The `blockinfile` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::edit::{Target, ended, inserted, without_ending};
use super::position::{Anchor, Position};
use crate::host::{Observed, Probe};
use crate::modules::common::Presence;
use crate::modules::{Decision, Module};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockInFile {
    /// An empty one is removed, with its markers.
    #[serde(default, alias = "content")]
    block: String,
    #[serde(default)]
    state: Presence,
    marker: Option<String>,
    marker_begin: Option<String>,
    marker_end: Option<String>,
    #[serde(default)]
    prepend_newline: bool,
    #[serde(default)]
    append_newline: bool,
    #[serde(default)]
    create: bool,
    #[serde(rename = "..position")]
    position: Position,
    #[serde(rename = "..target")]
    target: Target,
}

impl Module for BlockInFile {
    const NAMES: &[&str] = &["ansible.builtin.blockinfile"];
    const SUMMARY: &str = "Keeps a block of text between two marker lines.";
    const RESULTS: &[&str] = &["msg"];

    fn check(&self) -> Result<()> {
        ensure!(
            self.markers().iter().all(|marker| !marker.contains('\n')),
            "a marker must be one line, or the block would be added again on every run"
        );
        self.position.anchor()?;
        self.target.check()
    }

    fn probes(&self) -> Vec<Probe> {
        self.target.probes()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let file = self.target.open(seen)?;
        if !file.exists && !self.create {
            return Ok(file.missing());
        }
        if !file.exists && self.state == Presence::Absent {
            return Ok(Decision::new().with("msg", format!("File {} not present", file.path)));
        }
        let mut lines = file.lines();
        let markers = self.markers();
        let last = |marker| lines.iter().rposition(|line| without_ending(line) == marker);
        let index = match (last(&markers[0]), last(&markers[1])) {
            (Some(begin), Some(end)) => {
                lines.drain(begin.min(end)..=begin.max(end));
                begin.min(end)
            }
            _ => self.new_place(&lines)?,
        };
        let is_present = self.state == Presence::Present;
        let has_block = is_present && !self.block.is_empty();
        let gap = |is_wanted: bool, neighbour: Option<&&str>| {
            let is_text = neighbour.is_some_and(|line| !without_ending(line).is_empty());
            if is_wanted && is_present && is_text { "\n" } else { "" }
        };
        let mut new = gap(self.prepend_newline, lines[..index].last()).to_owned();
        if has_block {
            new += &format!("{}\n{}{}\n", markers[0], ended(&self.block), markers[1]);
        }
        new += gap(self.append_newline, lines.get(index));
        let message = match (file.exists, has_block) {
            (false, _) => "File created",
            (true, true) => "Block inserted",
            (true, false) => "Block removed",
        };
        file.save(&inserted(&lines, index, &new), message)
    }
}

impl BlockInFile {
    fn markers(&self) -> [String; 2] {
        let marker = self.marker.as_deref().unwrap_or("# {mark} ANSIBLE MANAGED BLOCK");
        [(&self.marker_begin, "BEGIN"), (&self.marker_end, "END")]
            .map(|(mark, default)| marker.replace("{mark}", mark.as_deref().unwrap_or(default)))
    }

    /// A pattern with `(?m)` is sought in the whole text, and its first match counts.
    fn new_place(&self, lines: &[&str]) -> Result<usize> {
        let text = lines.concat();
        let line_at = |offset: usize| text[..offset].matches('\n').count();
        let index = match self.position.anchor()? {
            Anchor::After(pattern) if self.position.is_multiline() => {
                pattern.find(&text)?.map(|found| line_at(found.range().end) + 1)
            }
            Anchor::Before(pattern) if self.position.is_multiline() => {
                pattern.find(&text)?.map(|found| line_at(found.range().start))
            }
            anchor => anchor.index_in(lines, false)?,
        };
        Ok(index.map_or(lines.len(), |index| index.min(lines.len())))
    }
}
