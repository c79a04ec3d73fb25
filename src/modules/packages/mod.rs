//! Modules for packages and their repositories.

mod apt;
mod dnf;
mod dpkg;
mod dpkg_selections;
mod package;
mod rpm;
mod transaction;
mod version;

use serde::Deserialize;

use super::Spec;

pub const MODULES: &[Spec] = &[
    Spec::of::<apt::Apt>(),
    Spec::of::<dnf::Dnf>(),
    Spec::of::<dpkg_selections::DpkgSelections>(),
    Spec::of::<package::Package>(),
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
