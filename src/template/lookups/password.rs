//! The `password` lookup: a random password, kept in a file so that it is made only once.

use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Mutex;

use itertools::Itertools;
use tempfile::NamedTempFile;

use super::laptop::require_effects;
use super::{each_term_with_options, number_option};
use crate::pending::Extent;
use crate::secret::conceal;
use crate::sync::lock;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::filters::digest::{crypt, new_salt};
use crate::template::filters::random::Random;
use crate::template::limits::check_text;
use crate::template::object::{one_or_many, text};
use crate::template::scope::expand_user;

pub static LOOKUPS: &[Builtin] = builtins! {
    "password" ("* length chars encrypt seed") => |c| {
        each_term_with_options(c, |path, options| Ok([password(path, options)?]))
    },
};

/// What separates the password from its salt in the file.
const SALT: &str = " salt=";

fn password(path: &str, call: &Call) -> Result<String> {
    call.context.run.note_secret(true);
    let scheme = call.given("encrypt").map(text).transpose()?;
    let line = match path {
        "" => fail!("the path of the password's file is missing"),
        "/dev/null" => with_salt(generate(call)?, call),
        _ => {
            let folder = call.context.scope.search_path().pop().unwrap_or_default();
            kept(&folder.join(expand_user(path)), call)?
        }
    };
    let (password, salt) = line.rsplit_once(SALT).unwrap_or((&line, ""));
    conceal(password);
    scheme.map_or(Ok(password.into()), |scheme| crypt(password, &scheme, salt, None))
}

fn with_salt(line: String, call: &Call) -> String {
    match call.given("encrypt").is_some() && !line.contains(SALT) {
        true => line + SALT + &new_salt(call, 16),
        false => line,
    }
}

/// The line in the file, which is made or given a salt if need be.
fn kept(path: &Path, call: &Call) -> Result<String> {
    /// Hosts that ask at the same moment must get the same password.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    let run = &call.context.run;
    run.never_reuse();
    if run.templar.pending_files().touches(path) {
        return Err(Fault::Unknown);
    }
    let stored = match path.try_exists().map_err(Fault::new)? {
        true => Some(run.templar.shared.vault.read_source(path)?),
        false => None,
    };
    let before =
        stored.as_ref().map(|stored| stored.text().trim_start_matches('\u{feff}').trim_end());
    let line = with_salt(before.map_or_else(|| generate(call), |line| Ok(line.into()))?, call);
    if Some(&*line) == before {
        return Ok(line);
    }
    if stored.as_ref().is_some_and(|stored| stored.is_secret()) {
        fail!("{} is encrypted and has no salt to hash with", path.display());
    }
    require_effects(call)?;
    if run.templar.shared.options.dry {
        run.templar.pending_files().add(path, Extent::Tree);
        return Err(Fault::Unknown);
    }
    match write(path, &line, stored.is_some()) {
        Ok(()) => Ok(line),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            fail!("another run has just made {}: run again to use it", path.display())
        }
        Err(error) => fail!("cannot write {}: {error}", path.display()),
    }
}

/// Whole or not at all, and readable only by its owner.
fn write(path: &Path, line: &str, replace: bool) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    writeln!(file, "{line}")?;
    file.as_file().sync_all()?;
    if replace { file.persist(&path) } else { file.persist_noclobber(&path) }?;
    Ok(())
}

fn generate(call: &Call) -> Result<String> {
    let length = number_option(call, "length")?.unwrap_or(20).max(0) as usize;
    check_text(length)?;
    let sets = match call.given("chars") {
        Some(chars) if let Some(sets) = chars.as_str() => {
            let comma = sets.contains(",,").then_some(",");
            comma.into_iter().chain(sets.split(',')).map(String::from).collect()
        }
        Some(chars) => {
            one_or_many(chars)?.iter().map(|it| text(it).map(String::from)).try_collect()?
        }
        None => ["ascii_letters", "digits", ".,:-_"].map(String::from).to_vec(),
    };
    let alphabet: String = sets.iter().map(|set| characters(set)).collect();
    if alphabet.is_empty() {
        fail!("`chars` is empty");
    }
    Ok(Random::new(call)?.text(&alphabet, length))
}

/// The characters that Python's `string` module has under this name, or else the name's own.
fn characters(set: &str) -> String {
    match set {
        "ascii_lowercase" => ('a'..='z').collect(),
        "ascii_uppercase" => ('A'..='Z').collect(),
        "ascii_letters" => ('a'..='z').chain('A'..='Z').collect(),
        "digits" => ('0'..='9').collect(),
        "octdigits" => ('0'..='7').collect(),
        "hexdigits" => ('0'..='9').chain('a'..='f').chain('A'..='F').collect(),
        "punctuation" => ('!'..='~').filter(char::is_ascii_punctuation).collect(),
        "whitespace" => " \t\n\r\x0b\x0c".into(),
        "printable" => {
            ["digits", "ascii_letters", "punctuation", "whitespace"].map(characters).concat()
        }
        _ => set.into(),
    }
}
