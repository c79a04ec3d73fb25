//! What dpkg knows about packages.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use super::matches;
use crate::host::{Command, Fact, Output};

/// The packages that match a name or a pattern, which may end in `:architecture`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Debs(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deb {
    pub name: String,
    pub architecture: String,
    /// Empty in a plan that cannot tell it.
    pub version: String,
    /// Such as `install` or `hold`.
    pub selection: String,
    /// Such as `installed` or `config-files`.
    pub status: String,
    /// apt installed it as a dependency, and `autoremove` may take it away.
    pub is_automatic: bool,
}

impl Deb {
    pub fn installed(name: &str, version: &str) -> Self {
        let (selection, status) = ("install".into(), "installed".into());
        Self { name: name.into(), version: version.into(), selection, status, ..Self::default() }
    }

    pub fn is_installed(&self) -> bool {
        self.status == "installed"
    }

    /// Whether a removal has work to do.
    pub fn has_files(&self, counting_configuration: bool) -> bool {
        self.status != "not-installed" && (counting_configuration || self.status != "config-files")
    }

    fn parse(line: &str) -> Option<Self> {
        let [name, architecture, version, state] = line.split('\t').collect_array()?;
        let [selection, _, status] = state.split(' ').collect_array()?;
        let (architecture, selection, status) =
            (architecture.into(), selection.into(), status.into());
        Some(Self { architecture, selection, status, ..Self::installed(name, version) })
    }
}

impl Fact for Debs {
    type Answer = Vec<Deb>;

    fn command(keys: &[Self]) -> Command {
        Command::script(include_str!("scripts/dpkg_status.sh"), keys.iter().map(|key| &key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Vec<Deb>>> {
        let text = output.check()?.text();
        let automatic: HashSet<_> = (text.lines().tuple_windows())
            .filter(|(_, _, mark)| *mark == "Auto-Installed: 1")
            .filter_map(|(package, _, _)| package.strip_prefix("Package: "))
            .collect();
        let debs: Vec<_> = (text.lines().filter_map(Deb::parse))
            .map(|deb| Deb { is_automatic: automatic.contains(&*deb.name), ..deb })
            .collect();
        let answer = |Self(pattern): &Self| {
            let (name, architecture) = pattern.split_once(':').unwrap_or((pattern, "*"));
            let is_meant =
                |deb: &&Deb| matches(name, &deb.name) && matches(architecture, &deb.architecture);
            debs.iter().filter(is_meant).cloned().collect()
        };
        Ok(keys.iter().map(answer).collect())
    }

    fn is_absent(answer: &Vec<Deb>) -> bool {
        !answer.iter().any(Deb::is_installed)
    }
}

/// Whether the text can only be read as a package's name or a pattern of names. To apt, a leading
/// dash is an option, a trailing one a removal, and a leading `?` or `~` a search.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || "*[".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:*?[]!".contains(c))
        && !text.ends_with('-')
}
