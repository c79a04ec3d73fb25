//! The `copy` module.

mod destination;
#[cfg(test)]
mod tests;
mod tree;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

pub use destination::{Destination, Item};

use crate::host::{Body, Metadata, Observed, Probe};
use crate::modules::common::{FileMode, HostPath, Source, file_name, find_local, join, yes};
use crate::modules::{Decision, Laptop, Module};
use crate::template::{self, Var};
use crate::value::Value;
use crate::{diagnostic, files, secret};
use tree::{Tree, Walk};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    /// A folder that ends in a slash is copied without its own name.
    src: Option<HostPath>,
    content: Option<Value>,
    #[serde(default)]
    remote_src: bool,
    #[serde(default = "yes")]
    local_follow: bool,
    #[serde(default = "yes")]
    decrypt: bool,
    /// The SHA-1 that the source must have.
    checksum: Option<String>,
    #[serde(rename = "..destination")]
    destination: Destination,
    #[serde(skip)]
    item: Item,
    #[serde(skip)]
    tree: Option<Tree>,
}

impl Module for Copy {
    const NAMES: &[&str] = &["ansible.builtin.copy"];
    const SUMMARY: &str = "Puts a file, a folder or some text on the host.";
    const RESULTS: &[&str] = Destination::RESULTS;

    fn check(&self) -> Result<()> {
        match (self.source(), &self.content) {
            (Some(_), Some(_)) => bail!("give either `src` or `content`, not both"),
            (None, None) => bail!("`src` or `content` is required"),
            _ => self.destination.check(),
        }
    }

    fn prepare(&mut self, laptop: &dyn Laptop) -> Result<()> {
        if let Some(content) = &self.content {
            let text = text_of(content, laptop)?;
            let secret = secret::redact(&text) != text;
            self.item =
                Item { body: Some(Body::from(&*template::bytes_of(&text))), secret, mode: None };
        } else if let Some(src) = self.source().filter(|_| !self.remote_src) {
            let path = find_local(laptop, "files", src.as_written())?;
            if files::is_dir(&path) {
                let walk = Walk { laptop, decrypt: self.decrypt, follow_links: self.local_follow };
                self.tree = Some(walk.read(&path)?);
            } else {
                self.item = Source::read(laptop, &path, self.decrypt)?.into();
            }
        }
        Ok(())
    }

    fn probes(&self) -> Vec<Probe> {
        if let Some(tree) = &self.tree {
            return tree.probes(&self.destination, &self.root(&self.destination.dest.guess()));
        }
        let mut probes = self.destination.probes(self.name());
        if let Some(src) = self.source().filter(|_| self.remote_src) {
            probes.extend([Probe::stat(src.guess()), Probe::checksum(src.guess())]);
        }
        probes
    }

    fn decide(&self, seen: &Observed) -> Result<Decision> {
        let root = self.root(&self.destination.dest.resolve(seen)?);
        if let Some(tree) = &self.tree {
            return tree.place(seen, &self.destination, &root);
        }
        let Some(src) = self.source().filter(|_| self.remote_src) else {
            return self.place(seen, &self.item);
        };
        let src = src.resolve(seen)?;
        let found =
            seen.follow(&src)?.1.with_context(|| format!("the source {src} does not exist"))?;
        let decision = if found.is_dir() {
            // Unless told otherwise, a script in a folder stays executable.
            let mut destination = self.destination.clone();
            destination.write.attributes.mode.get_or_insert(FileMode::Preserve);
            Tree::on_host(seen, &src, found.mode)?.place(seen, &destination, &root)?
        } else {
            self.place(seen, &on_host(seen, &src, &found)?)?
        };
        Ok(decision.with("src", src))
    }
}

impl Copy {
    fn source(&self) -> Option<&HostPath> {
        self.src.as_ref().filter(|src| !src.as_written().is_empty())
    }

    fn name(&self) -> Option<&str> {
        self.source().map(|src| file_name(src.as_written()))
    }

    /// Where a folder's entries go.
    fn root(&self, dest: &str) -> String {
        join(dest, self.name().unwrap_or_default())
    }

    fn place(&self, seen: &Observed, item: &Item) -> Result<Decision> {
        if let (Some(expected), Some(body)) = (&self.checksum, &item.body) {
            let found = body.checksum();
            ensure!(
                found.eq_ignore_ascii_case(expected),
                "the source's SHA-1 is {found}, not {expected}"
            );
        }
        self.destination.place(seen, self.name(), item)
    }
}

fn on_host(seen: &Observed, path: &str, file: &Metadata) -> Result<Item> {
    let checksum = seen.checksum(path)?.with_context(|| format!("{path} is not a regular file"))?;
    let body = Body::Host { path: path.into(), size: file.size, checksum };
    Ok(Item { body: Some(body), secret: false, mode: Some(file.mode) })
}

/// A list or a mapping is written as JSON.
fn text_of(content: &Value, laptop: &dyn Laptop) -> Result<String> {
    if !matches!(content, Value::List(_) | Value::Map(_)) {
        return Ok(content.to_string());
    }
    let expression = "content | to_json";
    let place = diagnostic::Source::new("content", expression).whole();
    let scope =
        template::overlay(laptop.scope(), [("content".into(), Var::Value(content.clone()))]);
    Ok(laptop.templar().expression(expression, &place, &scope)?.to_string())
}
