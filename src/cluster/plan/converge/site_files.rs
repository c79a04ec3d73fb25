//! The site's own files that each host lacks, or is to lose.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::files::{file, write};
use super::{Part, Planner};
use crate::cluster::basics::paths;
use crate::cluster::model::Member;
use crate::cluster::plan::Step;
use crate::cluster::state::{HostState, file_list};
use crate::slurm::site_files::{self, is_script};

#[derive(Default)]
pub struct Steps {
    /// Before slurm.conf, which may name them.
    pub first: Vec<Step>,
    /// Once no daemon has a slurm.conf that names a file which is to go.
    pub last: Vec<Step>,
}

impl Planner<'_> {
    /// A host's list names a file before it is written and until it is removed, so none is forgotten.
    pub(super) fn site_files(&self) -> Steps {
        let config = &self.goal.config.text;
        let hosts = self.hosts(Part::Whole).map(|(member, host, _)| (member, host));
        let hosts = hosts.filter(|(member, host)| {
            let has_any = config.site_files().next().is_some();
            member.runs_slurm() && (has_any || host.files.contains_key(paths::SITE_FILES))
        });
        let hosts = hosts.collect_vec();
        let due = |member: &Member| -> BTreeSet<String> {
            let names = config.site_files().map(|(name, _)| name);
            names.filter(|name| member.gets_file(name)).map(Into::into).collect()
        };
        let list = |names: &BTreeSet<String>| file(file_list(names).as_bytes(), "root", 0o600);
        let longer = |member: &Member, host: &HostState| {
            let names = &host.site_file_names() | &due(member);
            (!names.is_empty()).then(|| list(&names))
        };
        let shorter = |member: &Member, host: &HostState| {
            let names = due(member);
            (!host.site_file_names().is_subset(&names)).then(|| list(&names))
        };

        let mut steps = Steps::default();
        steps.first.extend(write(paths::SITE_FILES, hosts.iter().copied(), longer));
        for (name, text) in config.site_files() {
            let wanted = match site_files::passwords(name, text).is_empty() {
                true => file(text.as_bytes(), "root", if is_script(text) { 0o755 } else { 0o644 }),
                false => file(text.as_bytes(), &self.cluster.slurm_user, 0o600),
            };
            let for_host = |member: &Member, _: &_| member.gets_file(name).then(|| wanted.clone());
            steps.first.extend(write(&site_files::path(name), hosts.iter().copied(), for_host));
        }
        let removals = hosts.iter().flat_map(|&(member, host)| {
            let is_there = |name: &String| host.files.contains_key(&site_files::path(name));
            let names = self.files_leaving(host).into_iter().filter(is_there);
            names.map(|name| (name, member.host.clone()))
        });
        for (name, hosts) in removals.into_group_map().into_iter().sorted() {
            let is_early = site_files::acts_by_presence(&name);
            let steps = if is_early { &mut steps.first } else { &mut steps.last };
            steps.push(Step::Remove { path: site_files::path(&name), hosts });
        }
        steps.last.extend(write(paths::SITE_FILES, hosts.into_iter(), shorter));
        steps
    }
}
