//! Reads and edits the database through sacctmgr.

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;

use super::scontrol::command;
use crate::diagnostic::Diagnostic;
use crate::host::{Command, Probe, Session};
use crate::slurm::accounting::keys::Key;
use crate::slurm::accounting::{self, Book, Charge, Declared, Edit, Pass, Subject, keys};

/// The database of one cluster, as its host reaches it.
pub struct Database<'a> {
    pub session: &'a Session,
    pub cluster: &'a str,
    pub declared: &'a Declared,
}

impl Database<'_> {
    /// One round trip, which asks only for what the inventory has a say in.
    pub async fn read(&self) -> Result<Book> {
        self.session.forget();
        self.recall().await
    }

    /// As [`Self::read`], for a session whose cache is known to be fresh.
    pub async fn recall(&self) -> Result<Book> {
        let seen = self.session.observe(&self.probes()).await?;
        let [associations, qos, users] = self.listings().map(|command| match command {
            Some(command) => anyhow::Ok(seen.query(&command)?.check()?.text().into_owned()),
            None => Ok(String::new()),
        });
        Ok(Book::parse(&associations?, &qos?, &users?))
    }

    pub fn probes(&self) -> Vec<Probe> {
        self.listings().into_iter().flatten().map(Probe::query).collect()
    }

    /// Of the associations, the QOS and the users.
    fn listings(&self) -> [Option<Command>; 3] {
        let show = |words: &[&str], columns: &str, keys: &[Key]| {
            let names = [columns].into_iter().chain(keys.iter().map(|key| key.name)).join(",");
            let show = command(&["sacctmgr", "-nP", "show"]).args(words.iter().copied());
            show.arg(format!("format={names}"))
        };
        let Declared { book, owns_accounts, owns_qos } = self.declared;
        let (cluster, columns) = (self.cluster_is(), "Account,User,Partition,ParentName");
        [
            // Without this word, it shows inherited limits as an association's own.
            Some(show(&["associations", &cluster, "WOPLimits"], columns, keys::OF_ASSOCIATION)),
            owns_qos.then(|| show(&["qos"], "Name", keys::OF_QOS)),
            (*owns_accounts || !book.default_accounts.is_empty())
                .then(|| show(&["users"], "User,DefaultAccount", &[])),
        ]
    }

    /// It looks again first: a new cluster's database could not be asked when the plan was made.
    pub async fn edit(&self, pass: Pass) -> Result<bool> {
        let edits = self.declared.edits(pass, &self.read().await?);
        if pass == Pass::Prune {
            self.prune(&edits).await?;
        } else {
            for command in commands(&edits, self.cluster) {
                self.run(&command).await?;
            }
        }
        Ok(!edits.is_empty())
    }

    /// Slurm cancels the jobs of what is removed. So it is first closed to new ones, and it stays
    /// for as long as it has any.
    async fn prune(&self, removals: &[Edit]) -> Result<()> {
        let known = self.read().await?;
        let departed = self.declared.departed(&known).collect_vec();
        for &subject in &departed {
            if known.entries[subject].get(&keys::SUBMIT_LIMIT).is_none_or(|it| it != "0") {
                let values = vec![(keys::SUBMIT_LIMIT, None, Some("0".into()))];
                let close = Edit::Set { subject: subject.clone(), values };
                self.run(&close.command(self.cluster)).await?;
            }
        }
        let mut jobs = charges(self.session).await?;
        // Older releases lack this column, and take no lists.
        let started = self.session.query(&command(accounting::STARTED_CHARGES_COMMAND)).await?;
        let started = accounting::parse_charges(&started.text());
        jobs.extend(
            started
                .into_iter()
                .filter(|it| jobs.iter().any(|job| job.user == it.user))
                .collect_vec(),
        );
        let busy = departed.iter().filter(|it| jobs.iter().any(|job| it.is_charged(job)));
        if let names @ [_, ..] = &busy.collect_vec()[..] {
            let message = format!("jobs are still charged to {}", names.iter().format(", "));
            bail!(Diagnostic::error(message).with_hint(
                "what left the inventory takes no new jobs. Prune again once these have ended."
            ));
        }
        // Slurm keeps a user's default association for as long as they have another.
        let is_default = |edit: &&Edit| {
            matches!(edit, Edit::Remove(Subject::User { name, account })
                if known.default_accounts.get(name) == Some(account))
        };
        let is_user = |edit: &&Edit| matches!(edit, Edit::Remove(Subject::User { .. }));
        for edit in removals.iter().sorted_by_key(|it| (!is_user(it), is_default(it))) {
            self.run(&edit.command(self.cluster)).await?;
        }
        Ok(())
    }

    async fn run(&self, command: &Command) -> Result<()> {
        self.session.run(command).await?.check().with_context(|| command.to_string())?;
        Ok(())
    }

    fn cluster_is(&self) -> String {
        format!("cluster={}", self.cluster)
    }
}

