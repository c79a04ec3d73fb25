//! The facts about a path: its metadata, its checksum and its content.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Command, Fact, MAX_OUTPUT_BYTES, Output};

/// Enough for a few hundred gigabytes.
pub const CHECKSUM_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// What is at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Found<T> {
    Present(T),
    Absent,
    /// Such as "Permission denied".
    Unreadable(String),
}

impl<T> Found<T> {
    pub(super) fn into_result(self, path: &str) -> Result<Option<T>> {
        match self {
            Self::Present(found) => Ok(Some(found)),
            Self::Absent => Ok(None),
            Self::Unreadable(why) => bail!("cannot read {path}: {why}"),
        }
    }

    /// For a path that a program left out of its output.
    fn missing(path: &str, output: &Output) -> Self {
        let errors = output.error_text();
        let forms = [format!("'{path}': "), format!("\"{path}\": "), format!(" {path}: ")];
        let names_path = |line: &&str| forms.iter().any(|form| line.contains(form));
        match errors.lines().find(names_path).and_then(|line| line.rsplit(": ").next()) {
            Some(why) if !why.starts_with("No such file") && !why.starts_with("Not a dir") => {
                Self::Unreadable(why.to_owned())
            }
            _ => Self::Absent,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileKind {
    #[default]
    File,
    Directory,
    Link,
    Fifo,
    Socket,
    BlockDevice,
    CharacterDevice,
}

impl FileKind {
    /// From the whole of `st_mode`.
    pub fn of_mode(mode: u32) -> Self {
        match mode >> 12 {
            0o01 => Self::Fifo,
            0o02 => Self::CharacterDevice,
            0o04 => Self::Directory,
            0o06 => Self::BlockDevice,
            0o12 => Self::Link,
            0o14 => Self::Socket,
            _ => Self::File,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    pub kind: FileKind,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    /// `None` in a plan, for an account that does not exist yet.
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// The name, or the number if it has none.
    pub owner: String,
    pub group: String,
    pub size: u64,
    pub atime: i64,
    pub mtime: i64,
    pub ctime: i64,
    /// 0 for a file that only a plan has made.
    pub inode: u64,
    pub device: u64,
    pub links: u64,
    pub blocks: u64,
    pub block_size: u64,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub link: Option<Box<Symlink>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Symlink {
    /// As the link spells it.
    pub target: String,
    /// The path at the end of all links. Empty if its folder is missing.
    pub resolved: String,
    /// What is there.
    pub followed: Option<Metadata>,
}

impl Metadata {
    /// Root's, with this mode.
    pub fn new(kind: FileKind, mode: u32) -> Self {
        let (owner, group) = ("root".into(), "root".into());
        Self { kind, mode, uid: Some(0), gid: Some(0), owner, group, links: 1, ..Self::default() }
    }

    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Directory
    }

    pub fn is_file(&self) -> bool {
        self.kind == FileKind::File
    }

    /// Takes the first record of `stat`'s output, if it is about this path.
    fn take(records: &mut &str, path: &str) -> Option<Self> {
        let fields: Vec<_> = records.splitn(15, '/').collect();
        let rest = fields.get(14)?.strip_prefix(path)?.strip_prefix('\n')?;
        let mode = u32::from_str_radix(fields[0], 16).ok()?;
        let name = |name: &str, id: &str| if name == "UNKNOWN" { id } else { name }.to_owned();
        let metadata = Self {
            kind: FileKind::of_mode(mode),
            mode: mode & 0o7777,
            uid: fields[1].parse().ok(),
            gid: fields[2].parse().ok(),
            owner: name(fields[3], fields[1]),
            group: name(fields[4], fields[2]),
            size: fields[5].parse().unwrap_or_default(),
            atime: fields[6].parse().unwrap_or_default(),
            mtime: fields[7].parse().unwrap_or_default(),
            ctime: fields[8].parse().unwrap_or_default(),
            inode: fields[9].parse().unwrap_or_default(),
            device: fields[10].parse().unwrap_or_default(),
            links: fields[11].parse().unwrap_or_default(),
            blocks: fields[12].parse().unwrap_or_default(),
            block_size: fields[13].parse().unwrap_or_default(),
            ..Self::default()
        };
        *records = rest;
        Some(metadata)
    }

    fn with_access(self, access: &str) -> Self {
        let [readable, writable, executable] = ['r', 'w', 'x'].map(|right| access.contains(right));
        Self { readable, writable, executable, ..self }
    }
}

/// A path's own metadata: a link is not followed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stat(pub String);

impl Fact for Stat {
    type Answer = Found<Metadata>;

    fn command(keys: &[Self]) -> Command {
        Command::script(include_str!("scripts/stat.sh"), keys.iter().map(|key| &key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        if output.error_text().lines().any(|line| line.ends_with("stat: not found"))
            || output.error_text().contains("stat: command not found")
        {
            bail!("the host has no `stat` program");
        }
        let text = output.text();
        let fields: Vec<_> = text.split('\0').collect();
        let mut followed = *fields.get(1 + 3 * keys.len()).with_context(|| output.complaint())?;
        let mut records = fields[0];
        let line = |field: &str| field.strip_suffix('\n').unwrap_or(field).to_owned();
        let answers = keys.iter().zip(fields[1..].chunks_exact(3)).map(|(Self(path), extra)| {
            let Some(own) = Metadata::take(&mut records, path) else {
                return Found::missing(path, output);
            };
            let link = (own.kind == FileKind::Link).then(|| Symlink {
                target: line(extra[1]),
                resolved: line(extra[2]),
                followed: Metadata::take(&mut followed, path).map(|to| to.with_access(extra[0])),
            });
            Found::Present(Metadata { link: link.map(Box::new), ..own.with_access(extra[0]) })
        });
        Ok(answers.collect())
    }

    fn is_absent(answer: &Self::Answer) -> bool {
        *answer == Found::Absent
    }
}

/// The SHA-1 of a regular file, in hexadecimal. Links are followed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Checksum(pub String);

impl Fact for Checksum {
    type Answer = Found<String>;

    fn command(keys: &[Self]) -> Command {
        Command::script(include_str!("scripts/checksum.sh"), keys.iter().map(|key| &key.0))
            .patience(CHECKSUM_PATIENCE)
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        if output.code > 1 {
            bail!("cannot compute checksums: {}", output.complaint());
        }
        let text = output.text();
        let mut lines = &*text;
        let mut take = |path: &str| {
            // A leading backslash says that the name is escaped.
            let (line, name) = match lines.strip_prefix('\\') {
                Some(line) => {
                    (line, path.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r"))
                }
                None => (lines, path.to_owned()),
            };
            lines = line.get(42..)?.strip_prefix(&name)?.strip_prefix('\n')?;
            line.get(..40).map(String::from)
        };
        let answer = |Self(path): &Self| {
            take(path).map_or_else(|| Found::missing(path, output), Found::Present)
        };
        Ok(keys.iter().map(answer).collect())
    }

    fn is_absent(answer: &Self::Answer) -> bool {
        *answer == Found::Absent
    }
}

/// The bytes of a regular file. Links are followed.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Content(pub String);

impl Fact for Content {
    type Answer = Found<Arc<[u8]>>;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        let limit = (MAX_OUTPUT_BYTES + 1).to_string();
        Command::script(include_str!("scripts/content.sh"), [&keys[0].0, &limit])
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let errors = output.error_text();
        Ok(vec![match output.code {
            0 => Found::Present(output.stdout.as_slice().into()),
            3 => Found::Absent,
            _ => Found::Unreadable(errors.trim().rsplit(": ").next().unwrap_or_default().into()),
        }])
    }

    fn is_absent(answer: &Self::Answer) -> bool {
        *answer == Found::Absent
    }
}
