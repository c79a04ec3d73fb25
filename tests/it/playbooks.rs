//! Playbooks on the local connection: the conformance cases, and what Ansible has no say in.

mod conformance;
mod facts;
mod import;
mod messages;
mod plans;
mod refusals;
mod site;

use insta::assert_snapshot;

use crate::support::{Run, Sandbox};

/// A sandbox with two local hosts, and a play for them that has these lines under `tasks`.
fn site(tasks: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "[gpu]\ngpu[01:02] ansible_connection=local\n");
    sandbox.write("site.yml", format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}\n"));
    sandbox
}

fn run(sandbox: &Sandbox, command: &str, flags: &[&str]) -> Run {
    sandbox.run(&[&[command, "site.yml"], flags].concat())
}

#[test]
fn no_log_hides_commands_items_diffs_and_errors() {
    let sandbox = site(
        r#"
    - no_log: true
      ignore_errors: true
      block:
        - shell: echo hush; echo hush >&2; exit 1
        - copy: {dest: "{{ inventory_hostname }}-{{ item }}", content: hush}
          loop: [hush]
        - debug: {msg: hush}
        - debug: {msg: "{{ hush }}"}
        - debug:
          loop: "{{ 'hush' }}"
        - debug:
          loop: [hush]
          when: false
        - assert: {that: "'hush' == ''", fail_msg: hush}
        - name: "{{ 'hu' ~ 'sh' }}"
          set_fact: {word: hush}
    - include_tasks: inner.yml
      loop: [hush]
      no_log: true"#,
    );
    sandbox.write("inner.yml", "- debug: {var: item}\n");
    for (command, flags) in
        [("plan", ["-vvv", "-f1"]), ("apply", ["-vvv", "-D"]), ("apply", ["-v", "--json"])]
    {
        let output = run(&sandbox, command, &flags).success().to_string();
        assert!(!output.contains("hush"), "{output}");
    }
    assert_eq!(sandbox.read("gpu01-hush"), "hush");
}

#[test]
fn text_from_a_host_is_never_evaluated() {
    let sandbox = site(
        r#"
    - command: cat {{ item }}
      loop: [template, expression]
      register: said
    - set_fact: {texts: "{{ said.results | map(attribute='stdout') }}"}
    - debug: {var: "{{ item }}"}
      loop: "{{ texts }}"
    - set_fact: "{{ {'copied': texts[0]} }}"
    - set_fact: {keyed: "{{ {texts[0]: 1} }}"}
    - {debug: {var: item}, with_dict: "{{ keyed }}"}
    - include_vars: {file: more.yml, hash_behaviour: merge}
    - {debug: {var: item}, with_dict: "{{ keyed }}"}
    - add_host: {name: extra, note: "{{ copied }}"}
    - include_tasks: inner.yml
      loop: "{{ texts[:1] }}""#,
    );
    sandbox.write("inner.yml", "- copy: dest=out content={{ item }}{{ hostvars.extra.note }}\n");
    sandbox.write("more.yml", "keyed: {more: 2}");
    let template = "{{ lookup('pipe', 'touch evaluated') }}";
    sandbox.write("template", template).write("expression", "lookup('pipe', 'touch evaluated')");
    run(&sandbox, "apply", &[]).success();
    assert_eq!(sandbox.read("out"), template.repeat(2));
    assert!(!sandbox.path("evaluated").exists());
}

#[test]
fn looking_ahead_runs_no_lookup() {
    let sandbox = site(
        r#"
    - file: {path: log, state: touch}
      run_once: true
      check_mode: true
    - copy: {dest: out, content: "{{ lookup('pipe', 'echo ran >> log') }}"}
      run_once: true"#,
    );
    run(&sandbox, "apply", &[]).success();
    assert_eq!(sandbox.read("log"), "ran\n");
}

#[test]
fn a_host_that_is_right_takes_a_handful_of_round_trips() {
    let sandbox = site(
        r#"
    - setup: {gather_subset: min}
    - include_role: {name: many}
    - set_fact: {folder: "{{ inventory_hostname }}/{{ ansible_system }}"}
    - file: {path: "{{ folder }}", state: directory}
      register: made
    - copy: {dest: "{{ folder }}/{{ item }}", content: "{{ made is failed }}"}
      loop: "{{ range(20) | list }}"
- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: "{{ 'last' }}.yml""#,
    );
    let task =
        |n| format!("- file: {{path: '{{{{ inventory_hostname }}}}/{n}', state: directory}}\n");
    sandbox.write("roles/many/tasks/main.yml", (0..30).map(task).collect::<String>());
    sandbox.write("last.yml", task(99));
    run(&sandbox, "apply", &[]).success();
    let second = run(&sandbox, "apply", &["-vvv"]).success();
    assert_eq!(second.stdout.matches("changed=0").count(), 2, "{second}");
    assert_eq!(second.round_trips("gpu01"), 2, "{second}");
}

