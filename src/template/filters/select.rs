//! Filters that pick, order and group items, often by an attribute.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::FILTERS as ALL_FILTERS;
use crate::template::call::{Arguments, Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{
    IntoObj, Obj, View, as_str, compare, equal, get_or_undefined, identity, is_undefined, items,
    join, one_or_many, operate, pair, sorted_by, truth, view,
};
use crate::template::predicates::TESTS;

pub static FILTERS: &[Builtin] = builtins! {
    "map" ("?* **") => map,
    "select" ("* **") => |c| select(c, None, true),
    "reject" ("* **") => |c| select(c, None, false),
    "selectattr" ("attribute * **") => |c| select(c, Some(c.need("attribute")?), true),
    "rejectattr" ("attribute * **") => |c| select(c, Some(c.need("attribute")?), false),
    "extract" ("container morekeys") => |c| {
        let keys = c.given("morekeys").map_or(Ok(Vec::new()), one_or_many)?;
        let first = get_or_undefined(c.need("container")?, c.input)?;
        keys.iter().try_fold(first, |owner, key| get_or_undefined(&owner, key))
    },
    "attr" ("name") => |c| match view(c.input)? {
        View::Dict(_) => Err(Fault::undefined("`attr` does not read a mapping's entries")),
        _ => get_or_undefined(c.input, c.need("name")?),
    },
    "join" ("d attribute") => |c| join(&attributes(c)?, &c.text_or("d", "")?),
    "sum" ("attribute start") => sum,
    "sort" ("reverse case_sensitive attribute") => sort,
    "min" ("case_sensitive attribute") => |c| extreme(c, Ordering::Less),
    "max" ("case_sensitive attribute") => |c| extreme(c, Ordering::Greater),
    "unique" ("case_sensitive attribute") => |c| {
        let mut seen = HashSet::new();
        retain(c.items()?, |item| Ok(seen.insert(identity(&key(c, item)?)?)))
    },
    "groupby" ("attribute default case_sensitive") => group_by,
};

pub fn retain(items: Vec<Obj>, mut keep: impl FnMut(&Obj) -> Result<bool>) -> Result<Vec<Obj>> {
    let kept = |item| keep(&item).map(|keep| keep.then_some(item)).transpose();
    items.into_iter().filter_map(kept).collect()
}

/// Follows a path such as `bmc.addresses.0`.
pub fn attribute(item: &Obj, path: &Obj) -> Result<Obj> {
    let Some(path) = path.as_str() else { return get_or_undefined(item, path) };
    path.split('.').try_fold(item.clone(), |owner, name| {
        get_or_undefined(&owner, &name.parse::<usize>().map_or_else(|_| name.obj(), Obj::from))
    })
}

/// The item's `attribute`, or the `default` for it, or the item if the call names no attribute.
fn chosen(call: &Call, item: &Obj) -> Result<Obj> {
    let value = call.given("attribute").map_or(Ok(item.clone()), |path| attribute(item, path))?;
    Ok(call.given("default").filter(|_| is_undefined(&value)).cloned().unwrap_or(value))
}

fn attributes(call: &Call) -> Result<Vec<Obj>> {
    call.items()?.iter().map(|item| chosen(call, item)).collect()
}

pub fn fold_case(call: &Call, value: Obj) -> Result<Obj> {
    Ok(match view(&value)? {
        View::Str(text) if !call.flag("case_sensitive")? => text.to_lowercase().obj(),
        _ => value,
    })
}

fn key(call: &Call, item: &Obj) -> Result<Obj> {
    fold_case(call, chosen(call, item)?)
}

/// Jinja's `map` and `select` take anything false as empty.
fn items_or_none(call: &Call) -> Result<Vec<Obj>> {
    if truth(call.input)? { call.items() } else { Ok(Vec::new()) }
}

/// Splits the call's arguments into the name of a filter or test, and the arguments for that.
fn delegated<'a>(call: &Call<'a>) -> Result<Option<(&'a str, Arguments)>> {
    let Some((name, rest)) = call.rest().split_first() else { return Ok(None) };
    let arguments = Arguments { positional: rest.to_vec(), named: call.arguments.named.clone() };
    Ok(Some((as_str(name)?, arguments)))
}

fn map(call: &Call) -> Result<Vec<Obj>> {
    let items = items_or_none(call)?;
    let Some((name, arguments)) = delegated(call)? else {
        call.need("attribute")?;
        return items.iter().map(|item| chosen(call, item)).collect();
    };
    let filter = ALL_FILTERS.find(name)?;
    items.iter().map(|item| filter.apply(call.context, item, &arguments)).collect()
}

fn select(call: &Call, path: Option<&Obj>, wanted: bool) -> Result<Vec<Obj>> {
    let test = match delegated(call)? {
        Some((name, arguments)) => Some((TESTS.find(name)?, arguments)),
        None => None,
    };
    retain(items_or_none(call)?, |item| {
        let mut value = path.map_or(Ok(item.clone()), |path| attribute(item, path))?;
        if let Some((test, arguments)) = &test {
            value = test.apply(call.context, &value, arguments)?;
        }
        Ok(truth(&value)? == wanted)
    })
}

fn sum(call: &Call) -> Result<Obj> {
    let start = call.get("start").map_or(0.into(), Obj::clone);
    let View::List(first) = view(&start)? else {
        return attributes(call)?.iter().try_fold(start, |total, it| operate(&total, "+", it));
    };
    // Adding lists one by one would copy the total each time.
    let mut all = first.items();
    for list in attributes(call)? {
        let View::List(_) = view(&list)? else { fail!("only a list can be added to a list") };
        all.extend(items(&list)?);
        crate::template::limits::check_items(all.len())?;
    }
    Ok(all.obj())
}

fn sort(call: &Call) -> Result<Vec<Obj>> {
    let paths = call.given("attribute").and_then(Obj::as_str).filter(|paths| paths.contains(','));
    let keys = |item: &Obj| match paths {
        Some(paths) => {
            let keys = paths.split(',').map(|path| fold_case(call, attribute(item, &path.obj())?));
            Ok(keys.collect::<Result<Vec<_>>>()?.obj())
        }
        None => key(call, item),
    };
    sorted_by(call.items()?, keys, call.flag("reverse")?)
}

fn extreme(call: &Call, better: Ordering) -> Result<Obj> {
    let mut items = call.items()?.into_iter();
    let first = items.next().ok_or_else(|| Fault::undefined("the list is empty"))?;
    items.try_fold(first, |best, item| {
        Ok(if compare(&key(call, &item)?, &key(call, &best)?)? == better { item } else { best })
    })
}

fn group_by(call: &Call) -> Result<Vec<Obj>> {
    call.need("attribute")?;
    let mut groups: Vec<Vec<Obj>> = Vec::new();
    for item in sorted_by(call.items()?, |item| key(call, item), false)? {
        match groups.last_mut() {
            Some(group) if equal(&key(call, &group[0])?, &key(call, &item)?)? => group.push(item),
            _ => groups.push(vec![item]),
        }
    }
    groups.into_iter().map(|group| Ok(pair(chosen(call, &group[0])?, group))).collect()
}
