//! Regular dumps of the accounting database, with a copy of each on another host.

use serde::Serialize;

use super::{HostView, Part, Role};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::diagnostic::Diagnostic;
use crate::value::Value;
use crate::variables::form::{count, port, switch, text, text_that};
use crate::variables::{Reading, Variable, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Storage",
    variables: &[Switch::definitions],
    read,
    roles: &[Role("database_dumps", "dumps", |cluster, it| {
        (cluster.parts.get::<Dumps>().is_some() && it.is(Duty::Dbd)) || is_keeper(cluster, it)
    })],
    for_roles: Some(("dumps", for_roles)),
    ..Part::EMPTY
};

/// Owns the copies of the dumps, and can do nothing but receive them.
pub(super) const ACCOUNT: &str = "slurm-dumps";

variables! {
    struct Switch {
        /// `true` or a mapping, for regular dumps of the accounting database
        slurm_db_dumps: Option<(Dumps, Variable)> = false => switch::<Dumps>(),
    }
}

variables! {
    #[derive(Serialize)]
    struct Dumps {
        /// When, as systemd's `OnCalendar` reads it
        schedule: String = "daily" => {
            text_that("a time as systemd reads it, such as `daily` or `Sun 03:00`", is_schedule)
        },
        /// How many dumps are kept
        keep: u32 = 14 => count(10_000),
        /// Another host, which gets a copy of each. Without it: Preferably an NFS server
        keeper as "copy_to": Option<String> => text(),
        /// That host's SSH port
        ssh_port: u32 = 22 => port(),
    }
}

fn is_schedule(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || " *:-,./~_".contains(c))
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    let Switch { slurm_db_dumps: Some((dumps, variable)) } = reading.shared() else { return };
    let dumps = with_keeper(dumps, &variable, cluster, reading.is_sample);
    cluster.parts.set(reading.found.keep(dumps));
}

/// A cluster of one host has no keeper.
fn with_keeper(
    dumps: Dumps,
    variable: &Variable,
    cluster: &Cluster,
    is_sample: bool,
) -> Result<Dumps, Diagnostic> {
    cluster.expect_database(variable)?;
    let others = || cluster.members.iter().filter(|member| !member.is(Duty::Dbd));
    let named = others().find(|member| dumps.keeper.as_deref() == Some(&member.host));
    if dumps.keeper.is_some() && named.is_none() && !is_sample {
        return Err(variable.error_in("copy_to", "must be another host of the cluster"));
    }
    let rank = |it: &&Member| (it.is_node(), it.is(Duty::Login), !it.is(Duty::NfsServer));
    let keeper = named.or_else(|| others().min_by_key(rank));
    Ok(Dumps { keeper: keeper.map(|member| member.host.to_string()), ..dumps })
}

pub(super) fn is_keeper(cluster: &Cluster, member: &Member) -> bool {
    cluster.parts.get().is_some_and(|it: &Dumps| it.keeper.as_deref() == Some(&member.host))
}

#[derive(Serialize)]
struct ForRoles<'a> {
    #[serde(flatten)]
    settings: &'a Dumps,
    maker: &'a str,
    account: &'a str,
}

fn for_roles(HostView { cluster, .. }: &HostView) -> Value {
    let dumps = cluster.parts.get().zip(cluster.dbd());
    Value::of(dumps.map(|(settings, dbd)| ForRoles {
        settings,
        maker: &dbd.host,
        account: ACCOUNT,
    }))
}
