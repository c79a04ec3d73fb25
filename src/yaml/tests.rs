//! Expected values were recorded from ansible-core 2.19.

use super::*;

fn node(text: &str) -> Result<Node> {
    parse(&Source::new("f.yml", text), &Vault::default())
}

fn read(text: &str) -> String {
    match node(text) {
        Ok(node) => node.to_value().unwrap().to_string(),
        Err(error) => error.to_string(),
    }
}

fn check(cases: &[(&str, &str)]) {
    let wrong = cases.iter().map(|&(text, wanted)| (text, wanted, read(text)));
    let wrong: Vec<_> = wrong.filter(|(_, wanted, got)| !got.starts_with(wanted)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn scalars_are_typed_as_in_yaml_1_1() {
    let text = "y yEs None 089 0o644 0b 1e3 1.0e3 -.5 +.5 ._ 1:60 04:00:00 7-00:00:00 24.05.4 _1 \
                2025-01-31 0x-1 1:+5 1.e 10.0.0.1 - . 1.0e+";
    for text in text.split_whitespace() {
        assert_eq!(scalar(text), text.into());
    }
    for (text, value) in [
        ("Off", "False"),
        ("~", "None"),
        ("0644", "420"),
        ("0_", "0"),
        ("-0x1f", "-31"),
        ("0b101", "5"),
        ("1_024", "1024"),
        ("168:00:00", "604800"),
        ("-1:30", "-90"),
        ("0:30.5", "30.5"),
        ("550.90", "550.9"),
        ("1__0.0_1", "10.01"),
        ("1.0e+3", "1000.0"),
        (".5", "0.5"),
        ("8.", "8.0"),
        ("-.inf", "-inf"),
        ("0xffffffffffffffff", "18446744073709551615"),
        ("2001-12-14t1:59:43.10 -5", "2001-12-14 01:59:43.100000-05:00"),
    ] {
        assert_eq!(scalar(text).to_string(), value, "{text}");
    }
}

#[test]
fn a_value_keeps_its_spelling_and_place() {
    let file = node("\u{feff}é: 1\r\ntime: 168:00:00\r\n").unwrap();
    let time = file.get("time").unwrap();
    assert_eq!(time.spelled(), Some("168:00:00"));
    assert_eq!(time.place().to_string(), "f.yml:2:7");
}

#[test]
fn tags_anchors_and_json() {
    check(&[
        ("", "None"),
        ("---\n# nothing\n", "None"),
        ("[!!str 1, !!int '2', !!float 3, !!bool 'yEs', !!null x]", "['1', 2, 3.0, True, None]"),
        ("a: !!str\nb: ! '12'\n8: c", "{'a': '', 'b': 12, 8: 'c'}"),
        (
            "- &a {p: 1, q: 2}\n- &b {q: 3, r: 4}\n- {s: 0, <<: [*a, *b], p: 9}",
            "[{'p': 1, 'q': 2}, {'q': 3, 'r': 4}, {'q': 2, 'r': 4, 'p': 9, 's': 0}]",
        ),
        (
            "- &a {t: a}\n- &h {t: h, <<: *a}\n- {<<: [*a, *h]}",
            "[{'t': 'a'}, {'t': 'h'}, {'t': 'h'}]",
        ),
        ("{<<: {p: 1}, <<: {q: 2}}", "{'q': 2}"),
        ("'<<': {p: 1}", "{'<<': {'p': 1}}"),
        ("\u{feff}{\n\t\"a\":\t1e3,\n\t\"b\"\n: \"\\ud83d\\ude00\"}", "{'a': 1000.0, 'b': '😀'}"),
        (r#"{"a": {"__ansible_unsafe": "{{x}}"}}"#, "{'a': '{{x}}'}"),
        ("[18446744073709551615]", "['18446744073709551615']"),
        ("{a: 1e3}", "{'a': '1e3'}"),
    ]);
    assert_eq!(parse_values("1\n---\n2").unwrap(), [Value::Int(1), Value::Int(2)]);
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    check(&[
        ("\u{feff}---\r\na: |\r\n  x\r\n  y\r\n", r"{'a': 'x\ny\n'}"),
        ("a: b\rc: d", "{'a': 'b', 'c': 'd'}"),
        ("a:\t1\t# c\nb:\tx\t\n\t\nc: [1,\n\t2]", "{'a': 1, 'b': 'x', 'c': [1, 2]}"),
        ("a: |\n  x", "{'a': 'x'}"),
        ("a: \"x\"#c\nb: [1]#d", "{'a': 'x', 'b': [1]}"),
    ]);
}

#[test]
fn errors_name_their_place_and_cause() {
    check(&[
        ("a:\n\t- b", "f.yml:2:2: invalid YAML: this line is indented with a tab"),
        ("a:\n\u{a0}\u{a0}b: 1", "f.yml:2:1: invalid YAML: this line has a no-break space"),
        ("a:\n  b:\u{a0}1", "f.yml:2:3: invalid YAML: this line has a no-break space"),
        ("a: 1\nb:\u{a0}1\nc: 1", "f.yml:2:1: invalid YAML: this line has a no-break space"),
        ("a: {{ x }}", "f.yml:1:4: invalid YAML: a template without quotes"),
        ("a: 1\n---\nb: 2", "f.yml:3:1: expected one YAML document"),
        ("a: &x [*x]", "f.yml:1:8: this alias is inside"),
        ("a: *x", "f.yml:1:4: invalid YAML: this alias has no anchor"),
        ("a: !foo x", "f.yml:1:9: the YAML tag `!foo`"),
        ("a: !!int x", "f.yml:1:10: cannot read this value as `!!int`"),
        ("a: !unsafe {'{b}': !vault x}", "f.yml:1:27: cannot decrypt"),
        ("<<: 1", "f.yml:1:5: `<<` merges mappings"),
    ]);
    let found = Diagnostics::of(&node("a: {{ x }}/bin").unwrap_err());
    assert_eq!(found.exit_code(), 4);
    assert!(found.iter().all(|error| error.hint.as_deref() == Some(syntax::QUOTE_HINT)));
}

#[test]
fn limits_hold_through_aliases() {
    let chain = |item: &dyn Fn(usize) -> String| {
        let lines = (1..200).map(|n| format!("- &a{n} [{}]\n", item(n - 1)));
        read(&format!("- &a0 x\n{}", lines.collect::<String>()))
    };
    assert!(chain(&|n| format!("*a{n}, *a{n}")).contains("limit of 5000000 values"));
    assert!(chain(&|n| format!("*a{n}")).contains("limit of 100"));
    assert!(read(&"[".repeat(100_000)).contains("limit of 100"));
    assert!(read(&"- ".repeat(200)).contains("limit of 100"));
}

#[test]
fn the_last_duplicate_wins_with_a_warning() {
    let (source, mut warnings) = (Source::new("f.yml", "a: 1\nb: 2\na: 3"), Diagnostics::default());
    let node = parse_noting(&source, &Vault::default(), &mut warnings).unwrap();
    assert_eq!(node.to_value().unwrap().to_string(), "{'a': 3, 'b': 2}");
    let wanted = "f.yml:3:1: `a` is also set on line 1; only the last value is used";
    assert_eq!(warnings.to_string(), wanted);
}

#[test]
fn unsafe_text_is_literal_and_a_vault_value_waits_until_it_is_read() {
    let file = node("a: !unsafe [{b: '{{ x }}'}]\nc: !vault x").unwrap();
    let inner = file.get("a").unwrap().as_list().unwrap()[0].get("b").unwrap();
    assert!(matches!(inner.data(), Data::Literal(_)));
    assert!(file.to_value().unwrap_err().to_string().starts_with("f.yml:2:11: cannot decrypt"));
}

#[test]
fn values_of_an_encrypted_file_are_concealed() {
    let source = Source::secret("v.yml", "database: [quokka-in-a-list, 918273645]");
    parse(&source, &Vault::default()).unwrap();
    let masked = crate::secret::redact("database quokka-in-a-list 918273645");
    assert_eq!(masked, "database ******** ********");
}
