//! Works out what to ask of apt-get.

use anyhow::{Context, Result, ensure};

use super::wanted::{Version, Wanted};
use super::{Apt, Upgrade};
use crate::event::Verb;
use crate::host::{Command, Mode, Observed, Unknowable};
use crate::modules::Action;
use crate::modules::packages::dpkg::{Deb, Debs};
use crate::modules::packages::transaction::Move;
use crate::modules::packages::version::compare_deb;
use crate::modules::packages::{PackageState, is_url, shown};

#[derive(Default)]
pub struct Job {
    /// apt-get's verb and its packages. Empty if there is nothing to ask.
    pub arguments: Vec<String>,
    /// The package file, by path or URL.
    pub deb: Option<String>,
    /// What is sure to happen, for a plan in which apt-get cannot tell.
    pub moves: Vec<Move>,
    /// Packages that are asked for, but that apt still takes for mere dependencies.
    pub automatic: Vec<String>,
    /// What a dry run must find out before it can go on.
    pub first_look: Option<Action>,
    is_dry: bool,
}

impl Job {
    pub fn only_updates(apt: &Apt) -> bool {
        !apt.is_only_for_apt() && !apt.autoremove && apt.state != PackageState::Fixed
    }

    pub fn of(apt: &Apt, seen: &Observed) -> Result<Self> {
        let mut job = Self { is_dry: seen.task.mode != Mode::Apply, ..Self::default() };
        let upgrades_all = apt.state == PackageState::Latest && apt.name == ["*"];
        if let Some(deb) = &apt.deb {
            let source = deb.as_written();
            job.install_file(
                apt,
                if is_url(source) { source.into() } else { deb.resolve(seen)? },
                seen,
            )?;
        } else if apt.upgrade == Upgrade::Dist {
            job.ask(["dist-upgrade"]);
        } else if apt.upgrade == Upgrade::Safe || upgrades_all {
            job.ask(["upgrade", "--with-new-pkgs"]);
        } else {
            match apt.state {
                PackageState::Absent => job.remove(apt, seen)?,
                PackageState::BuildDep if !apt.wanted()?.is_empty() => {
                    job.ask(["build-dep"]);
                    job.ask(&apt.name);
                }
                _ => job.install(apt, seen)?,
            }
        }
        if job.arguments.is_empty() && apt.name.is_empty() && apt.deb.is_none() {
            job.ask(
                apt.autoremove.then_some("autoremove").or(apt.autoclean.then_some("autoclean")),
            );
        }
        Ok(job)
    }

    fn ask(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        self.arguments.extend(words.into_iter().map(Into::into));
    }

