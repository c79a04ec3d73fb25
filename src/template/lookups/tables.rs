//! Lookups that read one value from an INI or CSV file.

use indexmap::IndexMap;

use super::laptop::read;
use super::{each_term_with_options, flag_option, number_option};
use crate::template::call::{Builtin, Call, builtins};
use crate::template::fault::{Result, fail};
use crate::template::filters::patterns::matches;
use crate::template::object::{IntoObj, Obj};

pub static LOOKUPS: &[Builtin] = builtins! {
    "ini" ("* file section type re default case_sensitive allow_no_value") => |c| {
        each_term_with_options(c, ini)
    },
    "csvfile" ("* file col keycol delimiter default") => |c| each_term_with_options(c, csv),
};

fn content(call: &Call, default_name: &str) -> Result<String> {
    Ok(read(call, &call.text_or("file", default_name)?)?.trim_start_matches('\u{feff}').into())
}

fn ini(wanted: &str, call: &Call) -> Result<Vec<Obj>> {
    let is_properties = call.text_or("type", "ini")? == "properties";
    let section = if is_properties { "".into() } else { call.text_or("section", "global")? };
    let keeps_case = flag_option(call, "case_sensitive", false)?;
    let fold = |key: &str| if keeps_case { key.to_owned() } else { key.to_lowercase() };

    let content = content(call, "ansible.ini")?;
    let mut sections = IndexMap::<&str, IndexMap<String, String>>::new();
    let (mut current, mut last_indent) = ("", usize::MAX);
    for line in content.lines() {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        let entries = sections.entry(current).or_default();
        if text.is_empty() || text.starts_with(['#', ';']) {
            continue;
        } else if let Some((_, value)) = entries.last_mut().filter(|_| indent > last_indent) {
            *value += &format!("\n{text}");
        } else if let Some((name, _)) = text.strip_prefix('[').and_then(|it| it.rsplit_once(']')) {
            (current, last_indent) = (name, usize::MAX);
            sections.entry(current).or_default();
        } else {
            let (key, value) = text.split_once(['=', ':']).unwrap_or((text, ""));
            entries.insert(fold(key.trim_end()), value.trim_start().into());
            last_indent = indent;
        }
    }

    let Some(own) = sections.get(&*section) else { fail!("there is no section `{section}`") };
    let mut entries = sections.get("DEFAULT").cloned().unwrap_or_default();
    entries.extend(own.clone());
    if !flag_option(call, "re", false)? {
        let default = || call.get("default").map_or("".obj(), Obj::clone);
        return Ok(vec![entries.get(&fold(wanted)).map_or_else(default, Obj::from)]);
    }
    let mut found = Vec::new();
    for (key, value) in entries {
        if matches(call, wanted, &key, "match")? {
            found.push(value.obj());
        }
    }
    Ok(found)
}

fn csv(wanted: &str, call: &Call) -> Result<Option<Obj>> {
    let delimiter = match &*call.text_or("delimiter", "TAB")? {
        "TAB" | r"\t" => '\t',
        other => other.parse().or_else(|_| fail!("the delimiter must be one character"))?,
    };
    let column = |name, default| number_option(call, name).map(|it| it.unwrap_or(default) as usize);
    let (key, value) = (column("keycol", 0)?, column("col", 1)?);
    let rows = rows(&content(call, "ansible.csv")?, delimiter);
    match rows.iter().find(|row| row.get(key).is_some_and(|key| key == wanted)) {
        Some(row) if value < row.len() => Ok(Some(row[value].as_str().obj())),
        Some(_) => fail!("the row has no column {value}"),
        None => Ok(call.given("default").cloned()),
    }
}

fn rows(text: &str, delimiter: char) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut field) = (Vec::new(), Vec::new(), String::new());
    let mut is_quoted = false;
    let mut characters = text.chars().chain(['\n']).peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => field.push('"'),
            '"' if is_quoted || field.is_empty() => is_quoted = !is_quoted,
            _ if is_quoted => field.push(character),
            '\r' => {}
            _ if character == delimiter || character == '\n' => {
                row.push(std::mem::take(&mut field));
                if character == '\n' {
                    rows.push(std::mem::take(&mut row));
                }
            }
            _ => field.push(character),
        }
    }
    rows
}
