//! Who is notified of what, and running the handlers in the order of their definition.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use itertools::Itertools;

use super::{Host, Runner};
use crate::diagnostic::Diagnostic;
use crate::engine::frame::{Keyword, to_names};
use crate::engine::job::Turn;
use crate::engine::playbook::{Handlers, Task};
use crate::engine::scope::View;
use crate::value::{Map, Value};

/// Each host with whether it is certain, which in a plan it may not be.
type Notified = HashMap<Host, bool>;

#[derive(Default)]
pub struct HandlerTable {
    entries: Vec<Entry>,
    lists: usize,
    /// Which handlers a name notifies, for as long as the current task's results come in.
    resolved: HashMap<(usize, String), Vec<usize>>,
    /// Names, with the handlers that they stood for then. A later include may bring others.
    pending: IndexMap<(String, Vec<usize>), Notified>,
}

struct Entry {
    task: Arc<Task>,
    /// The list that it is from. Of two handlers with one name, the later list's counts.
    list: usize,
    /// The variables of the loops around the include that brought it.
    bindings: Arc<Map>,
    notified: Notified,
}

impl HandlerTable {
    pub fn new(lists: &[Handlers]) -> Self {
        let mut table = Self::default();
        table.extend(lists, &Arc::default());
        table
    }

    pub fn extend(&mut self, lists: &[Handlers], bindings: &Arc<Map>) {
        for list in lists {
            let is_known = |first| {
                let mut entries = self.entries.iter();
                entries.any(|entry| Arc::ptr_eq(&entry.task, first) && entry.bindings == *bindings)
            };
            if list.first().is_some_and(|first| !is_known(first)) {
                self.lists += 1;
                self.resolved.clear();
                let entry = |task: &Arc<Task>| Entry {
                    task: Arc::clone(task),
                    list: self.lists,
                    bindings: Arc::clone(bindings),
                    notified: HashMap::new(),
                };
                self.entries.extend(list.iter().map(entry).collect_vec());
            }
        }
    }
}

impl Runner<'_> {
    pub(super) fn notify(
        &mut self,
        task: &Arc<Task>,
        name: &str,
        host: &Host,
        is_certain: bool,
    ) -> Result<()> {
        let key = (task.id(), name.to_owned());
        if !self.handlers.resolved.contains_key(&key) {
            let found = self.resolve(name, host);
            if found.is_empty() {
                let place = task.frame.settings(Keyword::Notify).next().map(|node| node.place());
                let missing = Diagnostic::error(format!("there is no handler `{name}`")).at(place);
                if self.shared.config.error_on_missing_handler {
                    return Err(missing.into());
                }
                self.shared.warn(missing);
            }
            self.handlers.resolved.insert(key.clone(), found);
        }
        let found = self.handlers.resolved[&key].clone();
        let hosts = self.handlers.pending.entry((key.1, found)).or_default();
        *hosts.entry(Arc::clone(host)).or_default() |= is_certain;
        Ok(())
    }

    /// Turns the names that these hosts have notified into handlers.
    fn settle_notifications(&mut self, hosts: &[Host]) {
        for ((name, earlier), mut notified) in std::mem::take(&mut self.handlers.pending) {
            let due = hosts.iter().filter_map(|host| notified.remove_entry(host)).collect_vec();
            let found = due.first().map(|(host, _)| self.resolve(&name, host));
            for &index in found.as_ref().filter(|found| !found.is_empty()).unwrap_or(&earlier) {
                for (host, is_certain) in &due {
                    let entry = &mut self.handlers.entries[index];
                    *entry.notified.entry(Arc::clone(host)).or_default() |= is_certain;
                }
            }
            if !notified.is_empty() {
                self.handlers.pending.insert((name, earlier), notified);
            }
        }
    }

    /// The one handler with this name, and all that listen to it.
    fn resolve(&self, wanted: &str, host: &Host) -> Vec<usize> {
        let entries = &self.handlers.entries;
        let order =
            (0..entries.len()).sorted_by_key(|&index| std::cmp::Reverse(entries[index].list));
        let described = order.map(|index| {
            let Entry { task, bindings, .. } = &entries[index];
            let view = View { bindings: Arc::clone(bindings), ..self.view(&task.frame) };
            let state = self.engine.world.state(host);
            let turn = Turn::new(&self.shared, task, &view, host, &state).quietly();
            let value = |node| turn.optional(node).ok().flatten().map(|(value, _)| value);
            let name = value(task.name.as_ref()).as_ref().map(Value::to_string);
            let topics = value(task.frame.listen.as_ref()).as_ref().map(to_names);
            (index, task, name, topics.unwrap_or_default())
        });
        let described = described.collect_vec();
        let named = described.iter().find(|(_, task, name, _)| {
            name.as_ref().is_some_and(|name| task.aliases(name).iter().any(|alias| alias == wanted))
        });
        let listening = described.iter().filter(|(.., topics)| topics.iter().any(|t| t == wanted));
        // A role that is used twice has its handlers twice.
        let listening = listening
            .unique_by(|(_, task, name, _)| name.clone().unwrap_or_else(|| task.place.to_string()));
        named.into_iter().chain(listening).map(|(index, ..)| *index).unique().collect()
    }

    /// Runs the handlers that these hosts have notified, and returns the hosts that failed.
    pub(super) fn flush<'s>(&'s mut self, hosts: &'s [Host]) -> BoxFuture<'s, Result<Vec<Host>>> {
        Box::pin(async move {
            let (mut active, mut failed) = (hosts.to_vec(), Vec::new());
            let outer = std::mem::replace(&mut self.in_handler, true);
            self.drop_out(&mut active, &mut failed, Vec::new());
            // A handler that includes a role adds to the list.
            let mut index = 0;
            while self.stop.is_none() && index < self.handlers.entries.len() {
                self.settle_notifications(&active);
                let Entry { task, bindings, notified, .. } = &mut self.handlers.entries[index];
                index += 1;
                if notified.is_empty() {
                    continue;
                }
                let task = Arc::clone(task);
                let outer_bindings = std::mem::replace(&mut self.bindings, Arc::clone(bindings));
                let due =
                    active.iter().filter_map(|host| notified.remove_entry(host)).collect_vec();
                let unsure = due.iter().filter(|(_, is_certain)| !is_certain);
                let doubted = self.doubt(unsure.map(|(host, _)| Arc::clone(host)).collect());
                let due = due.into_iter().map(|(host, _)| host).collect_vec();
                let newly = self.task(&task, &due).await?;
                self.stop_doubting(&doubted);
                self.bindings = outer_bindings;
                self.drop_out(&mut active, &mut failed, newly);
            }
            self.in_handler = outer;
            Ok(failed)
        })
    }

    /// Names in the recap what is left. A run that is cut short has no recap, so it also warns.
    pub(super) fn note_unrun_handlers(&mut self, is_cut_short: bool) {
        self.settle_notifications(self.batch);
        for Entry { task, bindings, notified, .. } in std::mem::take(&mut self.handlers.entries) {
            self.bindings = bindings;
            let hosts = self.batch.iter().filter(|host| notified.contains_key(*host));
            let hosts = hosts.cloned().collect_vec();
            let Some(first) = hosts.first() else { continue };
            let name = self.name(&task, first);
            if is_cut_short {
                let message = format!("the handler `{name}` has not run on {}", hosts.join(", "));
                self.shared.warn(Diagnostic::warning(message));
            }
            let known = self.engine.recap.unrun_handlers.entry(name).or_default();
            known.extend(super::steps::without(&hosts, known));
        }
    }
}
