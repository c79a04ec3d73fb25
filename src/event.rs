//! What a run tells the outside world. `report` turns it into output.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::diagnostic::Diagnostic;
use crate::value::Map;

/// Receives events as they happen. It is called in place, so there is no queue to grow.
pub trait Sink: Send + Sync {
    fn emit(&self, event: Event);
}

pub type Events = Arc<dyn Sink>;

#[derive(Clone, Debug)]
pub enum Event {
    /// A heading: a play, or a part of the built-in cluster's plan.
    Section {
        title: String,
    },
    /// One task or step begins on this many hosts. Tasks never overlap.
    TaskStarted {
        name: String,
        hosts: usize,
        handler: bool,
    },
    /// One host's result for the current task, or for one item of its loop.
    Result(Box<HostResult>),
    TaskFinished,
    /// What the run is doing or waiting for now. Progress, not a result.
    Progress {
        message: String,
    },
    /// A sentence that belongs to the result, such as "Then: scontrol reconfigure."
    Note {
        message: String,
    },
    /// A warning, or an error that does not end the run.
    Diagnostic(Diagnostic),
    Recap(Recap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Changed,
    /// A plan cannot tell.
    MayChange,
    Skipped,
    Failed,
    /// Failed, under `ignore_errors`.
    Ignored,
    Unreachable,
}

#[derive(Clone, Debug)]
pub struct HostResult {
    pub host: Arc<str>,
    pub status: Status,
    /// The label of a loop's item. A loop ends with one result that has none.
    pub item: Option<String>,
    pub delegated_to: Option<Arc<str>>,
    pub changes: Vec<Change>,
    /// Always shown, as `debug`'s message is.
    pub message: Option<String>,
    /// Why it failed. It does not name the host, so that hosts with one cause fold.
    pub error: Option<Diagnostic>,
    /// What `register` would store, shown with `-v`. Empty under `no_log`.
    pub data: Map,
}

impl HostResult {
    pub fn new(host: impl Into<Arc<str>>, status: Status) -> Self {
        Self {
            host: host.into(),
            status,
            item: None,
            delegated_to: None,
            changes: Vec::new(),
            message: None,
            error: None,
            data: Map::new(),
        }
    }
}

/// One line of a plan: `~ /etc/slurm/slurm.conf` or `+ package munge`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub verb: Verb,
    pub subject: String,
    /// Such as `mode 0644 -> 0600`.
    pub details: Vec<String>,
    pub diff: Option<Diff>,
}

impl Change {
    pub fn new(verb: Verb, subject: impl Into<String>) -> Self {
        Self { verb, subject: subject.into(), details: Vec::new(), diff: None }
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub fn with_diff(mut self, diff: Diff) -> Self {
        self.diff = Some(diff);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Add,
    Modify,
    Remove,
    /// A command, a restart or a reload.
    Run,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Diff {
    Text {
        before: Arc<str>,
        after: Arc<str>,
    },
    /// The content differs and is not shown, for this reason: secret, binary or too large.
    Withheld(&'static str),
}

/// Ansible's counts for one host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub ok: u32,
    pub changed: u32,
    pub unreachable: u32,
    pub failed: u32,
    pub skipped: u32,
    pub rescued: u32,
    pub ignored: u32,
    /// Results that a plan cannot tell. They count in `ok`, and not in `changed`.
    pub may_change: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Recap {
    pub hosts: BTreeMap<Arc<str>, Tally>,
    /// Handlers that were notified and never ran, with their hosts.
    pub unrun_handlers: BTreeMap<String, Vec<Arc<str>>>,
}

impl Recap {
    pub fn has_changes(&self) -> bool {
        self.hosts.values().any(|tally| tally.changed + tally.may_change > 0)
    }
}
