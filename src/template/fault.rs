//! Why an expression has no value.
//!
//! A fault is also a template value. That is how `missing.a | default(1)` works, and how a mapping
//! with one bad entry stays usable: nothing is raised until something looks inside.

use std::fmt;
use std::sync::Arc;

use minijinja::ErrorKind;
use minijinja::value::{Object, ObjectRepr};

use super::limits::MAX_STEPS;
use crate::diagnostic::{Diagnostic, Diagnostics, Place};

pub type Result<T> = std::result::Result<T, Fault>;

/// Marks a diagnostic as one about an undefined variable, wherever it travels.
pub const UNDEFINED_LABEL: &str = "undefined here";

#[derive(Clone, Debug)]
pub enum Fault {
    /// It depends on what a plan cannot know.
    Unknown,
    /// With the variable's name, if a whole variable is missing.
    Undefined(Diagnostic, Option<Arc<str>>),
    Failed(Diagnostic),
}

macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::template::fault::Fault::new(format!($($message)*)))
    };
}
pub(super) use fail;

impl Fault {
    pub fn new(message: impl fmt::Display) -> Self {
        Self::Failed(Diagnostic::error(message.to_string()))
    }

    pub fn undefined(message: impl Into<String>) -> Self {
        Self::Undefined(Diagnostic::error(message).with_label(UNDEFINED_LABEL), None)
    }

    pub fn no_variable(name: &str) -> Self {
        let diagnostic = Diagnostic::error(format!("`{name}` is undefined"));
        Self::Undefined(diagnostic.with_label(UNDEFINED_LABEL), Some(name.into()))
    }

    /// Gives it a place, unless it has one: the innermost is the one to fix.
    pub fn at(mut self, place: impl FnOnce() -> Place) -> Self {
        if let Self::Undefined(diagnostic, _) | Self::Failed(diagnostic) = &mut self {
            diagnostic.place.get_or_insert_with(place);
        }
        self
    }

    /// Says which filter or lookup failed, unless the failure has a place of its own.
    pub fn within(mut self, name: &str) -> Self {
        if let Self::Failed(diagnostic) = &mut self
            && diagnostic.place.is_none()
        {
            diagnostic.message.insert_str(0, &format!("`{name}`: "));
        }
        self
    }

    pub fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Unknown => Diagnostic::error("this is not known until apply"),
            Self::Undefined(diagnostic, _) | Self::Failed(diagnostic) => diagnostic,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.clone().into_diagnostic().fmt(f)
    }
}

impl std::error::Error for Fault {}

impl Object for Fault {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(diagnostic)
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Diagnostics::of(&error).into_iter().next().map_or_else(|| Self::new(error), Self::Failed)
    }
}

impl From<Fault> for minijinja::Error {
    fn from(fault: Fault) -> Self {
        Self::from(ErrorKind::InvalidOperation).with_source(fault)
    }
}

impl From<minijinja::Error> for Fault {
    fn from(error: minijinja::Error) -> Self {
        let error = innermost(&error);
        let carried = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
        match (carried, error.kind(), error.detail()) {
            (Some(fault), ..) => Self::clone(fault),
            (_, ErrorKind::OutOfFuel, _) => {
                Self::new(format!("this template takes more than the limit of {MAX_STEPS} steps"))
            }
            (_, ErrorKind::SyntaxError, Some(detail)) => {
                Self::new(format!("template syntax: {detail}"))
            }
            (_, _, Some(detail)) => Self::new(detail),
            (_, kind, None) => Self::new(kind),
        }
    }
}

/// The error inside any "error in included template" wrappers.
pub fn innermost(error: &minijinja::Error) -> &minijinja::Error {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    cause.map_or(error, innermost)
}
