//! Compiles Slurm on one host, and copies its packages to others.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::sync::Semaphore;

use super::{Outcomes, Performer};
use crate::cluster::basics::{HostName, paths};
use crate::cluster::parts::slurm_source::Tarball;
use crate::cluster::plan::builds::Compilation;
use crate::cluster::remote;
use crate::cluster::remote::scripts::{self, BuildsAction};
use crate::cluster::state::Build;
use crate::host::{Body, FileWrite, Session};
use crate::software::{NamedRepository, Source};
use crate::value::Value;

const INDEX: &str = "SHA256SUMS";

/// With more, each would get too little of a laptop's uplink to count as alive.
const COPIES_AT_ONCE: usize = 16;

/// The variable `build` of the role `slurm_build`.
#[derive(Serialize)]
struct ForRole<'a> {
    #[serde(flatten)]
    tarball: &'a Tarball,
    wants_nvml: bool,
    /// `None` stands for NVIDIA's own.
    nvidia_repositories: Option<Vec<NamedRepository<'a>>>,
}

impl Performer<'_> {
    pub(super) async fn compile(
        &self,
        order: &Compilation,
        hosts: &[HostName],
    ) -> Result<Outcomes> {
        let runner = self.runner()?;
        let Compilation { build, tarball, options, wants_nvml, nvidia_repository } = order;
        let source = nvidia_repository.as_ref().unwrap_or(&Source::Host);
        let nvidia_repositories = source.repositories("nvidia");
        let for_role = ForRole { tarball, wants_nvml: *wants_nvml, nvidia_repositories };
        let compile = async |host: &HostName, session: &Session| {
            // The role replaces files that a killed run's build may still be reading.
            remote::run(session, &scripts::await_compiler()).await?;
            let variables = self.variables_of(host)?.with("build", Value::of(&for_role));
            runner.run_built_in(host, "slurm_build", Some(variables)).await?;
            remote::run(session, &scripts::builds(BuildsAction::Compile, build).args(options)).await
        };
        Ok(self.on_all(hosts, compile).await)
    }

    /// Hosts have no logins for each other, so the files pass through the laptop's memory.
    pub(super) async fn copy_build(
        &self,
        from: &HostName,
        build: &Build,
        hosts: &[HostName],
    ) -> Result<Outcomes> {
        let (origin, folder) = (self.session(from)?, format!("{}/{build}", paths::BUILDS));
        let read = async |name: &str| {
            let mut content = Vec::new();
            let path = format!("{folder}/{name}");
            origin.download(&path, &mut content).await.with_context(|| from.to_string())?;
            anyhow::Ok(content)
        };
        let index = String::from_utf8(read(INDEX).await?)?;
        let mut files = Vec::new();
        for name in listed_files(&index).chain([Ok(INDEX)]) {
            let name = name.with_context(|| format!("{folder}/{INDEX} on {from} is damaged"))?;
            let body = Body::Bytes(Arc::from(read(name).await?));
            let file = FileWrite::new(format!("{folder}.partial/{name}"), body);
            files.push(file.owned_by("root", "root").with_mode(0o644));
        }
        let turns = Semaphore::new(COPIES_AT_ONCE);
        let copy = async |_: &HostName, session: &Session| {
            let _turn = turns.acquire().await?;
            remote::run(session, &scripts::builds(BuildsAction::Prepare, build)).await?;
            for file in &files {
                session.put(file).await?;
            }
            remote::run(session, &scripts::builds(BuildsAction::Adopt, build)).await
        };
        Ok(self.on_all(hosts, copy).await)
    }
}

/// One host's list decides what root writes on others, so no name may lead out of the folder.
fn listed_files(index: &str) -> impl Iterator<Item = Result<&str>> {
    index.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let name = line.split_once("  ").map(|(_, name)| name);
        let is_inside = |name: &&str| {
            let file = name.strip_prefix("repodata/").unwrap_or(name);
            file.starts_with(char::is_alphanumeric) && !file.contains('/')
        };
        name.filter(is_inside).with_context(|| format!("it has the line {line:?}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_inside_the_folder_are_copied() {
        let index = "# format 1\nab  Packages\nab  repodata/repomd.xml\nab  ../x\nab  /x\nab  repodata/..\nab";
        let names: Vec<_> = listed_files(index).map(Result::ok).collect();
        assert_eq!(names, [Some("Packages"), Some("repodata/repomd.xml"), None, None, None, None]);
    }
}
