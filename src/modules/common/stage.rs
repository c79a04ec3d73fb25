//! A private folder on the host, for the length of one procedure.

use anyhow::{Context as _, Result};

use super::{Write, WriteOptions};
use crate::host::{Body, Command, FileWrite, Observed, Session};
use crate::modules::{Context, Decision, Step};

#[must_use = "a stage has to be removed"]
pub struct Stage {
    pub path: String,
}

impl Stage {
    /// Without a folder, it goes where large temporary files do.
    pub async fn create(session: &Session, folder: Option<&str>) -> Result<Self> {
        let command = Command::script(include_str!("scripts/stage.sh"), folder);
        let output = session.run(&command).await?;
        Ok(Self { path: output.check()?.text().trim_end_matches('\n').to_owned() })
    }

    /// Passes on how the work ended. Its error goes before one of cleaning up.
    pub async fn remove<T>(self, session: &Session, ended: Result<T>) -> Result<T> {
        let removed = session.run(&Command::new(["rm", "-rf", "--", &self.path])).await;
        ended.and_then(|result| removed.map(|_| result))
    }

    /// Gives `path` the content of a staged file. What is left to do needs the stage no more.
    pub async fn install(
        session: &Session,
        context: &Context,
        staged: &str,
        path: &str,
        options: &WriteOptions,
    ) -> Result<Decision> {
        let decide = |seen: &Observed| {
            let probes = [Write::replace_probes(staged), Write::replace_probes(path)];
            seen.need(probes.concat())?;
            let file = seen.stat(staged)?.zip(seen.checksum(staged)?);
            let (file, checksum) = file.context("the staged file is gone")?;
            let body = Body::Host { path: staged.into(), size: file.size, checksum };
            Write::replace(path, Some(body), options).decide(seen)
        };
        let mut decision = session.reading(decide).await?;
        for action in &mut decision.actions {
            let Step::Put(file) = &action.step else { continue };
            let file = FileWrite { environment: context.environment.clone(), ..(**file).clone() };
            if let Some(backup) = session.put(&file).await?.backup {
                decision.data.set("backup_file", backup);
            }
            action.step = Step::Nothing;
        }
        Ok(decision)
    }
}
