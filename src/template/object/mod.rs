//! Values while a template runs: minijinja's scalars, and containers that behave as Python's.

mod arithmetic;
mod compare;
mod dict;
mod list;
mod printf;
pub mod time;

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use minijinja::value::{Object, ObjectRepr, ValueKind};
use num_bigint::BigInt;

use super::fault::{Fault, Result, fail};
use super::limits::{check_depth, check_items, check_text};
use crate::value::{Key, Map, Value};
pub use arithmetic::operate;
pub use compare::{compare, contains, equal, identity, sorted_by};
pub use dict::{Dict, Entries};
pub use list::List;
pub use printf::printf;
use time::Time;

pub type Obj = minijinja::Value;

#[derive(Debug)]
struct Omit;

impl Object for Omit {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// An integer beyond 64 bits, as in `name | hash('md5') | int(base=16) % 60`.
#[derive(Debug)]
struct Big(BigInt);

impl Object for Big {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// What an [`Obj`] is.
#[derive(Clone, Copy)]
pub enum View<'a> {
    None,
    Bool(bool),
    Int(i64),
    Big(&'a BigInt),
    Float(f64),
    Str(&'a str),
    List(&'a List),
    Dict(&'a Dict),
    Time(Time),
    Omit,
    /// A macro, a namespace, `loop` and the like.
    Other,
}

/// The only way to look at a value, so that a fault cannot pass for data.
pub fn view(obj: &Obj) -> Result<View<'_>> {
    Ok(match obj.kind() {
        ValueKind::String => View::Str(obj.as_str().unwrap_or_default()),
        ValueKind::None => View::None,
        ValueKind::Bool => View::Bool(obj.is_true()),
        ValueKind::Number if obj.is_integer() => View::Int(i64::try_from(obj.clone())?),
        ValueKind::Number => View::Float(f64::try_from(obj.clone())?),
        ValueKind::Seq => obj.downcast_object_ref().map_or(View::Other, View::List),
        ValueKind::Map => obj.downcast_object_ref().map_or(View::Other, View::Dict),
        _ => match (fault_of(obj), obj.downcast_object_ref(), obj.downcast_object_ref()) {
            (Some(fault), ..) => return Err(fault.clone()),
            (_, Some(Big(number)), _) => View::Big(number),
            (.., Some(&time)) => View::Time(time),
            _ => obj.downcast_object_ref::<Omit>().map_or(View::Other, |_| View::Omit),
        },
    })
}

impl View<'_> {
    /// For messages, which never quote a value: it may be a secret.
    pub fn describe(self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Big(_) | Self::Float(_) => "a number",
            Self::Str(_) => "text",
            Self::List(_) => "a list",
            Self::Dict(_) => "a mapping",
            Self::Time(_) => "a time",
            Self::Omit => "`omit`",
            Self::Other => "a template object",
        }
    }

    pub fn int(self) -> Option<i64> {
        match self {
            Self::Bool(flag) => Some(flag.into()),
            Self::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn float(self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(number),
            Self::Big(number) => number.to_string().parse().ok(),
            _ => self.int().map(|number| number as f64),
        }
    }

    fn big(self) -> Option<BigInt> {
        match self {
            Self::Big(number) => Some(number.clone()),
            _ => self.int().map(BigInt::from),
        }
    }

    pub fn instead_of(self, expected: &str) -> Fault {
        Fault::new(format!("expected {expected}, found {}", self.describe()))
    }
}

pub fn fault_of(obj: &Obj) -> Option<&Fault> {
    obj.downcast_object_ref()
}

pub fn is_undefined(obj: &Obj) -> bool {
    matches!(fault_of(obj), Some(Fault::Undefined(..)))
}

/// Anything that a filter may return.
pub trait IntoObj {
    fn obj(self) -> Obj;
}

macro_rules! into_obj {
    ($($source:ty),* => |$it:ident| $obj:expr) => {$(
        impl IntoObj for $source {
            fn obj(self) -> Obj {
                let $it = self;
                $obj
            }
        }
    )*};
}

into_obj!(Obj, (), bool, i64, usize, f64, char, String, &str, Cow<'_, str>, Arc<str> => |it| Obj::from(it));
into_obj!(Fault, List, Dict, Time => |it| Obj::from_object(it));
into_obj!(&Obj => |it| it.clone());
into_obj!(&Key => |it| it.to_value().obj());
into_obj!(Entries => |it| Dict::new(it).obj());
into_obj!(BigInt => |it| i64::try_from(&it).map_or_else(|_| Obj::from_object(Big(it)), Obj::from));

/// Containers are shared, not copied.
impl IntoObj for Value {
    fn obj(self) -> Obj {
        match self {
            Self::Null => ().obj(),
            Self::Bool(flag) => flag.obj(),
            Self::Int(number) => number.obj(),
            Self::Float(number) => number.obj(),
            Self::Str(text) => text.obj(),
            Self::List(items) => List::shared(items).obj(),
            Self::Map(map) => Dict::shared(map).obj(),
            Self::Omit => Obj::from_object(Omit),
            Self::Unknown => Fault::Unknown.obj(),
        }
    }
}

impl<T: IntoObj> IntoObj for Vec<T> {
    fn obj(self) -> Obj {
        List::new(self.into_iter().map(T::obj).collect()).obj()
    }
}

impl<T: IntoObj> IntoObj for Option<T> {
    fn obj(self) -> Obj {
        self.map_or(().obj(), T::obj)
    }
}

impl<T: IntoObj> IntoObj for Result<T> {
    fn obj(self) -> Obj {
        self.map_or_else(Fault::obj, T::obj)
    }
}

pub fn pair(first: impl IntoObj, second: impl IntoObj) -> Obj {
    List::tuple(vec![first.obj(), second.obj()]).obj()
}

/// Finished data: lazy parts are evaluated, `omit` is dropped, and unknown parts stay unknown.
pub fn finish(obj: &Obj) -> Result<Value> {
    finish_part(obj, 0, &mut 0)
}

fn finish_part(obj: &Obj, depth: usize, count: &mut usize) -> Result<Value> {
    *count += 1;
    check_depth(depth).and(check_items(*count))?;
    let mut part = |obj: &Obj| finish_part(obj, depth + 1, count);
    Ok(match view(obj) {
        Err(Fault::Unknown) => Value::Unknown,
        Err(fault) => return Err(fault),
        Ok(View::None) => Value::Null,
        Ok(View::Bool(flag)) => flag.into(),
        Ok(View::Int(number)) => number.into(),
        Ok(View::Big(number)) => number.to_string().into(),
        Ok(View::Float(number)) => number.into(),
        Ok(View::Str(_)) => obj.to_str().into(),
        Ok(View::Time(time)) => time.to_string().into(),
        Ok(View::Omit) => Value::Omit,
        Ok(View::List(list)) => match list.untouched() {
            Some(items) => Value::List(items),
            None => {
                let items = list.items().into_iter().map(|item| part(&item));
                items.filter_ok(|item| *item != Value::Omit).try_collect()?
            }
        },
        Ok(View::Dict(dict)) => match dict.untouched() {
            Some(map) => Value::Map(map),
            None => {
                let entries = dict.entries().into_iter().map(|(key, obj)| Ok((key, part(&obj)?)));
                let entries = entries.filter_ok(|(_, value)| *value != Value::Omit);
                entries.collect::<Result<Map>>()?.into()
            }
        },
        Ok(other @ View::Other) => return Err(other.instead_of("data")),
    })
}

/// As [`finish`], for what needs every part.
pub fn known(obj: &Obj) -> Result<Value> {
    Some(finish(obj)?).filter(|value| !value.has_unknown()).ok_or(Fault::Unknown)
}

/// Python's `str()`.
pub fn text(obj: &Obj) -> Result<Cow<'_, str>> {
    let printed = match view(obj)? {
        View::Str(text) => return Ok(text.into()),
        View::List(list) if list.is_tuple() => {
            let items = known(obj)?.to_string();
            format!("({}{})", &items[1..items.len() - 1], if list.len() == 1 { "," } else { "" })
        }
        _ => known(obj)?.to_string(),
    };
    check_text(printed.len())?;
    Ok(printed.into())
}

/// Python's truth.
pub fn truth(obj: &Obj) -> Result<bool> {
    view(obj).map(|_| obj.is_true())
}

/// What a `for` loop would give.
pub fn items(obj: &Obj) -> Result<Vec<Obj>> {
    match view(obj)? {
        View::List(list) => Ok(list.items()),
        View::Dict(dict) => Ok(dict.keys().iter().map(IntoObj::obj).collect()),
        View::Str(text) => check_items(text.len()).map(|()| text.chars().map(Obj::from).collect()),
        other => Err(other.instead_of("a list")),
    }
}

pub fn as_str(obj: &Obj) -> Result<&str> {
    match view(obj)? {
        View::Str(text) => Ok(text),
        other => Err(other.instead_of("text")),
    }
}

pub fn as_int(obj: &Obj) -> Result<i64> {
    let found = view(obj)?;
    found.int().ok_or_else(|| found.instead_of("a whole number"))
}

pub fn as_float(obj: &Obj) -> Result<f64> {
    let found = view(obj)?;
    found.float().ok_or_else(|| found.instead_of("a number"))
}

pub fn as_dict(obj: &Obj) -> Result<&Dict> {
    match view(obj)? {
        View::Dict(dict) => Ok(dict),
        other => Err(other.instead_of("a mapping")),
    }
}

pub fn as_key(obj: &Obj) -> Result<Key> {
    let found = view(obj)?;
    let key = match found {
        View::List(_) | View::Dict(_) => None,
        _ => Key::of(&known(obj)?),
    };
    key.ok_or_else(|| found.instead_of("text or a number as a key"))
}

/// The items of a list, or the value as the only item.
pub fn one_or_many(obj: &Obj) -> Result<Vec<Obj>> {
    Ok(if let View::List(list) = view(obj)? { list.items() } else { vec![obj.clone()] })
}

pub fn join(parts: &[Obj], separator: &str) -> Result<String> {
    let mut joined = String::new();
    for (index, part) in parts.iter().enumerate() {
        joined += if index > 0 { separator } else { "" };
        joined += &text(part)?;
        check_text(joined.len())?;
    }
    Ok(joined)
}

/// `obj[key]` or `obj.key`. What is inside an undefined value is undefined too.
pub fn get(obj: &Obj, key: &Obj) -> Result<Option<Obj>> {
    if is_undefined(obj) {
        return Ok(Some(obj.clone()));
    }
    Ok(match (view(obj)?, view(key)?) {
        (View::Dict(dict), _) => as_key(key).ok().and_then(|key| dict.get(&key)),
        (View::List(list), View::Int(index)) => {
            position(index, list.len()).and_then(|index| list.get(index))
        }
        // The pairs that `groupby` makes have named halves.
        (View::List(list), View::Str("grouper")) if list.is_tuple() => list.get(0),
        (View::List(list), View::Str("list")) if list.is_tuple() => list.get(1),
        (View::Str(text), View::Int(index)) => {
            let index = position(index, text.chars().count());
            index.and_then(|index| text.chars().nth(index)).map(Obj::from)
        }
        (View::Time(time), View::Str(name)) => time.field(name).map(Obj::from),
        (View::Other, _) => Some(obj.get_item(key)?).filter(|found| !found.is_undefined()),
        _ => None,
    })
}

/// As [`get`], with an undefined value for what is not there.
pub fn get_or_undefined(obj: &Obj, key: &Obj) -> Result<Obj> {
    match get(obj, key)? {
        Some(found) => Ok(found),
        None => {
            let (owner, key) = (view(obj)?.describe(), known(key)?);
            Ok(Fault::undefined(format!("{} is undefined in {owner}", key.repr())).obj())
        }
    }
}

/// An index that may count from the end.
pub fn position(index: i64, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < length)
}

/// `obj[start:stop:step]`.
pub fn slice(obj: &Obj, [start, stop, step]: [Option<i64>; 3]) -> Result<Obj> {
    let step = step.unwrap_or(1);
    if step == 0 {
        fail!("a slice's step cannot be zero");
    }
    let indices = |length: usize| {
        let length = length as i64;
        let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let bound = |at: i64| (if at < 0 { at + length } else { at }).clamp(low, high);
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        count_by(start.map_or(first, bound), stop.map_or(last, bound), step).map(|at| at as usize)
    };
    match view(obj)? {
        View::Str(text) => {
            let characters = text.chars().collect_vec();
            Ok(indices(characters.len()).map(|at| characters[at]).collect::<String>().obj())
        }
        View::List(list) => {
            Ok(list.like(indices(list.len()).filter_map(|at| list.get(at)).collect()).obj())
        }
        other => Err(other.instead_of("a list or text to slice")),
    }
}

/// Python's `range`.
pub fn count_by(start: i64, stop: i64, step: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(start), move |at| at.checked_add(step))
        .take_while(move |&at| if step > 0 { at < stop } else { at > stop })
}
