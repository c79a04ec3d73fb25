//! The `reboot` module.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use futures::future::BoxFuture;
use serde::Deserialize;
use tokio::time::sleep;

use super::wait_for_connection::Knocking;
use crate::event::{Change, Verb};
use crate::host::{self, Command, Effect, Observed, Output, Session};
use crate::modules::common::Seconds;
use crate::modules::{Action, Context, Decision, Module, Procedure};

/// The host has rebooted once its boot ID differs. The machine that slurmforge runs on is refused.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    /// The seconds to wait for the host, and again for `test_command`. By default 600.
    #[serde(default = "Seconds::of::<600>", alias = "reboot_timeout_sec")]
    reboot_timeout: Seconds,
    /// The seconds that one connection may take. By default 5.
    #[serde(default = "Seconds::of::<5>", alias = "connect_timeout_sec")]
    connect_timeout: Seconds,
    /// The seconds of notice for users, rounded down to minutes.
    #[serde(default)]
    pre_reboot_delay: Seconds,
    /// The seconds to wait before the first try to log in.
    #[serde(default)]
    post_reboot_delay: Seconds,
    /// What logged-in users are told.
    msg: Option<String>,
    /// A shell command to run in place of `shutdown -r`.
    reboot_command: Option<String>,
    /// Folders to look in first for that program.
    #[serde(default)]
    search_paths: Vec<String>,
    /// A shell command whose output differs after each boot.
    boot_time_command: Option<String>,
    /// A shell command that succeeds once the host is ready.
    test_command: Option<String>,
}

impl Module for Reboot {
    const NAMES: &[&str] = &["ansible.builtin.reboot"];
    const SUMMARY: &str = "Reboots the host, and waits until it is back.";
    const RESULTS: &[&str] = &["elapsed", "rebooted"];

    fn decide(&self, _seen: &Observed) -> Result<Decision> {
        let reboot = Action::procedure(Change::new(Verb::Run, "reboot"), self.clone());
        let result = Decision::of([reboot.with_effect(Effect::unforeseeable())]);
        Ok(result.with("rebooted", true).with("elapsed", 0))
    }
}

impl Procedure for Reboot {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            ensure!(!session.is_local(), "this would reboot the machine that slurmforge runs on");
            let shell =
                |line: &str| Command::shell(line.to_owned()).inheriting(&context.environment, None);
            let boot_id = shell(
                self.boot_time_command.as_deref().unwrap_or("cat /proc/sys/kernel/random/boot_id"),
            );
            let before = session.query(&boot_id).await?;
            before.check().context("cannot tell one boot from the next")?;

            let started = Instant::now();
            match session.run(&self.command().inheriting(&context.environment, None)).await {
                // The shutdown may end the command, or the connection, before it has answered.
                Ok(output) if output.code > 128 => {}
                Err(error) if host::is_lost(&error) => {}
                ended => _ = ended?.check().context("the host refuses to reboot")?,
            }
            sleep(Duration::from_secs(self.minutes_of_notice() * 60) + self.post_reboot_delay.0)
                .await;

            let (limit, connect) = (self.reboot_timeout.0, self.connect_timeout.0);
            let knocking = Knocking { limit, connect, pause: Duration::from_secs(1) };
            let is_new = |now: &Output| {
                ensure!(
                    !now.stdout.is_empty() && now.stdout != before.stdout,
                    "it has not rebooted"
                );
                Ok(())
            };
            let mut back = knocking.until(session, &boot_id, is_new).await;
            if let (Ok(()), Some(test)) = (&back, &self.test_command) {
                back = knocking.until(session, &shell(test), |_| Ok(())).await;
            }
            let result = Decision::new().with("elapsed", started.elapsed().as_secs());
            Ok(match back {
                Ok(()) => result,
                Err(why) => result.failing(format!("timed out waiting for the reboot: {why}")),
            })
        })
    }
}

impl Reboot {
    fn minutes_of_notice(&self) -> u64 {
        if self.reboot_command.is_some() { 0 } else { self.pre_reboot_delay.0.as_secs() / 60 }
    }

    fn command(&self) -> Command {
        let folders: String = self.search_paths.iter().flat_map(|folder| [folder, ":"]).collect();
        let line = self.reboot_command.as_deref().unwrap_or(r#"shutdown -r -- "$2" "$3""#);
        let notice = format!("+{}", self.minutes_of_notice());
        let message = self.msg.as_deref().unwrap_or("Reboot initiated by slurmforge");
        Command::script(format!("PATH=$1$PATH\n{line}"), [&folders, &notice, message])
    }
}
