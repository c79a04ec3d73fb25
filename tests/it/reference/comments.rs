//! Reads the doc comments of modules and their parameters, from sources that rustfmt has laid out.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use slurmforge::modules::Spec;

use crate::support::repository;

pub struct Sources(Vec<(PathBuf, String)>);

/// A parameter, and its comment.
type Note = (String, String);

impl Sources {
    pub fn read() -> Self {
        let paths = glob::glob(repository("src/modules/**/*.rs").to_str().unwrap()).unwrap();
        let with_text = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
        Self(paths.map(Result::unwrap).map(with_text).collect())
    }

    /// What the module does, and the notes on its parameters.
    pub fn of_module(&self, spec: &Spec) -> (String, Vec<Note>) {
        let quoted = format!("\"{}\"", spec.qualified_names[0]);
        let (path, name) = (self.0.iter())
            .find_map(|(path, text)| {
                let mut blocks = text.split("impl Module for ").skip(1);
                let block =
                    blocks.find(|it| it.split("SUMMARY").next().unwrap().contains(&quoted))?;
                Some((path, block.split_once(' ')?.0))
            })
            .unwrap_or_else(|| panic!("no source has {quoted}"));
        let (comment, mut notes) = self.of_struct(name, path);
        notes = notes.into_iter().unique_by(|(name, _)| name.clone()).collect();
        let parameters = spec.parameters();
        notes.retain(|(name, _)| parameters.contains(&name.as_str()));
        // A comment either words the summary more fully, or goes on from it.
        let restates = comment.split([' ', ',']).next() == spec.summary.split([' ', ',']).next();
        let about = if restates { comment } else { format!("{} {comment}", spec.summary) };
        (about.trim_end().into(), notes)
    }

    /// Of several structs with this name, it takes the one nearest to the file that uses it.
    fn of_struct(&self, name: &str, user: &Path) -> (String, Vec<Note>) {
        let opening = format!("struct {name} {{");
        let found =
            self.0.iter().filter_map(|(path, text)| Some((path, text.split_once(&opening)?)));
        let nearness = |path: &Path| path.iter().zip(user).take_while(|(a, b)| a == b).count();
        let Some((path, (before, after))) = found.max_by_key(|(path, _)| nearness(path)) else {
            return Default::default();
        };
        let (mut notes, mut above) = (Vec::new(), Vec::new());
        for line in after.split('\n').take_while(|line| !line.starts_with('}')).map(str::trim) {
            let field = line.strip_suffix(',').and_then(|line| line.split_once(": "));
            let Some((field, kind)) = field.filter(|_| !line.starts_with("//")) else {
                above.push(line);
                continue;
            };
            let mut attributes = above.iter().filter(|line| !line.starts_with("//"));
            let renamed =
                attributes.find_map(|it| it.split_once("rename = \"")?.1.split('"').next());
            let name = renamed.unwrap_or_else(|| field.rsplit([' ', '#']).next().unwrap());
            let note = comment(above.iter().copied());
            if name.starts_with("..") {
                notes.extend(self.of_struct(kind, path).1);
            } else if !note.is_empty() && !above.contains(&"#[serde(skip)]") {
                notes.push((name.into(), note));
            }
            above.clear();
        }
        (comment(before.rsplit("\n\n").next().unwrap().lines()), notes)
    }
}

fn comment<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.filter_map(|line| line.strip_prefix("/// ")).join(" ")
}
