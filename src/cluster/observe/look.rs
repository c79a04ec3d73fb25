//! Reads how Slurm was set up on a host, and what its controller reports. It changes nothing.

use std::cell::RefCell;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::cluster::basics::Version;
use crate::cluster::state::{Files, Installed, Look, Report};
use crate::host::{Command, Observed, Probe, Session};
use crate::slurm::found::read_files;
use crate::slurm::output::{self};
use crate::slurm::{File, Packaging, site_files};

const LOOK: &str = concat!(include_str!("programs.sh"), include_str!("look.sh"));
/// Runs one of Slurm's commands, wherever that is installed.
const RUN: &str = concat!(include_str!("programs.sh"), r#"timeout 90 "$@""#);

impl Report {
    pub async fn read(session: &Session) -> Result<Self> {
        let commands = [output::CONFIG_COMMAND, output::PARTITIONS_COMMAND, output::NODES_COMMAND]
            .map(|words| Command::script(RUN, words.iter().copied()));
        let seen = session.observe(&commands.clone().map(Probe::query)).await?;
        let [config, partitions, nodes] = commands.map(|it| seen.query(&it));
        let config = config?;
        Ok(Self {
            config: output::parse_config(&config.text()).with_context(|| config.complaint())?,
            partitions: output::parse_partitions(&partitions?.check()?.text())?,
            nodes: output::parse_node_fields(&nodes?.check()?.text())?,
        })
    }
}

impl Look {
    /// Of the `wanted` files, it reads those that the host has.
    pub async fn take(session: &Session, report: &Report, wanted: &[File]) -> Result<Self> {
        let output = session.get(Command::script(LOOK, [report.conf()])).await?;
        let (mut look, conf) = Self::parse(&output.text()).with_context(|| output.complaint())?;
        let cluster = report.get("ClusterName");
        look.files = session.reading(|seen| observed_files(seen, &conf, cluster, wanted)).await?;
        let folder = conf.rsplit_once('/').unwrap_or_default().0;
        let programs = output
            .text()
            .lines()
            .filter_map(|it| it.strip_prefix("program "))
            .map(String::from)
            .collect_vec();
        let own = look.neighbours.iter().filter(|name| {
            let is_used = site_files::is_known(name) || programs.contains(name);
            is_used && site_files::name_problem(name).is_none() && look.unusual_conf.is_none()
        });
        let paths = own.map(|name| (name.clone(), format!("{folder}/{name}"))).collect_vec();
        let probes = paths.iter().map(|(_, path)| Probe::content(&**path)).collect_vec();
        let seen = session.observe(&probes).await?;
        let texts = paths.into_iter().filter_map(|(name, path)| {
            let text = String::from_utf8(seen.content(&path).ok()??.to_vec()).ok()?;
            (text.len() <= site_files::LARGEST && !text.contains('\0')).then_some((name, text))
        });
        look.site_files = texts.collect();
        Ok(look)
    }

    /// Also returns the path of the slurm.conf that the host uses.
    fn parse(output: &str) -> Option<(Self, String)> {
        let lines = output.lines().collect_vec();
        let after =
            |word| lines.iter().filter_map(move |it| it.strip_prefix(word)).map(String::from);
        let (conf, programs) = (after("conf ").next()?, after("programs ").next());
        let packaging = Installed::parse(&[], &lines).slurm_packaging;
        let look = Self {
            name: after("name ").next()?,
            daemons: after("daemon ").collect(),
            units: after("unit ").collect(),
            spares_jobs: after("KillMode=").all(|mode| matches!(&*mode, "process" | "none")),
            packaging: programs.is_some().then(|| packaging.unwrap_or(Packaging::Unpackaged)),
            hidden_programs: programs.filter(|_| !lines.contains(&"on-path")),
            unusual_conf: lines.contains(&"elsewhere").then(|| conf.clone()),
            neighbours: after("file ").collect(),
            is_member: lines.contains(&"member"),
            ..Self::default()
        };
        Some((look, conf))
    }
}

/// The version of a Slurm that is in no package.
pub async fn program_version(session: &Session) -> Result<Option<Version>> {
    let output = session.get(Command::script(RUN, ["scontrol", "--version"])).await?;
    Ok(output.text().split_whitespace().next_back().and_then(Version::of_package))
}

fn observed_files(seen: &Observed, conf: &str, cluster: &str, wanted: &[File]) -> Result<Files> {
    let failure = RefCell::new(None);
    let files = read_files(conf, cluster, wanted, &|path| match seen.content(path) {
        Ok(content) => content.map(|it| String::from_utf8_lossy(&it).into()),
        Err(error) => failure.replace(Some(error)).and(None),
    });
    failure.into_inner().map_or(Ok(files), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slurm_that_was_built_from_source_is_told_from_a_packaged_one() {
        let look = |lines: &str| Look::parse(&format!("name g1\n{lines}")).unwrap().0;
        let built =
            look("KillMode=mixed\nprograms /opt/s/bin\nelsewhere\nconf /opt/s/etc/slurm.conf");
        assert_eq!(built.packaging, Some(Packaging::Unpackaged));
        assert_eq!(built.hidden_programs.as_deref(), Some("/opt/s/bin"));
        assert!(built.unusual_conf.is_some() && !built.spares_jobs);

        let packaged = look("on-path\ninstalled 24.11.5-1 slurm-smd\nprograms /usr/bin\nconf /x");
        assert_eq!(packaged.packaging, Some(Packaging::SchedMd));
        assert_eq!((packaged.hidden_programs, packaged.unusual_conf), (None, None));
        assert_eq!(look("conf /x").packaging, None);
    }
}
