//! Events as text for people.

use std::collections::HashSet;
use std::mem;

use console::Style as Ink;

use super::task::Task;
use super::{Printed, Style, View, diagnostics, recap, text};
use crate::event::Event;

#[derive(Default)]
pub struct Lines {
    task: Task,
    /// A heading that waits for something to stand under it.
    section: Option<String>,
    last: Option<Block>,
    last_progress: String,
    warnings: HashSet<String>,
}

/// A kind of output. A blank line separates it from other kinds.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Heading,
    Results,
    Notes,
}

impl Lines {
    pub fn render(&mut self, event: Event, view: &View) -> Printed {
        let mut printed = match event {
            Event::Section { .. }
            | Event::TaskStarted { .. }
            | Event::TaskFinished
            | Event::Recap(_) => self.finish_task(view),
            _ => Printed::default(),
        };
        match event {
            Event::Section { title } => match (view.style, text::one_line(&title)) {
                (Style::Playbook, title) => {
                    printed.stdout += &self.heading(&format!("PLAY [{title}]"), view);
                }
                (Style::Changes, title) => self.section = Some(title),
            },
            Event::TaskStarted { name, handler, .. } => {
                if view.style == Style::Playbook {
                    let kind = if handler { "RUNNING HANDLER" } else { "TASK" };
                    let title = format!("{kind} [{}]", text::one_line(&name));
                    printed.stdout += &self.heading(&title, view);
                }
                self.task = Task::new(name);
            }
            Event::Result(result) => {
                let shown = self.task.add(*result, view);
                printed.stdout += &self.results(shown, view);
            }
            Event::TaskFinished => {}
            Event::Progress { message } => {
                if message != self.last_progress {
                    printed.stderr = text::lines(&message);
                    self.last_progress = message;
                }
            }
            Event::Note { message } => {
                printed.stdout = self.start(Block::Notes) + &text::lines(&message);
            }
            Event::Diagnostic(found) => {
                let shown = diagnostics::render(&found, None, view.colour.stderr);
                if found.is_error() || self.warnings.insert(shown.clone()) {
                    printed.stderr = shown;
                }
            }
            Event::Recap(recap) => {
                self.section = None;
                printed.stdout += &self.heading("PLAY RECAP", view);
                printed.stdout += &recap::render(&recap, view);
                self.last = Some(Block::Results);
            }
        }
        printed
    }

    fn finish_task(&mut self, view: &View) -> Printed {
        let Printed { stdout, stderr } = mem::take(&mut self.task).finish(view);
        let section = if stderr.is_empty() { String::new() } else { self.open_section(view) };
        Printed { stdout: section + &self.results(stdout, view), stderr }
    }

    fn results(&mut self, shown: String, view: &View) -> String {
        if shown.is_empty() {
            return shown;
        }
        self.open_section(view) + &self.start(Block::Results) + &shown
    }

    fn open_section(&mut self, view: &View) -> String {
        self.section.take().map(|title| self.heading(&title, view)).unwrap_or_default()
    }

    fn heading(&mut self, title: &str, view: &View) -> String {
        format!("{}{}\n", self.start(Block::Heading), view.paint(title, Ink::new().bold()))
    }

    /// The blank line, if any, that goes before this block.
    fn start(&mut self, block: Block) -> String {
        let is_apart = match (self.last.replace(block), block) {
            (None, _) => false,
            (_, Block::Heading) => true,
            (Some(last), _) => last != block && last != Block::Heading,
        };
        if is_apart { "\n".into() } else { String::new() }
    }
}
