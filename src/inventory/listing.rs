//! The inventory as `ansible-inventory` shows it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{ALL, Group, Inventory, merged};
use crate::secret::MASK;
use crate::value::{Data, Map, Node, Value, Vars};

/// Ansible sets these itself, and leaves them out of a listing even if the inventory sets them.
const RESERVED: [&str; 9] = [
    "ansible_facts",
    "ansible_version",
    "group_names",
    "groups",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
    "playbook_dir",
];

/// A graph repeats a group under each of its parents, so it can outgrow its inventory by far.
const MAX_GRAPH_BYTES: usize = 256 << 20;

impl Inventory {
    /// `--list`: every group that is not empty, and each host's variables under `_meta`.
    pub fn listing(&self) -> impl Serialize {
        Listing(self)
    }

    /// `--host`.
    pub fn host_listing(&self, host: &str) -> impl Serialize + use<> {
        let vars = self.shown_vars(host).into_iter().map(|(name, node)| (name, Shown(node)));
        vars.collect::<BTreeMap<_, _>>()
    }

    /// `--graph`, with `--vars` or without.
    pub fn graph(&self, top: &Group, with_vars: bool) -> anyhow::Result<String> {
        enum Row<'a> {
            Group(&'a Group),
            Host(&'a str),
            Vars(Vars),
        }
        let mut text = String::new();
        let mut pending = vec![(0, Row::Group(top))];
        while let Some((depth, row)) = pending.pop() {
            let (lines, below) = match row {
                Row::Group(group) => {
                    let children = group.children.iter().map(|name| Row::Group(&self.groups[name]));
                    let hosts = self.own_hosts(group).map(Row::Host);
                    let vars = with_vars.then(|| Row::Vars(self.group_vars(group)));
                    (vec![format!("@{}:", group.name)], children.chain(hosts).chain(vars).collect())
                }
                Row::Host(host) => (
                    vec![host.to_owned()],
                    Vec::from_iter(with_vars.then(|| Row::Vars(self.shown_vars(host)))),
                ),
                Row::Vars(vars) => {
                    let vars = vars.iter().sorted_by_key(|&(name, _)| name);
                    (
                        vars.map(|(name, node)| format!("{{{name} = {}}}", unopened(node)))
                            .collect(),
                        Vec::new(),
                    )
                }
            };
            let branch = "  |".repeat(depth) + if depth > 0 { "--" } else { "" };
            text.extend(lines.iter().map(|line| format!("{branch}{line}\n")));
            anyhow::ensure!(text.len() <= MAX_GRAPH_BYTES, "the graph is too large; use --list");
            pending.extend(below.into_iter().rev().map(|row| (depth + 1, row)));
        }
        Ok(text)
    }

    fn shown_vars(&self, host: &str) -> Vars {
        let mut vars = self.vars(host);
        vars.retain(|name, _| !RESERVED.contains(&&**name));
        vars
    }

    fn group_vars(&self, group: &Group) -> Vars {
        let files = self.vars_folders.iter().filter_map(|folder| folder.groups.get(&group.name));
        merged([&group.vars].into_iter().chain(files))
    }

    /// A host that is listed under `all` is shown under its other groups, or `ungrouped`.
    fn own_hosts<'a>(&self, group: &'a Group) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_shown = group.name != self.groups[ALL].name;
        group.hosts.iter().map(|host| &**host).filter(move |_| is_shown)
    }
}

struct Listing<'a>(&'a Inventory);

impl Serialize for Listing<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("_meta", &BTreeMap::from([("hostvars", Hostvars(self.0))]))?;
        for group in self.0.groups().sorted_by_key(|group| &group.name) {
            let children = group.children.iter().map(|name| &**name).collect_vec();
            let mut parts = BTreeMap::from([
                ("children", children),
                ("hosts", self.0.own_hosts(group).collect()),
            ]);
            parts.retain(|_, names| !names.is_empty());
            if !parts.is_empty() {
                map.serialize_entry(&group.name, &parts)?;
            }
        }
        map.end()
    }
}

struct Hostvars<'a>(&'a Inventory);

impl Serialize for Hostvars<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hosts = self.0.hosts.keys().sorted().filter(|host| !self.0.shown_vars(host).is_empty());
        serializer.collect_map(hosts.map(|host| (host, self.0.host_listing(host))))
    }
}

/// A value in Ansible's JSON, which keeps `!unsafe` marks and leaves `!vault` values encrypted.
struct Shown(Node);

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.data() {
            Data::Text(text) => serializer.serialize_str(text),
            Data::Literal(text @ Value::Str(_)) => {
                serializer.collect_map([("__ansible_unsafe", text)])
            }
            // An integer that is too large for a value, or a timestamp.
            Data::Typed { value: Value::Str(text), .. } => match text.parse() {
                Ok(number) => serializer.serialize_i128(number),
                Err(_) => serializer.serialize_str(&text.replace(' ', "T")),
            },
            Data::Typed { value, .. } | Data::Literal(value) => value.serialize(serializer),
            Data::Sealed(_) => serializer.collect_map([("__ansible_vault", ciphertext(&self.0))]),
            Data::List(items) => serializer.collect_seq(items.iter().cloned().map(Self)),
            Data::Map(entries) => serializer.collect_map(entries.iter().map(|(key, entry)| {
                let as_json = || serde_json::json!(key.to_value()).to_string();
                (key.as_str().map_or_else(as_json, String::from), Self(entry.value.clone()))
            })),
        }
    }
}

/// A vault value as it stands in its file, without indentation or quotes.
fn ciphertext(node: &Node) -> String {
    let written = node.place().source().text()[node.place().span()].replace("\\n", "\n");
    let lines = written.trim_matches(['"', '\'']).lines().map(str::trim);
    lines.filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
}

/// A value as Python prints it, with its vault values masked.
fn unopened(node: &Node) -> Value {
    match node.data() {
        Data::Text(text) => Value::Str(text.clone()),
        Data::Typed { value, .. } | Data::Literal(value) => value.clone(),
        Data::Sealed(_) => MASK.into(),
        Data::List(items) => items.iter().map(unopened).collect(),
        Data::Map(entries) => {
            let entries = entries.iter().map(|(key, entry)| (key.clone(), unopened(&entry.value)));
            entries.collect::<Map>().into()
        }
    }
}
