//! Settings on which every daemon starts, and under which jobs, steps or their records then fail.

use super::{Finding, Subject, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::site_files::relative_paths;
use crate::slurm::{Conf, ConfSet, Release, values};

/// With `--pty`, for up to 48 nodes.
const PORTS_OF_ONE_SRUN: usize = 5;

pub(super) fn check(files: &ConfSet, release: Release, found: &mut Vec<Finding>) {
    let mut problems: Vec<(&Conf, &str, Diagnostic)> = Vec::new();
    let conf = &files.slurm;
    for setting in relative_paths(conf) {
        let message = format!("`{}` needs an absolute path", setting.key);
        problems.push((
            conf,
            &setting.key,
            error(message, "a file of `slurm_files` is in /etc/slurm"),
        ));
    }
    let ports = conf.get("SrunPortRange").and_then(values::ports).map(|it| it.len());
    if let Some(ports) = ports.filter(|it| *it < PORTS_OF_ONE_SRUN) {
        let message = format!(
            "`SrunPortRange` has {ports} of the {PORTS_OF_ONE_SRUN} ports that one srun needs"
        );
        problems.push((
            conf,
            "SrunPortRange",
            error(message, "give a range such as `60001-63000`"),
        ));
    }
    if let [Some(first), Some(last), Some(jobs)] =
        ["FirstJobId", "MaxJobId", "MaxJobCount"].map(|key| conf.number(key, release))
        && let Some(ids) = last.checked_sub(first).map(|it| it + 1).filter(|ids| *ids < jobs)
    {
        let message = format!("`MaxJobId` leaves {ids} ids for the {jobs} jobs of `MaxJobCount`");
        problems.push((conf, "MaxJobId", error(message, "raise the first, or lower the second")));
    }
    if let Some(dbd) =
        files.slurmdbd.as_ref().filter(|it| conf.uses_slurmdbd() && it.includes().is_empty())
        && let Some((asked, served)) =
            conf.number("AccountingStoragePort", release).zip(dbd.number("DbdPort", release))
        && asked != served
    {
        let message =
            format!("`AccountingStoragePort` is {asked}, and slurmdbd's `DbdPort` is {served}");
        let blamed = if dbd.get("DbdPort").is_some() {
            (dbd, "DbdPort")
        } else {
            (conf, "AccountingStoragePort")
        };
        problems.push((blamed.0, blamed.1, error(message, "give both the same port")));
    }
    for (conf, key, diagnostic) in problems {
        let has_other = found
            .iter()
            .any(|it| it.subject.key.as_deref() == Some(key) && it.diagnostic.is_error());
        let setting = conf.setting(key).filter(|_| !has_other);
        found.extend(setting.map(|it| Subject::file(conf.file()).finding(it, diagnostic)));
    }
}
