//! `debug`, `assert` and `fail`.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Call;
use crate::diagnostic::Diagnostic;
use crate::engine::job::{Attempt, Verdict};
use crate::template::{is_template, is_undefined};
use crate::value::{Data, Node, Value};

pub fn debug(call: &Call) -> Result<Attempt> {
    let verbosity = call.turn.number(call.node("verbosity"))?.unwrap_or(0.0);
    if verbosity > f64::from(call.turn.shared.options.verbosity) {
        return Ok(Attempt::skipped().with("skipped_reason", "Verbosity threshold not met."));
    }
    match (call.node("msg"), call.node("var")) {
        (Some(_), Some(_)) => {
            Err(Diagnostic::error("`debug` takes `msg` or `var`, not both").into())
        }
        (_, Some(node)) => {
            let (name, value) = variable(call, node)?;
            Ok(Attempt::ok().saying(format!("{name}: {}", shown(&value))).with(&name, value))
        }
        (node, None) => {
            let message = node.map(|node| call.turn.evaluate(node)).transpose()?;
            let message = message.filter(|m| *m != Value::Omit).unwrap_or("Hello world!".into());
            Ok(Attempt::ok().saying(shown(&message)).with("msg", message))
        }
    }
}

fn variable(call: &Call, node: &Node) -> Result<(String, Value)> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\w+(\.\w+|\[-?\d+\]|\['[\w.:/ -]*'\]|\["[\w.:/ -]*"\])*$"#)
            .expect("a valid pattern")
    });
    let written = node.spelled().filter(|_| matches!(node.data(), Data::Text(_)));
    let name = match (written.filter(|text| !is_template(text)), call.turn.evaluate(node)?) {
        (Some(expression), _) => expression.to_owned(),
        // What a template gives may be a host's text: it can name a variable, and no more.
        (None, Value::Str(name)) if PATH.is_match(&name) => name.to_string(),
        (None, value) => return Ok((written.unwrap_or("var").into(), value)),
    };
    match call.turn.templar.expression(&name, node.place(), &call.turn.scope) {
        Err(error) if is_undefined(&error) => Ok((name, "VARIABLE IS NOT DEFINED!".into())),
        value => Ok((name, value?)),
    }
}

pub fn assert(call: &Call) -> Result<Attempt> {
    let that = call.node("that").ok_or_else(|| call.missing("that"))?;
    let that = conditions(call, that)?;
    Ok(match call.turn.judge(std::slice::from_ref(&that))? {
        Verdict::Unknown => Attempt::ok().with("msg", Value::Unknown),
        Verdict::Holds => match call.value(&["success_msg"])? {
            Some(message) if call.flag("quiet")? != Some(true) => {
                Attempt::ok().saying(shown(&message)).with("msg", message)
            }
            message => Attempt::ok().with("msg", message.unwrap_or("All assertions passed".into())),
        },
        Verdict::Fails(condition) => {
            let message = call.value(&["fail_msg", "msg"])?.unwrap_or("Assertion failed".into());
            let error = Diagnostic::error(shown(&message)).at(condition.place());
            (Attempt::failed(error.with_label("this is false")).with("msg", message))
                .with("assertion", condition.to_value()?)
                .with("evaluated_to", false)
        }
    })
}

/// `that: "{{ checks }}"` stands for the conditions in that variable, not for "there are some".
fn conditions(call: &Call, that: &Node) -> Result<Node> {
    let (templar, scope) = (&call.turn.shared.quiet_templar, &call.turn.scope);
    if !that.spelled().is_some_and(is_template) {
        return Ok(that.clone());
    }
    let Ok(Value::List(items)) = templar.evaluate(that, scope) else { return Ok(that.clone()) };
    if let Some(written) = templar.written_list(that, scope) {
        return Ok(written);
    }
    if items.iter().any(|item| item.as_str().is_some()) {
        let refusal =
            Diagnostic::error("text that a template made is not evaluated as a condition")
                .with_hint("write the conditions under `that`, or in a variable that it names");
        return Err(refusal.at(that.place()).into());
    }
    let literal = |item: &Value| Node::new(Data::Literal(item.clone()), that.place().clone());
    Ok(Node::new(Data::List(items.iter().map(literal).collect()), that.place().clone()))
}

pub fn fail(call: &Call) -> Result<Attempt> {
    let message = call.value(&["msg"])?.unwrap_or("Failed as requested from task".into());
    Ok(Attempt::failed(Diagnostic::error(shown(&message))).with("msg", message))
}

/// Text as it is, and anything else as JSON.
fn shown(value: &Value) -> String {
    match value {
        Value::Str(_) | Value::Unknown => value.to_string(),
        _ => serde_json::to_string_pretty(value).unwrap_or_else(|_| value.to_string()),
    }
}
