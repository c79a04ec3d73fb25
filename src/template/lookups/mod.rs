//! Lookups: `lookup('name', ...)`, `query` and `with_name`. Each gives a list.

mod laptop;
mod lists;
mod password;
mod tables;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;

use super::call::{Arguments, Builtin, Call, Registry, builtins};
use super::context::Context;
use super::fault::{Fault, Result, fail};
use super::filters::patterns::matches;
use super::object::{
    IntoObj, Obj, as_str, finish, items, join, known, one_or_many, text, truth, view,
};
use crate::value::Value;

pub static LOOKUPS: LazyLock<Registry> = LazyLock::new(|| {
    let tables = [VARIABLES, laptop::LOOKUPS, lists::LOOKUPS, password::LOOKUPS, tables::LOOKUPS];
    Registry::new("lookup", &tables)
});

static VARIABLES: &[Builtin] = builtins! {
    "vars" ("* default") => |c| each_term(c, |name| {
        let value = c.context.variable(name).or(c.get("default").cloned());
        Ok([value.unwrap_or_else(|| Fault::no_variable(name).obj())])
    }),
    "varnames" ("*") => |c| each_term(c, |pattern| {
        let names = c.context.names().into_iter();
        let names = names.map(|name| Ok(matches(c, pattern, &name, "search")?.then_some(name)));
        names.flatten_ok().collect::<Result<Vec<_>>>()
    }),
    "inventory_hostnames" ("*") => |c| {
        c.context.run.never_reuse();
        Ok(c.context.scope.select(&join(c.rest(), ",")?)?)
    },
};

/// `lookup` and `query`.
pub fn from_template(call: &Call, wants_list: bool) -> Result<Obj> {
    let Some((name, terms)) = call.rest().split_first() else { fail!("the name is missing") };
    let lookup = LOOKUPS.find(as_str(name)?)?;
    let mut arguments =
        Arguments { positional: terms.to_vec(), named: call.arguments.named.clone() };
    let wants_list = arguments.take("wantlist").as_ref().map_or(Ok(wants_list), truth)?;
    let errors = arguments.take("errors").unwrap_or("strict".obj());
    let found = match (run(call.context, lookup, &arguments, false), as_str(&errors)?) {
        (Ok(found), _) => found,
        (Err(fault @ Fault::Undefined(..)), _) => return Ok(fault.obj()),
        (Err(Fault::Failed(failure)), how @ ("ignore" | "warn"))
            if !laptop::is_refusal(&failure) =>
        {
            call.context.run.never_reuse();
            if how == "warn" {
                tracing::warn!("{failure}");
            }
            return Ok(wants_list.then(Vec::<Obj>::new).obj());
        }
        (Err(fault), _) => return Err(fault),
    };
    if wants_list {
        return Ok(found);
    }
    let items = items(&found)?;
    if let [only] = &items[..] {
        return Ok(only.clone());
    }
    let is_text: Vec<_> =
        items.iter().map(|it| view(it).map(|_| it.as_str().is_some())).try_collect()?;
    Ok(if items.is_empty() || is_text.contains(&false) { found } else { join(&items, ",")?.obj() })
}

/// `with_name: terms`.
pub fn for_loop(context: &Arc<Context>, name: &str, terms: &Obj) -> Result<Value> {
    let arguments = Arguments { positional: one_or_many(terms)?, named: Vec::new() };
    finish(&run(context, LOOKUPS.find(name)?, &arguments, true)?)
}

/// A lookup's input says whether it runs for a `with_` loop.
fn run(
    context: &Arc<Context>,
    lookup: &Builtin,
    arguments: &Arguments,
    is_loop: bool,
) -> Result<Obj> {
    context.run.read_untrusted.store(true, Relaxed);
    lookup.call(context, &is_loop.obj(), arguments)
}

/// Gathers what `look_up` finds for each term.
fn each_term<T: IntoIterator>(
    call: &Call,
    mut look_up: impl FnMut(&str) -> Result<T>,
) -> Result<Vec<T::Item>> {
    call.rest().iter().map(|term| look_up(&text(term)?)).flatten_ok().collect()
}

/// As [`each_term`], for terms such as `port section=slurm`, whose options join the call's.
fn each_term_with_options<T: IntoIterator>(
    call: &Call,
    mut look_up: impl FnMut(&str, &Call) -> Result<T>,
) -> Result<Vec<T::Item>> {
    each_term(call, |term| {
        let mut arguments =
            Arguments { positional: Vec::new(), named: call.arguments.named.clone() };
        let mut subject = Vec::new();
        for word in words(term) {
            match word.split_once('=') {
                Some((name, value)) if call.builtin.parameters().any(|known| known == name) => {
                    arguments.named.push((name.into(), value.trim_matches(['"', '\'']).obj()));
                }
                Some((name, _)) if !subject.is_empty() || !arguments.named.is_empty() => {
                    fail!("there is no option `{name}`");
                }
                _ => subject.push(word),
            }
        }
        look_up(&subject.join(" "), &Call { arguments: &arguments, ..*call })
    })
}

/// Splits at spaces that are not in quotes.
fn words(term: &str) -> impl Iterator<Item = &str> {
    let mut quote = None;
    let ends_word = move |character: char| {
        match quote {
            None if character == '"' || character == '\'' => quote = Some(character),
            Some(mark) if character == mark => quote = None,
            _ => {}
        }
        quote.is_none() && character.is_whitespace()
    };
    term.split(ends_word).filter(|word| !word.is_empty())
}

/// An option that may be spelled as text, such as `length=8` in a term.
fn number_option(call: &Call, name: &str) -> Result<Option<i64>> {
    let Some(value) = call.given(name) else { return Ok(None) };
    match text(value)?.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => fail!("`{name}` must be a whole number"),
    }
}

fn flag_option(call: &Call, name: &str, default: bool) -> Result<bool> {
    call.given(name).map_or(Ok(default), |value| Ok(known(value)?.to_flag().unwrap_or(false)))
}