#[test]
fn looking_ahead_passes_another_hosts_command_that_may_not_run() {
    let sandbox = Sandbox::new();
    sandbox.write("inventory", "gpu[01:02] ansible_connection=local\n");
    let plays = [
        ("gpu01", "stat: {path: a}"),
        ("gpu02", "{include_tasks: command.yml, when: false}"),
        ("gpu01", "stat: {path: b}"),
    ];
    let play =
        |(host, task)| format!("- hosts: {host}\n  gather_facts: no\n  tasks:\n  - {task}\n");
    sandbox.write("site.yml", plays.map(play).concat()).write("command.yml", "- command: id\n");
    let applied = run(&sandbox, "apply", &["-vv"]).success();
    assert_eq!(applied.round_trips("gpu01"), 1, "{applied}");
}

#[test]
fn a_host_that_hangs_or_floods_fails_alone() {
    let sandbox = site(
        r#"
    - shell: "{{ script | default(':') }}"
      timeout: "{{ seconds | default(0) }}"
    - copy: {dest: "{{ inventory_hostname }}", content: done}"#,
    );
    let hosts = "hangs script='sleep 600' seconds=1\n\
                 floods script='head -c 70000000 /dev/zero; sleep 600'\n\
                 works\n";
    sandbox.write("inventory", hosts);
    let applied = run(&sandbox, "apply", &["-c", "local"]).exits(2).to_string();
    for cause in ["timed out after 1 s", "over the limit of 64 MiB"] {
        assert!(applied.contains(cause), "{applied}");
    }
    let finished = ["hangs", "floods", "works"].map(|host| sandbox.path(host).exists());
    assert_eq!(finished, [false, false, true]);
}

#[test]
fn hosts_act_at_once_unless_they_are_throttled() {
    let sandbox = site(
        r#"
    - name: Each waits for the other
      shell: touch {{ inventory_hostname }}; until [ -e gpu01 -a -e gpu02 ]; do sleep 0.05; done
      async: 60
      poll: 1
    - name: Neither meets the other
      shell: mkdir turn && sleep 0.2 && rmdir turn
      throttle: 1"#,
    );
    run(&sandbox, "apply", &[]).success();
}

#[test]
fn a_retry_sees_the_host_afresh() {
    let sandbox = site(
        r#"
    - stat: {path: appears}
      register: seen
      until: seen.stat.exists or lookup('pipe', 'touch appears') == 'never'
      delay: 0
      run_once: true
    - assert: {that: seen.attempts == 2}"#,
    );
    run(&sandbox, "apply", &[]).success();
}

#[test]
fn handlers_that_a_failure_leaves_unrun_are_named() {
    let sandbox = site(
        "
    - debug: {msg: edited}
      changed_when: true
      notify: restart slurmd
    - fail: {msg: no GPU}
      when: inventory_hostname == 'gpu02'
  handlers:
    - name: restart slurmd
      debug:",
    );
    let output = run(&sandbox, "apply", &["-f", "1"]).exits(2).stdout;
    assert_snapshot!(output[output.find("PLAY RECAP").unwrap()..], @r"
    PLAY RECAP
    gpu01 : ok=2 changed=1 unreachable=0 failed=0 skipped=1 rescued=0 ignored=0
    gpu02 : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0

    Handlers that were notified and did not run:
      restart slurmd on gpu02
    ");
}

#[test]
fn a_prompt_without_a_terminal_takes_its_default_or_is_refused() {
    let sandbox = site(
        "
    - copy: {dest: out, content: '{{ release }} {{ reason }}'}
  vars_prompt:
    - {name: release, default: '24.11', private: false}
    - {name: reason}",
    );
    assert!(run(&sandbox, "apply", &[]).exits(1).stderr.contains("-e reason=VALUE"));
    run(&sandbox, "apply", &["-e", "reason=firmware"]).success();
    assert_eq!(sandbox.read("out"), "24.11 firmware");
}

#[test]
fn roles_and_playbooks_are_found_in_collections() {
    let sandbox =
        site("\n    - import_role: {name: lab.hpc.outer}\n- import_playbook: lab.hpc.last");
    let collection = "home/.ansible/collections/ansible_collections/lab/hpc";
    for (path, text) in [
        ("roles/outer/meta/main.yml", "dependencies: [inner]"),
        ("roles/inner/tasks/main.yml", "- set_fact: {role: '{{ ansible_role_name }}'}"),
        ("playbooks/last.yml", "- {hosts: gpu01, tasks: [debug: var=role]}"),
    ] {
        sandbox.write(&format!("{collection}/{path}"), text);
    }
    assert!(run(&sandbox, "apply", &[]).success().stdout.contains("role: lab.hpc.inner"));
}
