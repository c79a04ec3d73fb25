//! The shapes that several variables share: mappings with fixed keys, lists, words and hosts.

use std::sync::Arc;

use super::variable::{Entry, Variable};
use crate::diagnostic::Diagnostic;
use crate::inventory::Inventory;

pub struct Fields {
    whole: Variable,
    entries: Vec<Entry>,
}

impl Fields {
    /// Refuses a key that is not among `keys`.
    pub fn of(variable: &Variable, keys: &[&str]) -> Result<Self, Diagnostic> {
        let entries = variable.entries()?;
        if let Some(unknown) = entries.iter().find(|it| !keys.contains(&&*it.key)) {
            let found = unknown.error(format!("`{}` has no `{}`", variable.name, unknown.key));
            let found = found.with_hint(format!("the keys are {}", keys.join(", ")));
            return Err(found.suggesting(&unknown.key, keys.iter().copied()));
        }
        Ok(Self { whole: variable.clone(), entries })
    }

    /// As [`Self::of`], for a part that `true` switches on with its defaults, and `false` off.
    pub fn unless_off(variable: &Variable, keys: &[&str]) -> Result<Option<Self>, Diagnostic> {
        match variable.flag() {
            Ok(is_on) => Ok(is_on.then(|| Self { whole: variable.clone(), entries: Vec::new() })),
            Err(_) => Self::of(variable, keys).map(Some),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Variable> {
        self.entries.iter().find(|it| it.key == key && !it.value.is_null()).map(|it| &it.value)
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Variable) -> Result<T, Diagnostic>,
    ) -> Result<Option<T>, Diagnostic> {
        self.get(key).map(read).transpose()
    }

    pub fn required(&self, key: &str) -> Result<&Variable, Diagnostic> {
        self.get(key).ok_or_else(|| self.whole.error(&format!("needs `{key}`")))
    }

    pub fn list<T>(
        &self,
        key: &str,
        read: impl Fn(&Variable) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        self.get(key).map_or(Ok(Vec::new()), |it| list(it, read))
    }
}

pub fn list<T>(
    variable: &Variable,
    read: impl Fn(&Variable) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    variable.items().iter().map(read).collect()
}

/// The hosts of a pattern, or of a list of them. A sampled testbed lacks some that it may name.
pub fn hosts(
    variable: &Variable,
    inventory: &Inventory,
    is_sample: bool,
) -> Result<Vec<Arc<str>>, Diagnostic> {
    let selection = match inventory.select_nodes(&list(variable, Variable::text)?.join(",")) {
        Err(_) if is_sample => return Ok(Vec::new()),
        other => {
            other.map_err(|error| variable.error(&format!("is no host pattern: {error:#}")))?
        }
    };
    let Some(typed) = selection.unmatched.first().filter(|_| !is_sample) else {
        return Ok(selection.hosts);
    };
    let groups = inventory.groups().map(|group| &*group.name);
    let found = variable.error(&format!("names `{typed}`, which is neither a host nor a group"));
    Err(found.suggesting(typed, groups.chain(inventory.hosts().map(|host| &*host.name))))
}

/// Whether it is a word of letters, digits and these other characters, and cannot pass for a flag.
pub fn is_word(text: &str, others: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

/// An address, or a network such as `192.0.2.0/24`.
pub fn network(variable: &Variable) -> Result<String, Diagnostic> {
    let text = variable.text()?;
    let wrong = || variable.error("must be an address, or a network such as 192.0.2.0/24");
    let (address, prefix) = text.split_once('/').map_or((&*text, None), |(a, b)| (a, Some(b)));
    let address: std::net::IpAddr = address.parse().map_err(|_| wrong())?;
    let Some(prefix) = prefix else { return Ok(address.to_string()) };
    let prefix = prefix.parse().map_err(|_| wrong())?;
    if ipnet::IpNet::new(address, prefix).map_err(|_| wrong())?.network() != address {
        let found = variable.error(&format!("is not the start of a /{prefix} network"));
        return Err(found.with_hint(format!("write its first address, or {address} alone")));
    }
    Ok(format!("{address}/{prefix}"))
}
