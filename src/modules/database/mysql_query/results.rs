//! Reads the client's XML into rows.

use std::sync::LazyLock;

use regex::Regex;

use crate::value::{Map, Value};

/// The column of the query that follows each of the task's own.
pub const MARK: &str = "slurmforge_row_count";

#[derive(Default)]
pub struct QueryResult {
    pub rows: Vec<Map>,
    /// The rows that it returned or changed.
    pub count: i64,
}

/// One for each query that ran to its end. `types` is the output of `--column-type-info`.
pub fn parse(xml: &str, types: &str) -> Vec<QueryResult> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"<field name="([^"]*)"(?: xsi:nil="true" />|>([^<]*)</field>)"#)
            .expect("a valid pattern")
    });
    let mut types = types.split(MARK).map(types_in);
    let mut own_types = types.next().unwrap_or_default();
    let (mut results, mut rows) = (Vec::new(), Vec::new());
    for row in xml.split("<row>").skip(1) {
        let cell = |field: regex::Captures| {
            let name = unescape(&field[1]);
            let kind = own_types.iter().find(|(column, _)| *column == name).map(|&(_, kind)| kind);
            let value =
                field.get(2).map_or(Value::Null, |text| typed(unescape(text.as_str()), kind));
            (name, value)
        };
        let row: Map = FIELD.captures_iter(row).map(cell).collect();
        let Some(changed) = row.get(MARK) else {
            rows.push(row);
            continue;
        };
        let count = changed.to_string().parse().unwrap_or(0).max(rows.len() as i64);
        results.push(QueryResult { rows: std::mem::take(&mut rows), count });
        own_types = types.next().unwrap_or_default();
    }
    results
}

/// Each column's name and type.
fn types_in(text: &str) -> Vec<(&str, &str)> {
    let columns = text.split("Field ").skip(1).filter_map(|field| {
        let name = field.lines().next()?.split_once('`')?.1.strip_suffix('`')?;
        Some((name, field.lines().find_map(|line| line.strip_prefix("Type:"))?.trim()))
    });
    columns.collect()
}

fn typed(text: String, kind: Option<&str>) -> Value {
    let number = match kind {
        Some("TINY" | "SHORT" | "INT24" | "LONG" | "LONGLONG" | "YEAR") => {
            text.parse().ok().map(Value::Int)
        }
        Some("FLOAT" | "DOUBLE" | "NEWDECIMAL") => text.parse().ok().map(Value::Float),
        _ => None,
    };
    number.unwrap_or_else(|| text.into())
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}
