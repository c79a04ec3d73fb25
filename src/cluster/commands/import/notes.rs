//! What an import has to tell the admin: all that the inventory does not say.

use itertools::Itertools;

use super::survey::Survey;
use crate::cluster::checks::takeover::dynamic_nodes;
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::slurm::found::Found;
use crate::slurm::keys::holds_secret;
use crate::slurm::site_files::NamedPath;
use crate::slurm::{Conf, Difference, Effect, File, What, hostlist, setting_changes, site_files};

const FOR_NEW_HOSTS: &str = "a new host needs it too: install it with a role in `site_roles`";

/// `lost` is how the inventory's configuration differs from the site's. `taken` are its `slurm_files`.
pub fn of(survey: &Survey, found: &Found, lost: &[Difference], taken: &[&str]) -> Diagnostics {
    let mut notes = survey.notes.clone();
    notes.extend(found.notes.clone());
    notes.extend(found.original(File::Slurm).into_iter().flat_map(|it| left_on_hosts(it, taken)));
    notes.extend(other_files(survey, taken));
    notes.extend(left_out(survey, found));
    notes.extend(of_hosts(survey, found));
    notes.extend(lost.iter().filter(|it| it.effect != Effect::Nothing).map(
        |Difference { what, .. }| {
            Diagnostic::error(format!(
                "the inventory cannot express this, and would change it: {what}"
            ))
            .at(place(found, what))
            .with_hint(
                "change it on the cluster and import again, or accept it with `apply --force`",
            )
        },
    ));
    notes
}

fn place<'a>(found: &'a Found, what: &What) -> Option<&'a Place> {
    let conf = found.original(File::Slurm)?;
    match what {
        What::Setting { file, key, .. } => Some(&found.setting(*file, key)?.place),
        What::NodesRemoved(names) | What::NodesChanged { names, .. } => {
            Some(conf.nodes().get(names.first()?)?.place())
        }
        What::PartitionRemoved(name)
        | What::PartitionChanged { name, .. }
        | What::PartitionMembers { name, .. } => Some(conf.partitions().get(name)?.place()),
        What::LinesChanged { file, key } => {
            let mut heads = found.original(*file)?.records().iter().map(|record| &record.head);
            heads.find(|head| head.key == *key).map(|head| &head.place)
        }
        _ => None,
    }
}

fn left_on_hosts(conf: &Conf, taken: &[&str]) -> impl Iterator<Item = Diagnostic> {
    let is_left = |named: &NamedPath| {
        let is_of_system = ["/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"]
            .iter()
            .any(|it| named.path.starts_with(it));
        named.is_program() && !is_of_system && !taken.iter().any(|it| named.runs(it))
    };
    let left = site_files::paths_named_by(conf).filter(is_left).map(|it| it.named_by).collect_vec();
    conf.settings().iter().filter_map(move |setting| {
        let (key, value) = (&setting.key, &setting.value);
        let note = if holds_secret(key, value) {
            Diagnostic::warning(format!("`{key}` stays on the cluster"))
                .with_hint("the inventory has a mask in its place, which keeps the running value")
        } else if left.contains(key) || key == "PlugStackConfig" {
            Diagnostic::warning(format!("{value} stays where it is")).with_hint(FOR_NEW_HOSTS)
        } else {
            return None;
        };
        Some(note.at(&setting.place))
    })
}

fn other_files(survey: &Survey, taken: &[&str]) -> Option<Diagnostic> {
    let looks = survey.machines.iter().filter_map(|machine| machine.look.as_ref());
    let names = looks.flat_map(|look| &look.neighbours).map(|name| &**name);
    let names = names
        .filter(|name| site_files::is_known(name) || site_files::KEYS.contains(name))
        .filter(|name| !taken.contains(name))
        .sorted()
        .dedup()
        .join(", ");
    (!names.is_empty()).then(|| {
        Diagnostic::warning(format!("these files beside slurm.conf stay as they are: {names}"))
            .with_hint("a new host gets them only from a role in `site_roles`")
    })
}

fn left_out(survey: &Survey, found: &Found) -> impl Iterator<Item = Diagnostic> {
    let is_dynamic = |state: &String| state.contains("DYNAMIC_NORM");
    let dynamic =
        survey.report.nodes.iter().filter(|(_, it)| it.get("State").is_some_and(is_dynamic));
    let dynamic = hostlist::fold(dynamic.map(|(name, _)| name));
    let backup = found.setting(File::Slurmdbd, "DbdBackupHost").map(|setting| {
        Diagnostic::warning(format!("the backup slurmdbd on {} is left alone", setting.value))
            .at(&setting.place)
            .with_hint("`slurm_dbd` has one host; change and upgrade the other yourself")
    });
    let logins = (!survey.machines.iter().any(|it| it.is_login)).then(|| {
        Diagnostic::warning("the inventory has no login host, since Slurm does not know them")
            .with_hint(
                "if there are any, add them to the group `login`, so that they get slurm.conf",
            )
    });
    let managed = survey.controller.is_member.then(|| {
        Diagnostic::warning("slurmforge manages this cluster already").with_hint(
            "this inventory has only Slurm's part. Add the users, storage and drivers before you apply it.",
        )
    });
    [(!dynamic.is_empty()).then(|| dynamic_nodes(&dynamic)), backup, logins, managed]
        .into_iter()
        .flatten()
}

/// One finding for all the hosts that have it.
fn of_hosts(survey: &Survey, found: &Found) -> Vec<Diagnostic> {
    let findings = survey.machines.iter().filter_map(|machine| {
        let look = machine.look.as_ref()?;
        let own = look.files.get(&File::Cgroup).filter(|_| machine.node.is_some());
        let differences = own.zip(found.original(File::Cgroup)).into_iter();
        let differences =
            differences.flat_map(|(own, usual)| setting_changes(own, usual, found.release));
        let cgroups = differences.filter(|it| it.effect != Effect::Nothing).map(
            |Difference { what, .. }| {
                let setting = match &what {
                    What::Setting { key, .. } => own.and_then(|own| own.setting(key)),
                    _ => None,
                };
                Diagnostic::error(format!("would get the other nodes' setting, {what}"))
                    .at(setting.map(|it| &it.place))
                    .with_hint("all nodes share one cgroup.conf. Give it theirs.")
            },
        );
        Some(
            look.obstacles()
                .into_iter()
                .chain(cgroups)
                .map(|one| (&*machine.name, one))
                .collect_vec(),
        )
    });
    crate::cluster::checks::fold_by_name(findings.flatten()).into_iter().collect()
}
