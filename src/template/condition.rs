//! Conditions: `when`, `until`, `that` and their kin.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::compile::Form;
use super::context::Context;
use super::fault::{Fault, Result};
use super::object::{View, text, truth, view};
use crate::diagnostic::{Diagnostic, Place};
use crate::value::{Data, Node, Value};

/// A list holds if all its items do. It stops at the first that does not.
pub fn holds(context: &Arc<Context>, node: &Node) -> Result<bool> {
    match node.data() {
        Data::List(items) => {
            let mut so_far = Ok(true);
            for item in items {
                match holds(context, item) {
                    Ok(true) => {}
                    Ok(false) => return Ok(false),
                    Err(Fault::Unknown) => so_far = Err(Fault::Unknown),
                    // What is unknown may be false, and then this would never have been reached.
                    Err(fault) => return so_far.and(Err(fault)),
                }
            }
            so_far
        }
        Data::Text(text) if text.trim().is_empty() => Ok(true),
        Data::Text(text) => {
            let expression = splice(context, text.trim(), node.place())?;
            let value = context.render(&expression, Form::Expression, node.place())?;
            truth(&value)
        }
        Data::Typed { value, .. } | Data::Literal(value) => match value {
            Value::Null => Ok(true),
            Value::Unknown => Err(Fault::Unknown),
            Value::Str(_) => Err(not_a_condition(node).into()),
            _ => Ok(value.is_truthy()),
        },
        Data::Sealed(_) | Data::Map(_) => Err(not_a_condition(node).into()),
    }
}

pub fn not_a_condition(node: &Node) -> Diagnostic {
    let (found, hint) = match node.data() {
        Data::Map(_) => {
            ("a mapping", "put the whole condition in quotes: YAML reads `: ` as a key")
        }
        _ => ("tagged text", "write the expression without `!unsafe` or `!vault`"),
    };
    Diagnostic::error(format!("expected a condition, found {found}"))
        .at(node.place())
        .with_hint(hint)
}

/// Where the first template outside quotes starts and ends.
pub fn embedded_template(text: &str) -> Option<(usize, usize)> {
    let (mut quote, mut escaped) = (None, false);
    for (at, character) in text.char_indices() {
        match quote {
            Some(mark) if character == mark && !escaped => quote = None,
            None if character == '\'' || character == '"' => quote = Some(character),
            None if text[at..].starts_with("{%") => return Some((0, text.len())),
            None if text[at..].starts_with("{{") => {
                let is_whole = at == 0 && text.ends_with("}}") && !text[2..].contains("{{");
                let end = text[at..].find("}}").filter(|_| !is_whole);
                return Some((at, end.map_or(text.len(), |end| at + end + 2)));
            }
            _ => {}
        }
        escaped = !escaped && character == '\\';
    }
    None
}

/// Ansible 2.16 renders a condition that has braces, and reads the result as the expression.
/// Text that may come from a host is let into it only as a single word or number.
fn splice(context: &Arc<Context>, mut rest: &str, place: &Place) -> Result<String> {
    let mut expression = String::new();
    while let Some((start, end)) = embedded_template(rest) {
        let template = &rest[start..end];
        let value = context.render(template, Form::Inline, place)?;
        let inside = template.strip_prefix("{{").and_then(|it| it.strip_suffix("}}"));
        let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
        expression += &rest[..start];
        match (view(&value)?, inside.filter(|_| !template.contains("{%"))) {
            (View::Str(text), _)
                if context.run.read_untrusted.load(Relaxed) && !is_word(text.trim()) =>
            {
                return Err(Diagnostic::error("this condition would run a value as an expression")
                    .at(place)
                    .with_hint("leave out the `{{ }}`: a condition is already an expression")
                    .into());
            }
            (View::Str(_) | View::Bool(_) | View::Int(_) | View::Float(_) | View::None, _) => {
                expression += &text(&value)?;
            }
            (_, Some(inside)) => expression += &format!("({})", inside.trim_matches('-')),
            (_, None) => expression += if truth(&value)? { "true" } else { "false" },
        }
        rest = &rest[end..];
    }
    expression += rest;
    Ok(if expression.trim().is_empty() { "true".into() } else { expression })
}
