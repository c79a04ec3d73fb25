//! `scontrol show node`.

use std::fmt;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::{Fields, fields, time, unexpected};
use crate::slurm::Gres;

/// Unlike sinfo, it shows nodes that are in no partition; unlike with `--oneliner`, a reason has a
/// line to itself, so it cannot be mistaken for other fields.
/// Nodes' names may follow.
pub const NODES_SCRIPT: &str = include_str!("nodes.sh");
pub const NODES_COMMAND: &[&str] = &["sh", "-c", NODES_SCRIPT, "scontrol"];

/// The keys of the free text that ends a node's lines. The reason comes first.
const LAST_KEYS: [&str; 6] =
    ["Reason=", "Comment=", "Extra=", "InstanceId=", "InstanceType=", "ReservationName="];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaseState {
    Unknown,
    Down,
    Idle,
    Allocated,
    Mixed,
    Future,
    Other(String),
}

/// A state as scontrol prints it: `IDLE+DRAIN+NOT_RESPONDING`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeState {
    pub base: BaseState,
    pub flags: Vec<String>,
}

impl NodeState {
    pub fn parse(text: &str) -> Self {
        let mut words = text.split('+');
        let base = match words.next().unwrap_or_default() {
            "UNKNOWN" => BaseState::Unknown,
            "DOWN" => BaseState::Down,
            "IDLE" => BaseState::Idle,
            "ALLOCATED" => BaseState::Allocated,
            "MIXED" => BaseState::Mixed,
            "FUTURE" => BaseState::Future,
            other => BaseState::Other(other.into()),
        };
        Self { base, flags: words.map(Into::into).collect() }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    /// Draining or drained.
    pub fn has_drain(&self) -> bool {
        self.has("DRAIN")
    }

    pub fn is_down(&self) -> bool {
        self.base == BaseState::Down
    }

    /// It registered with less hardware than slurm.conf declares.
    pub fn is_invalid(&self) -> bool {
        self.has("INVALID_REG")
    }

    pub fn is_responding(&self) -> bool {
        self.base != BaseState::Unknown && !self.has("NOT_RESPONDING")
    }

    /// A node that is not busy may still hold suspended jobs: only squeue shows that it is empty.
    pub fn is_busy(&self) -> bool {
        matches!(self.base, BaseState::Allocated | BaseState::Mixed) || self.has("COMPLETING")
    }

    /// Registered, answering, and neither down nor drained.
    pub fn is_in_service(&self) -> bool {
        matches!(self.base, BaseState::Idle | BaseState::Allocated | BaseState::Mixed)
            && self.is_responding()
            && !(self.has_drain() || self.is_invalid() || self.has("FAIL"))
    }

    /// Whether `State=RESUME` is accepted. It fails on a healthy node, and on an invalid one.
    pub fn can_resume(&self) -> bool {
        let flags = ["DRAIN", "FAIL", "REBOOT_REQUESTED", "POWERING_DOWN"];
        !self.is_invalid()
            && (matches!(self.base, BaseState::Down | BaseState::Future)
                || flags.iter().any(|flag| self.has(flag)))
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.base {
            BaseState::Unknown => "UNKNOWN",
            BaseState::Down => "DOWN",
            BaseState::Idle => "IDLE",
            BaseState::Allocated => "ALLOCATED",
            BaseState::Mixed => "MIXED",
            BaseState::Future => "FUTURE",
            BaseState::Other(name) => name,
        })?;
        self.flags.iter().try_for_each(|flag| write!(f, "+{flag}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRow {
    pub name: String,
    pub state: NodeState,
    pub reason: Option<String>,
    /// The user who set the reason, and when.
    pub reason_by: Option<String>,
    pub reason_time: Option<Timestamp>,
    /// Of its slurmd, once that has registered.
    pub version: Option<String>,
    pub gres: Vec<Gres>,
    pub partitions: Vec<String>,
    pub boot_time: Option<Timestamp>,
    pub slurmd_start_time: Option<Timestamp>,
}

pub fn parse_nodes(output: &str) -> Result<Vec<NodeRow>> {
    let read = |lines: &Vec<&str>| row(lines).ok_or_else(|| wrong(lines[0]));
    blocks(output)?.iter().map(read).collect()
}

/// By the node's name. Unlike [`parse_nodes`], it has every field that is no free text.
pub fn parse_node_fields(output: &str) -> Result<IndexMap<String, Fields>> {
    let read = |lines: &Vec<&str>| {
        let mut fields = fields::firsts(pairs(lines));
        Ok((fields.shift_remove("NodeName").ok_or_else(|| wrong(lines[0]))?, fields))
    };
    blocks(output)?.iter().map(read).collect()
}

fn wrong(line: &str) -> anyhow::Error {
    unexpected("scontrol show node", line)
}

/// The lines of each node.
fn blocks(output: &str) -> Result<Vec<Vec<&str>>> {
    let Some(first) = output.trim().lines().next().filter(|it| *it != "No nodes in the system")
    else {
        return Ok(Vec::new());
    };
    let is_absent = |line: &str| line.starts_with("Node ") && line.ends_with(" not found");
    // See nodes.sh.
    let mark = Some(first).filter(|it| is_absent(it));
    let mut blocks = vec![Vec::new()];
    // From the features to the memory, most values are free text, which may have line breaks.
    let mut in_texts = false;
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        let is_mark = mark == Some(line);
        if is_mark || (mark.is_none() && !in_texts && line.starts_with("NodeName=")) {
            blocks.push(Vec::new());
        }
        let key = line.strip_prefix("   ").and_then(|it| it.split_once('=')).map(|(key, _)| key);
        in_texts &= !is_mark && key != Some("RealMemory");
        if !is_mark && (!in_texts || matches!(key, Some("Gres" | "NodeAddr" | "NodeHostName"))) {
            blocks.last_mut().into_iter().for_each(|block| block.push(line));
        }
        in_texts |= key == Some("AvailableFeatures");
    }
    // A name that was only some text is not found either.
    blocks.retain(|lines| lines.first().is_some_and(|line| !is_absent(line)));
    if blocks.is_empty() { Err(wrong(first)) } else { Ok(blocks) }
}

fn starts_last_text(line: &str) -> bool {
    LAST_KEYS.iter().any(|key| line.trim_start().starts_with(key))
}

/// Keys and values. Of a text that may have blanks, only the first word counts.
fn pairs<'a>(lines: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_text = |word: &str| {
        ["AvailableFeatures=", "Gres=", "OS=", "MCS_label="].iter().any(|key| word.starts_with(key))
    };
    let lines = lines.iter().take_while(|line| !starts_last_text(line));
    let words = lines.flat_map(move |line| {
        line.split_whitespace().take_while_inclusive(move |word| !is_text(word))
    });
    words.filter_map(|word| word.split_once('='))
}

