//! The site's own files in /etc/slurm, which an import takes where the hosts agree on them.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::survey::Survey;
use crate::cluster::parts::Texts;
use crate::diagnostic::Source;
use crate::slurm::site_files::{self, NamedPath, Users, is_script, paths_named_by};
use crate::slurm::{Conf, Daemons, File};
use crate::template::writer::Yaml;

/// Each file's text, by its name. From then on every host gets it, so none that uses it may lack it
/// or have another.
pub fn agreed(survey: &Survey) -> BTreeMap<&str, &str> {
    let programs = survey.controller.files.get(&File::Slurm).map(programs).unwrap_or_default();
    let looks = survey.machines.iter().filter_map(|it| Some((it, it.look.as_ref()?)));
    let looks = looks.collect_vec();
    let names = looks.iter().flat_map(|(_, look)| look.site_files.keys()).unique();
    let agreed = names.filter_map(|name| {
        let program = programs.iter().find(|it| it.matches(&site_files::path(name)));
        let is_for_controllers = program
            .map_or(site_files::readers(name) == Daemons::CONTROLLERS, |it| {
                it.users == Users::Controllers
            });
        let users = looks.iter().filter(|(machine, look)| match is_for_controllers {
            true => machine.controller.is_some(),
            false => machine.node.is_some() || look.site_files.contains_key(name),
        });
        let text = users.map(|(_, look)| look.site_files.get(name)).all_equal_value().ok()??;
        let is_used = program.is_some_and(|_| is_script(text)) || site_files::is_known(name);
        // The inventory would take a name with this ending for a template's.
        let is_fit = !name.ends_with(".j2")
            && site_files::passwords(name, text).is_empty()
            && !text.contains('\r')
            && site_files::problems(name, &Source::new(name, &**text)).is_empty();
        (is_used && is_fit).then_some((&**name, &**text))
    });
    agreed.collect()
}

fn programs(conf: &Conf) -> Vec<NamedPath> {
    paths_named_by(conf).filter(NamedPath::is_program).collect()
}

pub fn add(files: &mut Texts, taken: &BTreeMap<&str, &str>) {
    for (name, text) in taken {
        files.add_file(&format!("slurm_files/{name}"), text);
    }
    let entries = taken.keys().map(|&name| (name.into(), Yaml::text(name))).collect();
    if !taken.is_empty() {
        files.add_variables("all", &format!("\n{}", Yaml::Map(entries).variable("slurm_files")));
    }
}
