//! The files that a site gives to Slurm, besides the five that describe the cluster.

mod paths;
mod problems;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub use self::paths::{
    NamedPath, Need, Users, named_paths, paths_named_by, plugins_required_by, relative_paths,
};
pub use self::problems::{name_problem, problems};
use super::{Config, Daemons, Difference, Effect, Parsed, Release, What};

pub const FOLDER: &str = "/etc/slurm/";

/// What else Slurm reads from beside slurm.conf, and which daemons read it when they start.
pub const BESIDE_SLURM_CONF: [(&str, Daemons); 17] = [
    ("acct_gather.conf", Daemons::CLUSTER),
    ("burst_buffer.conf", Daemons::CONTROLLERS),
    ("burst_buffer.lua", Daemons::CONTROLLERS),
    ("cli_filter.lua", Daemons::NONE),
    ("helpers.conf", Daemons::CLUSTER),
    ("job_container.conf", Daemons::NODES),
    ("job_submit.lua", Daemons::CONTROLLERS),
    ("jobcomp.lua", Daemons::CONTROLLERS),
    ("knl_generic.conf", Daemons::CLUSTER),
    ("mpi.conf", Daemons::CLUSTER),
    ("namespace.yaml", Daemons::NODES),
    ("oci.conf", Daemons::NODES),
    ("plugstack.conf", Daemons::NODES),
    ("resources.yaml", Daemons::CONTROLLERS),
    ("rpc_queue.yaml", Daemons::CONTROLLERS),
    ("scrun.lua", Daemons::NONE),
    ("topology.yaml", Daemons::CLUSTER),
];

/// These are secrets, which neither an inventory's files nor the record may hold.
pub const KEYS: [&str; 2] = ["slurm.jwks", "slurm.key"];

/// In bytes. Each is in the record ten times over, and goes to every host.
pub const LARGEST: usize = 1 << 20;

const PLUGSTACK_FOLDER: &str = "plugstack.conf.d/";

pub fn path(name: &str) -> String {
    format!("{FOLDER}{name}")
}

/// The daemons that must be told when the file changes. A script is read each time that it runs.
pub fn readers(name: &str) -> Daemons {
    let name = if is_plugstack(name) { "plugstack.conf" } else { name };
    let known = BESIDE_SLURM_CONF.iter().find(|(known, _)| *known == name);
    known.map_or(Daemons::NONE, |(_, readers)| *readers)
}

/// Whether Slurm reads it without being told to.
pub fn is_known(name: &str) -> bool {
    is_plugstack(name) || BESIDE_SLURM_CONF.iter().any(|(known, _)| *known == name)
}

/// Whether a daemon reads it just because it is there, and not because slurm.conf asks for it.
pub fn acts_by_presence(name: &str) -> bool {
    readers(name) != Daemons::NONE && !name.ends_with(".lua")
}

pub fn is_plugstack(name: &str) -> bool {
    name == "plugstack.conf" || name.starts_with(PLUGSTACK_FOLDER)
}

pub fn is_script(text: &str) -> bool {
    text.starts_with("#!")
}

/// The program that runs a script. Slurm gives a prolog no PATH, so `env` looks in /usr/bin.
pub fn interpreter(text: &str) -> Option<String> {
    let mut words = text.strip_prefix("#!")?.lines().next()?.split_whitespace();
    match words.next()? {
        "/usr/bin/env" => {
            let name = words.find(|word| !word.starts_with('-') && !word.contains('='))?;
            Some(if name.starts_with('/') { name.into() } else { format!("/usr/bin/{name}") })
        }
        program => Some(program.into()),
    }
}

/// The interpreter, if it can check a script's syntax with `-n`.
pub fn shell(text: &str) -> Option<String> {
    interpreter(text).filter(|program| program.ends_with("/sh") || program.ends_with("/bash"))
}

/// The passwords in a file, for which it is closed to all but Slurm's user.
pub fn passwords<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let lines = text.lines().filter(|_| name == "acct_gather.conf");
    let settings = lines.filter_map(|line| line.split_once('='));
    let secret = settings.filter(|(key, _)| key.trim().eq_ignore_ascii_case("ProfileInfluxDBPass"));
    secret.map(|(_, value)| value.trim()).filter(|it| !it.is_empty()).collect()
}

/// What it takes to go from the site's files in `old` to those in `new`.
pub fn changes(old: &Config, new: &Parsed, release: Release) -> Vec<Difference> {
    let included = new.files.files().flat_map(|conf| conf.includes()).collect_vec();
    let new = &new.text;
    let names = old.site_files().chain(new.site_files()).map(|(name, _)| name).sorted().dedup();
    let changed = names.filter_map(|name| {
        let (was, is) = (old.site_file(name), new.site_file(name));
        let readers = match included.iter().any(|it| it.value.ends_with(name)) {
            true => Daemons::CLUSTER,
            false => readers(name),
        };
        let (effect, reason) = match (was, is) {
            _ if was == is => return None,
            (Some(was), _) if base_paths(name, was) != base_paths(name, is.map_or("", |it| it)) => {
                (Effect::EmptyNodes, "a running job's next step would not find its namespace")
            }
            _ if readers == Daemons::NONE => (Effect::Nothing, "it is read each time it is used"),
            _ if release >= Release::V23_11 => (Effect::Reconfigure, "it is read at a reconfigure"),
            _ => (Effect::Restart(readers), "it is read only at start"),
        };
        let verb = match (was, is) {
            (None, _) => "add",
            (_, None) => "remove",
            _ => "change",
        };
        let what = What::SiteFile { name: name.into(), verb };
        Some(Difference { what, effect, reason, membership: false })
    });
    changed.collect()
}

/// Where the nodes keep each job's namespace.
fn base_paths<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let lines = text.lines().filter(|_| matches!(name, "job_container.conf" | "namespace.yaml"));
    let words = lines.flat_map(|line| {
        let code = line.split('#').next().unwrap_or_default();
        code.split([' ', '\t', '=', ':', '"', '\'']).filter(|word| !word.is_empty())
    });
    let is_key =
        |word: &str| ["BasePath", "base_path"].iter().any(|it| word.eq_ignore_ascii_case(it));
    words
        .tuple_windows()
        .filter(|(key, _)| is_key(key))
        .map(|(_, path)| path)
        .sorted()
        .dedup()
        .collect()
}
