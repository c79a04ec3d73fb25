//! Paths on a host.

use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde::Deserialize;

use super::{Environment, Passwd};
use crate::host::Observed;

/// A path parameter, in which `~` and `$NAME` mean what they do on the host.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
pub struct HostPath(String);

impl HostPath {
    pub fn as_written(&self) -> &str {
        &self.0
    }

    /// For `probes`: what [`HostPath::resolve`] gives, unless there is something to expand.
    pub fn guess(&self) -> String {
        normalize(&self.0)
    }

    /// Expanded, and without needless slashes, so that one file has one name in the cache.
    pub fn resolve(&self, seen: &Observed) -> Result<String> {
        Ok(normalize(&expand(&self.0, seen)?))
    }

    pub fn ends_in_slash(&self) -> bool {
        self.0.ends_with('/')
    }
}

impl From<&str> for HostPath {
    fn from(path: &str) -> Self {
        Self(path.to_owned())
    }
}

/// Expands `$NAME` and `${NAME}` where they are set, and then a leading `~` or `~user`.
pub fn expand(text: &str, seen: &Observed) -> Result<String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:([0-9A-Za-z_]+)|\{([^}]*)\})").expect("a valid pattern")
    });
    if !text.contains('$') && !text.starts_with('~') {
        return Ok(text.to_owned());
    }
    let login = seen.get(&Environment)?;
    let variable = |name: &str| {
        let from_task = seen.task.environment.iter().rfind(|(key, _)| key == name);
        from_task.map(|(_, value)| value).or_else(|| login.get(name)).cloned()
    };
    let text = VARIABLE.replace_all(text, |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        variable(name).unwrap_or_else(|| found[0].to_owned())
    });
    let Some(rest) = text.strip_prefix('~') else { return Ok(text.into_owned()) };
    let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = if user.is_empty() {
        variable("HOME")
    } else {
        seen.get(&Passwd(user.into()))?.map(|entry| entry.home)
    };
    Ok(home.map_or_else(|| text.to_string(), |home| home + rest))
}

fn normalize(path: &str) -> String {
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    match (path.starts_with('/'), itertools::join(parts, "/")) {
        (true, relative) => format!("/{relative}"),
        (false, relative) if relative.is_empty() && !path.is_empty() => ".".into(),
        (false, relative) => relative,
    }
}

/// The folder that a path is in. That of `/` is `/`, and that of a bare name is `.`.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| if folder.is_empty() { "/" } else { folder })
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `name` in `folder`, unless it is absolute.
pub fn join(folder: &str, name: &str) -> String {
    normalize(&if name.starts_with('/') { name.to_owned() } else { format!("{folder}/{name}") })
}
