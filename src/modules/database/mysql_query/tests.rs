use super::*;
use crate::modules::testing::parse;

fn query(arguments: &str) -> Result<String> {
    Ok(parse::<MysqlQuery>(arguments)?.queries()?.join("; "))
}

#[test]
fn values_stay_values() {
    for (arguments, expected) in [
        ("{query: \"a LIKE '%s';\"}", "a LIKE '%s'"),
        ("{query: '%s %s %% %s', positional_args: [\"';\", '%s', ~]}", "''';' '%s' % NULL"),
        (
            r"{query: ['%(a)s', 'IN %(b)s'], named_args: {a: '\', b: [1, yes]}}",
            "_utf8mb4 X'5c'; IN (1, 1)",
        ),
    ] {
        assert_eq!(query(arguments).unwrap(), expected);
    }
    assert!(query("{query: '%s %s', positional_args: [1]}").is_err());
    assert!(query("{query: '%s', positional_args: [1, 2]}").is_err());
    assert!(query("{query: a, session_vars: {b: {c: d}}}").is_err());
    assert!(query("{query: a, session_vars: [b]}").is_err());
}

#[test]
fn rows_have_their_columns_types() {
    let count = |count| format!(r#"<row><field name="{MARK}">{count}</field></row>"#);
    let row = r#"<row><field name="a">1</field><field name="b">1</field>
        <field name="c" xsi:nil="true" /><field name="d">&lt;row&gt;&amp;lt;</field></row>"#;
    let types =
        format!("{MARK}\nField   1:  `a`\nType:       LONG\nField   2:  `b`\nType:       BLOB\n");
    let results = results::parse(&format!("{}{row}{}", count(3), count(-1)), &types);
    let shown = results
        .iter()
        .map(|result| format!("{} {}", result.count, Value::from(result.rows.clone())));
    assert_eq!(
        shown.collect_vec(),
        ["3 []", "1 [{'a': 1, 'b': '1', 'c': None, 'd': '<row>&lt;'}]"]
    );
}
