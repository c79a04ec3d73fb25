//! The files of an imported inventory, less the settings that depend on slurmforge's defaults.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::groups;
use super::groups::{Group, OWN_VARIABLES};
use super::machines::Machine;
use super::survey::Survey;
use crate::cluster::basics::short_name;
use crate::cluster::goal::layout;
use crate::cluster::goal::layout::{Partition, Settings};
use crate::cluster::model::{Duty, Fabric, OTHER_SWITCH, TOP_SWITCH};
use crate::cluster::parts::Texts;
use crate::cluster::parts::fabric::is_switch;
use crate::inventory::host_list::ranges;
use crate::slurm::found::{Found, line};
use crate::slurm::keys::{POSITIONAL, Section};
use crate::slurm::{File, Packaging, hostlist};
use crate::template::writer::Yaml;

pub struct Draft<'a> {
    survey: &'a Survey,
    found: &'a Found,
    groups: Vec<Group>,
    /// By node.
    machines: HashMap<&'a str, &'a Machine>,
    /// `None` if variables cannot describe topology.conf.
    fabric: Option<Fabric>,
}

impl<'a> Draft<'a> {
    pub fn new(survey: &'a Survey, found: &'a Found) -> Self {
        let machines =
            survey.machines.iter().filter_map(|it| Some((it.node.as_deref()?, it))).collect();
        Self { survey, found, groups: groups::by_hardware(found), machines, fabric: fabric(found) }
    }

    pub fn texts(&self) -> Texts {
        let mut texts = Texts::new(&self.hosts(), &self.variables());
        for Group { name, variables, .. } in &self.groups {
            let text = variables.iter().map(|(name, value)| value.variable(name)).join("");
            texts.add_variables(name, &text);
        }
        texts
    }

    fn hosts(&self) -> String {
        let all = &self.survey.machines;
        let rank = |machine: &&Machine| machine.controller.as_ref().map(|(rank, _)| *rank);
        let controllers = all.iter().filter(|it| it.controller.is_some()).sorted_by_key(rank);
        // Their order counts, so they are not folded.
        let mut controllers = controllers.map(|it| self.entries([it], |it| it.node.is_none()));
        let mut sections: Vec<(String, String)> =
            vec![(Duty::Controller.group().into(), controllers.join(""))];
        let is_first = |it: &Machine| it.node.is_none() && it.controller.is_none();
        let dbd = self.entries(all.iter().filter(|it| it.is_dbd), is_first);
        let logins =
            self.entries(all.iter().filter(|it| it.is_login), |it| is_first(it) && !it.is_dbd);
        sections.extend([(Duty::Dbd.group().into(), dbd), (Duty::Login.group().into(), logins)]);
        for group in &self.groups {
            let machines = group.nodes.iter().map(|node| self.machines[&**node]);
            sections.push((group.name.clone(), self.entries(machines, |_| true)));
        }
        for (has_gpus, duty) in [(true, Duty::GpuNode), (false, Duty::CpuNode)] {
            let children = self.groups.iter().filter(|group| group.has_gpus == has_gpus);
            let children = children.map(|group| format!("{}\n", group.name)).join("");
            sections.push((format!("{}:children", duty.group()), children));
        }
        let on_switches = self.fabric.iter().flat_map(|fabric| &fabric.switches);
        let by_switch =
            on_switches.map(|(node, switch)| (switch, self.machines[&**node])).into_group_map();
        for (switch, machines) in
            by_switch.into_iter().sorted_by(|a, b| hostlist::natural_order(a.0, b.0))
        {
            let name = format!("switch_{}", groups::word(switch));
            sections.push((name.clone(), self.entries(machines, |_| false)));
            sections.push((format!("{name}:vars"), format!("ib_switch='{switch}'\n")));
        }
        let filled = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
        filled.map(|(name, lines)| format!("[{name}]\n{lines}")).join("\n")
    }

