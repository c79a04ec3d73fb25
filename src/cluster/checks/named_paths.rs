//! Whatever a setting names must be on the hosts that use it.

use itertools::Itertools;

use super::{Proposal, Stage, fold};
use crate::cluster::basics::{Daemon, paths};
use crate::cluster::goal::{lint, site_files::place_of};
use crate::cluster::model::{Duty, Member};
use crate::cluster::state::HostState;
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::slurm::File;
use crate::slurm::site_files::{self, NamedPath, Need, Users, named_paths};

/// What to look for on one host.
pub struct Search<'a> {
    pub member: &'a Member,
    pub paths: Vec<NamedPath>,
    /// The files of plugstack.conf that are not the inventory's, and have changed.
    pub plugstacks: Vec<&'a str>,
    /// The files that are about to go, and so do not count.
    pub leaving: Vec<String>,
}

/// Unless `everywhere`, only a host whose files change is asked, so a run with nothing to do asks none.
pub fn searches<'a>(proposal: &'a Proposal, everywhere: bool) -> Vec<Search<'a>> {
    let config = &proposal.goal.config;
    let all = named_paths(config);
    // The roles see to these, and `software` checks the epilog.
    let is_own = |it: &NamedPath| [paths::EPILOGS, paths::LOGS].contains(&&*it.path);
    let all = all.iter().filter(|it| !is_own(it)).collect_vec();
    let hosts = proposal
        .hosts()
        .filter(|(member, host)| member.runs_slurm() && host.system.silent_mounts.is_empty());
    let searches = hosts.map(|(member, host)| {
        let own = all.iter().filter(|it| uses(proposal, member, it.users));
        let is_due = !all.is_empty() && (everywhere || gets_new_files(proposal, member, host));
        let paths = own.filter(|_| is_due).map(|&it| it.clone()).collect_vec();
        let plugstacks = host.newer_files(Daemon::Slurmd).iter().filter(|path| {
            let name = path.strip_prefix(site_files::FOLDER).unwrap_or_default();
            site_files::is_plugstack(name)
                && !host.site_file_names().contains(name)
                && config.text.site_file(name).is_none()
        });
        let leaving = proposal.files_leaving(host).iter().map(|it| site_files::path(it)).collect();
        Search { member, paths, plugstacks: plugstacks.map(|it| &**it).collect(), leaving }
    });
    searches.filter(|it| !it.paths.is_empty() || !it.plugstacks.is_empty()).collect()
}

fn uses(Proposal { cluster, .. }: &Proposal, member: &Member, users: Users) -> bool {
    match users {
        Users::Controllers => member.is(Duty::Controller),
        Users::Nodes => member.is_node(),
        Users::Submitters => cluster.is_for_users(member),
    }
}

fn gets_new_files(Proposal { goal, .. }: &Proposal, member: &Member, host: &HostState) -> bool {
    goal.running.as_ref().is_none_or(|running| running.text != goal.config.text)
        || !host.is_set_up()
        || (member.is_node() && !host.runs_current_files(Daemon::Slurmd))
}

pub fn check(proposal: &Proposal) -> Diagnostics {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let Some(trials) = proposal.trials() else { return Diagnostics::default() };
    let known = &goal.running.as_deref().map(named_paths).unwrap_or_default();
    let found = seen.reached(&cluster.members).flat_map(|(member, host)| {
        let missing = trials.missing_paths.get(&member.host).into_iter().flatten();
        missing.filter_map(move |path| {
            let leaving = proposal.files_leaving(host);
            let is_removed = leaving.iter().any(|name| path.matches(&site_files::path(name)));
            let is_old = host.is_set_up() && known.contains(path) && !is_removed;
            // The packages bring some, such as /usr/sbin/reboot.
            let may_come = proposal.stage == Stage::BeforeRoles
                && !host.is_set_up()
                && !path.path.starts_with(site_files::FOLDER);
            let found = describe(proposal, path);
            let found = match is_old || path.named_by == "MailProg" {
                true => found.with_kind(Kind::Warning),
                false => proposal.unless_roles_mend(&member.host, found).filter(|_| !may_come)?,
            };
            Some((member, found))
        })
    });
    fold(found)
}

fn describe(Proposal { cluster, .. }: &Proposal, path: &NamedPath) -> Diagnostic {
    let NamedPath { named_by, path, need, .. } = path;
    let (what, hint) = match need {
        Need::UsersProgram => {
            ("a program", "it runs as the job's user, who must be able to run it")
        }
        Need::Program if path.contains('*') => {
            ("programs", "each file that matches must be executable")
        }
        Need::Program => ("a program", "put it in `slurm_files`, or have a site role install it"),
        Need::Folder => ("a folder", "have a site role create it"),
        Need::Log => ("a file", "Slurm's user must be able to write it, as in /var/log/slurm"),
        Need::Plugin => {
            ("a plugin", "slurmd and srun do not start unless they can load it and its libraries")
        }
    };
    let place = lint::place_of(cluster, File::Slurm, named_by).or(place_of(cluster, named_by));
    Diagnostic::error(format!("{named_by} needs {what} at {path}, which is missing or unfit"))
        .at(place)
        .with_hint(hint)
}
