//! What the command line says about a run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::words;
use crate::diagnostic::{Diagnostic, Source};
use crate::host::Mode;
use crate::secret::Secret;
use crate::value::{Data, Node, Vars};
use crate::vault::Vault;
use crate::yaml;

/// The flags of a run. What is not set here comes from the configuration.
#[derive(Clone, Default)]
pub struct Options {
    pub mode: Mode,
    pub diff: bool,
    pub limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub extra_vars: Vars,
    /// With 1, hosts act strictly in order. The fleet enforces any other bound.
    pub forks: Option<usize>,
    pub connection: Option<String>,
    pub remote_user: Option<String>,
    pub private_key: Option<PathBuf>,
    pub ssh_password: Option<Secret>,
    pub r#become: bool,
    pub become_user: Option<String>,
    pub become_password: Option<Secret>,
    pub force_handlers: bool,
    pub verbosity: u8,
    /// For `vars_prompt` and `pause`. `None` when there is no terminal.
    pub questions: Option<Arc<dyn Questions>>,
}

/// Asks the user. Calls come one at a time, on a thread that may block.
pub trait Questions: Send + Sync {
    fn line(&self, question: &str) -> Result<String>;
    fn secret(&self, question: &str) -> Result<Secret>;
}

/// The variables of all `-e` flags: `@FILE`, inline YAML or JSON, or `name=value` pairs.
pub fn extra_vars(arguments: &[String], vault: &Vault) -> Result<Vars> {
    let mut vars = Vars::new();
    for argument in arguments {
        let source = Source::new("--extra-vars", argument);
        if let Some(path) = argument.strip_prefix('@') {
            vars.extend(yaml::load_vars(Path::new(path), vault)?);
        } else if argument.trim_start().starts_with(['{', '[']) {
            vars.extend(yaml::vars_of(&yaml::parse(&source, vault)?)?);
        } else {
            for span in words::split(argument).spans {
                let Some((name, value)) = words::pair(&argument[span.clone()]) else {
                    return Err(Diagnostic::error("expected `name=value`")
                        .at(&source.at(span))
                        .with_hint("quote a value that has spaces, and put @ before a file's name")
                        .into());
                };
                // A source of its own, so that an error about one value quotes no other.
                let place = Source::new("--extra-vars", &argument[span]).whole();
                vars.insert(name.into(), Node::new(Data::Text(value.into()), place));
            }
        }
    }
    Ok(vars)
}
