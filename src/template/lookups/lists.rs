//! Lookups that shape lists, mostly for `with_` loops.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{each_term_with_options, flag_option, number_option};
use crate::template::call::{Arguments, Builtin, Call, builtins};
use crate::template::fault::{Result, fail};
use crate::template::filters::random::Random;
use crate::template::filters::{FILTERS, flatten, subelements};
use crate::template::limits::check_items;
use crate::template::object::{IntoObj, Obj, as_dict, count_by, items, one_or_many, pair, printf};

pub static LOOKUPS: &[Builtin] = builtins! {
    "list" ("*") => |c| Ok(c.rest().to_vec()),
    "items" ("*") => |c| spread(c.rest()),
    "indexed_items" ("*") => |c| {
        Ok(spread(c.rest())?.into_iter().enumerate().map(|(index, it)| pair(index, it)).collect_vec())
    },
    "flattened" ("*") => |c| flatten(c.rest().to_vec(), usize::MAX, true),
    "dict" ("*") => |c| {
        let entries = c.rest().iter().map(|term| items(&filter(c, "dict2items", std::slice::from_ref(term))?));
        entries.flatten_ok().collect::<Result<Vec<_>>>()
    },
    "together" ("*") => |c| rows(c, "zip_longest"),
    "nested" | "cartesian" ("*") => |c| rows(c, "product"),
    "random_choice" ("*") => |c| Ok(vec![Random::unseeded(c).choose(c.rest())?]),
    "subelements" ("*") => with_subelements,
    "sequence" ("* start end count stride format") => |c| match c.rest() {
        [] => sequence("", c),
        _ => each_term_with_options(c, sequence),
    },
};

/// Replaces each list with its items. An unknown term may be a list of any length.
fn spread(terms: &[Obj]) -> Result<Vec<Obj>> {
    terms.iter().map(one_or_many).flatten_ok().collect()
}

/// Applies a filter to the first value, with the others as its arguments.
fn filter(call: &Call, name: &str, values: &[Obj]) -> Result<Obj> {
    let Some((first, rest)) = values.split_first() else { fail!("there is no list") };
    let arguments = Arguments { positional: rest.to_vec(), named: Vec::new() };
    FILTERS.find(name)?.call(call.context, first, &arguments)
}

fn rows(call: &Call, combine: &str) -> Result<Vec<Vec<Obj>>> {
    let lists: Vec<_> = call.rest().iter().map(|it| one_or_many(it).map(Vec::obj)).try_collect()?;
    items(&filter(call, combine, &lists)?)?.iter().map(|row| spread(&items(row)?)).collect()
}

fn with_subelements(call: &Call) -> Result<Vec<Obj>> {
    let (collection, path, flags) = match call.rest() {
        [collection, path] => (collection, path, Vec::new()),
        [collection, path, flags] => {
            (collection, path, as_dict(flags)?.entries().into_iter().collect())
        }
        _ => fail!("expected a list and the name of a list in each of its items"),
    };
    let named = flags.into_iter().map(|(name, value)| (name.to_string(), value)).collect();
    let flags = Call { arguments: &Arguments { positional: Vec::new(), named }, ..*call };
    let pairs = subelements(collection, path, flag_option(&flags, "skip_missing", false)?)?;
    // Unlike the filter, the lookup takes the list out of each element.
    let path = path.as_str().unwrap_or_default();
    pairs.iter().map(|it| Ok(pair(without(&it.items()[0], path)?, it.get(1)))).collect()
}

/// A mapping without the entry at a dotted path.
fn without(mapping: &Obj, path: &str) -> Result<Obj> {
    let mut entries = as_dict(mapping)?.entries();
    match path.split_once('.') {
        None => drop(entries.shift_remove(path)),
        Some((first, rest)) => {
            if let Some(inner) = entries.get_mut(first) {
                *inner = without(inner, rest)?;
            }
        }
    }
    Ok(entries.obj())
}

/// `short` is `[start-]end[/stride][:format]`, or empty.
fn sequence(short: &str, options: &Call) -> Result<Vec<String>> {
    static SHORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(?:([0-9]{1,18})-)?([0-9]{1,18})(?:/([0-9]{1,18}))?(?::(.+))?)?$")
            .expect("a valid pattern")
    });
    let Some(short) = SHORT.captures(short) else {
        fail!("expected `start=1 end=4` or `1-4`");
    };
    let number = |group, name| {
        let typed = short.get(group).and_then(|digits| digits.as_str().parse().ok());
        number_option(options, name).map(|option| option.or(typed))
    };
    let (start, stride) = (number(1, "start")?.unwrap_or(1), number(3, "stride")?.unwrap_or(1));
    let count = match (number(2, "end")?, number_option(options, "count")?) {
        _ if stride == 0 => fail!("`stride` cannot be zero"),
        (Some(end), None) if end != start && (end < start) != (stride < 0) => {
            fail!("to count backwards, make `stride` negative");
        }
        (Some(end), None) => end.saturating_sub(start).saturating_div(stride).saturating_add(1),
        (None, Some(count)) => count.max(0),
        _ => fail!("expected either `end` or `count`"),
    };
    check_items(count as usize)?;
    let format = options.text_or("format", short.get(4).map_or("%d", |format| format.as_str()))?;
    let stop = start.saturating_add(count.saturating_mul(stride));
    count_by(start, stop, stride).map(|number| printf(&format, &number.obj())).collect()
}
