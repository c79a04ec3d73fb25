//! The functions that every template has.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use minijinja::value::{Kwargs, Object};
use minijinja::{Error, ErrorKind, State};

use super::call::{Builtin, Call, Registry, builtins};
use super::fault::{Fault, Result, fail};
use super::limits::check_items;
use super::lookups;
use super::object::{Dict, Entries, IntoObj, Obj, as_int, count_by, time};

pub static FUNCTIONS: LazyLock<Registry> = LazyLock::new(|| Registry::new("function", &[TABLE]));

static TABLE: &[Builtin] = builtins! {
    "lookup" ("* **") => |c| lookups::from_template(c, false),
    "query" | "q" ("* **") => |c| lookups::from_template(c, true),
    "range" ("*") => range,
    "dict" ("* **") => entries_of_arguments,
    "namespace" ("* **") => |c| {
        let entries = entries_of_arguments(c)?.into_iter().map(|(key, it)| (key.to_string(), it));
        Ok(minijinja::functions::namespace(Some(Obj::from(Kwargs::from_iter(entries)).into()))?)
    },
    "now" ("utc fmt") => time::now,
    "undef" ("hint") => |c| Ok(Fault::undefined(c.text_or("hint", "a required variable is not set")?)),
    "joiner" ("sep") => |c| Ok(Obj::from_object(Joiner(c.text_or("sep", ", ")?.obj(), 0.into()))),
    "cycler" ("*") => |c| match c.rest() {
        [] => fail!("there is nothing to cycle"),
        items => Ok(Obj::from_object(Cycler(items.to_vec(), 0.into()))),
    },
};

/// What `dict(mapping_or_pairs, name=value)` makes.
pub fn entries_of_arguments(call: &Call) -> Result<Entries> {
    let mut entries = match call.rest() {
        [] => Entries::new(),
        [first] => Dict::entries_of(first)?,
        _ => fail!("too many arguments"),
    };
    entries
        .extend(call.arguments.named.iter().map(|(name, it)| (name.as_str().into(), it.clone())));
    Ok(entries)
}

fn range(call: &Call) -> Result<Vec<i64>> {
    let (start, stop, step) = match call.rest().iter().map(as_int).collect::<Result<Vec<_>>>()?[..]
    {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => fail!("expected a start, an end and a step that is not zero"),
    };
    check_items(usize::try_from(stop.saturating_sub(start).saturating_div(step)).unwrap_or(0))?;
    Ok(count_by(start, stop, step).collect())
}

/// Gives its separator on every call but the first.
#[derive(Debug)]
struct Joiner(Obj, AtomicUsize);

impl Object for Joiner {
    fn call(self: &Arc<Self>, _: &mut State, _: &[Obj]) -> std::result::Result<Obj, Error> {
        Ok(if self.1.fetch_add(1, Relaxed) == 0 { "".obj() } else { self.0.clone() })
    }
}

#[derive(Debug)]
struct Cycler(Vec<Obj>, AtomicUsize);

impl Object for Cycler {
    fn get_value(self: &Arc<Self>, key: &Obj) -> Option<Obj> {
        (key.as_str()? == "current").then(|| self.0[self.1.load(Relaxed) % self.0.len()].clone())
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State,
        name: &str,
        _: &[Obj],
    ) -> std::result::Result<Obj, Error> {
        match name {
            "next" => Ok(self.0[self.1.fetch_add(1, Relaxed) % self.0.len()].clone()),
            "reset" => {
                self.1.store(0, Relaxed);
                Ok(().obj())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}
