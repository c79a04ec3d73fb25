//! Checks of each host's clock, accounts, names and Slurm build.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Proposal, Stage, fold};
use crate::cluster::basics::paths;
use crate::cluster::goal::accounts::Wanted;
use crate::cluster::goal::{accounts, lint};
use crate::cluster::model::Member;
use crate::cluster::state::{Account, HostState, Offers};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::slurm::{File, Plugin, Release, hostlist, plugin_files};
use crate::software::distributions::{self, where_to_get_slurm};

/// MUNGE's credentials last 300 seconds, and two hosts may be off in opposite directions.
const MAX_SKEW_SECONDS: f64 = 120.0;

pub fn check(proposal: &Proposal) -> Diagnostics {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let plugins = plugin_files(&goal.wanted.files, goal.release());
    let accounts = accounts::all(cluster, seen);
    let looked_up = looked_up(proposal);
    fold(proposal.hosts().flat_map(|(member, host)| {
        let mut found = Vec::from_iter(system(member, host));
        found.extend(epel(proposal, host));
        found.extend(accounts.iter().filter_map(|wanted| clash(wanted, host)));
        if member.runs_slurm() {
            found.extend(clock(proposal, member, host));
            found.extend(names(proposal, host, &looked_up));
            found.extend(version(proposal, host));
            found
                .extend(plugins.iter().filter_map(|it| missing_plugin(proposal, it, member, host)));
        }
        found.into_iter().map(move |one| (member, one))
    }))
}

fn system(member: &Member, host: &HostState) -> Option<Diagnostic> {
    (!host.has_packages).then(|| {
        Diagnostic::error("has neither dpkg nor rpm")
            .at(&member.place)
            .with_hint("the built-in roles are for Debian, Ubuntu and the RHEL family")
    })
}

/// After the roles, a host that still lacks a package has failed, and holds up no other.
fn epel(proposal: &Proposal, HostState { installed, .. }: &HostState) -> Option<Diagnostic> {
    let lacking = &installed.lacking_from_epel;
    (!lacking.is_empty() && proposal.stage == Stage::BeforeRoles)
        .then(|| distributions::unmet_needs("its roles install", lacking, installed))
}

fn clock(proposal: &Proposal, member: &Member, host: &HostState) -> Option<Diagnostic> {
    let (controller, reference) = proposal.seen.reached(proposal.cluster.controllers()).next()?;
    let (own, other) = (host.clock_offset.as_ref()?, reference.clock_offset.as_ref()?);
    let skew = (own.start() - other.end()).max(other.start() - own.end());
    let gets_synced = proposal.stage == Stage::BeforeRoles
        && (host.time_service.is_none() || reference.time_service.is_none());
    (skew > MAX_SKEW_SECONDS && !gets_synced).then(|| {
        let minutes = (skew / 60.0).round();
        Diagnostic::error(format!("the clock is {minutes} minutes off that of {}", controller.host))
            .at(&member.place)
            .with_hint("MUNGE would reject its messages. Check that both reach their time servers (`ntp_servers`).")
    })
}

fn clash(wanted: &Wanted, host: &HostState) -> Option<Diagnostic> {
    let Wanted { name, id, place, must_agree } = *wanted;
    let own = host.user(name);
    let taken = |accounts: &[Account], kind: &str| {
        let other = accounts.iter().find(|it| it.id == id && it.name != name)?;
        Some(format!("{kind} {id}, which is meant for `{name}`, belongs to `{}`", other.name))
    };
    let message = match own {
        Some(own) if must_agree && own.id != id => format!("`{name}` has uid {}, not {id}", own.id),
        Some(_) => return None,
        None => taken(&host.users, "uid").or_else(|| taken(&host.groups, "gid"))?,
    };
    Some(Diagnostic::error(message).at(place).with_hint(
        "Slurm needs each account to have the same uid on every host. Choose another in the \
         inventory, or change the host's.",
    ))
}

/// The names that Slurm has no address for, and so has to resolve.
fn looked_up(Proposal { goal, .. }: &Proposal) -> HashSet<String> {
    let conf = &goal.config.files.slurm;
    let controllers = conf.controllers().into_iter().map(|it| it.address.unwrap_or(it.name));
    let nodes = conf.nodes().iter().filter(|(_, node)| !node.is_placeholder());
    let nodes =
        nodes.map(|(name, it)| it.get("NodeAddr").or(it.get("NodeHostname")).unwrap_or(name));
    nodes.chain(conf.get("AccountingStorageHost")).map(Into::into).chain(controllers).collect()
}

