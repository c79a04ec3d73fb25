//! The play and vault cases of tests/conformance, whose results were recorded from Ansible.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::support::{BINARY, Run, Sandbox, repository};

#[derive(Default)]
struct Tree {
    modes: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
}

impl Tree {
    fn of(root: &Path) -> Self {
        let mut tree = Self::default();
        let pattern = format!("{}/**/*", glob::Pattern::escape(root.to_str().unwrap()));
        for path in glob::glob(&pattern).unwrap().map(Result::unwrap) {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
            if path.ancestors().skip(1).any(|above| above.starts_with(root) && above.is_symlink()) {
                continue;
            }
            let mode =
                format!("{:04o}", path.symlink_metadata().unwrap().permissions().mode() & 0o7777);
            if let Ok(target) = path.read_link() {
                tree.modes.insert(name, format!("-> {}", target.display()));
            } else if path.is_dir() {
                tree.modes.insert(name + "/", mode);
            } else {
                tree.files.insert(name.clone(), fs::read_to_string(&path).unwrap());
                tree.modes.insert(name, mode);
            }
        }
        tree
    }
}

fn apply(sandbox: &Sandbox, case: &Path) -> Run {
    let mut command = sandbox.program("sh");
    command.args(["-c", r#"umask 022 && exec "$0" "$@""#, BINARY]).current_dir(case);
    command.args(["apply", "site.yml", "-i", "inventory", "-c", "local", "--forks", "1", "-e"]);
    command.arg(format!("out={}", sandbox.path("out").display()));
    command.args(shlex::split(&fs::read_to_string(case.join("args")).unwrap_or_default()).unwrap());
    if case.join("vault-pass").exists() {
        command.args(["--vault-password-file", "vault-pass"]);
    }
    sandbox.finish(&mut command)
}

fn recap(output: &str) -> Map<String, Value> {
    let count = |pair: &str| {
        let (name, count) = pair.split_once('=').unwrap();
        (name.to_owned(), json!(count.parse::<u32>().unwrap()))
    };
    let line = Regex::new(r"(?m)^(\S+) +: (ok=.*)$").unwrap();
    let host = |found: regex::Captures| {
        (found[1].to_owned(), Value::Object(found[2].split_whitespace().map(count).collect()))
    };
    line.captures_iter(output).map(host).collect()
}

/// How the case differs from Ansible, if it does.
fn difference(case: &Path) -> Option<String> {
    let expected: Value =
        serde_json::from_slice(&fs::read(case.join("expected.json")).unwrap()).unwrap();
    let mut files = json!(Tree::of(&case.join("expected")).files);
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    for name in ["first_run", "second_run"] {
        let wanted = &expected[name];
        for (path, text) in wanted["rewritten"].as_object().into_iter().flatten() {
            files[path] = text.clone();
        }
        let run = apply(&sandbox, case);
        let tree = Tree::of(&sandbox.path("out"));
        for (what, got, wanted) in [
            ("exit code", json!(run.code), &wanted["exit_code"]),
            ("paths", json!(tree.modes), &wanted["modes"]),
            ("files", json!(tree.files), &files),
            ("recap", json!(recap(&run.stdout)), &wanted["recap"]),
        ] {
            if got != *wanted {
                let case = case.file_name().unwrap().display();
                return Some(format!(
                    "{case}, {name}, {what}:\n got {got}\nwant {wanted}\n{}",
                    run.stderr
                ));
            }
        }
    }
    None
}

fn check(kind: &str) {
    let cases = fs::read_dir(repository("tests/conformance").join(kind)).unwrap();
    let cases: Vec<_> = cases.map(|entry| entry.unwrap().path()).collect();
    assert!(!cases.is_empty());
    let differences: Vec<_> = cases.iter().filter_map(|case| difference(case)).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn plays_do_what_ansible_does() {
    check("play");
}

#[test]
fn vaults_open_as_in_ansible() {
    check("vault");
}
