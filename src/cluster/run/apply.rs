//! `plan` and `apply`.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Outcome, Run, Survey};
use crate::cluster::checks::{Stage, Subject, takeover};
use crate::cluster::execute::Stopped;
use crate::cluster::goal::Departed;
use crate::cluster::lock::Lock;
use crate::cluster::observe::Observation;
use crate::cluster::site::Site;
use crate::cluster::{prune, roles};
use crate::diagnostic::Diagnostic;
use crate::engine::Playbook;
use crate::event::Event;
use crate::slurm::hostlist;

#[derive(Clone, Copy, Default)]
pub struct ApplyOptions {
    /// Removes the nodes and partitions that left the inventory.
    pub prune: bool,
    /// Accepts a checkout that is older than the last one applied, and a takeover that changes settings.
    pub force: bool,
    /// Lets the controllers start although their state is gone.
    pub discard_state: bool,
}

impl Site {
    /// In a dry run, this is `plan`.
    pub async fn apply(&mut self, options: ApplyOptions) -> Result<Outcome> {
        if options.prune && self.limit.is_set() {
            bail!(Diagnostic::error("--prune changes every host, so it cannot go with --limit"));
        }
        let playbook = self.load_roles()?;
        self.engine.gather_only_for(std::slice::from_ref(&playbook));
        let mut run = Run::open(self, "apply").await?;
        run.ledger.warn(playbook.warnings().iter().cloned());
        let result = run.apply(&playbook, options).await;
        run.close(result).await
    }
}

