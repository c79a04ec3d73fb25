//! The `cron` module.

mod crontab;

use anyhow::{Context as _, Result, ensure};
use futures::future::BoxFuture;
use serde::Deserialize;

pub use self::crontab::Crontab;
use super::lines::Lines;
use crate::event::{Change, Verb};
use crate::host::{Effect, Observed, Probe, Session};
use crate::modules::common::{
    Attributes, FileMode, Presence, Write, WriteOptions, join, one_line, one_word, remove_file,
};
use crate::modules::{Action, Context, Decision, Module, Procedure};
use crate::value::{Map, Value};

/// The line above each job. It is Ansible's, so that either tool finds the other's jobs.
const MARK: &str = "#Ansible: ";

/// A job is known by its `name`, which stands in a comment above it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cron {
    /// The job's description, or with `env` the variable's name.
    name: String,
    /// The command, or with `env` the variable's value.
    #[serde(alias = "value")]
    job: Option<String>,
    /// `present` or `absent`.
    state: Presence,
    /// Whose job it is. By default the task's user.
    user: Option<String>,
    /// A file in `/etc/cron.d`, or a path, to use in place of the user's crontab.
    cron_file: Option<String>,
    /// By default `*`.
    minute: Option<String>,
    /// By default `*`.
    hour: Option<String>,
    /// The day of the month. By default `*`.
    #[serde(alias = "dom")]
    day: Option<String>,
    /// By default `*`.
    month: Option<String>,
    /// The day of the week. By default `*`.
    #[serde(alias = "dow")]
    weekday: Option<String>,
    /// `reboot`, `hourly`, `daily`, `weekly`, `monthly`, `yearly` or `annually`, in place of a time.
    special_time: Option<String>,
    /// Comments the job out.
    disabled: bool,
    /// Manages a variable rather than a job.
    env: bool,
    /// The variable after which a new one goes. By default it goes first.
    insertafter: Option<String>,
    /// The variable before which a new one goes.
    insertbefore: Option<String>,
    /// Keeps a copy of the old table.
    backup: bool,
}

impl Module for Cron {
    const NAMES: &[&str] = &["ansible.builtin.cron"];
    const SUMMARY: &str = "Manages a cron job, or a variable of a crontab.";
    const RESULTS: &[&str] = &["envs", "jobs"];

    fn check(&self) -> Result<()> {
        ensure!(!self.name.is_empty(), "the parameter `name` is required");
        one_line("name", [&self.name])?;
        one_line("job", [&self.job().to_owned()])?;
        self.user.iter().try_for_each(|user| one_word("user", user))?;
        let names = ["minute", "hour", "day", "month", "weekday"];
        names.iter().zip(self.times()).try_for_each(|(name, time)| one_word(name, time))?;
        if let Some(time) = &self.special_time {
            let known = ["reboot", "hourly", "daily", "weekly", "monthly", "yearly", "annually"];
            ensure!(known.contains(&&**time), "`special_time` is one of {}", known.join(", "));
            ensure!(self.times() == ["*"; 5], "give a time or `special_time`, not both");
        }
        let places = self.insertafter.iter().chain(&self.insertbefore).count();
        ensure!(places <= 1, "give `insertafter` or `insertbefore`, not both");
        ensure!(places == 0 || self.env, "`insertafter` and `insertbefore` need `env`");
        let is_system_table = self.file().is_some_and(|path| path == "/etc/crontab");
        ensure!(!is_system_table, "/etc/crontab is the system's: use a file in /etc/cron.d");
        if self.state == Presence::Present {
            ensure!(self.job.is_some(), "the parameter `job` is required");
            let has_user = self.cron_file.is_none() || self.env || self.user.is_some();
            ensure!(has_user, "a job in a `cron_file` needs `user`");
        }
        if self.env { one_word("name", &self.name) } else { Ok(()) }
    }

    fn probes(&self) -> Vec<Probe> {
        match self.file() {
            Some(path) => Write::edit_probes(&path),
            None => vec![Probe::of(self.crontab())],
        }
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(path) = self.file() {
            return self.decide_file(seen, &path);
        }
        let old = seen.get(&self.crontab())?;
        let mut lines = old.clone();
        self.edit(&mut lines)?;
        let result = Decision::new().with_data(contents(&lines));
        let verb = match lines.len().cmp(&old.len()) {
            _ if lines == old => return Ok(result),
            std::cmp::Ordering::Greater => Verb::Add,
            std::cmp::Ordering::Equal => Verb::Modify,
            std::cmp::Ordering::Less => Verb::Remove,
        };
        // A crontab is private, so its text is not shown.
        let kind = if self.env { "variable" } else { "job" };
        let details = self.user.iter().map(|user| format!("of {user}")).collect();
        let change = Change { details, ..Change::new(verb, format!("cron {kind} {}", self.name)) };
        let install = Action::procedure(change, self.clone());
        Ok(result.then(install.with_effect(Effect::becomes(self.crontab(), lines))))
    }
}

