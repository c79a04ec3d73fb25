//! Why a node's Slurm is not switched under its jobs. Whatever has not been seen to be safe counts.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use crate::cluster::basics::{Daemon, NodeName};
use crate::cluster::checks::Proposal;
use crate::cluster::model::Member;
use crate::cluster::state::{Answer, HostState, Question};
use crate::slurm::{Release, hostlist};

/// An old job would share what these set up with the steps of a new slurmd.
const UNTRIED_KEYS: [&str; 3] = ["JobContainerType", "NamespaceType", "SwitchType"];

pub fn changes_release(Proposal { goal, .. }: &Proposal, host: &HostState) -> bool {
    host.slurm_version.is_some_and(|own| own.release != goal.wanted_version().release)
}

/// What shows without a question.
pub fn of_host(proposal: &Proposal, member: &Member, host: &HostState) -> Option<String> {
    let Proposal { seen, goal, .. } = proposal;
    let slurm = &goal.config.files.slurm;
    let is_set = |key: &&&str| slurm.get(key).is_some_and(|it| !it.ends_with("none"));
    let untried = UNTRIED_KEYS.iter().find(is_set);
    let has_step_managers = slurm
        .get("SlurmctldParameters")
        .is_some_and(|it| it.to_ascii_lowercase().contains("enable_stepmgr"));
    let answers = host.runs(Daemon::Slurmd)
        && seen.row(&member.name).is_some_and(|row| row.state.is_responding());
    Some(match untried {
        _ if !host.installed.is_debian() => "a switch under jobs is not proven with rpm".into(),
        _ if host.slurm_version.is_some_and(|it| it.release < Release::V23_11) => {
            "before 23.11, slurmd cannot hand over to a new one".into()
        }
        _ if seen.is_held(&member.host) && !host.is_in_flux() => {
            "an earlier update has not finished".into()
        }
        _ if !answers => "slurmd does not answer".into(),
        _ if !changes_release(proposal, host) => return None,
        Some(key) => format!("a switch under jobs is not proven with {key}"),
        _ if !goal.config.uses_munge() => {
            "a switch under jobs is not proven with auth/slurm".into()
        }
        _ if has_step_managers => STEP_MANAGERS.into(),
        None => return None,
    })
}

const STEP_MANAGERS: &str = "a job's old slurmstepd would manage the steps of a new srun";

/// From the answer to [`Question::OwnPlugins`].
pub fn of_plugins(answer: &str) -> Option<String> {
    let plugins = answer.lines().join(" and ");
    (!plugins.is_empty()).then(|| format!("the SPANK plugin {plugins} may have to be rebuilt"))
}

/// Fails if the controller has not said which jobs manage their own steps.
pub fn of_answers(answers: &[Answer]) -> Result<HashMap<NodeName, String>> {
    let mut found = HashMap::new();
    for Answer { host, question, result } in answers {
        match (question, result.clone()) {
            (Question::StepManagers, lists) => {
                let nodes = hostlist::expand(&lists?.lines().join(","))?;
                found.extend(nodes.into_iter().map(|node| (node.into(), STEP_MANAGERS.into())));
            }
            (_, Ok(plugins)) => found.extend(of_plugins(&plugins).map(|it| (host.node_name(), it))),
            (_, Err(error)) => drop(found.insert(host.node_name(), error.message.clone())),
        }
    }
    Ok(found)
}
