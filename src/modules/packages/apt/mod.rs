//! The `apt` module.
//!
//! dpkg's status alone says when there is nothing to do. In every other case apt-get runs once,
//! for real or as a simulation, and the changes are read from its output.

mod job;
pub(super) mod lists;
mod output;
#[cfg(test)]
mod tests;
mod wanted;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use self::job::Job;
use self::lists::ListTimes;
use self::wanted::Wanted;
use super::dpkg::{Deb, Debs};
use super::transaction::Move;
use super::{PackageState, is_url};
use crate::event::{Change, Verb};
use crate::host::{Command, Effect, Mode, Observed, Output, Probe};
use crate::modules::common::{HostPath, output_data};
use crate::modules::{Action, Decision, Forecast, Module};

pub const DEFAULT_LOCK_TIMEOUT: u32 = 60;

/// Installs, upgrades and removes Debian packages, in one transaction. A run of dpkg that was
/// interrupted is finished first.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Apt {
    /// Packages, as `NAME`, `NAME=VERSION` or `NAME>=VERSION`. Names and versions take wildcards.
    #[serde(alias = "package", alias = "pkg")]
    name: Vec<String>,
    /// `present` (the default), `latest`, `absent`, `build-dep` or `fixed`.
    state: PackageState,
    /// The path on the host, or the URL, of a package file to install.
    deb: Option<HostPath>,
    /// Upgrades every package: `yes` or `safe`, or `dist` or `full`, which may also remove some.
    upgrade: Upgrade,
    /// Updates apt's lists first.
    #[serde(alias = "update-cache")]
    update_cache: Option<bool>,
    /// Updates the lists only if they are older than this many seconds.
    cache_valid_time: u32,
    /// Updates the lists only if there is a package to install. Ansible does not have this.
    update_cache_to_install: bool,
    /// Attempts at the update. The default is 5.
    update_cache_retries: Option<u32>,
    /// The most seconds between two attempts. The default is 12.
    update_cache_retry_max_delay: Option<u32>,
    /// Whether recommended packages are installed. The default is the host's setting.
    #[serde(alias = "install-recommends")]
    install_recommends: Option<bool>,
    /// The release to take packages from, as with `apt-get -t`.
    #[serde(alias = "default-release")]
    default_release: Option<String>,
    /// A removal takes the configuration files too.
    purge: bool,
    /// Removes dependencies that nothing needs any more.
    autoremove: bool,
    /// Deletes the downloaded packages that are no longer on offer.
    autoclean: bool,
    /// Deletes all downloaded packages.
    clean: bool,
    /// Leaves out packages that are not installed.
    only_upgrade: bool,
    /// Fails rather than remove a package.
    fail_on_autoremove: bool,
    /// Lets an older version replace the installed one.
    #[serde(alias = "allow-downgrade", alias = "allow_downgrades", alias = "allow-downgrades")]
    allow_downgrade: bool,
    /// Lets a held package change.
    allow_change_held_packages: bool,
    /// Installs packages without a valid signature.
    #[serde(alias = "allow-unauthenticated")]
    allow_unauthenticated: bool,
    /// All three of the above.
    force: bool,
    /// dpkg's options, without their dashes. The default is `force-confdef,force-confold`.
    dpkg_options: Option<Vec<String>>,
    /// What policy-rc.d answers during this task: with 101, packages start no daemon.
    policy_rc_d: Option<u8>,
    /// Seconds to wait for apt's and dpkg's locks. The default is 60.
    lock_timeout: Option<u32>,
    /// Has no effect: apt-get is always used.
    #[serde(rename = "force_apt_get")]
    _force_apt_get: bool,
    /// Has no effect: no Python is needed.
    #[serde(rename = "auto_install_module_deps")]
    _auto_install_module_deps: bool,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Upgrade {
    #[default]
    No,
    #[serde(alias = "yes")]
    Safe,
    #[serde(alias = "full")]
    Dist,
}

impl Module for Apt {
    const NAMES: &[&str] = &["ansible.builtin.apt"];
    const SUMMARY: &str = "Installs, upgrades and removes Debian packages.";
    const RESULTS: &[&str] =
        &["cache_updated", "cache_update_time", "stdout", "stdout_lines", "stderr", "stderr_lines"];