/// Hosts that delegate to one host take turns, and each edits the table as it is by then.
impl Procedure for Cron {
    fn perform<'a>(
        &'a self,
        session: &'a Session,
        _context: &'a Context,
    ) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            let _turn = session.lock_edits().await;
            let mut lines = self.crontab().read(session).await?;
            self.edit(&mut lines)?;
            let output = session.run(&self.crontab().install(&lines, self.backup)).await?;
            let backup = output.check()?.text();
            let result = Decision::new().with_data(contents(&lines));
            Ok(if self.backup { result.with("backup_file", backup.trim()) } else { result })
        })
    }
}

impl Cron {
    fn crontab(&self) -> Crontab {
        Crontab(self.user.clone())
    }

    fn file(&self) -> Option<String> {
        self.cron_file.as_ref().map(|name| join("/etc/cron.d", name))
    }

    fn job(&self) -> &str {
        self.job.as_deref().unwrap_or_default().trim_matches(['\r', '\n'])
    }

    fn times(&self) -> [&str; 5] {
        [&self.minute, &self.hour, &self.day, &self.month, &self.weekday]
            .map(|time| time.as_deref().map_or("*", str::trim))
    }

    fn decide_file(&self, seen: &Observed, path: &str) -> Result<Decision> {
        let mut file = Lines::read(seen, path)?;
        self.edit(&mut file.lines)?;
        // Cron ignores a file that others can write, whatever the umask made of it.
        let mode = seen.stat(path)?.is_none().then_some(FileMode::Exact(0o644));
        let attributes = Attributes::default().with_mode(mode);
        let mut actions =
            file.save(seen, &WriteOptions { attributes, backup: self.backup, validate: None })?;
        if file.is_edited() && file.text().trim().is_empty() {
            actions.retain(|_| self.backup);
            actions.push(remove_file(path));
        }
        Ok(Decision::of(actions)
            .with("cron_file", self.cron_file.clone())
            .with_data(contents(&file.lines)))
    }

    fn edit(&self, lines: &mut Vec<String>) -> Result<()> {
        if self.env {
            return self.edit_variable(lines);
        }
        let (mark, job) = (format!("{MARK}{}", self.name), self.job_line());
        let is_marked = |at: usize| at > 0 && lines[at - 1].starts_with(MARK);
        let own = match lines.iter().position(|line| *line == mark) {
            // Someone may have deleted the job and left its mark.
            Some(at) if lines.get(at + 1).is_none_or(|next| next.starts_with(MARK)) => at..at + 1,
            Some(at) => at..at + 2,
            None if self.state == Presence::Absent => return Ok(()),
            // The same job without a name is adopted, so that it does not run twice.
            None => (0..lines.len())
                .find(|&at| lines[at] == job && !is_marked(at))
                .map_or(lines.len()..lines.len(), |at| at..at + 1),
        };
        lines.splice(own, [mark, job].into_iter().filter(|_| self.state == Presence::Present));
        Ok(())
    }

    fn job_line(&self) -> String {
        let time =
            self.special_time.as_ref().map_or(self.times().join(" "), |time| format!("@{time}"));
        let user = self.user.as_deref().filter(|_| self.cron_file.is_some());
        let fields = [Some(&*time), user, Some(self.job())].into_iter().flatten();
        format!("{}{}", if self.disabled { "#" } else { "" }, itertools::join(fields, " "))
    }

    fn edit_variable(&self, lines: &mut Vec<String>) -> Result<()> {
        let place = |name: &str| lines.iter().position(|line| variable(line) == Some(name));
        let neighbour =
            |name: &String| place(name).with_context(|| format!("there is no variable {name}"));
        let at = match (self.state, place(&self.name), &self.insertafter, &self.insertbefore) {
            (Presence::Absent, ..) => None,
            (_, Some(at), ..) => Some(at),
            (_, _, Some(name), _) => Some(neighbour(name)? + 1),
            (_, _, _, Some(name)) => Some(neighbour(name)?),
            _ => Some(0),
        };
        lines.retain(|line| variable(line) != Some(&self.name));
        if let Some(at) = at {
            lines.insert(at, format!("{}=\"{}\"", self.name, self.job()));
        }
        Ok(())
    }
}

fn variable(line: &str) -> Option<&str> {
    let name = line.split_once('=')?.0.trim();
    (!name.contains([' ', '\t', '#'])).then_some(name)
}

fn contents(lines: &[String]) -> Map {
    let jobs: Value = lines.iter().filter_map(|line| line.strip_prefix(MARK)).collect();
    let variables: Value = lines.iter().filter_map(|line| variable(line)).collect();
    Map::new().with("jobs", jobs).with("envs", variables)
}
