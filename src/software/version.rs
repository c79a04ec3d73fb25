//! A package's version, as an inventory or a host spells it.

use std::fmt;
use std::ops::RangeInclusive;

use crate::variables::Form;
use crate::variables::form::text;

/// A version, or its first numbers, as it is spelled: `580`, `570.86.15`, `12.8`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dotted(String);

impl Dotted {
    pub fn parse(text: &str, numbers: RangeInclusive<usize>) -> Option<Self> {
        let is_number = |it: &str| it.parse::<u16>().is_ok() && !it.starts_with('+');
        (numbers.contains(&text.split('.').count()) && text.split('.').all(is_number))
            .then(|| Self(text.into()))
    }

    pub fn major(&self) -> u32 {
        self.0.split('.').next().and_then(|it| it.parse().ok()).unwrap_or_default()
    }

    pub fn is_exact(&self) -> bool {
        self.0.split('.').count() == 3
    }

    pub fn admits(&self, exact: &Self) -> bool {
        exact.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// What apt and dnf match a package's version and revision against.
    pub fn pattern(&self) -> String {
        format!("{self}{}*", if self.is_exact() { "-" } else { "" })
    }
}

impl fmt::Display for Dotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// It has so many `numbers`, as in the `example`.
pub fn version(numbers: RangeInclusive<usize>, example: &'static str) -> Form<Dotted> {
    text().then(move |text, variable| {
        Dotted::parse(&text, numbers.clone())
            .ok_or_else(|| variable.error(&format!("must be a version such as {example}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_admits_whole_numbers_only() {
        let admits =
            |a, b| Dotted::parse(a, 1..=3).unwrap().admits(&Dotted::parse(b, 1..=3).unwrap());
        assert!(admits("570", "570.86.15") && admits("570.86.15", "570.86.15"));
        assert!(!admits("57", "570.86.15") && !admits("570.86.1", "570.86.15"));
    }
}
