//! Reads the site's own files from the laptop, and checks them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use crate::cluster::basics::Parsed;
use crate::cluster::model::{Cluster, Origin, SiteFile};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Source};
use crate::slurm::site_files::{self, is_script, named_paths};
use crate::template::{FileOptions, Scope, Templar};
use crate::{files, secret};

/// In or beside the inventory's folder.
const FOLDERS: [&str; 4] = ["slurm_files", "files", "templates", ""];

pub struct Loader<'a> {
    pub templar: &'a Templar,
    pub scope: &'a Arc<dyn Scope>,
    pub folders: &'a [PathBuf],
}

impl Loader<'_> {
    /// As hosts are to have it.
    pub fn load(&self, file: &SiteFile) -> Result<Arc<str>> {
        let refusal = |problem: &str| {
            Diagnostic::error(format!("`{}` {problem}", file.name)).at(file.place.as_ref())
        };
        let (path, text) = match &file.origin {
            Origin::Text(text) => (site_files::path(&file.name).into(), text.clone()),
            Origin::Path(written) => {
                let path = self.find(written).ok_or_else(|| {
                    let folder = self.folders.first().map_or(Path::new(""), |it| it);
                    refusal(&format!("is to come from {written}, which is not there"))
                        .with_hint(format!("put it in {}", folder.join(FOLDERS[0]).display()))
                })?;
                let text = self.read(&path, &file.name)?;
                (path, text.ok_or_else(|| refusal("is not text in UTF-8"))?)
            }
        };
        if text.len() > site_files::LARGEST {
            bail!(
                refusal("is larger than 1 MiB").with_hint("install it with a role in `site_roles`")
            );
        }
        if text.starts_with("$ANSIBLE_VAULT") {
            bail!(refusal("is encrypted, and these files are open to every user"));
        }
        // The kernel would look for an interpreter whose name ends in a carriage return.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        site_files::passwords(&file.name, &text).into_iter().for_each(secret::conceal);
        site_files::problems(&file.name, &Source::new(path, &*text)).into_result()?;
        Ok(text.into())
    }

    fn find(&self, written: &str) -> Option<PathBuf> {
        let folders = self.folders.iter().cartesian_product(FOLDERS);
        folders.map(|(base, folder)| base.join(folder).join(written)).find(|it| files::is_file(it))
    }

    fn read(&self, path: &Path, name: &str) -> Result<Option<String>> {
        if path.extension().is_none_or(|it| it != "j2") {
            return Ok(String::from_utf8(files::read(path)?).ok().filter(|it| !it.contains('\0')));
        }
        let options = FileOptions { dest: Some(site_files::path(name)), ..Default::default() };
        let text = self.templar.render_file(path, &options, self.scope)?.text;
        let unknown = || format!("{} depends on what cannot be known yet", path.display());
        Ok(Some(text.with_context(unknown)?.to_string()))
    }
}

pub fn place_of<'a>(cluster: &'a Cluster, name: &str) -> Option<&'a Place> {
    cluster.site_files.iter().find(|file| file.name == name)?.place.as_ref()
}

/// The site's files that Slurm is told to run, and could not.
pub fn unfit_programs(cluster: &Cluster, config: &Parsed) -> Diagnostics {
    let programs = named_paths(config).into_iter();
    let unfit = programs
        .cartesian_product(config.text.site_files().collect_vec())
        .filter(|(program, (name, text))| program.runs(name) && !is_script(text));
    let found = unfit.map(|(program, (name, _))| {
        Diagnostic::error(format!("{} runs `{name}`, which is no script", program.named_by))
            .at(place_of(cluster, name))
            .with_hint("start it with a line such as `#!/bin/sh`")
    });
    found.collect()
}
