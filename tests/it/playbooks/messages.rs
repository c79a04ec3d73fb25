//! The cases of tests/conformance/messages, which compare what `debug` says with Ansible's record.

use std::fs;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::support::{Sandbox, repository};

const COUNTS: [&str; 7] =
    ["ok", "changed", "unreachable", "failed", "skipped", "rescued", "ignored"];

/// The title and the text of each part that starts with a line `MARK TITLE`.
fn parts<'t>(text: &'t str, mark: &str) -> Vec<(&'t str, &'t str)> {
    let start = Regex::new(&format!("(?m)^{mark} ")).unwrap();
    start.split(text).skip(1).map(|part| part.split_once('\n').unwrap()).collect()
}

/// What an event adds to the record.
fn lines(mut event: Value) -> Vec<String> {
    event.sort_all_objects();
    if let Some(hosts) = event["hosts"].as_object() {
        let line = |(host, tally): (&String, &Value)| {
            let counts = COUNTS.into_iter().filter(|&key| tally[key] != 0);
            format!("{host}{}", counts.map(|key| format!(" {key}={}", tally[key])).join(""))
        };
        return hosts.iter().map(line).sorted().collect();
    }
    let is_said = event["message"].is_string() && event["error"].is_null();
    let said = event["data"].get("msg").filter(|_| is_said);
    said.map(|said| format!("{}: {said}", event["host"].as_str().unwrap())).into_iter().collect()
}

/// The case's record, and its errors.
fn record(flags: &[String], text: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    sandbox
        .write("inventory", fs::read(repository("tests/conformance/messages/inventory")).unwrap());
    for (path, content) in parts(&format!("-- site.yml\n{text}"), "--") {
        sandbox.write(path, content);
    }
    let mut apply = sandbox.command(&["apply", "site.yml", "-c", "local", "-f1", "-v", "--json"]);
    let run = sandbox.finish(apply.args(flags).env("ANSIBLE_GATHERING", "explicit"));
    let said = run.stdout.lines().flat_map(|line| lines(serde_json::from_str(line).unwrap()));
    (said.chain([format!("exit {}\n", run.code)]).join("\n"), run.stderr)
}

#[test]
fn conformance_of_messages() {
    let topics = glob::glob(repository("tests/conformance/messages/*.txt").to_str().unwrap());
    let topics = topics.unwrap().map(Result::unwrap).collect_vec();
    assert!(!topics.is_empty());
    let mut differences = String::new();
    for topic in topics {
        let cases = fs::read_to_string(&topic).unwrap();
        let expected = fs::read_to_string(topic.with_extension("expected")).unwrap();
        let expected = parts(&expected, "==");
        for ((title, text), (name, wanted)) in parts(&cases, "==").into_iter().zip_eq(expected) {
            let (got, errors) = record(&shlex::split(title).unwrap()[1..], text);
            if got != wanted {
                let diff = similar::TextDiff::from_lines(wanted, &got);
                differences += &format!("== {name}\n{}{errors}", diff.unified_diff());
            }
        }
    }
    assert!(differences.is_empty(), "- is Ansible, + is slurmforge\n{differences}");
}
