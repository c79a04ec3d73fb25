//! The steps that keep the cluster's record.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::{Executor, Outcomes};
use crate::cluster::checkout::Checkout;
use crate::cluster::paths;
use crate::cluster::record::Entry;
use crate::host::{Body, FileWrite};
use crate::slurm::hostlist;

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
        self.record.begin(self.seen, self.goal);
        self.save(true).await
    }

    pub(super) async fn commit(&mut self) -> Result<Outcomes> {
        self.is_on_trial = false;
        let Self { cluster, seen, goal, .. } = *self;
        let Author { name, checkout, command } = self.author;
        let changed = hostlist::fold(self.ledger.changed_hosts());
        let mut changes = vec![format!("{command} {changed}").trim_end().to_owned()];
        changes.extend(goal.differences.iter().map(|it| it.what.to_string()));
        let (by, checkout) = (name.clone(), checkout.clone());
        let entry = Entry { at: Timestamp::now(), by, checkout, changes, config: None };
        let has_changes = self.has_changes || !changed.is_empty();
        let is_new =
            self.record.commit(cluster, seen, goal, self.ledger.limit(), entry, has_changes);
        self.save(is_new).await
    }

    /// An unchanged record goes only to the controllers that have missed it.
    async fn save(&self, is_new: bool) -> Result<Outcomes> {
        let json: Arc<[u8]> = self.record.to_json()?.as_bytes().into();
        let file = FileWrite::new(paths::RECORD, Body::Bytes(Arc::clone(&json)))
            .owned_by("root", "root")
            .with_mode(0o600);
        let behind = self.seen.reached(self.cluster.controllers()).filter(|(member, host)| {
            let copy = host.files.get(paths::RECORD);
            let is_member = host.member_of().is_some() || self.ledger.limit().admits(member);
            is_member && (is_new || copy.is_none_or(|copy| copy.content != json))
        });
        let outcomes = self.on(behind.map(|(member, _)| &member.host), async |session| {
            session.put(&file).await.map(|_| false)
        });
        Ok(outcomes.await)
    }
}
