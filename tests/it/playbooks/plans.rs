//! What a plan makes of results that it cannot know.

use insta::assert_snapshot;

use super::{run, site};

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
