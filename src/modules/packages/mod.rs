//! Modules for packages and their repositories.

mod apt;
mod debconf;
mod dnf;
mod dnf_versionlock;
mod dpkg;
mod dpkg_selections;
mod keys;
mod package;
mod package_facts;
mod pip;
mod rpm;
mod sources;
mod transaction;
mod version;

use serde::Deserialize;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<apt::Apt>(),
    Spec::of::<debconf::Debconf>(),
    Spec::of::<dnf::Dnf>(),
    Spec::of::<dnf_versionlock::DnfVersionlock>(),
    Spec::of::<dpkg_selections::DpkgSelections>(),
    Spec::of::<keys::AptKey>(),
    Spec::of::<keys::RpmKey>(),
    Spec::of::<package::Package>(),
    Spec::of::<package_facts::PackageFacts>(),
    Spec::of::<pip::Pip>(),
    Spec::of::<sources::AptRepository>(),
    Spec::of::<sources::Deb822Repository>(),
    Spec::of::<sources::YumRepository>(),
];

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
enum PackageState {
    #[default]
    #[serde(alias = "installed")]
    Present,
    Latest,
    #[serde(alias = "removed")]
    Absent,
    BuildDep,
    Fixed,
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether a shell pattern matches the whole text.
fn matches(pattern: &str, text: &str) -> bool {
    pattern == text
        || has_wildcard(pattern) && glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(text))
}

fn is_url(text: &str) -> bool {
    text.contains("://")
}

/// A URL without its user and password, for output.
fn shown(source: &str) -> String {
    let Some((scheme, rest)) = source.split_once("://") else { return source.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

fn has_login(source: &str) -> bool {
    shown(source) != source
}
