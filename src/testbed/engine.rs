//! Runs the Docker or Podman command line.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use futures::StreamExt;
use itertools::Itertools;
use serde_json::Value as Json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::OWNER_LABEL;
use crate::diagnostic::Diagnostic;

const ENGINE_VARIABLE: &str = "SLURMFORGE_TESTBED_ENGINE";

/// How many containers are worked on at once.
const PARALLEL: usize = 8;

/// How many of a failed command's last lines its error shows.
const ERROR_LINES: usize = 12;

/// A kind of the engine's objects, with the commands that list and remove them.
#[derive(Clone, Copy)]
pub struct Kind {
    noun: &'static str,
    list: &'static [&'static str],
    remove: &'static [&'static str],
}

pub const CONTAINER: Kind =
    Kind { noun: "container", list: &["ls", "--all"], remove: &["rm", "--force", "--volumes"] };
pub const NETWORK: Kind = Kind { noun: "network", list: &["ls"], remove: &["rm"] };
pub const VOLUME: Kind = Kind { noun: "volume", list: &["ls"], remove: &["rm"] };

pub struct Engine {
    program: PathBuf,
}

/// The machine on which containers run: on Docker Desktop, a virtual one.
pub struct Machine {
    pub memory_bytes: u64,
    pub rootless: bool,
}

impl Engine {
    pub fn find() -> Result<Self> {
        let chosen = env::var_os(ENGINE_VARIABLE).filter(|name| !name.is_empty());
        let names = chosen.map_or_else(|| vec!["docker".into(), "podman".into()], |n| vec![n]);
        let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect_vec();
        let mut paths = names.iter().flat_map(|name| folders.iter().map(move |f| f.join(name)));
        let program = paths.find(|path| path.is_file()).ok_or_else(|| {
            let names = names.iter().map(|name| format!("`{}`", name.display())).join(" or ");
            Diagnostic::error(format!("the testbed needs {names}, and PATH has no such program"))
                .with_hint(format!("install Docker or Podman; {ENGINE_VARIABLE} chooses one"))
        })?;
        Ok(Self { program })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Returns the command's output.
    pub async fn run(&self, args: &[&str]) -> Result<String> {
        self.run_with_input(args, "").await
    }

    pub async fn run_with_input(&self, args: &[&str], input: &str) -> Result<String> {
        let program = self.program.file_name().unwrap_or_default().display();
        let verb = args.first().unwrap_or(&"");
        output(Command::new(&self.program).args(args), input)
            .await
            .with_context(|| format!("`{program} {verb}` failed"))
    }

    pub async fn machine(&self) -> Result<Machine> {
        let info: Json =
            serde_json::from_str(&self.run(&["info", "--format", "{{json .}}"]).await?)?;
        // Docker's spelling, then Podman's.
        let memory = info["MemTotal"].as_u64().or(info["host"]["memTotal"].as_u64());
        let rootless = info["SecurityOptions"].to_string().contains("rootless")
            || info["host"]["security"]["rootless"] == true;
        Ok(Machine {
            memory_bytes: memory.context("the engine did not report its memory")?,
            rootless,
        })
    }

    /// The ids of a testbed's objects.
    pub async fn owned(&self, kind: Kind, testbed: &str) -> Result<Vec<String>> {
        self.list(kind, &[&owned_by(testbed)]).await
    }

    pub async fn list(&self, kind: Kind, filters: &[&str]) -> Result<Vec<String>> {
        let mut args = [&[kind.noun], kind.list, &["--quiet"]].concat();
        args.extend(filters.iter().flat_map(|filter| ["--filter", filter]));
        Ok(self.run(&args).await?.lines().map(String::from).collect())
    }

    pub async fn inspect(&self, kind: Kind, ids: &[String]) -> Result<Vec<Json>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let args = [kind.noun, "inspect"].into_iter().chain(ids.iter().map(String::as_str));
        Ok(serde_json::from_str(&self.run(&args.collect_vec()).await?)?)
    }

    pub async fn remove(&self, kind: Kind, ids: &[String]) -> Result<()> {
        if !ids.is_empty() {
            let ids = ids.iter().map(String::as_str).collect_vec();
            self.run(&[&[kind.noun], kind.remove, &ids].concat()).await?;
        }
        Ok(())
    }

    /// Runs every job to its end, a few at a time. The results are in order.
    pub fn in_parallel<F: Future>(
        &self,
        jobs: impl Iterator<Item = F>,
    ) -> impl Future<Output = Vec<F::Output>> {
        futures::stream::iter(jobs.collect_vec()).buffered(PARALLEL).collect()
    }
}

/// The filter for a testbed's objects.
pub fn owned_by(testbed: &str) -> String {
    format!("label={OWNER_LABEL}={testbed}")
}

/// Runs a program to its end. Its error holds the last lines of the program's complaint.
pub async fn output(command: &mut Command, input: &str) -> Result<String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    let mut stdin = child.stdin.take().context("no pipe to the program")?;
    // A program that ends without reading says why itself.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let output = tokio::join!(feed, child.wait_with_output()).1?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let mut lines = complaint.trim().lines().tail(ERROR_LINES).peekable();
        let message =
            if lines.peek().is_some() { lines.join("\n") } else { output.status.to_string() };
        return Err(Diagnostic::error(message).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
