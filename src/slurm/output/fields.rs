//! `scontrol show`, for when every field counts.

use anyhow::Result;
use indexmap::IndexMap;

use super::unexpected;

/// Keys and values, as scontrol spells them.
pub type Fields = IndexMap<String, String>;

/// Free text, such as a node's reason, comes last and may look like a field.
fn firsts<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Fields {
    let mut fields = Fields::new();
    for (key, value) in pairs {
        fields.entry(key.trim().into()).or_insert_with(|| value.trim().into());
    }
    fields
}

/// Reads `scontrol show config`.
pub fn parse_config(output: &str) -> Result<Fields> {
    let fields = firsts(output.lines().filter_map(|line| line.split_once('=')));
    match fields.contains_key("SLURM_CONF") {
        true => Ok(fields),
        false => Err(unexpected("scontrol show config", output.lines().next().unwrap_or_default())),
    }
}

/// Reads `scontrol --oneliner show`, by the value of `head`, the key that starts each line.
pub fn parse_oneliners(output: &str, head: &str) -> Result<IndexMap<String, Fields>> {
    let is_none = output.starts_with("No ") && output.trim_end().ends_with(" in the system");
    let lines = output.lines().filter(|line| line.starts_with(head));
    let described = lines.filter_map(|line| {
        let mut fields = firsts(line.split_whitespace().filter_map(|it| it.split_once('=')));
        Some((fields.shift_remove(head)?, fields))
    });
    let all: IndexMap<_, _> = described.collect();
    match all.is_empty() && !is_none {
        true => Err(unexpected("scontrol show", output.lines().next().unwrap_or_default())),
        false => Ok(all),
    }
}
