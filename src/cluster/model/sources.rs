//! Where a host's packages come from.

use std::fmt;

use super::fields::{Fields, is_word};
use super::variable::Variable;
use crate::diagnostic::Diagnostic;

/// Whose names Slurm's packages have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packaging {
    #[default]
    Distribution,
    SchedMd,
    OpenHpc,
    /// The site installs Slurm itself, as from source.
    Unpackaged,
}

impl Packaging {
    pub fn read(variable: &Variable) -> Result<Self, Diagnostic> {
        let text = variable.text()?.to_lowercase();
        let mut all =
            [Self::Distribution, Self::SchedMd, Self::OpenHpc, Self::Unpackaged].into_iter();
        all.find(|it| it.to_string() == text)
            .ok_or_else(|| variable.error("must be `distribution`, `schedmd`, `openhpc` or `none`"))
    }

    /// The package that has slurmd, for apt and for dnf.
    pub fn slurmd_packages(self) -> [&'static str; 2] {
        match self {
            Self::Distribution | Self::Unpackaged => ["slurmd", "slurm-slurmd"],
            Self::SchedMd => ["slurm-smd-slurmd", "slurm-slurmd"],
            Self::OpenHpc => ["slurm-slurmd-ohpc"; 2],
        }
    }
}

impl fmt::Display for Packaging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Distribution => "distribution",
            Self::SchedMd => "schedmd",
            Self::OpenHpc => "openhpc",
            Self::Unpackaged => "none",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub url: String,
    /// A URL, or the armored key itself.
    pub key: String,
    pub fingerprint: Option<String>,
    /// For apt. A flat repository's ends in a slash, and it has no components.
    pub suite: String,
    pub components: Vec<String>,
}

impl Repository {
    pub fn flat(url: String, key: String) -> Self {
        Self { url, key, fingerprint: None, suite: "./".into(), components: Vec::new() }
    }

    pub fn read(variable: &Variable) -> Result<Self, Diagnostic> {
        let fields = Fields::of(variable, &["url", "key", "fingerprint", "suite", "components"])?;
        let word = |it: &Variable| it.text_that("one word", |text| is_word(text, "-_./+"));
        let key = fields.required("key")?;
        let is_armored = key.text()?.starts_with("-----BEGIN PGP PUBLIC KEY BLOCK-----");
        let mut repository = Self::flat(
            url(fields.required("url")?)?,
            if is_armored { key.text()? } else { url(key)? },
        );
        repository.fingerprint = fields.optional("fingerprint", fingerprint)?;
        repository.components = fields.list("components", word)?;
        repository.suite = fields.optional("suite", word)?.unwrap_or(repository.suite);
        if repository.key.starts_with("http:") && repository.fingerprint.is_none() {
            let found = key.error("comes over plain HTTP, so anyone on the way could replace it");
            return Err(found.with_hint("add its `fingerprint`, or use https"));
        }
        if repository.suite.ends_with('/') != repository.components.is_empty() {
            let found = variable.error("needs both `suite` and `components`, or neither");
            return Err(found.with_hint("such as `suite: noble` and `components: [main]`"));
        }
        Ok(repository)
    }
}

/// Where a vendor's packages are taken from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Vendor,
    Mirror(Repository),
    /// The host's own repositories have them.
    Host,
}

impl Source {
    pub fn read(variable: &Variable) -> Result<Self, Diagnostic> {
        match variable.flag() {
            Ok(true) => Ok(Self::Vendor),
            Ok(false) => Ok(Self::Host),
            Err(_) => Repository::read(variable).map(Self::Mirror),
        }
    }
}

/// Without its last slash. It goes into files that everyone may read, so it holds no password.
pub fn url(variable: &Variable) -> Result<String, Diagnostic> {
    if variable.text()?.split('/').nth(2).is_some_and(|authority| authority.contains('@')) {
        // Without its place, whose line would show the password.
        let found = Diagnostic::error(format!("`{}` holds a user name or password", variable.name));
        let hint =
            "put them in the hosts' /etc/apt/auth.conf.d, or add the repository to their image";
        return Err(found.with_hint(hint));
    }
    let text =
        variable.text_that("a URL that starts with https://, http:// or file:///", |text| {
            ["https://", "http://", "file:///"].iter().any(|it| text.starts_with(it) && text != *it)
                && is_word(text, ":/._-~%+$@=[]")
        })?;
    Ok(text.trim_end_matches('/').into())
}

/// Hexadecimal digits, which may stand in groups.
pub fn hex(variable: &Variable, digits: usize) -> Result<String, Diagnostic> {
    let text = variable.text()?.replace(' ', "");
    let is_valid = text.len() == digits && text.chars().all(|c| c.is_ascii_hexdigit());
    is_valid
        .then_some(text)
        .ok_or_else(|| variable.error(&format!("must be {digits} hexadecimal digits")))
}

fn fingerprint(variable: &Variable) -> Result<String, Diagnostic> {
    Ok(hex(variable, 40)?.to_uppercase())
}
