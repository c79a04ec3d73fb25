//! `slurmforge inventory`, and the recorded inventory and pattern cases of tests/conformance.

use std::fs;
use std::path::Path;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Run, Sandbox, repository};

fn recorded(path: &Path) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(path).ok()?).unwrap())
}

fn run_case(case: &Path, args: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["inventory", "-i", "inventory"]);
    if case.join("vault-pass").exists() {
        command.args(["--vault-password-file", "vault-pass"]);
    }
    sandbox.finish(command.args(args).current_dir(case))
}

/// A listing in the recorded form: unsafe text unwrapped, and vault values decrypted.
fn unwrapped(value: &Value, case: &Path) -> Value {
    if let Some(ciphertext) = value.get("__ansible_vault").and_then(Value::as_str) {
        let password = case.join("vault-pass");
        let args = ["vault", "decrypt", "--vault-password-file", password.to_str().unwrap()];
        return Sandbox::new().run_with_input(&args, ciphertext).success().stdout.into();
    }
    match value.get("__ansible_unsafe").unwrap_or(value) {
        Value::Object(map) => map.iter().map(|(key, it)| (key, unwrapped(it, case))).collect(),
        Value::Array(items) => items.iter().map(|item| unwrapped(item, case)).collect(),
        other => other.clone(),
    }
}

fn listing(run: Run) -> Value {
    serde_json::from_str(&run.success().stdout).unwrap()
}

#[test]
fn recorded_inventories_read_as_in_ansible() {
    let cases: Vec<_> = fs::read_dir(repository("tests/conformance/inventory")).unwrap().collect();
    assert!(cases.len() >= 32);
    for case in cases.into_iter().map(|entry| entry.unwrap().path()) {
        let run = run_case(&case, &["--list"]);
        let Some(departure) = recorded(&case.join("departure.json")) else {
            let expected = recorded(&case.join("expected.json")).unwrap();
            assert_eq!(unwrapped(&listing(run), &case), expected, "{case:?}");
            continue;
        };
        if let Some(place) = departure["refused_at"].as_str() {
            assert!(run.code == 4 && run.stdout.is_empty() && run.stderr.contains(place), "{run}");
            continue;
        }
        let listing = listing(run);
        for (group, hosts) in departure["groups"].as_object().unwrap() {
            assert_eq!(&listing[group]["hosts"], hosts, "{case:?}");
        }
    }
}

#[test]
fn recorded_patterns_select_as_in_ansible() {
    let case = repository("tests/conformance/patterns");
    let lines = |run: &Run| json!(run.stdout.lines().collect::<Vec<_>>());
    for entry in recorded(&case.join("cases.json")).unwrap().as_array().unwrap() {
        let pattern = entry["pattern"].as_str().unwrap();
        let run = run_case(&case, &["--list-hosts", "all", "--limit", pattern]);
        assert_eq!(
            (&json!(run.code), &lines(&run)),
            (&entry["exit_code"], &entry["hosts"]),
            "{pattern}"
        );
        let run = run_case(&case, &["--list-hosts", pattern]);
        assert_eq!(lines(&run), entry["hosts_as_play_pattern"], "{pattern}");
    }
}

#[test]
fn graph_and_host_look_as_in_ansible() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "[a]\nh\n[p:children]\na\n[e]\n[p:vars]\nv=1");
    sandbox.write("group_vars/all.yml", "cwd: 1");
    assert_snapshot!(sandbox.run(&["inventory", "--graph"]), @r"
    @all:
      |--@ungrouped:
      |--@p:
      |  |--@a:
      |  |  |--h
      |--@e:
    ");
    assert_snapshot!(sandbox.run(&["inventory", "--graph", "p", "--vars"]), @r"
    @p:
      |--@a:
      |  |--h
      |  |  |--{cwd = 1}
      |  |  |--{v = 1}
      |--{v = 1}
    ");
    assert_snapshot!(sandbox.run(&["inventory", "--host", "h"]), @r#"
    {
        "cwd": 1,
        "v": 1
    }
    "#);
    sandbox.run(&["inventory", "--host", "absent"]).exits(1);
}

#[test]
fn scripts_and_host_lists_are_sources() {
    let sandbox = Sandbox::new();
    let script = |list: Value| {
        format!("#!/bin/sh\n[ $1 = --list ] && echo '{list}' || echo '{{\"asked\": \"'$2'\"}}'")
    };
    let with_meta = json!({"a": ["h1"], "_meta": {"hostvars": {"h1": {"n": 1}}}});
    sandbox.write_executable("inventory/one", &script(with_meta));
    let without = json!({"b": {"hosts": ["h2"], "children": ["a"], "vars": {"v": true}}});
    sandbox.write_executable("inventory/two", &script(without));
    let run = sandbox.run(&["inventory", "-i", "inventory", "-i", "x:22,y[1-2]", "--list"]);
    let hostvars = json!({"h1": {"n": 1, "v": true}, "h2": {"asked": "h2", "v": true}, "x": {"ansible_port": 22}});
    let expected = json!({
        "_meta": {"hostvars": hostvars},
        "all": {"children": ["ungrouped", "b"]},
        "a": {"hosts": ["h1"]},
        "b": {"children": ["a"], "hosts": ["h2"]},
        "ungrouped": {"hosts": ["x", "y1", "y2"]},
    });
    assert_eq!(listing(run), expected);

    sandbox.write_executable("inventory/two", "#!/bin/sh\necho '{}'; exit 3");
    let run = sandbox.run(&["inventory", "--list"]).exits(4);
    assert!(run.stdout.is_empty() && run.stderr.contains("`inventory/two --list` failed"), "{run}");
}

#[test]
fn ansible_cfg_names_the_inventory_and_what_it_skips() {
    let sandbox = Sandbox::new();
    sandbox
        .write("ansible.cfg", "[defaults]\ninventory = site\n[inventory]\nignore_patterns = ^old");
    sandbox.write("site/hosts", "h1").write("site/old-hosts", "h2");
    assert_eq!(sandbox.run(&["inventory", "--list-hosts"]).success().stdout, "h1\n");
}

#[test]
fn variables_that_are_lost_get_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory/hosts", "h").write("inventory/group_vars/all.yml", "a: 1\na: 2");
    sandbox.write("inventory/group_vars/all.yaml", "b: 1");
    let run = sandbox.run(&["inventory", "--host", "h"]);
    assert!(
        run.stderr.contains("all.yml:2:1") && run.stderr.contains("all.yaml is not read"),
        "{run}"
    );
    assert_eq!(listing(run), json!({"a": 2}));
}
