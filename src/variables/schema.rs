//! Definitions as a JSON Schema, for a file of group_vars or host_vars.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::{Definition, Shape};
use crate::slurm::{Release, keys};

/// Editors read YAML 1.2, in which these are text.
const FLAG_WORDS: &str = "^([YyNnTtFf01]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF\
                          |[Tt]rue|TRUE|[Ff]alse|FALSE)$";

pub fn schema(definitions: &[Definition]) -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": format!("The variables of slurmforge {}", env!("CARGO_PKG_VERSION")),
        // A file may be empty or a vault, and may have the site's own variables too.
        "anyOf": [{ "type": "object", "properties": properties(definitions) }, deferred()],
        "definitions": {
            "deferred": {
                "title": "a template, a vault value or null",
                "type": ["string", "null"],
                "pattern": r"\{[{%]|^\s*\$ANSIBLE_VAULT;",
            },
        },
    })
}

fn deferred() -> Value {
    json!({ "$ref": "#/definitions/deferred" })
}

fn properties(definitions: &[Definition]) -> Map<String, Value> {
    let property = |it: &Definition| {
        let mut schema = of(&it.shape);
        schema["description"] = description(it).into();
        (it.name.into(), schema)
    };
    definitions.iter().map(property).collect()
}

/// An editor could not follow a link to another page of the docs.
fn description(definition: &Definition) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\[\]]+)\]\([^)]+\)").expect("a valid pattern"));
    let without_it =
        definition.without_it.iter().map(|it| format!("\n\nWithout it: {it}")).join("");
    LINK.replace_all(&format!("{}{without_it}", definition.meaning), "$1").into()
}

fn of(shape: &Shape) -> Value {
    json!({ "anyOf": forms(shape).into_iter().chain([deferred()]).collect_vec() })
}

/// The ways in which a value of this shape can be written.
fn forms(shape: &Shape) -> Vec<Value> {
    match shape {
        Shape::Text | Shape::Secret => vec![json!({ "type": ["string", "number", "boolean"] })],
        Shape::Flag => vec![
            json!({ "type": "boolean" }),
            json!({ "type": ["string", "integer"], "pattern": FLAG_WORDS }),
        ],
        Shape::Count => {
            vec![json!({ "type": ["integer", "string"], "minimum": 1, "pattern": "^[0-9_]+$" })]
        }
        Shape::OneOf(words) => vec![json!({ "enum": words })],
        Shape::List(item) => {
            [vec![json!({ "type": "array", "items": of(item) })], forms(item)].concat()
        }
        Shape::Named(value) => vec![json!({ "type": "object", "additionalProperties": of(value) })],
        Shape::Fields(fields) => vec![json!({
            "type": "object",
            "properties": properties(fields),
            "additionalProperties": false,
        })],
        Shape::SlurmKeys(own, section) => {
            let names = Release::KNOWN.into_iter().flat_map(|it| keys::known(*section, it));
            vec![open_mapping(own, names)]
        }
        Shape::Limits(own, keys) => vec![open_mapping(own, keys.iter().map(|key| key.name))],
        Shape::Either(shapes) => shapes.iter().flat_map(forms).collect(),
    }
}

/// Slurm takes its keys in any case, so they are offered, and `validate` alone refuses others.
fn open_mapping<'a>(own: &[Definition], names: impl Iterator<Item = &'a str>) -> Value {
    let mut properties = properties(own);
    properties.extend(names.map(|name| (name.into(), json!({}))));
    json!({ "type": "object", "properties": properties })
}
