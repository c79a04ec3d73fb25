//! The `setup` module, which gathers facts.

mod distribution;
mod hardware;
mod local;
mod network;
mod parts;
mod platform;
mod report;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use glob::Pattern;
use serde::Deserialize;

use crate::diagnostic::Diagnostic;
use crate::host::{Command, Fact, Observed, Output, Probe};
use crate::modules::common::{Environment, HostPath};
use crate::modules::{Decision, Module};
use crate::value::Map;
use parts::Part;
use platform::Clock;
use report::Report;

/// Ansible's subsets that are part of `hardware` and of `network`, and those that are always there.
const HARDWARE: &str = "hardware devices mounts processor processor_cores processor_count";
const NETWORK: &str =
    "network interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses";
const MINIMAL: &str = "min apparmor architecture caps chroot cmdline date_time distribution \
    distribution_major_version distribution_release distribution_version dns effective_group_ids \
    effective_user_id env facter fibre_channel_wwn fips is_chroot iscsi kernel kernel_version loadavg \
    local lsb machine machine_id nvme ohai os_family pkg_mgr platform python python_version \
    real_user_id selinux service_mgr ssh_host_pub_keys ssh_pub_keys system systemd user user_dir \
    user_gecos user_gid user_id user_shell user_uid virtual virtualization_role virtualization_type";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    /// Patterns of the facts to keep. With plain names, the others are not gathered.
    #[serde(default)]
    filter: Vec<String>,
    gather_subset: Option<Vec<String>>,
    /// Seconds for each script in `fact_path`.
    gather_timeout: Option<u64>,
    fact_path: Option<HostPath>,
    /// `gather_facts` takes it, to run several fact modules at once. There is only one.
    #[serde(rename = "parallel")]
    _parallel: Option<bool>,
}

/// The facts of these parts. Those of other parts may be there too, and are not to be trusted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Machine(BTreeSet<Part>);

impl Fact for Machine {
    type Answer = (Arc<Map>, Option<Clock>);

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        Command::script(include_str!("../scripts/facts.sh"), keys[0].0.iter().map(|it| it.name()))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let text = output.check()?.text();
        let (report, Self(parts)) = (Report::parse(&text), &keys[0]);
        let mut facts = platform::facts(&report).context("the host's facts are incomplete")?;
        facts.extend(distribution::facts(&report));
        if parts.contains(&Part::Hardware) {
            facts.extend(hardware::facts(&report));
        }
        if parts.contains(&Part::Memory) {
            facts.extend(hardware::memory(&report));
        }
        if parts.contains(&Part::Network) {
            // An interface cannot take the place of another fact by its name.
            for (name, value) in network::facts(&report) {
                facts.entry(name).or_insert(value);
            }
        }
        let clock = || Clock::parse(report.section("date")).context("the host gave no date");
        let clock = parts.contains(&Part::Date).then(clock).transpose()?;
        let named = facts.into_iter().map(|(name, value)| (format!("ansible_{name}"), value));
        Ok(vec![(Arc::new(named.collect()), clock)])
    }
}

/// What gathering facts at the start of a play asks, with this `filter`.
pub fn fact_probes(filter: &[String]) -> Vec<Probe> {
    Setup { filter: filter.into(), ..Setup::default() }.probes()
}

/// Whether `setup` can gather the fact of this name apart from the rest.
pub fn is_separable_fact(name: &str) -> bool {
    Part::of(name).is_some()
}

impl Setup {
    fn subsets(&self) -> Vec<&str> {
        match &self.gather_subset {
            Some(subsets) => subsets.iter().map(|name| name.trim()).collect(),
            None => vec!["all"],
        }
    }

    fn machine(&self) -> Machine {
        let subsets = self.subsets();
        let only_excludes = subsets.iter().all(|name| name.starts_with('!') && *name != "!all");
        let includes = |names: &str| {
            let is_named = names.split(' ').any(|name| subsets.contains(&name));
            let is_excluded =
                subsets.iter().any(|name| name.strip_prefix('!') == names.split(' ').next());
            is_named || !is_excluded && (only_excludes || subsets.contains(&"all"))
        };
        let is_in_subsets = |part: &Part| match part {
            Part::Memory | Part::Hardware => includes(HARDWARE),
            Part::Network => includes(NETWORK),
            _ => true,
        };
        let may_be_in = |name: &str, part| Part::of(name.trim()).is_none_or(|own| own == part);
        let may_pass_filter = |&part: &Part| {
            self.filter.is_empty() || self.filter.iter().any(|name| may_be_in(name, part))
        };
        Machine(Part::all().filter(is_in_subsets).filter(may_pass_filter).collect())
    }

    fn fact_path(&self) -> HostPath {
        self.fact_path.clone().unwrap_or_else(|| "/etc/ansible/facts.d".into())
    }

    /// A pattern may leave the `ansible_` out.
    fn patterns(&self) -> Result<Vec<Pattern>> {
        let given = self.filter.iter().map(|pattern| pattern.trim());
        let forms = given.flat_map(|pattern| [pattern.to_owned(), format!("ansible_{pattern}")]);
        forms.map(|form| Pattern::new(&form).context("`filter` is no valid pattern")).collect()
    }
}

impl Module for Setup {
    const NAMES: &[&str] = &["ansible.builtin.setup", "ansible.builtin.gather_facts"];
    const SUMMARY: &str = "Gathers facts about the host.";
    const READ_ONLY: bool = true;

    fn check(&self) -> Result<()> {
        let known =
            || ["all", HARDWARE, NETWORK, MINIMAL].into_iter().flat_map(|names| names.split(' '));
        let is_unknown =
            |name: &&str| !name.starts_with('!') && known().all(|known| known != *name);
        if let Some(name) = self.subsets().into_iter().find(is_unknown) {
            Err(Diagnostic::error(format!("`{name}` is no subset of facts"))
                .suggesting(name, known()))?;
        }
        self.patterns().map(drop)
    }

    fn probes(&self) -> Vec<Probe> {
        let local = Probe::query(local::listing(&self.fact_path().guess()));
        let machine = self.machine();
        let login = machine.0.contains(&Part::Environment).then(|| Probe::of(Environment));
        [Probe::of(machine), local].into_iter().chain(login).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let patterns = self.patterns()?;
        let is_wanted =
            |name: &str| patterns.is_empty() || patterns.iter().any(|p| p.matches(name));
        let (machine, clock) = seen.get(&self.machine())?;
        let mut facts = Map::clone(&machine);
        if let Some(clock) = clock {
            facts.set("ansible_date_time", clock.facts());
        }
        if is_wanted("ansible_env") {
            let login = seen.get(&Environment)?;
            let task = seen.task.environment.iter().map(|(name, value)| (name, value));
            let env = login.iter().chain(task).map(|(name, value)| (name.as_str(), value));
            facts.set("ansible_env", env.collect::<Map>());
        }
        if is_wanted("ansible_local") {
            let timeout = Duration::from_secs(self.gather_timeout.unwrap_or(60));
            let folder = self.fact_path().resolve(seen)?;
            facts.set("ansible_local", local::facts(seen, &folder, timeout)?);
        }
        facts.retain(|name, _| name.as_str().is_some_and(is_wanted));
        if patterns.is_empty() {
            facts.set("gather_subset", self.subsets());
            facts.set("module_setup", true);
        }
        Ok(Decision { facts, ..Decision::new() })
    }
}
