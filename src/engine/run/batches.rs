//! A play's `order` and `serial`.

use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::diagnostic::Diagnostic;
use crate::value::{Node, Value};

pub fn sort(hosts: &mut [Arc<str>], order: &str, node: &Node) -> Result<(), Diagnostic> {
    match order {
        "inventory" => {}
        "reverse_inventory" => hosts.reverse(),
        "sorted" => hosts.sort(),
        "reverse_sorted" => hosts.sort_by(|a, b| b.cmp(a)),
        "shuffle" => hosts.shuffle(&mut rand::rng()),
        _ => {
            let hint = "use inventory, reverse_inventory, sorted, reverse_sorted or shuffle";
            let refusal = Diagnostic::unparsable(format!("`{order}` is not an order of hosts"));
            return Err(refusal.at(node.place()).with_hint(hint));
        }
    }
    Ok(())
}

/// `serial` is a count, a percentage, or a list of them whose last one repeats.
pub fn split<'h>(
    hosts: &'h [Arc<str>],
    serial: &Value,
    node: &Node,
) -> Result<Vec<&'h [Arc<str>]>, Diagnostic> {
    let size = |value: &Value| {
        let text = value.to_string();
        let size = match text.trim().strip_suffix('%') {
            Some(share) => share
                .trim()
                .parse::<usize>()
                .ok()
                .map(|share| (share.saturating_mul(hosts.len()) / 100).max(1)),
            // Zero and less stand for all that are left.
            None => text.trim().parse::<i64>().ok().map(|count| {
                usize::try_from(count).ok().filter(|&count| count > 0).unwrap_or(usize::MAX)
            }),
        };
        let message = format!("expected a number of hosts or a percentage, found `{text}`");
        size.ok_or_else(|| Diagnostic::unparsable(message).at(node.place()))
    };
    let sizes = match serial {
        Value::Null | Value::Omit => &[],
        Value::List(sizes) => sizes.as_slice(),
        one => std::slice::from_ref(one),
    };
    let sizes = sizes.iter().map(size).collect::<Result<Vec<_>, _>>()?;
    let (mut batches, mut rest) = (Vec::new(), hosts);
    while !rest.is_empty() {
        let size = sizes.get(batches.len()).or(sizes.last()).map_or(usize::MAX, |&size| size);
        let (batch, later) = rest.split_at(size.min(rest.len()));
        batches.push(batch);
        rest = later;
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Source;
    use crate::value::Data;

    #[test]
    fn the_last_size_repeats() {
        let hosts: Vec<Arc<str>> = (0..10).map(|n| n.to_string().into()).collect();
        let node = Node::new(Data::Literal(Value::Null), Source::new("site.yml", "").whole());
        let sizes = |serial: serde_json::Value| {
            let batches = split(&hosts, &serial.into(), &node).ok()?;
            Some(batches.iter().map(|batch| batch.len()).collect::<Vec<_>>())
        };
        assert_eq!(sizes(json!("4")), Some(vec![4, 4, 2]));
        assert_eq!(sizes(json!([1, "35%"])), Some(vec![1, 3, 3, 3]));
        assert_eq!(sizes(json!(["1%", 0])), Some(vec![1, 9]));
        assert_eq!(sizes(json!([])), Some(vec![10]));
        assert_eq!(sizes(json!("half")), None);
    }
}
