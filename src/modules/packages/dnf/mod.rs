//! The `dnf` module, which is also `yum`.
//!
//! rpm's list alone says when there is nothing to do. In every other case dnf runs, for real or
//! answering "no", and the changes are read from its table.

mod command;
mod job;
mod listing;
mod output;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

pub use self::command::program;
use self::job::Job;
use self::output::Row;
pub use self::output::complaint;
use super::rpm::{Rpm, Rpms, comparison};
use super::transaction::Move;
use super::{PackageState, is_url, shown};
use crate::event::Verb;
use crate::host::{Effect, Mode, Observed, Output, Probe};
use crate::modules::{Action, Decision, Forecast, Module};

/// Installs, upgrades and removes rpm packages, with dnf or else yum.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dnf {
    /// Packages, as `NAME`, `NAME-VERSION`, `NAME >= VERSION`, `@GROUP`, something that a package
    /// provides, or a package file's path or URL. Names and versions take wildcards.
    #[serde(alias = "pkg")]
    name: Vec<String>,
    /// `present` (the default), `latest` or `absent`.
    state: PackageState,
    /// Changes nothing, and lists `installed`, `available` or `updates` packages, `repos`, or the
    /// packages of a name.
    list: Option<String>,
    /// Repositories to use in this task only.
    enablerepo: Vec<String>,
    /// Repositories to leave out in this task.
    disablerepo: Vec<String>,
    /// Packages to leave alone.
    exclude: Vec<String>,
    /// Ignores the configured excludes of `all`, of `main`, or of a repository.
    disable_excludes: Option<String>,
    /// Plugins to use in this task only.
    enable_plugin: Vec<String>,
    /// Plugins to leave out in this task.
    disable_plugin: Vec<String>,
    /// Installs packages without a valid signature.
    disable_gpg_check: bool,
    /// Fetches the repositories' metadata afresh, if there is anything to install.
    #[serde(alias = "expire-cache")]
    update_cache: bool,
    /// Uses only the cached metadata.
    cacheonly: bool,
    /// With `latest`, leaves out packages that are not installed.
    update_only: bool,
    /// With `latest`, takes only security updates.
    security: bool,
    /// With `latest`, takes only bug fixes.
    bugfix: bool,
    /// Removes dependencies that nothing needs any more.
    autoremove: bool,
    /// Lets an older version replace the installed one. Without it, the newer one is kept.
    allow_downgrade: bool,
    /// Lets dnf remove packages that are in the way.
    allowerasing: bool,
    /// Leaves out packages that are missing or cannot be installed.
    skip_broken: bool,
    /// Whether only the highest version will do. The default is the host's setting.
    best: Option<bool>,
    /// The opposite of `best`.
    nobest: Option<bool>,
    /// Whether recommended packages are installed. The default is yes.
    install_weak_deps: Option<bool>,
    /// Downloads the packages, and installs nothing.
    download_only: bool,
    /// Where `download_only` puts them.
    download_dir: Option<String>,
    /// Another root to install into.
    installroot: Option<String>,
    /// Another release to take packages from.
    releasever: Option<String>,
    /// Another configuration file.
    conf_file: Option<String>,
    /// With no, the repositories' certificates are not checked.
    sslverify: Option<bool>,
    /// With no, the certificate of a package's URL is not checked.
    validate_certs: Option<bool>,
    /// Has no effect: dnf waits for its lock.
    #[serde(rename = "lock_timeout")]
    _lock_timeout: Option<i64>,
    /// Has no effect: the host's own program is used.
    #[serde(rename = "use_backend")]
    _use_backend: Option<String>,
    /// Has no effect.
    #[serde(rename = "install_repoquery")]
    _install_repoquery: bool,
}

/// The names of the outputs of a task's first and second run of dnf.
const RUNS: [&str; 2] = ["first", "second"];
const TRIALS: [&str; 2] = ["first trial", "second trial"];

