//! The `firewalld` module.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Doubt, Effect, Observed, Output, Probe};
use crate::modules::{Action, Decision, Module};

/// The exit code of `firewall-cmd` without its daemon.
const NOT_RUNNING: i32 = 252;

/// A task sets one thing. While firewalld is stopped, only `permanent` settings can change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Firewalld {
    /// `enabled` or `disabled`. For a zone itself or its `target`, also `present` or `absent`.
    state: State,
    /// The zone. By default the default one.
    zone: Option<String>,
    /// Changes the stored configuration.
    #[serde(default)]
    permanent: bool,
    /// Changes the running firewall too. Without `permanent` it always does.
    #[serde(default)]
    immediate: bool,
    /// With `permanent`, leaves `immediate` out while firewalld is stopped.
    #[serde(default)]
    offline: bool,
    /// The seconds after which the running firewall drops the rule.
    #[serde(default)]
    timeout: u32,
    /// A service, such as `nfs`.
    service: Option<String>,
    /// Ports, such as `6817-6819/tcp`.
    port: Option<String>,
    /// An IP protocol.
    protocol: Option<String>,
    /// A rule in firewalld's rich language.
    rich_rule: Option<String>,
    /// A network whose traffic belongs to the zone.
    source: Option<String>,
    /// An interface to move to the zone.
    interface: Option<String>,
    /// An ICMP type to block.
    icmp_block: Option<String>,
    /// Whether the ICMP types are the allowed ones instead.
    icmp_block_inversion: Option<bool>,
    /// Whether the zone masquerades.
    masquerade: Option<bool>,
    /// Whether the zone forwards between its interfaces.
    forward: Option<bool>,
    /// One mapping of `port`, `proto`, `toport` and perhaps `toaddr`, in a list.
    port_forward: Option<Vec<Forward>>,
    /// What happens to other packets: `default`, `ACCEPT`, `DROP` or `%%REJECT%%`.
    target: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Enabled,
    Disabled,
    Present,
    Absent,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Forward {
    port: String,
    proto: String,
    toport: String,
    toaddr: Option<String>,
}

/// Something that `firewall-cmd` can query, add and remove.
struct Rule {
    kind: &'static str,
    value: Option<String>,
    is_wanted: bool,
}

impl Rule {
    fn option(&self, verb: &str) -> String {
        let value = self.value.as_ref().map(|value| format!("={value}"));
        format!("--{verb}-{}{}", self.kind, value.unwrap_or_default())
    }
}

impl Module for Firewalld {
    const NAMES: &[&str] = &["ansible.posix.firewalld", "ansible.builtin.firewalld"];
    const SUMMARY: &str = "Opens ports and services in firewalld, and manages its zones.";

    fn check(&self) -> Result<()> {
        let rules = self.rules().len();
        ensure!(rules + self.target.iter().count() <= 1, "a task can set only one thing");
        ensure!(self.permanent || !self.offline, "`offline` needs `permanent`");
        let has_protocol = self.port.as_ref().is_none_or(|port| port.contains('/'));
        ensure!(has_protocol, "`port` needs a protocol, as in 6817/tcp");
        if rules == 0 {
            ensure!(self.zone.is_some() || self.target.is_some(), "the task names nothing to set");
            ensure!(self.permanent && !self.immediate, "a zone or target can only be `permanent`");
        } else {
            let is_switch = matches!(self.state, State::Enabled | State::Disabled);
            ensure!(is_switch, "`present` and `absent` are for zones: use `enabled` or `disabled`");
        }
        Ok(())
    }

    // No `probes`: look-ahead asks again after every change, and each question starts Python.
    fn decide(&self, seen: &Observed) -> Result<Decision> {
        seen.need(self.stores().map(|store| Probe::query(self.question(store))))?;
        let mut actions = Vec::new();
        for store in self.stores() {
            let answer = seen.query(&self.question(store))?;
            let says_no = answer.code == 1 && answer.text().trim() == "no";
            if !answer.succeeded() && !says_no {
                // A pending package or task may bring firewalld, the zone or the service.
                seen.note_absence();
                match answer.code {
                    NOT_RUNNING if self.offline => continue,
                    NOT_RUNNING => {
                        bail!("firewalld is not running, so only `permanent` can be set")
                    }
                    _ => bail!(answer.complaint()),
                }
            }
            actions.extend(match (self.rules().pop(), &self.target) {
                (Some(rule), _) => self.set_rule(store, &rule, answer.succeeded()),
                (None, Some(target)) => self.set_target(target, answer.text().trim()),
                (None, None) => self.set_zone(&answer.text()),
            });
        }
        Ok(Decision::of(actions))
    }
}

