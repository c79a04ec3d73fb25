//! The `ini_file` module.

use std::ops::Range;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::edit::{Document, without_ending};
use crate::host::{Observed, Probe};
use crate::modules::common::{HostPath, Presence, Write, WriteOptions, one_line, yes};
use crate::modules::{Decision, Module};

const BLANKS: [char; 2] = [' ', '\t'];
const COMMENT: [char; 2] = ['#', ';'];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IniFile {
    #[serde(alias = "dest")]
    path: HostPath,
    /// Without one, the option goes before the first section.
    #[serde(default)]
    section: String,
    #[serde(default)]
    option: String,
    value: Option<String>,
    values: Option<Vec<String>>,
    #[serde(default)]
    state: Presence,
    /// The option's other values are removed.
    #[serde(default = "yes")]
    exclusive: bool,
    #[serde(default)]
    no_extra_spaces: bool,
    #[serde(default)]
    ignore_spaces: bool,
    #[serde(default)]
    allow_no_value: bool,
    /// A line that is commented out counts as the option's.
    #[serde(default = "yes")]
    modify_inactive_option: bool,
    #[serde(default = "yes")]
    create: bool,
    /// A link is always followed, so that it stays one.
    #[serde(rename = "follow")]
    _follow: Option<bool>,
    #[serde(rename = "..write")]
    write: WriteOptions,
}

/// A line that sets the option.
struct Setting<'a> {
    is_active: bool,
    value: &'a str,
}

impl Module for IniFile {
    const NAMES: &[&str] = &["community.general.ini_file", "ansible.builtin.ini_file"];
    const SUMMARY: &str = "Sets or removes an option or a section of an INI file.";
    const RESULTS: &[&str] = &["msg", "path"];

    fn check(&self) -> Result<()> {
        ensure!(
            self.value.is_none() || self.values.is_none(),
            "give either `value` or `values`, not both"
        );
        ensure!(
            self.state == Presence::Absent || self.allow_no_value || !self.values().is_empty(),
            "`value` or `values` is required, unless `allow_no_value` is set"
        );
        one_line("section", [&self.section])?;
        one_line("option", [&self.option])?;
        let mut further = self.values().into_iter().flat_map(|value| value.lines().skip(1));
        ensure!(
            further.all(|line| line.starts_with(BLANKS)),
            "a value's further lines must be indented, or they would be settings of their own"
        );
        self.write.check()
    }

    fn probes(&self) -> Vec<Probe> {
        Write::edit_probes(&self.path.guess())
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let file = Document::open(seen, &self.path, &self.write)?;
        if !file.exists && !self.create {
            return Ok(file.missing());
        }
        // Ansible starts a new file with an empty line.
        let old = if file.text().is_empty() { "\n" } else { file.text() };
        let mut lines = old.split_terminator('\n').map(String::from).collect_vec();
        let message = match (self.state, self.find_section(&lines)) {
            (Presence::Present, Some(section)) => self.set(&mut lines, section),
            (Presence::Present, None) => {
                let header = format!("[{}]", self.section);
                let new = [header].into_iter().chain(self.assignments(&self.values(), true));
                lines.extend(new);
                if self.option.is_empty() {
                    "only section added"
                } else {
                    "section and option added"
                }
            }
            (Presence::Absent, Some(section)) => self.remove(&mut lines, section),
            (Presence::Absent, None) => "OK",
        };
        let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        let text = if text == "\n" && file.text().is_empty() { "" } else { &text };
        if text == file.text() {
            Ok(file.keep()?.with("msg", "OK"))
        } else {
            file.save(text, message)
        }
    }
}

impl IniFile {
    fn values(&self) -> Vec<&str> {
        let values = self.value.iter().chain(self.values.iter().flatten());
        values.map(|value| value.trim_end_matches(['\r', '\n'])).unique().collect()
    }

