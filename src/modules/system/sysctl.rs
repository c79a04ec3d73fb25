//! The `sysctl` module.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::lines::Lines;
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{HostPath, Presence, Write, WriteOptions, one_line, one_word, yes};
use crate::modules::{Action, Decision, Module};
use crate::value::Value;

/// It sets the running value before it writes the file, so one that the kernel refuses is not kept.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sysctl {
    /// The setting, such as `vm.swappiness`.
    #[serde(alias = "key")]
    name: String,
    /// Its value. Yes and no are 1 and 0.
    #[serde(alias = "val")]
    value: Option<String>,
    /// `present`, or `absent` to take it out of the file.
    #[serde(default)]
    state: Presence,
    /// The file. By default `/etc/sysctl.conf`, which Debian 13 does not read at boot: name one in
    /// `/etc/sysctl.d` there.
    #[serde(default = "usual_file")]
    sysctl_file: HostPath,
    /// Applies the whole file after a change, or when the running value differs. On by default.
    #[serde(default = "yes")]
    reload: bool,
    /// Sets the running value, also without `reload`.
    #[serde(default)]
    sysctl_set: bool,
    /// Settings that the kernel does not have are no error.
    #[serde(default)]
    ignoreerrors: bool,
}

fn usual_file() -> HostPath {
    "/etc/sysctl.conf".into()
}

/// The running value of a setting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Running(pub String);

impl Running {
    /// In a dotted name, a slash stands for the dot in a name such as `ib0.8001`.
    fn path(&self) -> String {
        let is_dotted = self.0.chars().find(|c| matches!(c, '.' | '/')) == Some('.');
        let swapped = || self.0.split('.').map(|part| part.replace('/', ".")).join("/");
        format!("/proc/sys/{}", if is_dotted { swapped() } else { self.0.clone() })
    }
}

impl Fact for Running {
    type Answer = Option<String>;

    fn command(keys: &[Self]) -> Command {
        Command::new(["grep", "-sH", ""]).args(keys.iter().map(Self::path).unique())
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let text = output.text();
        let value = |key: &Self| {
            let label = format!("{}:", key.path());
            text.lines()
                .filter_map(|line| line.strip_prefix(&label))
                .map(spaced)
                .reduce(|a, b| a + " " + &b)
        };
        Ok(keys.iter().map(value).collect())
    }

    fn is_absent(answer: &Self::Answer) -> bool {
        answer.is_none()
    }
}

fn spaced(value: &str) -> String {
    value.split_whitespace().join(" ")
}

impl Module for Sysctl {
    const NAMES: &[&str] = &["ansible.posix.sysctl", "ansible.builtin.sysctl"];
    const SUMMARY: &str = "Sets a kernel parameter, now and at boot.";

    fn check(&self) -> Result<()> {
        one_word("name", self.name())?;
        ensure!(!self.name.contains('='), "`name` cannot contain `=`");
        let is_needed = self.state == Presence::Present;
        ensure!(!is_needed || !self.value().is_empty(), "the parameter `value` is required");
        one_line("value", [&self.value()])
    }

    fn probes(&self) -> Vec<Probe> {
        let running = Probe::of(Running(self.name().into()));
        [vec![running], Write::edit_probes(&self.sysctl_file.guess())].concat()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.sysctl_file.resolve(seen)?;
        let mut file = Lines::read(seen, &path)?;
        self.edit(&mut file.lines);
        let mut actions = Vec::from_iter(self.setting(seen)?);
        actions.extend(file.save(seen, &WriteOptions::default())?);
        if self.reload && !actions.is_empty() {
            actions.push(Action::run(None, self.sysctl().args(["-p", &path])));
        }
        Ok(Decision::of(actions))
    }
}

impl Sysctl {
    fn name(&self) -> &str {
        self.name.trim()
    }

    fn value(&self) -> String {
        let text = self.value.as_deref().unwrap_or_default().trim();
        Value::from(text).to_flag().map_or(text.into(), |flag| u8::from(flag).to_string())
    }

    fn sysctl(&self) -> Command {
        Command::new(["sysctl"]).args(self.ignoreerrors.then_some("-e"))
    }

    fn edit(&self, lines: &mut Vec<String>) {
        let value_in = |line: &String| {
            let (name, value) = line.split_once('=')?;
            (name.trim() == self.name()).then(|| spaced(value))
        };
        let is_present = self.state == Presence::Present;
        // The last line for a setting is the one that counts.
        if is_present && lines.iter().rev().find_map(value_in) == Some(spaced(&self.value())) {
            return;
        }
        let at = lines.iter().position(|line| value_in(line).is_some());
        lines.retain(|line| value_in(line).is_none());
        if is_present {
            lines.insert(at.unwrap_or(lines.len()), format!("{}={}", self.name(), self.value()));
        }
    }

    fn setting(&self, seen: &Observed) -> Result<Option<Action>> {
        if self.state == Presence::Absent || !(self.reload || self.sysctl_set) {
            return Ok(None);
        }
        let (fact, wanted) = (Running(self.name().into()), spaced(&self.value()));
        let detail = match seen.get(&fact)? {
            Some(running) if running == wanted => return Ok(None),
            None if self.ignoreerrors => return Ok(None),
            Some(running) => format!("{running} -> {wanted}"),
            None => wanted.clone(),
        };
        let change =
            Change::new(Verb::Modify, format!("sysctl {}", self.name())).with_detail(detail);
        let assignment = format!("{}={}", self.name(), self.value());
        let command = Command::script(include_str!("scripts/sysctl.sh"), [assignment]);
        Ok(Some(Action::run(change, command).with_effect(Effect::becomes(fact, Some(wanted)))))
    }
}
