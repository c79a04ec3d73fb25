//! Generic resources: what slurm.conf declares for a node, and what gres.conf gives it.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::{Conf, ConfSet, Record, Setting, hostlist};
use crate::diagnostic::Diagnostic;

/// One entry of a node's `Gres`, such as `gpu:a100:8`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gres {
    pub name: String,
    /// Slurm's `Type`.
    pub kind: Option<String>,
    pub no_consume: bool,
    pub count: u64,
}

impl FromStr for Gres {
    type Err = Diagnostic;

    /// Drops the sockets that scontrol appends, as in `gpu:a100:8(S:0-1)`.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let bare = text.split_once('(').map_or(text, |(bare, _)| bare);
        let mut parts: Vec<&str> = bare.split(':').collect();
        let count = parts[1..].last().and_then(|last| count(last));
        parts.truncate(parts.len() - usize::from(count.is_some()));
        let no_consume = parts.contains(&"no_consume");
        parts.retain(|part| *part != "no_consume");
        let is_word = |part: &&str| {
            !part.is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        if !(1..=2).contains(&parts.len()) || !parts.iter().all(is_word) {
            let error = Diagnostic::error(format!("`{text}` is not a generic resource"));
            return Err(error.with_hint("write `name:type:count`, such as `gpu:a100:8`"));
        }
        let kind = parts.get(1).map(|kind| kind.to_string());
        Ok(Self { name: parts[0].into(), kind, no_consume, count: count.unwrap_or(1) })
    }
}

impl fmt::Display for Gres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            [Some(&*self.name), self.kind.as_deref(), self.no_consume.then_some("no_consume")];
        write!(f, "{}:{}", itertools::join(parts.into_iter().flatten(), ":"), self.count)
    }
}

/// Reads `8` or `4G`.
pub(super) fn count(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let units = ["", "K", "M", "G", "T", "P"];
    let power = units.iter().position(|unit| unit.eq_ignore_ascii_case(&text[digits.len()..]))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

/// A line of gres.conf.
pub struct Line<'a> {
    pub record: &'a Record,
    /// One entry for each device.
    pub files: Vec<String>,
}

impl Line<'_> {
    pub fn name(&self) -> Option<&str> {
        self.record.get("Name")
    }

    pub fn count(&self) -> u64 {
        self.record.get("Count").and_then(count).unwrap_or(self.files.len().max(1) as u64)
    }
}

/// A gres.conf, indexed by node.
struct Index<'a> {
    auto_detect: Option<&'a Setting>,
    lines: Vec<Line<'a>>,
    /// Indices of lines. Those without a `NodeName` are under the empty name.
    by_node: HashMap<String, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(conf: &'a Conf) -> Self {
        let (mut lines, mut by_node) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        // `lint` reports the lists that do not expand.
        let expand = |list| hostlist::expand(list).unwrap_or_default();
        for record in conf.records() {
            for node in record.get("NodeName").map_or_else(|| vec![String::new()], expand) {
                by_node.entry(node).or_default().push(lines.len());
            }
            let files = match record.get("File").or_else(|| record.get("Files")) {
                Some(list) => expand(list),
                None => Vec::from_iter(record.get("MultipleFiles").map(String::from)),
            };
            lines.push(Line { record, files });
        }
        Self { auto_detect: conf.setting("AutoDetect"), lines, by_node }
    }
}

/// What the gres.conf files of a cluster say about each node.
pub struct Devices<'a> {
    shared: Index<'a>,
    own: HashMap<&'a str, Index<'a>>,
}

impl<'a> Devices<'a> {
    pub fn new(files: &'a ConfSet) -> Self {
        let own = files.node_gres.iter().map(|(node, conf)| (&**node, Index::new(conf)));
        Self { shared: Index::new(&files.gres), own: own.collect() }
    }

    /// What one gres.conf says.
    pub fn of_file(conf: &'a Conf) -> Self {
        Self { shared: Index::new(conf), own: HashMap::new() }
    }

    fn index(&self, node: &str) -> &Index<'a> {
        self.own.get(node).unwrap_or(&self.shared)
    }

    /// In the file's order, which numbers the devices.
    pub fn lines(&self, node: &str) -> impl Iterator<Item = &Line<'a>> {
        let index = self.index(node);
        let numbers = [index.by_node.get(""), index.by_node.get(node)].into_iter().flatten();
        numbers.kmerge().map(|&number| &index.lines[number])
    }

    /// The `AutoDetect` that applies to a node, unless it is `off`.
    pub fn auto_detect(&self, node: &str) -> Option<&'a Setting> {
        let own = self.lines(node).find_map(|line| line.record.setting("AutoDetect"));
        own.or(self.index(node).auto_detect).filter(|it| !it.value.eq_ignore_ascii_case("off"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_have_one_spelling() {
        for (text, canonical) in [
            ("gpu", "gpu:1"),
            ("gpu:a100", "gpu:a100:1"),
            ("gpu:a100_3g.20gb:2(S:0-1)", "gpu:a100_3g.20gb:2"),
            ("gpu:4090:2", "gpu:4090:2"),
            ("bandwidth:lustre:no_consume:4K", "bandwidth:lustre:no_consume:4096"),
        ] {
            assert_eq!(text.parse::<Gres>().unwrap().to_string(), canonical);
        }
        for text in ["", "gpu::8", "gpu:a100:eight", "gpu:a 100:8", "no_consume"] {
            assert!(text.parse::<Gres>().is_err(), "{text}");
        }
    }
}