    fn check(&self) -> Result<()> {
        let given = [!self.name.is_empty(), self.deb.is_some(), self.upgrade != Upgrade::No];
        ensure!(
            given.into_iter().filter(|&given| given).count() <= 1,
            "only one of `name`, `deb` and `upgrade` can be given"
        );
        ensure!(
            self.deb.is_none() || self.state == PackageState::Present,
            "`deb` only supports `state: present`"
        );
        for option in self.dpkg_options() {
            let is_word = option.chars().all(|c| c.is_alphanumeric() || "-=_./".contains(c));
            ensure!(is_word, "`{option}` is not an option of dpkg");
        }
        let is_upgrade = self.state == PackageState::Latest && self.name.len() > 1;
        ensure!(
            !(is_upgrade && self.name.iter().any(|name| name == "*")),
            "`*` upgrades every package, so it cannot be given with others"
        );
        self.wanted().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        let wanted = self.wanted().unwrap_or_default();
        let debs = wanted.iter().map(|wanted| Probe::of(wanted.fact()));
        let lists = (self.cache_valid_time > 0).then(|| Probe::of(ListTimes));
        let file = self.deb.iter().filter(|deb| !is_url(deb.as_written())).map(HostPath::guess);
        let file = file.flat_map(|path| [Probe::query(job::fields_of(&path)), Probe::stat(path)]);
        debs.chain(lists).chain(file).chain([Probe::query(unfinished())]).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(output) = seen.output_of("apt-get") {
            return Ok(self.report(output));
        }
        let mut decision = Decision::new().with("cache_updated", false);
        let only_updates = self.name.is_empty() && Job::only_updates(self);
        let lists = only_updates.then(|| Change::new(Verb::Modify, "apt's lists of packages"));
        if let Some(output) = seen.output_of("update") {
            ensure!(output.succeeded(), "Failed to update apt cache: {}", output.complaint());
            let text = output.text();
            let is_updated = !text.lines().all_equal();
            let time =
                text.lines().last().and_then(|time| time.split(' ').next()?.parse::<i64>().ok());
            decision = decision.with("cache_updated", is_updated).with("cache_update_time", time);
            decision.actions.extend(lists.filter(|_| is_updated).map(Action::mention));
        } else if self.is_update_due(seen)? {
            let update = lists::update(
                self.lock_timeout.unwrap_or(DEFAULT_LOCK_TIMEOUT),
                self.update_cache_retries.unwrap_or(5),
                self.update_cache_retry_max_delay.unwrap_or(12),
            );
            if seen.task.mode == Mode::Apply {
                return Ok(Decision::of([Action::run(None, update).named("update")]));
            }
            decision = decision.with("cache_updated", true);
            if only_updates {
                return Ok(decision.then(Action::run(lists, update).with_effect(lists::outdated())));
            }
        } else if self.cache_valid_time > 0 {
            decision = decision.with("cache_update_time", seen.get(&ListTimes)?.updated);
        }

        let job = Job::of(self, seen)?;
        if self.clean {
            let change = Change::new(Verb::Remove, "apt's downloaded packages");
            decision.actions.push(Action::run(change, self.locked().args(["apt-get", "clean"])));
        }
        if seen.task.mode == Mode::Apply {
            decision.actions.extend(self.carry_out(&job, seen)?);
            return Ok(decision);
        }
        self.foresee(&job, decision, seen)
    }
}

impl Apt {
    /// Whether it is given work that dnf has no word for.
    pub fn is_only_for_apt(&self) -> bool {
        self.deb.is_some() || self.upgrade != Upgrade::No || self.clean || self.autoclean
    }

    fn wanted(&self) -> Result<Vec<Wanted>> {
        // Alone, a star is only the word for a full upgrade. It installs and removes nothing.
        self.name.iter().filter(|name| name.trim() != "*").map(|name| Wanted::parse(name)).collect()
    }

    fn dpkg_options(&self) -> Vec<String> {
        let Some(given) = &self.dpkg_options else { return default_dpkg_options() };
        given.iter().map(|option| format!("--{}", option.trim().trim_start_matches('-'))).collect()
    }

    fn locked(&self) -> Command {
        let timeout = self.lock_timeout.unwrap_or(DEFAULT_LOCK_TIMEOUT);
        locked(timeout, self.policy_rc_d, &self.dpkg_options())
    }

    fn is_update_due(&self, seen: &Observed) -> Result<bool> {
        for wanted in self.wanted()?.iter().filter(|_| self.update_cache_to_install) {
            if !seen
                .get(&wanted.fact())?
                .iter()
                .any(|deb| deb.is_installed() && wanted.accepts(deb))
            {
                return Ok(true);
            }
        }
        if self.cache_valid_time == 0 {
            return Ok(self.update_cache == Some(true));
        }
        let times = seen.get(&ListTimes)?;
        Ok(times.now - times.updated > self.cache_valid_time.into())
    }

