//! Filters that cut, join and combine lists.

use std::collections::HashSet;

use itertools::Itertools;

use super::select::retain;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::limits::{check_depth, check_items};
use crate::template::object::{IntoObj, List, Obj, View, get, identity, items, view};

pub static FILTERS: &[Builtin] = builtins! {
    "length" | "count" ("") => |c| match view(c.input)? {
        View::List(list) => Ok(list.len()),
        View::Dict(dict) => Ok(dict.len()),
        View::Str(text) => Ok(text.chars().count()),
        other => Err(other.instead_of("a list, a mapping or text")),
    },
    "list" ("") => |c| Ok(match view(c.input)? {
        View::List(list) if let Some(shared) = list.untouched() => List::shared(shared).obj(),
        _ => c.items()?.obj(),
    }),
    "first" ("") => |c| end(c, 0),
    "last" ("") => |c| end(c, -1),
    "reverse" ("") => |c| Ok(match view(c.input)? {
        View::Str(text) => text.chars().rev().collect::<String>().obj(),
        _ => c.items()?.into_iter().rev().collect_vec().obj(),
    }),
    "flatten" ("levels skip_nulls") => |c| {
        flatten(c.items()?, c.size_or("levels", usize::MAX)?, c.flag_or("skip_nulls", true)?)
    },
    "batch" ("linecount fill_with") => |c| {
        let size = count(c, "linecount")?;
        Ok(c.items()?.chunks(size).map(|batch| filled(c, batch, size)).collect_vec())
    },
    "slice" ("slices fill_with") => |c| {
        let (items, slices) = (c.items()?, count(c, "slices")?);
        let start = |index: usize| index * (items.len() / slices) + index.min(items.len() % slices);
        let slice = |index| filled(c, &items[start(index)..start(index + 1)], items.len() / slices + 1);
        Ok((0..slices).map(slice).collect_vec())
    },
    "union" ("b") => |c| set_operation(c, |in_left, in_right| in_left || in_right),
    "intersect" ("b") => |c| set_operation(c, |in_left, in_right| in_left && in_right),
    "difference" ("b") => |c| set_operation(c, |in_left, in_right| in_left && !in_right),
    "symmetric_difference" ("b") => |c| set_operation(c, |in_left, in_right| in_left != in_right),
    "zip" ("* strict") => |c| {
        let lists = lists(c)?;
        if c.flag("strict")? && !lists.iter().map(Vec::len).all_equal() {
            fail!("the lists differ in length");
        }
        Ok(rows(c, &lists, lists.iter().map(Vec::len).min()))
    },
    "zip_longest" ("* fillvalue") => |c| {
        let lists = lists(c)?;
        Ok(rows(c, &lists, lists.iter().map(Vec::len).max()))
    },
    "product" ("* repeat") => |c| {
        let (lists, repeat) = (lists(c)?, c.size_or("repeat", 1)?);
        check_depth(repeat)?;
        tuples(std::iter::repeat_n(lists, repeat).flatten().multi_cartesian_product())
    },
    "permutations" ("r") => |c| {
        let items = c.items()?;
        let length = c.size_or("r", items.len())?.min(items.len() + 1);
        tuples(items.into_iter().permutations(length))
    },
    "combinations" ("r") => |c| tuples(c.items()?.into_iter().combinations(count(c, "r")?)),
};

fn end(call: &Call, index: i64) -> Result<Obj> {
    let found = match view(call.input)? {
        View::List(_) => get(call.input, &index.obj())?,
        _ => get(&call.items()?.obj(), &index.obj())?,
    };
    found.ok_or_else(|| Fault::undefined("the list is empty, so it has no first or last item"))
}

pub fn flatten(items: Vec<Obj>, levels: usize, skip_nulls: bool) -> Result<Vec<Obj>> {
    let mut flat = Vec::new();
    let mut open = vec![items.into_iter()];
    while let Some(innermost) = open.last_mut() {
        let Some(item) = innermost.next() else {
            open.pop();
            continue;
        };
        match view(&item)? {
            View::None | View::Str("None" | "null") if skip_nulls => {}
            View::List(list) if open.len() <= levels => open.push(list.items().into_iter()),
            _ => flat.push(item),
        }
        check_depth(open.len()).and(check_items(flat.len()))?;
    }
    Ok(flat)
}

fn count(call: &Call, name: &str) -> Result<usize> {
    match call.size_or(name, 0)? {
        0 => fail!("`{name}` must be at least 1"),
        count => check_items(count).map(|()| count),
    }
}

fn filled(call: &Call, items: &[Obj], size: usize) -> Vec<Obj> {
    let mut items = items.to_vec();
    if let Some(filler) = call.given("fill_with") {
        items.resize(size, filler.clone());
    }
    items
}

/// Items keep the order in which they first appear.
fn set_operation(call: &Call, keep: fn(bool, bool) -> bool) -> Result<Vec<Obj>> {
    let (left, right) = (call.items()?, items(call.need("b")?)?);
    let set = |items: &[Obj]| items.iter().map(identity).collect::<Result<HashSet<_>>>();
    let (mut in_left, mut in_right) = (set(&left)?, set(&right)?);
    // Taking an item out of both sets is what drops its repeats.
    retain([left, right].concat(), |item| {
        let item = identity(item)?;
        Ok(keep(in_left.remove(&item), in_right.remove(&item)))
    })
}

fn lists(call: &Call) -> Result<Vec<Vec<Obj>>> {
    std::iter::once(call.input).chain(call.rest()).map(items).collect()
}

fn rows(call: &Call, lists: &[Vec<Obj>], count: Option<usize>) -> Vec<List> {
    let cell = |list: &Vec<Obj>, row| list.get(row).or(call.get("fillvalue")).obj();
    let row = |row: usize| List::tuple(lists.iter().map(|list| cell(list, row)).collect());
    (0..count.unwrap_or(0)).map(row).collect()
}

fn tuples(rows: impl Iterator<Item = Vec<Obj>>) -> Result<Vec<List>> {
    let mut total = 0;
    let tuple = |row: Vec<Obj>| {
        total += row.len();
        check_items(total).map(|()| List::tuple(row))
    };
    rows.map(tuple).collect()
}
