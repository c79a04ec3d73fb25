//! `ansible_local`: the site's own facts, from files and scripts on the host.

use std::time::Duration;

use anyhow::Result;

use crate::host::{Command, Observed, Probe};
use crate::modules::common::file_name;
use crate::value::{Map, Value};

const SCRIPT: &str = include_str!("../scripts/local_facts.sh");

pub fn listing(folder: &str) -> Command {
    Command::script(SCRIPT, ["list", folder])
}

pub fn facts(seen: &Observed, folder: &str, timeout: Duration) -> Result<Value> {
    if seen.is_planned_in(folder) {
        return Ok(Value::Unknown);
    }
    let listing = seen.query(&listing(folder))?;
    let listing = listing.text();
    let read = |path| Command::script(SCRIPT, ["read", path]).login_environment().timeout(timeout);
    seen.need(listing.split_terminator('\0').map(|path| Probe::query(read(path))))?;
    let facts = listing.split_terminator('\0').map(|path| {
        // As in Ansible, what went wrong takes the place of the fact.
        let value = seen.query(&read(path)).and_then(|output| Ok(parse(&output.check()?.text())));
        let value = match value {
            Ok(Some(value)) => value,
            Ok(None) => {
                format!("error loading facts as JSON or ini - please check content: {path}").into()
            }
            Err(error) => format!("Failure executing fact script ({path}): {error}").into(),
        };
        (file_name(path).trim_end_matches(".fact"), value)
    });
    Ok(facts.collect::<Map>().into())
}

/// JSON, or else INI with its keys in lower case.
pub fn parse(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(json) = serde_json::from_str::<serde_json::Value>(text) {
        return Some(json.into());
    }
    let mut sections: Vec<(&str, Map)> = Vec::new();
    let lines = text.lines().map(str::trim);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])) {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((name, Map::new()));
        } else {
            let (key, value) = line.split_once(['=', ':'])?;
            sections.last_mut()?.1.set(key.trim().to_lowercase(), value.trim());
        }
    }
    Some(sections.into_iter().collect::<Map>().into())
}
