//! Values from Rust's types, to and from JSON, and printed as Python prints them.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{Map, Value};

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, i32 => Int, i64 => Int, u16 => Int, u32 => Int, f64 => Float,
    &str => Str, String => Str, Arc<str> => Str, Map => Map,
}

/// One that is too large for 64 signed bits becomes its digits, so that it prints the same.
impl From<i128> for Value {
    fn from(number: i128) -> Self {
        i64::try_from(number).map_or_else(|_| number.to_string().into(), Self::Int)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i128::from(number).into()
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::from(number as u64)
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::from(text.as_str())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => number.as_i128().map_or(number.as_f64().into(), Self::from),
            Json::String(text) => text.into(),
            Json::Array(items) => items.into(),
            Json::Object(entries) => entries.into_iter().collect::<Map>().into(),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::List(items) => serializer.collect_seq(items.iter()),
            Self::Map(map) => map.serialize(serializer),
            Self::Str(_) | Self::Omit | Self::Unknown => serializer.collect_str(self),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key.to_value(), value)))
    }
}

/// Python's `str()`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("None"),
            Self::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => write_float(*number, f),
            Self::Str(text) => f.write_str(text),
            Self::List(items) => write!(f, "[{}]", itertools::join(items.iter().map(Repr), ", ")),
            Self::Map(map) => {
                let entry = |(key, value): (&super::Key, _)| {
                    format!("{}: {}", Repr(&key.to_value()), Repr(value))
                };
                write!(f, "{{{}}}", itertools::join(map.iter().map(entry), ", "))
            }
            Self::Omit => f.write_str("<<Omit>>"),
            Self::Unknown => f.write_str("(known at apply)"),
        }
    }
}

impl Value {
    /// The data of a Rust type. Its maps must have text for keys.
    pub fn of(data: impl Serialize) -> Self {
        serde_json::to_value(data).expect("plain data can be serialized").into()
    }

    /// Python's `repr()`.
    pub fn repr(&self) -> impl fmt::Display {
        Repr(self)
    }
}

struct Repr<'a>(&'a Value);

impl fmt::Display for Repr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Value::Str(text) = self.0 else { return self.0.fmt(f) };
        let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
        f.write_char(quote)?;
        for character in text.chars() {
            match character {
                '\n' => f.write_str("\\n"),
                '\r' => f.write_str("\\r"),
                '\t' => f.write_str("\\t"),
                c if c == quote || c == '\\' => write!(f, "\\{c}"),
                c if c.is_control() || c == '\u{a0}' => write!(f, "\\x{:02x}", u32::from(c)),
                c => f.write_char(c),
            }?;
        }
        f.write_char(quote)
    }
}

fn write_float(number: f64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    // Rust's debug form turns to an exponent at the same sizes as Python, but spells it tersely.
    let shortest = format!("{number:?}").to_lowercase();
    match shortest.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) => write!(f, "{digits}e{power:+03}"),
        _ => f.write_str(&shortest),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_print_as_in_python() {
        let value = Value::from(json!({"a": [1, 2.0, 1e20, 1e-5, null, true], "b": "it's\n"}));
        let python = r#"{'a': [1, 2.0, 1e+20, 1e-05, None, True], 'b': "it's\n"}"#;
        assert_eq!(value.to_string(), python);
    }
}
