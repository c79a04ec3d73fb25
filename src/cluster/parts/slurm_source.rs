//! Slurm from SchedMD's source. `plan::builds` has its steps, which come before the roles.

use serde::Serialize;

use super::downloads::{Checksums, Downloads};
use super::{Packages, Part};
use crate::cluster::basics::Version;
use crate::cluster::model::{Cluster, Member};
use crate::diagnostic::Diagnostic;
use crate::slurm::{BUILD_NEEDS, Packaging, Release};
use crate::variables::form::{flag, list, text_that, url};
use crate::variables::{Form, Reading, Variables, variables};

pub(super) const PART: Part = Part {
    topic: "Package sources, GPUs and containers",
    variables: &[Settings::definitions, Preference::definitions, Downloads::definitions],
    read,
    packages: &[Packages("slurm_build", "What builds Slurm", BUILD_NEEDS)],
    ..Part::EMPTY
};

variables! {
    #[derive(Clone)]
    pub struct Settings {
        /// With `slurm_packages: source`, the folder that has `slurm-VERSION.tar.bz2`
        pub slurm_source_url: String = "https://download.schedmd.com/slurm" => url(),
        /// Further arguments for that source's `configure`, such as `--with-ucx`
        pub slurm_configure_options: Vec<String> => list(configure_option()),
    }
}

variables! {
    struct Preference {
        /// Whether this host builds that source, sooner than others with its system
        slurm_build_host: bool = false => flag(),
    }
}

#[derive(Clone)]
pub struct SlurmSource {
    pub settings: Settings,
    checksums: Checksums,
}

/// As the role `slurm_build` takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tarball {
    url: String,
    /// A digest, or the URL of a list.
    checksum: String,
}

impl SlurmSource {
    pub fn tarball(&self, version: Version) -> Result<Tarball, Diagnostic> {
        if version.patch.is_none() {
            let found = Diagnostic::error("a build from source needs an exact `slurm_version`");
            return Err(found.with_hint(format!("such as `slurm_version: {version}.1`")));
        }
        let file = format!("slurm-{version}.tar.bz2");
        let url = format!("{}/{file}", self.settings.slurm_source_url);
        let Checksums { list, by_file } = &self.checksums;
        let checksum = list.as_ref().or(by_file.get(&file)).cloned().ok_or_else(|| {
            Diagnostic::error(format!("there is no checksum for {url}"))
                .with_hint(format!("add `{file}` and its sha256sum to `download_checksums`"))
        })?;
        Ok(Tarball { url, checksum })
    }
}

fn configure_option() -> Form<String> {
    text_that("one line", |text| !text.contains(char::is_control)).then(|text, variable| {
        let name = text.split('=').next().unwrap_or_default();
        if text.starts_with("--") && text.contains(" --") {
            return Err(variable
                .error("has several options in one item")
                .with_hint("write a list"));
        }
        if name.starts_with("--") && (name.ends_with("prefix") || name.ends_with("dir")) {
            return Err(variable.error("would move files from where the packages must have them"));
        }
        Ok(text)
    })
}

pub fn is_for(member: &Member) -> bool {
    member.runs_slurm() && member.software.packaging() == Packaging::Source
}

pub fn is_preferred_builder(member: &Member) -> bool {
    member.parts.get().is_some_and(|it: &Preference| it.slurm_build_host)
}

fn read(cluster: &mut Cluster, reading: &mut Reading) {
    let mut asked_at = None;
    for member in cluster.members.iter_mut().filter(|it| is_for(it)) {
        member.parts.set(Some(reading.own::<Preference>(&member.host)));
        asked_at = member.software.slurm_packaging.clone();
    }
    let Some(asked_at) = asked_at else { return };
    let checksums = reading.shared::<Downloads>().download_checksums;
    let source = SlurmSource { settings: reading.shared(), checksums };
    let declared = cluster.version.as_ref();
    let version = declared.map_or(Version::any_of(Release::NEWEST), |it| it.value);
    // A wrong value above would be reported a second time, as a missing one.
    if let (Err(refusal), false) =
        (source.tarball(version), reading.found.iter().any(Diagnostic::is_error))
    {
        let place = declared.and_then(|it| it.place.as_ref()).or(asked_at.place.as_ref());
        reading.found.push(refusal.at(place));
    }
    cluster.parts.set(Some(source));
}

#[cfg(test)]
mod tests {
    use crate::cluster::parts::testing::assert_refused;

    #[test]
    fn a_source_that_could_not_be_verified_is_refused() {
        let cases = [
            ("slurm_packages: source", "needs an exact `slurm_version`"),
            ("slurm_packages: source\nslurm_version: 24.11", "needs an exact `slurm_version`"),
            (
                "slurm_packages: source\nslurm_version: 24.11.5",
                "no checksum for https://download.schedmd.com/slurm/slurm-24.11.5.tar.bz2",
            ),
            (
                "slurm_packages: source\nslurm_version: 24.11.5\ndownload_checksums: http://m/SHA256",
                "proves nothing over plain HTTP",
            ),
        ];
        assert_refused("", &cases);
    }

    #[test]
    fn options_that_cannot_work_are_refused() {
        let with = |options| format!("slurm_packages: source\nslurm_configure_options: {options}");
        let (several, prefix) = (with("--with-ucx --enable-x11"), with("[--prefix=/opt/slurm]"));
        assert_refused("", &[(&several, "several options"), (&prefix, "would move files")]);
    }
}
