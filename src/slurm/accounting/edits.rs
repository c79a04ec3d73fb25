//! What an inventory declares, and the edits that bring the database in line with it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::keys::{self, Key};
use super::{Book, Limits, Subject};
use crate::event::{Change, Verb};

/// What the inventory says.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub book: Book,
    /// Whether it has all accounts and their users. If not, they are only added.
    pub owns_accounts: bool,
    pub owns_qos: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Add { subject: Subject, parent: Option<String> },
    Set { subject: Subject, values: Vec<(Key, Option<String>, Option<String>)> },
    DefaultAccount { user: String, account: String },
    Remove(Subject),
}

/// Which edits a step makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Before slurmctld reads slurm.conf, which may name a QOS or demand associations.
    Names,
    /// After it has told the database of the cluster and its resources.
    All,
    Prune,
}

impl Declared {
    /// Whether Slurm is to hold users to their associations and limits.
    pub fn is_enforced(&self) -> bool {
        self.owns_accounts || self.owns_qos
    }

    pub fn edits(&self, pass: Pass, known: &Book) -> Vec<Edit> {
        match pass {
            Pass::Names => {
                let knows_cluster = known.has_cluster();
                self.additions(known, |it| knows_cluster || matches!(it, Subject::Qos(_))).collect()
            }
            Pass::All => {
                let additions = self.additions(known, |_| true);
                additions.chain(self.settings(known)).chain(self.defaults(known)).collect()
            }
            Pass::Prune => self.departed(known).cloned().map(Edit::Remove).collect(),
        }
    }

    /// The database as it is once all but the removals are made.
    pub fn laid_over(&self, known: &Book) -> Book {
        let mut book = known.clone();
        let owned = self.book.entries.iter().filter(|(subject, _)| self.owns(subject));
        book.entries.extend(owned.map(|(subject, limits)| (subject.clone(), limits.clone())));
        book
    }

    /// What the database has and the inventory lacks, each before what it belongs to.
    pub fn departed<'a>(&self, known: &'a Book) -> impl Iterator<Item = &'a Subject> {
        let all = known.entries.keys().rev();
        all.filter(|it| self.owns(it) && !it.is_built_in() && !self.book.entries.contains_key(*it))
    }

    fn owns(&self, subject: &Subject) -> bool {
        if matches!(subject, Subject::Qos(_)) { self.owns_qos } else { self.owns_accounts }
    }

    fn additions(
        &self,
        known: &Book,
        is_due: impl Fn(&Subject) -> bool,
    ) -> impl Iterator<Item = Edit> {
        let all = self.book.entries.iter().filter(move |(it, _)| is_due(it) && !it.is_built_in());
        all.filter(|(it, _)| !known.entries.contains_key(*it)).map(|(subject, limits)| Edit::Add {
            subject: subject.clone(),
            parent: limits.get(&keys::PARENT).cloned(),
        })
    }

    fn settings(&self, known: &Book) -> impl Iterator<Item = Edit> {
        self.book.entries.iter().filter(|(it, _)| self.owns(it)).filter_map(|(subject, new)| {
            let old = known.entries.get(subject);
            let all = new.keys().chain(old.into_iter().flat_map(Limits::keys)).sorted().dedup();
            // A new account is added under its parent.
            let values = all.filter(|key| old.is_some() || **key != keys::PARENT).map(|key| {
                (*key, old.and_then(|old| old.get(key)).cloned(), new.get(key).cloned())
            });
            let values = values.filter(|(_, old, new)| old != new).collect_vec();
            (!values.is_empty()).then(|| Edit::Set { subject: subject.clone(), values })
        })
    }

    /// A new user's default is the account that they are first added to.
    fn defaults(&self, known: &Book) -> impl Iterator<Item = Edit> {
        let mut first = BTreeMap::new();
        for subject in self.book.entries.keys() {
            if let Subject::User { name, account } = subject {
                first.entry(name).or_insert(account);
            }
        }
        first.into_iter().filter_map(|(user, first)| {
            let current = known.default_accounts.get(user).unwrap_or(first);
            let stays = !self.owns_accounts || self.book.has_user(user, current);
            let wanted = self.book.default_accounts.get(user).or((!stays).then_some(first))?;
            (wanted != current)
                .then(|| Edit::DefaultAccount { user: user.clone(), account: wanted.clone() })
        })
    }
}

impl Edit {
    pub fn change(&self) -> Change {
        let of = |verb, subject: &Subject| Change::new(verb, format!("Slurm {subject}"));
        match self {
            Self::Add { subject, parent } => {
                let details = parent.iter().map(|parent| format!("under {parent}")).collect();
                Change { details, ..of(Verb::Add, subject) }
            }
            Self::Set { subject, values } => {
                let details = values.iter().map(|(key, old, new)| {
                    let [old, new] = [old, new].map(|it| it.as_deref().unwrap_or("unset"));
                    format!("{} {old} -> {new}", key.name)
                });
                Change { details: details.collect(), ..of(Verb::Modify, subject) }
            }
            Self::DefaultAccount { user, account } => {
                Change::new(Verb::Modify, format!("Slurm user {user}"))
                    .with_detail(format!("default account {account}"))
            }
            Self::Remove(subject) => of(Verb::Remove, subject),
        }
    }
}
