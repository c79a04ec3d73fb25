//! `rotate-key`: replaces the munge key on all hosts together.
//!
//! munged holds one key, so the change cannot roll. Every host gets the new key beside the old, and
//! watches the controllers. One signal from the active controller then carries them all along, so a
//! lost connection leaves either every host on the old key or every host on the new one.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use itertools::Itertools;
use jiff::Timestamp;

use super::checks::fold;
use super::lock::Lock;
use super::model::{Cluster, Declared, Member};
use super::observe::{HostState, Observation, queue};
use super::plan::Host;
use super::run::{Outcome, Run};
use super::secrets::{self, MungeKey, Secrets};
use super::site::Site;
use super::upgrade::journal::{Journal, Rotation};
use super::upgrade::settings;
use super::{drains, paths};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::{Body, Command, FileWrite, Probe, Session};
use crate::slurm::hostlist;

const SWITCH: &str = include_str!("switch.sh");
const STAGED: &str = "/etc/munge/munge.key.next";

/// Well within the hour for which the hosts watch.
const SECONDS_TO_LEAD: i64 = 900;

/// Each proof runs two commands on the controller.
const PROOFS_AT_ONCE: usize = 4;

impl Site {
    /// `behind` are hostlists of the hosts that may miss the rotation.
    pub async fn rotate_key(&mut self, behind: &[String]) -> Result<Outcome> {
        if self.limit.is_set() {
            let found =
                Diagnostic::error("every host needs the same key, so this cannot go with --limit");
            bail!(
                found.with_hint("leave it out, and name the hosts that are down in --leave-behind")
            );
        }
        let behind: HashSet<String> =
            behind.iter().map(|it| hostlist::expand(it)).flatten_ok().try_collect()?;
        if let Some(name) = behind.iter().find(|name| !self.hosts().any(|host| *host == ***name)) {
            let found =
                Diagnostic::error(format!("--leave-behind {name}: the cluster has no such host"));
            let found = found.with_hint("name hosts as the inventory does, such as `gpu[01-04]`");
            bail!(found.suggesting(name, self.cluster.members.iter().map(|it| &*it.host)));
        }
        // It is the key to deploy, and must not be refused for differing from the live one.
        let declared = self.cluster.munge_key.take();
        let mut run = Run::open(self, "rotate-key").await?;
        let rotate = async |run: &mut Run, lock: Option<&Lock>| {
            run.rotate(declared.as_ref(), &behind, lock.context("a plan changes nothing")?).await
        };
        let result = run.leased(async |run| run.locked(rotate).await).await;
        run.close(result).await
    }
}

/// The key to switch to. `staged` is that of an unfinished rotation, if a controller still has it.
fn choose(
    declared: Option<&Declared<MungeKey>>,
    live: &MungeKey,
    staged: Option<MungeKey>,
    journal: &Journal,
) -> Result<MungeKey, Diagnostic> {
    let Some(Declared { value, place }) = declared else {
        return Ok(staged.unwrap_or_else(|| Secrets::random().munge_key));
    };
    let refuse = |message: &str, hint: &str| {
        Err(Diagnostic::error(message).at(place.as_ref()).with_hint(hint))
    };
    let make_one = "put a new one there, from `head -c 128 /dev/urandom | base64`";
    match staged {
        Some(staged) if staged == *value => Ok(staged),
        Some(_) => {
            refuse("`munge_key` is not the key of the unfinished rotation", "finish that one first")
        }
        None if journal.retired_keys.contains(&value.digest()) => {
            refuse("`munge_key` is a retired key", make_one)
        }
        None if value == live => refuse("`munge_key` is the key that the cluster uses", make_one),
        None => Ok(value.clone()),
    }
}

/// The hosts that need the key, and did not answer.
fn absent<'a>(cluster: &'a Cluster, seen: &'a Observation) -> impl Iterator<Item = &'a Member> {
    cluster.members.iter().filter(|it| it.runs_slurm() && !seen.hosts.contains_key(&it.host))
}

