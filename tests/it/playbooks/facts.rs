//! A play gathers only the facts that can be read, and no playbook can tell.

use crate::support::Sandbox;

const FILES: [(&str, &str); 9] = [
    // The template makes the host pass for a remote one, whose tasks cannot change these files.
    ("inventory", "[gpu]\ngpu01 ansible_connection=\"{{ 'local' }}\"\n"),
    ("elsewhere/user.j2", "{{ ansible_user_id }}"),
    ("elsewhere/user.yml", "user: '{{ ansible_user_id }}'"),
    ("elsewhere/name.txt", "ansible_user_id"),
    ("elsewhere/tasks.yml", "- copy: {dest: out, content: '{{ ansible_user_id }}'}"),
    ("templates/blank.j2", ""),
    ("templates/plain.j2", "{{ ansible_facts.user_id }}"),
    ("templates/outer.j2", "{% include 'elsewhere/user.j2' %}"),
    ("group_vars/all.yml", "half: ansi\nfolder: elsewhere\n"),
];

/// What `out` holds after the tasks, and whether facts were left out.
fn outcome(tasks: &str, more: &[(&str, &str)], flags: &[&str]) -> (String, bool) {
    let sandbox = Sandbox::new();
    for (path, text) in FILES.iter().chain(more) {
        sandbox.write(path, text);
    }
    sandbox.write("site.yml", format!("- hosts: all\n  tasks: [{tasks}]\n"));
    let run = sandbox.run(&[&["apply", "-v", "--json", "site.yml"], flags].concat()).success();
    (sandbox.read("out"), !run.stdout.contains("ansible_processor_vcpus"))
}

fn copy(expression: &str) -> String {
    format!("{{copy: {{dest: out, content: \"{{{{ {expression} }}}}\"}}}}")
}

fn user() -> String {
    let with_all_facts = format!("{{setup: }}, {}", copy("ansible_user_id"));
    let (user, is_narrowed) = outcome(&with_all_facts, &[], &[]);
    assert!(!user.is_empty() && !is_narrowed);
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
    ] {
        assert_eq!(outcome(tasks, &[], &[]), expected, "{tasks}");
    }
    let (tasks, variable) = (copy("user"), FILES[2].1);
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
        "{copy: {src: elsewhere/user.j2, dest: templates/blank.j2}, delegate_to: localhost}, \
         {template: {src: blank.j2, dest: out}}",
    ] {
        assert_eq!(outcome(tasks, &[], &[]), expected, "{tasks}");
    }
}
