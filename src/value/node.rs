//! Data as the admin wrote it.

use std::fmt;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use super::{Key, Map, Value};
use crate::diagnostic::{Diagnostic, Place};
use crate::secret::{MASK, Secret};

/// Variables by name, in the order of their definition.
pub type Vars = IndexMap<Arc<str>, Node>;

/// A piece of a YAML file, an inventory or a command line. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Node(Arc<(Data, Place)>);

#[derive(Clone, Debug)]
pub enum Data {
    /// Text, which may hold templates.
    Text(Arc<str>),
    /// A number, boolean or null with its spelling: YAML 1.1 reads `168:00:00` as 604800 and
    /// `550.90` as 550.9, and the cluster model needs what was typed.
    Typed {
        value: Value,
        spelled: Arc<str>,
    },
    /// Never evaluated, such as text tagged `!unsafe`.
    Literal(Value),
    /// A `!vault` value.
    Sealed(Sealed),
    List(Vec<Node>),
    Map(IndexMap<Key, Entry>),
}

/// One entry of a mapping.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key_place: Place,
    pub value: Node,
}

impl Node {
    pub fn new(data: Data, place: Place) -> Self {
        Self(Arc::new((data, place)))
    }

    pub fn data(&self) -> &Data {
        &self.0.0
    }

    pub fn place(&self) -> &Place {
        &self.0.1
    }

    /// Whether both are clones of one node, which is cheaper than comparing their content.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The same for all clones of a node, and unique while one of them lives.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// A scalar as it was typed.
    pub fn spelled(&self) -> Option<&str> {
        match self.data() {
            Data::Text(text) | Data::Typed { spelled: text, .. } => Some(text),
            Data::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data(), Data::Typed { value: Value::Null, .. } | Data::Literal(Value::Null))
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match self.data() {
            Data::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&IndexMap<Key, Entry>> {
        match self.data() {
            Data::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// An entry's value, if this is a mapping.
    pub fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.as_map()?.get(key)?.value)
    }

    /// The data with its templates left as text. Fails on a vault value that does not open.
    pub fn to_value(&self) -> Result<Value, Diagnostic> {
        Ok(match self.data() {
            Data::Text(text) => Value::Str(Arc::clone(text)),
            Data::Typed { value, .. } | Data::Literal(value) => value.clone(),
            Data::Sealed(sealed) => sealed.open()?.expose().into(),
            Data::List(items) => items.iter().map(Self::to_value).collect::<Result<_, _>>()?,
            Data::Map(entries) => entries
                .iter()
                .map(|(key, entry)| Ok((key.clone(), entry.value.to_value()?)))
                .collect::<Result<Map, Diagnostic>>()?
                .into(),
        })
    }

    /// For messages: "expected a list, found {}".
    pub fn describe(&self) -> &'static str {
        match self.data() {
            Data::Text(_) | Data::Sealed(_) => "text",
            Data::Typed { value, .. } | Data::Literal(value) => value.describe(),
            Data::List(_) => "a list",
            Data::Map(_) => "a mapping",
        }
    }
}

type Opened = Result<Secret, Diagnostic>;

/// Encrypted text that is opened on first use: as in Ansible, a value that nothing reads needs no
/// password.
#[derive(Clone)]
pub struct Sealed(Arc<LazyLock<Opened, Box<dyn FnOnce() -> Opened + Send>>>);

impl Sealed {
    pub fn new(open: impl FnOnce() -> Opened + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(open))))
    }

    pub fn open(&self) -> Opened {
        Opened::clone(&self.0)
    }
}

impl fmt::Debug for Sealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}
