//! Asks `ssh -G` what ssh_config says about a destination.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;
use tokio::process::Command;

use super::error::{reason, unreachable};
use super::tokens::Tokens;
use super::{Destination, printable};
use crate::diagnostic::Diagnostic;

/// `Match exec` and `KnownHostsCommand` run programs, which may hang.
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(60);

/// The lines of `ssh -G`.
pub(super) struct Dump<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Dump<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.lines().filter_map(|line| line.split_once(' ')).into_group_map())
    }

    pub fn all(&self, key: &str) -> Vec<&'a str> {
        self.0.get(key).into_iter().flatten().copied().filter(|&value| value != "none").collect()
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.all(key).first().copied()
    }

    /// As [`Self::get`], where `none` is a value of its own.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key)?.first().copied()
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub fn is_on(&self, key: &str) -> bool {
        !matches!(self.get(key), None | Some("no" | "false"))
    }
}

/// The first value of an option counts, so the destination's own come before `ssh_args`.
pub(super) fn ssh_command(to: &Destination) -> Vec<String> {
    let mut argv = vec!["ssh".into(), "-G".into(), "-T".into()];
    argv.extend(to.port.map(|port| format!("-p{port}")));
    argv.extend(to.user.iter().flat_map(|user| ["-l".into(), user.clone()]));
    argv.extend(to.key_files.iter().flat_map(|key| ["-i".into(), key.display().to_string()]));
    argv.extend(to.ssh_args.iter().cloned());
    argv.extend(to.timeout.map(|limit| format!("-oConnectTimeout={}", limit.as_secs_f64().ceil())));
    argv.extend(["-S", Tokens::PROBE, "--", &to.host].map(String::from));
    argv
}

/// `what` says what the output is, for the error.
pub(super) async fn output_of(argv: &[String], what: &str) -> Result<String, Diagnostic> {
    let (program, arguments) = argv.split_first().ok_or_else(|| unreachable("empty command"))?;
    let mut command = Command::new(program);
    let running = command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(PROGRAM_TIMEOUT, running)
        .await
        .map_err(|_| unreachable(format!("`{program}` did not end within {PROGRAM_TIMEOUT:?}")))?
        .map_err(|error| {
            let failure = unreachable(format!("cannot run `{program}`: {}", reason(&error)));
            let hint = "install OpenSSH's client, which reads ssh_config for slurmforge";
            if program == "ssh" { failure.with_hint(hint) } else { failure }
        })?;
    if !output.status.success() {
        let said = printable(&String::from_utf8_lossy(&output.stderr));
        return Err(unreachable(format!("cannot read {what}: `{program}` says: {said}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
