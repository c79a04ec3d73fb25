//! Jinja's and Ansible's tests: what follows `is`.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;

use super::call::{Builtin, Call, Registry, builtins};
use super::fault::{Fault, Result, fail};
use super::filters::FILTERS;
use super::filters::patterns::matches;
use super::filters::web::split_url;
use super::object::{
    IntoObj, Obj, View, as_dict, as_str, contains, equal, identity, is_undefined, items, known,
    operate, truth, view,
};
use super::version;
use crate::{files, vault};

pub static TESTS: LazyLock<Registry> =
    LazyLock::new(|| Registry::new("test", &[TYPES, VALUES, RESULTS, PATHS]));

static TYPES: &[Builtin] = builtins! {
    "defined" ("?") => is_defined,
    "undefined" ("?") => |c| Ok(!is_defined(c)?),
    "none" ("") => |c| Ok(c.input.is_none()),
    "boolean" ("") => |c| Ok(matches!(view(c.input)?, View::Bool(_))),
    "true" ("") => |c| Ok(matches!(view(c.input)?, View::Bool(true))),
    "false" ("") => |c| Ok(matches!(view(c.input)?, View::Bool(false))),
    "integer" ("") => |c| Ok(matches!(view(c.input)?, View::Int(_) | View::Big(_))),
    "float" ("") => |c| Ok(matches!(view(c.input)?, View::Float(_))),
    "number" ("") => |c| Ok(view(c.input)?.float().is_some()),
    "nan" | "isnan" ("") => |c| Ok(view(c.input)?.float().is_some_and(f64::is_nan)),
    "string" ("") => |c| Ok(matches!(view(c.input)?, View::Str(_))),
    "mapping" ("") => |c| Ok(matches!(view(c.input)?, View::Dict(_))),
    "sequence" | "iterable" ("") => |c| {
        Ok(matches!(view(c.input)?, View::Str(_) | View::List(_) | View::Dict(_)))
    },
    "callable" ("") => |c| Ok(matches!(view(c.input)?, View::Other)),
    "escaped" ("") => |_| Ok(false),
    "filter" ("") => |c| Ok(FILTERS.get(c.str()?).is_some()),
    "test" ("") => |c| Ok(TESTS.get(c.str()?).is_some()),
};

static VALUES: &[Builtin] = builtins! {
    "eq" | "equalto" | "==" ("other") => |c| against(c, "=="),
    "ne" | "!=" ("other") => |c| against(c, "!="),
    "lt" | "lessthan" | "<" ("other") => |c| against(c, "<"),
    "le" | "<=" ("other") => |c| against(c, "<="),
    "gt" | "greaterthan" | ">" ("other") => |c| against(c, ">"),
    "ge" | ">=" ("other") => |c| against(c, ">="),
    "in" ("seq") => |c| contains(c.need("seq")?, c.input),
    "contains" ("value") => |c| contains(c.input, c.need("value")?),
    "sameas" ("other") => |c| {
        let (value, other) = (c.input, c.need("other")?);
        let kind = |value| view(value).map(|view| std::mem::discriminant(&view));
        Ok(kind(value)? == kind(other)? && equal(value, other)?)
    },
    "even" ("") => |c| divides(&2.into(), c.input),
    "odd" ("") => |c| equal(&operate(c.input, "%", &2.into())?, &1.into()),
    "divisibleby" ("num") => |c| divides(c.need("num")?, c.input),
    "lower" ("") => |c| Ok(is_only(&c.text()?, char::is_lowercase, char::is_uppercase)),
    "upper" ("") => |c| Ok(is_only(&c.text()?, char::is_uppercase, char::is_lowercase)),
    "truthy" ("convert_bool") => is_truthy,
    "falsy" ("convert_bool") => |c| Ok(!is_truthy(c)?),
    "any" ("") => |c| c.items()?.iter().map(truth).process_results(|mut all| all.any(|it| it)),
    "all" ("") => |c| c.items()?.iter().map(truth).process_results(|mut all| all.all(|it| it)),
    "subset" | "issubset" ("b") => |c| is_subset(c.input, c.need("b")?),
    "superset" | "issuperset" ("b") => |c| is_subset(c.need("b")?, c.input),
    "match" ("pattern ignorecase multiline") => |c| has_match(c, "match"),
    "search" ("pattern ignorecase multiline") => |c| has_match(c, "search"),
    "regex" ("pattern ignorecase multiline match_type") => |c| {
        has_match(c, &c.text_or("match_type", "search")?)
    },
    "version" | "version_compare" ("version operator strict version_type") => version::test,
    "uri" ("schemes") => |c| has_url_part(c, "scheme"),
    "url" ("schemes") => |c| Ok(has_url_part(c, "scheme")? && has_url_part(c, "netloc")?),
    "urn" ("") => |c| Ok(c.text()?.to_lowercase().starts_with("urn:")),
};

