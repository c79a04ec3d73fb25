//! `validate_argument_spec`, which a role with `argument_specs` runs first.
//!
//! As in Ansible, it only checks: a `default` in the specification sets no variable.

use anyhow::Result;

use super::Call;
use crate::diagnostic::Diagnostic;
use crate::engine::job::Attempt;
use crate::template::{Var, is_undefined};
use crate::value::{Map, Value};

pub fn validate(call: &Call) -> Result<Attempt> {
    let node = call.node("argument_spec");
    // Descriptions often quote templates, which are not meant to be evaluated.
    let spec = match node.map(|node| call.turn.evaluate(node).map_err(|error| (node, error))) {
        Some(Err((node, _))) if node.as_map().is_some() => node.to_value()?,
        spec => spec.transpose().map_err(|(_, error)| error)?.unwrap_or_default(),
    };
    let mut given = Map::new();
    for name in spec.as_map().into_iter().flat_map(|options| options.keys()) {
        let value = match call.turn.scope.get(&name.to_string()) {
            Some(Var::Node(node)) => match call.turn.evaluate(&node) {
                Err(error) if is_undefined(&error) => continue,
                value => value?,
            },
            Some(Var::Value(value)) => value,
            _ => continue,
        };
        given.insert(name.clone(), value);
    }
    given.extend(
        call.value(&["provided_arguments"])?.and_then(|v| v.as_map().cloned()).unwrap_or_default(),
    );
    let mut errors = Vec::new();
    check_options(&spec, &given, "", &mut errors);
    Ok(match errors.is_empty() {
        true => Attempt::ok().with("msg", "The arg spec validation passed"),
        false => {
            Attempt::failed(Diagnostic::error(errors.join("; "))).with("argument_errors", errors)
        }
    })
}

fn check_options(options: &Value, given: &Map, prefix: &str, errors: &mut Vec<String>) {
    for (key, option) in options.as_map().into_iter().flat_map(|options| options.iter()) {
        let name = format!("{prefix}{key}");
        match given.get(key) {
            None | Some(Value::Omit) => {
                if option.get("required").and_then(Value::to_flag) == Some(true) {
                    errors.push(format!("`{name}` is required"));
                }
            }
            Some(Value::Null | Value::Unknown) => {}
            Some(value) => check_value(option, value, &name, errors),
        }
    }
}

fn check_value(option: &Value, value: &Value, name: &str, errors: &mut Vec<String>) {
    let kind = |key| option.get(key).and_then(Value::as_str);
    let is_list = kind("type") == Some("list");
    let items = value.as_list().filter(|_| is_list).unwrap_or(std::slice::from_ref(value));
    let wanted = if is_list && value.as_map().is_none() { kind("elements") } else { kind("type") };
    for item in items.iter().filter(|item| **item != Value::Unknown) {
        if let Some(wanted) = wanted.filter(|wanted| !converts(item, wanted)) {
            errors.push(format!("`{name}` must be of type {wanted}, and is {}", item.describe()));
        }
        if let Some(choices) = option.get("choices").and_then(Value::as_list)
            && !choices.iter().any(|choice| is_same(choice, item))
        {
            errors.push(format!("`{name}` must be one of: {}", itertools::join(choices, ", ")));
        }
        if let (Some(options), Some(given)) = (option.get("options"), item.as_map()) {
            check_options(options, given, &format!("{name}."), errors);
            let unknown = given.keys().filter(|key| options.get(&key.to_string()).is_none());
            errors.extend(unknown.map(|key| format!("`{name}.{key}` is not a known option")));
        }
    }
}

fn is_same(choice: &Value, value: &Value) -> bool {
    let is_flag = |value: &Value| matches!(value, Value::Bool(_));
    choice.to_string() == value.to_string()
        || (is_flag(choice) || is_flag(value)) && choice.to_flag() == value.to_flag()
}

/// Whether Ansible can turn the value into this type.
fn converts(value: &Value, kind: &str) -> bool {
    let number = || value.to_string().trim().parse::<f64>().ok();
    match kind {
        "bool" => value.to_flag().is_some(),
        "int" => number().is_some_and(|number| number.fract() == 0.0),
        "float" => number().is_some(),
        "list" => value.as_map().is_none(),
        "dict" => {
            value.as_map().is_some() || value.as_str().is_some_and(|t| t.contains(['{', '=']))
        }
        _ => true,
    }
}
