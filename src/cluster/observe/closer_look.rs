//! Asks Slurm what its jobs hold and have used, and what names a QOS or an account.

use anyhow::{Context, Result};
use rand::distr::{Alphabetic, SampleString};

use crate::cluster::checks::Proposal;
use crate::cluster::remote::Sessions;
use crate::cluster::remote::sacctmgr::Database;
use crate::cluster::remote::scontrol::command;
use crate::cluster::state::CloserLook;
use crate::host::{Command, Session};
use crate::slurm::accounting::Declared;
use crate::slurm::{accounting, output};

async fn ask(session: &Session, command: Command) -> Result<String> {
    Ok(session.query(&command).await?.check()?.text().into_owned())
}

pub async fn take(
    sessions: &Sessions,
    Proposal { cluster, seen, .. }: &Proposal<'_>,
) -> Result<CloserLook> {
    let controller = seen.active_controller(cluster).and_then(|(it, _)| sessions.get(&it.host));
    let controller = controller.context("no controller can be reached")?;
    let boundary = format!("_{}", Alphabetic.sample_string(&mut rand::rng(), 12));
    let jobs = ask(controller, command(&[]).args(output::terms_command(&boundary))).await?;
    let reservations = ask(controller, command(output::RESERVATIONS_COMMAND)).await?;
    let mut look = CloserLook::default();
    look.workload.jobs = output::parse_terms(&jobs, &boundary)?;
    output::add_named_nodes(&mut look.workload.jobs, seen.queue.iter().flat_map(|it| &it.jobs));
    look.workload.reservations = output::parse_reservations(&reservations)?;
    let dbd = cluster.dbd().filter(|_| seen.accounting.is_some());
    if let Some(session) = dbd.and_then(|dbd| sessions.get(&dbd.host)) {
        let declared = &Declared { owns_qos: true, ..Declared::default() };
        look.book =
            Some(Database { session, cluster: &cluster.name.value, declared }.read().await?);
        let defaults = ask(session, command(accounting::DEFAULT_QOS_COMMAND)).await?;
        look.default_qos = accounting::parse_default_qos(&defaults);
        look.workload.usage =
            output::parse_usage(&ask(controller, command(output::USAGE_COMMAND)).await?);
    }
    Ok(look)
}