impl Module for Dnf {
    const NAMES: &[&str] = &["ansible.builtin.dnf", "ansible.builtin.yum", "ansible.builtin.dnf5"];
    const SUMMARY: &str = "Installs, upgrades and removes rpm packages.";
    const RESULTS: &[&str] = &["msg", "rc", "results"];

    fn check(&self) -> Result<()> {
        ensure!(
            !matches!(self.state, PackageState::BuildDep | PackageState::Fixed),
            "`state` is one of present, latest and absent"
        );
        ensure!(self.list.is_none() || self.name.is_empty(), "give `name` or `list`, not both");
        ensure!(self.best.is_none() || self.nobest.is_none(), "give `best` or `nobest`, not both");
        for spec in self.specs().into_iter().chain(self.list.as_deref()) {
            let is_plain = !spec.starts_with('-') && !spec.contains(char::is_control);
            let may_have_blanks = spec.starts_with(['@', '/', '(']) || comparison(spec).is_some();
            ensure!(is_plain, "`{}` is not a package's name", shown(spec));
            ensure!(
                may_have_blanks || !spec.contains(' '),
                "`{}` has a blank in it: give several packages as a list",
                shown(spec)
            );
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        self.specs().into_iter().flat_map(|spec| self.probes_for(spec)).collect()
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        if let Some(what) = &self.list {
            return self.listing(what, seen);
        }
        let outputs = |names: [&str; 2]| -> Vec<_> {
            names.into_iter().filter_map(|name| seen.output_of(name)).collect()
        };
        let (runs, trials) = (outputs(RUNS), outputs(TRIALS));
        if !runs.is_empty() {
            let done = runs.iter().filter(|run| run.succeeded());
            let rows = done.clone().flat_map(|run| output::rows(&run.text())).collect_vec();
            let replaced = done.flat_map(|run| output::replaced(&run.text()));
            let results = rows.iter().map(Row::result).chain(replaced).collect_vec();
            let decision = summary(&rows).with("results", results);
            return Ok(match runs.iter().find(|run| !run.succeeded()) {
                Some(failed) => {
                    decision.with("rc", 1).with("msg", complaint(failed)).failing(complaint(failed))
                }
                None => decision,
            });
        }

        let mut jobs = Job::all(self, seen)?;
        let is_dry = seen.task.mode != Mode::Apply;
        if jobs.is_empty() {
            // The next task that needs metadata fetches it.
            let expires = self.update_cache && self.name.is_empty() && !is_dry;
            let expire = Action::run(None, self.dnf().args(["clean", "expire-cache"]));
            return Ok(Decision {
                actions: expires.then_some(expire).into_iter().collect(),
                ..summary(&[])
            });
        }
        let guards = !self.allow_downgrade && jobs.iter().any(|job| job.may_downgrade);
        if (is_dry || guards) && trials.is_empty() {
            let trial = |(job, name)| Action::query(name, self.command(job, "--assumeno"));
            return Ok(Decision::of(jobs.iter().zip(TRIALS).map(trial)));
        }
        let mut rows = trials.iter().flat_map(|trial| output::rows(&trial.text())).collect_vec();
        if guards {
            keep_newer_versions(&mut jobs, &mut rows);
        }
        if is_dry {
            return self.foresee(&jobs, &trials, rows, seen);
        }
        let run = |(job, name)| Action::run(None, self.command(job, "-y")).named(name);
        Ok(Decision { actions: jobs.iter().zip(RUNS).map(run).collect(), ..summary(&[]) })
    }
}

impl Dnf {
    pub fn is_only_for_dnf(&self) -> bool {
        self.list.is_some()
            || self.download_only
            || self.root().is_some()
            || self.security
            || self.bugfix
    }

    fn specs(&self) -> Vec<&str> {
        let specs = self.name.iter().flat_map(|names| names.split(',')).map(str::trim);
        specs.filter(|spec| !spec.is_empty()).collect()
    }

