//! `include_vars`. The variables stay as they were written, so they are as lazy as any other.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use regex::Regex;

use super::Call;
use crate::diagnostic::Diagnostic;
use crate::engine::frame::to_names;
use crate::engine::job::Attempt;
use crate::engine::world::{Effect, path_value};
use crate::files;
use crate::host::Unknowable;
use crate::template::{Var, find_file};
use crate::value::{Data, Entry, Map, Node, Value, Vars};

/// Links can make a folder hold itself.
const MAX_DEPTH: usize = 32;

pub fn run(call: &Call) -> Result<Attempt> {
    let search_path = call.turn.scope.search_path();
    let find = |name: &str, exists: fn(&Path) -> bool| {
        ensure!(!call.turn.templar.awaits_file(&search_path, "vars", name.trim()), Unknowable);
        let found = find_file(&search_path, "vars", name.trim()).filter(|path| exists(path));
        let missing = || Diagnostic::error(format!("cannot find `{name}` among the variables"));
        Ok(found.ok_or_else(missing)?)
    };
    let paths = match (call.text(&["file"])?, call.text(&["dir"])?) {
        (Some(file), None) => vec![find(&file, files::is_file)?],
        (None, Some(dir)) => Filter::of(call)?.files(&find(&dir, files::is_dir)?, 1)?,
        _ => return Err(Diagnostic::error("`include_vars` needs either `file` or `dir`").into()),
    };
    let merges = match call.text(&["hash_behaviour"])?.as_deref() {
        Some("merge") => true,
        Some("replace") | None => false,
        Some(_) => return Err(Diagnostic::error("`hash_behaviour` is `merge` or `replace`").into()),
    };
    let mut vars = Vars::new();
    for path in &paths {
        for (name, node) in call.turn.shared.vars_file(path)?.iter() {
            let old = vars.get(name).filter(|_| merges);
            vars.insert(name.clone(), old.map_or_else(|| node.clone(), |old| merge(old, node)));
        }
    }
    let place = &call.turn.task.place;
    if let Some(name) = call.text(&["name"])? {
        let entry = |value| Entry { key_place: place.clone(), value };
        let entries = vars.into_iter().map(|(key, node)| ((*key).into(), entry(node)));
        vars = Vars::from([(name.into(), Node::new(Data::Map(entries.collect()), place.clone()))]);
    }
    for (name, node) in vars.iter_mut().filter(|_| merges) {
        match call.turn.scope.get(name) {
            Some(Var::Node(old)) => *node = merge(&old, node),
            Some(Var::Value(old)) => {
                *node = merge(&Node::new(Data::Literal(old), place.clone()), node)
            }
            _ => {}
        }
    }
    let mut result = Attempt::ok()
        .with("ansible_included_var_files", Value::from_iter(paths.iter().map(|p| path_value(p))));
    if call.turn.task.control.register.is_some() {
        let quiet = &call.turn.shared.quiet_templar;
        let value =
            |node| quiet.evaluate(node, &call.turn.scope).ok().or(Node::to_value(node).ok());
        let facts: Map = vars.iter().map(|(name, node)| (&**name, value(node))).collect();
        result = result.with("ansible_facts", facts);
    }
    Ok(result.causing(Effect::IncludeVars(Arc::new(vars))))
}

/// Mappings are merged at every depth, and anything else is replaced.
fn merge(old: &Node, new: &Node) -> Node {
    let entries = |node: &Node| match node.data() {
        Data::Literal(Value::Map(map)) => {
            let value =
                |value: &Value| Node::new(Data::Literal(value.clone()), node.place().clone());
            let entry = |v| Entry { key_place: node.place().clone(), value: value(v) };
            Some(map.iter().map(|(key, value)| (key.clone(), entry(value))).collect())
        }
        _ => node.as_map().cloned(),
    };
    let (Some(mut merged), Some(more)) = (entries(old), entries(new)) else { return new.clone() };
    for (key, mut entry) in more {
        if let Some(old) = merged.get(&key) {
            entry.value = merge(&old.value, &entry.value);
        }
        merged.insert(key, entry);
    }
    Node::new(Data::Map(merged), new.place().clone())
}

/// Which files of a folder are read.
struct Filter {
    depth: usize,
    matching: Option<Regex>,
    ignored: Vec<Regex>,
    extensions: Vec<String>,
    ignores_others: bool,
}

impl Filter {
    fn of(call: &Call) -> Result<Self> {
        let list = |name| anyhow::Ok(call.known(&[name])?.as_ref().map(to_names));
        let ignored = list("ignore_files")?.unwrap_or_default();
        let depth = call.turn.number(call.node("depth"))?.filter(|&depth| depth >= 1.0);
        Ok(Self {
            depth: depth.map_or(MAX_DEPTH, |depth| MAX_DEPTH.min(depth as usize)),
            matching: call.text(&["files_matching"])?.as_deref().map(Regex::new).transpose()?,
            ignored: ignored
                .iter()
                .map(|end| Regex::new(&format!("{end}$")))
                .collect::<Result<_, _>>()?,
            extensions: list("extensions")?
                .unwrap_or(["yaml", "yml", "json"].map(String::from).into()),
            ignores_others: call.flag("ignore_unknown_extensions")?.unwrap_or(false),
        })
    }

    /// A folder's own files come before those of the folders in it.
    fn files(&self, folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
        let (folders, own): (Vec<_>, Vec<_>) =
            files::list(folder)?.into_iter().partition(|path| files::is_dir(path));
        let mut found = Vec::new();
        for path in own {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if self.matching.as_ref().is_some_and(|pattern| !pattern.is_match(&name))
                || self.ignored.iter().any(|pattern| pattern.is_match(&name))
            {
                continue;
            }
            let extension = path.extension().unwrap_or_default();
            if self.extensions.iter().any(|known| extension == known.as_str()) {
                found.push(path);
            } else if !self.ignores_others {
                let refusal =
                    Diagnostic::error(format!("{} has an unknown extension", path.display()));
                return Err(refusal.with_hint("set `ignore_unknown_extensions`").into());
            }
        }
        for inner in folders.iter().filter(|_| depth < self.depth) {
            found.extend(self.files(inner, depth + 1)?);
        }
        Ok(found)
    }
}