impl Firewalld {
    fn is_on(&self) -> bool {
        matches!(self.state, State::Enabled | State::Present)
    }

    fn stores(&self) -> impl Iterator<Item = &'static str> {
        let running = (self.immediate || !self.permanent).then_some("running");
        running.into_iter().chain(self.permanent.then_some("permanent"))
    }

    fn rules(&self) -> Vec<Rule> {
        let is_on = self.is_on();
        let forwards =
            self.port_forward.iter().flatten().map(|Forward { port, proto, toport, toaddr }| {
                let address = toaddr.as_deref().unwrap_or_default();
                (
                    "forward-port",
                    Some(format!("port={port}:proto={proto}:toport={toport}:toaddr={address}")),
                )
            });
        let named = [
            ("service", &self.service),
            ("port", &self.port),
            ("protocol", &self.protocol),
            ("rich-rule", &self.rich_rule),
            ("source", &self.source),
            ("interface", &self.interface),
            ("icmp-block", &self.icmp_block),
        ];
        let named =
            named.into_iter().map(|(kind, value)| (kind, value.as_ref().map(|v| v.trim().into())));
        let named = named.chain(forwards).filter(|(_, value)| value.is_some());
        let switches = [
            ("icmp-block-inversion", self.icmp_block_inversion),
            ("masquerade", self.masquerade),
            ("forward", self.forward),
        ];
        let switches = switches
            .into_iter()
            .filter_map(|(kind, flag)| Some(Rule { kind, value: None, is_wanted: flag? == is_on }));
        named.map(|(kind, value)| Rule { kind, value, is_wanted: is_on }).chain(switches).collect()
    }

    fn in_zone(&self, store: &str, option: String) -> Command {
        firewall(store).args(self.zone.iter().map(|zone| format!("--zone={zone}"))).arg(option)
    }

    fn question(&self, store: &str) -> Command {
        match (self.rules().pop(), &self.target) {
            (Some(rule), _) => self.in_zone(store, rule.option("query")),
            (None, Some(_)) => self.in_zone(store, "--get-target".into()),
            (None, None) => firewall(store).arg("--get-zones"),
        }
    }

    fn action(&self, store: &str, change: Change, command: Command, answer: Output) -> Action {
        let zone = self.zone.iter().map(|zone| format!("zone {zone}"));
        let change = Change { details: zone.chain([store.into()]).collect(), ..change };
        Action::run(change, command)
            .with_effect(Effect::becomes(self.question(store), Arc::new(answer)))
    }

    fn set_rule(&self, store: &str, rule: &Rule, is_set: bool) -> Option<Action> {
        let (verb, option, answer) = match rule.is_wanted {
            is_wanted if is_wanted == is_set => return None,
            true if rule.kind == "interface" => (Verb::Add, "change", Output::new(0, "yes")),
            true => (Verb::Add, "add", Output::new(0, "yes")),
            false => (Verb::Remove, "remove", Output::new(1, "no")),
        };
        let expires = store == "running" && option == "add" && self.timeout > 0;
        let command = self.in_zone(store, rule.option(option));
        let command = command.args(expires.then(|| format!("--timeout={}", self.timeout)));
        let subject = ["firewall", rule.kind].into_iter().chain(rule.value.as_deref()).join(" ");
        Some(self.action(store, Change::new(verb, subject), command, answer))
    }

    fn set_target(&self, target: &str, old: &str) -> Option<Action> {
        let target = if self.is_on() { target } else { "default" };
        (target.trim_matches('%') != old.trim_matches('%')).then(|| {
            let change = Change::new(Verb::Modify, format!("firewall target {target}"));
            let command = self.in_zone("permanent", format!("--set-target={target}"));
            self.action("permanent", change, command, Output::new(0, target))
        })
    }

    fn set_zone(&self, zones: &str) -> Option<Action> {
        let zone = self.zone.as_deref()?;
        let (verb, option) = match (self.is_on(), zones.split_whitespace().contains(&zone)) {
            (true, false) => (Verb::Add, "new"),
            (false, true) => (Verb::Remove, "delete"),
            _ => return None,
        };
        let others = zones.split_whitespace().filter(|other| *other != zone);
        let zones = Output::new(0, others.chain(self.is_on().then_some(zone)).join(" "));
        let command = firewall("permanent").arg(format!("--{option}-zone={zone}"));
        let action = self.action("permanent", Change::new(verb, "firewall"), command, zones);
        // Questions about a zone fail until it is there.
        Some(action.with_effect(Effect::raises(Doubt::Slight)))
    }
}

pub fn firewall(store: &str) -> Command {
    Command::script(include_str!("scripts/firewall.sh"), [store])
}
