//! Turns a layout into the text of Slurm's files, through the site's templates or the built-in ones.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::layout::{Layout, Settings, group_by_settings};
use super::site_files::Loader;
use crate::cluster::basics::{Config, paths};
use crate::diagnostic::Diagnostics;
use crate::files;
use crate::slurm::{File, hostlist, keys};
use crate::template::{self, FileOptions, Scope, Templar, Var};
use crate::value::{Map, Value};

pub struct Templates {
    templar: Templar,
    /// The primary controller's, so that every host gets the same text.
    scope: Arc<dyn Scope>,
    paths: Vec<(File, PathBuf)>,
    folders: Vec<PathBuf>,
}

impl Templates {
    /// A template in the `templates` of one of `folders` replaces the built-in one.
    pub fn new(templar: Templar, scope: Arc<dyn Scope>, folders: &[PathBuf]) -> Self {
        let find = |file: File| {
            let name = format!("templates/{file}.j2");
            let paths = folders.iter().map(|folder| folder.join(&name));
            Some((file, paths.chain([files::built_in(&name)]).find(|path| files::is_file(path))?))
        };
        let paths = File::ALL.into_iter().filter_map(find).collect();
        Self { templar, scope, paths, folders: folders.into() }
    }

    /// The database password is masked.
    pub fn render(&self, layout: &Layout) -> Result<Config> {
        let slurm = Var::Value(variable(layout)?.into());
        let scope = template::overlay(&self.scope, [("slurm".into(), slurm)]);
        let mut config = Config::default();
        for (file, path) in &self.paths {
            if *file == File::Slurmdbd && layout.dbd_config.is_none() {
                continue;
            }
            let has_lines = layout.extra_lines.get(file).is_some_and(|it| !it.is_empty());
            let has_topology = has_lines || !layout.switches.is_empty();
            if *file == File::Topology && !has_topology && files::is_built_in(path) {
                continue;
            }
            let options = FileOptions { dest: Some(paths::of(*file).into()), ..Default::default() };
            let text = self.templar.render_file(path, &options, &scope)?.text;
            let unknown = || format!("{} depends on what cannot be known yet", path.display());
            config.set(*file, Some(text.with_context(unknown)?));
        }
        let loader = Loader { templar: &self.templar, scope: &self.scope, folders: &self.folders };
        let mut found = Diagnostics::default();
        for file in &layout.site_files {
            if let Some(text) = found.keep(loader.load(file)) {
                config.add_site_file(&file.name, text);
            }
        }
        found.into_result()?;
        Ok(config.masked())
    }
}

/// What templates read as `slurm`.
fn variable(layout: &Layout) -> Result<Map> {
    let lines = |groups: Vec<(String, &Settings)>| -> Result<Value> {
        let line =
            |(names, config)| Ok(Map::new().with("names", names).with("config", escaped(config)?));
        groups.into_iter().map(line).try_collect()
    };
    let nodes = layout.nodes.iter().map(|(name, node)| (name, &node.config));
    let devices =
        layout.nodes.iter().flat_map(|(name, it)| it.devices.iter().map(move |line| (name, line)));
    let partitions = layout.partitions.iter().map(|(name, partition)| {
        let line = Map::new().with("name", name).with("nodes", hostlist::fold(&partition.nodes));
        anyhow::Ok(line.with("config", escaped(&partition.config)?))
    });
    let switches = layout.switches.iter().map(|(name, config)| {
        anyhow::Ok(Map::new().with("name", name).with("config", escaped(config)?))
    });
    let extra_lines = File::ALL
        .map(|file| (file.name(), layout.extra_lines.get(&file).cloned().unwrap_or_default()));
    Ok(Map::new()
        .with("extra_lines", extra_lines.into_iter().collect::<Map>())
        .with("cluster_name", &layout.cluster_name)
        .with("controllers", layout.controllers.clone())
        .with("config", escaped(&layout.config)?)
        .with("nodes", lines(group_by_settings(nodes))?)
        .with("partitions", partitions.collect::<Result<Value>>()?)
        .with("switches", switches.collect::<Result<Value>>()?)
        .with("gres", lines(group_by_settings(devices))?)
        .with("cgroup_config", escaped(&layout.cgroup_config)?)
        .with("dbd_config", layout.dbd_config.as_ref().map(escaped).transpose()?))
}

fn escaped(settings: &Settings) -> Result<Map> {
    let pairs = settings.iter();
    pairs.map(|(key, value)| Ok((&**key, keys::write_value(key, value)?.into_owned()))).collect()
}
