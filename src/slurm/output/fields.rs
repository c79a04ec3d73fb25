//! `scontrol show`, for when every field counts.

use anyhow::Result;
use indexmap::IndexMap;

use super::unexpected;

/// Exits 1 while a backup controller is down, and prints the configuration all the same.
pub const CONFIG_COMMAND: &[&str] = &["scontrol", "show", "config"];
pub const PARTITIONS_COMMAND: &[&str] = &["scontrol", "--all", "--oneliner", "show", "partition"];

/// Keys and values, as scontrol spells them.
pub type Fields = IndexMap<String, String>;

/// Free text comes last, and may look like a field.
pub(super) fn firsts<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Fields {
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

/// The plugin or mode that a key of `scontrol show config` names. Releases differ in how they say
/// that there is none.
pub fn configured<'a>(config: &'a Fields, key: &str) -> Option<&'a str> {
    config.get(key).map(String::as_str).filter(|it| *it != "(null)" && !it.ends_with("none"))
}

/// Whether a new job can end or suspend a running one.
pub fn may_preempt(config: &Fields) -> bool {
    configured(config, "PreemptType").is_some()
        || configured(config, "PreemptMode").is_some_and(|mode| mode.contains("GANG"))
}

/// By the partition's name.
pub fn parse_partitions(output: &str) -> Result<IndexMap<String, Fields>> {
    parse_oneliners(output, "PartitionName")
}

/// Reads `scontrol --oneliner show`, by the value of `head`, the key that starts each line.
pub(super) fn parse_oneliners(output: &str, head: &str) -> Result<IndexMap<String, Fields>> {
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
