//! What filters, tests, methods, functions and lookups share: tables of them, and their arguments.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::context::Context;
use super::fault::{Fault, Result, fail};
use super::object::{IntoObj, Obj, as_int, as_str, fault_of, items, text, truth};
use crate::diagnostic::Diagnostic;

pub struct Builtin {
    pub names: &'static [&'static str],
    /// Names in order. `*` takes any further positional arguments and `**` any further named ones.
    /// A leading `?` means that it looks at undefined values itself.
    pub parameters: &'static str,
    pub run: fn(&Call) -> Result<Obj>,
}

/// A table with one row for each: `"name" | "alias" ("its parameters") => function`.
macro_rules! builtins {
    ($($($name:literal)|+ ($parameters:expr) => $run:expr),* $(,)?) => {&[$(
        $crate::template::call::Builtin {
            names: &[$($name),+],
            parameters: $parameters,
            run: |call| $crate::template::call::adapt(call, $run),
        }
    ),*]};
}
pub(super) use builtins;

pub fn adapt<'a, T: IntoObj>(
    call: &'a Call<'a>,
    run: impl FnOnce(&'a Call<'a>) -> Result<T>,
) -> Result<Obj> {
    run(call).map(T::obj)
}

/// All the builtins of one kind, by name.
pub struct Registry {
    kind: &'static str,
    by_name: HashMap<&'static str, &'static Builtin>,
}

impl Registry {
    pub fn new(kind: &'static str, tables: &[&'static [Builtin]]) -> Self {
        let builtins = tables.iter().flat_map(|&table| table);
        let named = builtins.flat_map(|builtin| builtin.names.iter().map(move |&it| (it, builtin)));
        Self { kind, by_name: named.collect() }
    }

    /// Takes short and qualified names.
    pub fn get(&self, name: &str) -> Option<&'static Builtin> {
        let short = match name.rsplit_once('.') {
            Some((
                "ansible.builtin" | "ansible.legacy" | "community.general" | "ansible.utils"
                | "ansible.netcommon",
                short,
            )) => short,
            _ => name,
        };
        self.by_name.get(short).copied()
    }

    pub fn find(&self, name: &str) -> Result<&'static Builtin> {
        self.get(name).ok_or_else(|| {
            Diagnostic::error(format!("the {} `{name}` is not supported", self.kind))
                .with_hint("Python plugins cannot run; docs/templates.md lists what is built in")
                .suggesting(name, itertools::sorted(self.by_name.keys().copied()))
                .into()
        })
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.by_name.keys().copied()
    }
}

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Obj>,
    pub named: Vec<(String, Obj)>,
}

impl Arguments {
    /// From minijinja's form, in which the named ones are a last value.
    pub fn new(values: &[Obj]) -> Result<Self> {
        let Some((named, positional)) = values.split_last().filter(|(last, _)| last.is_kwargs())
        else {
            return Ok(Self { positional: values.to_vec(), named: Vec::new() });
        };
        let named = named.try_iter()?.map(|name| Ok((name.to_string(), named.get_item(&name)?)));
        Ok(Self { positional: positional.to_vec(), named: named.collect::<Result<_>>()? })
    }

    pub fn take(&mut self, name: &str) -> Option<Obj> {
        let index = self.named.iter().position(|(given, _)| given == name)?;
        Some(self.named.remove(index).1)
    }

    pub fn values(&self) -> impl Iterator<Item = &Obj> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }
}

impl Builtin {
    /// As a filter or a test: an undefined value going in, or met inside, comes out undefined.
    pub fn apply(&self, context: &Arc<Context>, input: &Obj, arguments: &Arguments) -> Result<Obj> {
        let fault = std::iter::once(input).chain(arguments.values()).find_map(fault_of);
        let result = match fault {
            Some(fault) if !self.parameters.starts_with('?') => Err(fault.clone()),
            _ => self.call(context, input, arguments),
        };
        match result {
            Err(fault @ Fault::Undefined(..)) => Ok(fault.obj()),
            other => other,
        }
    }

    pub fn call(&self, context: &Arc<Context>, input: &Obj, arguments: &Arguments) -> Result<Obj> {
        let call = Call { context, input, arguments, builtin: self };
        call.check().and_then(|()| (self.run)(&call)).map_err(|fault| fault.within(self.names[0]))
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.trim_start_matches('?').split_ascii_whitespace()
    }

    fn positional(&self) -> impl Iterator<Item = &'static str> {
        self.parameters().take_while(|name| !name.starts_with('*'))
    }
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub context: &'a Arc<Context>,
    /// What is filtered or tested, or whose method this is.
    pub input: &'a Obj,
    pub arguments: &'a Arguments,
    pub builtin: &'a Builtin,
}

impl<'a> Call<'a> {
    fn check(&self) -> Result<()> {
        let takes = |wanted: &str| self.builtin.parameters().any(|name| name == wanted);
        if !self.rest().is_empty() && !takes("*") {
            fail!("too many arguments");
        }
        match self.arguments.named.iter().find(|(name, _)| !takes(name) && !takes("**")) {
            Some((name, _)) => Err(Diagnostic::error(format!("there is no argument `{name}`"))
                .suggesting(name, self.builtin.parameters())
                .into()),
            None => Ok(()),
        }
    }

    /// The input as text, whatever it is.
    pub fn text(&self) -> Result<Cow<'a, str>> {
        text(self.input)
    }

    /// The input, which must be text.
    pub fn str(&self) -> Result<&'a str> {
        as_str(self.input)
    }

    pub fn items(&self) -> Result<Vec<Obj>> {
        items(self.input)
    }

    /// The arguments that `*` took.
    pub fn rest(&self) -> &'a [Obj] {
        self.arguments.positional.get(self.builtin.positional().count()..).unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&'a Obj> {
        let named = self.arguments.named.iter().rfind(|(given, _)| given == name);
        named.map(|(_, value)| value).or_else(|| {
            self.arguments.positional.get(self.builtin.positional().position(|it| it == name)?)
        })
    }

    /// An argument, unless it is `none`.
    pub fn given(&self, name: &str) -> Option<&'a Obj> {
        self.get(name).filter(|value| !value.is_none())
    }

    pub fn need(&self, name: &str) -> Result<&'a Obj> {
        self.get(name).ok_or_else(|| Fault::new(format!("the argument `{name}` is missing")))
    }

    pub fn need_text(&self, name: &str) -> Result<Cow<'a, str>> {
        text(self.need(name)?)
    }

    pub fn text_or(&self, name: &str, default: &'a str) -> Result<Cow<'a, str>> {
        self.given(name).map_or(Ok(default.into()), text)
    }

    pub fn int_or(&self, name: &str, default: i64) -> Result<i64> {
        self.given(name).map_or(Ok(default), as_int)
    }

    /// A count or a width. Negative is zero.
    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        self.given(name).map_or(Ok(default), |size| Ok(as_int(size)?.max(0) as usize))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        self.get(name).map_or(Ok(default), truth)
    }
}
