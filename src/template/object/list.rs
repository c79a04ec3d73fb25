//! A list that reads from shared or unevaluated data until a template changes it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use minijinja::value::{Enumerator, Object, ObjectRepr};

use super::{IntoObj, Obj, known};
use crate::sync::lock;
use crate::template::context::Context;
use crate::template::limits::with_stack;
use crate::value::{Node, Value};

pub struct List {
    items: Mutex<Items>,
    is_tuple: bool,
}

enum Items {
    Own(Vec<Obj>),
    /// With the containers that were handed out, so that a change to one of them is seen.
    Borrowed(Origin, HashMap<usize, Obj>),
}

#[derive(Clone)]
enum Origin {
    Values(Arc<Vec<Value>>),
    Node(Node, Arc<Context>),
}

impl List {
    pub fn new(items: Vec<Obj>) -> Self {
        Self { items: Mutex::new(Items::Own(items)), is_tuple: false }
    }

    pub fn tuple(items: Vec<Obj>) -> Self {
        Self { items: Mutex::new(Items::Own(items)), is_tuple: true }
    }

    /// A list or a tuple, as this one is.
    pub fn like(&self, items: Vec<Obj>) -> Self {
        Self { items: Mutex::new(Items::Own(items)), is_tuple: self.is_tuple }
    }

    pub fn shared(items: Arc<Vec<Value>>) -> Self {
        Self::borrowed(Origin::Values(items))
    }

    pub fn lazy(node: &Node, context: &Arc<Context>) -> Self {
        Self::borrowed(Origin::Node(node.clone(), Arc::clone(context)))
    }

    fn borrowed(origin: Origin) -> Self {
        Self { items: Mutex::new(Items::Borrowed(origin, HashMap::new())), is_tuple: false }
    }

    pub fn is_tuple(&self) -> bool {
        self.is_tuple
    }

    pub fn len(&self) -> usize {
        match &*lock(&self.items) {
            Items::Own(items) => items.len(),
            Items::Borrowed(Origin::Values(items), _) => items.len(),
            Items::Borrowed(Origin::Node(node, _), _) => node.as_list().map_or(0, <[_]>::len),
        }
    }

    pub fn get(&self, index: usize) -> Option<Obj> {
        let origin = match &*lock(&self.items) {
            Items::Own(items) => return items.get(index).cloned(),
            Items::Borrowed(_, seen) if seen.contains_key(&index) => {
                return Some(seen[&index].clone());
            }
            Items::Borrowed(origin, _) => origin.clone(),
        };
        // Not under the lock: the item's template may read this list.
        let item = match origin {
            Origin::Values(items) => items.get(index)?.clone().obj(),
            Origin::Node(node, context) => context.node(node.as_list()?.get(index)?),
        };
        if item.as_object().is_some()
            && let Items::Borrowed(_, seen) = &mut *lock(&self.items)
        {
            seen.insert(index, item.clone());
        }
        Some(item)
    }

    pub fn items(&self) -> Vec<Obj> {
        if let Items::Own(items) = &*lock(&self.items) {
            return items.clone();
        }
        (0..self.len()).filter_map(|index| self.get(index)).collect()
    }

    /// The shared data, if nothing in it can have changed.
    pub fn untouched(&self) -> Option<Arc<Vec<Value>>> {
        match &*lock(&self.items) {
            Items::Borrowed(Origin::Values(items), seen) if seen.is_empty() => Some(items.clone()),
            _ => None,
        }
    }

    pub fn change<T>(&self, edit: impl FnOnce(&mut Vec<Obj>) -> T) -> T {
        if let Items::Own(items) = &mut *lock(&self.items) {
            return edit(items);
        }
        let mut items = self.items();
        let result = edit(&mut items);
        *lock(&self.items) = Items::Own(items);
        result
    }
}

impl Drop for List {
    /// A loop can nest lists deeper than the stack could unwind.
    fn drop(&mut self) {
        if let Ok(Items::Own(items)) = self.items.get_mut() {
            with_stack(|| items.clear());
        }
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("List")
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Obj) -> Option<Obj> {
        self.get(key.as_usize()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", known(&Obj::from_dyn_object(Arc::clone(self))).or(Err(fmt::Error))?)
    }
}
