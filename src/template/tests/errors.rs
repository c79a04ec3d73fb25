use super::*;

/// Each finding as `line:column quoted text: message`.
fn shown(found: Diagnostics) -> String {
    let mut lines = found.iter().map(|finding| {
        let place = finding.place.as_ref().unwrap();
        let quoted = &place.source().text()[place.span()];
        let hint = finding.hint.as_ref().filter(|hint| hint.starts_with("did"));
        let hint = hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        format!("{}:{} {quoted}: {}{hint}", place.line(), place.column(), finding.message)
    });
    lines.join("\n")
}

fn error_of(yaml: &str) -> String {
    shown(Diagnostics::of(&result_of(yaml).unwrap_err()))
}

#[test]
fn an_error_points_at_what_to_fix() {
    let errors = [
        "gpu_count: 8\nresult: n={{ gpu_cuont }}",
        "inner: \"{{ missing | int }}\"\nresult: '{{ inner + 1 }}'",
        "node: {}\nresult: |\n  a\n  {{ node.bmc.ip }}",
        "node: {}\nkey: ip\nresult: '{{ node[key] }}'",
        "result: \"{{ 1 + 2 * 'a' }}\"",
        "result: \"{{ [2, 1] | sort(revrse=true) }}\"",
        "result: '{{ result | default(1) }}'",
        "result: '{{ 1 + }}'",
        "result: [a, '{{ [missing] }}']",
    ];
    insta::assert_snapshot!(errors.map(error_of).join("\n"), @r"
    2:14 gpu_cuont: `gpu_cuont` is undefined (did you mean `gpu_count`?)
    1:12 missing | int: `missing` is undefined
    4:6 node.bmc.ip: `node.bmc` is undefined
    3:13 node[key]: `node[key]` is undefined: there is no `ip`
    1:13 1 + 2 * 'a': `+` does not work on a number and text
    1:22 sort(revrse=true): `sort`: there is no argument `revrse` (did you mean `reverse`?)
    1:9 '{{ result | default(1) }}': this variable is defined in terms of itself
    1:17 }}: template syntax: unexpected end of variable block
    1:13 '{{ [missing] }}': `missing` is undefined
    ");
}

#[test]
fn only_a_missing_variable_counts_as_undefined() {
    let is_missing = |yaml| is_undefined(&result_of(yaml).unwrap_err().context("in a task"));
    assert!(is_missing("{a: '{{ b.c }}', result: '{{ a }}'}"));
    assert!(!is_missing("result: '{{ 1 / 0 }}'"));
}

#[test]
fn an_error_in_an_included_file_has_its_line() {
    let site = Site::new();
    let inner =
        site.write("inner.j2", "\u{feff}a\r\n{% macro m() %}\r\né {{ node.cpus }}{% endmacro %}");
    let outer = site
        .write("outer.j2", "#jinja2: lstrip_blocks: True\n{% import 'inner.j2' as i %}{{ i.m() }}");
    let error = templar().render_file(&outer, &FileOptions::default(), &site.scope("ctl01"));
    let expected = format!("{}:3:6: `node.cpus` is undefined", inner.display());
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn checking_lists_everything_unsupported() {
    let site = Site::new();
    site.write("part.j2", "{% include 'main.j2' %}\n{% if x %}");
    let main = site.write(
        "main.j2",
        "{% if false %}{{ a | defualt(1) | ansible.builtin.int }}{% endif %}\n\
         {{ a is acme.site.ready }} {{ a | map('hostlist') | selectattr('a', 'big') }}\n\
         {{ lookup('consul_kv', 'a') }} {{ rnage(3) }}{% include 'part.j2' %}",
    );
    let mut found = templar().check_file(&main, &Syntax::default());
    found.extend(templar().check(&node("{a: [ok, '{{ b | nonsense }}']}")));
    found.extend(templar().check_condition(&node("[a ==, a: b]")));
    insta::assert_snapshot!(shown(found), @r"
    1:22 defualt(1): the filter `defualt` is not supported (did you mean `default`?)
    2:9 acme.site.ready: the test `acme.site.ready` is not supported
    2:39 'hostlist': the filter `hostlist` is not supported
    2:69 'big': the test `big` is not supported
    3:11 'consul_kv': the lookup `consul_kv` is not supported
    2:9 %}: template syntax: unexpected end of input, expected end of block
    1:18 nonsense: the filter `nonsense` is not supported
    1:4 ==: template syntax: unexpected end of input, expected expression
    1:8 : expected a condition, found a mapping
    ");
}

#[test]
fn runaway_templates_are_refused() {
    let chain = (0..300).map(|n| format!("v{n}: '{{{{ v{} }}}}'\n", n + 1)).join("");
    let doubling =
        (0..40).map(|n| format!("v{n}: '{{{{ v{0} }}}}{{{{ v{0} }}}}'\n", n + 1)).join("");
    let inline = |template: &str| format!("result: \"{template}\"");
    for (yaml, expected) in [
        (chain + "result: '{{ v0 }}'", "limit of 200 levels"),
        (doubling + "v40: a\nresult: '{{ v0 }}'", "limit of 64 MiB"),
        ("result: {a: '{{ result }}'}".into(), "limit of 200 levels"),
        (inline("{{ 'ab' * 10 ** 12 }}"), "limit of 64 MiB"),
        (inline("{{ '{:>99999999999}'.format(1) }}"), "limit of 64 MiB"),
        (inline("{{ range(10 ** 12) }}"), "limit of 5000000"),
        (inline("{{ 9 ** (9 ** 9) }}"), "limit of 16384 bits"),
        (inline(&format!("{{{{ 1{} }}}}", " + 1".repeat(1000))), "limit of 200 levels"),
        (inline("{% set l = [] %}{{ l.append(l) }}{{ l }}"), "limit of 200 levels"),
        (inline("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"), "recursion limit"),
        (
            inline(
                "{% set s = 'a' * 10 ** 7 %}{% for _ in range(9999) if s is none %}{% endfor %}",
            ),
            "limit of 100000000 steps",
        ),
        (
            inline(
                "{% set n = namespace(l=1) %}{% for _ in range(20000) %}{% set n.l = [n.l] %}{% endfor %}{{ n.l }}",
            ),
            "limit of 200 levels",
        ),
    ] {
        let error = result_of(&yaml).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_file_that_includes_itself_is_refused() {
    let site = Site::new();
    for template in ["{% include 'self.j2' %}", "{{ lookup('template', 'self.j2') }}"] {
        let path = site.write("self.j2", template);
        let error = templar().render_file(&path, &FileOptions::default(), &site.scope("ctl01"));
        assert!(error.unwrap_err().to_string().contains("limit"));
    }
}
