//! A module as the engine sees it.

use std::sync::Arc;

use anyhow::Result;

use super::runner::{AnyModule, Prepared, Subject};
use super::{Laptop, Module, arguments};
use crate::diagnostic::Diagnostic;
use crate::host::Unknowable;
use crate::value::{Map, Value};

/// The parameter that takes a task's free-form text.
pub const FREE_FORM_KEY: &str = "cmd";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FreeForm {
    None,
    /// A command line, from which only the [`Spec::inline_parameters`] are taken as `key=value`.
    CommandLine,
}

type Build = fn(Map, &dyn Laptop) -> Result<Arc<dyn AnyModule>>;

pub struct Spec {
    pub name: &'static str,
    pub qualified_names: &'static [&'static str],
    pub summary: &'static str,
    pub results: &'static [&'static str],
    pub backup_result: &'static str,
    pub free_form: FreeForm,
    /// It runs a free-form command, so looking further ahead is wasted.
    pub is_barrier: bool,
    pub read_only: bool,
    pub writes_on_laptop: bool,
    parameters: fn() -> Vec<&'static str>,
    check: fn(Map) -> Result<()>,
    build: Build,
}

impl Spec {
    pub const fn of<M: Module>() -> Self {
        Self {
            name: short(M::NAMES[0]),
            qualified_names: M::NAMES,
            summary: M::SUMMARY,
            results: M::RESULTS,
            backup_result: M::BACKUP_RESULT,
            free_form: M::FREE_FORM,
            is_barrier: matches!(M::FREE_FORM, FreeForm::CommandLine),
            read_only: M::READ_ONLY,
            writes_on_laptop: M::WRITES_ON_LAPTOP,
            parameters: arguments::parameters::<M>,
            check: |given| parse::<M>(given).map(drop),
            build: |given, laptop| {
                let mut module = parse::<M>(given)?;
                module.prepare(laptop)?;
                Ok(Arc::new(module))
            },
        }
    }

    /// Every name that it goes by.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.qualified_names.iter().flat_map(|name| [short(name), name])
    }

    /// Its parameters and their aliases.
    pub fn parameters(&self) -> Vec<&'static str> {
        (self.parameters)()
    }

    /// The parameters that may stand in a free-form command line.
    pub fn inline_parameters(&self) -> &'static [&'static str] {
        match self.free_form {
            FreeForm::None => &[],
            FreeForm::CommandLine => &[
                "chdir",
                "creates",
                "executable",
                "removes",
                "stdin",
                "stdin_add_newline",
                "strip_empty_ends",
                "warn",
            ],
        }
    }

    /// Refuses a name that is not a parameter. The caller knows its place.
    pub fn check_parameter(&self, name: &str) -> Result<(), Diagnostic> {
        arguments::check_name(self.name, name, &self.parameters())
    }

    /// Every check that needs no host and no file. With an unknown value, only names are checked.
    pub fn check(&self, arguments: Map) -> Result<()> {
        self.check_names(&arguments)?;
        if arguments.values().any(Value::has_unknown) { Ok(()) } else { (self.check)(arguments) }
    }

    /// Reads the arguments, renders templates and finds local files.
    pub fn prepare(&'static self, arguments: Map, laptop: &dyn Laptop) -> Result<Prepared> {
        self.check_names(&arguments)?;
        let subject = Subject::of(&arguments);
        let is_known = !arguments.values().any(Value::has_unknown);
        match is_known.then(|| (self.build)(arguments, laptop)).transpose() {
            Err(error) if error.is::<Unknowable>() => {
                Ok(Prepared::new(self, subject.with_unread_source(), None))
            }
            module => Ok(Prepared::new(self, subject, module?)),
        }
    }

    fn check_names(&self, given: &Map) -> Result<(), Diagnostic> {
        let known = self.parameters();
        let mut names = given.iter().filter(|(_, value)| **value != Value::Omit);
        names.try_for_each(|(name, _)| arguments::check_name(self.name, &name.to_string(), &known))
    }
}

pub(super) fn parse<M: Module>(mut given: Map) -> Result<M> {
    for &(name, meaning) in M::NULL_MEANS {
        if given.get(name) == Some(&Value::Null) {
            given.set(name, meaning);
        }
    }
    let module: M = arguments::parse(given)?;
    module.check()?;
    Ok(module)
}

const fn short(name: &'static str) -> &'static str {
    let mut start = name.len();
    while start > 0 && name.as_bytes()[start - 1] != b'.' {
        start -= 1;
    }
    name.split_at(start).1
}
