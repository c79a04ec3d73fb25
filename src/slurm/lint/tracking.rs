//! The settings that name what only the accounting database can track: resources and QOS.

use itertools::Itertools;

use super::{Finding, Subject, error};
use crate::diagnostic::Diagnostic;
use crate::slurm::accounting::RESOURCES;
use crate::slurm::{Conf, File, Release, Setting, values};

const ADD_DATABASE: &str = "put a host in `slurm_dbd`, or leave it out";

pub(super) fn check(conf: &Conf, release: Release, found: &mut Vec<Finding>) {
    let has_database = conf.get("AccountingStorageType").is_some_and(|it| it.ends_with("slurmdbd"));
    let listed = conf.get("AccountingStorageTRES").unwrap_or_default().to_ascii_lowercase();
    let mut tracked = listed.split(',').filter(|_| has_database).chain(RESOURCES).collect_vec();
    if tracked.contains(&"gres/gpu") {
        tracked.extend(["gres/gpumem", "gres/gpuutil"]);
    }
    let problem = |Setting { key, value, .. }: &Setting| match &**key {
        "PriorityWeightTRES" if conf.has_word("PriorityType", "priority/basic") => None,
        "AccountingStorageTRES" | "PriorityWeightTRES" | "TRESBillingWeights" => {
            // A name without a type has its own finding.
            let mut names = values::weights(value).map(|(name, _)| name);
            let name = names.find(|name| name.contains('/') && !tracked.contains(&&**name))?;
            Some(match has_database {
                true => error(
                    format!("`{key}` has `{name}`, which `AccountingStorageTRES` lacks"),
                    "add it there, or leave it out here",
                ),
                false => {
                    error(format!("`{name}` in `{key}` needs an accounting database"), ADD_DATABASE)
                }
            })
        }
        "QOS" | "AllowQos" | "DenyQos" if !has_database && !value.eq_ignore_ascii_case("ALL") => {
            let message = format!("`{key}` needs an accounting database");
            let stops = release >= Release::V25_11;
            Some(
                if stops { Diagnostic::error(message) } else { Diagnostic::warning(message) }
                    .with_hint(ADD_DATABASE),
            )
        }
        _ => None,
    };
    let own = conf.settings().iter().map(|setting| (Subject::file(File::Slurm), setting));
    let of_partitions = conf.partitions().iter().flat_map(|(name, partition)| {
        partition.settings().map(|setting| (Subject::partition(name), setting))
    });
    for (subject, setting) in own.chain(of_partitions) {
        found.extend(problem(setting).map(|problem| subject.finding(setting, problem)));
    }
}
