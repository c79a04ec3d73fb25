//! The `modprobe` module.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::lines::Lines;
use crate::event::{Change, Verb};
use crate::host::{Command, Doubt, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::{Presence, Write, WriteOptions, file_name, one_line, one_word};
use crate::modules::{Action, Decision, Module};

const AT_BOOT: &str = "/etc/modules-load.d";
const OPTIONS: &str = "/etc/modprobe.d";

/// A module that is built into the kernel counts as loaded.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modprobe {
    /// The kernel module.
    name: String,
    /// `present` or `absent`.
    #[serde(default)]
    state: Presence,
    /// Its parameters. A loaded module keeps those that it has.
    #[serde(default)]
    params: String,
    /// `present` loads it at boot with `params`, `absent` ends that, `disabled` leaves it as it is.
    #[serde(default)]
    persistent: Persistence,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Persistence {
    #[default]
    Disabled,
    Present,
    Absent,
}

/// To the kernel, a dash and an underscore in a module's name are the same.
pub fn canonical(name: &str) -> String {
    name.replace('-', "_")
}

/// Whether the kernel has the module of this canonical name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loaded(pub String);

impl Fact for Loaded {
    type Answer = bool;

    fn command(_keys: &[Self]) -> Command {
        Command::shell(r#"exec cat /proc/modules "/lib/modules/$(uname -r)/modules.builtin""#)
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<bool>> {
        let text = output.text();
        let first_words = text.lines().filter_map(|line| line.split(' ').next());
        let loaded: BTreeSet<_> =
            first_words.map(|word| canonical(file_name(word).trim_end_matches(".ko"))).collect();
        Ok(keys.iter().map(|key| loaded.contains(&key.0)).collect())
    }
}

impl Module for Modprobe {
    const NAMES: &[&str] = &["community.general.modprobe", "ansible.builtin.modprobe"];
    const SUMMARY: &str = "Loads or unloads a kernel module.";
    const RESULTS: &[&str] = &["name", "params", "state"];

    fn check(&self) -> Result<()> {
        one_word("name", &self.name)?;
        ensure!(!self.name.contains('/'), "`name` is a module's name, and not a path");
        one_line("params", [&self.params])?;
        self.parameters().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        let mut probes = vec![Probe::of(Loaded(canonical(&self.name)))];
        for folder in [AT_BOOT, OPTIONS].iter().filter(|_| self.persistent != Persistence::Disabled)
        {
            probes.push(Probe::query(self.mentions(folder)));
            probes.extend(Write::edit_probes(&self.own_file(folder)));
        }
        probes
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut actions = Vec::from_iter(self.loading(seen)?);
        if self.persistent != Persistence::Disabled {
            let is_kept = self.persistent == Persistence::Present;
            let parameters = self.params.split_whitespace().filter(|_| is_kept);
            let options = parameters.map(|one| format!("options {} {one}", self.name));
            let at_boot = is_kept.then(|| self.name.clone());
            actions.extend(self.persist(seen, AT_BOOT, at_boot.into_iter().collect())?);
            // Without `params`, the options that an admin has set are not this task's.
            if !is_kept || !self.params.trim().is_empty() {
                actions.extend(self.persist(seen, OPTIONS, options.collect())?);
            }
        }
        let result = Decision::of(actions).with("name", &self.name).with("params", &self.params);
        Ok(result.with("state", self.state.name()))
    }
}

impl Modprobe {
    fn parameters(&self) -> Result<Vec<String>> {
        shlex::split(&self.params).context("`params` has an unbalanced quote")
    }

    fn loading(&self, seen: &Observed) -> Result<Option<Action>> {
        let (fact, is_wanted) = (Loaded(canonical(&self.name)), self.state == Presence::Present);
        if seen.get(&fact)? == is_wanted {
            return Ok(None);
        }
        let (verb, command) = match is_wanted {
            true => {
                (Verb::Add, Command::new(["modprobe", "--", &self.name]).args(self.parameters()?))
            }
            false => (Verb::Remove, Command::new(["modprobe", "-r", "--", &self.name])),
        };
        let change = Change::new(verb, format!("kernel module {}", self.name));
        // It brings devices and settings of its own.
        let effects = vec![Effect::becomes(fact, is_wanted), Effect::raises(Doubt::Slight)];
        Ok(Some(Action { effects, ..Action::run(change, command) }))
    }

    fn own_file(&self, folder: &str) -> String {
        format!("{folder}/{}.conf", self.name)
    }

    pub(super) fn mentions(&self, folder: &str) -> Command {
        let name = canonical(&self.name).replace('_', "[-_]");
        Command::new(["grep", "-Rlsw", "--include=*.conf", "-e", &name, folder])
    }

    /// What a line of either folder says about this module, one item for each parameter.
    fn settings(&self, line: &str) -> Vec<String> {
        let is_own = |name: &str| canonical(name) == canonical(&self.name);
        match &line.split_whitespace().take_while(|word| !word.starts_with('#')).collect_vec()[..] {
            [name] if is_own(name) => vec![String::new()],
            ["options", name, rest @ ..] if is_own(name) => {
                rest.iter().map(|&one| one.into()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Unless the folder's files already say just this, comments out what they say and adds it.
    fn persist(&self, seen: &Observed, folder: &str, wanted: Vec<String>) -> Result<Vec<Action>> {
        let (own, others) = (self.own_file(folder), seen.query(&self.mentions(folder))?);
        let others = others.text();
        let paths = [&*own].into_iter().chain(others.lines()).unique();
        let mut files: Vec<_> = paths.map(|path| Lines::read(seen, path)).try_collect()?;
        let said: BTreeSet<_> = files
            .iter()
            .flat_map(|file| &file.lines)
            .flat_map(|line| self.settings(line))
            .collect();
        if said == wanted.iter().flat_map(|line| self.settings(line)).collect() {
            return Ok(Vec::new());
        }
        let lines = files.iter_mut().flat_map(|file| &mut file.lines);
        lines.filter(|line| !self.settings(line).is_empty()).for_each(|line| line.insert(0, '#'));
        files[0].lines.extend(wanted);
        files.iter().map(|file| file.save(seen, &WriteOptions::default())).flatten_ok().collect()
    }
}