static RESULTS: &[Builtin] = builtins! {
    "failed" | "failure" ("") => |c| result_says(c.input, "failed"),
    "succeeded" | "success" | "successful" ("") => |c| Ok(!result_says(c.input, "failed")?),
    "skipped" | "skip" ("") => |c| result_says(c.input, "skipped"),
    "unreachable" ("") => |c| result_says(c.input, "unreachable"),
    "reachable" ("") => |c| Ok(!result_says(c.input, "unreachable")?),
    "timedout" ("") => |c| result_says(c.input, "timedout"),
    "started" ("") => |c| as_dict(c.input)?.field("started").as_ref().map_or(Ok(true), truth),
    "finished" ("") => |c| as_dict(c.input)?.field("finished").as_ref().map_or(Ok(true), truth),
    "changed" | "change" ("") => |c| match as_dict(c.input)?.field("results") {
        Some(results) if !as_dict(c.input)?.has(&"changed".into()) => {
            let results = items(&results)?;
            let changed = results.iter().map(|result| result_says(result, "changed"));
            changed.process_results(|mut all| all.any(|it| it))
        }
        _ => result_says(c.input, "changed"),
    },
};

/// About the laptop's files.
static PATHS: &[Builtin] = builtins! {
    "abs" | "is_abs" ("") => |c| Ok(c.str()?.starts_with('/')),
    "file" | "is_file" ("") => |c| Ok(files::is_file(path(c)?)),
    "directory" | "is_dir" ("") => |c| Ok(files::is_dir(path(c)?)),
    "exists" ("") => |c| path(c).map(|it| it.exists() || files::is_file(it) || files::is_dir(it)),
    "link" | "is_link" ("") => |c| Ok(path(c)?.is_symlink()),
    "link_exists" ("") => |c| Ok(path(c)?.symlink_metadata().is_ok()),
    "same_file" | "is_same_file" ("other") => |c| {
        let (one, other) = (file_id(path(c)?), file_id(as_str(c.need("other")?)?.as_ref()));
        Ok(one.is_some() && one == other)
    },
    "mount" | "is_mount" ("") => |c| {
        let both = file_id(path(c)?).zip(file_id(&path(c)?.join("..")));
        Ok(both.is_some_and(|(folder, parent)| folder.0 != parent.0 || folder == parent))
    },
    "vaulted_file" ("") => |c| Ok(vault::is_encrypted(&files::read(path(c)?)?)),
};

fn is_defined(call: &Call) -> Result<bool> {
    Ok(!is_undefined(call.input) && view(call.input).map(|_| true)?)
}

fn against(call: &Call, operator: &str) -> Result<Obj> {
    operate(call.input, operator, call.need("other")?)
}

fn divides(divisor: &Obj, number: &Obj) -> Result<bool> {
    equal(&operate(number, "%", divisor)?, &0.into())
}

fn is_only(text: &str, case: fn(char) -> bool, other_case: fn(char) -> bool) -> bool {
    text.contains(case) && !text.contains(other_case)
}

fn is_truthy(call: &Call) -> Result<bool> {
    let flag = if call.flag("convert_bool")? { known(call.input)?.to_flag() } else { None };
    flag.map_or_else(|| truth(call.input), Ok)
}

fn is_subset(part: &Obj, whole: &Obj) -> Result<bool> {
    let set = |of| items(of)?.iter().map(identity).collect::<Result<HashSet<_>>>();
    Ok(set(part)?.is_subset(&set(whole)?))
}

fn has_match(call: &Call, how: &str) -> Result<bool> {
    matches(call, &call.text_or("pattern", "")?, &call.text()?, how)
}

fn has_url_part(call: &Call, part: &str) -> Result<bool> {
    let parts = split_url(&call.text()?);
    let is_listed = |schemes| contains(schemes, &parts["scheme"].clone().obj());
    Ok(parts[part].is_truthy() && call.given("schemes").map_or(Ok(true), is_listed)?)
}

fn result_says(result: &Obj, what: &str) -> Result<bool> {
    match view(result)? {
        View::Dict(result) => result.field(what).as_ref().map_or(Ok(false), truth),
        other => fail!("expected a task's result, found {}", other.describe()),
    }
}

/// The input, unless what is at that path is up to an earlier task, which a plan has not run.
fn path<'a>(call: &Call<'a>) -> Result<&'a Path> {
    let (path, run) = (Path::new(call.str()?), &call.context.run);
    run.never_reuse();
    if run.templar.awaits_first_of([path.into()]) { Err(Fault::Unknown) } else { Ok(path) }
}

/// Its device and inode.
fn file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
