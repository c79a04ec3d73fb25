//! Filters that make, merge and take apart mappings.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::flatten;
use super::select::{attribute, fold_case, retain};
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::limits::{check_depth, check_items};
use crate::template::object::{
    Dict, Entries, IntoObj, List, Obj, View, as_dict, as_key, get, identity, is_undefined, items,
    pair, sorted_by, text, truth, view,
};
use crate::value::Key;

pub static FILTERS: &[Builtin] = builtins! {
    "items" ("?") => |c| match is_undefined(c.input) {
        true => Ok(Vec::new()),
        false => Ok(as_dict(c.input)?.entries().iter().map(|(key, it)| pair(key, it)).collect()),
    },
    "dictsort" ("case_sensitive by reverse") => |c| {
        let by_value = c.text_or("by", "key")? == "value";
        let entries = as_dict(c.input)?.entries().into_iter().collect();
        let key = |(key, value): &(Key, Obj)| fold_case(c, if by_value { value.obj() } else { key.obj() });
        let sorted = sorted_by(entries, key, c.flag("reverse")?)?;
        Ok(sorted.iter().map(|(key, value)| pair(key, value)).collect_vec())
    },
    "dict2items" ("key_name value_name") => |c| {
        let (key_name, value_name) = item_names(c)?;
        let dict = as_dict(c.input)?;
        let item = |(key, value): (Key, Obj)| {
            Entries::from([(key_name.clone(), dict.key_as_item(&key)), (value_name.clone(), value)])
        };
        Ok(dict.entries().into_iter().map(item).collect_vec())
    },
    "items2dict" ("key_name value_name") => |c| {
        let (key, value) = item_names(c)?;
        let entry = |item: &Obj| Ok((as_key(&member(item, &key)?)?, member(item, &value)?));
        c.items()?.iter().map(entry).collect::<Result<Entries>>()
    },
    "dict" ("") => |c| Dict::entries_of(c.input),
    "dict_kv" ("key") => |c| Ok(Entries::from([(as_key(c.need("key")?)?, c.input.clone())])),
    "counter" ("") => |c| {
        let mut counts = IndexMap::<Key, usize>::new();
        for item in c.items()? {
            *counts.entry(as_key(&item)?).or_default() += 1;
        }
        Ok(counts.into_iter().map(|(key, count)| (key, count.obj())).collect::<Entries>())
    },
    "combine" ("* recursive list_merge") => combine,
    "lists_mergeby" ("* recursive list_merge") => merge_by,
    "groupby_as_dict" ("key") => rekey,
    "rekey_on_member" ("key duplicates") => rekey,
    "subelements" ("subelements skip_missing") => |c| {
        subelements(c.input, c.need("subelements")?, c.flag("skip_missing")?)
    },
};

fn item_names(call: &Call) -> Result<(Key, Key)> {
    let name = |argument, default: &str| call.given(argument).map_or(Ok(default.into()), as_key);
    Ok((name("key_name", "key")?, name("value_name", "value")?))
}

fn member(item: &Obj, key: &Key) -> Result<Obj> {
    as_dict(item)?.get(key).ok_or_else(|| Fault::new(format!("an item has no `{key}`")))
}

/// A list's items, or a mapping's values.
fn elements(collection: &Obj) -> Result<Vec<Obj>> {
    match view(collection)? {
        View::Dict(dict) => Ok(dict.entries().into_values().collect()),
        _ => items(collection),
    }
}

fn combine(call: &Call) -> Result<Entries> {
    let merge = Merge::of(call)?;
    let all = std::iter::once(call.input).chain(call.rest()).cloned().collect();
    let mut merged = Entries::new();
    for next in flatten(all, 1, true)? {
        merge.entries(&mut merged, as_dict(&next)?, 0)?;
    }
    Ok(merged)
}

