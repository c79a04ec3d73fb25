//! Filters for paths. They follow Python's `os.path`, which treats a path as text.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::files;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{as_str, one_or_many, pair};
use crate::template::scope::expand_user;

const WINDOWS_SEPARATORS: &[char] = &['\\', '/'];

pub static FILTERS: &[Builtin] = builtins! {
    "basename" ("") => |c| Ok(split(c.str()?, &['/']).1),
    "dirname" ("") => |c| Ok(split(c.str()?, &['/']).0),
    "splitext" ("") => |c| {
        let path = c.str()?;
        let name = split(path, &['/']).1.trim_start_matches('.');
        let (stem, extension) = path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot));
        Ok(pair(stem, extension))
    },
    "normpath" ("") => |c| Ok(normalize(c.str()?)),
    "path_join" ("") => |c| {
        let parts = one_or_many(c.input)?;
        Ok(shown(&parts.iter().map(as_str).collect::<Result<PathBuf>>()?))
    },
    "relpath" ("start") => relative,
    "commonpath" ("") => common,
    "realpath" ("") => |c| {
        c.context.run.never_reuse();
        Ok(normalize(&shown(&files::resolved(&absolute(c.str()?)?))))
    },
    "expanduser" ("") => |c| Ok(shown(&expand_user(c.str()?))),
    "expandvars" ("") => |c| Ok(expand_variables(c.str()?)),
    "fileglob" ("") => matching_files,
    "win_basename" ("") => |c| Ok(split(split_drive(c.str()?).1, WINDOWS_SEPARATORS).1),
    "win_dirname" ("") => |c| {
        let (drive, path) = split_drive(c.str()?);
        Ok(format!("{drive}{}", split(path, WINDOWS_SEPARATORS).0))
    },
    "win_splitdrive" ("") => |c| c.str().map(split_drive).map(|(drive, path)| pair(drive, path)),
};

/// As in a shell, `*` does not match a leading dot.
pub const GLOB: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub fn shown(path: &Path) -> String {
    path.to_string_lossy().into()
}

pub fn absolute(path: impl AsRef<Path>) -> Result<PathBuf> {
    match path.as_ref() {
        path if files::is_built_in(path) => Ok(path.into()),
        path => std::path::absolute(Path::new(".").join(path)).map_err(Fault::new),
    }
}

/// The folder and the name.
pub fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (folder, name) = path.split_at(path.rfind(separators).map_or(0, |at| at + 1));
    let trimmed = folder.trim_end_matches(separators);
    (if trimmed.is_empty() { folder } else { trimmed }, name)
}

fn matching_files(call: &Call) -> Result<Vec<String>> {
    let (pattern, run) = (call.str()?, &call.context.run);
    run.never_reuse();
    let paths = glob::glob_with(pattern, GLOB).map_err(Fault::new)?.flatten();
    let found = paths.filter(|path| files::is_file(path)).map(|path| shown(&path)).collect_vec();
    let first_wildcard = pattern.find(['*', '?', '[']).unwrap_or(pattern.len());
    let (folder, rest) =
        pattern.split_at(pattern[..first_wildcard].rfind('/').map_or(0, |at| at + 1));
    let rest = glob::Pattern::new(rest).map_err(Fault::new)?;
    let pending = run.templar.pending_files();
    if pending.writes_at(&absolute(folder)?, |path| rest.matches_path_with(path, GLOB))
        || found.is_empty() && pending.is_open()
    {
        return Err(Fault::Unknown);
    }
    Ok(found)
}

fn split_drive(path: &str) -> (&str, &str) {
    let length = match path.as_bytes() {
        [letter, b':', ..] if letter.is_ascii() => 2,
        [b'\\', b'\\', ..] => path.match_indices('\\').nth(3).map_or(path.len(), |(at, _)| at),
        _ => 0,
    };
    path.split_at(length)
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

fn normalize(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut kept = Vec::new();
    for name in names(path) {
        match (name, kept.last()) {
            ("..", Some(&last)) if last != ".." => drop(kept.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => kept.push(name),
        }
    }
    if root.is_empty() && kept.is_empty() { ".".into() } else { root.to_owned() + &kept.join("/") }
}

fn relative(call: &Call) -> Result<String> {
    let to = normalize(&shown(&absolute(call.str()?)?));
    let from = normalize(&shown(&absolute(&*call.text_or("start", ".")?)?));
    let shared = names(&to).zip(names(&from)).take_while(|(a, b)| a == b).count();
    let mut steps = names(&from).skip(shared).map(|_| "..").chain(names(&to).skip(shared));
    Ok(normalize(&steps.join("/")))
}

fn common(call: &Call) -> Result<String> {
    let items = call.items()?;
    let paths: Vec<_> = items.iter().map(as_str).try_collect()?;
    let Ok(is_absolute) = paths.iter().map(|path| path.starts_with('/')).all_equal_value() else {
        fail!("expected paths that are all absolute or all relative");
    };
    let mut shared = names(paths[0]).collect_vec();
    for path in paths {
        shared.truncate(shared.iter().zip(names(path)).take_while(|(a, b)| *a == b).count());
    }
    Ok(format!("{}{}", if is_absolute { "/" } else { "" }, shared.join("/")))
}

fn expand_variables(text: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:(\w+)|\{([^}]+)\})").expect("a valid pattern"));
    let value = |found: &Captures| {
        let (whole, [name]) = found.extract();
        std::env::var(name).unwrap_or_else(|_| whole.into())
    };
    VARIABLE.replace_all(text, value).into()
}
