//! `restore-db`, and the same for an apply that finds the database's host reinstalled.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use jiff::Timestamp;

use super::{Next, Operation, Step, Task, converge};
use crate::cluster::basics::{Action, Daemon, HostName};
use crate::cluster::checks::{Checked, Intent, Overlay, Proposal, Target};
use crate::cluster::model::Cluster;
use crate::cluster::state::{Dump, Observation, Question};
use crate::diagnostic::Diagnostic;

/// What may become of the tables that the database has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacing {
    Nothing,
    /// Only if the dump has every job that they have.
    KnownJobs,
    Anything,
}

#[derive(Clone, Default)]
pub struct RestoreOptions {
    /// The dump's name, or a part of it.
    pub dump: Option<String>,
    pub force: bool,
}

pub struct RestoreDb {
    options: RestoreOptions,
    phase: Phase,
}

enum Phase {
    Ask,
    Load,
    /// The controllers get to know the database, and it gets the inventory's newer accounts.
    Introduce,
}

pub fn questions(Proposal { cluster, seen, .. }: &Proposal) -> Vec<(HostName, Question)> {
    seen.reached(&cluster.members).map(|(it, _)| (it.host.clone(), Question::Dumps)).collect()
}

/// From the answers to [`questions`].
pub fn into_empty_database(proposal @ Proposal { cluster, seen, .. }: &Proposal) -> Option<Step> {
    let dump = Dump::among(&seen.answers).pop()?;
    let (dbd, _) = seen.reached(cluster.dbd()).find(|(dbd, host)| proposal.is_ready(dbd, host))?;
    Some(Step::task(Task::LoadDump(dump, Replacing::Nothing), [dbd]))
}

impl RestoreDb {
    pub fn new(options: RestoreOptions) -> Self {
        Self { options, phase: Phase::Ask }
    }

    /// A database that has started afresh is dumped too, so the newest dump may be of no use.
    /// `None` if a run that was killed has loaded one, and the controllers do not know of that yet.
    fn choose(&self, cluster: &Cluster, seen: &Observation) -> Result<Option<Dump>> {
        let dumps = Dump::among(&seen.answers);
        let age = seen.answers.iter().find(|it| it.question == Question::DatabaseAge);
        let age = age.context("the database was not asked")?.result.clone()?;
        let began = age.trim().parse().ok().and_then(|it| Timestamp::from_second(it).ok());
        let fitting = dumps.iter().filter(|dump| match &self.options.dump {
            Some(part) => dump.name.contains(part.rsplit('/').next().unwrap_or(part)),
            None => began.is_none_or(|began| dump.made_at < began),
        });
        let fitting = fitting.collect_vec();
        let is_clear = self.options.dump.is_none() || fitting.iter().map(|it| &it.name).all_equal();
        if let Some(&dump) = fitting.last().filter(|_| is_clear) {
            return Ok(Some(dump.clone()));
        }
        if dumps.is_empty() {
            let found = Diagnostic::error("no host that answers has a dump of the database");
            bail!(found.with_hint("`slurm_db_dumps: true` has them made"));
        }
        let problem = match (&self.options.dump, fitting.is_empty()) {
            (None, _) if seen.disagreeing_ids(cluster).is_some() => return Ok(None),
            (None, _) => "the database is older than every dump, so it has not been lost".into(),
            (Some(part), true) => format!("no dump's name has `{part}`"),
            (Some(part), false) => format!("several dumps' names have `{part}`"),
        };
        let names = dumps.iter().map(|it| format!("\n  {}", it.name)).dedup().tail(20).join("");
        bail!(Diagnostic::error(problem).with_hint(format!("name one of these:{names}")))
    }
}

impl Operation for RestoreDb {
    fn intent(&self, _: &Cluster, _: &Observation) -> Result<Option<Intent>> {
        let has_new_database = matches!(self.phase, Phase::Introduce);
        Ok(Some(Intent { has_new_database, ..Intent::of(Target::Running(Overlay::AsItIs)) }))
    }

    fn is_tried_first(&self) -> bool {
        true
    }

    fn will_reconfigure(&self, _: &Checked) -> bool {
        true
    }

    fn next(&mut self, checked: &Checked) -> Result<Next> {
        let Proposal { cluster, seen, .. } = **checked;
        let Some((dbd, _)) = seen.set_up(cluster.dbd()).next() else {
            bail!(Diagnostic::error("no host of `slurm_dbd` is set up and answers").with_hint(
                "after a reinstall, `slurmforge apply --replace HOST` restores the newest dump",
            ));
        };
        Ok(match self.phase {
            Phase::Ask => {
                self.phase = Phase::Load;
                let age = (dbd.host.clone(), Question::DatabaseAge);
                Next::Ask(questions(checked).into_iter().chain([age]).collect())
            }
            Phase::Load => {
                self.phase = Phase::Introduce;
                let replacing =
                    if self.options.force { Replacing::Anything } else { Replacing::KnownJobs };
                let load = match self.choose(cluster, seen)? {
                    Some(dump) => Step::task(Task::LoadDump(dump, replacing), [dbd]),
                    None => Step::note(
                        "No dump is loaded, since the database is older than all of them. The \
                         controllers have yet to accept it.",
                    ),
                };
                Next::Steps(vec![
                    Step::heading("The accounting database"),
                    load,
                    Step::service(Daemon::Slurmdbd, Action::Start, [dbd]),
                ])
            }
            Phase::Introduce => {
                let mut steps = converge::steps_with_accounts(checked);
                steps.push(Step::note(
                    "Tables that a dump replaces stay in a database called slurmforge_replaced_TIME.",
                ));
                Next::Finish(steps)
            }
        })
    }
}
