//! The syntax of ansible.cfg, which is that of Python's configparser.

use std::collections::HashMap;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place, Source};

/// Values by `section.key`.
pub(super) type Entries = HashMap<String, (String, Place)>;

pub(super) fn parse(source: &Arc<Source>) -> Result<Entries, Diagnostic> {
    let mut entries = Entries::new();
    let mut section = None;
    // The last key and its indentation: a line that is indented further continues its value.
    let mut open: Option<(String, usize)> = None;
    let mut end = 0;
    for raw in source.text().split_inclusive(['\n', '\r']) {
        end += raw.len();
        let raw = raw.trim_start_matches('\u{feff}');
        let line = without_comment(raw).trim();
        if line.is_empty() {
            continue;
        }
        let indentation = raw.len() - raw.trim_start().len();
        let start = end - raw.len() + indentation;
        let place = source.at(start..start + line.len());
        let refuse = |message: &str| Diagnostic::unparsable(message).at(&place);
        if let Some((key, _)) = open.as_ref().filter(|(_, outer)| indentation > *outer) {
            if looks_like_setting(line) {
                return Err(refuse("this setting is indented, so it continues the value above it")
                    .with_hint("remove the indentation"));
            }
            entries.entry(key.clone()).and_modify(|(value, _)| *value += &format!("\n{line}"));
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            (section, open) = (Some(name), None);
        } else {
            let (name, value) = line
                .split_once(['=', ':'])
                .ok_or_else(|| refuse("expected `[section]` or `name = value`"))?;
            let section = section.ok_or_else(|| {
                refuse("this setting is in no section").with_hint("put `[defaults]` above it")
            })?;
            let key = format!("{section}.{}", name.trim().to_lowercase());
            if let Some((_, first)) =
                entries.insert(key.clone(), (value.trim().into(), place.clone()))
            {
                return Err(refuse(&format!(
                    "this setting is already made on line {}",
                    first.line()
                )));
            }
            open = Some((key, indentation));
        }
    }
    Ok(entries)
}

/// `#` starts a comment only at the start of a line, `;` also after a blank.
fn without_comment(line: &str) -> &str {
    if line.trim_start().starts_with(['#', ';']) {
        return "";
    }
    let mut semicolons = line.match_indices(';').map(|(at, _)| &line[..at]);
    semicolons.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line)
}

fn looks_like_setting(line: &str) -> bool {
    line.split_once('=').is_some_and(|(name, _)| {
        name.trim_end().chars().all(|c| c.is_ascii_lowercase() || c == '_')
    })
}
