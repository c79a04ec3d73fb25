//! Reads a testbed's layout from an inventory.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::extras::{Extras, PARTS, Switch, VERSIONED};
use super::images::DEFAULT_SLURM;
use super::{HostSpec, Layout};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::inventory::Inventory;
use crate::slurm::{Gres, Release};
use crate::template::{self, Options, Scope, Templar, Var};
use crate::value::{Key, Map, Value};
use crate::vault::Vault;

const DEFAULT_GPUS: u32 = 2;
const MAX_GPUS: u32 = 64;
const DEFAULT_STATE_DIR: &str = "/var/spool/slurmctld";

impl Layout {
    /// Also returns warnings, for variables that cannot be known before a run.
    pub fn of(inventory: &Inventory, vault: &Vault) -> Result<(Self, Diagnostics)> {
        let mut reader = Reader {
            inventory,
            templar: Templar::new(vault.clone(), Options { dry: true, ..Options::default() }),
            groups: OnceCell::new(),
            found: Diagnostics::default(),
        };
        let controllers = inventory.members("slurm_controllers").to_vec();
        let gpu_nodes: HashSet<_> = inventory.members("gpu_nodes").iter().collect();
        let groups = inventory.groups().map(|group| inventory.members(&group.name).to_vec());
        let mut layout = Self { groups: groups.collect(), controllers, ..Self::default() };
        for host in inventory.hosts() {
            let name = &host.name;
            if !is_host_name(name) {
                let error =
                    Diagnostic::error(format!("a testbed cannot have a host named {name:?}"));
                let hint = "use only ASCII letters, digits and . _ - :";
                reader.found.push(error.at(&host.place).with_hint(hint));
            }
            let gpus = reader.read(name, "gpus_per_node", gpu_count);
            let gpus = gpus.or_else(|| reader.read(name, "gpu_gres", gpus_in_gres));
            let gpus = gpus.unwrap_or(if gpu_nodes.contains(name) { DEFAULT_GPUS } else { 0 });
            let state_dir = layout.controllers.contains(name).then(|| {
                reader
                    .read(name, "slurm_state_dir", mount_point)
                    .unwrap_or(DEFAULT_STATE_DIR.into())
            });
            layout.newer_slurm |=
                reader.read(name, "slurm_version", |text| Ok(is_newer(text))) == Some(true);
            let shared_dirs = state_dir.into_iter().collect();
            layout.hosts.push(HostSpec { name: Arc::clone(name), gpus, shared_dirs });
        }
        layout.extras = reader.extras();
        Ok((layout, reader.found.into_result()?))
    }
}

struct Reader<'a> {
    inventory: &'a Inventory,
    templar: Templar,
    groups: OnceCell<Value>,
    found: Diagnostics,
}

impl Reader<'_> {
    fn extras(&mut self) -> Extras {
        let (inventory, mut extras) = (self.inventory, Extras::default());
        let is_on = |host: &str, name| {
            let node = inventory.var(host, name).filter(|node| !node.is_null());
            node.is_some_and(|it| {
                it.spelled().and_then(|it| Value::from(it).to_flag()) != Some(false)
            })
        };
        let asked = PARTS.iter().filter(|part| match part.switch {
            Switch::Group(name) => !inventory.members(name).is_empty(),
            Switch::Variable(name) => inventory.hosts().any(|host| is_on(&host.name, name)),
        });
        asked.for_each(|part| extras.add_part(part));
        for host in inventory.hosts() {
            for kind in &VERSIONED {
                if let Some(version) = self.read(&host.name, kind.variable, |it| Ok(it.to_owned()))
                {
                    extras.add_version(kind, &version);
                }
            }
        }
        extras
    }

    /// A host's variable, parsed from its spelling. `None` if it is unset, or has been reported.
    fn read<T>(
        &mut self,
        host: &str,
        name: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        let node = self.inventory.var(host, name).filter(|node| !node.is_null())?;
        let value = match node.spelled().filter(|text| !template::is_template(text)) {
            Some(text) => Ok(text.into()),
            None => self.templar.evaluate_spelled(node, &self.scope(host)),
        };
        let problem = match value {
            Ok(Value::Null | Value::Omit) => return None,
            Ok(value) => match value.to_string().trim() {
                "" => return None,
                text => match parse(text) {
                    Ok(parsed) => return Some(parsed),
                    Err(expected) => Diagnostic::error(format!("`{name}` must be {expected}")),
                },
            },
            // Facts and a playbook's variables exist only during a run.
            Err(error) if template::is_undefined(&error) => Diagnostic::warning(format!(
                "the testbed does without `{name}`, which needs more than the host's inventory variables"
            )),
            Err(error) => {
                self.found.extend(Diagnostics::of(&error));
                return None;
            }
        };
        self.found.push(problem.at(node.place()));
        None
    }

    fn scope(&self, host: &str) -> Arc<dyn Scope> {
        let list = |names: &[Arc<str>]| names.iter().cloned().map(Value::Str).collect::<Value>();
        let groups = self.groups.get_or_init(|| {
            let names = self.inventory.groups().map(|group| &*group.name);
            let groups = names.map(|name| (Key::from(name), list(self.inventory.members(name))));
            groups.collect::<Map>().into()
        });
        let magic = [
            ("inventory_hostname", host.into()),
            ("group_names", list(&self.inventory.group_names(host))),
            ("groups", groups.clone()),
        ];
        let magic = magic.map(|(name, value)| (name.into(), Var::Value(value)));
        let own = self.inventory.vars(host).into_iter().map(|(name, node)| (name, Var::Node(node)));
        template::overlay(&template::empty_scope(), own.chain(magic))
    }
}

