//! Builds nodes from the parser's events: tags, anchors, merge keys and the limits.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use itertools::Itertools;

use super::syntax::{self, QUOTE_HINT, Reader, Shape, Start};
use super::{MAX_ALIASED_VALUES, MAX_DEPTH, scalar};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source};
use crate::secret;
use crate::value::{Data, Entry, Key, Node, Value};
use crate::vault::Vault;

/// Further duplicate keys in one file are not listed.
const MAX_WARNINGS: usize = 20;

type Result<T> = std::result::Result<T, Diagnostic>;
type Entries = Vec<(Key, Entry)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Yaml,
    Json,
}

pub(super) fn documents(
    source: &Arc<Source>,
    dialect: Dialect,
    vault: &Vault,
    warnings: &mut Diagnostics,
) -> Result<Vec<Node>> {
    let text = syntax::without_tight_comments(source.text());
    let mut builder = Builder {
        reader: Reader::new(source, &text),
        dialect,
        vault,
        anchors: HashMap::new(),
        histories: HashMap::new(),
        aliased: 0,
        warnings: Vec::new(),
    };
    let mut documents = Vec::new();
    while let Some(start) = builder.reader.next()? {
        documents.push(builder.value(start, 0)?.0);
    }
    warnings.extend(builder.warnings);
    Ok(documents)
}

/// How much a node holds once its aliases are expanded.
#[derive(Clone, Copy)]
struct Size {
    values: usize,
    depth: usize,
}

impl Size {
    const ONE: Self = Self { values: 1, depth: 0 };

    fn contain(&mut self, inner: Self) {
        self.values += inner.values;
        self.depth = self.depth.max(inner.depth + 1);
    }
}

struct Builder<'a> {
    reader: Reader<'a>,
    dialect: Dialect,
    vault: &'a Vault,
    anchors: HashMap<usize, (Node, Size)>,
    /// For each mapping with a `<<`, all its entries, the overridden ones too. Holding the node
    /// keeps its id unique.
    histories: HashMap<usize, (Node, Entries)>,
    aliased: usize,
    warnings: Vec<Diagnostic>,
}

impl<'a> Builder<'a> {
    /// A node that is not a key, and so is a secret if its file is.
    fn value(&mut self, start: Start<'a>, depth: usize) -> Result<(Node, Size)> {
        let (node, size) = self.node(start, depth)?;
        if node.place().source().is_secret() {
            node.spelled().into_iter().for_each(secret::conceal);
        }
        Ok((node, size))
    }

