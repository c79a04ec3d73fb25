//! Jinja, as Ansible configures it. `docs/templates.md` lists what is supported.
//!
//! `compile` rewrites a template so that minijinja runs it with Python's meaning, `runtime` and
//! `object` supply that meaning, and `context` evaluates variables as they are read.

mod binary;
mod call;
mod check;
mod compile;
mod condition;
mod context;
mod fault;
mod file;
mod filters;
mod functions;
mod library;
mod limits;
mod lookups;
mod methods;
mod object;
mod options;
mod output;
mod predicates;
mod reuse;
mod runtime;
mod scope;
#[cfg(test)]
mod tests;
mod version;
pub mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use crate::diagnostic::{Diagnostics, Place};
use crate::pending::PendingFiles;
use crate::value::{Data, Key, Map, Node, Value};
use crate::vault::Vault;
pub use binary::{bytes_of, text_of};
use compile::Form;
use context::Context;
use fault::Fault;
use library::{Library, TemplateFile};
use object::finish;
pub use options::{FileOptions, Options, Syntax};
pub use scope::{Scope, Var, empty_scope, find_file, overlay};

/// Evaluates templates. One serves a whole run, and its clones share its caches.
#[derive(Clone)]
pub struct Templar {
    shared: Arc<Shared>,
    has_effects: bool,
}

struct Shared {
    vault: Vault,
    options: Options,
    library: Library,
}

/// A rendered template file.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// `None` if it depends on something unknown.
    pub text: Option<Arc<str>>,
    /// It read a vault value, or came from a vault file.
    pub secret: bool,
}

impl Templar {
    pub fn new(vault: Vault, options: Options) -> Self {
        let shared = Arc::new(Shared { vault, options, library: Library::new() });
        Self { shared, has_effects: true }
    }

    /// For looking ahead: fails where it would run a command or make a password.
    pub fn without_effects(&self) -> Self {
        Self { has_effects: false, ..self.clone() }
    }

    /// Evaluates every template in `node`, and drops `omit` from lists and mappings.
    pub fn evaluate(&self, node: &Node, scope: &Arc<dyn Scope>) -> Result<Value> {
        match node.data() {
            Data::Text(text) if !is_template(text) => Ok(Value::Str(Arc::clone(text))),
            Data::Typed { value, .. } | Data::Literal(value) => Ok(value.clone()),
            _ => self.run(scope, node.place(), |context| evaluate(context, node, None)),
        }
    }

    /// As [`Self::evaluate`], but a number or a boolean gives its spelling, whether it is in `node`
    /// or is the whole of a `"{{ variable }}"` there.
    pub fn evaluate_spelled(&self, node: &Node, scope: &Arc<dyn Scope>) -> Result<Value> {
        self.run(scope, node.place(), |context| {
            // Finds circular variables, which following spellings would not.
            evaluate(context, node, None)?;
            evaluate(context, node, Some(Spelled))
        })
    }

    /// The list that `node` stands for, if it is `"{{ variable }}"` and the admin wrote that list.
    pub fn written_list(&self, node: &Node, scope: &Arc<dyn Scope>) -> Option<Node> {
        let follow = |context: &Arc<Context>| {
            // Finds circular variables, which following names would not.
            evaluate(context, node, None).ok()?;
            std::iter::successors(Some(node.clone()), |it| referred_to(context, it)).last()
        };
        Context::enter(self, scope, follow).filter(|last| last.as_list().is_some())
    }

    /// An expression without braces, such as debug's `var`.
    pub fn expression(&self, source: &str, place: &Place, scope: &Arc<dyn Scope>) -> Result<Value> {
        self.run(scope, place, |context| {
            finish(&context.render(source, Form::Expression, place)?)
        })
    }

    /// A `when`, `until` or `that`: one condition or a list of them. `None` if it is unknown.
    pub fn condition(&self, node: &Node, scope: &Arc<dyn Scope>) -> Result<Option<bool>> {
        let holds = |context: &Arc<Context>| condition::holds(context, node).map(Value::Bool);
        Ok(self.run(scope, node.place(), holds)?.to_flag())
    }

    pub fn render_file(
        &self,
        path: &Path,
        options: &FileOptions,
        scope: &Arc<dyn Scope>,
    ) -> Result<Rendered> {
        file::render(self, path, options, scope).map_err(|fault| self.report(fault, scope))
    }

    /// Whether what [`find_file`] finds is up to an earlier task, which a plan has not run.
    pub fn awaits_file(&self, search_path: &[PathBuf], folder: &str, name: &str) -> bool {
        self.awaits_first_of(scope::places(search_path, folder, name))
    }

