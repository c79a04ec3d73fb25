//! JSON, laid out as Python's `json.dumps` does.

use itertools::Itertools;
use num_bigint::BigInt;
use serde_json::Value as Json;

use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Fault, Result, fail};
use crate::template::limits::{check_depth, check_text};
use crate::template::object::{Entries, IntoObj, Obj, as_str, items, known, text};
use crate::value::{Key, Map, Value};

const OPTIONS: &str = "indent sort_keys ensure_ascii separators allow_nan check_circular skipkeys \
                       vault_to_text preprocess_unsafe";

pub static FILTERS: &[Builtin] = builtins! {
    "to_json" (OPTIONS) => |c| to_json(c, None, false),
    "to_nice_json" (OPTIONS) => |c| to_json(c, Some(4), true),
    "tojson" ("indent") => |c| {
        let escape = |json: String, it: char| json.replace(it, &format!("\\u{:04x}", u32::from(it)));
        Ok("<>&'".chars().fold(to_json(c, None, true)?, escape))
    },
    "from_json" ("") => |c| {
        let json = serde_json::from_str(c.str()?);
        json.map(from_json).map_err(|error| Fault::new(format!("invalid JSON: {error}")))
    },
    "json_query" ("expr") => |c| super::query::search(as_str(c.need("expr")?)?, &known(c.input)?),
};

/// Not by way of [`Value`], in which an integer of 64 unsigned bits is text.
fn from_json(json: Json) -> Obj {
    match json {
        Json::Number(number) if let Some(whole) = number.as_u64() => BigInt::from(whole).obj(),
        Json::Array(items) => items.into_iter().map(from_json).collect_vec().obj(),
        Json::Object(map) => {
            map.into_iter().map(|(key, it)| (key.into(), from_json(it))).collect::<Entries>().obj()
        }
        scalar => Value::from(scalar).obj(),
    }
}

/// A mapping's entries, in the order of their keys if asked.
pub fn entries(map: &Map, sort: bool) -> Vec<(&Key, &Value)> {
    let mut entries = map.iter().collect_vec();
    if sort {
        entries.sort_by_key(|&(key, _)| key);
    }
    entries
}

fn to_json(call: &Call, indent: Option<usize>, sort_keys: bool) -> Result<String> {
    let indent = match call.get("indent") {
        Some(given) if given.is_none() => None,
        Some(_) => Some(call.size_or("indent", 0)?),
        None => indent,
    };
    check_depth(indent.unwrap_or(0))?;
    let separators = match call.given("separators").map(items).transpose()?.as_deref() {
        None => [if indent.is_some() { "," } else { ", " }.into(), ": ".into()],
        Some([item, key]) => [text(item)?.into(), text(key)?.into()],
        Some(_) => fail!("`separators` must be two texts"),
    };
    let mut writer = Writer {
        json: String::new(),
        indent,
        separators,
        sort_keys: call.flag_or("sort_keys", sort_keys)?,
        only_ascii: call.flag_or("ensure_ascii", true)?,
    };
    writer.value(&known(call.input)?, 0)?;
    Ok(writer.json)
}

struct Writer {
    json: String,
    indent: Option<usize>,
    /// After an item, and after a key.
    separators: [String; 2],
    sort_keys: bool,
    only_ascii: bool,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::List(items) => {
                self.collection("[]", items.iter().map(|item| (None, item)).collect(), depth)?;
            }
            Value::Map(map) => {
                let entries = entries(map, self.sort_keys).into_iter();
                self.collection("{}", entries.map(|(key, it)| (Some(key), it)).collect(), depth)?;
            }
            Value::Str(text) => self.string(text),
            Value::Omit => fail!("`omit` has no JSON form"),
            other => self.json += &bare(other),
        }
        check_text(self.json.len())
    }

    fn collection(
        &mut self,
        brackets: &str,
        members: Vec<(Option<&Key>, &Value)>,
        depth: usize,
    ) -> Result<()> {
        self.json += &brackets[..1];
        for (index, (key, value)) in members.iter().enumerate() {
            self.json += if index > 0 { &self.separators[0] } else { "" };
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(&bare(&key.to_value()));
                self.json += &self.separators[1];
            }
            self.value(value, depth + 1)?;
        }
        if !members.is_empty() {
            self.new_line(depth);
        }
        self.json += &brackets[1..];
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = self.indent {
            self.json += &format!("\n{}", " ".repeat(indent * depth));
        }
    }

    fn string(&mut self, text: &str) {
        for character in Json::from(text).to_string().chars() {
            if character > '~' && self.only_ascii {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    self.json += &format!("\\u{unit:04x}");
                }
            } else {
                self.json.push(character);
            }
        }
    }
}

fn bare(scalar: &Value) -> String {
    match scalar {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(_) => scalar.to_string().replace("inf", "Infinity").replace("nan", "NaN"),
        _ => scalar.to_string(),
    }
}
