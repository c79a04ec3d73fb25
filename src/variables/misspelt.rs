//! Finds the names in an inventory that were meant to be slurmforge's, and so do nothing.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Definition, Shape};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source};
use crate::engine::Engine;
use crate::files;
use crate::inventory::folders_beside;
use crate::value::Node;

/// The folders beside its inventory in which a site's files may use a variable.
const SITE_FOLDERS: [&str; 3] = ["roles", "templates", "playbooks"];
const LARGEST_SEARCHED_FILE: u64 = 1 << 20;

/// A warning for each. A variable that the site itself uses is its own, whatever it looks like.
pub fn misspelt(engine: &Engine, known: &[Definition]) -> Diagnostics {
    let inventory = engine.inventory();
    let mut definitions = IndexMap::<&str, Vec<&Node>>::new();
    for (name, node) in inventory.definitions().chain(&engine.options().extra_vars) {
        definitions.entry(name).or_default().push(node);
    }
    let site_texts = LazyCell::new(|| site_texts(engine, definitions.values().flatten().copied()));
    let variables = definitions.iter().filter_map(|(name, nodes)| {
        let meant = meant(name, known)?;
        (!site_texts.iter().any(|text| uses(text, name))).then(|| variable(name, meant, nodes))
    });
    variables.collect()
}

pub fn meant<'a>(name: &str, known: &'a [Definition]) -> Option<&'a Definition> {
    let near = known.iter().filter(|it| is_slip(name, it.name));
    near.min_by_key(|it| strsim::osa_distance(name, it.name)).filter(|it| it.name != name)
}

fn variable(name: &str, meant: &Definition, nodes: &[&Node]) -> Diagnostic {
    let mut place = place_of_name(name, nodes[0].place());
    if matches!(meant.shape, Shape::Secret) {
        // Under this name nothing would mask the value, so its line is not quoted.
        place = Source::secret(place.path(), place.source().text()).at(place.span());
    }
    let found = Diagnostic::warning(format!("nothing reads the variable `{name}`")).at(&place);
    let found = found.with_hint(format!("did you mean `{}`?", meant.name));
    match nodes.iter().unique_by(|node| node.id()).count() {
        1 => found,
        count => found.with_label(format!("the first of {count} places")),
    }
}

/// A variable keeps only its value's place, which the name stands before.
fn place_of_name(name: &str, value: &Place) -> Place {
    let start = value.source().text()[..value.span().start].rfind(name);
    start.map_or(value.clone(), |start| value.source().at(start..start + name.len()))
}

/// Whether two names differ only in their case and separators, or by one slip of a finger.
pub fn is_slip(typed: &str, known: &str) -> bool {
    let (typed, separators) = (typed.to_lowercase(), ['_', '-']);
    if typed.replace(separators, "") == known.replace(separators, "") {
        return true;
    }
    let pairs = typed.split(separators).zip_longest(known.split(separators));
    let different = pairs.map(|it| it.or("", "")).filter(|(typed, known)| typed != known);
    different.exactly_one().is_ok_and(|(typed, known)| {
        let distance = strsim::osa_distance(typed, known);
        match known.len() {
            _ if typed.is_empty() || known.is_empty() => false,
            // Another letter makes another word: `gid` for `uid`, `cpu` for `gpu`.
            ..=3 => distance == 1 && strsim::hamming(typed, known) != Ok(1),
            4..=7 => distance == 1,
            _ => distance <= 2,
        }
    })
}

/// Whether the name stands anywhere but in a definition or a comment.
fn uses(text: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut lines = text.lines().filter(|line| line.contains(name));
    lines.any(|line| {
        let is_comment = line.trim_start().starts_with('#') && !line.contains("{{");
        let is_use = |(at, _)| {
            let (before, after): (&str, &str) = (&line[..at], &line[at + name.len()..]);
            let next = after.trim_start_matches(['"', '\'', ' ']);
            let is_definition = next.starts_with([':', '=']) && !next.starts_with("==");
            !(before.ends_with(is_in_word) || after.starts_with(is_in_word) || is_definition)
        };
        !is_comment && line.match_indices(name).any(is_use)
    })
}

/// The files that define the variables, and the site's playbooks, roles and templates.
fn site_texts<'a>(engine: &Engine, nodes: impl Iterator<Item = &'a Node>) -> Vec<String> {
    let sources = nodes.map(|node| node.place().source()).unique_by(|source| source.path());
    let beside = engine.inventory().sources().iter().flat_map(|source| folders_beside(source));
    let beside = beside.collect_vec();
    let is_yaml = |path: &PathBuf| path.extension().is_some_and(|it| it == "yml" || it == "yaml");
    let playbooks = beside.iter().flat_map(|folder| entries(folder)).filter(is_yaml);
    let folders = beside.iter().flat_map(|folder| SITE_FOLDERS.map(|name| folder.join(name)));
    let paths = all_under(playbooks.chain(folders).chain(engine.config().roles_path.clone()));
    let is_small = |path: &&PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SEARCHED_FILE)
    };
    let paths = paths.iter().filter(is_small);
    let texts = paths.filter_map(|path| String::from_utf8(files::read(path).ok()?).ok());
    sources.map(|source| source.text().to_owned()).chain(texts).collect()
}

/// The paths and all below them, each once: a role's tests often link back to the role.
fn all_under(paths: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let (mut waiting, mut found) = (paths.collect_vec(), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        if let Ok(real) = path.canonicalize()
            && !found.contains(&real)
        {
            waiting.extend(entries(&real));
            found.insert(real);
        }
    }
    found
}

/// A file has none, and a folder that cannot be read is no reason to stop a run.
fn entries(folder: &Path) -> Vec<PathBuf> {
    files::list(folder).unwrap_or_default()
}
