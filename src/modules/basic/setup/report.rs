//! The output of `facts.sh`, indexed.

use std::collections::{BTreeMap, HashMap};

#[derive(Default)]
pub struct Report<'a> {
    sections: HashMap<&'a str, &'a str>,
    files: BTreeMap<&'a str, Vec<&'a str>>,
    links: BTreeMap<&'a str, &'a str>,
}

impl<'a> Report<'a> {
    pub fn parse(text: &'a str) -> Self {
        use itertools::Itertools;
        let mut report =
            Self { sections: text.split('\0').skip(1).tuples().collect(), ..Self::default() };
        for (path, line) in report.section("files").lines().filter_map(|line| line.split_once(':'))
        {
            report.files.entry(path).or_default().push(line);
        }
        let link = |line: &'a str| line[line.find(" /")? + 1..].split_once(" -> ");
        report.links = report.section("links").lines().filter_map(link).collect();
        report
    }

    pub fn section(&self, name: &str) -> &'a str {
        self.sections.get(name).copied().unwrap_or_default()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.section("present").split(' ').any(|word| word == path)
    }

    pub fn lines(&self, path: &str) -> &[&'a str] {
        self.files.get(path).map_or(&[], Vec::as_slice)
    }

    /// A file's first line.
    pub fn line(&self, path: &str) -> Option<&'a str> {
        self.lines(path).first().map(|line| line.trim())
    }

    pub fn number(&self, path: &str) -> Option<i64> {
        self.line(path)?.parse().ok()
    }

    /// The value of a file's `key=value` or `key: value` line, without its quotes.
    pub fn setting(&self, path: &str, key: &str) -> Option<&'a str> {
        let value = |line: &&'a str| line.strip_prefix(key)?.strip_prefix(['=', ':']);
        Some(self.lines(path).iter().find_map(value)?.trim().trim_matches(['"', '\'']))
    }

    /// The middles of the paths of files that start and end like this.
    pub fn between(&self, start: &str, end: &str) -> Vec<&'a str> {
        let paths = self.files.keys().copied().filter_map(|path| path.strip_prefix(start));
        paths.filter_map(|rest| rest.strip_suffix(end)).filter(|name| !name.contains('/')).collect()
    }

    /// The last part of a link's target.
    pub fn link(&self, path: &str) -> Option<&'a str> {
        self.links.get(path)?.rsplit('/').next()
    }

    /// The UUID of the file system on a device, such as `sda1`.
    pub fn uuid(&self, device: &str) -> Option<&'a str> {
        let mut links = self.links.keys().copied().filter(|path| self.link(path) == Some(device));
        links.find_map(|path| path.strip_prefix("/dev/disk/by-uuid/"))
    }
}
