//! `add_host` and `group_by`.

use anyhow::Result;

use super::{Builtin, Call};
use crate::engine::frame::{to_comma_list, to_names};
use crate::engine::job::Attempt;
use crate::engine::world::Effect;
use crate::event::Status;
use crate::value::{Data, Map, Node, Value, Vars};

pub fn add_host(call: &Call) -> Result<Attempt> {
    let name = call.text(&["name", "hostname", "host"])?.ok_or_else(|| call.missing("name"))?;
    let groups = call.known(&["groups", "groupname", "group"])?;
    let groups = groups.as_ref().map(to_comma_list).unwrap_or_default();
    let (mut vars, mut values) = (Vars::new(), Map::new());
    for (key, node) in &call.arguments {
        if !Builtin::AddHost.doc().parameters.contains(&&**key) {
            let value = call.turn.evaluate(node)?;
            if value != Value::Omit {
                vars.insert(
                    key.clone(),
                    Node::new(Data::Literal(value.clone()), node.place().clone()),
                );
                values.set(&**key, value);
            }
        }
    }
    let inventory = call.turn.own.view.world.inventory();
    let member_of = inventory.group_names(&name);
    let has_var = |(key, new): (&std::sync::Arc<str>, &Node)| {
        inventory.var(&name, key).is_some_and(|old| old.to_value() == new.to_value())
    };
    let is_there = inventory.host(&name).is_some()
        && groups.iter().all(|group| member_of.iter().any(|known| **known == *group))
        && vars.iter().all(has_var);
    let added = Map::new().with("host_name", &name).with("groups", groups.clone());
    let place = call.turn.task.place.clone();
    Ok(outcome(call, is_there)
        .with("add_host", added.with("host_vars", values))
        .causing(Effect::AddHost { name, groups, vars, place }))
}

pub fn group_by(call: &Call) -> Result<Attempt> {
    let group = call.text(&["key"])?.ok_or_else(|| call.missing("key"))?.replace(' ', "-");
    let parents = to_names(&call.known(&["parents"])?.unwrap_or("all".into()));
    let parents: Vec<_> = parents.iter().map(|parent| parent.replace(' ', "-")).collect();
    let member_of = call.turn.own.view.world.inventory().group_names(call.turn.host);
    let is_member = |name: &String| name == "all" || member_of.iter().any(|known| **known == *name);
    let place = call.turn.task.place.clone();
    Ok(outcome(call, is_member(&group) && parents.iter().all(is_member))
        .with("add_group", &group)
        .with("parent_groups", parents.clone())
        .causing(Effect::GroupBy { group, parents, place }))
}

/// A plan lists what would change on hosts, and the inventory in memory is on none.
fn outcome(call: &Call, is_unchanged: bool) -> Attempt {
    Attempt::new(if is_unchanged || call.turn.is_plan() { Status::Ok } else { Status::Changed })
}
