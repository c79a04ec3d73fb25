//! States laid over the text of slurm.conf, so that any template gets them.

use std::borrow::Cow;

use itertools::Itertools;

use super::{States, states_in};
use crate::diagnostic::Source;
use crate::slurm::{Conf, File, Record, keys};

/// Starts each line that is set aside. What stands for those lines follows them.
const ASIDE: &str = "#slurmforge keeps the state from scontrol# ";

pub(super) fn parse(text: &str) -> Conf {
    Conf::parse(File::Slurm, &Source::new(File::Slurm.name(), text))
}

/// Each partition stays in its place, since a `PartitionName=DEFAULT` line acts on those after it.
pub fn with_states<'a>(text: &'a str, states: &States) -> Cow<'a, str> {
    if states.is_empty() {
        return text.into();
    }
    let (mut result, mut done) = (String::new(), 0);
    for record in parse(text).records().iter().filter(|it| it.head.key == "PartitionName") {
        let Some(state) = states.get(&record.head.value) else { continue };
        let first = record.head.place.span().start;
        let last = record.settings.last().unwrap_or(&record.head).place.span().end;
        let start = text[..first].rfind('\n').map_or(0, |at| at + 1);
        let end = text[last..].find('\n').map_or(text.len(), |at| last + at);
        let aside = text[start..end].split('\n').map(|line| format!("{ASIDE}{line}\n")).join("");
        result += &format!("{}{aside}{} State={state}", &text[done..start], stateless(record));
        done = end;
    }
    (result + &text[done..]).into()
}

fn stateless(record: &Record) -> String {
    let mut settings = record.all().filter(|it| it.key != "State").map(|setting| {
        let (key, value) = (&setting.key, &setting.value);
        format!("{key}={}", keys::write_value(key, value).unwrap_or(value.into()))
    });
    settings.join(" ")
}

/// Undoes [`with_states`], to the byte.
pub fn without_states(text: &str) -> Cow<'_, str> {
    if !text.contains(ASIDE) {
        return text.into();
    }
    let mut follows_aside = false;
    let mut lines = text.split('\n').filter_map(|line| {
        let own = line.strip_prefix(ASIDE);
        let stands_in = std::mem::replace(&mut follows_aside, own.is_some());
        own.or((!stands_in).then_some(line))
    });
    lines.join("\n").into()
}

/// The states that [`with_states`] has put into `text`.
pub fn states_laid_over(text: &str) -> States {
    let stand_ins = (text.lines().tuple_windows())
        .filter(|(before, line)| before.starts_with(ASIDE) && !line.starts_with(ASIDE));
    states_in(&parse(&stand_ins.map(|(_, line)| line).join("\n")))
}
