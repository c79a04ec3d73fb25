//! dnf's command line.

use itertools::Itertools;

use super::Dnf;
use super::job::Job;
use crate::host::Command;
use crate::modules::packages::is_url;
use crate::modules::packages::rpm::comparison;

pub fn program() -> Command {
    Command::shell(concat!(include_str!("../scripts/fetch.sh"), include_str!("../scripts/dnf.sh")))
}

impl Dnf {
    /// dnf, with the options that choose its configuration and repositories.
    pub(super) fn dnf(&self) -> Command {
        fn each<'a>(flag: &str, values: impl IntoIterator<Item = &'a String>) -> Vec<String> {
            let values = values.into_iter().filter(|value| !value.is_empty());
            values.map(|value| format!("--{flag}={}", value.trim())).collect()
        }
        let options = [
            each("config", &self.conf_file),
            each("installroot", self.installroot.iter().filter(|root| *root != "/")),
            each("releasever", &self.releasever),
            each("disablerepo", &self.disablerepo),
            each("enablerepo", &self.enablerepo),
            each("disableplugin", &self.disable_plugin),
            each("enableplugin", &self.enable_plugin),
            each("exclude", &self.exclude),
            each("disableexcludes", &self.disable_excludes),
        ];
        program().args(options.concat())
    }

    pub(super) fn command(&self, job: &Job, answer: &str) -> Command {
        let is_upgrade = job.verb == "upgrade";
        let best = self.best.or(self.nobest.map(|nobest| !nobest));
        let flags = [
            (self.disable_gpg_check, "--nogpgcheck"),
            (!self.disable_gpg_check, "--setopt=localpkg_gpgcheck=1"),
            (self.update_cache, "--setopt=*.metadata_expire=0"),
            (self.cacheonly, "--cacheonly"),
            (self.sslverify == Some(false), "--setopt=*.sslverify=0"),
            (self.install_weak_deps == Some(false), "--setopt=install_weak_deps=0"),
            (self.autoremove, "--setopt=clean_requirements_on_remove=1"),
            (!self.autoremove, "--setopt=clean_requirements_on_remove=0"),
            (best == Some(true), "--setopt=best=1"),
            (best == Some(false), "--setopt=best=0"),
            (self.skip_broken, "--setopt=strict=0"),
            (self.allowerasing && job.verb != "remove", "--allowerasing"),
            (self.security && is_upgrade, "--security"),
            (self.bugfix && is_upgrade, "--bugfix"),
            (self.download_only, "--downloadonly"),
        ];
        let folder = self.download_dir.iter().filter(|_| self.download_only);
        let (urls, specs): (Vec<_>, Vec<_>) = job.specs.iter().partition(|spec| is_url(spec));
        let spaced = |spec: &String| match comparison(spec) {
            Some((name, operator, version)) => format!("{name} {operator} {version}"),
            None => spec.clone(),
        };
        self.dnf()
            .args([answer, job.verb])
            .args(flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)))
            .args(folder.map(|folder| format!("--destdir={folder}")))
            .args(specs.into_iter().map(spaced))
            .env("SF_URLS", urls.iter().join("\n"))
            .env("SF_INSECURE", if self.validate_certs == Some(false) { "1" } else { "" })
    }
}
