//! The `systemd` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::unit::{Properties, Scope, ScopedUnit, SystemUnit, full_name};
use crate::event::{Change, Verb};
use crate::host::{Command, Doubt, Effect, Mode, Observed, Probe};
use crate::modules::{Action, Decision, Module};

const RELOADED: &str = "reloaded";
const UNIT_FOLDERS: [&str; 3] =
    ["/etc/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"];

/// When a unit fails to start, the error has the last lines of its log.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Systemd {
    /// The unit. Without a suffix it is a service.
    #[serde(alias = "service", alias = "unit")]
    name: Option<String>,
    /// `started`, `stopped`, `restarted` or `reloaded`. The last two start a stopped unit.
    state: Option<State>,
    /// Whether it starts at boot.
    enabled: Option<bool>,
    /// Whether it is impossible to start.
    masked: Option<bool>,
    /// First makes systemd read its unit files again. This alone is no change.
    #[serde(alias = "daemon-reload")]
    daemon_reload: bool,
    /// First makes systemd execute itself again. This alone is no change.
    #[serde(alias = "daemon-reexec")]
    daemon_reexec: bool,
    /// `system`, `user` or `global`.
    scope: Scope,
    /// Replaces links that are in the way.
    force: bool,
    /// Does not wait until the unit has started or stopped.
    no_block: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Started,
    Stopped,
    Restarted,
    Reloaded,
}

impl Module for Systemd {
    const NAMES: &[&str] = &["ansible.builtin.systemd", "ansible.builtin.systemd_service"];
    const SUMMARY: &str = "Starts, stops, enables or masks a systemd unit.";
    const RESULTS: &[&str] = &["enabled", "name", "state", "status"];

    fn check(&self) -> Result<()> {
        let needs_name = self.state.is_some() || self.enabled.is_some() || self.masked.is_some();
        ensure!(
            needs_name || self.daemon_reload || self.daemon_reexec || self.name.is_some(),
            "one of `state`, `enabled`, `masked`, `daemon_reload` and `daemon_reexec` is required"
        );
        let name = self.name.as_deref().unwrap_or_default();
        ensure!(!needs_name || !name.is_empty(), "the parameter `name` is required");
        ensure!(!name.contains(['*', '?', '[', '\n']), "`name` is one unit, and not a pattern");
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        let probe = |unit| match self.scope {
            Scope::System => Probe::of(SystemUnit(unit)),
            scope => Probe::of(ScopedUnit(scope, unit)),
        };
        self.unit().map(probe).into_iter().collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let result = Decision::new().with("name", self.name.clone());
        let reloads = self.daemon_reload || self.daemon_reexec;
        match seen.output_of(RELOADED) {
            Some(output) => _ = output.check()?,
            None if reloads && seen.task.mode == Mode::Apply => {
                let verb = if self.daemon_reexec { "daemon-reexec" } else { "daemon-reload" };
                let reload = Action::run(None, self.scope.systemctl(verb));
                return Ok(result.then(match self.name {
                    Some(_) => reload.named(RELOADED),
                    None => reload,
                }));
            }
            None => {}
        }
        let Some(name) = self.unit() else { return Ok(result) };
        let unit = match self.scope {
            Scope::System => seen.get(&SystemUnit(name.clone()))?,
            scope => seen.get(&ScopedUnit(scope, name.clone()))?,
        };
        let mut result = Decision { actions: self.actions(seen, &name, &unit)?, ..result };
        if !(unit.is_missing() && seen.is_plan()) {
            result = result.with("status", unit.data());
        }
        if let Some(enabled) = self.enabled {
            result = result.with("enabled", enabled);
        }
        Ok(match self.state {
            Some(State::Stopped) => result.with("state", "stopped"),
            Some(_) => result.with("state", "started"),
            None => result,
        })
    }
}

impl Systemd {
    fn unit(&self) -> Option<String> {
        self.name.as_deref().filter(|name| !name.is_empty()).map(full_name)
    }

