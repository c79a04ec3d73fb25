//! Reads YAML 1.1 and JSON as Ansible does, and keeps each value's place and spelling.

mod build;
mod scalar;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::diagnostic::{Diagnostic, Diagnostics, Source};
use crate::value::{Data, Node, Value, Vars};
use crate::vault::Vault;
use build::Dialect;
pub use scalar::scalar;

/// How deep lists and mappings may nest.
pub const MAX_DEPTH: usize = 100;

/// How many values a file's aliases may stand for in all. Long text counts once per 64 bytes.
pub const MAX_ALIASED_VALUES: usize = 5_000_000;

/// Reads a file, which may be a vault. An empty one is a null node.
pub fn load(path: &Path, vault: &Vault) -> Result<Node> {
    parse(&vault.read_source(path)?, vault)
}

/// Parses one document, and logs its warnings.
pub fn parse(source: &Arc<Source>, vault: &Vault) -> Result<Node> {
    let mut warnings = Diagnostics::default();
    let node = parse_noting(source, vault, &mut warnings)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(node)
}

/// As [`parse`], for a caller that reports the warnings (duplicate keys) itself.
pub fn parse_noting(
    source: &Arc<Source>,
    vault: &Vault,
    warnings: &mut Diagnostics,
) -> Result<Node> {
    let dialect = if is_json(source.text()) { Dialect::Json } else { Dialect::Yaml };
    Ok(only_document(source, build::documents(source, dialect, vault, warnings)?)?)
}

/// Reads a file of variables: a mapping, or nothing.
pub fn load_vars(path: &Path, vault: &Vault) -> Result<Vars> {
    vars_of(&load(path, vault)?)
}

/// The entries of a mapping as variables. Null has none.
pub fn vars_of(node: &Node) -> Result<Vars> {
    if node.is_null() {
        return Ok(Vars::new());
    }
    let Some(entries) = node.as_map() else {
        let message = format!("expected a mapping of variables, found {}", node.describe());
        let hint = "write one `name: value` a line, with a space after the colon";
        return Err(Diagnostic::unparsable(message).at(node.place()).with_hint(hint).into());
    };
    Ok(entries.iter().map(|(key, entry)| (key.to_string().into(), entry.value.clone())).collect())
}

/// Text as finished data, for `from_yaml`.
pub fn parse_value(text: &str) -> Result<Value> {
    let (source, documents) = parse_text(text)?;
    Ok(only_document(&source, documents)?.to_value()?)
}

/// Each document of a text as finished data, for `from_yaml_all`.
pub fn parse_values(text: &str) -> Result<Vec<Value>> {
    Ok(parse_text(text)?.1.iter().map(Node::to_value).collect::<Result<_, _>>()?)
}

/// Whether the text is a JSON list or object, in which `1e3` is a number.
pub fn is_json(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn parse_text(text: &str) -> Result<(Arc<Source>, Vec<Node>), Diagnostic> {
    let source = Source::new("<text>", text);
    let mut ignored = Diagnostics::default();
    let documents = build::documents(&source, Dialect::Yaml, &Vault::default(), &mut ignored)?;
    Ok((source, documents))
}

fn only_document(source: &Arc<Source>, documents: Vec<Node>) -> Result<Node, Diagnostic> {
    match &documents[..] {
        [] => {
            Ok(Node::new(Data::Typed { value: Value::Null, spelled: "".into() }, source.at(0..0)))
        }
        [only] => Ok(only.clone()),
        [_, second, ..] => {
            Err(Diagnostic::unparsable("expected one YAML document, found a second")
                .at(second.place())
                .with_hint("remove the `---` line before it"))
        }
    }
}