    fn root(&self) -> Option<&str> {
        self.installroot.as_deref().filter(|root| *root != "/")
    }

    fn foresee(
        &self,
        jobs: &[Job],
        trials: &[&Output],
        mut rows: Vec<Row>,
        seen: &Observed,
    ) -> Result<Decision> {
        let is_refused =
            |trial: &&&Output| !trial.succeeded() && !trial.text().contains("Transaction Summary");
        let certain = jobs.iter().flat_map(|job| &job.certain);
        let mention = |(verb, spec): &(Verb, String)| {
            Action::mention(Move::new(*verb, &shown(spec), None).change())
        };
        let mut decision = match trials.iter().find(is_refused) {
            // A repository that is still to come may offer what is missing now.
            Some(_) if seen.is_plan() && seen.may_appear() => {
                let decision = Decision::of(certain.clone().map(mention));
                let is_sure = !decision.actions.is_empty();
                decision.forecast(if is_sure { Forecast::Certain } else { Forecast::Uncertain })
            }
            Some(trial) => return Ok(Decision::new().with("rc", 1).failing(complaint(trial))),
            // The real host still has the version that an earlier task would replace.
            None if rows.is_empty() && seen.may_appear() && self.allow_downgrade => {
                Decision::of(certain.clone().map(mention)).forecast(Forecast::Certain)
            }
            None => {
                // A trial starts from the real host, so it repeats what earlier tasks have listed.
                if seen.may_appear() && self.root().is_none() {
                    seen.need(rows.iter().map(|row| Probe::of(Rpms(row.step.name.clone()))))?;
                    rows.retain(|row| {
                        let planned = seen.get(&Rpms(row.step.name.clone())).unwrap_or_default();
                        planned.contains(&row.rpm()) == (row.step.verb == Verb::Remove)
                    });
                }
                summary(&rows).forecast(Forecast::Certain)
            }
        };
        let after = |verb, rpm: Rpm| if verb == Verb::Remove { Vec::new() } else { vec![rpm] };
        let named = certain.filter(|(_, spec)| !job::is_file(spec)).map(|(verb, spec)| {
            let rpm = Rpm { name: spec.clone(), ..Rpm::default() };
            Effect::becomes(Rpms(spec.clone()), after(*verb, rpm))
        });
        let listed = (rows.iter()).map(|row| {
            Effect::becomes(Rpms(row.step.name.clone()), after(row.step.verb, row.rpm()))
        });
        if let Some(first) = decision.actions.first_mut() {
            first.effects.extend(named.chain(listed).chain([Effect::unforeseeable()]));
        }
        Ok(decision)
    }
}

/// Drops the specifications that dnf would meet with a downgrade.
fn keep_newer_versions(jobs: &mut Vec<Job>, rows: &mut Vec<Row>) {
    let older = rows.iter().filter(|row| row.is_downgrade).map(Row::rpm).collect_vec();
    let is_older = |spec: &str| {
        older
            .iter()
            .any(|rpm| rpm.fits(spec) || is_url(spec) && spec.contains(&format!("/{}-", rpm.name)))
    };
    if !jobs.iter().flat_map(|job| &job.specs).any(|spec| is_older(spec)) {
        return;
    }
    jobs.retain_mut(|job| {
        job.specs.retain(|spec| !is_older(spec));
        job.certain.retain(|(_, spec)| !is_older(spec));
        !job.specs.is_empty()
    });
    rows.retain(|row| !row.is_downgrade && !jobs.is_empty());
}

fn summary(rows: &[Row]) -> Decision {
    Decision::of(rows.iter().map(|row| Action::mention(row.step.change())))
        .with("rc", 0)
        .with("msg", if rows.is_empty() { "Nothing to do" } else { "" })
        .with("results", rows.iter().map(Row::result).collect_vec())
}
