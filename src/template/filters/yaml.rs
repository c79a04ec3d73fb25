//! YAML, laid out as Ansible does: a file that it wrote must not show as changed.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::json::entries;
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Result, fail};
use crate::template::limits::check_text;
use crate::template::object::{IntoObj, known};
use crate::value::Value;
use crate::yaml;

const OPTIONS: &str =
    "indent width sort_keys default_flow_style explicit_start explicit_end allow_unicode";

/// A longer key is written after a `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub static FILTERS: &[Builtin] = builtins! {
    "to_yaml" (OPTIONS) => |c| to_yaml(c, 2, None),
    "to_nice_yaml" (OPTIONS) => |c| to_yaml(c, 4, Some(false)),
    "from_yaml" ("") => |c| Ok(match c.input.as_str() {
        Some(text) => yaml::parse_value(text)?.obj(),
        None => c.input.clone(),
    }),
    "from_yaml_all" ("") => |c| Ok(match c.input.as_str() {
        Some(text) => yaml::parse_values(text)?.obj(),
        None => c.input.clone(),
    }),
};

fn to_yaml(call: &Call, indent: usize, flow: Option<bool>) -> Result<String> {
    let step = Some(call.size_or("indent", indent)?).filter(|it| (2..10).contains(it)).unwrap_or(2);
    let mut writer = Writer {
        yaml: String::new(),
        column: 0,
        at_margin: true,
        after_space: true,
        step,
        width: match call.int_or("width", 80)? {
            ..0 => usize::MAX,
            width => Some(width as usize).filter(|&width| width > step * 2).unwrap_or(80),
        },
        flow: call
            .get("default_flow_style")
            .map_or(flow, |it| (!it.is_none()).then(|| it.is_true())),
        sort_keys: call.flag_or("sort_keys", true)?,
        only_ascii: !call.flag_or("allow_unicode", true)?,
    };
    if call.flag("explicit_start")? {
        writer.sign("---");
    }
    writer.value(&known(call.input)?, None, Within::Document)?;
    writer.new_line(0);
    Ok(writer.yaml + if call.flag("explicit_end")? { "...\n" } else { "" })
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Document,
    BlockList,
    BlockMap,
    BlockKey,
    Flow,
    FlowKey,
}

