//! `debug`, `assert` and `fail`.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Call;
use crate::diagnostic::Diagnostic;
use crate::engine::job::{Attempt, Verdict};
use crate::template::{is_template, is_undefined};
use crate::value::{Node, Value};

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
    let written = node.spelled().filter(|_| matches!(node.data(), crate::value::Data::Text(_)));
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
    Ok(match call.turn.judge(std::slice::from_ref(that))? {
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