fn row(lines: &[&str]) -> Option<NodeRow> {
    let fields: Vec<_> = pairs(lines).collect();
    let field = |key| {
        let &(_, value) = fields.iter().find(|(name, _)| *name == key)?;
        (!matches!(value, "" | "(null)" | "N/A")).then_some(value)
    };
    let list = |key| field(key).into_iter().flat_map(|value| value.split(','));

    let mut rest = lines.iter().skip_while(|line| !starts_last_text(line));
    let first = rest.next().and_then(|line| line.strip_prefix("   Reason="));
    let stamped = first.and_then(|line| {
        let (text, stamp) = line.strip_suffix(']')?.rsplit_once(" [")?;
        Some((text, stamp.rsplit_once('@')?))
    });
    // The later lines of a reason are indented to stand under its first.
    let more = rest.map_while(|line| line.strip_prefix("          "));
    let text = stamped.map(|(text, _)| text).or(first);
    Some(NodeRow {
        name: field("NodeName")?.into(),
        state: NodeState::parse(field("State")?),
        reason: text.map(|text| itertools::join([text].into_iter().chain(more), "\n")),
        reason_by: stamped.map(|(_, (user, _))| user.into()),
        reason_time: stamped.and_then(|(_, (_, at))| time(at)),
        version: field("Version").map(Into::into),
        gres: field("Gres").map(gres).unwrap_or_default(),
        partitions: list("Partitions").map(Into::into).collect(),
        boot_time: field("BootTime").and_then(time),
        slurmd_start_time: field("SlurmdStartTime").and_then(time),
    })
}

/// Reads `gpu:a100:4(S:0,2),shard:8`, where the sockets may have commas of their own.
fn gres(list: &str) -> Vec<Gres> {
    let outside: String = list.split(['(', ')']).step_by(2).collect();
    outside.split(',').filter_map(|entry| entry.parse().ok()).collect()
}
