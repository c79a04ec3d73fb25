//! Finds the tags of a run that no task has, and that would so select nothing without a word.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::frame::{Frame, to_comma_list};
use super::playbook::{Action, Playbook, Step, each_task};
use super::tags::TagFilter;
use super::{Engine, lock};
use crate::diagnostic::{Diagnostic, Diagnostics, Kind};
use crate::template::is_template;
use crate::value::Value;

const SPECIAL: [&str; 5] = ["all", "always", "never", "tagged", "untagged"];

#[derive(Default)]
struct TagUse {
    /// Those of the tasks that the run gets to.
    reached: BTreeSet<String>,
    /// Those in includes that the run's tags pass over.
    passed_over: BTreeSet<String>,
    /// Whether a template, in a tag or in the name of an include, may bring more.
    is_open: bool,
}

impl TagUse {
    /// Returns the frame's tags, unless a template has to tell them.
    fn note(&mut self, frame: &Frame) -> Option<Vec<String>> {
        let (tags, is_whole) = written(frame);
        self.reached.extend(tags.iter().cloned());
        self.is_open |= !is_whole;
        is_whole.then_some(tags)
    }

    fn walk(&mut self, steps: &[Step], filter: &TagFilter) {
        for step in steps {
            let task = match step {
                Step::Task(task) => task,
                Step::Block { body, rescue, always } => {
                    [body, rescue, always].into_iter().for_each(|steps| self.walk(steps, filter));
                    continue;
                }
                Step::Role { body, .. } | Step::Section(body) => {
                    self.walk(body, filter);
                    continue;
                }
            };
            let may_run = self.note(&task.frame).is_none_or(|tags| filter.admits(&tags));
            let Action::Include(include) = &task.action else { continue };
            let loaded = lock(&include.loaded).values().cloned().collect_vec();
            self.is_open |= may_run && loaded.is_empty();
            for included in loaded {
                match may_run {
                    true => self.walk(&included.steps, filter),
                    false => each_task(&included.steps, &mut |task| {
                        self.passed_over.extend(written(&task.frame).0);
                    }),
                }
            }
        }
    }
}

/// The tags that hold no template, and whether that is all of them.
fn written(frame: &Frame) -> (Vec<String>, bool) {
    let values = frame.tags.iter().map(|node| node.to_value().ok());
    let values = values.map(|value| value.filter(|it| !is_template(&it.to_string()))).collect_vec();
    (values.iter().flatten().flat_map(to_comma_list).collect(), values.iter().all(Option::is_some))
}

impl Engine {
    fn has_tags(&self) -> bool {
        self.shared.tags.run != ["all"] || !self.shared.tags.skip.is_empty()
    }

    /// Refuses tags of which none selects a task, and warns of the other unknown ones: Ansible lets
    /// one command line serve playbooks with different tags.
    pub fn check_tags(&self, playbooks: &[Playbook]) -> Result<(), Diagnostics> {
        self.report_unknown_tags(playbooks, &[], Kind::Warning)
    }

    /// Refuses every tag of the flags that is neither in the roles nor among the `others`.
    pub fn check_role_tags(
        &self,
        load_roles: impl FnOnce() -> anyhow::Result<Playbook>,
        others: &[&str],
    ) -> anyhow::Result<()> {
        if self.has_tags() {
            self.report_unknown_tags(&[load_roles()?], others, Kind::Error)?;
        }
        Ok(())
    }

    fn report_unknown_tags(
        &self,
        playbooks: &[Playbook],
        others: &[&str],
        least: Kind,
    ) -> Result<(), Diagnostics> {
        if !self.has_tags() {
            return Ok(());
        }
        let (filter, options) = (&self.shared.tags, self.options());
        let mut used = TagUse::default();
        used.reached.extend(others.iter().chain(&SPECIAL).map(|&tag| tag.into()));
        for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
            used.note(&play.frame);
            used.walk(&play.steps, filter);
        }
        let is_unknown = |tag: &String| !used.reached.contains(tag);
        let typed = |tags: &[String]| to_comma_list(&Value::from_iter(tags.iter().cloned()));
        // ansible.cfg serves every playbook, so its tags count only when nothing would run.
        let (run, kind) = match filter.run.iter().all(is_unknown) {
            true => (filter.run.clone(), Kind::Error),
            false => (typed(&options.tags), least),
        };
        let run = run.into_iter().map(|tag| ("--tags", tag, kind));
        let skip =
            typed(&options.skip_tags).into_iter().filter(|it| !used.passed_over.contains(it));
        let all = run.chain(skip.map(|tag| ("--skip-tags", tag, least)));
        let found = all.filter(|(_, tag, _)| is_unknown(tag)).map(|(flag, tag, kind)| {
            let kind = if used.is_open { Kind::Warning } else { kind };
            used.explain(flag, &tag).with_kind(kind)
        });
        found
            .collect::<Diagnostics>()
            .into_result()?
            .into_iter()
            .for_each(|it| self.shared.warn(it));
        Ok(())
    }
}

impl TagUse {
    fn explain(&self, flag: &str, tag: &str) -> Diagnostic {
        if self.passed_over.contains(tag) {
            let message =
                format!("{flag} {tag}: that tag is only in an include that is not selected");
            return Diagnostic::error(message)
                .with_hint("give the include that tag too, or `always`, or make it an import");
        }
        let unless = if self.is_open { ", unless a template brings it" } else { "" };
        let known = self.reached.iter().map(String::as_str).filter(|it| !SPECIAL.contains(it));
        let hint = match known.clone().join(", ") {
            list if list.is_empty() => "no task has a tag of its own".into(),
            list => format!("the tags are {list}"),
        };
        Diagnostic::error(format!("{flag} {tag}: no task has that tag{unless}"))
            .with_hint(hint)
            .suggesting(tag, known)
    }
}
