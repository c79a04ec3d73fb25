//! The values that have a grammar of their own.

use std::num::NonZeroU16;
use std::path::Path;

use super::number;
use super::problems::Written;
use crate::diagnostic::{Diagnostic, closest};
use crate::slurm::accounting::RESOURCES;
use crate::slurm::keys::Section;
use crate::slurm::{Release, TimeLimit};

const RESOURCE_TYPES: [&str; 5] = ["gres/", "license/", "fs/", "ic/", "bb/"];
const VOLATILE: [&str; 6] = ["/run", "/var/run", "/var/lock", "/tmp", "/var/tmp", "/dev"];
const RLIMITS: [&str; 10] =
    ["AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "RSS", "STACK"];

pub(super) fn problem(written: Written) -> Option<Diagnostic> {
    let value = written.value;
    match written.key {
        "AccountingStorageTRES" => written.items().find_map(|it| unknown_resource(written, it)),
        "PriorityWeightTRES" | "TRESBillingWeights" => wrong_weights(written),
        "Licenses" if !value.split([',', ';']).all(is_license) => {
            written.error("is no list of licenses", "write `NAME:COUNT` for each, with no blanks")
        }
        "PropagateResourceLimits" | "PropagateResourceLimitsExcept" => unknown_rlimit(written),
        "OverSubscribe" | "Shared" if !is_sharing(value) => written
            .error("is not a known value", "write NO, EXCLUSIVE, YES or FORCE, or such as FORCE:2"),
        "BcastExclude"
            if !value.eq_ignore_ascii_case("none")
                && !written.items().all(|it| it.starts_with('/')) =>
        {
            written.error("has a path that is not absolute", "start each with `/`, or write `none`")
        }
        "PreemptExemptTime" => written.error(
            "is not a time that Slurm reads",
            value.parse::<TimeLimit>().err()?.hint.clone()?,
        ),
        "PreemptMode"
            if written.section == Section::Partition
                && written.items().filter(is_mode).count() > 1 =>
        {
            written.error("names more than one mode", "choose one")
        }
        "StorageType" if value.ends_with("slurmdbd") => {
            written.error("would have slurmdbd store in itself", "write `accounting_storage/mysql`")
        }
        key if key.starts_with("Purge") && key.ends_with("After") && !is_age(value) => written
            .error(
                "is not an age that slurmdbd reads",
                "write such as `12hours`, `30days` or `24months`",
            ),
        "PriorityCalcPeriod" if !matches!(value.parse(), Ok(TimeLimit::Minutes(1..))) => {
            written.error("is out of range", "write a time of one minute or more")
        }
        "StateSaveLocation" if VOLATILE.iter().any(|it| Path::new(value).starts_with(it)) => {
            written.error(
                "is in a folder that the system empties, and every job would be lost with it",
                "choose one such as /var/spool/slurmctld",
            )
        }
        "QOS" if value.contains(',') => {
            written.error("names more than one QOS", "choose one, and list others in `AllowQos`")
        }
        "Port" if !value.trim_matches(['[', ']']).split([',', '-']).all(is_port) => {
            written.error("is not a port", "write a number from 1 to 65535")
        }
        "SuspendTime" => wrong_suspend_time(written),
        "SchedulerParameters" => wrong_scheduler_option(written),
        _ => None,
    }
}

/// Each resource of a list such as `CPU=1,GRES/gpu=8`, in small letters, with its weight.
pub fn weights(list: &str) -> impl Iterator<Item = (String, &str)> {
    let items = list.split(',').filter(|item| !item.is_empty());
    items
        .map(|item| item.split_once('=').unwrap_or((item, "")))
        .map(|(name, weight)| (name.to_ascii_lowercase(), weight))
}

pub fn weighted_gpu_types(list: &str) -> impl Iterator<Item = String> {
    weights(list).filter_map(|(name, _)| Some(name.strip_prefix("gres/gpu:")?.into()))
}

fn unknown_resource(written: Written, typed: &str) -> Option<Diagnostic> {
    let name = typed.to_ascii_lowercase();
    let has_type = |kind: &&str| name.strip_prefix(kind).is_some_and(|rest| !rest.is_empty());
    if RESOURCES.contains(&&*name) || RESOURCE_TYPES.iter().any(has_type) {
        return None;
    }
    let hint = match closest(&name, RESOURCES.into_iter().chain(["gres/gpu"])) {
        _ if name.starts_with("gpu") => format!("write `gres/{name}`"),
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "write such as `cpu`, `mem`, `gres/gpu` or `license/NAME`".into(),
    };
    written.error(&format!("has `{typed}`, which is no resource"), hint)
}

fn wrong_weights(written: Written) -> Option<Diagnostic> {
    weights(written.value).find_map(|(name, weight)| {
        let amount = weight.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let has_unit = weight[amount.len()..].chars().take(1).all(|c| "KMGTPkmgtp".contains(c));
        unknown_resource(written, &name).or_else(|| match amount.parse::<f64>() {
            Ok(_) if has_unit => None,
            _ => written.error(&format!("has no weight for `{name}`"), "write such as `mem=0.25G`"),
        })
    })
}

fn is_mode(word: &&str) -> bool {
    !["GANG", "WITHIN", "PRIORITY"].iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// The unit may be cut short, and without one it is months.
fn is_age(value: &str) -> bool {
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase();
    unit.len() < value.len() && ["hours", "days", "months"].iter().any(|it| it.starts_with(&unit))
}

fn is_port(text: &str) -> bool {
    text.parse::<NonZeroU16>().is_ok()
}

fn is_license(item: &str) -> bool {
    let (name, count) = item.split_once([':', '=']).unwrap_or((item, ""));
    !name.contains(char::is_whitespace) && (count.is_empty() || count.parse::<u32>().is_ok())
}

/// Unlike most of Slurm's words, these count only in capitals.
fn unknown_rlimit(written: Written) -> Option<Diagnostic> {
    let names = written.value.split([',', ' ']).filter(|name| !name.is_empty());
    let mut names = names.map(|name| name.strip_prefix("RLIMIT_").unwrap_or(name));
    let unknown = names.find(|name| !RLIMITS.contains(name))?;
    let hint = format!("write ALL or NONE alone, or choose from {}", RLIMITS.join(", "));
    let found = written.error(&format!("has `{unknown}`, which is no limit"), hint);
    found.filter(|_| !matches!(written.value, "ALL" | "NONE"))
}

fn is_sharing(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    matches!(&*lower, "no" | "exclusive" | "yes" | "force")
        || matches!(lower.split_once(':'), Some(("yes" | "force", _)))
}

/// Slurm reads the digits at the start, and takes none for 0, which powers idle nodes down at once.
fn wrong_suspend_time(written: Written) -> Option<Diagnostic> {
    let knows_none = written.section != Section::Partition || written.release >= Release::V26_05;
    let mut nevers = ["INFINITE", "-1"].into_iter().chain(knows_none.then_some("NONE"));
    let is_never = nevers.any(|it| it.eq_ignore_ascii_case(written.value));
    let hint = "write seconds, with no unit, or `INFINITE`";
    let found = written.error("is not a number that Slurm reads", hint);
    found.filter(|_| !is_never && written.value.parse::<u32>().is_err())
}

/// Slurm only warns of the others.
fn wrong_scheduler_option(written: Written) -> Option<Diagnostic> {
    weights(written.value).find_map(|(option, value)| {
        let most = match &*option {
            "max_job_bf" => return written.error("has `max_job_bf`", "use `bf_max_job_test`"),
            "max_script_size" => 512 << 20,
            "max_submit_line_size" if written.release >= Release::V23_11 => 2 << 20,
            _ => return None,
        };
        let found =
            written.error(&format!("has too large a `{option}`"), format!("at most {most}"));
        found.filter(|_| number(value).is_some_and(|size| size > most))
    })
}
