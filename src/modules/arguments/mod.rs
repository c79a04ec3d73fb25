//! Reads a task's arguments into a module's struct, with Ansible's conversions.

mod lenient;
mod names;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::de::{self, DeserializeOwned};

pub use names::parameters;

use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value};

/// Starts the name of a field that holds a group of shared parameters.
const GROUP: &str = "..";

pub fn parse<T: DeserializeOwned>(arguments: Map) -> Result<T, Diagnostic> {
    let arguments = Value::from(arguments);
    T::deserialize(lenient::Lenient::group(&arguments)).map_err(|Error(why)| Diagnostic::error(why))
}

pub fn check_name(module: &str, name: &str, known: &[&'static str]) -> Result<(), Diagnostic> {
    if known.contains(&name) {
        return Ok(());
    }
    Err(Diagnostic::error(format!("`{module}` does not support the parameter `{name}`"))
        .with_hint(format!("it supports {}", known.join(", ")))
        .suggesting(name, known.iter().copied()))
}

#[derive(Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self(format!("the parameter `{field}` is required"))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self(format!("the parameter `{field}` is given twice, under different names"))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self(format!("expected one of {}, found `{variant}`", expected.join(", ")))
    }
}
