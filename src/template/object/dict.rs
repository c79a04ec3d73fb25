//! A mapping that reads from shared or unevaluated data until a template changes it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object};

use super::{IntoObj, Obj, View, as_key, items, known, view};
use crate::diagnostic::Place;
use crate::sync::lock;
use crate::template::context::Context;
use crate::template::fault::{Result, fail};
use crate::template::is_template;
use crate::template::limits::with_stack;
use crate::value::{Data, Entry, Key, Map, Node};

pub type Entries = IndexMap<Key, Obj>;

pub struct Dict(Mutex<Content>);

enum Content {
    Own(Entries),
    /// With the containers that were handed out, so that a change to one of them is seen.
    Borrowed(Origin, HashMap<Key, Obj>),
}

#[derive(Clone)]
enum Origin {
    Values(Arc<Map>),
    Node(Node, Arc<Context>),
    Variables(Arc<Context>),
    Hosts(Arc<Context>),
}

impl Dict {
    pub fn new(entries: Entries) -> Self {
        Self(Mutex::new(Content::Own(entries)))
    }

    pub fn shared(map: Arc<Map>) -> Self {
        Self::borrowed(Origin::Values(map))
    }

    pub fn lazy(node: &Node, context: &Arc<Context>) -> Self {
        Self::borrowed(Origin::Node(node.clone(), Arc::clone(context)))
    }

    /// `vars`, or one host's entry in `hostvars`.
    pub fn variables(context: Arc<Context>) -> Self {
        Self::borrowed(Origin::Variables(context))
    }

    pub fn hostvars(context: Arc<Context>) -> Self {
        Self::borrowed(Origin::Hosts(context))
    }

    fn borrowed(origin: Origin) -> Self {
        Self(Mutex::new(Content::Borrowed(origin, HashMap::new())))
    }

    /// The entries of a mapping, or of a list of pairs.
    pub fn entries_of(obj: &Obj) -> Result<Entries> {
        Self::pairs_of(obj).map(Entries::from_iter)
    }

    /// As [`Self::entries_of`], with a key as often as it comes.
    pub fn pairs_of(obj: &Obj) -> Result<Vec<(Key, Obj)>> {
        if let View::Dict(dict) = view(obj)? {
            return Ok(dict.entries().into_iter().collect());
        }
        let entry = |pair: &Obj| match &items(pair)?[..] {
            [key, value] => Ok((as_key(key)?, value.clone())),
            other => fail!("expected a key and a value, found {} items", other.len()),
        };
        items(obj)?.iter().map(entry).collect()
    }

    pub fn len(&self) -> usize {
        match &*lock(&self.0) {
            Content::Own(entries) => entries.len(),
            Content::Borrowed(Origin::Values(map), _) => map.len(),
            Content::Borrowed(origin, _) => origin.keys().len(),
        }
    }

    pub fn keys(&self) -> Vec<Key> {
        match &*lock(&self.0) {
            Content::Own(entries) => entries.keys().cloned().collect(),
            Content::Borrowed(origin, _) => origin.keys(),
        }
    }

    /// Evaluates nothing.
    pub fn has(&self, key: &Key) -> bool {
        match &*lock(&self.0) {
            Content::Own(entries) => entries.contains_key(key),
            Content::Borrowed(Origin::Node(node, _), _) => {
                node.as_map().is_some_and(|entries| entries.contains_key(key))
            }
            Content::Borrowed(Origin::Variables(context), _) => {
                key.as_str().is_some_and(|name| context.var(name).is_some())
            }
            Content::Borrowed(origin, _) => origin.get(key).is_some(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<Obj> {
        let origin = match &*lock(&self.0) {
            Content::Own(entries) => return entries.get(key).cloned(),
            Content::Borrowed(_, seen) if seen.contains_key(key) => return Some(seen[key].clone()),
            Content::Borrowed(origin, _) => origin.clone(),
        };
        // Not under the lock: the entry's template may read this mapping.
        let value = origin.get(key)?;
        if value.as_object().is_some()
            && let Content::Borrowed(_, seen) = &mut *lock(&self.0)
        {
            seen.insert(key.clone(), value.clone());
        }
        Some(value)
    }

    pub fn field(&self, name: &str) -> Option<Obj> {
        self.get(&name.into())
    }

    pub fn entries(&self) -> Entries {
        self.keys().into_iter().filter_map(|key| self.get(&key).map(|obj| (key, obj))).collect()
    }

    /// A key as an item of a loop has it: Ansible evaluates one that was written as a template.
    pub fn key_as_item(&self, key: &Key) -> Obj {
        let origin = match &*lock(&self.0) {
            Content::Borrowed(Origin::Node(node, context), _) => {
                (node.clone(), Arc::clone(context))
            }
            _ => return key.obj(),
        };
        let (node, context) = origin;
        // A merge can bring a host's text in as a key, and no file spells that.
        let is_written = |text: &str, place: &Place| {
            place.source().text()[place.span()].trim_matches(['"', '\'']) == text
        };
        match (key.as_str(), node.as_map().and_then(|entries| entries.get(key))) {
            (Some(text), Some(Entry { key_place, .. }))
                if is_template(text) && is_written(text, key_place) =>
            {
                context.node(&Node::new(Data::Text(text.into()), key_place.clone()))
            }
            _ => key.obj(),
        }
    }

    /// The shared data, if nothing in it can have changed.
    pub fn untouched(&self) -> Option<Arc<Map>> {
        match &*lock(&self.0) {
            Content::Borrowed(Origin::Values(map), seen) if seen.is_empty() => Some(map.clone()),
            _ => None,
        }
    }

    pub fn change<T>(&self, edit: impl FnOnce(&mut Entries) -> T) -> T {
        if let Content::Own(entries) = &mut *lock(&self.0) {
            return edit(entries);
        }
        let mut entries = self.entries();
        let result = edit(&mut entries);
        *lock(&self.0) = Content::Own(entries);
        result
    }
}

impl Origin {
    fn keys(&self) -> Vec<Key> {
        match self {
            Self::Values(map) => map.keys().cloned().collect(),
            Self::Node(node, _) => {
                node.as_map().into_iter().flatten().map(|(key, _)| key.clone()).collect()
            }
            Self::Variables(context) => context.names().into_iter().map(Key::Str).collect(),
            Self::Hosts(context) => context.hosts().into_iter().map(Key::Str).collect(),
        }
    }

    fn get(&self, key: &Key) -> Option<Obj> {
        Some(match self {
            Self::Values(map) => map.get(key)?.clone().obj(),
            Self::Node(node, context) => context.node(&node.as_map()?.get(key)?.value),
            Self::Variables(context) => context.variable(key.as_str()?)?,
            Self::Hosts(context) => Dict::variables(context.of_host(key.as_str()?)?).obj(),
        })
    }
}

impl Drop for Dict {
    /// A loop can nest mappings deeper than the stack could unwind.
    fn drop(&mut self) {
        if let Ok(Content::Own(entries)) = self.0.get_mut() {
            with_stack(|| entries.clear());
        }
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Dict")
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Obj) -> Option<Obj> {
        self.get(&as_key(key).ok()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys().iter().map(IntoObj::obj).collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", known(&Obj::from_dyn_object(Arc::clone(self))).or(Err(fmt::Error))?)
    }
}
