//! The methods of Python's `str`, `list` and `dict`.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use minijinja::State;
use minijinja::value::Kwargs;

use super::call::{Arguments, Builtin, Call, Registry, builtins};
use super::context::Context;
use super::fault::{Fault, Result, fail};
use super::filters::text::capitalize_after;
use super::functions::entries_of_arguments;
use super::limits::{check_items, check_text};
use super::object::{
    IntoObj, List, Obj, View, as_dict, as_int, as_key, as_str, equal, items, join, known,
    one_or_many, pair, position, slice, sorted_by, time, view,
};

static OF_TEXT: LazyLock<Registry> =
    LazyLock::new(|| Registry::new("method", &[TEXT, time::METHODS]));
static OF_LIST: LazyLock<Registry> = LazyLock::new(|| Registry::new("method", &[LIST]));
static OF_DICT: LazyLock<Registry> = LazyLock::new(|| Registry::new("method", &[DICT]));

pub fn call(
    context: &Arc<Context>,
    state: &mut State,
    owner: &Obj,
    name: &str,
    values: &[Obj],
) -> Result<Obj> {
    let mut arguments = Arguments::new(values)?;
    let kind = view(owner)?;
    let method = match kind {
        View::Str(_) | View::Time(_) => OF_TEXT.get(name),
        View::List(_) => OF_LIST.get(name),
        View::Dict(_) => OF_DICT.get(name),
        _ => None,
    };
    if let Some(method) = method {
        arguments.values().try_for_each(|value| view(value).map(drop))?;
        return method.call(context, owner, &arguments);
    }
    if !matches!(kind, View::Str(_)) {
        fail!("{} has no method `{name}`", kind.describe());
    }
    if name == "format" {
        check_widths(as_str(owner)?)?;
    }
    // minijinja has `format`, `upper`, `isdigit` and the like. It must see only finished values.
    let named = arguments.named.iter_mut().map(|(_, value)| value);
    for value in arguments.positional.iter_mut().chain(named) {
        *value = known(value)?.obj();
    }
    if !arguments.named.is_empty() {
        arguments.positional.push(Kwargs::from_iter(arguments.named).into());
    }
    Ok(owner.call_method(state, name, &arguments.positional)?)
}

/// minijinja would allocate whatever width a field such as `{:>9}` asks for.
fn check_widths(format: &str) -> Result<()> {
    let fields = format.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
    let numbers = fields.flat_map(|(field, _)| field.split(|it: char| !it.is_ascii_digit()));
    let widths = numbers.filter(|it| !it.is_empty()).map(|it| it.parse().unwrap_or(usize::MAX));
    check_text(widths.fold(0, usize::saturating_add))
}

static TEXT: &[Builtin] = builtins! {
    "split" ("sep maxsplit") => |c| split(c, Side::Left),
    "rsplit" ("sep maxsplit") => |c| split(c, Side::Right),
    "splitlines" ("keepends") => |c| Ok(split_lines(c.str()?, c.flag("keepends")?)),
    "partition" ("sep") => |c| partition(c, Side::Left),
    "rpartition" ("sep") => |c| partition(c, Side::Right),
    "strip" ("chars") => |c| strip(c, Side::Both),
    "lstrip" ("chars") => |c| strip(c, Side::Left),
    "rstrip" ("chars") => |c| strip(c, Side::Right),
    "removeprefix" ("it") => |c| Ok(c.str()?.strip_prefix(as_str(c.need("it")?)?).unwrap_or(c.str()?)),
    "removesuffix" ("it") => |c| Ok(c.str()?.strip_suffix(as_str(c.need("it")?)?).unwrap_or(c.str()?)),
    "replace" ("old new count") => replace,
    "join" ("iterable") => |c| {
        let parts = items(c.need("iterable")?)?;
        parts.iter().try_for_each(|part| as_str(part).map(drop))?;
        join(&parts, c.str()?)
    },
    "startswith" ("it start end") => |c| has_affix(c, |text, affix| text.starts_with(affix)),
    "endswith" ("it start end") => |c| has_affix(c, |text, affix| text.ends_with(affix)),
    "find" ("it start end") => |c| Ok(find(c, Side::Left)?.unwrap_or(-1)),
    "rfind" ("it start end") => |c| Ok(find(c, Side::Right)?.unwrap_or(-1)),
    "index" ("it start end") => |c| find(c, Side::Left)?.ok_or_else(not_there),
    "rindex" ("it start end") => |c| find(c, Side::Right)?.ok_or_else(not_there),
    "ljust" ("width fillchar") => |c| pad(c, Side::Right),
    "rjust" ("width fillchar") => |c| pad(c, Side::Left),
    "center" ("width fillchar") => |c| pad(c, Side::Both),
    "zfill" ("width") => |c| {
        let text = c.str()?;
        let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
        Ok([sign, &"0".repeat(room(c, text)?), digits].concat())
    },
    "title" ("") => |c| Ok(title(c.str()?)),
    "istitle" ("") => |c| Ok(c.str()?.contains(char::is_alphabetic) && title(c.str()?) == c.str()?),
    "isdecimal" ("") => |c| Ok(!c.str()?.is_empty() && c.str()?.bytes().all(|it| it.is_ascii_digit())),
    "casefold" ("") => |c| Ok(c.str()?.to_lowercase()),
    "swapcase" ("") => |c| {
        let swap = |it: char| match it.is_uppercase() {
            true => it.to_lowercase().to_string(),
            false => it.to_uppercase().to_string(),
        };
        Ok(c.str()?.chars().map(swap).collect::<String>())
    },
    // There is no type for bytes: text stays text.
    "encode" | "decode" ("encoding errors") => |c| c.str(),
};

