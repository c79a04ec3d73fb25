//! Reads an INI inventory.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::sources::Loader;
use super::{GroupId, UNGROUPED, literal};
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::value::{Data, Vars};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

/// A group that the file has used, and must still define.
struct Promised {
    place: Place,
    parents: Vec<GroupId>,
}

/// A line without the blanks around it.
struct Line<'a> {
    text: &'a str,
    start: usize,
    source: &'a Arc<Source>,
}

impl Line<'_> {
    fn at(&self, span: Range<usize>) -> Place {
        self.source.at(self.start + span.start..self.start + span.end)
    }

    fn place(&self) -> Place {
        self.at(0..self.text.len())
    }

    fn error(&self, message: &str) -> Diagnostic {
        Diagnostic::unparsable(message).at(&self.place())
    }
}

struct Reader<'a, 'b> {
    loader: &'a mut Loader<'b>,
    group: GroupId,
    section: Section,
    promised: IndexMap<String, Promised>,
}

impl Loader<'_> {
    pub(super) fn ini(&mut self, source: &Arc<Source>) -> Result<()> {
        let mut reader = Reader {
            loader: self,
            group: UNGROUPED,
            section: Section::Hosts,
            promised: IndexMap::new(),
        };
        let mut end = 0;
        for raw in source.text().split_inclusive(['\n', '\r']) {
            end += raw.len();
            let text = raw.trim_start_matches('\u{feff}').trim_start();
            if !text.is_empty() && !text.starts_with(['#', ';']) {
                reader.line(&Line { text: text.trim_end(), start: end - text.len(), source })?;
            }
        }
        reader.finish()
    }
}

impl Reader<'_, '_> {
    fn line(&mut self, line: &Line) -> Result<()> {
        let header = line.text.strip_prefix('[').and_then(|text| text.split_once(']'));
        match header {
            Some((inside, rest)) if is_blank_or_comment(rest) => return self.header(inside, line),
            Some((_, rest)) if rest.trim_start().starts_with(';') => bail!(semicolon(line)),
            _ => {}
        }
        match self.section {
            Section::Hosts => self.host(line),
            Section::Vars => self.variable(line),
            Section::Children => self.child(line),
        }
    }

