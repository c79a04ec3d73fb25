//! Slurm's accounts, associations and QOS: what is declared, what the database has, and the edits
//! from one to the other.

pub mod keys;

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;

use self::keys::Key;
use crate::event::{Change, Verb};

pub const ROOT: &str = "root";
/// The QOS that Slurm starts with.
pub const NORMAL: &str = "normal";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Qos(String),
    Account(String),
    User { name: String, account: String },
}

/// The keys that are set, each in its one spelling.
pub type Limits = BTreeMap<Key, String>;

/// The contents of a database.
#[derive(Clone, Debug, Default)]
pub struct Book {
    /// Each comes after its parent or its account.
    pub entries: IndexMap<Subject, Limits>,
    /// By user.
    pub default_accounts: BTreeMap<String, String>,
}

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

/// What a job is charged to. Without an account, it is the user's default one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub user: String,
    pub account: Option<String>,
    pub qos: String,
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

impl Book {
    /// Whether slurmctld has told the database of the cluster.
    pub fn has_cluster(&self) -> bool {
        self.entries.contains_key(&Subject::Account(ROOT.into()))
    }

    fn has_user(&self, name: &str, account: &str) -> bool {
        self.entries.contains_key(&Subject::User { name: name.into(), account: account.into() })
    }

    /// Whether the job has an association.
    pub fn admits(&self, Charge { user, account, .. }: &Charge) -> bool {
        match account {
            Some(account) => self.has_user(user, account),
            None => self.entries.keys().any(|it| it.user() == Some(user)),
        }
    }
}

impl Subject {
    fn is_built_in(&self) -> bool {
        match self {
            Self::Qos(name) => name == NORMAL,
            Self::Account(name) => name == ROOT,
            Self::User { name, account } => name == ROOT && account == ROOT,
        }
    }

    pub fn user(&self) -> Option<&String> {
        if let Self::User { name, .. } = self { Some(name) } else { None }
    }

    pub fn is_charged(&self, job: &Charge) -> bool {
        match self {
            Self::Qos(name) => job.qos == *name,
            Self::Account(name) => job.account.as_ref() == Some(name),
            Self::User { name, account } => {
                job.user == *name && job.account.as_ref().is_none_or(|it| it == account)
            }
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Qos(name) => write!(f, "QOS {name}"),
            Self::Account(name) => write!(f, "account {name}"),
            Self::User { name, account } => write!(f, "user {name} in account {account}"),
        }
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