    fn awaits_first_of(&self, places: impl IntoIterator<Item = PathBuf>) -> bool {
        let pending = self.pending_files();
        let settles = |path: PathBuf| match pending.touches(&path) {
            true => Some(true),
            false => scope::exists(&path).then_some(false),
        };
        self.shared.options.dry
            && places.into_iter().find_map(settles).unwrap_or_else(|| pending.is_open())
    }

    fn pending_files(&self) -> &PendingFiles {
        &self.shared.options.pending_files
    }

    /// The list that `with_NAME` loops over. The terms are unevaluated because, as in Ansible,
    /// `with_first_found` passes over a name that has an undefined variable in it.
    pub fn lookup_node(&self, name: &str, terms: &Node, scope: &Arc<dyn Scope>) -> Result<Value> {
        self.run(scope, terms.place(), |it| lookups::for_loop(it, name, &it.node(terms)))
    }

    fn run(
        &self,
        scope: &Arc<dyn Scope>,
        place: &Place,
        work: impl FnOnce(&Arc<Context>) -> fault::Result<Value>,
    ) -> Result<Value> {
        match Context::enter(self, scope, work) {
            Ok(value) => Ok(value),
            Err(Fault::Unknown) => Ok(Value::Unknown),
            Err(fault) => Err(self.report(fault.at(|| place.clone()), scope)),
        }
    }

    fn report(&self, fault: Fault, scope: &Arc<dyn Scope>) -> anyhow::Error {
        match fault {
            // Nobody reads the errors of a look ahead.
            Fault::Undefined(diagnostic, Some(name)) if self.has_effects => {
                let known = scope.names();
                let others = known.iter().filter(|&known| *known != name);
                diagnostic.suggesting(&name, others.map(|known| &**known)).into()
            }
            other => other.into_diagnostic().into(),
        }
    }

    fn library(&self) -> &Library {
        &self.shared.library
    }

    fn file(&self, path: &Path, syntax: &Syntax) -> fault::Result<Arc<TemplateFile>> {
        self.library().file(path, syntax, &self.shared.vault)
    }
}

#[derive(Clone, Copy)]
struct Spelled;

/// Goes scalar by scalar, so that an error has the place of one and the unknown spoils only one.
fn evaluate(context: &Arc<Context>, node: &Node, spelled: Option<Spelled>) -> fault::Result<Value> {
    let part = |node| evaluate(context, node, spelled);
    match (node.data(), spelled) {
        (Data::List(items), _) => {
            items.iter().map(part).filter_ok(|item| *item != Value::Omit).collect()
        }
        (Data::Map(entries), _) => {
            let entries = entries.iter().map(|(key, entry)| Ok((key.clone(), part(&entry.value)?)));
            let entries = entries.filter_ok(|(_, value)| *value != Value::Omit);
            Ok(entries.collect::<fault::Result<Map>>()?.into())
        }
        (Data::Typed { spelled: text, .. }, Some(Spelled)) if !node.is_null() => {
            Ok(Value::Str(Arc::clone(text)))
        }
        (Data::Text(_), Some(Spelled)) if let Some(target) = referred_to(context, node) => {
            evaluate(context, &target, spelled)
        }
        _ => finish(&context.node(node)).map_err(|fault| fault.at(|| node.place().clone())),
    }
}

/// What `node` stands for, if it is only `"{{ a.b }}"` and that is something the admin wrote.
fn referred_to(context: &Context, node: &Node) -> Option<Node> {
    let Data::Text(text) = node.data() else { return None };
    let template =
        is_template(text).then(|| context.run.templar.library().text(text, Form::Inline))?;
    let (name, keys) = template.compiled.path.as_ref()?.split_first()?;
    let Var::Node(variable) = context.var(name.as_str()?)? else { return None };
    keys.iter().try_fold(variable, |mut owner, key| {
        while let Some(target) = referred_to(context, &owner) {
            owner = target;
        }
        match (owner.data(), key) {
            (Data::List(items), Key::Int(index)) => {
                items.get(usize::try_from(*index).ok()?).cloned()
            }
            _ => Some(owner.as_map()?.get(key)?.value.clone()),
        }
    })
}

pub fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|start| text.contains(start)) || text.starts_with(options::HEADER)
}

pub fn has_lookup(name: &str) -> bool {
    lookups::LOOKUPS.get(name).is_some()
}

/// Whether the error is about an undefined variable.
pub fn is_undefined(error: &anyhow::Error) -> bool {
    let found = Diagnostics::of(error);
    found.iter().any(|diagnostic| diagnostic.label.as_deref() == Some(fault::UNDEFINED_LABEL))
}
