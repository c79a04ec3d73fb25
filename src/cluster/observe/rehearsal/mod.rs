//! Runs a throwaway slurmctld on a controller, in a sandbox from which it can touch nothing real.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::cluster::basics::{HostName, Parsed, Version, paths};
use crate::cluster::checks::Proposal;
use crate::cluster::remote::{scontrol, scripts};
use crate::cluster::state::{HostState, Rehearsal, Room};
use crate::host::{Command, Session};
use crate::slurm::output::{NODES_SCRIPT, parse_nodes};
use crate::slurm::rehearsal::{LIST_SCRIPT, Listing, Losses, Verdict, complaints, stage};
use crate::slurm::site_files;

const REHEARSE: &str = concat!(include_str!("../programs.sh"), include_str!("rehearse.sh"));
const SANDBOX: &str = include_str!("sandbox.sh");

/// slurmctld has a minute of these.
const SECONDS: u64 = 90;

/// How often the next save is awaited, for up to six seconds each.
const SAVES: usize = 3;

/// A controller that is to rehearse.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub session: &'a Session,
    pub host: &'a HostState,
    pub config: &'a Parsed,
    /// Whether it is in control and answers, so that the rehearsal is compared with it.
    pub is_live: bool,
    /// The folder of a Slurm that is to run in place of the installed one.
    pub staged: Option<&'a str>,
}

/// How the slurmctld of another version takes the files and the state. It is not installed for that.
pub async fn rehearse_version(
    proposal: &Proposal<'_>,
    host: &HostName,
    session: &Session,
    version: Version,
) -> Result<Verdict> {
    let Proposal { seen, goal, .. } = proposal;
    let folder = format!("{}-on-trial-{:08x}", paths::STAGED, rand::random::<u32>());
    let rehearsal = async {
        session.query(&scripts::check_packages(version, Some(&folder))).await?.check()?;
        let (host, is_live) = (&seen.hosts[host], seen.queue.is_some());
        let stage = Stage { session, host, config: &goal.config, is_live, staged: Some(&folder) };
        rehearse(proposal, stage, false).await
    };
    let rehearsal = rehearsal.await;
    session.query(&Command::new(["rm", "-rf", "--", &folder])).await?;
    Ok(rehearsal?.verdict)
}

/// If it `awaits_saves`, the outcome covers every job that there is now.
pub async fn rehearse(
    proposal: &Proposal<'_>,
    stage: Stage<'_>,
    awaits_saves: bool,
) -> Result<Rehearsal> {
    let (mut rehearsal, mut saved_at) = attempt(proposal, stage, "").await?;
    let mut awaited = None;
    for saves in 0..=SAVES {
        let Verdict::Starts(Losses { young, unsaved, .. }) = &mut rehearsal.verdict else { break };
        let awaited: &HashSet<_> =
            awaited.get_or_insert_with(|| young.iter().map(|it| it.array).collect());
        young.retain(|job| awaits_saves && awaited.contains(&job.array));
        if young.is_empty() || saves == SAVES {
            unsaved.append(young);
            break;
        }
        (rehearsal, saved_at) = attempt(proposal, stage, &saved_at).await?;
    }
    Ok(rehearsal)
}

/// First waits for a newer state than that of the date `outdated`. Also returns the date of its own.
async fn attempt(
    proposal: &Proposal<'_>,
    Stage { session, host, config, is_live, staged }: Stage<'_>,
    outdated: &str,
) -> Result<(Rehearsal, String)> {
    let cluster = proposal.cluster;
    let limit = Duration::from_secs(SECONDS + 10);
    let sandbox = [&*cluster.state_dir.value, &cluster.slurm_user, stage::FOLDER, stage::ADDRESS];
    let seconds = if cluster.rehearses { SECONDS.to_string() } else { String::new() };
    let command = Command::script(REHEARSE, [SANDBOX, &seconds, outdated]).args(sandbox);
    // Slurm overwrites the reason of a node that a change makes invalid, so it must be known before.
    let list_script = match proposal.seen.queue {
        Some(_) => LIST_SCRIPT.into(),
        None => format!("({LIST_SCRIPT}) || exit\necho '== nodes'\n{NODES_SCRIPT}"),
    };
    let command =
        command.arg(list_script).arg(staged.unwrap_or_default()).args(proposal.files_leaving(host));
    let command = command.stdin(archive(config)?).timeout(limit).patience(limit * 2);
    let output = session.query(&command).await?;
    let text = output.text();
    let (head, rest) = text.split_once("== ").unwrap_or((&text, ""));
    let after = |word| head.lines().find_map(|line| line.strip_prefix(word)).unwrap_or_default();
    let mut nodes = Vec::new();
    let verdict = if let Some(log) = rest.strip_prefix("fails\n") {
        Verdict::Fails(complaints(log))
    } else if let Some((listing, log)) = rest.split_once("\n== starts\n") {
        let began = after("began ").parse().context("cannot read the host's clock")?;
        let (listing, shown_nodes) = listing.split_once("\n== nodes\n").unwrap_or((listing, ""));
        nodes = parse_nodes(shown_nodes)?;
        let rehearsed = Listing::parse(listing.trim_start_matches("listing").trim())?;
        let live = if is_live { Some(list(session).await?) } else { None };
        Verdict::Starts(Losses::between(live.as_ref(), &rehearsed, began, log))
    } else {
        let said = output.error_text();
        let reason = said.lines().rfind(|line| !line.starts_with(' '));
        Verdict::Impossible(reason.unwrap_or("it took too long").into())
    };
    Ok((Rehearsal { verdict, room: Room::parse(head), nodes }, after("saved ").into()))
}

async fn list(session: &Session) -> Result<Listing> {
    let output = session.query(&scontrol::command(&["sh", "-c", LIST_SCRIPT])).await?;
    Listing::parse(&output.check().context("the controller has stopped answering")?.text())
}

/// It goes through stdin, since the files may hold passwords.
fn archive(config: &Parsed) -> Result<Vec<u8>> {
    let files = stage::files(config);
    let shells = files.iter().filter_map(|(name, text)| Some((site_files::shell(text)?, name)));
    let scripts = shells.map(|(shell, name)| format!("{shell} {name}\n")).join("");
    let own = [("scripts", scripts), ("nodes", stage::hosts(&config.files.slurm))];
    let own = own.iter().map(|(name, text)| (name.to_string(), &**text));
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in own.chain(files.iter().map(|(it, text)| (format!("slurm/{it}"), &**text))) {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(if site_files::is_script(text) { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        // Slurm takes a Lua script of no date for one that it has loaded.
        header.set_mtime(86_400);
        tar.append_data(&mut header, path, text.as_bytes())?;
    }
    Ok(tar.into_inner()?)
}