/// Merges the mappings of several lists that agree on one key, and sorts them by it.
fn merge_by(call: &Call) -> Result<Vec<Entries>> {
    let Some((name, more)) = call.rest().split_last() else { fail!("the key is missing") };
    let (name, merge) = (as_key(name)?, Merge::of(call)?);
    let mut merged = IndexMap::<Key, Entries>::new();
    for item in flatten(std::iter::once(call.input).chain(more).cloned().collect(), 2, true)? {
        if let Some(key) = as_dict(&item)?.get(&name) {
            merge.entries(merged.entry(as_key(&key)?).or_default(), as_dict(&item)?, 0)?;
        }
    }
    let sorted = sorted_by(merged.into_iter().collect(), |(key, _)| Ok(key.obj()), false)?;
    Ok(sorted.into_iter().map(|(_, entries)| entries).collect())
}

struct Merge {
    recursive: bool,
    lists: String,
}

impl Merge {
    fn of(call: &Call) -> Result<Self> {
        let lists = call.text_or("list_merge", "replace")?.into_owned();
        if !["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"].contains(&&*lists) {
            fail!("`list_merge` must be replace, keep, append, prepend, append_rp or prepend_rp");
        }
        Ok(Self { recursive: call.flag("recursive")?, lists })
    }

    fn entries(&self, into: &mut Entries, from: &Dict, depth: usize) -> Result<()> {
        check_depth(depth)?;
        for (key, new) in from.entries() {
            let value = match into.get(&key) {
                Some(old) if self.recursive || self.lists != "replace" => {
                    self.values(old, new, depth)?
                }
                _ => new,
            };
            into.insert(key, value);
        }
        Ok(())
    }

    fn values(&self, old: &Obj, new: Obj, depth: usize) -> Result<Obj> {
        Ok(match (view(old)?, view(&new)?) {
            (View::Dict(old), View::Dict(new)) if self.recursive => {
                let mut merged = old.entries();
                self.entries(&mut merged, new, depth + 1)?;
                merged.obj()
            }
            (View::List(old), View::List(new)) => self.lists(old.items(), new.items())?.obj(),
            _ => new,
        })
    }

    fn lists(&self, mut old: Vec<Obj>, new: Vec<Obj>) -> Result<Vec<Obj>> {
        if self.lists.ends_with("_rp") {
            let present: HashSet<_> = new.iter().map(identity).try_collect()?;
            old = retain(old, |item| Ok(!present.contains(&identity(item)?)))?;
        }
        check_items(old.len() + new.len())?;
        Ok(match self.lists.trim_end_matches("_rp") {
            "keep" => old,
            "append" => [old, new].concat(),
            "prepend" => [new, old].concat(),
            _ => new,
        })
    }
}

fn rekey(call: &Call) -> Result<Entries> {
    let name = as_key(call.need("key")?)?;
    let may_overwrite = call.text_or("duplicates", "error")? == "overwrite";
    let mut rekeyed = Entries::new();
    for item in elements(call.input)? {
        if rekeyed.insert(as_key(&member(&item, &name)?)?, item).is_some() && !may_overwrite {
            fail!("two items have the same `{name}`");
        }
    }
    Ok(rekeyed)
}

/// Pairs each element with each item of its list at `path`.
pub fn subelements(collection: &Obj, path: &Obj, skip_missing: bool) -> Result<Vec<List>> {
    let mut pairs = Vec::new();
    for element in elements(collection)? {
        let skipped = get(&element, &"skipped".obj())?;
        if skipped.as_ref().map_or(Ok(false), truth)? {
            continue;
        }
        let found = match view(path)? {
            View::List(names) => {
                names.items().iter().try_fold(element.clone(), |it, name| attribute(&it, name))?
            }
            _ => attribute(&element, path)?,
        };
        match view(&found) {
            Ok(View::List(list)) => {
                pairs.extend(
                    list.items().into_iter().map(|it| List::tuple(vec![element.clone(), it])),
                );
            }
            Ok(other) => return Err(other.instead_of(&format!("a list in `{}`", text(path)?))),
            // An undefined variable inside the entry has a place, and is not a missing entry.
            Err(Fault::Undefined(missing, _)) if missing.place.is_none() => {
                if !skip_missing {
                    fail!("an item has no `{}`", text(path)?);
                }
            }
            Err(fault) => return Err(fault),
        }
    }
    Ok(pairs)
}