/// Whether it can stand in /etc/hosts and in an ssh_config as it is.
fn is_host_name(name: &str) -> bool {
    !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
}

fn gpu_count(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|&count| count <= MAX_GPUS);
    count.ok_or_else(|| format!("a number from 0 to {MAX_GPUS}"))
}

/// Counts the GPUs in a list such as `gpu:a100:4,gpu:h100:2,shard:8`.
fn gpus_in_gres(text: &str) -> Result<u32, String> {
    let list: Result<Vec<Gres>, _> = text.split(',').map(|entry| entry.trim().parse()).collect();
    let list = list.map_err(|_| "a list of resources, such as `gpu:a100:8`")?;
    let counts = list.iter().filter(|gres| gres.name == "gpu").map(|gres| gres.count);
    let count = u32::try_from(counts.fold(0, u64::saturating_add)).ok();
    count.filter(|&count| count <= MAX_GPUS).ok_or_else(|| format!("at most {MAX_GPUS} GPUs"))
}

fn mount_point(text: &str) -> Result<String, String> {
    let parts = Path::new(text).components().collect_vec();
    let is_below_root = matches!(parts[..], [Component::RootDir, _, ..]);
    if !is_below_root || parts.contains(&Component::ParentDir) || text.contains([':', '\n']) {
        return Err("an absolute path below /, without `..` or a colon".into());
    }
    Ok(parts.iter().collect::<PathBuf>().to_string_lossy().into())
}

/// Anything else, such as a playbook's `latest`, gets the default release.
fn is_newer(version: &str) -> bool {
    version.parse::<Release>().is_ok_and(|release| release > DEFAULT_SLURM)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(hosts: &str, vars: &str) -> Result<(Layout, Diagnostics)> {
        let folder = tempfile::tempdir()?;
        std::fs::create_dir(folder.path().join("group_vars"))?;
        std::fs::write(folder.path().join("hosts"), hosts)?;
        std::fs::write(folder.path().join("group_vars/all.yml"), vars)?;
        let vault = Vault::default();
        Layout::of(&Inventory::load(&[folder.path().into()], &vault)?, &vault)
    }

    fn gpus(layout: &Layout) -> Vec<u32> {
        layout.hosts.iter().map(|host| host.gpus).collect()
    }

    #[test]
    fn gpus_are_declared_or_assumed() {
        let hosts =
            "login\n[gpu_nodes]\na gpus_per_node=4\nb gpu_gres=gpu:h100:8\nc\nd gpus_per_node=0";
        assert_eq!(gpus(&layout(hosts, "").unwrap().0), [0, 4, 8, 2, 0]);
    }

    #[test]
    fn templates_are_evaluated_and_facts_are_done_without() {
        let hosts = "[gpu_nodes]\na sockets=3\nb sockets='{{ ansible_processor_count }}'";
        let (layout, warnings) = layout(hosts, "gpus_per_node: '{{ sockets * 2 }}'").unwrap();
        assert_eq!(gpus(&layout), [6, DEFAULT_GPUS]);
        assert!(warnings.to_string().contains("does without `gpus_per_node`"), "{warnings}");
    }

    #[test]
    fn gres_lists_are_counted() {
        let cases = [("gpu", 1), ("gpu:3", 3), ("gpu:a100", 1), ("gpu:a:4,gpu:b:2,shard:9", 6)];
        for (gres, count) in cases {
            assert_eq!(gpus_in_gres(gres), Ok(count), "{gres}");
        }
    }

    #[test]
    fn controllers_share_the_state_folder() {
        for (vars, path) in
            [("", DEFAULT_STATE_DIR), ("slurm_state_dir: /nas//state/", "/nas/state")]
        {
            let hosts = layout("login\n[slurm_controllers]\nctl", vars).unwrap().0.hosts;
            assert!(hosts[0].shared_dirs.is_empty());
            assert_eq!(hosts[1].shared_dirs, [path]);
        }
    }

    #[test]
    fn only_a_later_release_asks_for_the_newer_slurm() {
        let cases = [("24.05", false), ("24.11.9", false), ("latest", false), ("25.05", true)];
        for (version, newer) in cases {
            let (layout, _) = layout("a", &format!("slurm_version: {version}")).unwrap();
            assert_eq!(layout.newer_slurm, newer, "{version}");
        }
    }

    #[test]
    fn only_the_parts_that_are_on_get_packages_and_stand_ins() {
        let extras = |hosts, vars| layout(hosts, vars).unwrap().0.extras;
        assert_eq!(extras("a\n[monitoring]", "docker_enabled: no"), Extras::default());
        assert!(!extras("[monitoring]\na", "").stand_ins.is_empty());
        let asked = extras("a", "nvidia_driver_version: 550.90\npyxis_version: 0.20.0");
        assert!(asked.stand_ins.contains("driver=550.90"));
        assert!(asked.shelves.contains("gcc make libc6-dev"));
    }

    #[test]
    fn every_bad_value_is_refused_with_its_place() {
        let vars = "gpus_per_node: 9000\nslurm_state_dir: state\n";
        let error = layout("[slurm_controllers]\nctl[1:2]", vars).unwrap_err();
        let found = Diagnostics::of(&error);
        let lines = found.iter().map(|one| one.place.as_ref().unwrap().line());
        assert_eq!(lines.collect_vec(), [1, 2]);
    }
}