impl Run<'_> {
    async fn apply(&mut self, playbook: &Playbook, options: ApplyOptions) -> Result<()> {
        let mut last =
            self.locked(async |run, lock| run.converge(playbook, options, lock).await).await?;
        if last.goal.needs_second_look(&last.seen) && self.changes_config() && !self.is_dry() {
            last = self.locked(async |run, lock| run.go_on(options, None, lock).await).await?;
        }
        // Jobs may run for days, and others must be able to apply meanwhile.
        while options.prune && !self.is_dry() && !last.goal.departed.is_empty() {
            let departed = last.goal.departed.clone();
            prune::await_unused(&self.controllers()?, &departed, |it| self.site.progress(it))
                .await?;
            last = self
                .locked(async |run, lock| run.go_on(options, Some(&departed), lock).await)
                .await?;
        }
        self.conclude(&last, options.prune);
        Ok(())
    }

    fn changes_config(&self) -> bool {
        self.site.engine.admits_tags(&roles::CONFIG_TAGS.map(String::from))
    }

    /// Runs the roles, then brings the cluster's files and daemons in line.
    pub(in crate::cluster) async fn converge(
        &mut self,
        playbook: &Playbook,
        options: ApplyOptions,
        lock: Option<&Lock>,
    ) -> Result<Survey> {
        self.expect_fact_gathering();
        let seen = self.observe().await?;
        let mut removable = Departed::default();
        if options.prune && self.is_dry() {
            removable = self.site.goal(&seen, &self.site.limit, &removable)?.departed;
        }
        let mut survey = self.checked(seen, &removable, Stage::BeforeRoles, options)?;
        self.leave_blank_hosts_to_a_full_run(&survey)?;

        let preparation = self.with_situation(&survey, |situation| situation.preparation());
        self.ledger.emit(Event::Section { title: "Hosts".into() });
        self.execute(&survey, &preparation, lock).await?;
        self.run_roles(playbook, &survey).await?;
        if !self.is_dry() && (self.recap().has_changes() || self.site.engine.exit_code() != 0) {
            let mut seen = self.observe().await?;
            seen.remember_gpus(&survey.seen);
            survey = self.checked(seen, &removable, Stage::AfterRoles, options)?;
        } else if !self.is_dry() {
            self.check(&survey, Stage::AfterRoles, options)?;
        }
        if self.changes_config() {
            self.report_faults(&survey);
            self.pursue(&survey, lock).await?;
        }
        self.finish_accounting(&survey, self.changes_config(), options.prune, lock).await?;
        Ok(survey)
    }

    /// Lets the facts that the roles begin with share the observation's round trip.
    fn expect_fact_gathering(&self) {
        let admitted = self.sessions.iter().filter(|(host, _)| self.site.limit.admits_host(host));
        admitted.for_each(|(_, session)| session.expect(self.site.engine.fact_probes()));
    }

    /// Another pass over the cluster's files and daemons, which removes `departed` if no job names it.
    async fn go_on(
        &mut self,
        options: ApplyOptions,
        departed: Option<&Departed>,
        lock: Option<&Lock>,
    ) -> Result<Survey> {
        let mut removable = departed.cloned().unwrap_or_default();
        if !removable.is_empty() {
            // Somebody's apply may have opened the partitions again.
            prune::close(&self.controllers()?, &removable).await?;
        }
        let seen = self.observe().await?;
        if seen
            .queue
            .as_ref()
            .is_none_or(|queue| prune::jobs_naming(queue, &removable).next().is_some())
        {
            removable = Departed::default();
        }
        let survey = self.checked(seen, &removable, Stage::AfterRoles, options)?;
        self.pursue(&survey, lock).await?;
        // A node leaves /etc/hosts only after it has left Slurm.
        let rest = self.with_situation(&survey, |situation| situation.preparation());
        self.execute(&survey, &rest, lock).await?;
        Ok(survey)
    }

    fn checked(
        &self,
        seen: Observation,
        removable: &Departed,
        stage: Stage,
        options: ApplyOptions,
    ) -> Result<Survey> {
        if let Some(refusal) = seen.journal.interruption() {
            bail!(refusal);
        }
        let goal = self.site.goal(&seen, &self.site.limit, removable)?;
        let survey = self.survey(seen, goal);
        self.check(&survey, stage, options)?;
        Ok(survey)
    }

    fn check(
        &self,
        Survey { seen, goal, .. }: &Survey,
        stage: Stage,
        options: ApplyOptions,
    ) -> Result<()> {
        let Site { cluster, limit, folders, .. } = &*self.site;
        let discards_state = options.discard_state;
        let subject = Subject { cluster, seen, goal, limit, stage, discards_state };
        let mut found = subject.check();
        if !options.force {
            found.extend(takeover::changed_settings(&subject));
        }
        if let (Some(checkout), Some(record), false) =
            (&self.author.checkout, &seen.record, options.force)
        {
            found.extend(checkout.check_is_current(&folders[0], record).err());
        }
        self.ledger.warn(found.into_result()?);
        Ok(())
    }

    /// With `--tags`, only some roles run, which would leave a new host half built.
    fn leave_blank_hosts_to_a_full_run(
        &mut self,
        Survey { seen, goal, .. }: &Survey,
    ) -> Result<()> {
        let Site { engine, cluster, limit, .. } = &mut *self.site;
        let blank = seen
            .reached(&cluster.members)
            .filter(|(it, host)| limit.admits(it) && !host.is_set_up());
        let blank: HashSet<_> = blank.map(|(member, _)| Arc::clone(&member.host)).collect();
        if blank.is_empty() || engine.admits_tags(&[]) {
            return Ok(());
        }
        let message = format!("--tags cannot set up {}", hostlist::fold(&blank));
        let found = Diagnostic::warning(message).with_hint("apply without --tags first");
        if goal.running.is_none() {
            bail!(found.with_kind(crate::diagnostic::Kind::Error));
        }
        self.ledger.warn([found]);
        blank.iter().for_each(|host| engine.exclude(host));
        self.unready.extend(blank);
        Ok(())
    }

    async fn run_roles(&mut self, playbook: &Playbook, survey: &Survey) -> Result<()> {
        let Survey { seen, goal, secrets, .. } = survey;
        let Site { engine, cluster, limit, testbed, .. } = &mut *self.site;
        let variables = roles::Variables::new(cluster, seen, goal, secrets, testbed.is_some());
        for (member, host) in seen.reached(&cluster.members).filter(|(it, _)| limit.admits(it)) {
            match self.ledger.has_dropped(&member.host) || seen.is_held(&member.host) {
                true => engine.exclude(&member.host),
                false => engine.set_host_vars(&member.host, variables.of(member, host)),
            }
        }
        engine.run(playbook).await?;
        self.ledger.note_roles(engine.recap());
        let failed = cluster
            .members
            .iter()
            .filter(|it| engine.has_failed(&it.host) || self.ledger.has_dropped(&it.host));
        self.unready.extend(failed.map(|member| Arc::clone(&member.host)));
        let central = cluster
            .members
            .iter()
            .filter(|it| it.is_control_plane() && engine.has_failed(&it.host));
        let central = hostlist::fold(central.map(|member| &member.host));
        if !central.is_empty() {
            self.ledger.note(format!(
                "Stopped before Slurm's files and daemons, because {central} failed."
            ));
            return Err(Stopped::HostFailed.into());
        }
        Ok(())
    }

    fn report_faults(&mut self, survey: &Survey) {
        self.ledger.emit(Event::TaskStarted {
            name: String::new(),
            hosts: survey.faulty.len(),
            handler: false,
        });
        for (host, fault) in
            survey.faulty.iter().filter(|(host, _)| self.site.limit.admits_host(host))
        {
            self.ledger.blame(host, fault.clone());
        }
        self.ledger.emit(Event::TaskFinished);
    }
}
