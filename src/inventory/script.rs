//! Runs an inventory script, and reads what it prints.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::sources::Loader;
use super::tree::expected;
use crate::diagnostic::{Diagnostic, Place, Source};
use crate::files::MAX_INPUT_BYTES;
use crate::value::Node;
use crate::yaml;

impl Loader<'_> {
    pub(super) fn script(&mut self, script: &Path) -> Result<()> {
        let root = self.inventory.parse_yaml(&run(script, &["--list"])?)?;
        let Some(groups) = root.as_map() else { bail!(expected("a mapping of groups", &root)) };
        let mut hosts = IndexSet::new();
        for (name, entry) in groups.iter().filter(|(name, _)| name.as_str() != Some("_meta")) {
            hosts.extend(self.script_group(&name.to_string(), &entry.key_place, &entry.value)?);
        }
        let listed = root.get("_meta").and_then(|meta| meta.get("hostvars"));
        if let Some(listed) = listed.filter(|listed| listed.as_map().is_none()) {
            bail!(expected("a mapping of hosts", listed));
        }
        for host in hosts {
            let vars = match listed {
                Some(listed) => listed.get(&host).cloned(),
                None => Some(self.inventory.parse_yaml(&run(script, &["--host", &host])?)?),
            };
            if let Some(vars) = vars {
                self.inventory.set_host_vars(&host, &Arc::new(yaml::vars_of(&vars)?));
            }
        }
        Ok(())
    }

    /// Returns the group's hosts. A script's names are literal: they have no ranges or ports.
    fn script_group(&mut self, name: &str, place: &Place, body: &Node) -> Result<Vec<String>> {
        let id = self.inventory.declare_group(name, place);
        let (mut hosts, children, mut vars) =
            (names(body.get("hosts"))?, names(body.get("children"))?, body.get("vars"));
        if body.as_map().is_none() {
            hosts = names(Some(body))?;
        } else if ["hosts", "children", "vars"].iter().all(|part| body.get(part).is_none()) {
            let message = format!("`{name}` has no `hosts`, `children` or `vars`, so it is a host");
            self.inventory.warn(Diagnostic::warning(message).at(place));
            (hosts, vars) = (vec![(name, place)], Some(body));
        }
        for &(host, place) in &hosts {
            self.inventory.declare_host(host, None, place, self.file.as_ref());
            self.inventory.join(host, id);
        }
        for (name, value) in vars.map(yaml::vars_of).transpose()?.unwrap_or_default() {
            self.inventory.set_group_var(id, name, value)?;
        }
        for (child, place) in children {
            let child = self.inventory.declare_group(child, place);
            self.inventory.link(id, child, place)?;
        }
        Ok(hosts.into_iter().map(|(host, _)| host.to_owned()).collect())
    }
}

fn names(list: Option<&Node>) -> Result<Vec<(&str, &Place)>, Diagnostic> {
    let Some(list) = list else { return Ok(Vec::new()) };
    let items = list.as_list().ok_or_else(|| expected("a list of names", list))?.iter();
    items
        .map(|item| match item.spelled() {
            Some(name) if !name.is_empty() && item.describe() == "text" => Ok((name, item.place())),
            _ => Err(expected("a name", item)),
        })
        .collect()
}

/// The script's JSON with one value a line, so that an error quotes no more than its own value.
fn run(script: &Path, arguments: &[&str]) -> Result<Arc<Source>, Diagnostic> {
    let call = format!("{} {}", script.display(), arguments.join(" "));
    let failed =
        |why: String| Diagnostic::unparsable(format!("the inventory script `{call}` {why}"));
    let cannot_run = |error| failed(format!("cannot be run: {error}"));
    let mut command = Command::new(Path::new(".").join(script));
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(cannot_run)?;
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_INPUT_BYTES + 1).read_to_end(&mut output).map_err(cannot_run)?;
    }
    if output.len() as u64 > MAX_INPUT_BYTES {
        child.kill().and_then(|()| child.wait()).map_err(cannot_run)?;
        return Err(failed(format!(
            "printed more than the limit of {} MiB",
            MAX_INPUT_BYTES >> 20
        )));
    }
    let status = child.wait().map_err(cannot_run)?;
    if !status.success() {
        return Err(failed(format!("failed ({status})")));
    }
    if arguments[0] == "--host" && output.trim_ascii().is_empty() {
        output = b"{}".into();
    }
    let json = serde_json::from_slice::<serde_json::Value>(&output)
        .map_err(|error| failed(format!("did not print JSON: {error}")))?;
    Ok(Source::new(format!("<output of {call}>"), format!("{json:#}")))
}
