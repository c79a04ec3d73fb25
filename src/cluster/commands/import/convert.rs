//! From a survey to an inventory. It is rendered again, so that whatever it loses is reported.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::draft::{Draft, unless_empty};
use super::survey::Survey;
use super::{notes, site_files};
use crate::cluster::goal::Templates;
use crate::cluster::goal::layout::{Kept, Layout, Settings};
use crate::cluster::parts::Texts;
use crate::diagnostic::Diagnostics;
use crate::secret::MASK;
use crate::slurm::found::{Evidence, Found};
use crate::slurm::keys::holds_secret;
use crate::slurm::{self, File, values};
use crate::template::writer::Yaml;

/// These keys have variables of their own.
const SET_ELSEWHERE: [&str; 3] = ["ClusterName", "StateSaveLocation", "SlurmUser"];

pub struct Import {
    pub files: Texts,
    /// Such as `lab: Slurm 24.11, 1 controller, 4 nodes and 2 partitions`.
    pub summary: String,
    /// An error is something that stands in the way of the takeover.
    pub notes: Diagnostics,
}

pub fn convert(survey: &Survey) -> Result<Import> {
    let Survey { report, controller, machines, slurmdbd, .. } = survey;
    let nodes =
        machines.iter().filter_map(|it| Some((it.node.as_deref()?, &it.look.as_ref()?.files)));
    let evidence = Evidence {
        report,
        controller: &controller.files,
        nodes: nodes.collect(),
        slurmdbd: slurmdbd.as_ref(),
    };
    let found = Found::of(&evidence)?;
    let mut files = Draft::new(survey, &found).texts();

    // What is wrong with the files is reported once they are in their place.
    let mut faults = Diagnostics::default();
    let (defaults, _) = lay_out(&files, &Kept::default(), &mut faults)?;
    let mut settings = [
        ("slurm_config", File::Slurm, Some(&defaults.config)),
        ("slurm_cgroup_config", File::Cgroup, Some(&defaults.cgroup_config)),
        ("slurmdbd_config", File::Slurmdbd, defaults.dbd_config.as_ref()),
    ]
    .into_iter()
    .filter_map(|(name, file, ours)| Some(unless_empty(name, overrides(&found, file, ours?)?)))
    .filter(|text| !text.is_empty());
    let settings = settings.join("\n");
    if !settings.is_empty() {
        let head = "# Where the cluster differs from slurmforge's defaults. `null` is Slurm's own default.";
        files.add_variables("all", &format!("\n{head}\n{settings}"));
    }

    let running = found.config().parse();
    let (layout, templates) = lay_out(&files, &Kept::of(&running), &mut faults)?;
    let mut lost = slurm::changes(&running, &templates.render(&layout)?.parse(), found.release);
    // A default stands in for a value that is refused, and would only seem to be a change.
    lost.retain(|_| !faults.has_errors());
    let taken = site_files::agreed(survey);
    site_files::add(&mut files, &taken);
    let notes = notes::of(survey, &found, &lost, &taken.into_keys().collect_vec());
    Ok(Import { files, summary: summary(survey, &found), notes })
}

/// What turns `ours` into the site's settings.
fn overrides(found: &Found, file: File, ours: &Settings) -> Option<Yaml> {
    let theirs = found.settings.get(&file)?;
    let meaning =
        |key: &str, value: Option<&str>| values::meaning(file.into(), key, value, found.release);
    let keys =
        theirs.keys().chain(ours.keys()).unique().filter(|key| !SET_ELSEWHERE.contains(&&***key));
    let differing = keys.filter_map(|key| {
        let [ours, theirs] = [ours, theirs].map(|settings| settings.get(key).map(|it| &**it));
        // scontrol prints a path or a list as it was written.
        let is_respelled =
            theirs.is_some_and(|it| it.starts_with('/') || it.contains(',')) && ours != theirs;
        let is_password = key == "StoragePass" && theirs.is_some();
        let differs = !is_password && (is_respelled || meaning(key, ours) != meaning(key, theirs));
        differs.then(|| {
            (&**key, theirs.map(|value| if holds_secret(key, value) { MASK } else { value }))
        })
    });
    Some(Yaml::settings(differing.collect_vec()))
}

fn summary(survey: &Survey, found: &Found) -> String {
    let count = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    format!(
        "{}: Slurm {}, {}, {} and {}",
        survey.report.get("ClusterName"),
        survey.report.get("SLURM_VERSION"),
        count(found.controllers.len(), "controller"),
        count(found.nodes.len(), "node"),
        count(found.partitions.len(), "partition"),
    )
}

pub fn lay_out(files: &Texts, kept: &Kept, found: &mut Diagnostics) -> Result<(Layout, Templates)> {
    let (cluster, templates) = files.read_with_templates(found)?;
    Ok((Layout::of(&cluster, &BTreeMap::new(), kept), templates))
}
