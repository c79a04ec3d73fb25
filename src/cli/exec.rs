//! `slurmforge exec`

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::flags::RunFlags;
use super::setup::Setup;
use crate::diagnostic::{Diagnostics, Kind};
use crate::engine::{Engine, Options};
use crate::host::{Command, Login};
use crate::report::{Answers, Reporter};

/// Run a command on many hosts at once, and show equal output once
///
/// One word after `--` is a shell command line. Several are a program and its arguments, passed as
/// they are. It runs as the login user unless -b is given, with no input.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  slurmforge exec gpu_nodes -- uname -r
  slurmforge exec 'gpu-a100-[001-004]' -b -- 'dmesg | grep -c Xid'")]
pub struct Args {
    /// An Ansible host pattern or a Slurm hostlist
    pattern: String,

    /// What to run
    #[arg(last = true, required = true)]
    command: Vec<String>,

    /// End the command on a host after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    command_timeout: Option<u32>,

    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(mut args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    // Taken from the engine, so that it is read as strictly as the pattern, and in the same way.
    let limit = args.run.limit.take();
    let Setup { engine, .. } = Setup::new(&args.run, Options::default(), reporter).await?;
    let mut hosts = select(&engine, &args.pattern)?;
    if let Some(limit) = limit {
        let admitted: HashSet<_> = select(&engine, &limit)?.into_iter().collect();
        hosts.retain(|host| admitted.contains(host));
        ensure!(!hosts.is_empty(), "--limit {limit} leaves no host of `{}`", args.pattern);
    }
    let logins: Vec<Login> =
        hosts.iter().map(|host| login(&engine, host)).collect::<Result<_>>()?;

    let progress = |message| reporter.show_progress(message);
    progress(format!("connecting to {} hosts", hosts.len()));
    let sessions = engine.fleet().connect(&logins).await;
    let command = &args.remote_command()?;
    let mut running: FuturesUnordered<_> = (hosts.iter().zip(sessions))
        .map(|(host, session)| async move { (host, async { session?.run(command).await }.await) })
        .collect();
    let mut answers = Answers::new(reporter);
    while let Some((host, output)) = running.next().await {
        match output {
            Ok(output) => answers.add(host, output.code, &output.text(), &output.error_text()),
            Err(error) => answers.add_failure(host, &error),
        }
        progress(format!("waiting for {} of {} hosts", running.len(), hosts.len()));
    }
    engine.fleet().close().await;
    Ok(answers.exit_code())
}

impl Args {
    fn remote_command(&self) -> Result<Command> {
        let line = match self.command.as_slice() {
            [line] => line.clone(),
            words => shlex::try_join(words.iter().map(String::as_str))?,
        };
        let command = Command::shell(line).login_environment();
        Ok(match self.command_timeout {
            Some(seconds) => command.timeout(Duration::from_secs(seconds.into())),
            None => command,
        })
    }
}

/// Every part must name something: a misspelt exclusion would widen the command's reach.
fn select(engine: &Engine, pattern: &str) -> Result<Vec<Arc<str>>> {
    let inventory = engine.inventory();
    let selection = inventory.select_nodes(pattern)?;
    let unmatched = inventory.unmatched_warnings(&selection);
    unmatched.map(|found| found.with_kind(Kind::Error)).collect::<Diagnostics>().into_result()?;
    ensure!(!selection.hosts.is_empty(), "`{pattern}` matches no host");
    Ok(selection.hosts)
}

fn login(engine: &Engine, host: &str) -> Result<Login> {
    let (options, config) = (engine.options(), engine.config());
    let mut login = engine.login(host, options.r#become)?;
    let user = options.become_user.as_ref().or(config.become_user.as_ref());
    if let Some((sudo, user)) = login.r#become.as_mut().zip(user) {
        sudo.user.clone_from(user);
    }
    Ok(login)
}
