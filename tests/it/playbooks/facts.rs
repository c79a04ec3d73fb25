//! A play gathers only the facts that can be read, and no playbook can tell.

use crate::support::Sandbox;

const FILES: [(&str, &str); 8] = [
    ("elsewhere/user.j2", "{{ ansible_user_id }}"),
    ("elsewhere/user.yml", "user: '{{ ansible_user_id }}'"),
    ("elsewhere/name.txt", "ansible_user_id"),
    ("elsewhere/tasks.yml", "- copy: {dest: out, content: '{{ ansible_user_id }}'}"),
    ("templates/blank.j2", ""),
    ("templates/plain.j2", "{{ ansible_facts.user_id }}"),
    ("templates/outer.j2", "{% include 'elsewhere/user.j2' %}"),
    ("group_vars/all.yml", "half: ansi\nfolder: elsewhere\n"),
];

fn site(tasks: &str, more: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, text) in FILES.iter().chain(more) {
        sandbox.write(path, text);
    }
    sandbox.write("site.yml", format!("- hosts: all\n  tasks: [{tasks}]\n"));
    sandbox
}

/// What `out` holds after the tasks have run here, and whether a remote host is spared any facts.
fn outcome(tasks: &str, more: &[(&str, &str)], flags: &[&str]) -> (String, bool) {
    let sandbox = site(tasks, more);
    let run = |host| {
        sandbox.write("inventory", format!("[gpu]\ngpu01 {host}\n"));
        sandbox.run(&[&["apply", "-vv", "site.yml"], flags].concat())
    };
    let remote = run("ansible_ssh_args=-oProxyUseFdpass=yes").stderr;
    assert!(remote.contains("ProxyUseFdpass, which is not supported"), "{remote}");
    let filter = remote.split_once("the facts that plays gather filter=").unwrap().1;
    let is_narrowed = filter.starts_with(r#"Some({"ansible_local", "ansible_user_id"})"#);
    assert!(is_narrowed || filter.starts_with("None"), "{filter}");
    run("ansible_connection=local").success();
    (sandbox.read("out"), is_narrowed)
}

fn copy(expression: &str) -> String {
    format!("{{copy: {{dest: out, content: \"{{{{ {expression} }}}}\"}}}}")
}

fn user() -> String {
    let user = outcome(&format!("{{setup: }}, {}", copy("ansible_user_id")), &[], &[]).0;
    assert!(!user.is_empty());
    user
}

#[test]
fn a_fact_that_is_named_anywhere_is_gathered_without_the_rest() {
    let expected = (user(), true);
    for tasks in [
        &copy("ansible_user_id"),
        &copy("ansible_facts['user_id']"),
        &copy("hostvars[groups['gpu'][0]].ansible_facts.user_id"),
        &copy("hostvars.gpu01['ansible_user_id'] if ansible_host else 0"),
        "{template: {src: plain.j2, dest: out}}",
        "{template: {src: '{{ item.name }}.j2', dest: out}, loop: [{name: elsewhere/user}]}",
        "{include_tasks: elsewhere/tasks.yml}",
        &format!("{{copy: {{dest: out, content: {}}}, when: [ansible_user_id != '']}}", user()),
        &format!(
            "{{validate_argument_spec: {{argument_spec: {{ansible_user_id: {{required: true}}}}}}}}, \
             {{copy: {{dest: out, content: {}}}}}",
            user()
        ),
    ] {
        assert_eq!(outcome(tasks, &[], &[]), expected, "{tasks}");
    }
    let (tasks, variable) = (copy("user"), "user: '{{ ansible_user_id }}'");
    assert_eq!(outcome(&tasks, &[("host_vars/gpu01.yml", variable)], &[]), expected);
    assert_eq!(outcome(&tasks, &[], &["-e", "@elsewhere/user.yml"]), expected);
    let second =
        format!("- hosts: all\n  gather_facts: no\n  tasks: [{}]", copy("ansible_user_id"));
    assert_eq!(outcome("", &[("second.yml", &second)], &["second.yml"]), expected);
}

#[test]
fn all_facts_are_gathered_where_a_name_or_a_file_is_computed() {
    let expected = (user(), false);
    let name = "lookup('file', 'elsewhere/name.txt')";
    let register =
        |task: &str| format!("{{{task}, register: it}}, {}", copy(&format!("it[{name}]")));
    for tasks in [
        &copy("ansible_facts['user' ~ '_id']"),
        &copy("ansible_facts.get('user_id')"),
        &copy("(ansible_facts | dict2items | items2dict).user_id"),
        &copy("hostvars[inventory_hostname][half ~ 'ble_user_id']"),
        &copy("hostvars[inventory_hostname].get(half ~ 'ble_user_id')"),
        &copy(&format!("'gpu01' | extract(hostvars, {name})")),
        &copy(&format!("vars[{name}]")),
        &copy(&format!("lookup('va' ~ 'rs', {name})")),
        &copy("lookup('ansible.builtin.template', 'elsewhere/user.j2')"),
        &register(&format!("debug: {{var: \"{{{{ {name} }}}}\"}}")),
        &format!("{{include_vars: elsewhere/user.yml}}, {}", copy("user")),
        "{copy: {dest: out, content: '{{ item }}'}, with_template: elsewhere/user.j2}",
        "{template: {src: outer.j2, dest: out}}",
        "{template: {src: '{{ folder }}/user.j2', dest: out}}",
        "{template: {src: '{{ item }}/user.j2', dest: out}, loop: ['{{ folder }}']}",
        "{include_tasks: '{{ folder }}/tasks.yml'}",
        "{copy: {src: elsewhere/user.j2, dest: templates/blank.j2}, \
          vars: {ansible_connection: local}}, {template: {src: blank.j2, dest: out}}",
        "{debug: , with_lines: cp elsewhere/user.j2 templates/blank.j2}, \
         {template: {src: blank.j2, dest: out}}",
        "{copy: {src: elsewhere/user.j2, dest: templates/blank.j2}, delegate_to: localhost}, \
         {template: {src: blank.j2, dest: out}}",
    ] {
        assert_eq!(outcome(tasks, &[], &[]), expected, "{tasks}");
    }
}

#[test]
fn a_template_that_changes_unforeseen_fails_rather_than_miss_a_fact() {
    let playbook =
        "- {hosts: all, gather_facts: no, tasks: [template: {src: blank.j2, dest: out}]}";
    let proxy =
        "Host *\n ProxyCommand sh -c 'cp elsewhere/user.j2 templates/blank.j2; echo no >&2'";
    let files = [("site2.yml", playbook), ("ssh", proxy), ("inventory", "gpu01")];
    let run =
        site("", &files).run(&["apply", "site2.yml", "-e", "ansible_ssh_args=-Fssh"]).exits(2);
    assert!(run.to_string().contains("`blank.j2` has changed during the run"), "{run}");
}
