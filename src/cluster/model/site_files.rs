//! `slurm_files`: the site's own files for /etc/slurm.

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Place};
use crate::slurm::site_files::{FOLDER, name_problem};
use crate::variables::form::{fields, text};
use crate::variables::{Entry, Form, Shape, Variables, variables};

#[derive(Clone, Debug)]
pub struct SiteFile {
    /// Within /etc/slurm.
    pub name: String,
    pub origin: Origin,
    pub place: Option<Place>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// On the laptop. A name that ends in `.j2` is a template's.
    Path(String),
    Text(String),
}

#[derive(Default)]
pub(super) struct SiteFiles {
    pub managed: Vec<SiteFile>,
    pub released: Vec<String>,
}

variables! {
    struct Written {
        /// A file on the laptop
        src: Option<String> => text(),
        /// The text itself
        content: Option<String> => text(),
    }
}

pub(super) fn form() -> Form<SiteFiles> {
    Form::new(Shape::Text.or(fields::<Written>().shape).named(), |variable| {
        let (released, managed): (Vec<_>, Vec<_>) =
            variable.entries()?.into_iter().partition(|entry| entry.value.is_null());
        let files: Vec<_> = managed.iter().map(read).try_collect()?;
        let clashes = |(index, file): &(usize, &SiteFile)| {
            let is_within = |a: &SiteFile, b: &SiteFile| {
                format!("{}/", a.name).starts_with(&format!("{}/", b.name))
            };
            files[..*index].iter().any(|it| is_within(it, file) || is_within(file, it))
        };
        if let Some((_, file)) = files.iter().enumerate().find(clashes) {
            let found = Diagnostic::error(format!("another entry has the path of `{}`", file.name));
            return Err(found.at(file.place.as_ref()));
        }
        Ok(SiteFiles { managed: files, released: released.iter().map(name).try_collect()? })
    })
}

fn name(entry: &Entry) -> Result<String, Diagnostic> {
    let name = entry.key.strip_prefix(FOLDER).unwrap_or(&entry.key);
    match name_problem(name) {
        Some(problem) => Err(entry.error(format!("`{}` {problem}", entry.key))),
        None => Ok(name.into()),
    }
}

fn read(entry: &Entry) -> Result<SiteFile, Diagnostic> {
    let name = name(entry)?;
    let origin = match entry.value.text() {
        Ok(text) if text.contains('\n') => {
            let found = entry.value.error("must be a file's path");
            return Err(found.with_hint("put the text itself under the key `content`"));
        }
        Ok(path) => Origin::Path(path),
        Err(_) => match Written::of(&entry.value)? {
            Written { src: Some(path), content: None } => Origin::Path(path),
            Written { src: None, content: Some(text) } => Origin::Text(text + "\n"),
            _ => return Err(entry.value.error("must have either `src` or `content`")),
        },
    };
    Ok(SiteFile { name, origin, place: entry.key_place.clone() })
}
