//! The `dnf_versionlock` module.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::rpm::{Rpm, Rpms};
use super::{dnf, matches};
use crate::event::{Change, Verb};
use crate::host::{Effect, Observed, Probe};
use crate::modules::{Action, Decision, Module};

const LIST: &str = "/etc/dnf/plugins/versionlock.list";

/// Holds rpm packages at their version, with the versionlock plugin of dnf 4.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DnfVersionlock {
    /// Packages, with or without a version. They take wildcards.
    name: Vec<String>,
    /// `present` (the default) locks them, `excluded` keeps them out, `absent` removes their
    /// entries, and `clean` all entries.
    state: State,
    /// Lists the names as they are given, rather than the versions that they match now.
    raw: bool,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum State {
    #[default]
    Present,
    Excluded,
    Absent,
    Clean,
}

impl Module for DnfVersionlock {
    const NAMES: &[&str] = &["community.general.dnf_versionlock"];
    const SUMMARY: &str = "Holds rpm packages at their version.";
    const RESULTS: &[&str] = &["locklist_pre", "locklist_post", "specs_toadd", "specs_todelete"];

    fn check(&self) -> Result<()> {
        ensure!(
            self.name.is_empty() == (self.state == State::Clean),
            "give either `name` or `state: clean`"
        );
        for name in &self.name {
            let is_plain = !name.starts_with('-') && !name.contains(char::is_whitespace);
            ensure!(is_plain && !name.is_empty(), "`{name}` is not a package's name");
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        let installed = self.name.iter().map(|spec| Probe::of(Rpms(spec.clone())));
        installed.chain([Probe::content(LIST)]).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let list =
            seen.content(LIST)?.context("the versionlock plugin of dnf 4 is not installed")?;
        let list = String::from_utf8_lossy(&list);
        let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let entries = list.lines().map(str::trim).filter(is_entry).collect_vec();
        let result = Decision::new().with("locklist_post", entries.clone());
        if let Some(output) = seen.output_of("dnf") {
            ensure!(output.succeeded(), dnf::complaint(output));
            let missing = self.due(&entries, seen)?;
            ensure!(missing.is_empty(), "dnf found no package for {}", missing.join(", "));
            return Ok(result);
        }
        let due = self.due(&entries, seen)?;
        let (verb, word) = match self.state {
            State::Present => (Verb::Add, "add"),
            State::Excluded => (Verb::Add, "exclude"),
            State::Absent | State::Clean => (Verb::Remove, "delete"),
        };
        let of = |wanted| if verb == wanted { due.clone() } else { Vec::new() };
        let mut decision = result
            .with("locklist_pre", entries.clone())
            .with("specs_toadd", of(Verb::Add))
            .with("specs_todelete", of(Verb::Remove));
        if due.is_empty() {
            return Ok(decision);
        }
        let command = dnf::program().args(["-q", "versionlock"]);
        let command = match self.state {
            State::Clean => command.arg("clear"),
            _ => command
                .arg(word)
                .args((self.raw || verb == Verb::Remove).then_some("--raw"))
                .args(&due),
        };
        let kind = if self.state == State::Excluded { "exclusion" } else { "lock" };
        let line = |spec| Action::mention(Change::new(verb, format!("version {kind} {spec}")));
        decision
            .actions
            .push(Action::run(None, command).named("dnf").with_effect(Effect::unknown_path(LIST)));
        decision.actions.extend(due.iter().map(line));
        Ok(decision)
    }
}

impl DnfVersionlock {
    /// The specifications to add, or the entries to delete.
    fn due(&self, entries: &[&str], seen: &Observed) -> Result<Vec<String>> {
        if matches!(self.state, State::Absent | State::Clean) {
            let is_meant = |entry: &&&str| {
                self.state == State::Clean
                    || self.name.iter().any(|spec| covers(spec, entry.trim_start_matches('!')))
            };
            return Ok(entries.iter().filter(is_meant).map(|&entry| entry.into()).collect());
        }
        let is_exclusion = self.state == State::Excluded;
        let own = entries.iter().filter(|entry| entry.starts_with('!') == is_exclusion);
        let own = own.map(|entry| entry.trim_start_matches('!')).collect_vec();
        let mut due = Vec::new();
        for spec in &self.name {
            let mut installed = seen.get(&Rpms(spec.clone()))?;
            installed.retain(|rpm| rpm.fits(spec));
            let is_listed = match self.raw {
                true => own.contains(&spec.as_str()),
                false if is_exclusion || installed.is_empty() => {
                    own.iter().any(|entry| covers(spec, entry))
                }
                false => installed.iter().all(|rpm| own.iter().any(|entry| rpm.fits(entry))),
            };
            due.extend((!is_listed).then(|| spec.clone()));
        }
        Ok(due)
    }
}

/// Whether the specification names an entry such as `slurm-0:24.11.5-1.el9.*`.
fn covers(spec: &str, entry: &str) -> bool {
    let locked = || {
        let [release, version, name] = entry.strip_suffix(".*")?.rsplitn(3, '-').collect_array()?;
        let (epoch, version) = version.split_once(':')?;
        Rpm::parse(&format!("{name} {epoch} {version} {release} *"))
    };
    matches(spec, entry) || locked().is_some_and(|rpm| rpm.fits(spec))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::testing::{decide, plan};

    #[test]
    fn only_missing_entries_are_added() {
        for (arguments, expected) in [
            ("{name: slurm}", ""),
            ("{name: slurm, raw: yes}", "+ version lock slurm"),
            ("{name: slurm, state: excluded}", "+ version exclusion slurm"),
            ("{name: slurm, state: absent}", "- version lock slurm-0:24.11-1.*"),
            (
                "{state: clean}",
                "- version lock slurm-0:24.11-1.*\n- version lock !slurm-devel-0:1-1.*",
            ),
        ] {
            let host = Observed::default()
                .with_file(LIST, 0o644, "# added\nslurm-0:24.11-1.*\n\n!slurm-devel-0:1-1.*\n")
                .with(
                    Rpms("slurm".into()),
                    Rpm::parse("slurm 0 24.11 1 x86_64").into_iter().collect(),
                );
            assert_eq!(
                plan(&decide::<DnfVersionlock>(arguments, host).unwrap()),
                expected,
                "{arguments}"
            );
        }
    }
}
