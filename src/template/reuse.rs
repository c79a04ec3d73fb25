//! Renders a file once for all the hosts that agree on what it read.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use indexmap::IndexMap;

use super::Rendered;
use super::library::TemplateFile;
use super::scope::{Scope, Var};
use crate::sync::lock;
use crate::value::Value;

/// How many different results are kept for one file, so that a file which differs on every host
/// costs each host a bounded search.
const KEPT: usize = 32;

pub enum Read {
    Var(Option<Var>),
    Names(Vec<Arc<str>>),
}

/// What was read from one scope, by name. The list of all names has an empty one.
#[derive(Default)]
struct Reads(IndexMap<Box<str>, Read>);

/// Everything that a rendering depended on.
#[derive(Default)]
pub struct Trace {
    own: Reads,
    /// `None` for a host that does not exist.
    hostvars: HashMap<Arc<str>, Option<Reads>>,
    hosts: Option<Vec<Arc<str>>>,
    templates: Vec<Weak<TemplateFile>>,
    search_path: Option<Vec<PathBuf>>,
}

impl Trace {
    pub fn add(&mut self, host: &Option<Arc<str>>, name: &str, read: impl FnOnce() -> Read) {
        let reads = match host {
            Some(host) => {
                self.hostvars.entry(Arc::clone(host)).or_default().get_or_insert_default()
            }
            None => &mut self.own,
        };
        if !reads.0.contains_key(name) {
            reads.0.insert(name.into(), read());
        }
    }

    pub fn add_host(&mut self, host: &Arc<str>, exists: bool) {
        self.hostvars.insert(Arc::clone(host), exists.then(Reads::default));
    }

    pub fn add_hosts(&mut self, hosts: &[Arc<str>]) {
        self.hosts.get_or_insert_with(|| hosts.to_vec());
    }

    /// A template that was found on the search path of `scope`.
    pub fn add_template(&mut self, file: &Arc<TemplateFile>, scope: &dyn Scope) {
        self.search_path.get_or_insert_with(|| scope.search_path());
        let file = Arc::downgrade(file);
        if !self.templates.iter().any(|known| known.ptr_eq(&file)) {
            self.templates.push(file);
        }
    }

    fn holds_for_own(&self, scope: &dyn Scope) -> bool {
        self.own.hold_in(scope)
            && self.search_path.as_ref().is_none_or(|path| *path == scope.search_path())
            && self.templates.iter().all(|file| file.upgrade().is_some_and(|it| it.is_current()))
    }

    fn holds_for_hostvars(&self, scope: &dyn Scope) -> bool {
        self.hosts.as_ref().is_none_or(|hosts| *hosts == scope.hosts())
            && self.hostvars.iter().all(|(host, reads)| match (reads, scope.of_host(host)) {
                (Some(reads), Some(scope)) => reads.hold_in(&*scope),
                (before, now) => before.is_none() && now.is_none(),
            })
    }
}

impl Reads {
    fn hold_in(&self, scope: &dyn Scope) -> bool {
        self.0.iter().all(|(name, read)| match read {
            Read::Names(names) => *names == scope.names(),
            Read::Var(before) => match (before, &scope.get(name)) {
                (Some(Var::Node(a)), Some(Var::Node(b))) => a.is(b),
                (Some(Var::Value(a)), Some(Var::Value(b))) => same(a, b),
                (Some(Var::Hostvars), Some(Var::Hostvars)) | (Some(Var::Vars), Some(Var::Vars)) => {
                    true
                }
                (before, now) => before.is_none() && now.is_none(),
            },
        })
    }
}

/// Stricter than equality, since order shows in a file, and immediate for shared data.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => {
            Arc::ptr_eq(a, b) || a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| same(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let mut pairs = a.iter().zip(b.iter());
            Arc::ptr_eq(a, b)
                || a.len() == b.len() && pairs.all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
        }
        _ => a == b,
    }
}

struct Rendering {
    trace: Trace,
    /// The last version of `hostvars` for which the trace is known to hold.
    hostvars_version: Mutex<Option<u64>>,
    result: Rendered,
}

/// The latest results of one file, newest first.
#[derive(Default)]
pub struct Renderings(Mutex<VecDeque<Arc<Rendering>>>);

impl Renderings {
    pub fn find(&self, scope: &dyn Scope) -> Option<Rendered> {
        let version = scope.hostvars_version();
        let kept = lock(&self.0).clone();
        let found = kept.iter().find(|rendering| {
            let checked = version.is_some() && version == *lock(&rendering.hostvars_version);
            rendering.trace.holds_for_own(scope)
                && (checked || rendering.trace.holds_for_hostvars(scope))
        })?;
        *lock(&found.hostvars_version) = version;
        Some(found.result.clone())
    }

    pub fn keep(&self, trace: Trace, scope: &dyn Scope, result: Rendered) {
        let hostvars_version = Mutex::new(scope.hostvars_version());
        let mut kept = lock(&self.0);
        kept.push_front(Arc::new(Rendering { trace, hostvars_version, result }));
        kept.truncate(KEPT);
    }
}
