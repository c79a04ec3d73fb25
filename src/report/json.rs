//! Events as JSON, one object a line. `event` names the kind, and empty fields are left out.

use serde_json::{Value as Data, json};

use super::changes::{Diffs, masked};
use super::{Printed, View, diagnostics, passwords, text};
use crate::diagnostic::{Diagnostic, Kind, Place};
use crate::event::{Change, Event, HostResult};
use crate::secret::MASK;
use crate::value::Map;

#[derive(Default)]
pub struct Json {
    task: Option<String>,
    diffs: Diffs,
}

impl Json {
    pub fn render(&mut self, event: Event, view: &View) -> Printed {
        let is_result = !matches!(event, Event::Progress { .. } | Event::Diagnostic(_));
        let (kind, fields) = match event {
            Event::Section { title } => ("section", json!({ "title": title })),
            Event::TaskStarted { name, hosts, handler } => {
                self.task = Some(name.clone());
                ("task", json!({ "name": name, "hosts": hosts, "handler": handler }))
            }
            Event::Result(result) => ("result", self.result(&result, view)),
            Event::TaskFinished => {
                *self = Self::default();
                return Printed::default();
            }
            Event::Progress { message } => ("progress", json!({ "message": message })),
            Event::Note { message } => ("note", json!({ "message": message })),
            Event::Diagnostic(found) => ("diagnostic", diagnostic(&found)),
            Event::Recap(recap) => ("recap", json!(recap)),
        };
        let shown = event_line(kind, fields);
        if is_result {
            Printed { stdout: shown, ..Printed::default() }
        } else {
            Printed { stderr: shown, ..Printed::default() }
        }
    }

    fn result(&mut self, result: &HostResult, view: &View) -> Data {
        let changes: Vec<_> = result.changes.iter().map(|one| self.change(one, view)).collect();
        without_empty(json!({
            "task": self.task,
            "host": result.host,
            "status": result.status,
            "item": result.item.as_deref().map(masked),
            "delegated_to": result.delegated_to,
            "changes": changes,
            "message": result.message,
            "error": result.error.as_ref().map(diagnostic),
            "data": view.verbose.then(|| data(&result.data)),
        }))
    }

    fn change(&mut self, change: &Change, view: &View) -> Data {
        let diff = change.diff.as_ref().filter(|_| view.shows_diffs());
        without_empty(json!({
            "verb": change.verb,
            "subject": masked(&change.subject),
            "details": change.details.iter().map(|detail| masked(detail)).collect::<Vec<_>>(),
            "diff": diff.map(|diff| self.diffs.of(diff)),
        }))
    }
}

pub fn diagnostic(found: &Diagnostic) -> Data {
    let found = diagnostics::without_secrets(found);
    let place = found.place.as_ref();
    without_empty(json!({
        "kind": match found.kind {
            Kind::Warning => "warning",
            Kind::Error => "error",
            Kind::HostFailed => "host_failed",
            Kind::Unreachable => "unreachable",
            Kind::Unparsable => "unparsable",
        },
        "message": found.message,
        "file": place.map(|place| place.path().to_string_lossy()),
        "line": place.map(Place::line),
        "column": place.map(Place::column),
        "label": found.label,
        "hint": found.hint,
    }))
}

fn without_empty(mut object: Data) -> Data {
    if let Data::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    object
}

/// A task's data, less what looks like a password.
pub fn data(data: &Map) -> Data {
    fn mask(data: &mut Data) {
        match data {
            Data::Array(items) => items.iter_mut().for_each(mask),
            Data::Object(fields) => {
                for (key, value) in fields {
                    match value {
                        Data::String(_) if passwords::is_key(key) => *value = MASK.into(),
                        _ => mask(value),
                    }
                }
            }
            _ => {}
        }
    }
    let keyed_by_text = data.iter().map(|(key, value)| {
        (key.to_string(), serde_json::to_value(value).unwrap_or_else(|_| value.to_string().into()))
    });
    let mut data = Data::Object(keyed_by_text.collect());
    mask(&mut data);
    data
}

pub fn event_line(kind: &str, mut fields: Data) -> String {
    if let Data::Object(fields) = &mut fields {
        fields.shift_insert(0, "event".into(), kind.into());
    }
    line(fields)
}

/// One safe line. Secrets are masked before JSON's escapes can hide them.
pub fn line(data: Data) -> String {
    let mut line = String::new();
    for c in redacted(data).to_string().chars() {
        if text::drives_terminal(c) {
            line += &format!("\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line + "\n"
}

fn redacted(data: Data) -> Data {
    match data {
        Data::String(value) => text::redact(&value).into(),
        Data::Number(number) if text::redact(&number.to_string()).contains(MASK) => MASK.into(),
        Data::Array(items) => items.into_iter().map(redacted).collect(),
        Data::Object(fields) => {
            let field = |(key, value): (String, _)| (text::redact(&key).into(), redacted(value));
            Data::Object(fields.into_iter().map(field).collect())
        }
        other => other,
    }
}
