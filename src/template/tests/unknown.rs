use super::*;

fn scope() -> Arc<dyn Scope> {
    let result = Map::new().with("stdout", Value::Unknown).with("cmd", "ls");
    let scope =
        scope_of(&node("{lazy: '{{ u | int }}', mixed: [a, '{{ u }}'], tree: {a: '{{ u }}'}}"));
    let scope = with_value(&scope, "list", vec![Value::from("a"), Value::Unknown]);
    with_value(&with_value(&scope, "u", Value::Unknown), "result", result)
}

#[test]
fn whatever_reads_an_unknown_value_is_unknown() {
    for template in [
        "{{ u }}",
        "a{{ lazy }}",
        "{{ u.a | default(1) }}",
        "{{ u is defined }}",
        "{{ u | ternary(1, 1) }}",
        "{{ result.stdout == '' }}",
        "{{ result | to_json }}",
        "{{ result }}.",
        "{{ 'b' in list }}",
        "{{ 'b' in mixed }}",
        "{{ list == ['a', 'b'] }}",
        "{{ mixed | unique | length }}",
        "{{ mixed | flatten | length }}",
        "{{ mixed | select('defined') | length }}",
        "{{ [result] | selectattr('stdout') | length }}",
        "{{ (tree | combine({'a': {}}, recursive=true)).a }}",
        "{{ '{}'.format(result) }}",
        "{{ lookup('file', u, errors='ignore') }}",
        "{{ q('items', *mixed) | length }}",
        "{% if u %}a{% endif %}",
        "{% for a, b in [u] %}{% endfor %}",
        "{% set l = [] %}{% set _ = l.extend(u) %}{{ l }}",
        "{% set l = [] %}{% set _ = (u or l).append(1) %}{{ l }}",
    ] {
        let value = templar().evaluate(&text_node(template), &scope());
        assert_eq!(value.unwrap(), Value::Unknown, "{template}");
    }
}

#[test]
fn what_does_not_read_it_stays_known() {
    let value =
        templar().evaluate(&node("['{{ result.cmd }}', '{{ true or u }}', '{{ u }}']"), &scope());
    assert_eq!(value.unwrap(), vec!["ls".into(), true.into(), Value::Unknown].into());
}

#[test]
fn a_condition_is_unknown_unless_another_is_false() {
    let holds = |yaml| templar().condition(&node(yaml), &scope()).unwrap();
    assert_eq!(holds("[true, u == 1]"), None);
    assert_eq!(holds("[u, missing]"), None);
    assert_eq!(holds("[u, 1 > 2]"), Some(false));
}

#[test]
fn a_file_that_reads_it_has_no_text() {
    let site = Site::new();
    let path = site.write("a.j2", "{{ result.stdout }}\n");
    assert_eq!(templar().render_file(&path, &FileOptions::default(), &scope()).unwrap().text, None);
}

#[test]
fn what_a_plan_would_have_written_is_unknown_to_tests_and_globs() {
    let site = Site::new();
    let folder = site.write("old.pub", "").parent().unwrap().to_owned();
    let options = Options { dry: true, ..Options::default() };
    options.pending_files.add(&folder.join("new.key"), crate::pending::Extent::Tree);
    let templar = Templar::new(Vault::default(), options);
    let scope = with_value(&empty_scope(), "folder", folder.to_str());
    for (expression, expected) in [
        ("(folder ~ '/new.key') is exists", Value::Unknown),
        ("(folder ~ '/*.key') | fileglob | length", Value::Unknown),
        ("(folder ~ '/other.key') is file", false.into()),
        ("(folder ~ '/*.pub') | fileglob | length", 1.into()),
    ] {
        let value = templar.expression(expression, text_node(expression).place(), &scope);
        assert_eq!(value.unwrap(), expected, "{expression}");
    }
}
