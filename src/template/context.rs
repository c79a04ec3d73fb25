//! One evaluation: its lazy variables, and what it has read.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::compile::Form;
use super::fault::{Fault, Result, fail};
use super::file::FileVars;
use super::limits::{MAX_DEPTH, with_stack};
use super::object::{Dict, IntoObj, List, Obj};
use super::reuse::{Read, Trace};
use super::scope::{Scope, Var};
use super::{Templar, is_template, runtime};
use crate::diagnostic::{Diagnostic, Place};
use crate::sync::lock;
use crate::value::{Data, Node, Value};

/// What the contexts of one evaluation share.
pub struct Run {
    pub templar: Templar,
    contexts: Mutex<Vec<Arc<Context>>>,
    hosts: Mutex<HashMap<Arc<str>, Option<Arc<Context>>>>,
    /// `None` when the result will not be reused.
    pub trace: Mutex<Option<Trace>>,
    pub read_secret: AtomicBool,
    /// Whether it read text that the admin may not have written.
    pub read_untrusted: AtomicBool,
    depth: AtomicUsize,
}

impl Run {
    /// The result depends on chance, the time or the state of the laptop.
    pub fn never_reuse(&self) {
        *lock(&self.trace) = None;
    }

    pub fn record(&self, note: impl FnOnce(&mut Trace)) {
        lock(&self.trace).as_mut().map(note);
    }

    pub fn note_secret(&self, is_secret: bool) {
        self.read_secret.fetch_or(is_secret, Relaxed);
    }

    /// Runs a template inside another.
    pub fn nested<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.depth.load(Relaxed) >= MAX_DEPTH {
            fail!("templates refer to each other deeper than the limit of {MAX_DEPTH} levels");
        }
        self.depth.fetch_add(1, Relaxed);
        let result = with_stack(work);
        self.depth.fetch_sub(1, Relaxed);
        result
    }
}

/// One scope, as an evaluation sees it.
pub struct Context {
    pub run: Arc<Run>,
    pub scope: Arc<dyn Scope>,
    /// Set if this is `hostvars[host]`.
    host: Option<Arc<str>>,
    pub file: Option<FileVars>,
    /// Templates by the id of their node, which is kept alive. `None` while one is running.
    evaluated: Mutex<HashMap<usize, (Node, Option<Obj>)>>,
}

impl Context {
    /// Runs `work` in a new evaluation.
    pub fn enter<T>(
        templar: &Templar,
        scope: &Arc<dyn Scope>,
        work: impl FnOnce(&Arc<Self>) -> T,
    ) -> T {
        let run = Arc::new(Run {
            templar: templar.clone(),
            contexts: Mutex::default(),
            hosts: Mutex::default(),
            trace: Mutex::default(),
            read_secret: false.into(),
            read_untrusted: false.into(),
            depth: 0.into(),
        });
        let result = with_stack(|| work(&Self::new(&run, Arc::clone(scope), None, None)));
        // Lazy containers point back at their contexts.
        lock(&run.hosts).clear();
        lock(&run.contexts).drain(..).for_each(|context| lock(&context.evaluated).clear());
        result
    }

    fn new(
        run: &Arc<Run>,
        scope: Arc<dyn Scope>,
        host: Option<Arc<str>>,
        file: Option<FileVars>,
    ) -> Arc<Self> {
        let evaluated = Mutex::default();
        let context = Arc::new(Self { run: Arc::clone(run), scope, host, file, evaluated });
        lock(&run.contexts).push(Arc::clone(&context));
        context
    }

    pub fn in_file(&self, file: FileVars) -> Arc<Self> {
        Self::new(&self.run, Arc::clone(&self.scope), self.host.clone(), Some(file))
    }

    pub fn of_host(&self, host: &str) -> Option<Arc<Self>> {
        let mut hosts = lock(&self.run.hosts);
        if let Some(known) = hosts.get(host) {
            return known.clone();
        }
        let scope = self.scope.of_host(host);
        let host = Arc::<str>::from(host);
        self.run.record(|trace| trace.add_host(&host, scope.is_some()));
        let context = scope.map(|scope| Self::new(&self.run, scope, Some(host.clone()), None));
        hosts.insert(host, context.clone());
        context
    }

    pub fn hosts(&self) -> Vec<Arc<str>> {
        let hosts = self.scope.hosts();
        self.run.record(|trace| trace.add_hosts(&hosts));
        hosts
    }

    pub fn names(&self) -> Vec<Arc<str>> {
        let names = self.scope.names();
        self.run.record(|trace| trace.add(&self.host, "", || Read::Names(names.clone())));
        names
    }

    pub fn var(&self, name: &str) -> Option<Var> {
        let var = self.scope.get(name);
        self.run.record(|trace| trace.add(&self.host, name, || Read::Var(var.clone())));
        var
    }

    /// `None` if there is no such variable. One that cannot be evaluated is a fault value.
    pub fn variable(self: &Arc<Self>, name: &str) -> Option<Obj> {
        if let Some(value) = self.file.as_ref().and_then(|file| file.get(name, self)) {
            return Some(value);
        }
        Some(match self.var(name) {
            Some(Var::Node(node)) => self.node(&node),
            Some(Var::Value(value)) => self.untrusted(value),
            Some(Var::Hostvars) => Dict::hostvars(Arc::clone(self)).obj(),
            Some(Var::Vars) => Dict::variables(Arc::clone(self)).obj(),
            None if name == "omit" => Value::Omit.obj(),
            None => return None,
        })
    }

    fn untrusted(&self, value: Value) -> Obj {
        self.run.read_untrusted.store(true, Relaxed);
        value.obj()
    }

    /// Evaluates a scalar now, and the parts of a container when they are read.
    pub fn node(self: &Arc<Self>, node: &Node) -> Obj {
        self.run.note_secret(node.place().source().is_secret());
        match node.data() {
            Data::Text(text) if is_template(text) => self.once(node, text),
            Data::Text(text) => Arc::clone(text).obj(),
            Data::Typed { value, .. } => value.clone().obj(),
            Data::Literal(value) => self.untrusted(value.clone()),
            Data::Sealed(sealed) => {
                self.run.note_secret(true);
                sealed.open().map(|secret| secret.expose().obj()).map_err(Fault::from).obj()
            }
            Data::List(_) => List::lazy(node, self).obj(),
            Data::Map(_) => Dict::lazy(node, self).obj(),
        }
    }

    fn once(self: &Arc<Self>, node: &Node, text: &str) -> Obj {
        match lock(&self.evaluated).get(&node.id()) {
            Some((_, Some(value))) => return value.clone(),
            Some((_, None)) => return Fault::from(circular(node.place())).obj(),
            None => {}
        }
        lock(&self.evaluated).insert(node.id(), (node.clone(), None));
        let value = self.render(text, Form::Inline, node.place()).obj();
        lock(&self.evaluated).insert(node.id(), (node.clone(), Some(value.clone())));
        value
    }

    pub fn render(self: &Arc<Self>, text: &str, form: Form, place: &Place) -> Result<Obj> {
        runtime::render(self, &self.run.templar.library().text(text, form), place, "\n")
    }
}

fn circular(place: &Place) -> Diagnostic {
    Diagnostic::error("this variable is defined in terms of itself").at(place).with_hint(
        "a variable cannot read the value that it overrides: give one of them another name",
    )
}
