//! A run's compiled templates: each text and each file is compiled once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use minijinja::Environment;

use super::compile::{Compiled, Form};
use super::fault::{Fault, Result, innermost};
use super::options::Syntax;
use super::reuse::Renderings;
use super::runtime;
use crate::diagnostic::Place;
use crate::files;
use crate::sync::lock;
use crate::vault::Vault;

pub struct Template {
    /// What minijinja knows it by: its index in [`Library::all`].
    pub name: String,
    pub compiled: Compiled,
    /// The whole file, if it is one. The same text may be written at many places in YAML.
    file: Option<Place>,
}

pub struct TemplateFile {
    pub template: Arc<Template>,
    pub place: Place,
    /// As it is on disk, to notice when a task has changed it.
    bytes: Vec<u8>,
    pub renderings: Renderings,
}

impl TemplateFile {
    pub fn is_current(&self) -> bool {
        files::read(self.place.path()).is_ok_and(|bytes| bytes == self.bytes)
    }
}

/// The texts of one form.
type Texts = HashMap<Arc<str>, Arc<Template>>;

pub struct Library {
    pub environment: Environment<'static>,
    all: Arc<Mutex<Vec<Arc<Template>>>>,
    texts: Mutex<HashMap<Form, Texts>>,
    files: Mutex<HashMap<(PathBuf, Syntax), Arc<TemplateFile>>>,
}

impl Library {
    pub fn new() -> Self {
        let all = Arc::<Mutex<Vec<Arc<Template>>>>::default();
        let loadable = Arc::clone(&all);
        let mut environment = runtime::environment();
        environment.set_loader(move |name| {
            Ok(by_name(&loadable, name).and_then(|template| template.compiled.code.clone().ok()))
        });
        Self { environment, all, texts: Mutex::default(), files: Mutex::default() }
    }

    pub fn text(&self, text: &str, form: Form) -> Arc<Template> {
        let mut texts = lock(&self.texts);
        let texts = texts.entry(form).or_default();
        if let Some(template) = texts.get(text) {
            return Arc::clone(template);
        }
        let template = self.add(Compiled::new(text.into(), form, &Syntax::default()), None);
        texts.insert(Arc::clone(&template.compiled.text), Arc::clone(&template));
        template
    }

    pub fn file(&self, path: &Path, syntax: &Syntax, vault: &Vault) -> Result<Arc<TemplateFile>> {
        let key = (path.to_owned(), syntax.clone());
        let known = lock(&self.files).get(&key).cloned();
        if let Some(file) = known.filter(|file| file.is_current()) {
            return Ok(file);
        }
        let bytes = files::read(path)?;
        let source = vault.read_source(path)?;
        let compiled = Compiled::new(source.text().into(), Form::File, syntax);
        let (place, renderings) = (source.whole(), Renderings::default());
        let template = self.add(compiled, Some(place.clone()));
        let file = Arc::new(TemplateFile { template, place, bytes, renderings });
        lock(&self.files).insert(key, Arc::clone(&file));
        Ok(file)
    }

    fn add(&self, compiled: Compiled, file: Option<Place>) -> Arc<Template> {
        let mut all = lock(&self.all);
        let template = Arc::new(Template { name: all.len().to_string(), compiled, file });
        all.push(Arc::clone(&template));
        template
    }

    /// Moves an error from the rewritten code to the admin's text. `outermost` is where the
    /// template that was asked for is written.
    pub fn locate(&self, error: minijinja::Error, outermost: &Place) -> Fault {
        let cause = innermost(&error);
        let template = cause.name().and_then(|name| by_name(&self.all, name));
        let found = template.zip(cause.range());
        Fault::from(error).at(|| match found {
            Some((template, range)) => {
                let whole = template.file.as_ref().unwrap_or(outermost);
                template.compiled.place(template.compiled.origin(range.start), whole)
            }
            None => outermost.clone(),
        })
    }
}

fn by_name(all: &Mutex<Vec<Arc<Template>>>, name: &str) -> Option<Arc<Template>> {
    lock(all).get(name.parse::<usize>().ok()?).cloned()
}