static LIST: &[Builtin] = builtins! {
    "append" ("it") => |c| {
        let item = c.need("it")?.clone();
        list(c).map(|it| it.change(|items| items.push(item)))
    },
    "extend" ("it") => |c| {
        let more = items(c.need("it")?)?;
        check_items(list(c)?.len() + more.len())?;
        list(c).map(|it| it.change(|items| items.extend(more)))
    },
    "insert" ("index it") => |c| {
        let (index, item, length) = (as_int(c.need("index")?)?, c.need("it")?.clone(), list(c)?.len());
        let index = position(index, length).unwrap_or(if index < 0 { 0 } else { length });
        list(c).map(|it| it.change(|items| items.insert(index, item)))
    },
    "pop" ("index") => |c| {
        let index = position(c.int_or("index", -1)?, list(c)?.len()).ok_or_else(not_there)?;
        Ok(list(c)?.change(|items| items.remove(index)))
    },
    "remove" ("it") => |c| {
        let index = *indices(c)?.first().ok_or_else(not_there)?;
        list(c).map(|it| it.change(|items| drop(items.remove(index))))
    },
    "index" ("it") => |c| indices(c)?.first().copied().ok_or_else(not_there),
    "count" ("it") => |c| Ok(indices(c)?.len()),
    "sort" ("reverse") => |c| {
        let sorted = sorted_by(c.items()?, |item| Ok(item.clone()), c.flag("reverse")?)?;
        list(c).map(|it| it.change(|items| *items = sorted))
    },
    "reverse" ("") => |c| list(c).map(|it| it.change(|items| items.reverse())),
    "clear" ("") => |c| list(c).map(|it| it.change(Vec::clear)),
    "copy" ("") => |c| c.items(),
};

static DICT: &[Builtin] = builtins! {
    "keys" ("") => |c| c.items(),
    "values" ("") => |c| Ok(as_dict(c.input)?.entries().into_values().collect_vec()),
    "items" ("") => |c| {
        Ok(as_dict(c.input)?.entries().iter().map(|(key, value)| pair(key, value)).collect_vec())
    },
    "get" ("key default") => |c| {
        Ok(as_dict(c.input)?.get(&as_key(c.need("key")?)?).or(c.get("default").cloned()))
    },
    "update" ("* **") => |c| {
        let more = entries_of_arguments(c)?;
        as_dict(c.input).map(|it| it.change(|entries| entries.extend(more)))
    },
    "setdefault" ("key default") => |c| {
        let (key, default) = (as_key(c.need("key")?)?, c.get("default").obj());
        Ok(as_dict(c.input)?.change(|entries| entries.entry(key).or_insert(default).clone()))
    },
    "pop" ("key default") => |c| {
        let key = as_key(c.need("key")?)?;
        let removed = as_dict(c.input)?.change(|entries| entries.shift_remove(&key));
        removed.or(c.get("default").cloned()).ok_or_else(not_there)
    },
    "clear" ("") => |c| as_dict(c.input).map(|it| it.change(|entries| entries.clear())),
    "copy" ("") => |c| Ok(as_dict(c.input)?.entries()),
};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
    Both,
}

fn not_there() -> Fault {
    Fault::new("it is not there")
}

fn list<'a>(call: &Call<'a>) -> Result<&'a List> {
    call.input.downcast_object_ref().ok_or_else(|| Fault::new("expected a list"))
}

/// Where the list has the argument.
fn indices(call: &Call) -> Result<Vec<usize>> {
    let wanted = call.need("it")?;
    let matches: Vec<_> = call.items()?.iter().map(|item| equal(item, wanted)).try_collect()?;
    Ok(matches.into_iter().positions(|is_equal| is_equal).collect())
}

fn title(text: &str) -> String {
    capitalize_after(text, |character| !character.is_alphabetic())
}

