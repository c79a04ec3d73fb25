//! The `stat` module.

use anyhow::Result;
use serde::Deserialize;

use crate::host::{Command, Doubt, Fact, FileKind, Metadata, Observed, Output, Probe, Unknowable};
use crate::modules::common::{Algorithm, HostPath, yes};
use crate::modules::{Decision, Module};
use crate::value::{Map, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatFile {
    #[serde(alias = "dest", alias = "name")]
    path: HostPath,
    #[serde(default)]
    follow: bool,
    #[serde(default = "yes")]
    get_checksum: bool,
    #[serde(default, alias = "checksum", alias = "checksum_algo")]
    checksum_algorithm: Algorithm,
    #[serde(default = "yes", alias = "mime", alias = "mime_type", alias = "mime-type")]
    get_mime: bool,
    /// Unlike in Ansible it is off by default, since it costs a process for each file.
    #[serde(default, alias = "attr", alias = "attributes")]
    get_attributes: bool,
}

/// A file's type and character set, as `file` tells them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Mime(String);

impl Fact for Mime {
    type Answer = Option<(String, String)>;

    fn command(keys: &[Self]) -> Command {
        Command::new(["file", "--brief", "--mime", "--"]).args(keys.iter().map(|key| &key.0))
    }

    fn parse(keys: &[Self], output: &Output) -> Result<Vec<Self::Answer>> {
        let text = output.text();
        let mut lines = text.lines();
        let mut next = || lines.next()?.split_once("; charset=").map(|(a, b)| (a.into(), b.into()));
        Ok(keys.iter().map(|_| next()).collect())
    }
}

impl Module for StatFile {
    const NAMES: &[&str] = &["ansible.builtin.stat"];
    const SUMMARY: &str = "Describes a file, folder or link.";
    const RESULTS: &[&str] = &["stat"];
    const READ_ONLY: bool = true;

    fn probes(&self) -> Vec<Probe> {
        let path = self.path.guess();
        let mut probes = vec![Probe::stat(&path)];
        probes.extend(self.get_checksum.then(|| self.checksum_algorithm.probe(&path)));
        probes.extend(self.get_mime.then(|| Probe::of(Mime(path))));
        probes
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let path = self.path.resolve(seen)?;
        let found = if self.follow { seen.follow(&path)?.1 } else { seen.stat(&path)? };
        let found =
            found.filter(|file| file.is_dir() || file.link.is_some() || !self.path.ends_in_slash());
        let stat = match found {
            Some(file) => self.describe(seen, &path, &file)?.into(),
            None if seen.doubt() == Doubt::Real => Value::Unknown,
            None => Map::new().with("exists", false).into(),
        };
        Ok(Decision::new().with("stat", stat))
    }
}

impl StatFile {
    fn describe(&self, seen: &Observed, path: &str, file: &Metadata) -> Result<Map> {
        let mut stat = describe_file(file).with("path", path);
        if self.get_checksum && file.is_file() && file.readable {
            let checksum = self.checksum_algorithm.digest(seen, path, file);
            let is_unknown = checksum.as_ref().is_err_and(|error| error.is::<Unknowable>());
            stat.set("checksum", if is_unknown { Value::Unknown } else { checksum?.into() });
        }
        if self.get_mime {
            let (kind, charset) = seen.get(&Mime(path.into()))?.unzip();
            stat.set("mimetype", real(file, kind.as_deref().unwrap_or("unknown")));
            stat.set("charset", real(file, charset.as_deref().unwrap_or("unknown")));
        }
        if self.get_attributes {
            let output = seen.query(&Command::new(["lsattr", "-d", "--", path]))?;
            let flags = output.text().split(' ').next().unwrap_or_default().replace('-', "");
            let names = [
                ('a', "append"),
                ('A', "noatime"),
                ('d', "nodump"),
                ('e', "extents"),
                ('i', "immutable"),
            ];
            let set = names.into_iter().filter(|(flag, _)| flags.contains(*flag));
            stat.set("attributes", set.map(|(_, name)| name).collect::<Value>());
            stat.set("attr_flags", flags);
        }
        Ok(stat)
    }
}

/// Unknown, for a file that only a plan has written.
fn real(file: &Metadata, value: impl Into<Value>) -> Value {
    if file.inode == 0 { Value::Unknown } else { value.into() }
}

/// The keys of the result that need no further look.
pub fn describe_file(file: &Metadata) -> Map {
    let mut stat = Map::new()
        .with("exists", true)
        .with("mode", format!("{:04o}", file.mode))
        .with("uid", file.uid.map_or(Value::Unknown, Value::from))
        .with("gid", file.gid.map_or(Value::Unknown, Value::from))
        .with("size", file.size)
        .with("nlink", file.links)
        .with("inode", real(file, file.inode))
        .with("dev", real(file, file.device))
        .with("blocks", real(file, file.blocks))
        .with("block_size", real(file, file.block_size))
        .with("atime", real(file, file.atime as f64))
        .with("mtime", real(file, file.mtime as f64))
        .with("ctime", real(file, file.ctime as f64))
        .with("readable", file.readable)
        .with("writeable", file.writable)
        .with("executable", real(file, file.executable));
    for (key, kind) in [
        ("isdir", FileKind::Directory),
        ("ischr", FileKind::CharacterDevice),
        ("isblk", FileKind::BlockDevice),
        ("isreg", FileKind::File),
        ("isfifo", FileKind::Fifo),
        ("islnk", FileKind::Link),
        ("issock", FileKind::Socket),
    ] {
        stat.set(key, file.kind == kind);
    }
    let bits = ["xoth", "woth", "roth", "xgrp", "wgrp", "rgrp", "xusr", "wusr", "rusr"];
    for (bit, key) in bits.into_iter().enumerate().chain([(10, "isgid"), (11, "isuid")]) {
        stat.set(key, file.mode >> bit & 1 == 1);
    }
    for (key, name) in [("pw_name", &file.owner), ("gr_name", &file.group)] {
        if name.parse::<u32>().is_err() {
            stat.set(key, name);
        }
    }
    if let Some(link) = &file.link {
        stat.set("lnk_target", &link.target);
        stat.set(
            "lnk_source",
            if link.resolved.is_empty() { &link.target } else { &link.resolved },
        );
    }
    stat
}
