//! Lookups that read the laptop's files and environment, or run its commands.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;

use super::{each_term, flag_option};
use crate::diagnostic::Diagnostic;
use crate::files;
use crate::secret::conceal;
use crate::template::binary::text_of;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::file;
use crate::template::filters::flatten;
use crate::template::filters::paths::{GLOB, absolute, shown, split};
use crate::template::limits::{MAX_TEXT_BYTES, check_text};
use crate::template::object::{
    Dict, Entries, IntoObj, Obj, View, is_undefined, known, one_or_many, text, view,
};
use crate::template::options::Syntax;
use crate::template::scope::{find_file, places};

const NO_EFFECTS: &str = "this has effects, so it waits for its task";

pub static LOOKUPS: &[Builtin] = builtins! {
    "env" ("* default") => |c| each_term(c, |name| {
        let value = std::env::var(name.split_whitespace().next().unwrap_or("="));
        Ok([value.map_or_else(|_| c.get("default").map_or("".obj(), Obj::clone), Obj::from)])
    }),
    "file" ("* lstrip rstrip") => |c| each_term(c, |name| {
        let content = read(c, name)?;
        let content = if flag_option(c, "lstrip", false)? { content.trim_start() } else { &content };
        Ok([if flag_option(c, "rstrip", true)? { content.trim_end() } else { content }.obj()])
    }),
    "unvault" ("*") => |c| each_term(c, |name| Ok([read(c, name)?])),
    "template" ("* **") => |c| each_term(c, |name| Ok([template(c, name)?])),
    "fileglob" ("*") => |c| each_term(c, |pattern| glob(c, pattern)),
    "first_found" ("* files paths skip") => first_found,
    "pipe" ("*") => |c| each_term(c, |command| Ok([shell(c, command)?.trim_end().obj()])),
    "lines" ("*") => |c| each_term(c, |command| {
        Ok(shell(c, command)?.lines().map(Obj::from).collect_vec())
    }),
};

/// Refuses to go on while looking ahead.
pub fn require_effects(call: &Call) -> Result<()> {
    if !call.context.run.templar.has_effects {
        fail!("{NO_EFFECTS}");
    }
    Ok(())
}

/// Such a refusal is not the lookup's own error, so `errors='ignore'` does not hide it.
pub fn is_refusal(failure: &Diagnostic) -> bool {
    failure.message.ends_with(NO_EFFECTS)
}

/// The text of a file on the search path, decrypted if need be.
pub fn read(call: &Call, name: &str) -> Result<String> {
    let run = &call.context.run;
    run.never_reuse();
    let search_path = call.context.scope.search_path();
    if run.templar.awaits_file(&search_path, "files", name) {
        return Err(Fault::Unknown);
    }
    let Some(path) = find_file(&search_path, "files", name) else {
        fail!("cannot find the file `{name}`");
    };
    let file = run.templar.shared.vault.read(&path)?;
    let text = text_of(&file.bytes);
    if file.was_encrypted {
        run.note_secret(true);
        conceal(&text);
    }
    Ok(text)
}

fn template(call: &Call, name: &str) -> Result<Obj> {
    let mut syntax = Syntax::default();
    let mut given = Entries::from([("template_path".into(), name.obj())]);
    for (option, value) in &call.arguments.named {
        match option.as_str() {
            "template_vars" => given.extend(Dict::entries_of(value)?),
            "convert_data" | "jinja2_native" => {}
            _ => syntax.set(option, &text(value)?)?,
        }
    }
    match file::find(call.context, name, &syntax)? {
        Some(found) => file::evaluate(call.context, &found, &syntax, given),
        None => fail!("cannot find the template `{name}`"),
    }
}

/// Only the name is a pattern. The first folder that has a match gives them all.
fn glob(call: &Call, pattern: &str) -> Result<Vec<String>> {
    call.context.run.never_reuse();
    let (folder, name) = split(pattern, &['/']);
    let name = glob::Pattern::new(name).map_err(Fault::new)?;
    let search_path = call.context.scope.search_path();
    let pending = call.context.run.templar.pending_files();
    let searched = places(&search_path, "files", folder);
    let is_match = |path: &Path| name.matches_path_with(path, GLOB) && path.iter().count() == 1;
    if searched.iter().any(|folder| pending.writes_at(folder, is_match)) {
        return Err(Fault::Unknown);
    }
    let folders = match folder {
        "" => search_path.iter().flat_map(|it| [it.join("files"), it.clone()]).collect(),
        _ => Vec::from_iter(find_file(&search_path, "files", folder)),
    };
    for folder in folders.iter().filter(|folder| files::is_dir(folder)) {
        let mut paths = files::list(&absolute(folder)?)?;
        paths.retain(|path| {
            files::is_file(path) && name.matches_with(split(&shown(path), &['/']).1, GLOB)
        });
        if !paths.is_empty() {
            return Ok(paths.iter().map(|path| shown(path)).collect());
        }
    }
    if pending.is_open() { Err(Fault::Unknown) } else { Ok(Vec::new()) }
}

