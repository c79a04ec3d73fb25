//! The `list` parameter.

use anyhow::Result;

use super::{Dnf, RUNS};
use crate::host::Observed;
use crate::modules::{Action, Decision};
use crate::value::Map;

impl Dnf {
    pub(super) fn listing(&self, what: &str, seen: &Observed) -> Result<Decision> {
        const FIELDS: [&str; 6] = ["name", "epoch", "version", "release", "arch", "repo"];
        let format = "--qf=%{name} %{epoch} %{version} %{release} %{arch} %{repoid}\n";
        let query = |words: &[&str]| {
            self.dnf().args(["-q", "repoquery", format]).args(words.iter().copied())
        };
        let commands = match what {
            "repos" | "repositories" => vec![self.dnf().args(["-q", "repolist"])],
            "installed" => vec![query(&["--installed"])],
            "available" => vec![query(&[])],
            "updates" | "upgrades" => vec![query(&["--upgrades"])],
            spec => vec![query(&["--installed", spec]), query(&[spec])],
        };
        if seen.output_of(RUNS[0]).is_none() {
            return Ok(Decision::of(
                RUNS.into_iter().zip(commands).map(|(name, command)| Action::query(name, command)),
            ));
        }
        let mut results = Vec::new();
        for output in RUNS.into_iter().filter_map(|name| seen.output_of(name)) {
            for line in output.check()?.text().lines() {
                let words: Vec<_> = line.split_whitespace().collect();
                match words[..] {
                    ["repo", "id", ..] => {}
                    [id, ..] if matches!(what, "repos" | "repositories") => {
                        results.push(Map::new().with("repoid", id).with("state", "enabled"));
                    }
                    [name, epoch, version, release, arch, repo] => {
                        let state = if repo == "@System" { "installed" } else { "available" };
                        let envra = format!("{epoch}:{name}-{version}-{release}.{arch}");
                        let fields: Map = FIELDS.into_iter().zip(words).collect();
                        results.push(
                            fields
                                .with("yumstate", state)
                                .with("envra", &envra)
                                .with("nevra", envra),
                        );
                    }
                    _ => {}
                }
            }
        }
        Ok(Decision::new().with("msg", "").with("results", results))
    }
}
