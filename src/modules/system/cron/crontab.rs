//! A user's table of cron jobs.

use anyhow::{Context, Result};

use crate::host::{Command, Fact, Output, Session};

/// The lines of a user's table, or of the session's own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Crontab(pub Option<String>);

impl Crontab {
    fn call(&self, verb: &str) -> Command {
        let user = self.0.as_deref().unwrap_or_default();
        Command::script(include_str!("../scripts/crontab.sh"), [verb, user])
    }

    /// As it is now, and not from the cache.
    pub async fn read(&self, session: &Session) -> Result<Vec<String>> {
        lines(&session.query(&self.call("list")).await?)
    }

    /// With `backup`, the command prints where it has put the old table.
    pub fn install(&self, lines: &[String], backup: bool) -> Command {
        let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        self.call(if backup { "backup" } else { "install" }).stdin(text)
    }
}

impl Fact for Crontab {
    type Answer = Vec<String>;

    const BATCH: usize = 1;

    fn command(keys: &[Self]) -> Command {
        keys[0].call("list")
    }

    fn parse(_keys: &[Self], output: &Output) -> Result<Vec<Vec<String>>> {
        Ok(vec![lines(output)?])
    }
}

/// Any other failure is not an empty table: installing over it would lose the jobs.
fn lines(output: &Output) -> Result<Vec<String>> {
    if output.error_text().contains("no crontab for") {
        return Ok(Vec::new());
    }
    let text = str::from_utf8(&output.check()?.stdout).context("the crontab is not UTF-8 text")?;
    Ok(text.lines().map(String::from).collect())
}