fn first_found(call: &Call) -> Result<Vec<String>> {
    call.context.run.never_reuse();
    let mut skip = flag_option(call, "skip", false)?;
    let mut candidates = Vec::new();
    let mut terms = Vec::new();
    for term in call.rest().iter().filter(|term| !is_undefined(term)) {
        terms.extend(one_or_many(term)?);
    }
    if call.rest().is_empty() {
        candidates = combine(call.given("files"), call.given("paths"))?;
    }
    for term in terms.iter().filter(|term| !is_undefined(term)) {
        let View::Dict(options) = view(term)? else {
            candidates.extend(combine(Some(term), call.given("paths"))?);
            continue;
        };
        candidates
            .extend(combine(options.field("files").as_ref(), options.field("paths").as_ref())?);
        if let Some(flag) = options.field("skip") {
            skip = known(&flag)?.to_flag().unwrap_or(false);
        }
    }

    let folder = match call.context.scope.action().unwrap_or_default() {
        action if action.contains("template") || call.context.file.is_some() => "templates",
        action if action.contains("var") => "vars",
        _ => "files",
    };
    // Only a loop prefers that folder. A plain lookup comes to it last.
    let folders = if call.input.is_true() { vec![folder] } else { vec!["", folder] };
    let search_path = call.context.scope.search_path();
    let mut tries = folders.into_iter().cartesian_product(&candidates);
    let searched =
        tries.clone().flat_map(|(folder, name)| places(&search_path, folder, &shown(name)));
    if call.context.run.templar.awaits_first_of(searched) {
        return Err(Fault::Unknown);
    }
    match tries.find_map(|(folder, name)| find_file(&search_path, folder, &shown(name))) {
        Some(path) => Ok(vec![shown(&absolute(path)?)]),
        None if skip => Ok(Vec::new()),
        None => {
            fail!("none of these exists: {}", candidates.iter().map(|it| it.display()).join(", "))
        }
    }
}

/// Each of `files` in each of `paths`. Names with an undefined variable in them are passed over.
fn combine(files: Option<&Obj>, paths: Option<&Obj>) -> Result<Vec<PathBuf>> {
    let names = |given: Option<&Obj>, separators: &[char]| -> Result<Vec<String>> {
        let mut names = given.filter(|it| !is_undefined(it)).map_or(Ok(Vec::new()), one_or_many)?;
        names.retain(|name| !is_undefined(name));
        let parts =
            |name: &Obj| Ok(text(name)?.split(separators).map(|it| it.trim().into()).collect_vec());
        flatten(names, usize::MAX, true)?.iter().map(parts).flatten_ok().collect()
    };
    let (files, mut paths) = (names(files, &[',', ';'])?, names(paths, &[',', ';', ':'])?);
    if paths.is_empty() {
        paths.push(String::new());
    }
    let files = files.iter().filter(|name| !name.is_empty());
    Ok(paths
        .iter()
        .cartesian_product(files)
        .map(|(path, name)| Path::new(path).join(name))
        .collect())
}

/// Runs in the playbook's folder. The command is not quoted in errors: it may hold a secret.
fn shell(call: &Call, command: &str) -> Result<String> {
    require_effects(call)?;
    call.context.run.never_reuse();
    let mut shell = Command::new("/bin/sh");
    if let Some(folder) = call.context.scope.search_path().last().filter(|it| it.is_dir()) {
        shell.current_dir(folder);
    }
    let mut errors = tempfile::tempfile().map_err(Fault::new)?;
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child =
        errors.try_clone().and_then(|it| shell.stderr(it).spawn()).map_err(Fault::new)?;
    let output =
        child.stdout.take().map_or(Ok(String::new()), |it| read_up_to(it, MAX_TEXT_BYTES + 1));
    let status = child.wait().map_err(Fault::new)?;
    let output = output?;
    check_text(output.len())?;
    if !status.success() {
        errors.rewind().map_err(Fault::new)?;
        fail!(
            "{}",
            format!("the command failed ({status}) {}", read_up_to(errors, 4096)?).trim_end()
        );
    }
    Ok(output)
}

fn read_up_to(from: impl Read, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(limit as u64).read_to_end(&mut bytes).map_err(Fault::new)?;
    Ok(text_of(&bytes))
}