    fn node(&mut self, start: Start<'a>, depth: usize) -> Result<(Node, Size)> {
        let Start { shape, place, anchor, tag } = start;
        let mut history = Vec::new();
        let (data, size) = match (shape, tag.as_deref()) {
            _ if depth > MAX_DEPTH => return Err(syntax::too_deep(&place)),
            (Shape::Alias(anchor), _) => return self.alias(anchor, &place, depth),
            (Shape::Scalar { text, is_plain }, tag) => {
                let size = Size { values: 1 + text.len() / 64, depth: 0 };
                (self.scalar(&text, is_plain, tag, &place)?, size)
            }
            (Shape::List, None | Some("!" | "!!seq" | "!unsafe")) => self.list(depth)?,
            (Shape::Map, None | Some("!" | "!!map" | "!unsafe")) => {
                let (data, size, entries) = self.map(depth)?;
                history = entries;
                (data, size)
            }
            (_, Some(tag)) => return Err(unsupported(tag, &place)),
        };
        let mut node = Node::new(data, place);
        if !history.is_empty() {
            self.histories.insert(node.id(), (node.clone(), history));
        }
        if tag.as_deref() == Some("!unsafe") {
            node = inert(&node)?;
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok((node, size))
    }

    fn alias(&mut self, anchor: usize, place: &Place, depth: usize) -> Result<(Node, Size)> {
        let refuse = |message: String| Diagnostic::unparsable(message).at(place);
        let Some((node, size)) = self.anchors.get(&anchor).cloned() else {
            return Err(refuse("this alias is inside the value that it stands for".into()));
        };
        self.aliased += size.values;
        if self.aliased > MAX_ALIASED_VALUES {
            let limit = MAX_ALIASED_VALUES;
            return Err(refuse(format!("aliases expand to more than the limit of {limit} values")));
        }
        if depth + size.depth > MAX_DEPTH {
            return Err(syntax::too_deep(place));
        }
        Ok((node, size))
    }

    fn scalar(&self, text: &str, is_plain: bool, tag: Option<&str>, place: &Place) -> Result<Data> {
        let typed = |value| Data::Typed { value, spelled: text.into() };
        let data = match tag {
            None if !is_plain => Some(Data::Text(text.into())),
            None if self.dialect == Dialect::Json => {
                let value = serde_json::from_str::<serde_json::Value>(text);
                Some(value.map_or_else(|_| scalar::plain(text), |value| typed(value.into())))
            }
            None | Some("!" | "!unsafe") => Some(scalar::plain(text)),
            Some("!vault" | "!vault-encrypted") => Some(Data::Sealed(self.vault.seal(text, place))),
            Some("!!str" | "!!python/unicode" | "!!timestamp") => Some(Data::Text(text.into())),
            Some("!!null") => Some(typed(Value::Null)),
            Some("!!int") => scalar::integer(text).map(typed),
            Some("!!float") => {
                scalar::float(text).or_else(|| text.parse().ok()).map(Value::Float).map(typed)
            }
            Some("!!bool") => {
                let value = scalar::scalar(&text.to_lowercase());
                matches!(value, Value::Bool(_)).then(|| typed(value))
            }
            Some("!!binary") => {
                let bytes = BASE64_STANDARD.decode(text.split_whitespace().join("")).ok();
                let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
                text.map(|text| Data::Literal(text.into()))
            }
            Some(tag) => return Err(unsupported(tag, place)),
        };
        data.ok_or_else(|| {
            let message = format!("cannot read this value as `{}`", tag.unwrap_or_default());
            Diagnostic::unparsable(message).at(place)
        })
    }

    fn list(&mut self, depth: usize) -> Result<(Data, Size)> {
        let (mut items, mut size) = (Vec::new(), Size::ONE);
        while let Some(start) = self.reader.next()? {
            let (item, item_size) = self.value(start, depth + 1)?;
            size.contain(item_size);
            items.push(item);
        }
        Ok((Data::List(items), size))
    }

    /// If it has a `<<`, also returns its history.
    fn map(&mut self, depth: usize) -> Result<(Data, Size, Entries)> {
        let (mut own, mut merge, mut size) = (IndexMap::new(), None, Size::ONE);
        while let Some(start) = self.reader.next()? {
            let key_place = start.place.clone();
            let is_merge =
                matches!(&start.shape, Shape::Scalar { text, is_plain: true } if text == "<<");
            let (key, key_size) = self.node(start, depth + 1)?;
            let key = key_of(&key, &key_place)?;
            let Some(start) = self.reader.next()? else { break };
            let (value, value_size) = self.value(start, depth + 1)?;
            size.contain(key_size);
            size.contain(value_size);
            let entry = Entry { key_place: key_place.clone(), value };
            let old = if is_merge { merge.replace(entry) } else { own.insert(key.clone(), entry) };
            if let Some(old) = old {
                self.warn_of_duplicate(&key, &old.key_place, &key_place);
            }
        }
        let Some(merge) = merge else {
            return Ok((self.json_wrapper(&own).unwrap_or(Data::Map(own)), size, Vec::new()));
        };
        let mut history = self.merged(&merge.value)?;
        history.extend(own);
        Ok((Data::Map(history.iter().cloned().collect()), size, history))
    }

    /// The entries of `<<: value`, the winning one last. In a list earlier mappings win, but PyYAML
    /// takes each entry only once: so in `[*base, *derived]`, what `derived` overrides stays so.
    fn merged(&self, value: &Node) -> Result<Entries> {
        let mut entries = Vec::new();
        for part in value.as_list().unwrap_or(std::slice::from_ref(value)).iter().rev() {
            match (self.histories.get(&part.id()), part.as_map()) {
                (Some((_, history)), _) => entries.extend(history.iter().cloned()),
                (None, Some(own)) => entries.extend(own.clone()),
                (None, None) => {
                    let message = format!("`<<` merges mappings, but found {}", part.describe());
                    return Err(Diagnostic::unparsable(message).at(part.place()));
                }
            }
        }
        Ok(entries.into_iter().unique_by(|(_, entry)| entry.key_place.span().start).collect())
    }

    /// JSON has no tags, so Ansible writes `{"__ansible_vault": ...}` in their place.
    fn json_wrapper(&self, entries: &IndexMap<Key, Entry>) -> Option<Data> {
        let (key, Entry { value, .. }) = entries.iter().exactly_one().ok()?;
        match (self.dialect, key.as_str()?, value.spelled()?) {
            (Dialect::Json, "__ansible_unsafe", text) => Some(Data::Literal(text.into())),
            (Dialect::Json, "__ansible_vault", text) => {
                Some(Data::Sealed(self.vault.seal(text, value.place())))
            }
            _ => None,
        }
    }

    fn warn_of_duplicate(&mut self, key: &Key, old: &Place, new: &Place) {
        if self.warnings.len() < MAX_WARNINGS {
            let line = old.line();
            let name = match new.source().is_secret() {
                true => "this key".to_owned(),
                false => format!("`{key}`"),
            };
            let message = format!("{name} is also set on line {line}; only the last value is used");
            self.warnings.push(Diagnostic::warning(message).at(new));
        }
    }
}

fn key_of(node: &Node, place: &Place) -> Result<Key> {
    let key = match node.data() {
        Data::Text(text) => Some(Key::Str(Arc::clone(text))),
        Data::Typed { value, .. } | Data::Literal(value) => Key::of(value),
        _ => None,
    };
    key.ok_or_else(|| {
        let (text, start) = (place.source().text(), place.span().start);
        if text[..start].ends_with('{') && text[start..].starts_with('{') {
            let place = place.source().at(start - 1..start + 1);
            let message = "invalid YAML: a template without quotes reads as a mapping";
            return Diagnostic::unparsable(message).at(&place).with_hint(QUOTE_HINT);
        }
        Diagnostic::unparsable("a key must be plain text or a number").at(place)
    })
}

/// The node with no text in it left to evaluate.
fn inert(node: &Node) -> Result<Node> {
    let entry = |(key, entry): (&Key, &Entry)| {
        Ok((key.clone(), Entry { key_place: entry.key_place.clone(), value: inert(&entry.value)? }))
    };
    let data = match node.data() {
        Data::Text(text) => Data::Literal(Value::Str(Arc::clone(text))),
        Data::List(items) => Data::List(items.iter().map(inert).try_collect()?),
        // A loop would evaluate such a key.
        Data::Map(entries) if entries.keys().any(|key| key.to_string().contains('{')) => {
            Data::Literal(node.to_value()?)
        }
        Data::Map(entries) => Data::Map(entries.iter().map(entry).collect::<Result<_>>()?),
        _ => return Ok(node.clone()),
    };
    Ok(Node::new(data, node.place().clone()))
}

fn unsupported(tag: &str, place: &Place) -> Diagnostic {
    // An unquoted password that starts with `!` reads as a tag.
    let tag = if place.source().is_secret() { secret::MASK } else { tag };
    Diagnostic::unparsable(format!("the YAML tag `{tag}` is not supported on this value"))
        .at(place)
        .with_hint("if it is text that starts with `!`, put it in quotes")
}
