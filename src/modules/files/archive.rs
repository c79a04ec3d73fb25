//! A tar or zip file on the host, and the folder that it is unpacked in.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::event::{Change, Verb};
use crate::host::{CHECKSUM_PATIENCE, Command, Observed, Output, Probe};
use crate::modules::Action;
use crate::modules::common::{Attributes, Identity, join};

/// Use it as `#[serde(rename = "..unpacking")] unpacking: Unpacking`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Unpacking {
    /// Options for tar, such as `--strip-components=1`, or for unzip.
    extra_opts: Vec<String>,
    include: Vec<String>,
    exclude: Vec<String>,
    keep_newer: bool,
    #[serde(rename = "..attributes")]
    attributes: Attributes,
}

pub struct Survey {
    /// As the archive lists them.
    pub entries: Vec<String>,
    pub differs: bool,
}

impl Unpacking {
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.include.is_empty() || self.exclude.is_empty(),
            "give either `include` or `exclude`, not both"
        );
        let Attributes { seuser, serole, setype, selevel, .. } = &self.attributes;
        ensure!(
            [seuser, serole, setype, selevel].into_iter().all(Option::is_none),
            "`unarchive` cannot set an SELinux context: use `file` afterwards"
        );
        Ok(())
    }

    /// `verb` is `survey` or `extract`.
    pub fn command(&self, verb: &str, archive: &str, dest: &str) -> Command {
        let excluded = self.exclude.iter().map(|pattern| format!("--exclude={pattern}"));
        let for_tar: Vec<_> = (self.extra_opts.iter().cloned().chain(excluded))
            .chain(["--".into()])
            .chain(self.include.iter().cloned())
            .collect();
        let keep_newer = if self.keep_newer { "yes" } else { "" };
        let unzip_options = self.extra_opts.iter().filter(|_| verb == "extract");
        Command::script(include_str!("scripts/archive.sh"), [verb, archive, dest, keep_newer])
            .arg(for_tar.len().to_string())
            .args(for_tar)
            .args(&self.include)
            .args((!self.exclude.is_empty()).then_some("-x"))
            .args(&self.exclude)
            // unzip reads options that follow the archive as names, but takes them from here.
            .env("UNZIP", itertools::join(unzip_options, " "))
            .patience(CHECKSUM_PATIENCE)
    }

    /// Reads the output of `survey`. What the task sets afterwards is no difference.
    pub fn survey(&self, seen: &Observed, output: &Output) -> Result<Survey> {
        let text = output.check().context("cannot read the archive")?.text();
        let (entries, differences) = text.split_once('\0').unwrap_or((&text, ""));
        let is_root = seen.get(&Identity)?.uid == 0;
        let keeps_owners = is_root && !self.extra_opts.iter().any(|it| it == "--no-same-owner");
        let attributes = &self.attributes;
        let counts = |line: &str| match line.rsplit(": ").next().unwrap_or_default() {
            // `--strip-components` has left nothing of this name.
            _ if line.contains("tar: : ") => false,
            "Uid differs" => keeps_owners && attributes.owner().is_none(),
            "Gid differs" => keeps_owners && attributes.group().is_none(),
            // Another user's umask applies to what they unpack.
            "Mode differs" => is_root && attributes.mode.is_none(),
            "No such file or directory" | "Not a directory" | "Permission denied" => true,
            what => what.contains(" differ") || what.starts_with("Not linked to"),
        };
        let entries = entries.lines().filter(|it| !it.is_empty()).map(String::from).collect();
        Ok(Survey { entries, differs: differences.lines().any(counts) })
    }

    /// Gives the attributes to the entries and their folders, with one command for each outcome.
    pub fn reconcile(&self, seen: &Observed, dest: &str, survey: &Survey) -> Result<Vec<Action>> {
        let attributes = &self.attributes;
        if attributes.owner().or(attributes.group()).is_none() && attributes.mode.is_none() {
            return Ok(Vec::new());
        }
        let paths = survey.paths(dest);
        seen.need(paths.iter().map(Probe::stat).chain(attributes.creation_probes()))?;
        let mut groups: BTreeMap<[String; 2], Vec<&str>> = BTreeMap::new();
        let mut links = BTreeSet::new();
        for path in &paths {
            let Some(old) = seen.stat(path)? else { continue };
            // A name behind a link may be anywhere.
            if path.match_indices('/').any(|(end, _)| links.contains(&path[..end])) {
                continue;
            }
            if old.link.is_some() && path != dest {
                links.insert(path.as_str());
            }
            let new = attributes.applied(seen, &old)?;
            if !Attributes::differences(&old, &new).is_empty() {
                groups.entry(attributes.script_arguments(&new)).or_default().push(path);
            }
        }
        let action = |(arguments, paths): ([String; 2], Vec<&str>)| {
            let detail = format!("{} entries to {}", paths.len(), arguments.join(" ").trim());
            let command = Command::script(include_str!("scripts/attributes_of_many.sh"), arguments);
            let change = Change::new(Verb::Modify, format!("{dest}/")).with_detail(detail);
            Action::run(change, command.stdin(paths.join("\n") + "\n"))
        };
        Ok(groups.into_iter().map(action).collect())
    }
}

impl Survey {
    fn paths(&self, dest: &str) -> BTreeSet<String> {
        let is_inside = |name: &&str| !name.is_empty() && name.split('/').all(|part| part != "..");
        let names = self.entries.iter().map(|name| name.trim_start_matches('/')).filter(is_inside);
        let with_folders = names.flat_map(|name| {
            let folders = name.match_indices('/').map(|(end, _)| &name[..end]);
            folders.filter(|&folder| folder != ".").chain([name])
        });
        with_folders.map(|name| join(dest, name)).collect()
    }
}
