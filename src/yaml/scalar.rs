//! What an unquoted scalar means in YAML 1.1, as PyYAML reads it.

use std::sync::LazyLock;

use regex::Regex;

use crate::value::{Data, Value};

/// The value of an unquoted scalar.
pub fn scalar(plain_text: &str) -> Value {
    resolve(plain_text).unwrap_or_else(|| plain_text.into())
}

pub(super) fn plain(text: &str) -> Data {
    match resolve(text) {
        Some(value) => Data::Typed { value, spelled: text.into() },
        None => Data::Text(text.into()),
    }
}

/// `None` for ordinary text.
fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => return None,
        _ => integer(text).or_else(|| float(text).map(Value::Float)).or_else(|| timestamp(text))?,
    })
}

fn split_sign(text: &str) -> (i8, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Digits in this radix, with any underscores among them.
fn digits(text: &str, radix: u32) -> Option<i128> {
    text.chars().all(|c| c == '_' || c.is_digit(radix)).then_some(())?;
    i128::from_str_radix(&text.replace('_', ""), radix).ok()
}

/// Decimal digits, or base 60 as in `1:30:00`.
fn whole_number(text: &str) -> Option<i128> {
    text.starts_with(|c: char| c.is_ascii_digit()).then_some(())?;
    let mut parts = text.split(':');
    let first = digits(parts.next()?, 10)?;
    parts.try_fold(first, |total, part| {
        let sixtieths = digits(part, 10).filter(|&n| n < 60 && part.len() <= 2)?;
        (!part.contains('_')).then_some(total.checked_mul(60)?.checked_add(sixtieths)?)
    })
}

pub(super) fn integer(text: &str) -> Option<Value> {
    let (sign, unsigned) = split_sign(text);
    let size = match unsigned.as_bytes() {
        [b'0', b'b', ..] => digits(&unsigned[2..], 2),
        [b'0', b'x', ..] => digits(&unsigned[2..], 16),
        [b'0', ..] => digits(unsigned, 8),
        _ => whole_number(unsigned),
    };
    Some((i128::from(sign) * size?).into())
}

pub(super) fn float(text: &str) -> Option<f64> {
    let (sign, unsigned) = split_sign(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        return Some(f64::from(sign) * f64::INFINITY);
    }
    let (whole, rest) = unsigned.split_once('.')?;
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let is_digits = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '_');
    let has_digit_first = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let exponent_fits = exponent.is_empty()
        || exponent[1..].starts_with(['+', '-']) && !exponent.contains('_') && !whole.contains(':');
    let whole = match whole {
        "" if unsigned == text && has_digit_first(fraction) => 0,
        _ => whole_number(whole)?,
    };
    (is_digits(fraction) && exponent_fits).then_some(())?;
    let size: f64 = format!("{whole}.{}{exponent}", fraction.replace('_', "")).parse().ok()?;
    Some(f64::from(sign) * size)
}

/// A date with a time of day, as Python prints it. A bare date already is in that form.
fn timestamp(text: &str) -> Option<Value> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let date = "([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})";
        let time = r"([0-9]{1,2})(:[0-9]{2}:[0-9]{2})(?:\.([0-9]*))?";
        let zone = r"[ \t]*(?:(Z)|([-+])([0-9]{1,2})(?::([0-9]{2}))?)";
        Regex::new(&format!(r"^{date}(?:[Tt]|[ \t]+){time}(?:{zone})?$")).expect("a valid pattern")
    });
    (text.get(4..5)? == "-" && text.contains(':')).then_some(())?;
    let found = FORM.captures(text)?;
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    let mut printed =
        format!("{}-{:0>2}-{:0>2} {:0>2}{}", part(1), part(2), part(3), part(4), part(5));
    let microseconds = format!("{:0<6.6}", part(6));
    if microseconds != "000000" {
        printed += &format!(".{microseconds}");
    }
    match (part(7), part(8)) {
        ("Z", _) => printed += "+00:00",
        (_, "") => {}
        (_, sign) => printed += &format!("{sign}{:0>2}:{:0>2}", part(9), part(10)),
    }
    Some(printed.into())
}