    fn install(&mut self, apt: &Apt, seen: &Observed) -> Result<()> {
        let mut packages = Vec::new();
        let expanded = apt.wanted()?.into_iter().map(|wanted| wanted.expand(seen));
        for wanted in expanded.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let mut installed = seen.get(&wanted.fact())?;
            installed.retain(Deb::is_installed);
            let fitting = installed.iter().find(|deb| wanted.accepts(deb));
            if fitting.is_some_and(|deb| deb.is_automatic) {
                self.automatic.push(wanted.name.clone());
            }
            match fitting {
                Some(_) if apt.state != PackageState::Latest => continue,
                Some(_) => {}
                None if apt.only_upgrade && installed.is_empty() => continue,
                None => self.moves.push(arrival(&wanted, installed.first())),
            }
            packages.push(wanted.argument(seen)?);
        }
        if apt.state == PackageState::Fixed {
            self.ask(["install", "--fix-broken"]);
        } else if !packages.is_empty() {
            self.ask(["install"]);
        }
        self.ask(packages);
        Ok(())
    }

    fn remove(&mut self, apt: &Apt, seen: &Observed) -> Result<()> {
        let mut packages = Vec::new();
        for wanted in apt.wanted()? {
            for deb in seen.get(&wanted.fact())? {
                if deb.has_files(apt.purge) && wanted.accepts(&deb) {
                    self.moves.push(Move::new(Verb::Remove, &deb.name, Some(&deb.version)));
                    packages.push(match &*deb.architecture {
                        "" | "all" => deb.name,
                        architecture => format!("{}:{architecture}", deb.name),
                    });
                }
            }
        }
        if !packages.is_empty() {
            self.ask(["remove"]);
            self.ask(packages);
        }
        Ok(())
    }

    fn install_file(&mut self, apt: &Apt, source: String, seen: &Observed) -> Result<()> {
        let fields = if !is_url(&source) {
            // In a plan, this finds a file that an earlier task would write or replace.
            let is_planned = seen.stat(&source)?.is_some_and(|file| file.inode == 0);
            ensure!(!(seen.is_plan() && is_planned), Unknowable);
            Some((*seen.query(&fields_of(&source))?).clone())
        } else if self.is_dry && seen.output_of("fields").is_none() {
            let script = concat!(
                include_str!("../scripts/fetch.sh"),
                include_str!("../scripts/deb_fields.sh")
            );
            let look = Command::shell(script).env("SF_DEB", &source);
            self.first_look = Some(Action::query("fields", look));
            return Ok(());
        } else {
            // A real run downloads once, and compares the versions on the host.
            seen.output_of("fields").cloned()
        };
        if let Some(fields) = fields {
            if !fields.succeeded() {
                seen.note_absence();
            }
            let text =
                fields.check().with_context(|| format!("cannot read {}", shown(&source)))?.text();
            let (package, version) = text.split_once(' ').context("it is not a package")?;
            let name = package.split(':').next().unwrap_or(package);
            let installed = seen.get(&Debs(name.into()))?.into_iter().find(Deb::is_installed);
            match installed.as_ref().map(|deb| compare_deb(&deb.version, version)) {
                Some(order) if order.is_eq() => return Ok(()),
                Some(order) => ensure!(
                    order.is_lt() || apt.allow_downgrade || apt.force,
                    "A later version is already installed"
                ),
                None => {}
            }
            let wanted = Wanted { name: name.into(), version: Version::Matching(version.into()) };
            self.moves.push(arrival(&wanted, installed.as_ref()));
        }
        self.ask(["install"]);
        self.deb = Some(source);
        Ok(())
    }

    pub fn command_line(&self, apt: &Apt) -> Vec<String> {
        let flags = [
            (self.is_dry, "--simulate"),
            (apt.purge, "--purge"),
            (apt.autoremove, "--auto-remove"),
            (apt.only_upgrade, "--only-upgrade"),
            (apt.fail_on_autoremove, "--no-remove"),
            (apt.install_recommends == Some(true), "--install-recommends"),
            (apt.install_recommends == Some(false), "--no-install-recommends"),
            (apt.force || apt.allow_downgrade, "--allow-downgrades"),
            (apt.force || apt.allow_change_held_packages, "--allow-change-held-packages"),
            (apt.force || apt.allow_unauthenticated, "--allow-unauthenticated"),
        ];
        let takes_flags = self.arguments != ["autoclean"];
        let flags = flags
            .into_iter()
            .filter(|&(is_set, flag)| is_set && (takes_flags || flag == "--simulate"));
        // Without Pattern-Only, a name with a dot that no package has is a regular expression.
        ["apt-get", "-qy", "-oAPT::Cmd::Pattern-Only=true", "-oDpkg::Use-Pty=false"]
            .into_iter()
            .chain(flags.map(|(_, flag)| flag))
            .map(String::from)
            .chain(apt.dpkg_options().iter().map(|option| format!("-oDpkg::Options::={option}")))
            .chain(apt.default_release.iter().map(|name| format!("-oAPT::Default-Release={name}")))
            .chain(self.arguments.iter().cloned())
            .collect()
    }
}

fn arrival(wanted: &Wanted, installed: Option<&Deb>) -> Move {
    let version = match &wanted.version {
        Version::Matching(version) => Some(version.as_str()),
        _ => None,
    };
    let verb = if installed.is_some() { Verb::Modify } else { Verb::Add };
    Move {
        from: installed.map(|deb| deb.version.clone()),
        ..Move::new(verb, &wanted.name, version)
    }
}

pub fn fields_of(file: &str) -> Command {
    let format = "${Package}:${Architecture} ${Version}";
    Command::new(["dpkg-deb", "--showformat", format, "-W", "--", file])
}