/// Refuses to go on without a host, unless the admin allows it and no job can suffer.
fn check_absent(cluster: &Cluster, seen: &Observation, behind: &HashSet<String>) -> Diagnostics {
    fold(absent(cluster, seen).filter_map(|member| {
        let is_busy =
            seen.queue.as_ref().is_none_or(|it| it.jobs.iter().any(|job| job.is_on(&member.name)));
        let hint = if member.is_control_plane() {
            "with the old key, it would take control beside the other controller"
        } else if !behind.contains(&*member.host) {
            "bring it up, or name it in --leave-behind"
        } else if member.is_node() && is_busy {
            "it may have jobs, which would die with the old key"
        } else {
            return None;
        };
        Some((member, Diagnostic::error("cannot be given the new key").with_hint(hint)))
    }))
}

impl Run<'_> {
    async fn rotate(
        &mut self,
        declared: Option<&Declared<MungeKey>>,
        behind: &HashSet<String>,
        lock: &Lock,
    ) -> Result<()> {
        let seen = self.observe().await?;
        let (cluster, mut journal) = (self.site.cluster.clone(), seen.journal.clone());
        if let Some(refusal) = journal.interruption().filter(|_| journal.rotation.is_none()) {
            bail!(refusal);
        }
        check_absent(&cluster, &seen, behind).into_result()?;
        let live = secrets::live_key(&cluster, &seen).context("the cluster has no key yet")?;
        let staged = self.staged_key(&journal).await?;
        let key = choose(declared, &live, staged.clone(), &journal)?;
        let hosts = seen.set_up(cluster.members.iter().filter(|it| it.runs_slurm()));
        let (hosts, states): (Vec<_>, Vec<_>) =
            hosts.map(|(it, state)| (Arc::clone(&it.host), state)).unzip();
        let has_key = |state: &HostState| {
            state.files.get(paths::MUNGE_KEY).is_some_and(|it| it.content == *key.bytes())
        };
        let lacking = hosts.iter().zip(states).filter(|(_, it)| !has_key(it));
        let lacking = lacking.map(|(host, _)| Arc::clone(host)).collect_vec();
        let has_switched = lacking.len() < hosts.len();
        let leader = match seen.active_controller(&cluster) {
            Some((active, _)) => Arc::clone(&active.host),
            None if staged.is_some() => Arc::clone(&cluster.primary().host),
            None => bail!(
                Diagnostic::error("no controller runs")
                    .with_hint("start one with `slurmforge apply`")
            ),
        };

        // An earlier key that no host has switched to is simply replaced.
        let file = FileWrite::new(STAGED, Body::Bytes(Arc::clone(key.bytes())));
        let file = file.owned_by("munge", "munge").with_mode(0o400);
        if staged.is_none() {
            journal.rotation = Some(Rotation { old: live.digest(), new: key.digest() });
            journal.save(&self.controllers()?).await?;
        }
        self.each("stage the new key", &lacking, async |it| it.put(&file).await.map(drop)).await?;
        if !has_switched {
            self.drain_absent(&seen, &leader).await?;
            self.settle_on(settings::with_raised_timeouts, lock).await?;
            self.set_off(&lacking, &leader).await?;
        }
        self.on_each("switch to the new key", &hosts, &Command::script(SWITCH, ["switch"])).await?;
        self.prove(&hosts, &leader).await?;
        self.on_each("let jobs start again", &hosts, &Command::script(SWITCH, ["settle"])).await?;
        self.settle_on(settings::with_usual_timeouts, lock).await?;

        let retired = journal.rotation.take().map(|it| it.old);
        journal.retired_keys.extend(retired);
        journal.save(&self.controllers()?).await?;
        self.ledger
            .note(format!("{} authenticate each other with the new key.", hostlist::fold(&hosts)));
        for member in absent(&cluster, &seen) {
            self.ledger.excuse(&member.host);
            self.ledger.note(format!(
                "{} is left behind. Once it is up, `slurmforge apply` catches it up.",
                member.host
            ));
        }
        Ok(())
    }

    /// Once the leader has begun, all these hosts switch by themselves.
    async fn set_off(&mut self, hosts: &[Host], leader: &Host) -> Result<()> {
        let start =
            |action: &str| Command::script(include_str!("start.sh"), [action]).stdin(SWITCH);
        let deadline = Timestamp::now().as_second() + SECONDS_TO_LEAD;
        let followers = hosts.iter().filter(|it| *it != leader).cloned().collect_vec();
        self.on_each("watch for the switch", &followers, &start("follow")).await?;
        let lead = start("lead").arg(deadline.to_string());
        self.on_each("switch the controller to the new key", &[Arc::clone(leader)], &lead).await
    }

    async fn staged_key(&self, journal: &Journal) -> Result<Option<MungeKey>> {
        let Some(rotation) = &journal.rotation else { return Ok(None) };
        let paths = [STAGED, paths::MUNGE_KEY];
        for controller in self.controllers()? {
            controller.forget();
            let seen = controller.observe(&paths.map(Probe::content)).await?;
            for path in paths {
                let key = seen.content(path)?.and_then(MungeKey::new);
                if key.as_ref().is_some_and(|it| it.digest() == rotation.new) {
                    return Ok(key);
                }
            }
        }
        Ok(None)
    }

    /// Slurm would go on giving jobs to a node that it can no longer talk to.
    async fn drain_absent(&self, seen: &Observation, leader: &Host) -> Result<()> {
        let absent = absent(&self.site.cluster, seen);
        let rows = absent.filter_map(|it| seen.queue.as_ref()?.nodes.get(&it.name)).collect_vec();
        let open =
            rows.iter().filter(|row| drains::may_drain(row)).map(|it| &*it.name).collect_vec();
        if open.is_empty() {
            return Ok(());
        }
        let (session, reason) = (&self.sessions[leader], format!("Reason={}", drains::LEFT_BEHIND));
        queue::update_nodes(session, &open, &["State=DRAIN", &reason]).await?;
        let jobs = queue::Queue::read(session).await?.jobs;
        let busy =
            hostlist::fold(open.iter().filter(|node| jobs.iter().any(|job| job.is_on(node))));
        ensure!(busy.is_empty(), "a job has just started on {busy}, which cannot be left behind");
        Ok(())
    }

    /// Each host accepts a credential of the controller's, and the controller one of each host's.
    async fn prove(&mut self, hosts: &[Host], leader: &Host) -> Result<()> {
        let leader = self.sessions[leader].clone();
        let pass = async |from: &Session, to: &Session| {
            let credential = from.query(&Command::new(["munge", "--no-input"])).await?;
            let decode =
                Command::new(["unmunge", "--no-output"]).stdin(&credential.check()?.stdout);
            to.query(&decode)
                .await?
                .check()
                .with_context(|| format!("{} rejects {}", to.host(), from.host()))?;
            anyhow::Ok(())
        };
        let turns = tokio::sync::Semaphore::new(PROOFS_AT_ONCE);
        self.each("prove the new key", hosts, async |host| {
            let _turn = turns.acquire().await?;
            try_join_all([pass(&leader, host), pass(host, &leader)]).await.map(drop)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inventorys_key_is_deployed_unless_it_is_live_or_retired() {
        let [live, retired, new] = [(); 3].map(|()| Secrets::random().munge_key);
        let mut journal = Journal::default();
        journal.retired_keys.push(retired.digest());
        let choose = |declared: &MungeKey, staged: Option<&MungeKey>| {
            let declared = Declared { value: declared.clone(), place: None };
            choose(Some(&declared), &live, staged.cloned(), &journal)
                .map_err(|it| it.message.clone())
        };
        assert_eq!(choose(&new, None), Ok(new.clone()));
        assert_eq!(choose(&live, Some(&live)), Ok(live.clone()));
        assert_eq!(choose(&retired, None).unwrap_err(), "`munge_key` is a retired key");
        assert!(choose(&live, None).unwrap_err().contains("that the cluster uses"));
        assert!(choose(&live, Some(&new)).unwrap_err().contains("unfinished rotation"));
    }
}
