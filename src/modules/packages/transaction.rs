//! What a package manager did, or would do, to one package.

use crate::event::{Change, Verb};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub verb: Verb,
    pub name: String,
    /// The version that is replaced, where the package manager tells it.
    pub from: Option<String>,
    pub version: Option<String>,
}

impl Move {
    pub fn new(verb: Verb, name: &str, version: Option<&str>) -> Self {
        Self { verb, name: name.into(), from: None, version: version.map(String::from) }
    }

    pub fn change(&self) -> Change {
        let change = Change::new(self.verb, format!("package {}", self.name));
        match (&self.from, &self.version) {
            (Some(from), Some(to)) => change.with_detail(format!("{from} -> {to}")),
            (_, Some(version)) => change.with_detail(version),
            _ => change,
        }
    }
}
