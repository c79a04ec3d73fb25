//! Where packages come from.

use serde::Serialize;

use crate::variables::form::{fields, hex, list, text, url, word};
use crate::variables::{Form, Shape, variables};

variables! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
    pub struct Repository {
        /// `https:`, `http:` or `file:`, without a password
        pub url: String => url().required(),
        /// The signing key's URL, or the armored key itself
        pub key: String => key().required(),
        /// No other key is then accepted, and the key is fetched only once. Required for an
        /// `http:` key.
        pub fingerprint: Option<String> => hex(40).then(|digits, _| Ok(digits.to_uppercase())),
        /// For apt. Without it: The repository is flat
        pub suite: String = "./" => word("one word", "-_./+"),
        /// For apt, with `suite`
        pub components: Vec<String> => list(word("one word", "-_./+")),
    }
}

/// As `roles/repository` takes it.
#[derive(Serialize)]
pub struct NamedRepository<'a> {
    name: String,
    #[serde(flatten)]
    repository: &'a Repository,
}

impl Repository {
    pub fn form() -> Form<Self> {
        fields().then(|repository: Self, variable| {
            if repository.key.starts_with("http:") && repository.fingerprint.is_none() {
                let problem = "comes over plain HTTP, so anyone on the way could replace it";
                let found = variable.error_in("key", problem);
                return Err(found.with_hint("add its `fingerprint`, or use https"));
            }
            if repository.suite.ends_with('/') != repository.components.is_empty() {
                let found = variable.error("needs both `suite` and `components`, or neither");
                return Err(found.with_hint("such as `suite: noble` and `components: [main]`"));
            }
            Ok(repository)
        })
    }

    pub fn flat(url: String, key: String) -> Self {
        Self { url, key, fingerprint: None, suite: "./".into(), components: Vec::new() }
    }

    pub fn named(&self, name: &str) -> NamedRepository<'_> {
        NamedRepository { name: name.into(), repository: self }
    }
}

fn key() -> Form<String> {
    text().then(|text, variable| match text.starts_with("-----BEGIN PGP PUBLIC KEY BLOCK-----") {
        true => Ok(text),
        false => url().read(variable),
    })
}

/// Where a vendor's packages are taken from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Source {
    #[default]
    Vendor,
    Mirror(Repository),
    /// The host's own repositories have them.
    Host,
}

impl Source {
    pub fn form() -> Form<Self> {
        Form::new(Shape::Flag.or(Repository::form().shape), |variable| match variable.flag() {
            Ok(true) => Ok(Self::Vendor),
            Ok(false) => Ok(Self::Host),
            Err(_) => Repository::form().read(variable).map(Self::Mirror),
        })
    }

    /// `None` stands for the vendor's own, which follows from the host's facts.
    pub fn repositories(&self, name: &str) -> Option<Vec<NamedRepository<'_>>> {
        match self {
            Self::Vendor => None,
            Self::Mirror(mirror) => Some(vec![mirror.named(name)]),
            Self::Host => Some(Vec::new()),
        }
    }
}
