//! `slurm_qos`, `slurm_accounts`, and the accounts of `cluster_users`.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::Cluster;
use super::users::{account_name, is_account_name};
use crate::diagnostic::{Diagnostic, Place};
use crate::slurm::accounting::keys::{self, Key};
use crate::slurm::accounting::{Declared, Limits, ROOT, Subject, named_by};
use crate::variables::form::written;
use crate::variables::{Definition, Entry, Reading, Shape, Variable, variables};

/// The Slurm account of a user who is in no other.
const DEFAULT_ACCOUNT: &str = "users";

variables! {
    pub(super) struct Settings {
        /// Slurm's accounts, by name, each with an association's keys. Without it: Not managed
        slurm_accounts: Option<Variable> => written(account_shape().named()),
        /// Slurm's qualities of service, by name, each with a QOS's keys. Without it: Not managed
        slurm_qos: Option<Variable> => written(Shape::Limits(Vec::new(), keys::OF_QOS).named()),
    }
}

fn account_shape() -> Shape {
    let users = Shape::Text.list().or(Shape::Limits(Vec::new(), keys::OF_ASSOCIATION).named());
    let own = vec![
        Definition::new("parent", Shape::Text, "The account above this one. Without it: `root`"),
        Definition::new("users", users, "Its users: a list, or each name → an association's keys"),
    ];
    Shape::Limits(own, keys::OF_ASSOCIATION)
}

#[derive(Default)]
struct Draft {
    declared: Declared,
    references: Vec<(Subject, Option<Place>)>,
}

pub fn read(reading: &mut Reading, cluster: &Cluster) -> Declared {
    let Settings { slurm_accounts, slurm_qos } = reading.shared();
    let (mut draft, found) = (Draft::default(), &mut *reading.found);
    let entries = |it: Variable| cluster.expect_database(&it).and_then(|()| it.entries());
    if let Some(entries) = slurm_qos.and_then(|it| found.keep(entries(it))) {
        draft.declared.owns_qos = true;
        found.extend(entries.iter().filter_map(|entry| draft.qos(entry).err()));
    }
    if let Some(entries) = slurm_accounts.and_then(|it| found.keep(entries(it))) {
        draft.declared.owns_accounts = true;
        let entries = found.keep(parents_first(&entries)).unwrap_or_default();
        found.extend(entries.into_iter().filter_map(|entry| draft.account(entry).err()));
    }
    if !found.has_errors() {
        found.extend(draft.add_users(cluster));
        found.extend(draft.undeclared(cluster));
    }
    draft.declared
}

impl Draft {
    fn qos(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        let subject = Subject::Qos(name(entry, "a QOS")?);
        let limits = self.limits(&entry.value.entries()?, keys::OF_QOS)?;
        self.declared.book.entries.insert(subject, limits);
        Ok(())
    }

    fn account(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        let account = name(entry, "an account")?;
        if account == ROOT {
            return Err(entry.error("the account `root` is Slurm's own, above all the others"));
        }
        let (users, own): (Vec<_>, Vec<_>) =
            entry.value.entries()?.into_iter().partition(|it| it.key == "users");
        let limits = self.limits(&own, &[keys::OF_ASSOCIATION, &[keys::PARENT]].concat())?;
        self.declared.book.entries.insert(Subject::Account(account.clone()), limits);
        let Some(Entry { value: users, .. }) = users.first() else { return Ok(()) };
        let mut members = Vec::new();
        match users.entries() {
            Ok(entries) => {
                for user in entries {
                    if !is_account_name(&user.key) {
                        return Err(user.error(format!("`{}` is no user's name", user.key)));
                    }
                    members.push((
                        user.key,
                        self.limits(&user.value.entries()?, keys::OF_ASSOCIATION)?,
                    ));
                }
            }
            Err(_) => {
                for user in users.items() {
                    members.push((account_name().read(&user)?, Limits::new()));
                }
            }
        }
        self.declared.book.entries.extend(members.into_iter().map(|(name, limits)| {
            // sacctmgr makes the letters of a user's name small.
            (Subject::User { name: name.to_ascii_lowercase(), account: account.clone() }, limits)
        }));
        Ok(())
    }

