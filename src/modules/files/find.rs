//! The `find` module.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::listing::Listing;
use crate::host::{FileKind, Metadata, Observed, Probe};
use crate::modules::basic::describe_file;
use crate::modules::common::{Algorithm, FileMode, HostPath, file_name, yes};
use crate::modules::{Decision, Module};
use crate::pattern::Pattern;
use crate::value::{Map, Value};

/// `contains` reads the files into this machine's memory.
const MAX_SEARCHED_BYTES: u64 = 256 << 20;

const SECONDS: [(char, i64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86400), ('w', 604_800)];
const BYTES: [(char, i64); 5] =
    [('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Find {
    #[serde(alias = "path", alias = "name")]
    paths: Vec<HostPath>,
    /// Wildcards for the file's name.
    #[serde(default, alias = "pattern")]
    patterns: Vec<String>,
    #[serde(default, alias = "exclude")]
    excludes: Vec<String>,
    /// `patterns` and `excludes` are regular expressions, which match from the name's start.
    #[serde(default)]
    use_regex: bool,
    #[serde(default)]
    file_type: FileType,
    #[serde(default)]
    recurse: bool,
    depth: Option<u32>,
    #[serde(default)]
    hidden: bool,
    #[serde(default)]
    follow: bool,
    /// At least this old, as in `2d`. With a minus, at most.
    age: Option<String>,
    #[serde(default)]
    age_stamp: Stamp,
    /// At least this large, as in `10m`. With a minus, at most.
    size: Option<String>,
    /// Matches from the start of one of the file's lines.
    contains: Option<Pattern>,
    /// `contains` is sought anywhere in the file.
    #[serde(default)]
    read_whole_file: bool,
    #[serde(default)]
    get_checksum: bool,
    #[serde(default, alias = "checksum", alias = "checksum_algo")]
    checksum_algorithm: Algorithm,
    mode: Option<FileMode>,
    /// Without it, a file needs only one of the bits of `mode`.
    #[serde(default = "yes")]
    exact_mode: bool,
    limit: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum FileType {
    #[default]
    File,
    Directory,
    Link,
    Any,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stamp {
    #[default]
    Mtime,
    Atime,
    Ctime,
}

enum NamePattern {
    Wildcard(glob::Pattern),
    Regex(Pattern),
}

impl Module for Find {
    const NAMES: &[&str] = &["ansible.builtin.find"];
    const SUMMARY: &str = "Lists the files that meet some conditions.";
    const RESULTS: &[&str] = &["files", "matched", "examined", "skipped_paths", "msg"];
    const READ_ONLY: bool = true;

    fn check(&self) -> Result<()> {
        ensure!(self.limit != Some(0), "`limit` must be at least 1");
        self.compile(&self.patterns)?;
        self.compile(&self.excludes)?;
        self.bounds().map(drop)
    }

    /// A whole tree is too much to list for a task that may be skipped.
    fn probes(&self) -> Vec<Probe> {
        let shallow = self.paths.iter().filter(|_| !self.recurse);
        shallow.map(|path| Probe::query(self.listing(path.guess()).command())).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let (patterns, excludes) = (self.compile(&self.patterns)?, self.compile(&self.excludes)?);
        let (age, size) = self.bounds()?;
        let (mut named, mut skipped, mut examined) = (Vec::new(), Map::new(), 0);
        for folder in &self.paths {
            let folder = folder.resolve(seen)?;
            let Some(entries) = self.listing(folder.clone()).read(seen)? else {
                skipped.set(&*folder, format!("'{folder}' is not a directory"));
                continue;
            };
            examined += entries.paths.len();
            skipped.extend(entries.skipped);
            for path in entries.paths {
                let name = file_name(&path);
                if (self.hidden || !name.starts_with('.'))
                    && (patterns.is_empty() || matches_any(&patterns, name)?)
                    && !matches_any(&excludes, name)?
                {
                    named.push((path, entries.now));
                }
            }
        }
        seen.need(named.iter().map(|(path, _)| Probe::stat(path)))?;
        let mut found = Vec::new();
        for (path, now) in named {
            match seen.stat(&path) {
                Ok(Some(file)) if self.fits(&file, now, age, size) => found.push((path, file)),
                Ok(_) => {}
                Err(error) if seen.is_plan() => return Err(error),
                Err(error) => skipped.set(path, error.to_string()),
            }
        }
        let mut found = self.with_content(seen, found)?;
        let message = match self.limit {
            Some(limit) if found.len() >= limit => "Limit of matches reached",
            _ if skipped.is_empty() => "All paths examined",
            _ => "Not all paths examined, check warnings for details",
        };
        found.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(Decision::new()
            .with("files", self.describe(seen, &found)?)
            .with("matched", found.len())
            .with("examined", examined)
            .with("skipped_paths", skipped)
            .with("msg", message))
    }
}

impl Find {
    fn listing(&self, folder: String) -> Listing {
        let depth = if self.recurse { self.depth.filter(|&depth| depth > 0) } else { Some(1) };
        Listing { folder, depth, follows_links: self.follow }
    }

    fn compile(&self, sources: &[String]) -> Result<Vec<NamePattern>> {
        let compile = |source: &String| {
            if self.use_regex {
                return Pattern::new(source).map(NamePattern::Regex);
            }
            // Within a name, `**` means no more than `*`.
            let mut characters: Vec<_> = source.chars().collect();
            characters.dedup_by(|next, previous| (*next, *previous) == ('*', '*'));
            let wildcard = glob::Pattern::new(&String::from_iter(characters));
            Ok(NamePattern::Wildcard(wildcard.with_context(|| format!("the pattern `{source}`"))?))
        };
        sources.iter().map(compile).collect()
    }

    fn bounds(&self) -> Result<(Option<i64>, Option<i64>)> {
        let age = self.age.as_deref().map(|age| quantity(age, &SECONDS).context("`age`"));
        let size = self.size.as_deref().map(|size| quantity(size, &BYTES).context("`size`"));
        Ok((age.transpose()?, size.transpose()?))
    }

    fn fits(&self, file: &Metadata, now: i64, age: Option<i64>, size: Option<i64>) -> bool {
        let within =
            |value: i64, bound: i64| if bound < 0 { value <= -bound } else { value >= bound };
        let stamp = match self.age_stamp {
            Stamp::Mtime => file.mtime,
            Stamp::Atime => file.atime,
            Stamp::Ctime => file.ctime,
        };
        let is_of_type = match self.file_type {
            FileType::File => file.is_file(),
            FileType::Directory => file.is_dir(),
            FileType::Link => file.kind == FileKind::Link,
            FileType::Any => true,
        };
        let has_mode = |mode: &FileMode| match mode.apply(0, false, 0) {
            bits if self.exact_mode => file.mode == bits,
            bits => file.mode & bits != 0,
        };
        is_of_type
            && self.mode.as_ref().is_none_or(has_mode)
            && age.is_none_or(|age| within(now - stamp, age))
            && size.is_none_or(|size| !file.is_file() || within(file.size.cast_signed(), size))
    }

    fn with_content(
        &self,
        seen: &Observed,
        files: Vec<(String, Metadata)>,
    ) -> Result<Vec<(String, Metadata)>> {
        let Some(pattern) = self.contains.as_ref().filter(|_| self.file_type == FileType::File)
        else {
            return Ok(files);
        };
        ensure!(
            files.iter().map(|(_, file)| file.size).sum::<u64>() <= MAX_SEARCHED_BYTES,
            "`contains` would read more than {} MiB: narrow it with `patterns` or `size`",
            MAX_SEARCHED_BYTES >> 20
        );
        let readable = files.into_iter().filter(|(_, file)| file.readable).collect::<Vec<_>>();
        seen.need(readable.iter().map(|(path, _)| Probe::content(path)))?;
        let mut kept = Vec::new();
        for (path, file) in readable {
            let bytes = seen.content(&path)?.unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            let mut lines = text.split_inclusive('\n');
            let holds = match self.read_whole_file {
                true => pattern.is_found_in(&text)?,
                false => lines.try_fold(false, |found, line| {
                    anyhow::Ok(found || pattern.matches_start(line)?)
                })?,
            };
            kept.extend(holds.then_some((path, file)));
        }
        Ok(kept)
    }

    fn describe(&self, seen: &Observed, found: &[(String, Metadata)]) -> Result<Value> {
        let is_summed = |file: &Metadata| self.get_checksum && file.is_file();
        let summed = found.iter().filter(|(_, file)| is_summed(file));
        seen.need(summed.map(|(path, _)| self.checksum_algorithm.probe(path)))?;
        let describe = |(path, file): &(String, Metadata)| {
            let mut entry = describe_file(file).with("path", path);
            if is_summed(file) {
                entry.set("checksum", self.checksum_algorithm.digest(seen, path, file)?);
            }
            Ok(entry)
        };
        found.iter().map(describe).collect()
    }
}

fn matches_any(patterns: &[NamePattern], name: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |found, pattern| match pattern {
        _ if found => Ok(true),
        NamePattern::Wildcard(wildcard) => Ok(wildcard.matches(name)),
        NamePattern::Regex(regex) => regex.matches_start(name),
    })
}

fn quantity(text: &str, units: &[(char, i64)]) -> Result<i64> {
    let text = text.trim().to_lowercase();
    let split = units.iter().find_map(|&(unit, factor)| Some((text.strip_suffix(unit)?, factor)));
    let (number, factor) = split.unwrap_or((&text, 1));
    let value = number.parse::<i64>().ok().and_then(|number| number.checked_mul(factor));
    value.filter(|&value| value > i64::MIN).with_context(|| {
        let units = itertools::join(units.iter().map(|(unit, _)| unit), ", ");
        format!("expected a whole number, and perhaps one of {units}")
    })
}
