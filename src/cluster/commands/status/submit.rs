//! Submits test jobs as a user would, and leaves none behind.

use std::time::Duration;

use anyhow::{Context, Result};

use super::jobs::{Outcome, Setback};
use crate::cluster::model::{Cluster, Duty};
use crate::cluster::remote::{Sessions, scontrol};
use crate::cluster::state::Observation;
use crate::host::{Command, Output, Session};
use crate::slurm::output::srun;
use crate::slurm::output::srun::Refusal;

/// How long a job waits for a node before the partition counts as busy.
const WAIT_SECONDS: u64 = 10;
/// For prologs and epilogs, which a job's time limit does not cover.
const GRACE_SECONDS: u64 = 120;

pub struct Submitter<'a> {
    pub session: &'a Session,
    /// In the order in which they are tried.
    users: Vec<&'a str>,
    may_use_root: bool,
    /// Unique to the run, so that cancelling by it touches no other job.
    job_name: String,
}

pub struct Job {
    /// Those of srun, with the program last.
    pub arguments: Vec<String>,
    pub minutes: u64,
    /// Not if its program was found on the nodes, where others may have put it.
    pub suits_root: bool,
}

/// What a job printed, and who ran it.
pub struct Ran<'a> {
    pub user: &'a str,
    pub output: String,
}

impl<'a> Submitter<'a> {
    pub fn new(
        cluster: &'a Cluster,
        user: Option<&'a str>,
        seen: &'a Observation,
        sessions: &'a Sessions,
    ) -> Result<Self> {
        let logins = seen.set_up(cluster.with_duty(Duty::Login));
        let mut hosts = logins.chain(seen.active_controller(cluster));
        let (member, host) = hosts.next().context("no host can submit a job")?;
        let declared = cluster.users.iter().filter(|user| !user.is_locked);
        let declared = declared.map(|user| &*user.name).find(|name| host.user(name).is_some());
        Ok(Self {
            session: &sessions[&member.host],
            users: match user {
                Some(user) => vec![user],
                None => declared.into_iter().chain(["nobody"]).collect(),
            },
            may_use_root: user.is_none(),
            job_name: format!("slurmforge-test-{:08x}", rand::random::<u32>()),
        })
    }

    /// Runs it as the first user whom Slurm admits.
    pub async fn run(&self, job: &Job) -> Result<Ran<'a>, Setback> {
        let root = (self.may_use_root && job.suits_root).then_some("root");
        let mut first_refusal = None;
        for user in self.users.iter().copied().chain(root) {
            let failed = |cause| (Outcome::Failed, format!("as {user}: {cause}"));
            let output = self.srun(job, user).await.map_err(|it| failed(format!("{it:#}")))?;
            if output.succeeded() {
                return Ok(Ran { user, output: output.text().into() });
            }
            let stderr = output.error_text();
            match srun::refusal(user, &stderr, &self.why_it_waited(&stderr).await) {
                Some(Refusal::Busy) => {
                    return Err((Outcome::Busy, format!("no room within {WAIT_SECONDS} seconds")));
                }
                Some(Refusal::NotThisUser(reason)) => {
                    first_refusal.get_or_insert(format!("not open to {user}: {reason}"));
                }
                None => return Err(failed(srun::cause(&output.text(), &stderr))),
            }
        }
        Err((Outcome::Skipped, format!("{}; try --test-user", first_refusal.unwrap_or_default())))
    }

    async fn srun(&self, job: &Job, user: &str) -> Result<Output> {
        let command = Command::new(["runuser", "-u", user, "--", "srun", "--chdir=/"])
            .arg(format!("--job-name={}", self.job_name))
            .arg(format!("--immediate={WAIT_SECONDS}"))
            .args([format!("--time={}", job.minutes), "--time-min=1".into()])
            .args(&job.arguments)
            .cwd("/")
            .timeout(Duration::from_secs(WAIT_SECONDS + job.minutes * 60 + GRACE_SECONDS));
        self.session.run(&command).await
    }

    /// srun calls the nodes busy whatever held the job up. The queue keeps the real reason.
    async fn why_it_waited(&self, stderr: &str) -> String {
        let Some(job) = srun::queued_job(stderr) else { return String::new() };
        let words = ["squeue", "--all", "--states=all", "--noheader", "--format=%r", "--jobs", job];
        let answer = self.session.query(&scontrol::command(&words)).await;
        answer.map(|it| it.text().trim().to_owned()).unwrap_or_default()
    }

    /// srun withdraws its own job, unless it was killed.
    pub async fn clean_up(&self) -> Result<()> {
        let command = Command::script(include_str!("clean_up.sh"), [&self.job_name]);
        let output = self.session.run(&command.timeout(Duration::from_secs(GRACE_SECONDS))).await?;
        output.check().with_context(|| format!("cannot cancel the jobs {}", self.job_name))?;
        Ok(())
    }
}
