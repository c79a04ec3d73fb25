//! The steps that keep the cluster's record.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::{Executor, Outcomes};
use crate::cluster::checkout::Checkout;
use crate::cluster::paths;
use crate::cluster::record::{Entry, Record};
use crate::host::{Body, FileWrite};
use crate::slurm::{File, hostlist};

/// Who runs the command, and from what.
pub struct Author {
    /// `user@laptop`.
    pub name: String,
    pub checkout: Option<Checkout>,
    /// Such as `apply`.
    pub command: &'static str,
}

impl Executor<'_> {
    pub(super) async fn begin(&mut self) -> Result<Outcomes> {
        self.is_on_trial = true;
        if self.record.reasons_before_change.is_some() {
            return Ok(Vec::new());
        }
        let rows = self.seen.queue.iter().flat_map(|queue| queue.nodes.values());
        let reasons = rows.filter_map(|row| Some((row.name.clone(), row.reason.clone()?)));
        self.record.reasons_before_change = Some(reasons.collect());
        self.record.live = self.goal.running.as_ref().map(|running| running.text.clone());
        if self.seen.record.is_none() && self.record.live.is_some() {
            // A node that is missing from the record would count as one that has no jobs.
            self.record.hardware.clone_from(&self.goal.hardware);
            self.record.addresses.clone_from(&self.goal.addresses);
        }
        self.record.serial += 1;
        self.save(true).await
    }

    pub(super) async fn commit(&mut self) -> Result<Outcomes> {
        self.is_on_trial = false;
        let (goal, before) = (self.goal, self.record.clone());
        let mut config = goal.config.text.clone();
        if let Some(running) =
            goal.running.as_ref().filter(|_| !self.has_controllers_within_limit())
        {
            config.set(File::Cgroup, running.text.get(File::Cgroup).cloned());
        }
        let changed = hostlist::fold(self.ledger.changed_hosts());
        if self.has_changes || !changed.is_empty() || self.record.live.as_ref() != Some(&config) {
            let Author { name, checkout, command } = self.author;
            let mut changes = vec![format!("{command} {changed}").trim_end().to_owned()];
            changes.extend(goal.differences.iter().map(|it| it.what.to_string()));
            let (by, checkout) = (name.clone(), checkout.clone());
            self.record
                .log(Entry { at: Timestamp::now(), by, checkout, changes, config: None }, &config);
        }
        let nodes = goal.config.files.slurm.nodes();
        let kept = goal.hardware.iter().filter(|(name, _)| nodes.contains_key(*name));
        self.record.hardware = kept.map(|(name, it)| (name.clone(), it.clone())).collect();
        self.record.addresses.clone_from(&goal.addresses);
        self.record.reasons_before_change = None;
        let installed =
            self.seen.reached(self.cluster.controllers()).find_map(|(_, it)| it.slurm_version);
        self.record.slurm_version = installed.or(self.record.slurm_version);
        let is_new = self.record != before;
        self.record.serial += u64::from(is_new);
        self.save(is_new).await
    }

    fn has_controllers_within_limit(&self) -> bool {
        self.cluster.controllers().all(|controller| self.ledger.limit().admits(controller))
    }

    /// An unchanged record goes only to the controllers that have missed it.
    async fn save(&self, is_new: bool) -> Result<Outcomes> {
        let json: Arc<[u8]> = self.record.to_json()?.as_bytes().into();
        let file = FileWrite::new(paths::RECORD, Body::Bytes(json))
            .owned_by("root", "root")
            .with_mode(0o600);
        let behind = self.seen.reached(self.cluster.controllers()).filter(|(member, host)| {
            let copy = host.files.get(paths::RECORD).and_then(|it| Record::parse(&it.content).ok());
            let is_member = host.member_of().is_some() || self.ledger.limit().admits(member);
            is_member && (is_new || copy.is_none_or(|copy| copy != self.record))
        });
        let outcomes = self.on(behind.map(|(member, _)| &member.host), async |session| {
            session.put(&file).await.map(|_| false)
        });
        Ok(outcomes.await)
    }
}