/// Splits at up to `maxsplit` places, counted from one side.
pub fn split<'a>(call: &Call<'a>, from: Side) -> Result<Vec<&'a str>> {
    let mut text = call.str()?;
    let limit = usize::try_from(call.int_or("maxsplit", -1)?).map_or(usize::MAX, |it| it + 1);
    let mut parts = Vec::new();
    match (call.given("sep").map(as_str).transpose()?, from) {
        (Some(""), _) => fail!("the separator is empty"),
        (Some(separator), Side::Left) => parts.extend(text.splitn(limit, separator)),
        (Some(separator), _) => parts.extend(text.rsplitn(limit, separator)),
        (None, _) => loop {
            text = if from == Side::Left { text.trim_start() } else { text.trim_end() };
            let split = match from {
                Side::Left => text.split_once(char::is_whitespace),
                _ => text.rsplit_once(char::is_whitespace).map(|(rest, part)| (part, rest)),
            };
            let Some((part, rest)) = split.filter(|_| parts.len() + 1 < limit) else {
                parts.extend(Some(text).filter(|text| !text.is_empty()));
                break;
            };
            parts.push(part);
            text = rest;
        },
    }
    if from == Side::Right {
        parts.reverse();
    }
    Ok(parts)
}

/// Python's `splitlines`, to which a lone `\r` and a form feed end a line too.
pub fn split_lines(mut text: &str, keeps_ends: bool) -> Vec<&str> {
    let is_break =
        |it| matches!(it, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut lines = Vec::new();
    while let Some((end, mark)) = text.match_indices(is_break).next() {
        let next = end + if text[end..].starts_with("\r\n") { 2 } else { mark.len() };
        lines.push(&text[..if keeps_ends { next } else { end }]);
        text = &text[next..];
    }
    lines.extend(Some(text).filter(|last| !last.is_empty()));
    lines
}

fn partition(call: &Call, from: Side) -> Result<List> {
    let (text, separator) = (call.str()?, as_str(call.need("sep")?)?);
    let around = |(before, after)| [before, separator, after];
    let parts = match from {
        Side::Left => text.split_once(separator).map_or([text, "", ""], around),
        _ => text.rsplit_once(separator).map_or(["", "", text], around),
    };
    Ok(List::tuple(parts.map(Obj::from).into()))
}

pub fn strip(call: &Call, side: Side) -> Result<String> {
    let (text, unwanted) = (call.text()?, call.given("chars").map(as_str).transpose()?);
    let is_unwanted = |it: char| unwanted.map_or(it.is_whitespace(), |chars| chars.contains(it));
    Ok(String::from(match side {
        Side::Left => text.trim_start_matches(is_unwanted),
        Side::Right => text.trim_end_matches(is_unwanted),
        Side::Both => text.trim_matches(is_unwanted),
    }))
}

pub fn replace(call: &Call) -> Result<String> {
    let (text, old, new) = (call.text()?, call.need_text("old")?, call.need_text("new")?);
    let limit = usize::try_from(call.int_or("count", -1)?).unwrap_or(usize::MAX);
    check_text(text.matches(&*old).take(limit).count().saturating_mul(new.len()))?;
    Ok(text.replacen(&*old, &new, limit))
}

/// The part of the text from `start` to `end`.
fn window(call: &Call) -> Result<Obj> {
    let bound = |name| call.given(name).map(as_int).transpose();
    match (bound("start")?, bound("end")?) {
        (None, None) => Ok(call.input.clone()),
        (start, end) => slice(call.input, [start, end, None]),
    }
}

fn has_affix(call: &Call, has: fn(&str, &str) -> bool) -> Result<bool> {
    let (window, affixes) = (window(call)?, one_or_many(call.need("it")?)?);
    let text = as_str(&window)?;
    affixes.iter().map(as_str).process_results(|mut affixes| affixes.any(|it| has(text, it)))
}

fn find(call: &Call, from: Side) -> Result<Option<i64>> {
    let window = window(call)?;
    let (text, wanted) = (as_str(&window)?, as_str(call.need("it")?)?);
    let start = match call.int_or("start", 0)? {
        start @ ..0 => (start + call.str()?.chars().count() as i64).max(0),
        start => start,
    };
    let found = if from == Side::Left { text.find(wanted) } else { text.rfind(wanted) };
    Ok(found.map(|at| start + text[..at].chars().count() as i64))
}

/// How many characters the text is short of the width.
fn room(call: &Call, text: &str) -> Result<usize> {
    let room = call.size_or("width", 80)?.saturating_sub(text.chars().count());
    check_text(room).map(|()| room)
}

/// Adds the filler at `side`.
pub fn pad(call: &Call, side: Side) -> Result<String> {
    let (text, filler) = (call.text()?, call.text_or("fillchar", " ")?);
    if filler.chars().count() != 1 {
        fail!("the filler must be one character");
    }
    let room = room(call, &text)?;
    let left = match side {
        Side::Left => room,
        Side::Right => 0,
        // An odd one goes left if the width is odd.
        Side::Both => room / 2 + (room & call.size_or("width", 80)? & 1),
    };
    Ok([&filler.repeat(left), &*text, &filler.repeat(room - left)].concat())
}
