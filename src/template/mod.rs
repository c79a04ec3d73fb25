//! Jinja, as Ansible configures it.

mod options;
mod scope;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::diagnostic::{Diagnostics, Place};
use crate::value::{Node, Value};
use crate::vault::Vault;
pub use options::{FileOptions, Options, Syntax};
pub use scope::{Scope, Var, empty_scope, find_file, overlay};

const NOT_YET: &str = "templates are not evaluated yet";

/// Evaluates templates. One serves a whole run, and its clones share its caches.
#[derive(Clone)]
pub struct Templar;

/// A rendered template file.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// `None` if it depends on something unknown.
    pub text: Option<Arc<str>>,
    /// It read a vault value, or came from a vault file.
    pub secret: bool,
}

impl Templar {
    pub fn new(_: Vault, _: Options) -> Self {
        Self
    }

    /// For looking ahead: fails where it would run a command or make a password.
    pub fn without_effects(&self) -> Self {
        Self
    }

    /// Evaluates every template in `node`, and drops `omit` from lists and mappings.
    pub fn evaluate(&self, _: &Node, _: &Arc<dyn Scope>) -> Result<Value> {
        bail!(NOT_YET)
    }

    /// As [`Self::evaluate`], but numbers and booleans give their spelling.
    pub fn evaluate_spelled(&self, _: &Node, _: &Arc<dyn Scope>) -> Result<Value> {
        bail!(NOT_YET)
    }

    /// An expression without braces, such as debug's `var`.
    pub fn expression(&self, _: &str, _: &Place, _: &Arc<dyn Scope>) -> Result<Value> {
        bail!(NOT_YET)
    }

    /// A `when`, `until` or `that`: one condition or a list of them. `None` if it is unknown.
    pub fn condition(&self, _: &Node, _: &Arc<dyn Scope>) -> Result<Option<bool>> {
        bail!(NOT_YET)
    }

    pub fn render_file(&self, _: &Path, _: &FileOptions, _: &Arc<dyn Scope>) -> Result<Rendered> {
        bail!(NOT_YET)
    }

    /// The list that `with_NAME` loops over.
    pub fn lookup(&self, _: &str, _: Vec<Value>, _: &Place, _: &Arc<dyn Scope>) -> Result<Value> {
        bail!(NOT_YET)
    }

    /// As [`Self::lookup`], from the unevaluated value of `with_NAME`. Prefer it: as in Ansible,
    /// `with_first_found` passes over a name that has an undefined variable in it.
    pub fn lookup_node(&self, _: &str, _: &Node, _: &Arc<dyn Scope>) -> Result<Value> {
        bail!(NOT_YET)
    }

    /// Syntax errors and unknown filters, tests and lookups, anywhere in `node`.
    pub fn check(&self, _: &Node) -> Diagnostics {
        Diagnostics::default()
    }

    pub fn check_condition(&self, _: &Node) -> Diagnostics {
        Diagnostics::default()
    }

    pub fn check_file(&self, _: &Path) -> Diagnostics {
        Diagnostics::default()
    }

    /// As [`Self::check_file`], for a task that sets its own delimiters.
    pub fn check_file_with(&self, _: &Path, _: &Syntax) -> Diagnostics {
        Diagnostics::default()
    }
}

pub fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|start| text.contains(start))
}

pub fn has_lookup(_: &str) -> bool {
    false
}

/// Whether the error is about an undefined variable.
pub fn is_undefined(_: &anyhow::Error) -> bool {
    false
}
