//! The work of upgrades and key rotations on single hosts.

use anyhow::{Context, Result};
use futures::future::{join_all, try_join};
use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::upgrade::announcement;
use super::{Outcomes, Performer, make_folder_of};
use crate::cluster::basics::{HostName, paths, short_name};
use crate::cluster::plan::{Replacing, Task};
use crate::cluster::remote;
use crate::cluster::remote::scripts::{
    self, DatabaseAction, DumpAction, KeyAction, PackagesAction, StateAction,
};
use crate::host::{Body, Command, FileWrite, Session};
use crate::modules::common::local_checksum;

/// Well within the hour for which the hosts watch.
const SECONDS_TO_LEAD: i64 = 900;

/// Each proof of a key runs two commands on the controller.
const PROOFS_AT_ONCE: usize = 4;

impl Performer<'_> {
    pub(super) async fn task(&self, task: &Task, hosts: &[HostName]) -> Result<Outcomes> {
        let scripts = self.scripts();
        let command = match task {
            Task::CompileSlurm(compilation) => return self.compile(compilation, hosts).await,
            Task::CopySlurm { from, build } => return self.copy_build(from, build, hosts).await,
            Task::StageSlurm(version) => return self.stage(*version, hosts).await,
            Task::SwitchSlurm(switch) => return Ok(self.switch(switch, hosts).await),
            Task::HoldSrun(version) => scripts::packages(PackagesAction::HoldSrun, *version),
            Task::Unstage => scripts::packages(PackagesAction::Unstage, self.checked.goal.version),
            Task::InstallSlurm(version) => scripts::packages(PackagesAction::Install, *version),
            Task::AwaitPackages => {
                let outcomes = self.run(hosts, &scripts::await_packages()).await.into_iter();
                return Ok(outcomes.map(|(host, it)| (host, it.map(|_| false))).collect());
            }
            Task::ConvertCopy(folder, to) => {
                scripts.database(DatabaseAction::Convert, folder, Some(*to))
            }
            Task::SwitchDatabase(folder, to) => {
                scripts.database(DatabaseAction::Switch, folder, Some(*to))
            }
            Task::TakeBackDatabase(folder) => {
                let take_back = async |_: &_, session: &_| {
                    for action in [DatabaseAction::Interrupt, DatabaseAction::TakeBack] {
                        remote::run(session, &scripts.database(action, folder, None)).await?;
                    }
                    Ok(())
                };
                return Ok(self.on_all(hosts, take_back).await);
            }
            Task::ProveDump(folder) => scripts.database(DatabaseAction::Prove, folder, None),
            Task::CompareDatabase(folder) => {
                scripts.database(DatabaseAction::Compare, folder, None)
            }
            Task::RestoreDatabase(folder) => {
                scripts.database(DatabaseAction::Restore, folder, None)
            }
            Task::Announce(work) => announcement(*work),
            Task::Tend(work) => return self.tend(*work, hosts).await,
            Task::LoadDump(dump, replacing) => {
                let command = scripts.dump(match replacing {
                    Replacing::Nothing => DumpAction::Fill,
                    Replacing::KnownJobs => DumpAction::Replace,
                    Replacing::Anything => DumpAction::Overrule,
                });
                let load = async |_: &_, session: &_| {
                    bring(self.session(&dump.host)?, &dump.path(), session).await?;
                    remote::run(session, &command).await
                };
                return Ok(self.on_all(hosts, load).await);
            }
            Task::RestoreState(folder) => scripts.state(StateAction::Restore, folder),
            Task::StopIfQueueIsEmpty => scripts.state(StateAction::StopIfEmpty, ""),
            Task::StopIfQueueIsUnchanged(folder) => {
                scripts.state(StateAction::StopIfUnchanged, folder)
            }
            Task::FollowKeySwitch { leader } => {
                scripts::key(KeyAction::Follow).args(self.endpoint(leader)?)
            }
            Task::LeadKeySwitch => scripts::key(KeyAction::Lead)
                .arg((Timestamp::now().as_second() + SECONDS_TO_LEAD).to_string()),
            Task::SwitchKey => scripts::key(KeyAction::Switch),
            Task::EndKeySwitch => scripts::key(KeyAction::Settle),
            Task::StageKey(key) => {
                let file = FileWrite::new(paths::NEXT_MUNGE_KEY, Body::Bytes(key.bytes().clone()));
                let file = file.owned_by("munge", "munge").with_mode(0o400);
                return Ok(self
                    .on_all(hosts, async |_, session| {
                        make_folder_of(session, paths::MUNGE_KEY, "munge").await?;
                        session.put(&file).await.map(drop)
                    })
                    .await);
            }
            Task::ProveKey { leader } => {
                let (leader, turns) = (self.session(leader)?, Semaphore::new(PROOFS_AT_ONCE));
                let prove = async |_: &_, session: &_| {
                    let _turn = turns.acquire().await?;
                    try_join(pass_credential(leader, session), pass_credential(session, leader))
                        .await
                        .map(drop)
                };
                return Ok(self.on_all(hosts, prove).await);
            }
            Task::RebuildForSlurm => return self.rebuild(hosts).await,
        };
        Ok(self.on_all(hosts, async |_, session| remote::run(session, &command).await).await)
    }

    /// The address and the port at which Slurm's commands find a controller.
    fn endpoint(&self, controller: &HostName) -> Result<[String; 2]> {
        let conf = &self.checked.goal.config.files.slurm;
        let own =
            self.checked.cluster.member(controller).map(|member| short_name(member.host_name()));
        let listed = conf.controllers().into_iter().find(|it| Some(short_name(&it.name)) == own);
        let listed = listed.with_context(|| format!("slurm.conf does not name {controller}"))?;
        let port = conf.get("SlurmctldPort").and_then(|range| range.split('-').next());
        Ok([listed.address.unwrap_or(listed.name), port.unwrap_or("6817").into()])
    }

    pub(super) async fn on_all(
        &self,
        hosts: &[HostName],
        work: impl AsyncFn(&HostName, &Session) -> Result<()>,
    ) -> Outcomes {
        let attempt = async |host| work(host, self.session(host)?).await.map(|()| true);
        join_all(hosts.iter().map(async |host| (host.clone(), attempt(host).await))).await
    }
}

/// Hosts have no logins for each other, so it passes through a private file on the laptop.
async fn bring(from: &Session, path: &str, to: &Session) -> Result<()> {
    let mut copy = tempfile::NamedTempFile::new()?;
    from.download(path, &mut copy).await?;
    let (size, checksum) = (copy.as_file().metadata()?.len(), local_checksum(copy.path())?);
    let body = Body::Laptop { path: copy.path().into(), size, checksum };
    let file = FileWrite::new(paths::INCOMING_DUMP, body);
    to.put(&file.owned_by("root", "root").with_mode(0o600)).await.map(drop)
}

async fn pass_credential(from: &Session, to: &Session) -> Result<()> {
    let credential = from.query(&Command::new(["munge", "--no-input"])).await?;
    let decode = Command::new(["unmunge", "--no-output"]).stdin(&credential.check()?.stdout);
    let decoded = to.query(&decode).await?;
    decoded.check().map(drop).with_context(|| format!("{} rejects {}", to.host(), from.host()))
}