    /// The lines of the first section of that name, with its header.
    fn find_section(&self, lines: &[String]) -> Option<Range<usize>> {
        let is_header = |line: &String| {
            let name = line.strip_prefix('[').map(str::trim_start);
            let rest = name.and_then(|name| name.strip_prefix(self.section.trim()));
            rest.is_some_and(|rest| rest.trim_start().starts_with(']'))
        };
        let (start, body) = match self.section.is_empty() {
            true => (0, 0),
            false => lines.iter().position(is_header).map(|header| (header, header + 1))?,
        };
        let length = lines[body..].iter().take_while(|line| !line.starts_with('[')).count();
        Some(start..body + length)
    }

    fn setting<'a>(&self, line: &'a str) -> Option<Setting<'a>> {
        let text = without_ending(line).trim_start_matches(BLANKS);
        let read = |text: &'a str, is_active| {
            let rest = text.trim_start_matches(BLANKS).strip_prefix(&self.option)?;
            let value = match rest.trim_start_matches(BLANKS) {
                "" => "",
                rest => rest.strip_prefix('=')?.trim_start_matches(BLANKS),
            };
            Some(Setting { is_active, value })
        };
        read(text, true).or_else(|| read(text.strip_prefix(COMMENT)?, false))
    }

    fn assignment(&self, value: &str) -> String {
        let equals = if self.no_extra_spaces { "=" } else { " = " };
        format!("{}{equals}{value}", self.option)
    }

    /// The lines to add. `is_unset` says that no line has been given to the option yet.
    fn assignments(&self, values: &[&str], is_unset: bool) -> Vec<String> {
        match values {
            _ if self.option.is_empty() => Vec::new(),
            [] if self.allow_no_value && is_unset => vec![self.option.clone()],
            _ => values.iter().map(|value| self.assignment(value)).collect(),
        }
    }

    fn set(&self, lines: &mut Vec<String>, mut section: Range<usize>) -> &'static str {
        if self.option.is_empty() {
            return "OK";
        }
        let (mut missing, mut others, mut is_unset) = (self.values(), Vec::new(), true);
        for index in section.clone() {
            let setting = self.setting(&lines[index]);
            let Some(old) = setting.filter(|it| it.is_active || self.modify_inactive_option) else {
                continue;
            };
            let new = match missing.iter().position(|&value| value == old.value) {
                Some(found) => match missing.remove(found) {
                    "" if self.allow_no_value => self.option.clone(),
                    value => self.assignment(value),
                },
                None if self.allow_no_value && is_unset && missing.is_empty() => {
                    self.option.clone()
                }
                None => {
                    others.push(index);
                    continue;
                }
            };
            is_unset = false;
            let is_same_value = old.value.is_empty() || new != self.option;
            if !(self.ignore_spaces && old.is_active && is_same_value) {
                lines[index] = new;
            }
        }
        if self.exclusive && !self.allow_no_value {
            let surplus = others.split_off(missing.len().min(others.len()));
            for (&index, value) in others.iter().zip(missing.drain(..others.len())) {
                lines[index] = self.assignment(value);
            }
            section.end -= surplus.len();
            remove_lines(lines, &surplus);
        }
        let new = self.assignments(&missing, is_unset);
        let message = if new.is_empty() { "option changed" } else { "option added" };
        // Blank lines and comments at a section's end introduce the next one.
        let is_setting = |line: &String| {
            line.trim_start_matches(BLANKS).starts_with(|it| !COMMENT.contains(&it))
        };
        let last = lines[section.clone()].iter().rposition(is_setting);
        let end = section.start + last.map_or(0, |last| last + 1);
        lines.splice(end..end, new);
        message
    }

    fn remove(&self, lines: &mut Vec<String>, section: Range<usize>) -> &'static str {
        if self.option.is_empty() {
            lines.drain(section);
            return "section removed";
        }
        let values = self.values();
        let is_unwanted =
            |it: Setting| it.is_active && (self.exclusive || values.contains(&it.value));
        let unwanted =
            section.filter(|&index| self.setting(&lines[index]).is_some_and(is_unwanted));
        let unwanted = unwanted.collect_vec();
        remove_lines(lines, &unwanted);
        "option changed"
    }
}

fn remove_lines(lines: &mut Vec<String>, ascending: &[usize]) {
    let mut indices = 0..;
    lines.retain(|_| indices.next().is_some_and(|index| ascending.binary_search(&index).is_err()));
}
