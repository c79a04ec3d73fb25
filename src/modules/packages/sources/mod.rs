//! The files that tell apt and dnf where packages come from.

mod apt_repository;
mod deb822_repository;
#[cfg(test)]
mod tests;
mod yum_repository;

use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use regex::Regex;

pub use self::apt_repository::AptRepository;
pub use self::deb822_repository::Deb822Repository;
pub use self::yum_repository::YumRepository;
use super::apt::lists;
use crate::host::Observed;
use crate::modules::Action;
use crate::modules::common::{Attributes, Write, WriteOptions, remove_file};

/// The text of a file, which is empty if there is none.
fn text_of(path: &str, seen: &Observed) -> Result<String> {
    let bytes = seen.content(path)?.unwrap_or_default();
    String::from_utf8(bytes.to_vec()).map_err(|_| anyhow!("{path} is not UTF-8 text"))
}

/// Gives the file this text, or removes it if that is blank.
fn save(path: &str, text: &str, attributes: &Attributes, seen: &Observed) -> Result<Vec<Action>> {
    static PASSWORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/\s]*@|password\s*=").expect("a valid pattern"));
    let mut actions = Vec::new();
    if !text.trim().is_empty() {
        let options = WriteOptions { attributes: attributes.clone(), ..WriteOptions::default() };
        let mut write = Write::edit(path, text, &options);
        write.create_folders = true;
        write.secret = PASSWORD.is_match(text) || PASSWORD.is_match(&text_of(path, seen)?);
        actions = write.decide(seen)?.actions;
    } else if seen.stat(path)?.is_some() {
        actions.push(remove_file(path));
    }
    if let Some(first) = actions.first_mut() {
        first.effects.push(lists::outdated());
    }
    Ok(actions)
}

/// A line break would start a setting of its own. The value is not quoted: it may be a password.
fn check_one_line(parameter: &str, value: &str) -> Result<()> {
    ensure!(!value.trim().contains(['\n', '\r']), "`{parameter}` has a line break in it");
    Ok(())
}
