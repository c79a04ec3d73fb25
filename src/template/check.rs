//! What can be found wrong with a template without running it.

use std::collections::HashSet;
use std::path::Path;

use super::compile::{Compiled, Form};
use super::condition::{embedded_template, not_a_condition};
use super::{Syntax, Templar, find_file, is_template};
use crate::diagnostic::{Diagnostics, Place};
use crate::files;
use crate::value::{Data, Node};

impl Templar {
    /// Syntax errors and unknown filters, tests and lookups, anywhere in `node`.
    pub fn check(&self, node: &Node) -> Diagnostics {
        match node.data() {
            Data::Text(text) if is_template(text) => {
                problems(&self.library().text(text, Form::Inline).compiled, node.place())
            }
            Data::List(items) => items.iter().flat_map(|item| self.check(item)).collect(),
            Data::Map(entries) => entries.values().flat_map(|it| self.check(&it.value)).collect(),
            _ => Diagnostics::default(),
        }
    }

    pub fn check_condition(&self, node: &Node) -> Diagnostics {
        match node.data() {
            Data::Text(text) if embedded_template(text).is_some() => self.check(node),
            Data::Text(text) if !text.trim().is_empty() => {
                problems(&self.library().text(text.trim(), Form::Expression).compiled, node.place())
            }
            Data::List(items) => items.iter().flat_map(|item| self.check_condition(item)).collect(),
            Data::Map(_) | Data::Sealed(_) => [not_a_condition(node)].into_iter().collect(),
            _ => Diagnostics::default(),
        }
    }

    /// Also checks what the file includes from its own folder, or from the `templates` folder that
    /// it is in.
    pub fn check_file(&self, path: &Path, syntax: &Syntax) -> Diagnostics {
        let templates = path.ancestors().find(|folder| folder.ends_with("templates"));
        let folders = templates.and_then(Path::parent).into_iter().chain(path.parent());
        let folders: Vec<_> = folders.map(Path::to_owned).collect();
        let mut found = Diagnostics::default();
        let mut seen = HashSet::new();
        let mut pending = vec![(path.to_owned(), syntax.clone())];
        while let Some((path, syntax)) = pending.pop() {
            let file = self.file(&path, &syntax).map_err(|fault| fault.into_diagnostic());
            let Some(file) = found.keep(file) else { continue };
            let compiled = &file.template.compiled;
            found.extend(problems(compiled, &file.place));
            let names = compiled.includes.iter().filter(|&name| seen.insert(name.clone()));
            let paths = names.filter_map(|name| find_file(&folders, "templates", name));
            let paths = paths.filter(|path| files::is_file(path));
            pending.extend(paths.map(|path| (path, compiled.syntax.clone())));
        }
        found
    }
}

fn problems(compiled: &Compiled, place: &Place) -> Diagnostics {
    let problems = compiled.code.as_ref().err().into_iter().chain(&compiled.unsupported);
    problems.map(|problem| compiled.locate(problem, place).into_diagnostic()).collect()
}
