//! Slurm's accounts, associations and QOS, as its database holds them.

mod commands;
mod edits;
pub mod keys;
mod references;

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;

pub use self::commands::commands;
pub use self::edits::{Declared, Edit, Pass};
use self::keys::Key;
pub use self::references::{
    DEFAULT_QOS_COMMAND, DefaultQos, Reference, STARTED_CHARGES_COMMAND, add_started_charges,
    named_by, parse_charges, parse_default_qos,
};

pub const ROOT: &str = "root";
/// The QOS that Slurm starts with.
pub const NORMAL: &str = "normal";

/// The resources that every database has, whatever AccountingStorageTRES says.
pub const RESOURCES: [&str; 8] =
    ["cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// What a job is charged to. Without an account, it is the user's default one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub user: String,
    pub account: Option<String>,
    /// As the user typed it, while the job is pending. From 24.11 that may be a list.
    pub qos: String,
}

impl Book {
    /// Reads sacctmgr's listings. After the names, their columns are the keys of [`keys`].
    pub fn parse(associations: &str, qos: &str, users: &str) -> Self {
        let mut book = Self::default();
        for row in qos.lines().map(|line| line.split('|').collect_vec()) {
            book.entries.insert(Subject::Qos(row[0].into()), limits(keys::OF_QOS, &row[1..]));
        }
        for row in associations.lines().map(|line| line.split('|').collect_vec()) {
            // An association for one partition is the admin's own.
            let [account, user, "", parent, values @ ..] = &row[..] else { continue };
            let (account, mut own) = (account.to_string(), limits(keys::OF_ASSOCIATION, values));
            if user.is_empty() {
                own.extend(limits(&[keys::PARENT], &[parent]));
                book.entries.insert(Subject::Account(account), own);
            } else {
                book.entries.insert(Subject::User { name: user.to_string(), account }, own);
            }
        }
        let defaults = users.lines().filter_map(|line| line.split_once('|'));
        let defaults = defaults.filter(|(_, account)| !account.is_empty());
        book.default_accounts.extend(defaults.map(|(user, account)| (user.into(), account.into())));
        book
    }

    /// Whether slurmctld has told the database of the cluster.
    pub fn has_cluster(&self) -> bool {
        self.entries.contains_key(&Subject::Account(ROOT.into()))
    }

    pub fn has_user(&self, name: &str, account: &str) -> bool {
        self.entries.contains_key(&Subject::User { name: name.into(), account: account.into() })
    }

    /// Whether the job has an association.
    pub fn admits(&self, Charge { user, account, .. }: &Charge) -> bool {
        match account {
            Some(account) => self.has_user(user, &account.to_lowercase()),
            None => self.entries.keys().any(|it| it.user() == Some(user)),
        }
    }

    /// A limit or setting of its own, by the key's name.
    pub fn get(&self, subject: &Subject, key: &str) -> Option<&str> {
        let mut limits = self.entries.get(subject)?.iter();
        limits.find(|(it, _)| it.name == key).map(|(_, value)| &**value)
    }
}

/// A value that has no spelling here, such as a newer flag, stays as it was reported.
fn limits(keys: &[Key], values: &[&str]) -> Limits {
    let read = |(key, text): (&Key, &&str)| {
        Some((*key, key.read(text).unwrap_or_else(|_| Some(text.to_string()))?))
    };
    keys.iter().zip(values).filter_map(read).collect()
}

impl Subject {
    pub fn is_built_in(&self) -> bool {
        match self {
            Self::Qos(name) => name == NORMAL,
            Self::Account(name) => name == ROOT,
            Self::User { name, account } => name == ROOT && account == ROOT,
        }
    }

    pub fn user(&self) -> Option<&String> {
        if let Self::User { name, .. } = self { Some(name) } else { None }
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
