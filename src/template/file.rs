//! Template files: the variables that only they have, and how they find each other.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::{Captures, Regex};

use super::compile::Form;
use super::context::Context;
use super::fault::{Fault, Result};
use super::library::TemplateFile;
use super::object::time::{Time, strftime};
use super::object::{Entries, IntoObj, Obj, known};
use super::options::{FileOptions, Syntax};
use super::reuse::Trace;
use super::scope::{Scope, Var, find_file, overlay};
use super::{Rendered, Templar, runtime};
use crate::diagnostic::Source;
use crate::files;
use crate::sync::lock;
use crate::value::Value;

pub struct FileVars {
    path: PathBuf,
    /// What the `template` lookup sets, such as its `template_vars`.
    given: Entries,
}

impl FileVars {
    pub fn get(&self, name: &str, context: &Arc<Context>) -> Option<Obj> {
        if let Some(value) = self.given.get(name) {
            return Some(value.clone());
        }
        let path = &self.path;
        Some(match name {
            "ansible_managed" if context.var(name).is_none() => managed(path, context).obj(),
            "template_fullpath" => std::path::absolute(path).ok()?.to_string_lossy().obj(),
            "template_host" => rustix::system::uname().nodename().to_string_lossy().obj(),
            "template_uid" => owner(path)?.obj(),
            "template_mtime" => Time::local(modified(path)?).obj(),
            "template_run_date" => {
                context.run.never_reuse();
                Time::local(Timestamp::now()).obj()
            }
            _ => return None,
        })
    }
}

/// ansible.cfg's `ansible_managed` is a Python format, then a format for the file's date, and then
/// a template.
fn managed(path: &Path, context: &Arc<Context>) -> Result<Obj> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{|\}\}|\{(host|uid|file)\}").expect("a valid pattern"));
    let configured = context.run.templar.shared.options.ansible_managed.as_deref();
    let format =
        FIELD.replace_all(configured.unwrap_or("Ansible managed"), |field: &Captures| match &field
            [0]
        {
            "{{" => "{",
            "}}" => "}",
            "{host}" => "{{ template_host }}",
            "{uid}" => "{{ template_uid }}",
            _ => "{{ template_path }}",
        });
    let date = modified(path).unwrap_or(Timestamp::UNIX_EPOCH);
    let text = strftime(&format, &date.to_zoned_datetime(TimeZone::system()))?;
    context.render(&text, Form::Inline, &Source::new("<ansible_managed>", &*text).whole())
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// The name of the file's owner, or else their number.
fn owner(path: &Path) -> Option<String> {
    let uid = std::os::unix::fs::MetadataExt::uid(&path.metadata().ok()?).to_string();
    let id = std::process::Command::new("id").args(["-un", &uid]).output().ok();
    let name = id.filter(|id| id.status.success()).map(|id| id.stdout);
    Some(name.map_or(uid, |name| String::from_utf8_lossy(&name).trim().into()))
}

/// For the template module.
pub fn render(
    templar: &Templar,
    path: &Path,
    options: &FileOptions,
    scope: &Arc<dyn Scope>,
) -> Result<Rendered> {
    let file = templar.file(path, &options.syntax)?;
    let src = options.src.clone().unwrap_or_else(|| path.to_string_lossy().into());
    let ends = [("template_path", src.into()), ("template_destpath", options.dest.clone().into())];
    let scope = overlay(scope, ends.map(|(name, value)| (name.into(), Var::Value(value))));
    if let Some(rendered) = file.renderings.find(&*scope) {
        return Ok(rendered);
    }
    Context::enter(templar, &scope, |context| {
        *lock(&context.run.trace) = Some(Trace::default());
        let value = evaluate(context, &file, &options.syntax, Entries::new());
        let text = match value.and_then(|value| known(&value)) {
            Ok(Value::Str(text)) => Some(text),
            Ok(Value::Null | Value::Omit) => Some("".into()),
            Ok(other) => Some(other.to_string().into()),
            Err(Fault::Unknown) => None,
            Err(fault) => return Err(fault.at(|| file.place.source().at_line(1))),
        };
        let rendered = Rendered { text, secret: context.run.read_secret.load(Relaxed) };
        if let Some(trace) = lock(&context.run.trace).take() {
            file.renderings.keep(trace, &*scope, rendered.clone());
        }
        Ok(rendered)
    })
}

pub fn evaluate(
    context: &Context,
    file: &TemplateFile,
    syntax: &Syntax,
    given: Entries,
) -> Result<Obj> {
    let source = file.place.source();
    context.run.note_secret(source.is_secret());
    let (text, newline) = (source.text().trim_start_matches('\u{feff}'), syntax.newline()?);
    if newline == "\n" && !syntax.is_used_in(text) {
        return Ok(text.obj());
    }
    let context = context.in_file(FileVars { path: source.path().into(), given });
    runtime::render(&context, &file.template, &file.place, newline)
}

/// The template that `include`, `import`, `extends` or the `template` lookup means by `name`.
pub fn find(context: &Context, name: &str, syntax: &Syntax) -> Result<Option<Arc<TemplateFile>>> {
    let mut search_path = context.scope.search_path();
    search_path.extend(context.file.as_ref().and_then(|file| Some(file.path.parent()?.into())));
    if context.run.templar.awaits_file(&search_path, "templates", name) {
        context.run.never_reuse();
        return Err(Fault::Unknown);
    }
    let Some(path) = find_file(&search_path, "templates", name).filter(|it| files::is_file(it))
    else {
        // A later task may create it.
        context.run.never_reuse();
        return Ok(None);
    };
    let file = context.run.templar.file(&path, syntax)?;
    context.run.note_secret(file.place.source().is_secret());
    context.run.record(|trace| trace.add_template(&file, &*context.scope));
    Ok(Some(file))
}