    fn carry_out(&self, job: &Job, seen: &Observed) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        if !job.automatic.is_empty() {
            let mark = self.locked().args(["apt-mark", "manual"]).args(&job.automatic);
            actions.push(Action::run(None, mark));
        }
        if !job.arguments.is_empty() {
            let command = self.locked().args(job.command_line(self));
            let command = command.env("SF_DEB", job.deb.clone().unwrap_or_default());
            actions.push(Action::run(None, command).named("apt-get"));
        } else if seen.query(&unfinished())?.succeeded() {
            actions.push(Action::run(None, self.locked()).named("apt-get"));
        }
        Ok(actions)
    }

    fn report(&self, output: &Output) -> Decision {
        let text = output.text();
        let mut changes: Vec<_> = output::moves(&text).iter().map(Move::change).collect();
        changes.extend(deleted_downloads(&text));
        let mut data = output_data(output, false);
        if output.succeeded() {
            data.shift_remove("rc");
        }
        let decision = Decision::of(changes.into_iter().map(Action::mention)).with_data(data);
        if output.succeeded() { decision } else { decision.failing(complaint(output)) }
    }

    fn foresee(&self, job: &Job, mut decision: Decision, seen: &Observed) -> Result<Decision> {
        if seen.query(&unfinished())?.succeeded() {
            let change = Change::new(Verb::Run, "finish an interrupted run of dpkg");
            decision.actions.push(Action::mention(change).with_effect(Effect::unforeseeable()));
        }
        if let Some(look) = &job.first_look {
            return Ok(Decision::of([look.clone()]));
        } else if job.arguments.is_empty() {
            return Ok(decision);
        }
        let moves = match seen.output_of("simulation") {
            _ if job.deb.is_some() => job.moves.clone(),
            None => {
                let simulation = with_planned_pins(job.command_line(self), seen)?;
                return Ok(Decision::of([Action::query("simulation", simulation)]));
            }
            Some(output) if output.succeeded() => {
                let deleted = deleted_downloads(&output.text());
                decision.actions.extend(deleted.map(Action::mention));
                not_yet_planned(output::moves(&output.text()), seen)?
            }
            // A source or an update that is still to come may offer what is missing now.
            Some(_) if seen.is_plan() && (seen.may_appear() || self.is_update_due(seen)?) => {
                let forecast =
                    if job.moves.is_empty() { Forecast::Uncertain } else { Forecast::Certain };
                decision.actions.extend(job.moves.iter().map(pending));
                return Ok(decision.forecast(forecast));
            }
            Some(output) => return Ok(Decision::new().failing(complaint(output))),
        };
        decision.actions.extend(moves.iter().map(pending));
        Ok(decision.forecast(Forecast::Certain))
    }
}

/// Runs the arguments that are added to it with dpkg in order and its locks free.
pub fn locked(timeout: u32, policy_rc_d: Option<u8>, dpkg_options: &[String]) -> Command {
    let script = concat!(include_str!("../scripts/fetch.sh"), include_str!("../scripts/apt.sh"));
    let policy = policy_rc_d.map(|code| code.to_string()).unwrap_or_default();
    Command::script(script, [timeout.to_string(), policy, dpkg_options.join(" ")])
}

pub fn default_dpkg_options() -> Vec<String> {
    vec!["--force-confdef".into(), "--force-confold".into()]
}

/// Without them, a simulation would list other versions than the run installs.
fn with_planned_pins(command_line: Vec<String>, seen: &Observed) -> Result<Command> {
    let mut pins = Vec::new();
    for path in seen.planned_in("/etc/apt") {
        let name = path.trim_start_matches("/etc/apt/");
        if name == "preferences" || name.starts_with("preferences.d/") {
            let text = seen.content(path)?.unwrap_or_default();
            pins.extend([name.into(), String::from_utf8_lossy(&text).into_owned()]);
        }
    }
    Ok(match pins.is_empty() {
        true => Command::new(command_line),
        false => Command::script(include_str!("../scripts/apt_pinned.sh"), pins)
            .arg("--")
            .args(command_line),
    })
}

fn unfinished() -> Command {
    Command::shell(include_str!("../scripts/dpkg_unfinished.sh"))
}

fn deleted_downloads(output: &str) -> Option<Change> {
    let deletes = output.lines().any(|line| line.starts_with("Del "));
    deletes.then(|| Change::new(Verb::Remove, "apt's outdated downloads"))
}

/// apt-get explains unmet dependencies and failed package scripts on stdout.
fn complaint(output: &Output) -> String {
    let text = output.text();
    let reasons = text.lines().skip_while(|line| {
        !line.contains("have unmet dependencies") && !line.starts_with("dpkg: error")
    });
    let errors = output.complaint();
    let missing = errors.lines().find_map(|line| line.strip_prefix("E: Unable to locate package "));
    match missing {
        Some(name) => format!("No package matching '{name}' is available"),
        None => reasons.take(12).chain([&*errors]).join("\n"),
    }
}

/// A simulation starts from the real host, so it repeats what earlier tasks of a plan have listed.
fn not_yet_planned(mut moves: Vec<Move>, seen: &Observed) -> Result<Vec<Move>> {
    if seen.may_appear() {
        seen.need(moves.iter().map(|step| Probe::of(Debs(step.name.clone()))))?;
        moves.retain(|step| {
            let debs = seen.get(&Debs(step.name.clone())).unwrap_or_default();
            match step.verb {
                Verb::Remove => !debs.is_empty(),
                _ => !debs
                    .iter()
                    .any(|deb| deb.is_installed() && Some(&deb.version) == step.version.as_ref()),
            }
        });
    }
    Ok(moves)
}

fn pending(step: &Move) -> Action {
    let version = step.version.as_deref().unwrap_or_default();
    let after = (step.verb != Verb::Remove).then(|| Deb::installed(&step.name, version));
    Action::mention(step.change())
        .with_effect(Effect::becomes(Debs(step.name.clone()), after.into_iter().collect()))
        .with_effect(Effect::unforeseeable())
}
