//! `slurmforge inventory`

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::flags::InventoryFlags;
use super::setup::Inputs;
use crate::diagnostic::Diagnostic;
use crate::inventory::{Inventory, Selection};
use crate::report::Reporter;

/// Show an inventory's hosts, groups and variables, as ansible-inventory does
///
/// Values from encrypted files are shown decrypted. `!vault` values stay encrypted.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view").required(true))]
#[command(after_help = "\
Examples:
  slurmforge inventory --graph
  slurmforge inventory --host gpu01
  slurmforge inventory --list-hosts 'gpu_nodes:!gpu[01-02]' --hostlists")]
pub struct Args {
    /// Print all groups and each host's variables, as JSON
    #[arg(long, group = "view")]
    list: bool,

    /// Print a group's children and hosts as a tree [default: all]
    #[arg(long, group = "view", value_name = "GROUP", num_args = 0..=1, default_missing_value = "all")]
    graph: Option<String>,

    /// Print one host's variables, as JSON
    #[arg(long, group = "view")]
    host: Option<String>,

    /// Print the hosts that a play with this pattern runs on, one a line
    #[arg(long, group = "view", value_name = "PATTERN", num_args = 0..=1, default_missing_value = "all")]
    list_hosts: Option<String>,

    /// Show variables in the tree
    #[arg(long, conflicts_with_all = ["list", "host", "list_hosts"])]
    vars: bool,

    /// Take Slurm hostlists in patterns, as the other commands do and ansible-inventory does not
    #[arg(long, help_heading = "Inventory")]
    hostlists: bool,

    /// Only the hosts of this pattern, or that @FILE lists
    #[arg(
        short,
        long,
        value_name = "PATTERN",
        conflicts_with = "host",
        help_heading = "Inventory"
    )]
    limit: Option<String>,

    /// Also read the group_vars and host_vars here, as a playbook in this folder would
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = "Inventory")]
    playbook_dir: PathBuf,

    #[command(flatten)]
    inventory: InventoryFlags,
}

pub async fn run(args: Args, reporter: &Arc<Reporter>) -> Result<u8> {
    let Inputs { mut inventory, vault, .. } = Inputs::load(&args.inventory, reporter)?;
    let shown = inventory.warnings().iter().len();
    ensure!(args.playbook_dir.is_dir(), "{} is not a folder", args.playbook_dir.display());
    inventory.add_playbook_vars(&args.playbook_dir, &vault)?;
    reporter.warn(&inventory.warnings().iter().skip(shown).cloned().collect());

    let hosts_of = |selection| hosts_of(selection, args.hostlists, &inventory, reporter);
    let mut admitted = None;
    if let Some(limit) = &args.limit {
        let hosts = hosts_of(inventory.select_limit(limit)?)?;
        ensure!(!hosts.is_empty(), "--limit {limit} leaves no host");
        admitted = Some(HashSet::<_>::from_iter(hosts));
    }
    let is_admitted = |host: &str| admitted.as_ref().is_none_or(|hosts| hosts.contains(host));

    if let Some(pattern) = &args.list_hosts {
        let mut hosts = hosts_of(inventory.select(pattern)?)?;
        hosts.retain(|host| is_admitted(host));
        match reporter.is_json() {
            true => reporter.print_json(&serde_json::json!({ "hosts": hosts })),
            false => reporter.print(&hosts.iter().join("\n")),
        }
        return Ok(0);
    }
    inventory.retain_hosts(is_admitted);
    if let Some(name) = &args.graph {
        let Some(group) = inventory.group(name) else {
            let known = inventory.groups().map(|group| &*group.name);
            bail!(Diagnostic::error(format!("there is no group `{name}`")).suggesting(name, known));
        };
        let graph = inventory.graph(group, args.vars)?;
        match reporter.is_json() {
            true => reporter.print_json(&serde_json::json!({ "graph": graph })),
            false => reporter.print(&graph),
        }
    } else if let Some(name) = &args.host {
        let Ok(host) = inventory.select(name)?.hosts.into_iter().exactly_one() else {
            let known = inventory.hosts().map(|host| &*host.name);
            bail!(Diagnostic::error(format!("`{name}` is not one host")).suggesting(name, known));
        };
        print_variables(&inventory.host_listing(&host), reporter)?;
    } else {
        print_variables(&inventory.listing(), reporter)?;
    }
    Ok(0)
}

/// Scripts take this command's answer for Ansible's, so it gives no other unasked.
fn hosts_of(
    selection: Selection,
    takes_hostlists: bool,
    inventory: &Inventory,
    reporter: &Reporter,
) -> Result<Vec<Arc<str>>> {
    if let Some(term) = selection.hostlist.as_ref().filter(|_| !takes_hostlists) {
        let message =
            format!("`{term}` is a Slurm hostlist, which ansible-inventory does not read");
        let hint = "add --hostlists to see the hosts that the other commands would select";
        bail!(Diagnostic::error(message).with_hint(hint));
    }
    reporter.warn(&inventory.unmatched_warnings(&selection).collect());
    Ok(selection.hosts)
}

/// Unmasked, because the values are what was asked for.
fn print_variables(listing: &impl Serialize, reporter: &Reporter) -> Result<()> {
    let mut json = Vec::new();
    if reporter.is_json() {
        serde_json::to_writer(&mut json, listing)?;
    } else {
        let format = PrettyFormatter::with_indent(b"    ");
        listing.serialize(&mut Serializer::with_formatter(&mut json, format))?;
    }
    json.push(b'\n');
    reporter.print_unredacted(&json);
    Ok(())
}
