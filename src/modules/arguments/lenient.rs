//! A deserializer that converts a value to the type that is asked for, as Ansible does.

use serde::de::value::SeqDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};

use super::{Error, GROUP};
use crate::secret::Secret;
use crate::value::{Map, Value};

pub struct Lenient {
    value: Value,
    /// The mapping is shared with other structs, so keys that are not this one's are left out.
    is_group: bool,
}

impl Lenient {
    pub fn group(value: &Value) -> Self {
        Self { value: value.clone(), is_group: true }
    }

    fn of(value: &Value) -> Self {
        Self { value: value.clone(), is_group: false }
    }

    /// It never quotes the value, which may be a secret.
    fn expected(&self, what: &str) -> Error {
        Error(format!("expected {what}, found {}", self.value.describe()))
    }

    /// A mapping, also one that is written as JSON or as `a=1 b=2`.
    fn mapping(&self) -> Result<Map, Error> {
        let from_text = |text: &str| {
            if let Ok(json) = serde_json::from_str::<serde_json::Value>(text) {
                return Value::from(json).as_map().cloned();
            }
            let words = shlex::split(text)?;
            words.iter().map(|word| word.trim_end_matches(',').split_once('=')).collect()
        };
        let mapping = self.value.as_map().cloned();
        mapping
            .or_else(|| from_text(self.value.as_str()?))
            .ok_or_else(|| self.expected("a mapping"))
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Lenient {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null | Value::Omit | Value::Unknown => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Str(text) => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.value.to_flag().ok_or_else(|| self.expected("yes or no"))?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.value.to_string();
        let number = text.trim().strip_suffix(".0").unwrap_or(text.trim()).parse();
        visitor.visit_i64(number.map_err(|_| self.expected("a whole number"))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = self.value.to_string().trim().parse();
        visitor.visit_f64(number.map_err(|_| self.expected("a number"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null => Err(self.expected("text")),
            value => visitor.visit_string(value.to_string()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value == Value::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items: Vec<_> = match &self.value {
            Value::List(items) => items.iter().map(Self::of).collect(),
            Value::Str(text) if text.is_empty() => Vec::new(),
            Value::Str(text) => text.split(',').map(|item| Self::of(&item.into())).collect(),
            single => vec![Self::of(single)],
        };
        visitor.visit_seq(SeqDeserializer::new(items.into_iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = self.mapping()?.into_iter();
        visitor.visit_map(Entries::new(
            entries.map(|(key, value)| (key.to_string(), Self::of(&value))),
        ))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let given = self.mapping()?.into_iter().map(|(key, value)| (key.to_string(), value));
        let own = given
            .filter(|(_, value)| !matches!(value, Value::Null | Value::Omit))
            .filter(|(name, _)| !self.is_group || fields.contains(&name.as_str()))
            .map(|(name, value)| (name, Self::of(&value)));
        let groups = fields.iter().filter(|field| field.starts_with(GROUP));
        let groups = groups.map(|field| (field.to_string(), Self::group(&self.value)));
        visitor.visit_map(Entries::new(own.chain(groups)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // YAML has turned the choice `yes` into a boolean.
        let spelled = choices.iter().find(|&&choice| {
            Value::from(choice).to_flag().is_some_and(|flag| self.value == Value::Bool(flag))
        });
        let choice = spelled.map_or_else(|| self.value.to_string(), |choice| choice.to_string());
        visitor.visit_enum(choice.into_deserializer())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_string: deserialize_str deserialize_char deserialize_identifier);

    serde::forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct tuple tuple_struct ignored_any
    }
}

/// Names the key in an error about its value.
struct Entries {
    rest: std::vec::IntoIter<(String, Lenient)>,
    current: Option<(String, Lenient)>,
}

impl Entries {
    fn new(entries: impl Iterator<Item = (String, Lenient)>) -> Self {
        Self { rest: entries.collect::<Vec<_>>().into_iter(), current: None }
    }
}

impl<'de> MapAccess<'de> for Entries {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.current = self.rest.next();
        self.current.as_ref().map(|(key, _)| seed.deserialize(Lenient::of(&key.into()))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (key, value) = self.current.take().expect("serde asks for the key first");
        let is_group = value.is_group;
        seed.deserialize(value)
            .map_err(|error| if is_group { error } else { Error(format!("`{key}`: {error}")) })
    }
}

/// A password parameter, which is masked in all output from here on.
impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

/// A parameter of any type, as it was given.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::Value::deserialize(deserializer).map(Self::from)
    }
}
