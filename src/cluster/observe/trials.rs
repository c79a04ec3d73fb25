//! Tries a configuration out, and changes nothing.

use std::time::Instant;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use itertools::Itertools;

use super::rehearsal::{Stage, rehearse};
use crate::cluster::basics::HostName;
use crate::cluster::checks::Proposal;
use crate::cluster::checks::named_paths::Search;
use crate::cluster::remote::Sessions;
use crate::cluster::state::Trials;
use crate::host::{Command, Session};
use crate::slurm::site_files::{self, NamedPath, plugins_required_by};

pub async fn make(
    sessions: &Sessions,
    proposal: &Proposal<'_>,
    controllers: &[HostName],
    searches: Vec<Search<'_>>,
    awaits_saves: bool,
) -> Result<Trials> {
    let Proposal { cluster, seen, goal, .. } = proposal;
    let active = seen.active_controller(cluster).filter(|_| seen.queue.is_some());
    let rehearsals = controllers.iter().map(async |host| {
        let (session, state) =
            sessions.get(host).zip(seen.hosts.get(host)).context("cannot be reached")?;
        let is_live = active.is_some_and(|(member, _)| member.host == *host);
        let stage = Stage { session, host: state, config: &goal.config, is_live, staged: None };
        let (started, failure) = (Instant::now(), || format!("cannot rehearse on {host}"));
        let rehearsal = rehearse(proposal, stage, awaits_saves).await.with_context(failure)?;
        tracing::debug!(seconds = started.elapsed().as_secs_f64(), "rehearsed");
        let mut after_rollout = None;
        if let Some(config) = &proposal.config_after_rollout() {
            let later = rehearse(proposal, Stage { config, ..stage }, false).await;
            after_rollout = Some((host.clone(), later.with_context(failure)?.verdict));
        }
        anyhow::Ok(((host.clone(), rehearsal), after_rollout))
    });
    let folders = goal.config.files.slurm.get("PluginDir").unwrap_or_default();
    let coming = &goal.config.text.site_files().map(|(name, _)| site_files::path(name)).join(":");
    let searches = searches.into_iter().filter_map(|it| Some((sessions.get(&it.member.host)?, it)));
    let searches = searches.map(async |(session, search)| {
        let host = search.member.host.clone();
        let paths = missing(session, search, [folders, coming, &cluster.slurm_user]).await;
        let failure = || format!("{host}: cannot look for the paths that the settings name");
        anyhow::Ok((host.clone(), paths.with_context(failure)?))
    });
    let (rehearsals, missing) = futures::join!(try_join_all(rehearsals), try_join_all(searches));
    let (rehearsals, after_rollout): (_, Vec<_>) = rehearsals?.into_iter().unzip();
    Ok(Trials {
        config: goal.config.text.clone(),
        rehearsals,
        after_rollout: after_rollout.into_iter().flatten().collect(),
        missing_paths: missing?.into_iter().collect(),
    })
}

async fn missing(
    session: &Session,
    search: Search<'_>,
    [folders, coming, user]: [&str; 3],
) -> Result<Vec<NamedPath>> {
    let Search { mut paths, plugstacks, leaving, .. } = search;
    for path in plugstacks {
        let text = session.reading(|seen| seen.content(path)).await?.unwrap_or_default();
        let name = path.trim_start_matches(site_files::FOLDER);
        paths.extend(plugins_required_by(name, &String::from_utf8_lossy(&text)));
    }
    let arguments = paths.iter().flat_map(|it| [it.need.into(), &*it.path]).collect_vec();
    let command = Command::script(
        include_str!("named_paths.sh"),
        [folders, &leaving.join(":"), coming, user],
    )
    .args(arguments);
    let output = session.get(command).await?;
    let answers = output.check()?.text();
    let missing = paths.into_iter().zip(answers.lines()).filter(|(_, answer)| *answer == "no");
    Ok(missing.map(|(path, _)| path).collect())
}
