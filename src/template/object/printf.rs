//! Python's `%` formatting. minijinja lays out each field; this picks and converts its value.

use std::sync::LazyLock;

use minijinja::formatting::{FormatStyle, format};
use regex::Regex;

use super::{IntoObj, Obj, View, as_float, as_int, get_or_undefined, known, text, view};
use crate::template::fault::{Result, fail};
use crate::template::limits::check_text;

pub fn printf(template: &str, values: &Obj) -> Result<String> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)%(?:\(([^)]*)\))?([-#0 +]*[0-9]{0,4}(?:\.[0-9]{0,3})?)[hlL]?(.?)")
            .expect("a valid pattern")
    });
    let (unused, may_be_left) = match view(values)? {
        View::List(list) if list.is_tuple() => (list.items(), false),
        found => (vec![values.clone()], matches!(found, View::List(_) | View::Dict(_))),
    };
    let mut unused = unused.into_iter();
    let (mut result, mut copied) = (String::new(), 0);
    for field in FIELD.captures_iter(template) {
        let whole = field.get_match();
        result += &template[copied..whole.start()];
        copied = whole.end();
        if &field[3] == "%" {
            result.push('%');
            continue;
        }
        let value = match field.get(1) {
            Some(key) => Some(get_or_undefined(values, &key.as_str().obj())?),
            None => unused.next(),
        };
        let Some(value) = value else { fail!("the format has more fields than values") };
        let (kind, value) = match (&field[3], view(&value)?) {
            ("s", _) | ("d" | "i" | "u", View::Big(_)) => ("s", text(&value)?.obj()),
            ("r" | "a", _) => ("s", known(&value)?.repr().to_string().obj()),
            ("d" | "i" | "u", View::Float(number)) => ("d", (number as i64).obj()),
            ("d" | "i" | "u", _) => ("d", as_int(&value)?.obj()),
            (kind @ ("o" | "x" | "X"), _) => (kind, as_int(&value)?.obj()),
            (kind @ ("e" | "E" | "f" | "F" | "g" | "G"), _) => (kind, as_float(&value)?.obj()),
            ("c", _) => ("c", value.clone()),
            _ => fail!("`{}` is not a format field; write `%%` for a percent sign", whole.as_str()),
        };
        result += &format(FormatStyle::Printf, &format!("%{}{kind}", &field[2]), &[value])?;
        check_text(result.len())?;
    }
    if unused.next().is_some() && !may_be_left {
        fail!("the format has fewer fields than values");
    }
    Ok(result + &template[copied..])
}
