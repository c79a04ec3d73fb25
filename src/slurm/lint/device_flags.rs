//! The `Flags` of gres.conf. slurmd does not start unless a node's lines of one resource agree on them.

use std::collections::BTreeSet;

use super::{Finding, Subject, error};
use crate::slurm::{ConfSet, Devices, File, Release};

const NO_VARIABLES: &str = "no_gpu_env";
/// These choose the variables that a job gets.
const VARIABLES: [&str; 5] =
    ["nvidia_gpu_env", "amd_gpu_env", "intel_gpu_env", "opencl_env", NO_VARIABLES];
const OTHERS: [&str; 4] = ["countonly", "one_sharing", "explicit", "env_uuid"];

pub(super) fn check(files: &ConfSet, release: Release, found: &mut Vec<Finding>) {
    let devices = Devices::new(files);
    for node in files.slurm.nodes().keys() {
        // Slurm remembers only the last line that had flags. `None` stands for a GPU's default ones.
        let mut last = None;
        for (index, line) in devices.lines(node).enumerate() {
            let Some(name) = line.name() else { continue };
            let earlier = last.as_ref().filter(|(resource, _)| *resource == name);
            let own = line.record.setting("Flags").map(|it| (it, flags(&it.value)));
            let own = own.filter(|(_, flags)| release < Release::V26_05 || variables(flags) > 0);
            let Some((setting, flags)) = own else {
                if name == "gpu" && earlier.is_none() {
                    last = Some((name, None));
                }
                continue;
            };
            let problem = if flags.contains(NO_VARIABLES) && variables(&flags) > 1 {
                let message = format!("`{NO_VARIABLES}` cannot go with another `_env` flag");
                Some(error(message, "remove one"))
            } else {
                earlier.filter(|(_, theirs)| theirs.as_ref() != Some(&flags)).map(|_| {
                    let message = format!("`Flags` differs from that of an earlier `{name}` line");
                    error(message, "slurmd would not start. Give all of a node's lines the same.")
                })
            };
            found.extend(problem.map(|problem| {
                let subject = Subject::nodes(File::Gres, vec![node.clone()]);
                Subject { device: Some(index), ..subject }.finding(setting, problem)
            }));
            last = Some((name, Some(flags)));
        }
    }
}

/// Slurm searches the text for each word that it knows.
fn flags(text: &str) -> BTreeSet<&'static str> {
    let text = text.to_ascii_lowercase();
    VARIABLES.into_iter().chain(OTHERS).filter(|word| text.contains(word)).collect()
}

fn variables(flags: &BTreeSet<&str>) -> usize {
    VARIABLES.iter().filter(|word| flags.contains(*word)).count()
}
