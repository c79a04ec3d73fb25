//! Asks hosts an operation's questions.

use anyhow::{Context, Result};
use futures::{StreamExt, stream};

use super::rehearsal::rehearse_version;
use crate::cluster::basics::{HostName, paths};
use crate::cluster::checks::{self, Proposal};
use crate::cluster::goal::driver;
use crate::cluster::parts::{nvidia, packages};
use crate::cluster::remote::scripts::{
    self, DatabaseAction, DumpAction, JobsAction, Scripts, StateAction,
};
use crate::cluster::remote::{DOWNLOADS, Sessions, failure};
use crate::cluster::state::{Answer, Question};
use crate::diagnostic::Kind;
use crate::engine::Engine;
use crate::host::Command;
use crate::software::Dotted;
use crate::software::nvidia::{driver_packages, fabric_packages, imex_packages};

pub async fn ask(
    engine: &Engine,
    sessions: &Sessions,
    proposal: &Proposal<'_>,
    questions: Vec<(HostName, Question)>,
) -> Vec<Answer> {
    let scripts = Scripts::of(proposal);
    let ask = async |host: &HostName, question: &Question| {
        let session = sessions.get(host).context("cannot be reached")?;
        let command = match question {
            Question::Dumps => Command::script(r#"[ ! -d "$1" ] || ls "$1""#, [paths::DUMPS]),
            Question::DatabaseAge => scripts.dump(DumpAction::Age),
            Question::RoomForDump => scripts.database(DatabaseAction::Room, "", None),
            Question::RoomForState => scripts.state(StateAction::Room, ""),
            Question::Packages(version) => scripts::check_packages(*version, None),
            Question::NewController(version) => {
                let verdict = rehearse_version(proposal, host, session, *version).await?;
                return Ok(checks::rehearsal::judge_version(*version, &verdict)
                    .map_or(Ok(String::new()), Err));
            }
            Question::OwnPlugins => scripts::jobs(JobsAction::Plugins),
            Question::StepManagers => scripts::jobs(JobsAction::StepManagers),
            Question::Survivors => scripts::jobs(JobsAction::Survivors),
            Question::Sessions => scripts::jobs(JobsAction::Sessions),
            Question::Builds { may_build } => scripts::list_builds(*may_build),
            Question::Driver(version) => driver_query(engine, proposal, host, version)?,
            Question::DumpIsWhole(folder) => scripts.database(DatabaseAction::Check, folder, None),
            Question::StateCopyIsWhole(folder) => scripts.state(StateAction::Check, folder),
            Question::DatabaseIsUnchanged(folder) => {
                scripts.database(DatabaseAction::Compare, folder, None)
            }
            Question::QueueIsUnchanged(folder) => scripts.state(StateAction::Compare, folder),
        };
        let output = session.query(&command).await?;
        anyhow::Ok(Ok(output.check()?.text().into_owned()))
    };
    let answers = stream::iter(questions).map(async |(host, question)| {
        let result = ask(&host, &question).await;
        let result = result.unwrap_or_else(|error| Err(failure(&error).with_kind(Kind::Error)));
        Answer { host, question, result }
    });
    answers.buffered(DOWNLOADS).collect().await
}

fn driver_query(
    engine: &Engine,
    proposal: &Proposal,
    host: &HostName,
    version: &Dotted,
) -> Result<Command> {
    let (member, host) =
        proposal.seen.reached(proposal.cluster.member(host)).next().context("cannot be reached")?;
    let is_debian = host.installed.is_debian();
    let own = |key| packages::own_names(engine, member, key);
    let usual = || driver_packages(version, member.software.has_open_modules, is_debian);
    let packages = own("nvidia_driver")?.unwrap_or_else(usual);
    let mut fabric = Vec::new();
    if driver::needs_fabric_manager(member, host) {
        fabric = own("fabric_manager")?.unwrap_or(fabric_packages(version, is_debian));
    }
    if member.software.imex_domain.is_some() {
        fabric.extend(own("imex")?.unwrap_or_else(|| imex_packages(version)));
    }
    Ok(scripts::check_driver(nvidia::source(member), version, &packages, &fabric))
}