fn names(proposal: &Proposal, host: &HostState, looked_up: &HashSet<String>) -> Option<Diagnostic> {
    let unknown = host.resolved.iter().filter(|(_, address)| address.is_none());
    let unknown =
        hostlist::fold(unknown.map(|(name, _)| name).filter(|it| looked_up.contains(*it)));
    (!proposal.cluster.manages_etc_hosts && !unknown.is_empty()).then(|| {
        Diagnostic::error(format!("cannot resolve {unknown}"))
            .with_hint("add the names to DNS, or leave `manage_etc_hosts` on")
    })
}

fn version(proposal: &Proposal, host: &HostState) -> Option<Diagnostic> {
    let Proposal { cluster, goal, .. } = proposal;
    let (wanted, place) = (goal.version, cluster.version.as_ref().and_then(|it| it.place.as_ref()));
    if wanted.release < Release::OLDEST && goal.running.is_none() {
        let message = format!("Slurm {wanted} is too old, and cannot run jobs under cgroup v2");
        return Some(Diagnostic::error(message).with_hint(where_to_get_slurm(&host.installed)));
    }
    if let Some(own) = host.slurm_version {
        let is_wrong = own.release > wanted.release
            || (!host.is_set_up()
                && !wanted.release.upgrades_directly_from(own.release)
                && own.release != wanted.release);
        return is_wrong.then(|| {
            Diagnostic::error(format!(
                "has Slurm {own}, which cannot work with controllers on {wanted}"
            ))
            .at(place)
            .with_hint("remove its Slurm packages, and apply installs the right ones")
        });
    }
    let has_none = host.offers.as_ref().is_some_and(|it| it.is_fresh && it.all.is_empty());
    if goal.is_version_a_guess || has_none {
        let found = Diagnostic::error("no repository offers Slurm");
        return Some(found.with_hint(where_to_get_slurm(&host.installed)));
    }
    let Offers { all: offers, unmet_needs, .. } = host.offers.as_ref()?;
    if !unmet_needs.is_empty() {
        return Some(distributions::unmet_needs("Slurm needs", unmet_needs, &host.installed));
    }
    (!offers.is_empty() && !offers.iter().any(|offer| wanted.admits(*offer))).then(|| {
        let message =
            format!("the repositories offer Slurm {}, not {wanted}", offers.iter().join(" and "));
        Diagnostic::error(message)
            .at(place)
            .with_hint("add a repository that has it, or refresh the host's package lists")
    })
}

fn missing_plugin(
    proposal: &Proposal,
    plugin: &Plugin,
    member: &Member,
    host: &HostState,
) -> Option<Diagnostic> {
    let Plugin { file, place, loaded_by } = plugin;
    let loads = member.runs_any(*loaded_by);
    let is_new_database = loaded_by.dbd && !host.files.contains_key(paths::of(File::Slurmdbd));
    let may_get_it = proposal.stage == Stage::BeforeRoles
        && (!host.is_set_up() || !member.site_roles.is_empty() || is_new_database);
    let has_own_folder = proposal.goal.wanted.files.slurm.get("PluginDir").is_some();
    let is_known = !host.plugins.is_empty() && !has_own_folder && !may_get_it;
    let is_open = host.plugins.is_empty() && plugin.is_optional() && proposal.seen.is_forecast;
    (loads && (is_known || is_open) && !host.plugins.contains(file)).then(|| {
        let files = &proposal.goal.wanted.files;
        let origin = files.files().find_map(|conf| {
            let setting = conf.settings().iter().find(|it| it.place == *place)?;
            lint::place_of(proposal.cluster, conf.file(), &setting.key)
        });
        let found = match is_open {
            true => Diagnostic::warning(format!("not every build of Slurm has the plugin {file}"))
                .with_hint("if this one lacks it, apply stops once the packages are installed"),
            false => Diagnostic::error(format!("this build of Slurm has no plugin {file}"))
                .with_hint("check the name, or install the package that has it"),
        };
        found.at(origin.unwrap_or(place))
    })
}
