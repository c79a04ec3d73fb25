//! Whether the build of Slurm that a host is offered can replace the one that it has.

use std::collections::HashSet;

use itertools::Itertools;

use crate::cluster::basics::Version;
use crate::diagnostic::Diagnostic;

/// Slurm loads these though no setting names them.
const LOADED_ANYWAY: [&str; 3] = ["auth_munge.so", "cred_munge.so", "select_cons_tres.so"];

/// A job names these, with `srun --mpi`.
const OF_JOBS: [&str; 2] = ["mpi_pmix", "mpi_pmi2"];

/// From their successors' changelogs.
const HARMFUL: [(&str, &str); 2] = [
    ("25.11.0", "ends the jobs on nodes that have an older release"),
    ("26.05.0", "mishandles the steps of jobs that outlast an upgrade"),
];

/// `answer` is that to [`crate::cluster::state::Question::Packages`]. `named` are the plugin files that
/// the configuration has the host load.
pub fn judge(
    answer: &str,
    named: &[String],
    is_node: bool,
    dispensable: &[String],
) -> Option<Diagnostic> {
    let after = |word| answer.lines().filter_map(move |line| line.strip_prefix(word));
    let version = Version::of_package(after("version ").next()?)?.to_string();
    if let Some((_, harm)) = HARMFUL.iter().find(|(harmful, _)| *harmful == version) {
        let found = Diagnostic::error(format!("Slurm {version} {harm}"));
        return Some(found.with_hint("upgrade to a later version of that release"));
    }
    let lost: HashSet<_> = after("lost ").collect();
    let cgroup = after("cgroup ").filter(|_| is_node).map(|it| format!("cgroup_{it}.so"));
    let needed = named.iter().cloned().chain(LOADED_ANYWAY.map(Into::into)).chain(cgroup);
    let needed = needed.filter(|file| lost.contains(&**file)).unique().join(", ");
    let lack =
        |what: &str| Diagnostic::error(format!("the packages of Slurm {version} lack {what}"));
    if !needed.is_empty() {
        return Some(lack(&needed).with_hint("the cluster uses it: get a build that has it"));
    }
    let is_missed = |name: &&&str| {
        is_node
            && lost.contains(&*format!("{name}.so"))
            && !dispensable.iter().any(|it| it == **name)
    };
    let missed = OF_JOBS.iter().filter(is_missed).join(",");
    (!missed.is_empty()).then(|| {
        lack(&format!("the plugin {missed}")).with_hint(format!(
            "jobs that ask for it with `srun --mpi` would fail. Get a build that has it, or if none \
             does, add `--without-plugin {missed}`."
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(answer: &str, dispensable: &[&str]) -> String {
        let dispensable = dispensable.iter().map(ToString::to_string).collect_vec();
        let found = judge(answer, &["job_submit_lua.so".into()], true, &dispensable);
        found.map(|it| it.message.clone()).unwrap_or_default()
    }

    #[test]
    fn a_build_is_refused_for_a_plugin_that_is_in_use() {
        let lacking = |lines: &str| format!("version 26.05.5-1\ncgroup v2\n{lines}");
        assert_eq!(refusal(&lacking("lost cgroup_v1.so\nlost topology_3d_torus.so"), &[]), "");
        for name in ["cgroup_v2", "job_submit_lua", "auth_munge"] {
            assert!(refusal(&lacking(&format!("lost {name}.so")), &[name]).contains(name));
        }
        let pmix = lacking("lost mpi_pmix.so\nlost mpi_pmix_v5.so");
        assert!(refusal(&pmix, &[]).ends_with("26.05.5 lack the plugin mpi_pmix"));
        assert_eq!(refusal(&pmix, &["mpi_pmix"]), "");
    }

    #[test]
    fn the_versions_that_harm_running_jobs_are_refused() {
        assert!(refusal("version 25.11.0-1", &[]).starts_with("Slurm 25.11.0 ends the jobs"));
        assert!(refusal("version 1:26.05.0-2", &[]).starts_with("Slurm 26.05.0 mishandles"));
        assert_eq!(refusal("version 26.05.1-1", &[]), "");
    }
}
