//! The command lines of sacctmgr.

use indexmap::IndexMap;
use itertools::Itertools;

use super::keys::{self, Key};
use super::{Book, Declared, Edit, Subject};

impl Declared {
    /// Of the associations, the QOS and the users, as far as the inventory has a say in them.
    pub fn listings(&self, cluster: &str) -> [Option<Vec<String>>; 3] {
        let show = |words: &[&str], columns: &str, keys: &[Key]| -> Vec<String> {
            let names = [columns].into_iter().chain(keys.iter().map(|key| key.name)).join(",");
            let words = ["sacctmgr", "-nP", "show"].iter().chain(words).map(|it| it.to_string());
            words.chain([format!("format={names}")]).collect()
        };
        let (cluster, columns) =
            (format!("cluster={cluster}"), "Account,User,Partition,ParentName");
        [
            // Without this word, it shows inherited limits as an association's own.
            Some(show(&["associations", &cluster, "WOPLimits"], columns, keys::OF_ASSOCIATION)),
            self.owns_qos.then(|| show(&["qos"], "Name", keys::OF_QOS)),
            (self.owns_accounts || !self.book.default_accounts.is_empty())
                .then(|| show(&["users"], "User,DefaultAccount", &[])),
        ]
    }
}

impl Book {
    /// The edit that keeps new jobs away, unless it has been made.
    pub fn closing(&self, subject: &Subject) -> Option<Edit> {
        let values = vec![(keys::SUBMIT_LIMIT, None, Some("0".into()))];
        (self.get(subject, keys::SUBMIT_LIMIT.name) != Some("0"))
            .then(|| Edit::Set { subject: subject.clone(), values })
    }

    /// Slurm keeps a user's default association for as long as they have another.
    pub fn in_removal_order<'a>(&self, removals: &'a [Edit]) -> Vec<&'a Edit> {
        let rank = |edit: &&Edit| match edit {
            Edit::Remove(Subject::User { name, account }) => {
                u8::from(self.default_accounts.get(name) == Some(account))
            }
            _ => 2,
        };
        removals.iter().sorted_by_key(rank).collect()
    }
}

/// An account's new users take one command, since a site may have thousands.
pub fn commands(edits: &[Edit], cluster: &str) -> Vec<Vec<String>> {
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

    pub fn command(&self, cluster: &str) -> Vec<String> {
        let cluster = format!("cluster={cluster}");
        let on = |verb: &'static str, subject: &Subject| {
            let (kind, name, scope) = match subject {
                Subject::Qos(name) => ("qos", name, vec![]),
                Subject::Account(name) => ("account", name, vec![cluster.clone()]),
                Subject::User { name, account } => {
                    ("user", name, vec![cluster.clone(), format!("account={account}")])
                }
            };
            let filter = (verb != "add").then_some("where");
            let start = ["sacctmgr", "--immediate", verb, kind].into_iter().chain(filter);
            start.map(String::from).chain([format!("name={name}")]).chain(scope)
        };
        match self {
            Self::Add { subject, parent } => {
                on("add", subject).chain(parent.iter().map(|it| format!("parent={it}"))).collect()
            }
            Self::Set { subject, values } => {
                let only_own = subject.user().map(|_| r#"partition="""#.into());
                let settings = values
                    .iter()
                    .map(|(key, old, new)| key.setting(old.as_deref(), new.as_deref()));
                on("modify", subject)
                    .chain(only_own)
                    .chain(["set".into()])
                    .chain(settings)
                    .collect()
            }
            Self::DefaultAccount { user, account } => {
                let (name, default) = (format!("name={user}"), format!("DefaultAccount={account}"));
                let words = [
                    "sacctmgr",
                    "--immediate",
                    "modify",
                    "user",
                    "where",
                    &cluster,
                    &name,
                    "set",
                    &default,
                ];
                words.map(String::from).into()
            }
            Self::Remove(subject) => on("delete", subject).collect(),
        }
    }
}
