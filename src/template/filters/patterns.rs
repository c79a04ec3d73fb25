//! The filters that take a regular expression.

use crate::pattern::{Match, Pattern, reference};
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{IntoObj, List, Obj, as_str};

pub static FILTERS: &[Builtin] = builtins! {
    "regex_replace" ("pattern replacement ignorecase multiline count mandatory_count") => replace,
    "regex_search" ("regex * ignorecase multiline") => search,
    "regex_findall" ("regex multiline ignorecase") => find_all,
    "regex_escape" ("re_type") => |c| {
        let special = match &*c.text_or("re_type", "python")? {
            "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
            "posix_basic" => "[].^$*\\",
            _ => fail!("`re_type` must be `python` or `posix_basic`"),
        };
        let escaped = |it| special.contains(it).then_some('\\').into_iter().chain([it]);
        Ok(c.text()?.chars().flat_map(escaped).collect::<String>())
    },
};

/// With the call's flags.
fn compile(call: &Call, pattern: &str) -> Result<Pattern> {
    let flag = |name, inline| call.flag(name).map(|is_set| if is_set { inline } else { "" });
    let source = [flag("multiline", "(?m)")?, flag("ignorecase", "(?i)")?, pattern].concat();
    Pattern::new(&source).map_err(Fault::new)
}

/// Python's `re.search`, `re.match` or `re.fullmatch`.
pub fn matches(call: &Call, pattern: &str, text: &str, how: &str) -> Result<bool> {
    let pattern = match how {
        "search" => compile(call, pattern)?,
        "match" => compile(call, &format!(r"\A(?:{pattern})"))?,
        "fullmatch" => compile(call, &format!(r"\A(?:{pattern})\Z"))?,
        _ => fail!("`match_type` must be `search`, `match` or `fullmatch`"),
    };
    pattern.is_found_in(text).map_err(Fault::new)
}

fn replace(call: &Call) -> Result<String> {
    let (text, replacement) = (call.text()?, call.text_or("replacement", "")?);
    let pattern = compile(call, &call.text_or("pattern", "")?)?;
    let limit = Some(call.size_or("count", 0)?).filter(|&count| count > 0).unwrap_or(usize::MAX);
    let (result, count) = pattern.replace(&text, &replacement, limit).map_err(Fault::new)?;
    match call.size_or("mandatory_count", 0)? {
        wanted if wanted != 0 && wanted != count => {
            fail!("expected {wanted} matches, found {count}")
        }
        _ => Ok(result),
    }
}

fn search(call: &Call) -> Result<Option<Obj>> {
    let text = call.text()?;
    let pattern = compile(call, &call.need_text("regex")?)?;
    let Some(found) = pattern.find(&text).map_err(Fault::new)? else { return Ok(None) };
    if call.rest().is_empty() {
        return Ok(Some(text[found.range()].obj()));
    }
    let groups = call.rest().iter().map(|wanted| {
        match as_str(wanted)?.strip_prefix('\\').and_then(reference) {
            Some((name, _)) => found.group(name).map_err(Fault::new),
            None => fail!(r"expected a group such as `\1` or `\g<name>`"),
        }
    });
    Ok(Some(groups.collect::<Result<Vec<_>>>()?.obj()))
}

fn find_all(call: &Call) -> Result<Vec<Obj>> {
    let text = call.text()?;
    let pattern = compile(call, &call.need_text("regex")?)?;
    let item = |found: Match| {
        let mut groups: Vec<_> = found.groups().map(|it| it.unwrap_or_default().obj()).collect();
        match groups.len() {
            count @ (1 | 2) => groups.swap_remove(count - 1),
            _ => List::tuple(groups.split_off(1)).obj(),
        }
    };
    pattern.find_all(&text).map(|found| found.map(item).map_err(Fault::new)).collect()
}
