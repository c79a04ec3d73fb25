//! The `timezone` module.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Fact, Observed, Output, Probe};
use crate::modules::common::one_word;
use crate::modules::{Action, Decision, Module};

const CLOCK_FILE: &str = "/etc/adjtime";

/// It uses `timedatectl`. Running daemons, cron among them, keep the old zone until they restart.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timezone {
    /// The zone, such as `Europe/Berlin`.
    name: Option<String>,
    /// What the hardware clock keeps: `UTC` or `local`.
    #[serde(alias = "rtc")]
    hwclock: Option<Clock>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
enum Clock {
    #[serde(rename = "UTC")]
    Utc,
    #[serde(rename = "local")]
    Local,
}

/// The zone that `/etc/localtime` names, as systemd reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Zone;

impl Fact for Zone {
    type Answer = String;

    fn command(_keys: &[Self]) -> Command {
        Command::shell("readlink /etc/localtime || [ -e /etc/localtime ] || echo zoneinfo/UTC")
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<String>> {
        let target = output.text();
        Ok(vec![target.trim().split_once("zoneinfo/").map_or("unnamed", |(_, zone)| zone).into()])
    }
}

impl Module for Timezone {
    const NAMES: &[&str] = &["community.general.timezone", "ansible.builtin.timezone"];
    const SUMMARY: &str = "Sets the time zone.";

    fn check(&self) -> Result<()> {
        ensure!(self.name.is_some() || self.hwclock.is_some(), "give `name` or `hwclock`");
        self.name.iter().try_for_each(|name| one_word("name", name))
    }

    fn probes(&self) -> Vec<Probe> {
        [Probe::of(Zone)]
            .into_iter()
            .chain(self.hwclock.map(|_| Probe::content(CLOCK_FILE)))
            .collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let mut actions = Vec::new();
        let old = seen.get(&Zone)?;
        if let Some(name) = self.name.as_ref().filter(|name| **name != old) {
            let change =
                Change::new(Verb::Modify, "time zone").with_detail(format!("{old} -> {name}"));
            let set = Action::run(change, Command::new(["timedatectl", "set-timezone", name]));
            actions.push(set.with_effect(Effect::becomes(Zone, name.clone())));
        }
        if let Some(clock) = self.hwclock {
            let settings = seen.content(CLOCK_FILE)?.unwrap_or_default();
            let is_local = String::from_utf8_lossy(&settings).lines().nth(2) == Some("LOCAL");
            if is_local != (clock == Clock::Local) {
                let (detail, flag) =
                    if is_local { ("local -> UTC", "no") } else { ("UTC -> local", "yes") };
                let change = Change::new(Verb::Modify, "hardware clock").with_detail(detail);
                actions.push(Action::run(
                    change,
                    Command::new(["timedatectl", "set-local-rtc", flag]),
                ));
            }
        }
        Ok(Decision::of(actions))
    }
}