    fn limits(&mut self, entries: &[Entry], known: &[Key]) -> Result<Limits, Diagnostic> {
        let mut limits = Limits::new();
        for entry in entries {
            let key = known.iter().find(|it| it.name.eq_ignore_ascii_case(&entry.key));
            let key = *key.ok_or_else(|| {
                let names = || known.iter().map(|key| key.name);
                let found = entry.error(format!("`{}` cannot be set here", entry.key));
                let found = found.with_hint(format!("the keys are {}", names().join(", ")));
                found.suggesting(&entry.key, names())
            })?;
            let place = &entry.value.place;
            let value = key.read(&joined(&entry.value)?).map_err(|it| it.at(place.as_ref()))?;
            let Some(value) = value else { continue };
            self.references
                .extend(key.qos_in(&value).map(|it| (Subject::Qos(it.into()), place.clone())));
            if limits.insert(key, value).is_some() {
                return Err(entry.error(format!("`{}` is set twice", key.name)));
            }
        }
        Ok(limits)
    }

    fn add_users(&mut self, cluster: &Cluster) -> Vec<Diagnostic> {
        let Declared { book, owns_accounts, .. } = &mut self.declared;
        let listed = book.entries.keys().filter_map(|subject| match subject {
            Subject::User { name, .. } => Some(name.clone()),
            _ => None,
        });
        let (listed, mut found) = (listed.collect::<HashSet<_>>(), Vec::new());
        for user in &cluster.users {
            let account = match &user.account {
                Some(own) => own.value.clone(),
                None if listed.contains(&user.name) => continue,
                None => DEFAULT_ACCOUNT.into(),
            };
            let subject = Subject::Account(account.clone());
            if *owns_accounts && account != DEFAULT_ACCOUNT && !book.entries.contains_key(&subject)
            {
                let unknown = Diagnostic::error(format!("`slurm_accounts` has no `{account}`"));
                found.push(unknown.at(user.account.as_ref().and_then(|it| it.place.as_ref())));
            }
            if user.account.is_some() {
                book.default_accounts.insert(user.name.clone(), account.clone());
            }
            book.entries.entry(subject).or_default();
            book.entries.entry(Subject::User { name: user.name.clone(), account }).or_default();
        }
        found
    }

    /// For such a name in a partition, slurmctld either stops or keeps the wrong users out.
    fn undeclared(&self, cluster: &Cluster) -> Vec<Diagnostic> {
        let settings = cluster.partitions.iter().flatten().flat_map(|it| &it.config.0);
        let of_partitions = settings.flat_map(|it| {
            let named = named_by(&it.key, it.value.as_deref().unwrap_or_default());
            named.into_iter().map(|subject| (subject, it.place.clone()))
        });
        let all = self.references.iter().cloned().chain(of_partitions);
        all.filter_map(|(subject, place)| Some(self.declared.lack_of(&subject)?.at(place.as_ref())))
            .collect()
    }
}

fn name(entry: &Entry, what: &str) -> Result<String, Diagnostic> {
    keys::is_name(&entry.key).then(|| entry.key.clone()).ok_or_else(|| {
        let found = entry.error(format!("`{}` cannot be the name of {what}", entry.key));
        found.with_hint("use small letters, digits, `_`, `-` and `.`")
    })
}

/// A value, a list or a mapping, as sacctmgr takes it.
fn joined(variable: &Variable) -> Result<String, Diagnostic> {
    let parts: Vec<String> = match variable.entries() {
        Ok(entries) => {
            let pair = |it: &Entry| it.value.text().map(|value| format!("{}={value}", it.key));
            entries.iter().map(pair).try_collect()?
        }
        Err(_) => variable.items().iter().map(Variable::text).try_collect()?,
    };
    Ok(parts.join(","))
}

fn parents_first(accounts: &[Entry]) -> Result<Vec<&Entry>, Diagnostic> {
    let mut parents = IndexMap::new();
    for account in accounts {
        let own = account.value.entries()?.into_iter().filter(|it| !it.value.is_null());
        let parent = own.into_iter().find(|it| it.key.eq_ignore_ascii_case(keys::PARENT.name));
        let parent = parent.map(|it| it.value.text().map(|name| (name, it.value))).transpose()?;
        parents.insert(&*account.key, parent.filter(|(name, _)| name != ROOT));
    }
    let depth = |account: &Entry| {
        let (mut at, mut depth) = (&parents[&*account.key], 0);
        while let Some((name, variable)) = at {
            at = parents.get(&**name).ok_or_else(|| {
                variable
                    .error("is not in `slurm_accounts`")
                    .suggesting(name, parents.keys().copied())
            })?;
            depth += 1;
            if depth > parents.len() {
                return Err(variable.error("leads in a circle"));
            }
        }
        Ok(depth)
    };
    let depths: Vec<_> = accounts.iter().map(depth).try_collect()?;
    Ok(accounts.iter().zip(depths).sorted_by_key(|(_, depth)| *depth).map(|(it, _)| it).collect())
}