    fn actions(&self, seen: &Observed, name: &str, unit: &Properties) -> Result<Vec<Action>> {
        let mut next = unit.clone();
        if unit.is_missing() && (self.state.is_some() || self.enabled.is_some()) {
            // Playbooks look for these words in the result.
            ensure!(
                self.masked == Some(true) || may_be_installed(seen, name)?,
                "Could not find the requested service {}: host",
                self.name.as_deref().unwrap_or(name)
            );
            next.set("LoadState", "loaded");
        }
        let mut verbs = Vec::new();
        let is_masked = unit.get("LoadState") == "masked";
        if let Some(masked) = self.masked.filter(|masked| *masked != is_masked) {
            verbs.push(if masked { "mask" } else { "unmask" });
            next.set("LoadState", if masked { "masked" } else { "loaded" });
            next.set("UnitFileState", if masked { "masked" } else { "disabled" });
        }
        if let Some(enabled) = self.enabled {
            // A mask hides whether the unit is enabled.
            let was_hidden = is_masked && self.masked == Some(false);
            if was_hidden || self.must_switch(seen, unit, enabled)? {
                verbs.insert(
                    if was_hidden { 1 } else { 0 },
                    ["disable", "enable"][enabled as usize],
                );
                next.set("UnitFileState", if enabled { "enabled" } else { "disabled" });
            }
        }
        if let Some(verb) = self.transition(unit) {
            verbs.push(verb);
            next.set("ActiveState", if verb == "stop" { "inactive" } else { "active" });
        }
        // systemctl refuses to enable a unit by an alias.
        let id = Some(unit.get("Id")).filter(|id| !id.is_empty()).unwrap_or(name);
        let mut actions: Vec<_> = verbs.into_iter().map(|verb| self.action(verb, id)).collect();
        if let Some(last) = actions.last_mut() {
            last.effects.push(match self.scope {
                Scope::System => Effect::becomes(SystemUnit(name.into()), next),
                scope => Effect::becomes(ScopedUnit(scope, name.into()), next),
            });
        }
        Ok(actions)
    }

    fn must_switch(&self, seen: &Observed, unit: &Properties, enabled: bool) -> Result<bool> {
        Ok(match unit.get("UnitFileState") {
            "enabled" => !enabled,
            // A template, some of whose instances are enabled.
            "indirect" if unit.get("Id").contains("@.") => !enabled,
            "static" | "transient" => false,
            // Only this asks about a SysV script's links.
            "generated" => {
                let ask = Command::new(["systemctl", self.scope.option(), "is-enabled", "--"]);
                seen.query(&ask.arg(unit.get("Id")))?.succeeded() != enabled
            }
            _ => enabled,
        })
    }

    fn transition(&self, unit: &Properties) -> Option<&'static str> {
        match (self.state?, unit.is_running()) {
            (State::Stopped, true) => Some("stop"),
            (State::Stopped, false) => {
                (unit.get("ActiveState") == "deactivating").then_some("stop")
            }
            (_, false) => Some("start"),
            (State::Started, true) => None,
            (State::Restarted, true) => Some("restart"),
            (State::Reloaded, true) => Some("reload"),
        }
    }

    fn action(&self, verb: &str, unit: &str) -> Action {
        let runs = matches!(verb, "start" | "restart" | "reload");
        let kind = if matches!(verb, "restart" | "reload") { Verb::Run } else { Verb::Modify };
        let options = [self.no_block.then_some("--no-block"), self.force.then_some("--force")];
        let command = self.scope.systemctl(verb).args(options.into_iter().flatten());
        let change = Change::new(kind, format!("unit {unit}")).with_detail(verb);
        let mut action = Action::run(change, command.args(["--", unit]));
        // A daemon makes sockets and files that later tasks count on.
        action.effects.extend(runs.then(|| Effect::raises(Doubt::Slight)));
        action
    }
}

/// Whether an earlier task of a plan may bring the unit, in a package or as a file.
fn may_be_installed(seen: &Observed, unit: &str) -> Result<bool> {
    if !seen.is_plan() || seen.may_appear() {
        return Ok(seen.is_plan());
    }
    let template = unit.split_once('@').zip(unit.rsplit_once('.'));
    let template = template.map(|((name, _), (_, kind))| format!("{name}@.{kind}"));
    let files = itertools::iproduct!(UNIT_FOLDERS, [unit].into_iter().chain(template.as_deref()));
    let paths: Vec<_> = files.map(|(folder, file)| format!("{folder}/{file}")).collect();
    seen.need(paths.iter().map(Probe::stat))?;
    paths.iter().try_fold(false, |found, path| Ok(found || seen.stat(path)?.is_some()))
}
