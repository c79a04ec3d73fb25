//! Python's equality, order and membership.

use std::cmp::Ordering;

use itertools::Itertools;

use super::{Obj, View, as_key, as_str, known, view};
use crate::template::fault::{Result, fail};
use crate::value::Value;

pub fn equal(left: &Obj, right: &Obj) -> Result<bool> {
    let alike = || Ok(identity(left)? == identity(right)?);
    match (view(left)?, view(right)?) {
        (View::Str(a), View::Str(b)) => Ok(a == b),
        (View::None, View::None) | (View::Omit, View::Omit) => Ok(true),
        (View::List(a), View::List(b)) if a.is_tuple() == b.is_tuple() && a.len() == b.len() => {
            alike()
        }
        (View::Dict(a), View::Dict(b)) if a.len() == b.len() => alike(),
        (View::Time(a), View::Time(b)) => Ok(a.compare(b) == Some(Ordering::Equal)),
        (a, b) => Ok(compare_numbers(a, b) == Some(Ordering::Equal)),
    }
}

/// Text that is the same for equal values, so that lists and mappings can go in a set.
pub fn identity(obj: &Obj) -> Result<String> {
    fn of(value: &Value) -> String {
        match value {
            Value::Bool(flag) => u8::from(*flag).to_string(),
            Value::Float(number) => number.to_string(),
            Value::List(items) => format!("[{}]", items.iter().map(of).join(",")),
            Value::Map(map) => {
                let entries = map.iter().map(|(key, value)| of(&key.to_value()) + ":" + &of(value));
                format!("{{{}}}", entries.sorted().join(","))
            }
            _ => value.repr().to_string(),
        }
    }
    Ok(of(&known(obj)?))
}

fn compare_numbers(left: View, right: View) -> Option<Ordering> {
    match (left, right) {
        (View::Int(a), View::Int(b)) => Some(a.cmp(&b)),
        (View::Float(_), _) | (_, View::Float(_)) => left.float()?.partial_cmp(&right.float()?),
        _ => Some(left.big()?.cmp(&right.big()?)),
    }
}

pub fn compare(left: &Obj, right: &Obj) -> Result<Ordering> {
    let (left, right) = (view(left)?, view(right)?);
    let order = match (left, right) {
        (View::Str(a), View::Str(b)) => Some(a.cmp(b)),
        (View::Time(a), View::Time(b)) => a.compare(b),
        (View::List(a), View::List(b)) => {
            for (a, b) in a.items().iter().zip(&b.items()) {
                if !equal(a, b)? {
                    return compare(a, b);
                }
            }
            Some(a.len().cmp(&b.len()))
        }
        _ => compare_numbers(left, right),
    };
    match order {
        Some(order) => Ok(order),
        None => fail!("cannot compare {} with {}", left.describe(), right.describe()),
    }
}

pub fn contains(container: &Obj, wanted: &Obj) -> Result<bool> {
    match (view(container)?, view(wanted)?) {
        (View::Str(text), _) => Ok(text.contains(as_str(wanted)?)),
        (View::Dict(dict), _) => Ok(dict.has(&as_key(wanted)?)),
        (View::List(list), found) => {
            // `host in groups.gpu` is common enough to skip making each name a template value.
            if let (Some(items), View::Str(text)) = (list.untouched(), found)
                && !items.iter().any(|item| matches!(item, Value::Unknown))
            {
                return Ok(items.iter().any(|item| item.as_str() == Some(text)));
            }
            for item in (0..list.len()).filter_map(|index| list.get(index)) {
                if equal(&item, wanted)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        (other, _) => Err(other.instead_of("a list, a mapping or text after `in`")),
    }
}

/// A stable sort. The standard one cannot stop at keys that have no order.
pub fn sorted_by<T>(
    items: Vec<T>,
    key: impl Fn(&T) -> Result<Obj>,
    reverse: bool,
) -> Result<Vec<T>> {
    fn merge_sort<T>(mut left: Vec<(Obj, T)>, ahead: Ordering) -> Result<Vec<(Obj, T)>> {
        if left.len() < 2 {
            return Ok(left);
        }
        let right = left.split_off(left.len() / 2);
        let mut right = merge_sort(right, ahead)?.into_iter().peekable();
        let mut merged = Vec::new();
        for item in merge_sort(left, ahead)? {
            while let Some(next) = right.peek()
                && !equal(&next.0, &item.0)?
                && compare(&next.0, &item.0)? == ahead
            {
                merged.extend(right.next());
            }
            merged.push(item);
        }
        merged.extend(right);
        Ok(merged)
    }
    let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<_>>()?;
    let sorted = merge_sort(keyed, if reverse { Ordering::Greater } else { Ordering::Less })?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}
