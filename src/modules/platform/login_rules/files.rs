//! The host's files as lines of bytes, so that a comment in any encoding survives an edit.

use std::collections::BTreeMap;

use crate::event::{Change, Diff, Verb};
use crate::modules::common::{diff, parent};

const BEGIN: &str = "# BEGIN slurmforge: who may log in";
const END: &str = "# END slurmforge: who may log in";

pub type Line = Vec<u8>;

/// By path. An empty file is the same as none.
#[derive(Default)]
pub struct Files(BTreeMap<String, Vec<Line>>);

pub struct Edit {
    pub path: String,
    before: Vec<Line>,
    /// `None` removes the file.
    pub after: Option<Vec<Line>>,
}

impl Files {
    /// From lines that each have their path and a NUL before them.
    pub fn parse(output: &[u8]) -> Self {
        let mut files = Self::default();
        for line in output.split(|&byte| byte == b'\n') {
            if let Some(end) = line.iter().position(|&byte| byte == 0) {
                let path = String::from_utf8_lossy(&line[..end]).into_owned();
                files.0.entry(path).or_default().push(line[end + 1..].into());
            }
        }
        files
    }

    pub fn get(&self, path: &str) -> &[Line] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn paths_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(move |path| parent(path) == folder)
    }

    /// `None` if the file is like that already.
    pub fn edit(&self, path: String, after: Option<Vec<Line>>) -> Option<Edit> {
        let before = self.get(&path);
        (before != after.as_deref().unwrap_or_default()).then(|| Edit {
            before: before.into(),
            path,
            after,
        })
    }
}

impl Edit {
    pub fn is_secret(&self) -> bool {
        self.path == super::SSSD
    }

    pub fn change(&self) -> Change {
        let verb = match &self.after {
            None => Verb::Remove,
            Some(_) if self.before.is_empty() => Verb::Add,
            Some(_) => Verb::Modify,
        };
        let after = self.after.as_deref().unwrap_or_default();
        Change::new(verb, &self.path).with_diff(match self.is_secret() {
            true => Diff::Withheld("secret"),
            false => diff(&joined(&self.before, ""), &joined(after, "")),
        })
    }
}

pub fn lines(text: &str) -> Vec<Line> {
    text.lines().map(Into::into).collect()
}

pub fn joined(lines: &[Line], prefix: &str) -> Vec<u8> {
    lines.iter().flat_map(|line| [prefix.as_bytes(), line, b"\n"]).flatten().copied().collect()
}

/// A line's words, up to any comment.
pub fn words(line: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(line);
    text.split_whitespace().take_while(|word| !word.starts_with('#')).map(Into::into).collect()
}

/// The lines outside our block, and where among them the block stood.
pub fn without_block(lines: &[Line]) -> (Vec<Line>, Option<usize>) {
    let is = |marker: &'static str| move |line: &Line| line.trim_ascii() == marker.as_bytes();
    // A marker without its partner bounds nothing: the lines beside it may be the admin's.
    let end = lines.iter().rposition(is(END));
    match end.and_then(|end| Some((lines[..end].iter().rposition(is(BEGIN))?, end))) {
        Some((begin, end)) => ([&lines[..begin], &lines[end + 1..]].concat(), Some(begin)),
        None => (lines.into(), None),
    }
}

pub fn insert_block(lines: &mut Vec<Line>, at: usize, block: &[String]) {
    if !block.is_empty() {
        lines.splice(at..at, self::lines(&format!("{BEGIN}\n{}\n{END}", block.join("\n"))));
    }
}
