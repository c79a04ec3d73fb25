//! What cannot run is refused with its place, before any host changes.

use insta::assert_snapshot;
use itertools::Itertools;

use super::{run, site};

/// Each finding's first line, and its place.
fn findings(stderr: &str) -> String {
    let starts = |line: &&str| ["error", "warning", "-->"].iter().any(|s| line.starts_with(s));
    stderr.lines().map(str::trim).filter(starts).join("\n").replace("\n-->", " @")
}

#[test]
fn everything_unsupported_is_listed_at_once() {
    let sandbox = site(
        r#"
    - file: {path: changed, state: directory}
    - gpu_info:
    - copy: {dest: a, content: b, moed: "0644"}
    - debug: {msg: "{{ 1 | no_such_filter }}"}
      whne: true
    - command: sleep 60
      async: 60
      poll: 0
      become_method: su
      connection: docker
    - debug:
      with_etcd: [a]
    - file: {path: a, state: gone}
    - meta: refresh_inventory
    - include_tasks: inner.yml
      become: true
    - include_tasks: "os-{{ flavour }}.yml"
    - import_tasks: missing.yml
    - include_role: {name: missing}
    - template: {src: a.j2, dest: a}
      notify: restart
    - template: {src: missing.j2, dest: a}
- hosts: all
  strategy: debug
  serial: half
  task: []"#,
    );
    sandbox.write("library/gpu_info.py", "").write("vars_plugins/cmdb.py", "");
    sandbox.write("inner.yml", "- zypper: name=a\n").write("os-arch.yml", "- pacman: name=a\n");
    sandbox.write("templates/a.j2", "a\n{{ a is no_such_test }}\n");
    assert_snapshot!(findings(&run(&sandbox, "apply", &[]).exits(4).stderr), @r"
    error: vars_plugins/cmdb.py is a Python plugin, which cannot run
    error: the module `gpu_info` is not supported @ site.yml:5:7
    error: `copy` does not support the parameter `moed` @ site.yml:6:41
    error: `whne` is not a keyword of a task @ site.yml:8:7
    error: the filter `no_such_filter` is not supported @ site.yml:7:28
    error: the become method `su` is not supported @ site.yml:12:22
    error: the connection `docker` is not supported @ site.yml:13:19
    error: `poll: 0`, which leaves a task running, is not supported @ site.yml:11:13
    error: the lookup `etcd` is not supported @ site.yml:15:7
    error: `state`: expected one of absent, directory, file, hard, link, touch, found `gone` @ site.yml:16:7
    error: `meta: refresh_inventory` is not supported @ site.yml:17:7
    error: an include cannot have `become` @ site.yml:19:7
    error: the module `zypper` is not supported @ inner.yml:1:3
    warning: the module `pacman` is not supported @ $SANDBOX/os-arch.yml:1:3
    error: cannot find the file of tasks `missing.yml` @ site.yml:21:7
    error: cannot find the role `missing` @ site.yml:22:7
    error: the test `no_such_test` is not supported @ $SANDBOX/templates/a.j2:2:9
    warning: cannot find the file `missing.j2` @ site.yml:25:23
    error: `task` is not a keyword of a play @ site.yml:29:3
    error: this strategy is not supported @ site.yml:27:13
    error: expected a number of hosts or a percentage, found `half` @ site.yml:28:11
    ");
    assert!(!sandbox.path("changed").exists());
}

#[test]
fn a_file_for_another_system_is_refused_only_where_it_would_run() {
    let play = "
- hosts: all
  tasks:
    - file: {path: changed, state: directory}
    - include_tasks: other.yml
      when: (ansible_os_family == 'Plan 9') != is_reached | bool";
    let sandbox = site("");
    sandbox.write("site.yml", play).write("other.yml", "- pacman: name=a\n");
    run(&sandbox, "apply", &["-e", "is_reached=yes"]).exits(4);
    assert!(!sandbox.path("changed").exists());
    assert!(run(&sandbox, "apply", &["-e", "is_reached=no"]).success().stderr.contains("pacman"));
}

#[test]
fn a_plugin_that_replaces_a_module_is_not_passed_over() {
    let sandbox = site("\n    - ansible.builtin.ping:\n    - ping:");
    sandbox.write("library/ping.py", "");
    assert_snapshot!(findings(&run(&sandbox, "validate", &[]).exits(4).stderr), @r"error: library/ping.py replaces `ping`, and Python plugins cannot run @ site.yml:5:7");
}

#[test]
fn recursion_has_an_end() {
    let sandbox = site("\n    - include_tasks: again.yml");
    sandbox.write("again.yml", "- block:\n    - include_tasks: again.yml\n");
    assert!(run(&sandbox, "apply", &[]).exits(2).stderr.contains("limit of 128"));
    sandbox.write("again.yml", "- import_tasks: again.yml\n");
    assert!(run(&sandbox, "apply", &[]).exits(4).stderr.contains("imports itself"));
    sandbox.write("again.yml", "- import_role: {name: a}\n");
    sandbox.write("roles/a/meta/main.yml", "dependencies: [b]\n");
    sandbox.write("roles/b/meta/main.yml", "dependencies: [a]\n");
    assert!(run(&sandbox, "apply", &[]).exits(4).stderr.contains("depends on itself"));
}

#[test]
fn tags_that_select_nothing_are_refused_unless_a_template_may_bring_them() {
    let sandbox = site(
        r#"
    - {debug: {msg: a}, tags: [config, fast]}
    - {include_tasks: inner.yml, tags: outer}
    - {include_tasks: "{{ 'inner' }}.yml", tags: late}"#,
    );
    sandbox.write("inner.yml", "- {debug: {msg: b}, tags: inner}\n");
    let unknown = "--tags confg: no task has that tag";
    for (flags, code, expected) in [
        ("--tags confg", 1, format!("error: {unknown}")),
        ("--tags fast,confg", 0, format!("warning: {unknown}")),
        ("--tags late,confg", 0, format!("warning: {unknown}, unless a template brings it")),
        (
            "--tags inner",
            1,
            "error: --tags inner: that tag is only in an include that is not selected".into(),
        ),
        (
            "--tags fast --skip-tags slow",
            0,
            "warning: --skip-tags slow: no task has that tag".into(),
        ),
        ("--tags outer,inner", 0, String::new()),
        ("--tags always --skip-tags inner", 0, String::new()),
    ] {
        let ran = run(&sandbox, "apply", &flags.split(' ').collect_vec()).exits(code);
        assert_eq!(findings(&ran.stderr), expected, "{flags}");
    }
}
