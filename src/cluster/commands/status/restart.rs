//! Whether each daemon would come back from a restart, with every job.

use anyhow::Result;
use itertools::Itertools;

use super::health::by_text;
use crate::cluster::basics::Daemon;
use crate::cluster::checks::{Intent, Overlay, Proposal, Target, named_paths, rehearsal};
use crate::cluster::commands::site::Site;
use crate::cluster::model::Duty;
use crate::cluster::observe::trials;
use crate::cluster::remote::Sessions;
use crate::cluster::state::{Observation, Trials};
use crate::slurm::rehearsal::{Verdict, describe_jobs};

impl Site {
    pub(super) async fn restart_problems(
        &self,
        seen: &Observation,
        sessions: &Sessions,
    ) -> Result<Vec<String>> {
        let (blueprint, intent) = (self.blueprint(), Intent::of(Target::Running(Overlay::AsItIs)));
        // There is no cluster yet, or its daemons are stopped on purpose.
        let proposal = Proposal::new(&blueprint, seen, intent).ok();
        let Some(proposal) = proposal.filter(|_| seen.journal.interruption().is_none()) else {
            return Ok(Vec::new());
        };
        let controllers = seen.set_up(self.cluster.controllers());
        let controllers = controllers.filter(|(_, host)| host.state_dir.saved_at.is_some());
        let controllers = controllers.map(|(member, _)| member.host.clone()).collect_vec();
        let searches = named_paths::searches(&proposal, true);
        Ok(problems(
            &proposal,
            &trials::make(sessions, &proposal, &controllers, searches, false).await?,
        ))
    }
}

fn problems(proposal: &Proposal, trials: &Trials) -> Vec<String> {
    let Proposal { cluster, seen, .. } = proposal;
    let mut found = Vec::new();
    for (host, rehearsal) in &trials.rehearsals {
        let mut add = |problem: String| found.push((host.clone(), problem));
        let is_holder = proposal.state_holder().is_some_and(|holder| holder.host == *host);
        let room = rehearsal.room.filter(|_| is_holder);
        room.and_then(|it| rehearsal::lack_of_room(&cluster.state_dir.value, it))
            .into_iter()
            .for_each(&mut add);
        match &rehearsal.verdict {
            Verdict::Fails(words) => {
                add(format!("would not survive a restart: {}", words.join("; ")))
            }
            Verdict::Starts(losses) if is_holder => {
                let jobs = losses.ended.iter().chain(&losses.unsaved).collect_vec();
                let jobs = (!jobs.is_empty()).then(|| describe_jobs(&jobs));
                let reservations = rehearsal::lost_reservations(proposal, losses)
                    .map(|it| format!("reservation {it}"));
                let lost = jobs.into_iter().chain(reservations).join(", ");
                if !lost.is_empty() {
                    add(format!("a restart of slurmctld would lose {lost}"));
                }
            }
            _ => {}
        }
    }
    for (host, paths) in &trials.missing_paths {
        let lacks =
            paths.iter().map(|it| format!("lacks {}, which {} names", it.path, it.named_by));
        found.extend(lacks.map(|problem| (host.clone(), problem)));
    }
    if let Some((holder, own, theirs)) = seen.disagreeing_ids(cluster) {
        let problem = format!(
            "would not survive a restart: its cluster id is {own} and the database's is {theirs}, which apply mends"
        );
        found.push((holder.host.clone(), problem));
    }
    for (member, host) in seen.set_up(&cluster.members) {
        let needed = [
            (Daemon::Munge, member.runs_slurm()),
            (Daemon::Slurmdbd, member.is(Duty::Dbd)),
            (Daemon::Slurmctld, member.is(Duty::Controller)),
            (Daemon::Slurmd, member.is_node()),
        ];
        let unenabled = needed
            .into_iter()
            .filter(|&(it, is_needed)| is_needed && host.runs(it) && !host.is_enabled(it));
        found.extend(
            unenabled.map(|(it, _)| (member.host.clone(), format!("{it} does not start at boot"))),
        );
    }
    by_text(found.into_iter()).iter().map(ToString::to_string).collect()
}
