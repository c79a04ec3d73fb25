//! What is in a folder on the host.

use anyhow::{Result, ensure};

use crate::host::{CHECKSUM_PATIENCE, Command, Doubt, Observed, Unknowable};
use crate::modules::common::join;
use crate::value::Map;

pub struct Listing {
    pub folder: String,
    /// 1 is the folder's own entries, and `None` has no limit.
    pub depth: Option<u32>,
    pub follows_links: bool,
}

pub struct Entries {
    /// Sorted.
    pub paths: Vec<String>,
    /// The host's clock, in seconds.
    pub now: i64,
    /// The paths that could not be read, each with its reason.
    pub skipped: Map,
}

impl Listing {
    pub fn command(&self) -> Command {
        let depth = self.depth.map(|depth| depth.to_string()).unwrap_or_default();
        let links = if self.follows_links { "-L" } else { "-P" };
        Command::script(include_str!("scripts/list.sh"), [&self.folder, links, &depth])
            .patience(CHECKSUM_PATIENCE)
    }

    /// `None` if it is no folder.
    pub fn read(&self, seen: &Observed) -> Result<Option<Entries>> {
        // A pending change may add to any folder.
        seen.note_absence();
        ensure!(seen.doubt() < Doubt::Real && !seen.is_planned_in(&self.folder), Unknowable);
        let output = seen.query(&self.command())?;
        if output.code == 3 || seen.is_plan() && seen.stat(&self.folder)?.is_none() {
            return Ok(None);
        }
        let text = output.text();
        let mut fields = text.split_terminator('\0');
        let now = fields.next().and_then(|now| now.trim().parse().ok());
        let Some(now) = now.filter(|_| output.code <= 1) else {
            anyhow::bail!("cannot list {}: {}", self.folder, output.complaint());
        };
        let mut paths: Vec<_> = fields.map(|name| join(&self.folder, name)).collect();
        paths.sort();
        let errors = output.error_text();
        let skipped = errors.lines().filter_map(|line| {
            let (name, why) = line.strip_prefix("find: ")?.rsplit_once(": ")?;
            Some((join(&self.folder, name.trim_matches('\'')), why))
        });
        Ok(Some(Entries { paths, now, skipped: skipped.collect() }))
    }
}