    fn header(&mut self, inside: &str, line: &Line) -> Result<()> {
        let (name, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
        if name.is_empty() || inside.contains(char::is_whitespace) {
            bail!(line.error("a section needs a group's name, without blanks"));
        }
        self.section = match kind {
            "hosts" => Section::Hosts,
            "vars" => Section::Vars,
            "children" => Section::Children,
            _ => bail!(
                line.error("a section is `[group]`, `[group:vars]` or `[group:children]`")
                    .suggesting(kind, ["vars", "children"])
            ),
        };
        if self.section == Section::Vars && self.loader.inventory.group(name).is_none() {
            self.promise(name, line);
        }
        self.group = self.loader.inventory.declare_group(name, &line.place());
        if self.section != Section::Vars
            && let Some(Promised { place, parents }) = self.promised.swap_remove(name)
        {
            for parent in parents {
                self.loader.inventory.link(parent, self.group, &place)?;
            }
        }
        Ok(())
    }

    fn host(&mut self, line: &Line) -> Result<()> {
        let mut words = words(line)?.into_iter();
        let Some((entry, span)) = words.next() else { return Ok(()) };
        let is_in_range = entry.rfind('[') > entry.rfind(']');
        if entry == "---" || entry.ends_with(':') && !entry.ends_with("::") && !is_in_range {
            bail!(line.error("this looks like YAML, in a file that is read as INI").with_hint(
                "a YAML inventory's name ends in .yml; in INI, a host has no colon after it"
            ));
        }
        let mut vars = Vars::new();
        for (word, span) in words {
            let Some((name, value)) = word.split_once('=').filter(|(name, _)| !name.is_empty())
            else {
                bail!(match word.starts_with(';') {
                    true => semicolon(line),
                    false => Diagnostic::unparsable("expected `name=value` after the host")
                        .at(&line.at(span))
                        .with_hint("put no blanks around `=`, and quote a value that has blanks"),
                });
            };
            let equals = line.text[span.clone()].find('=').unwrap_or(0);
            let place = line.at(span.start + equals + 1..span.end);
            vars.insert(name.into(), literal::node(value, &place));
        }
        let place = line.at(span);
        if entry.contains(['=', ';']) || entry.contains(',') && !entry.contains('[') {
            let hint = "list one host a line; variables belong in a `[group:vars]` section";
            let warning = Diagnostic::warning("all of this is read as one host's name");
            self.loader.inventory.warn(warning.at(&place).with_hint(hint));
        }
        self.loader.add_entry(&entry, self.group, vars, &place)
    }

    fn variable(&mut self, line: &Line) -> Result<()> {
        let Some((name, value)) = line.text.split_once('=').filter(|(name, _)| !name.is_empty())
        else {
            bail!(line.error("expected `name=value` in a section of variables"));
        };
        let text = value.trim_start();
        let place = line.at(line.text.len() - text.len()..line.text.len());
        let value = literal::node(text, &place);
        if matches!(value.data(), Data::Text(read) if **read == *text)
            && [" # ", "\t# "].iter().any(|it| text.contains(it))
        {
            let warning = Diagnostic::warning("as in Ansible, this `#` is part of the value")
                .with_hint("put a comment on a line of its own, or the value in quotes");
            self.loader.inventory.warn(warning.at(&place));
        }
        self.loader.inventory.set_group_var(self.group, name.trim_end().into(), value)
    }

    fn child(&mut self, line: &Line) -> Result<()> {
        let (name, rest) = line.text.split_once(char::is_whitespace).unwrap_or((line.text, ""));
        if name.contains([':', ']']) || !is_blank_or_comment(rest) {
            bail!(line.error("expected one group's name in a section of children"));
        }
        let (parent, inventory) = (self.group, &mut self.loader.inventory);
        match inventory.groups.get_index_of(name) {
            Some(child) => _ = inventory.link(parent, child, &line.place())?,
            None => self.promise(name, line).parents.push(parent),
        }
        Ok(())
    }

    fn promise(&mut self, name: &str, line: &Line) -> &mut Promised {
        let promised = || Promised { place: line.place(), parents: Vec::new() };
        self.promised.entry(name.into()).or_insert_with(promised)
    }

    fn finish(self) -> Result<()> {
        let first = self.promised.iter().min_by_key(|(_, promised)| promised.place.span().start);
        let Some((name, promised)) = first else { return Ok(()) };
        let known = self.loader.inventory.groups().map(|group| &*group.name);
        bail!(
            Diagnostic::unparsable(format!("the group `{name}` is not defined"))
                .at(&promised.place)
                .with_hint(format!("add a `[{name}]` section, which may be empty, to this file"))
                .suggesting(name, known.filter(|known| !self.promised.contains_key(*known)))
        )
    }
}

fn is_blank_or_comment(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|c| c == '#')
}

fn semicolon(line: &Line) -> Diagnostic {
    line.error("`;` starts a comment only at the start of a line").with_hint("use `#` here")
}

/// Splits as Python's shlex does, where a `#` starts a comment even inside a word.
fn words(line: &Line) -> Result<Vec<(String, Range<usize>)>, Diagnostic> {
    let mut words = Vec::new();
    let mut word: Option<(String, Range<usize>)> = None;
    let mut quote = None;
    let mut characters = line.text.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        match (quote, c) {
            (None, '#') => break,
            (None, ' ' | '\t') => {
                words.extend(word.take());
                continue;
            }
            (None, _) if c.is_whitespace() => {
                let message = format!("this is not an ordinary space, but U+{:04X}", u32::from(c));
                return Err(Diagnostic::unparsable(message).at(&line.at(at..at + 1)));
            }
            _ => {}
        }
        let (text, span) = word.get_or_insert((String::new(), at..at));
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, '\\') => match characters.next() {
                Some((_, escaped)) => text.push(escaped),
                None => return Err(line.error("a backslash cannot continue a host's line")),
            },
            (Some('"'), '\\') => {
                let escaped = characters.next_if(|&(_, next)| next == '"' || next == '\\');
                text.push(escaped.map_or(c, |(_, escaped)| escaped));
            }
            _ => text.push(c),
        }
        span.end = characters.peek().map_or(line.text.len(), |&(next, _)| next);
    }
    if quote.is_some() {
        return Err(line.error("a quote on this line is not closed"));
    }
    words.extend(word);
    Ok(words)
}
