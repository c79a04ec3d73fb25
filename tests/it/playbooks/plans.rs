//! What a plan makes of results that it cannot know.

use insta::assert_snapshot;

use super::{run, site};
use crate::support::repository;

#[test]
fn what_is_unknown_may_change_and_never_fails() {
    let sandbox = site(
        r#"
    - name: Ask
      command: touch ran
      register: asked
      changed_when: false
      failed_when: "'error' in asked.stdout"
      until: asked.rc == 0
      retries: 1000
    - assert: {that: asked.rc == 0}
    - fail: {msg: no GPU}
      when: asked.stdout == ''
    - pause: {minutes: 600}
    - copy: {dest: conditional, content: "a\n"}
      when: asked.stdout == ''
      notify: Handle
    - set_fact: {chosen: a}
      when: asked.rc == 0
    - name: Loop
      file: {path: "{{ item }}", state: directory}
      loop: "{{ asked.stdout_lines }}"
    - include_tasks: inner.yml
      when: chosen == 'a'
    - name: Include
      include_tasks: "{{ asked.stdout }}.yml"
    - debug: {msg: "{{ set_by_the_include }}"}
  handlers:
    - name: Handle
      copy: {dest: handled, content: "b\n"}"#,
    );
    sandbox.write("inner.yml", "- file: {path: included, state: directory}\n");
    assert_snapshot!(run(&sandbox, "plan", &[]).success(), @r"
    all
      fail                                  all 2 hosts
        may fail: no GPU
    ? conditional (may change)              all 2 hosts
        root:root 0644
        @@ -0,0 +1 @@
        +a
    ? file (known at apply) (may change)    all 2 hosts
    ? included/ (may change)                all 2 hosts
        root:root 0755
    ? Include (may change)                  all 2 hosts
    ? handled (may change)                  all 2 hosts
        root:root 0644
        @@ -0,0 +1 @@
        +b

    PLAY RECAP
    gpu01 : ok=12 changed=0 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0 may_change=5
    gpu02 : ok=11 changed=0 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0 may_change=5
    --- stderr
    Connecting
    ");
    for path in ["ran", "conditional", "handled", "included"] {
        assert!(!sandbox.path(path).exists(), "{path}");
    }
}

#[test]
fn nothing_makes_a_plan_act() {
    let sandbox = site(
        "
    - shell: touch ran
      check_mode: false
    - copy: {dest: written, content: a}
      check_mode: false",
    );
    run(&sandbox, "plan", &["--fail-on-changes"]).exits(3);
    assert!(!sandbox.path("ran").exists() && !sandbox.path("written").exists());
}

#[test]
fn a_failure_that_is_certain_fails_the_plan() {
    run(&site("\n    - assert: {that: groups.gpu | length > 2}"), "plan", &[]).exits(2);
}

/// Each reads `made/key`, or the folder that holds it, on the laptop.
const READERS: &[&str] = &[
    "copy: {src: made/key, dest: out}",
    "copy: {src: '{{ playbook_dir }}/made/../made/', dest: out}",
    "template: {src: made/key, dest: out}",
    "template: {src: includes.j2, dest: out}",
    "script: made/key",
    "unarchive: {src: made/key, dest: out}",
    "assemble: {src: made, dest: out, remote_src: false}",
    "copy: {content: \"{{ lookup('file', 'made/key') }}\", dest: out}",
    "copy: {content: \"{{ lookup('template', 'made/key') }}\", dest: out}",
    "copy: {content: \"{{ lookup('first_found', 'made/key') }}\", dest: out}",
    "copy: {content: \"{{ query('fileglob', 'made/k*')[0] }}\", dest: out}",
    "include_vars: made/key",
];

/// Plans the writer and then every reader, and counts the readers that fail.
fn readers_that_fail_after(writer: &str) -> usize {
    // An unread script may make anything, so it comes last but for `include_vars`.
    let is_late = |task: &&&str| ["script", "include"].iter().any(|it| task.starts_with(it));
    let (late, early): (Vec<&&str>, Vec<_>) = READERS.iter().partition(is_late);
    let tasks =
        early.iter().chain(&late).map(|it| format!("\n    - {it}\n      ignore_errors: true"));
    let sandbox = site(&format!("\n    - {writer}{}", tasks.collect::<String>()));
    sandbox.write("key", "a: 1\n").write("includes.j2", "{% include 'made/key' %}");
    let output = run(&sandbox, "plan", &["-l", "gpu01"]).success().to_string();
    assert!(!sandbox.path("made").exists() && !sandbox.path("out").exists());
    let (_, count) = output.rsplit_once("ignored=").unwrap();
    count.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn a_file_that_an_earlier_task_would_make_on_the_laptop_is_no_error() {
    for writer in [
        "fetch: {src: key, dest: made/, flat: true}",
        "file: {path: made, state: directory}\n    - copy: {content: a, dest: made/key}",
        "{shell: ./make-key, delegate_to: localhost}",
    ] {
        assert_eq!(readers_that_fail_after(writer), 0, "{writer}");
    }
}

#[test]
fn a_file_that_nothing_would_make_is_an_error() {
    for writer in [
        "fetch: {src: key, dest: elsewhere/, flat: true}",
        "{fetch: {src: key, dest: made/, flat: true}, when: false}",
        "{fetch: {src: key, dest: made/, flat: true}, check_mode: true}",
    ] {
        assert_eq!(readers_that_fail_after(writer), READERS.len(), "{writer}");
    }
}

#[test]
fn a_copy_of_a_file_that_would_be_fetched_anew_may_change() {
    let sandbox = site(
        "
    - fetch: {src: key, dest: fetched, flat: true}
    - copy: {src: fetched, dest: out}",
    );
    sandbox.write("key", "old").write("fetched", "old").write("out", "old");
    run(&sandbox, "plan", &["--fail-on-changes"]).success();
    sandbox.write("key", "new");
    let output = run(&sandbox, "plan", &[]).success().to_string();
    assert!(output.contains("? out (may change)"), "{output}");
}

#[test]
fn what_an_unread_source_may_hold_is_unknown() {
    let sandbox = site(
        "
    - copy: {content: \"{{ lookup('password', 'secret') }}\", dest: key}
    - fetch: {src: key, dest: fetched}
    - copy: {src: 'fetched/{{ inventory_hostname }}/key', dest: out/}
    - file: {path: out/key, mode: '0400'}
    - copy: {src: secret, dest: copied}",
    );
    let output = run(&sandbox, "plan", &[]).success().to_string();
    assert!(output.contains("? out/key (may change)"), "{output}");
}

#[test]
fn a_groups_shared_folder_does_not_close_the_folders_above_it() {
    let sandbox = site(&format!(
        r#"
    - import_role: {{ name: {} }}
      vars:
        slurmforge:
          storage:
            serves_nfs: false
            exports:
              - {{ path: tank/vision, gid: 3001, is_state: false, file: exports, clients: [] }}"#,
        repository("roles/nfs_server").display()
    ));
    let plan = run(&sandbox, "plan", &["--limit", "gpu01"]).success().stdout;
    let is_closed = |folder: &str| {
        let mut lines = plan.lines().skip_while(|line| !line.contains(&format!("{folder}/ ")));
        lines.nth(1).unwrap().ends_with(":3001 2770")
    };
    assert!(is_closed("tank/vision") && !is_closed("tank"), "{plan}");
}
