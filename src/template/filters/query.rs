//! `json_query`. The JMESPath library sorts the keys of mappings, so their order is put back.

use std::collections::{BTreeSet, HashMap};

use jmespath::ast::Ast;
use serde_json::Value as Json;

use crate::template::fault::{Fault, Result};
use crate::value::Value;

pub fn search(expression: &str, input: &Value) -> Result<Value> {
    let invalid = |error: jmespath::JmespathError| Fault::new(error.reason);
    let query = jmespath::compile(expression).map_err(invalid)?;
    let input = serde_json::to_value(input).map_err(Fault::new)?;
    let found = query.search(&input).map_err(invalid)?;
    let mut orders = Orders::default();
    orders.learn_from_query(query.as_ast());
    orders.learn_from_input(&input);
    Ok(orders.restore(serde_json::to_value(&*found).map_err(Fault::new)?).into())
}

/// For each set of keys, the order in which it was first written.
#[derive(Default)]
struct Orders<'a>(HashMap<BTreeSet<&'a str>, Vec<&'a str>>);

impl<'a> Orders<'a> {
    fn learn(&mut self, keys: Vec<&'a str>) {
        self.0.entry(keys.iter().copied().collect()).or_insert(keys);
    }

    fn learn_from_input(&mut self, input: &'a Json) {
        match input {
            Json::Array(items) => items.iter().for_each(|item| self.learn_from_input(item)),
            Json::Object(map) => {
                self.learn(map.keys().map(String::as_str).collect());
                map.values().for_each(|value| self.learn_from_input(value));
            }
            _ => {}
        }
    }

    fn learn_from_query(&mut self, query: &'a Ast) {
        let parts: Vec<&Ast> = match query {
            Ast::MultiHash { elements, .. } => {
                self.learn(elements.iter().map(|pair| pair.key.as_str()).collect());
                elements.iter().map(|pair| &pair.value).collect()
            }
            Ast::MultiList { elements, .. } | Ast::Function { args: elements, .. } => {
                elements.iter().collect()
            }
            Ast::Subexpr { lhs, rhs, .. }
            | Ast::Projection { lhs, rhs, .. }
            | Ast::And { lhs, rhs, .. }
            | Ast::Or { lhs, rhs, .. } => vec![&**lhs, &**rhs],
            Ast::Condition { then: part, .. }
            | Ast::Expref { ast: part, .. }
            | Ast::Flatten { node: part, .. }
            | Ast::ObjectValues { node: part, .. } => vec![&**part],
            _ => Vec::new(),
        };
        parts.into_iter().for_each(|part| self.learn_from_query(part));
    }

    fn restore(&self, found: Json) -> Json {
        match found {
            Json::Array(items) => items.into_iter().map(|item| self.restore(item)).collect(),
            Json::Object(mut map) => {
                let keys: Vec<String> = map.keys().cloned().collect();
                let sorted: BTreeSet<&str> = keys.iter().map(String::as_str).collect();
                let order =
                    self.0.get(&sorted).cloned().unwrap_or_else(|| Vec::from_iter(sorted.clone()));
                let entries = order.into_iter().filter_map(|key| map.remove_entry(key));
                Json::Object(entries.map(|(key, value)| (key, self.restore(value))).collect())
            }
            other => other,
        }
    }
}