struct Writer {
    yaml: String,
    column: usize,
    /// The line so far has only indentation, `-`, `?` and a `:` that answers one.
    at_margin: bool,
    after_space: bool,
    step: usize,
    width: usize,
    /// `None` puts only the innermost collections on one line.
    flow: Option<bool>,
    sort_keys: bool,
    only_ascii: bool,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.yaml += text;
        self.column += text.chars().count();
        (self.at_margin, self.after_space) = (false, false);
    }

    /// Writes after a space, unless there is one.
    fn sign(&mut self, text: &str) {
        self.put(if self.after_space { "" } else { " " });
        self.put(text);
    }

    fn line_break(&mut self) {
        self.yaml.push('\n');
        (self.column, self.at_margin, self.after_space) = (0, true, true);
    }

    fn new_line(&mut self, indent: usize) {
        if !self.at_margin || self.column > indent || self.column == indent && !self.after_space {
            self.line_break();
        }
        self.put(&" ".repeat(indent - self.column));
        (self.at_margin, self.after_space) = (true, true);
    }

    fn bullet(&mut self, sign: &str, indent: usize) {
        self.new_line(indent);
        self.put(sign);
        self.at_margin = true;
    }

    /// `outer` is the indentation of the collection that it is in.
    fn value(&mut self, value: &Value, outer: Option<usize>, within: Within) -> Result<()> {
        let is_scalar = |value: &Value| !matches!(value, Value::List(_) | Value::Map(_));
        let members = match value {
            Value::List(items) => items.iter().map(|item| (None, item)).collect_vec(),
            Value::Map(map) => {
                let entries = entries(map, self.sort_keys).into_iter();
                entries.map(|(key, value)| (Some(key.to_value()), value)).collect()
            }
            _ => return self.scalar(value, outer.unwrap_or(0) + self.step, within),
        };
        let is_list = value.as_list().is_some();
        let is_flow = self.flow.unwrap_or_else(|| members.iter().all(|(_, it)| is_scalar(it)));
        if is_flow || members.is_empty() {
            return self.flow(&members, if is_list { "[]" } else { "{}" }, outer.unwrap_or(0));
        }
        // A list that is a key's value is not indented.
        let hangs = is_list && within == Within::BlockMap && !self.at_margin;
        let indent = outer.map_or(0, |outer| if hangs { outer } else { outer + self.step });
        for (key, value) in members {
            match &key {
                None => self.bullet("-", indent),
                Some(key) if is_simple_key(key) => {
                    self.new_line(indent);
                    self.value(key, Some(indent), Within::BlockKey)?;
                    self.put(":");
                }
                Some(key) => {
                    self.bullet("?", indent);
                    self.value(key, Some(indent), Within::BlockMap)?;
                    self.bullet(":", indent);
                }
            }
            let within = if is_list { Within::BlockList } else { Within::BlockMap };
            self.value(value, Some(indent), within)?;
        }
        Ok(())
    }

    fn flow(
        &mut self,
        members: &[(Option<Value>, &Value)],
        brackets: &str,
        outer: usize,
    ) -> Result<()> {
        let indent = outer + self.step;
        self.sign(&brackets[..1]);
        self.after_space = true;
        for (index, (key, value)) in members.iter().enumerate() {
            if index > 0 {
                self.put(",");
            }
            if self.column > self.width {
                self.new_line(indent);
            }
            match key {
                None => {}
                Some(key) if is_simple_key(key) => {
                    self.value(key, Some(indent), Within::FlowKey)?;
                    self.put(":");
                }
                Some(key) => {
                    self.sign("?");
                    self.value(key, Some(indent), Within::Flow)?;
                    self.sign(":");
                }
            }
            self.value(value, Some(indent), Within::Flow)?;
        }
        self.put(&brackets[1..]);
        Ok(())
    }

    fn scalar(&mut self, value: &Value, indent: usize, within: Within) -> Result<()> {
        let fold_at = (!matches!(within, Within::BlockKey | Within::FlowKey)).then_some(indent);
        match value {
            Value::Str(text) if self.needs_escapes(text) => self.double_quoted(text, fold_at),
            Value::Str(text)
                if can_be_plain(text, matches!(within, Within::Flow | Within::FlowKey)) =>
            {
                self.sign("");
                self.words(text, indent, fold_at);
            }
            Value::Str(text) => {
                self.sign("'");
                self.words(&text.replace('\'', "''"), indent, fold_at);
                self.put("'");
            }
            Value::Null => self.sign("null"),
            Value::Float(number) if !number.is_finite() => {
                self.sign(&value.to_string().replace("inf", ".inf").replace("nan", ".nan"));
            }
            // YAML 1.1 needs a point in a number that has an exponent.
            Value::Float(_) if !value.to_string().contains('.') => {
                self.sign(&value.to_string().replace('e', ".0e"));
            }
            Value::Omit => fail!("`omit` has no YAML form"),
            _ => self.sign(&value.to_string().to_lowercase()),
        }
        check_text(self.yaml.len())
    }

    fn is_printable(&self, character: char) -> bool {
        match character {
            ' '..='~' => true,
            '\u{2028}' | '\u{2029}' | '\u{feff}' => false,
            '\u{a0}'..='\u{fffd}' => !self.only_ascii,
            _ => false,
        }
    }

    fn needs_escapes(&self, text: &str) -> bool {
        let is_special = |character| character != '\n' && !self.is_printable(character);
        text.contains(is_special) || text.contains(" \n") || text.contains("\n ")
    }

    /// Plain or single-quoted text, folded at a lone space once the line is too long.
    fn words(&mut self, text: &str, indent: usize, fold_at: Option<usize>) {
        for (at, character) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
            if character == '\n' {
                // One line break would be read as a space.
                if !before.ends_with('\n') {
                    self.line_break();
                }
                self.line_break();
                if !after.starts_with('\n') {
                    self.new_line(indent);
                }
            } else if let Some(indent) = self.fold(before, character, after, fold_at)
                && !after.starts_with(' ')
            {
                self.new_line(indent);
            } else {
                self.put(character.encode_utf8(&mut [0; 4]));
            }
        }
    }

    fn fold(&self, before: &str, character: char, after: &str, at: Option<usize>) -> Option<usize> {
        let is_inner = !before.is_empty() && !after.is_empty() && !before.ends_with(' ');
        at.filter(|_| character == ' ' && is_inner && self.column > self.width)
    }

    fn double_quoted(&mut self, text: &str, fold_at: Option<usize>) {
        const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
        const NAMES: &str = "0abtnvfre\"\\N_LP";
        self.sign("\"");
        for (at, character) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
            if let Some(indent) = self.fold(before, character, after, fold_at) {
                self.new_line(indent);
                self.put(if after.starts_with(' ') { "\\" } else { "" });
                continue;
            }
            let name = NAMED.chars().zip(NAMES.chars()).find(|&(named, _)| named == character);
            self.put(&match (name, u32::from(character)) {
                _ if self.is_printable(character) && !"\"\\".contains(character) => {
                    character.into()
                }
                (Some((_, name)), _) => format!("\\{name}"),
                (_, code @ ..=0xff) => format!("\\x{code:02X}"),
                (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
                (_, code) => format!("\\U{code:08X}"),
            });
        }
        self.put("\"");
    }
}

fn is_simple_key(key: &Value) -> bool {
    key.as_str().is_none_or(|key| key.len() <= LONGEST_SIMPLE_KEY && !key.contains(['\n', '\r']))
}

/// Whether it would be read back as the same text without quotes.
fn can_be_plain(text: &str, in_flow: bool) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(\.[0-9]*)?([-+][0-9]{2}:[0-9]{2})?";
        Regex::new(&format!("^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}( {time})?$"))
            .expect("a valid pattern")
    });
    let is_other_type = yaml::scalar(text).as_str() != Some(text)
        || DATE.is_match(text)
        || matches!(text, "=" | "<<");
    let starts_like_syntax = text.starts_with(|it| "#,[]{}&*!|>'\"%@` ".contains(it))
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?");
    let has_syntax = text.contains(": ") || text.contains(" #") || text.contains('\n');
    !(is_other_type
        || starts_like_syntax
        || has_syntax
        || text.ends_with([' ', ':'])
        || in_flow && text.contains([',', '?', ':', '[', ']', '{', '}']))
}
