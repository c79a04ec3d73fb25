//! Compares with what Ansible gave for `recorded/cases.txt`. `recorded/record.py` records it anew.

use serde_json::{Value as Json, json};

use super::*;

/// Where slurmforge's result is meant to differ, as `docs/templates.md` lists.
fn departures() -> Vec<(&'static str, Json)> {
    let value = |value: Json| json!({ "value": value });
    vec![
        // ansible-core 2.19 refuses these.
        ("= 'a' if false", value(json!(""))),
        ("= ('a' if false) | default('d')", value(json!(""))),
        ("= ['a' if false]", value(json!([""]))),
        ("file: {{ 'a' if false }}⏎", value(json!("\n"))),
        ("= range(3)", value(json!([0, 1, 2]))),
        ("= with_omit | to_json", value(json!(r#"{"a": 1, "c": [1]}"#))),
        ("= partial | dict2items | map(attribute='key')", value(json!(["name", "broken"]))),
        ("= (partial | combine({'x': 1})).name", value(json!("gpu01"))),
        (
            "= nodes | groupby('type', default='H100') | map('first')",
            value(json!(["a100", "H100"])),
        ),
        ("= lookup('first_found', ['motd']) | basename", value(json!("motd"))),
        ("= lookup('first_found', [missing, 'vars.yml']) | basename", value(json!("vars.yml"))),
        ("when: {{ 'gpus > 40' }}", value(json!(false))),
        (
            "file: #jinja2: lstrip_blocks: \"True\"⏎  {% if true %}a{% endif %}⏎",
            value(json!("a\n")),
        ),
        // These show how Python keeps its objects.
        ("x{{ range(3) }}", value(json!("x[0, 1, 2]"))),
        ("= {'a': nics, 'b': nics} | to_yaml", value(json!("a: [ib0, ib1]\nb: [ib0, ib1]\n"))),
        (
            "= [[3, 1, 2] | union([0]), [3, 2, 1] | difference([2]), [3, 2, 1] | intersect([1, 3])]",
            value(json!([[3, 1, 2, 0], [3, 1], [3, 1]])),
        ),
        ("= {'z': 1, 'a': 2} | json_query('*')", value(json!([2, 1]))),
        (
            "= [[3, 1, 3] | union([2, 1]) | sort, [3, 1, 3] | intersect([3]), [3, 1, 3] | difference([1]), [1, 2] | symmetric_difference([2, 3]) | sort, [{'a': 1}, {'a': 2}] | difference([{'a': 1}]), ['a', 'A'] | difference([]) | sort]",
            value(json!([[1, 2, 3], [3], [3], [1, 3], [{"a": 2}], ["a", "A"]])),
        ),
        // Ansible evaluates a lookup's file once more, with the usual delimiters.
        (
            "= [lookup('template', 'line.j2'), lookup('template', 'list.j2'), lookup('template', 'line.j2', variable_start_string='[[', variable_end_string=']]')]",
            value(json!([
                "gpu01 -\n",
                ["ib0", "ib1"],
                "{{ word }} {{ suffix | default(\"-\") }}\n"
            ])),
        ),
        // Not supported.
        ("= 1, 2", json!({"fails": true})),
        ("= +gpus", json!({"fails": true})),
        ("{% for x in 1, 2 %}{{ x }},{% endfor %}", json!({"fails": true})),
        ("= node | to_nice_yaml(default_style='\"')", json!({"fails": true})),
        ("= word is vault_encrypted", json!({"fails": true})),
    ]
}

fn run(case: &str, site: &Arc<Site>, templar: &Templar) -> Result<Value> {
    let scope = site.scope("ctl01");
    let case = case.replace('⏎', "\n").replace('␍', "\r");
    match case.split_once(' ') {
        Some(("when:", text)) => Ok(templar.condition(&text_node(text), &scope)?.into()),
        Some(("var:", text)) => templar.expression(text, text_node(text).place(), &scope),
        Some(("file:", text)) => {
            let path = site.write("case.j2", text);
            Ok(templar.render_file(&path, &FileOptions::default(), &scope)?.text.into())
        }
        Some(("=", text)) => templar.evaluate(&text_node(&format!("{{{{ {text} }}}}")), &scope),
        _ => templar.evaluate(&text_node(&case), &scope),
    }
}

#[test]
fn results_are_those_of_ansible() {
    let (site, templar) = (Site::new(), templar());
    let mut departures: std::collections::HashMap<_, _> = departures().into_iter().collect();
    let mut wrong = Vec::new();
    for line in include_str!("recorded/results.jsonl").lines() {
        let mut recorded: Json = serde_json::from_str(line).unwrap();
        let case = recorded.as_object_mut().unwrap().remove("case").unwrap();
        let case = case.as_str().unwrap();
        let expected = departures.remove(case).unwrap_or(recorded);
        let result = run(case, &site, &templar);
        let found = match &result {
            Ok(Value::Omit) => json!({"omitted": true}),
            Ok(value) => json!({"value": value}),
            Err(_) => json!({"fails": true}),
        };
        if found != expected {
            let found = result.map_or_else(|error| error.to_string(), |_| found.to_string());
            wrong.push(format!("{case}\n  expected {expected}\n  found    {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}\n{} differ", wrong.join("\n"), wrong.len());
    assert_eq!(departures.into_keys().collect_vec(), [""; 0], "these are not cases");
}

#[test]
fn conditions_that_only_2_16_accepts_have_its_meaning() {
    let vars = "{n: 8, word: gpu, empty: [], nics: [ib0], test: n > 4, name: missing}";
    let scope = with_value(&scope_of(&node(vars)), "item", "n");
    for (condition, expected) in [
        ("word", true),
        ("empty", false),
        ("''", true),
        ("~", true),
        ("0", false),
        ("[n > 4, word]", true),
        ("[empty, missing]", false),
        (r#""{{ test }}""#, true),
        (r#""{{ empty }}""#, false),
        (r#""{{ n }} == 8 and 'ib0' in {{ nics }}""#, true),
        (r#""'{{ word }}01' == 'gpu01'""#, true),
        (r#""{{ name }} is defined""#, false),
        (r#""{{ item }} is defined""#, true),
        (r#""{% if n > 9 %}True{% else %}False{% endif %}""#, false),
    ] {
        let condition = node(condition);
        assert_eq!(
            templar().condition(&condition, &scope).unwrap(),
            Some(expected),
            "{condition:?}"
        );
        assert!(templar().check_condition(&condition).is_empty(), "{condition:?}");
    }
}

#[test]
fn a_lookup_renders_the_templates_in_its_arguments() {
    let result = result_of(
        r#"{kind: gpu, gpu_count: 8, result: "{{ lookup('vars', '{{ kind }}_count') }}"}"#,
    );
    assert_eq!(result.unwrap(), 8.into());
}

#[test]
fn integers_grow_beyond_64_bits() {
    let result = result_of(r#"result: "{{ ['gpu01' | md5 | int(base=16) % 60, 2 ** 64 ~ ''] }}""#);
    let minute = u128::from_str_radix("9bafa071e9160dc3181c7e73e977d89a", 16).unwrap() % 60;
    assert_eq!(result.unwrap().to_string(), format!("[{minute}, '18446744073709551616']"));
}

#[test]
fn spellings_are_followed_through_variables() {
    let vars = node(
        "a: {v: 24.10, t: 168:00:00}\nb: '{{ a }}'\n\
         result: [0644, ~, '{{ b.v }}', '{{ b }}', '{{ a.v + 1 }}']\nloop: '{{ loop }}'",
    );
    let spelled = |name| templar().evaluate_spelled(vars.get(name).unwrap(), &scope_of(&vars));
    let expected = "['0644', None, '24.10', {'v': '24.10', 't': '168:00:00'}, 25.1]";
    assert_eq!(spelled("result").unwrap().to_string(), expected);
    assert!(spelled("loop").is_err());
}

#[test]
fn with_loops_take_a_list_or_one_term() {
    let scope = Site::new().scope("ctl01");
    for (name, terms, expected) in [
        ("items", "'{{ nics }}'", "['ib0', 'ib1']"),
        ("items", "[a, '{{ nics }}']", "['a', 'ib0', 'ib1']"),
        ("dict", "{a: '{{ gpus }}'}", "[{'key': 'a', 'value': 8}]"),
        ("sequence", "start=0 end={{ gpus }} stride=4", "['0', '4', '8']"),
        ("first_found", "[{files: ['{{ missing }}', absent], skip: true}]", "[]"),
    ] {
        assert_eq!(
            templar().lookup_node(name, &node(terms), &scope).unwrap().to_string(),
            expected
        );
    }
    let found = templar().lookup_node("first_found", &node("['{{ missing }}', motd]"), &scope);
    assert_eq!(found.unwrap(), vec![recorded().join("files/motd").to_str()].into());
}

#[test]
fn the_reference_names_everything() {
    let reference = include_str!("../../../docs/templates.md");
    let registries =
        [&filters::FILTERS, &predicates::TESTS, &lookups::LOOKUPS, &functions::FUNCTIONS];
    let names = registries.into_iter().flat_map(|registry| registry.names());
    assert_eq!(
        names.filter(|name| !reference.contains(&format!("`{name}`"))).collect_vec(),
        [""; 0]
    );
}