/// What the jobs in the queue are charged to.
pub async fn charges(session: &Session) -> Result<Vec<Charge>> {
    let output = session.query(&command(&["squeue", "-a", "-h", "-o", "%u|%a|%q"])).await?;
    Ok(accounting::parse_charges(&output.check()?.text()))
}

/// An account's new users take one command, since a site may have thousands.
pub(super) fn commands(edits: &[Edit], cluster: &str) -> Vec<Command> {
    let mut batches = IndexMap::<Result<&str, usize>, Vec<&Edit>>::new();
    for (index, edit) in edits.iter().enumerate() {
        let batch = match edit {
            Edit::Add { subject: Subject::User { account, .. }, .. } => Ok(&**account),
            _ => Err(index),
        };
        batches.entry(batch).or_default().push(edit);
    }
    let commands = batches.iter().flat_map(|(batch, edits)| {
        edits.chunks(500).map(move |edits| {
            let Ok(account) = batch else { return edits[0].command(cluster) };
            let name = edits.iter().filter_map(|edit| edit.subject()?.user()).join(",");
            let subject = Subject::User { name, account: account.to_string() };
            Edit::Add { subject, parent: None }.command(cluster)
        })
    });
    commands.collect()
}

impl Edit {
    fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Add { subject, .. } | Self::Set { subject, .. } | Self::Remove(subject) => {
                Some(subject)
            }
            Self::DefaultAccount { .. } => None,
        }
    }

    fn command(&self, cluster: &str) -> Command {
        let cluster = format!("cluster={cluster}");
        let on = |verb: &str, subject: &Subject| {
            let (kind, name, scope) = match subject {
                Subject::Qos(name) => ("qos", name, vec![]),
                Subject::Account(name) => ("account", name, vec![cluster.clone()]),
                Subject::User { name, account } => {
                    ("user", name, vec![cluster.clone(), format!("account={account}")])
                }
            };
            let start = command(&["sacctmgr", "--immediate", verb, kind]);
            start.args((verb != "add").then_some("where")).arg(format!("name={name}")).args(scope)
        };
        match self {
            Self::Add { subject, parent } => {
                on("add", subject).args(parent.iter().map(|parent| format!("parent={parent}")))
            }
            Self::Set { subject, values } => {
                let only_own = subject.user().map(|_| r#"partition="""#);
                let settings = values
                    .iter()
                    .map(|(key, old, new)| key.setting(old.as_deref(), new.as_deref()));
                on("modify", subject).args(only_own).arg("set").args(settings)
            }
            Self::DefaultAccount { user, account } => {
                command(&["sacctmgr", "--immediate", "modify", "user", "where", &cluster])
                    .args([format!("name={user}"), "set".into()])
                    .arg(format!("DefaultAccount={account}"))
            }
            Self::Remove(subject) => on("delete", subject),
        }
    }
}