    /// A host's variables stand in only one of its groups, which `is_home` tells.
    fn entries<'m>(
        &self,
        machines: impl IntoIterator<Item = &'m Machine>,
        is_home: impl Fn(&Machine) -> bool,
    ) -> String {
        let by_variables = machines.into_iter().map(|machine| {
            (
                if is_home(machine) { self.host_variables(machine) } else { String::new() },
                &*machine.name,
            )
        });
        let by_variables = by_variables.into_group_map().into_iter();
        let lines = by_variables.flat_map(|(variables, mut names)| {
            names.sort_by(|a, b| hostlist::natural_order(a, b));
            ranges(names).into_iter().map(move |range| format!("{range}{variables}\n"))
        });
        lines.sorted_by(|a, b| hostlist::natural_order(a, b)).join("")
    }

    fn host_variables(&self, machine: &Machine) -> String {
        let mut all: Vec<(&str, String)> =
            machine.connection.iter().map(|(name, it)| (&**name, it.clone())).collect();
        let controller = machine.controller.as_ref().map(|(_, controller)| controller.to_string());
        all.extend(
            controller
                .filter(|it| it != short_name(&machine.name))
                .map(|it| ("slurm_controller_entry", it)),
        );
        if let Some(node) = &machine.node {
            let config = &self.found.nodes[node].config;
            let own = OWN_VARIABLES.into_iter().zip(POSITIONAL);
            all.extend(own.filter_map(|(name, key)| Some((name, config.get(key)?.clone()))));
        }
        let packaging = machine.look.as_ref().and_then(|look| look.packaging);
        let packaging = packaging.filter(|it| Some(*it) != self.survey.controller.packaging);
        all.extend(packaging.map(|it| ("slurm_packages", it.to_string())));
        let quoted = |value: &str| shlex::try_quote(value).map(String::from).unwrap_or_default();
        all.iter().map(|(name, value)| format!(" {name}={}", quoted(value))).join("")
    }

    fn variables(&self) -> String {
        let Self { survey, found, .. } = self;
        let user = found.get("SlurmUser").unwrap_or("root");
        let state_dir = found.get("StateSaveLocation").unwrap_or("/var/spool");
        let packaging = survey.controller.packaging.filter(|it| *it != Packaging::default());
        let identity = [
            ("cluster_name", Some(survey.report.get("ClusterName").to_lowercase())),
            ("slurm_version", Some(found.release.to_string())),
            ("slurm_packages", packaging.map(|it| it.to_string())),
            ("slurm_state_dir", Some(state_dir.into())),
            ("slurm_run_as", (user != "slurm").then(|| user.into())),
            ("slurm_uid", survey.report.uid().filter(|uid| *uid > 0).map(|uid| uid.to_string())),
        ];
        let identity =
            identity.into_iter().filter_map(|(name, it)| Some(Yaml::Text(it?).variable(name)));
        let sections = [
            identity.collect(),
            "# The munge key and the database password stay on the cluster.\nslurm_imported: true\n".into(),
            "# The site has its own.\nmanage_etc_hosts: false\nslurm_log_rotation: false\n".into(),
            self.partitions(),
            self.switches(),
            self.extra_lines(),
        ];
        sections.iter().filter(|it: &&String| !it.is_empty()).join("\n")
    }

    fn partitions(&self) -> String {
        let hosts: HashMap<_, _> =
            self.machines.iter().map(|(node, machine)| (*node, &*machine.name)).collect();
        let has_default = self.found.partitions.values().any(Partition::is_default);
        let entries = self.found.partitions.iter().map(|(name, partition)| {
            let mut config =
                groups::without_defaults(Section::Partition, &partition.config, self.found.release);
            let (nodes, extra): (Vec<_>, Vec<_>) =
                partition.nodes.iter().cloned().partition(|it| hosts.contains_key(&**it));
            let hosts = match config.shift_remove("Nodes") {
                Some(_) => Yaml::text("all"),
                None => groups::pattern(&nodes, &self.groups, &hosts),
            };
            config
                .extend((!extra.is_empty()).then(|| ("extra_nodes".into(), hostlist::fold(extra))));
            // slurmforge would give it a default time, and make one partition the default.
            let unset = (!config.contains_key("DefaultTime"))
                .then(|| ("DefaultTime".into(), Yaml::code("null")));
            config.extend((!has_default).then(|| ("Default".into(), "NO".into())));
            let keys = config.into_iter().map(|(key, value)| (key, Yaml::Text(value)));
            (
                name.clone(),
                Yaml::Map([("hosts".into(), hosts)].into_iter().chain(keys).chain(unset).collect()),
            )
        });
        unless_empty("slurm_partitions", Yaml::Map(entries.collect()))
    }

    fn switches(&self) -> String {
        let upper = self.fabric.iter().flat_map(|fabric| &fabric.upper_switches);
        let upper = upper.map(|(name, below)| (name.clone(), Yaml::Text(hostlist::fold(below))));
        unless_empty("ib_switches", Yaml::Map(upper.collect()))
    }

    fn extra_lines(&self) -> String {
        let topology =
            self.found.topology.iter().filter(|_| self.fabric.is_none()).map(line).collect();
        let Found { extra_lines, extra_devices, .. } = self.found;
        let by_file = [
            (File::Slurm, extra_lines.clone()),
            (File::Gres, extra_devices.clone()),
            (File::Topology, topology),
        ];
        let by_file = by_file.into_iter().filter(|(_, lines)| !lines.is_empty());
        let by_file = by_file.map(|(file, lines)| {
            (file.to_string(), Yaml::List(lines.into_iter().map(Yaml::Text).collect()))
        });
        unless_empty("slurm_extra_lines", Yaml::Map(by_file.collect()))
    }
}

pub fn unless_empty(name: &str, value: Yaml) -> String {
    if value.is_empty() { String::new() } else { value.variable(name) }
}

/// The switches as `ib_switch` and `ib_switches` have them, if those render to the same tree.
fn fabric(found: &Found) -> Option<Fabric> {
    let (mut fabric, mut tree) = (Fabric::default(), IndexMap::new());
    let mut waiting = Vec::new();
    for line in &found.topology {
        let ((_, name), (key, list)) =
            line.iter().collect_tuple().filter(|_| line.contains_key("SwitchName"))?;
        let members = hostlist::expand(list).ok()?;
        tree.insert(name.clone(), Settings::from([(key.clone(), hostlist::fold(&members))]));
        match &**key {
            _ if [TOP_SWITCH, OTHER_SWITCH].contains(&&**name) => {}
            _ if !is_switch(name) => return None,
            "Nodes" => {
                fabric.switches.extend(members.into_iter().map(|node| (node.into(), name.clone())))
            }
            _ => waiting.push((name.clone(), members)),
        }
    }
    while !waiting.is_empty() {
        let is_waiting = |name: &String| waiting.iter().any(|(other, _)| other == name);
        let next = waiting.iter().position(|(_, below)| !below.iter().any(is_waiting))?;
        fabric.upper_switches.extend([waiting.remove(next)]);
    }
    let mut nodes = found.nodes.clone();
    nodes.iter_mut().for_each(|(name, node)| node.switch = fabric.switches.get(&**name).cloned());
    let has_own_groups = tree.keys().map(|name| groups::word(name)).all_unique();
    (has_own_groups && layout::switches(&fabric, &nodes) == tree).then_some(fabric)
}
