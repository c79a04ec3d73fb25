//! What is wrong with a site's file, of the kinds that only nodes read and so no rehearsal does.

use std::sync::Arc;

use itertools::Itertools;

use super::{KEYS, is_plugstack, is_script};
use crate::diagnostic::{Diagnostic, Diagnostics, Source};
use crate::slurm::File;
use crate::vault::Vault;
use crate::yaml;

/// slurmd stops at a key that it does not know. These are the keys of 26.05.
const JOB_CONTAINER_KEYS: &str = "AutoBasePath BasePath CloneNSEpilog CloneNSEpilog_Wait \
    CloneNSScript CloneNSScript_Wait Dirs EntireStepInNS InitScript NodeName Shared";
const OCI_KEYS: &str = "ContainerPath CreateEnvFile DebugFlags DisableCleanup DisableHooks \
    EnvExclude FileDebug IgnoreFileConfigJson MountSpoolDir RunTimeCreate RunTimeDelete \
    RunTimeEnvExclude RunTimeKill RunTimeQuery RunTimeRun RunTimeStart SrunArgs SrunPath \
    StdIODebug SyslogDebug";

const OWN: [&str; 3] =
    ["slurmforge-stamp", "plugstack.conf.d/pyxis.conf", "epilog.d/slurmforge-gpu-check"];

/// Why a site cannot have a file of this name in /etc/slurm.
pub fn name_problem(name: &str) -> Option<&'static str> {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
    };
    if !name.split('/').all(is_plain) {
        Some("must be a name within /etc/slurm, such as `job_submit.lua` or `prolog.d/10-scratch`")
    } else if File::named(name).is_some() || OWN.contains(&name) {
        Some("is a file that slurmforge writes itself")
    } else if KEYS.contains(&name) {
        Some("is a key, and these files are open to every user")
    } else {
        None
    }
}

/// `source` is the text of the file that hosts get under `name`.
pub fn problems(name: &str, source: &Arc<Source>) -> Diagnostics {
    let lines = source.text().lines().zip(1..).filter_map(|(line, number)| {
        let code = line.split('#').next().unwrap_or_default().trim();
        (!code.is_empty()).then_some((code, number))
    });
    let each_line = |problem: &dyn Fn(&str) -> Option<Diagnostic>| {
        let found = |(line, number)| Some(problem(line)?.at(&source.at_line(number)));
        lines.clone().filter_map(found).collect()
    };
    match name {
        _ if is_script(source.text()) => first_line(source).into_iter().collect(),
        "job_container.conf" => each_line(&|line| unknown_key(name, line, JOB_CONTAINER_KEYS)),
        "oci.conf" => each_line(&|line| unknown_key(name, line, OCI_KEYS)),
        _ if is_plugstack(name) && name.ends_with(".conf") => each_line(&plugin_line),
        _ if name.ends_with(".yaml") => {
            let parsed = yaml::parse(source, &Vault::default());
            parsed.err().map(|error| Diagnostics::of(&error)).unwrap_or_default()
        }
        _ => Diagnostics::default(),
    }
}

/// Linux hands all that follows the interpreter over as one argument. Only Perl and `env -S` split it.
fn first_line(source: &Arc<Source>) -> Option<Diagnostic> {
    let line = source.text().strip_prefix("#!")?.lines().next()?;
    let (program, first, _) = line.split_whitespace().next_tuple()?;
    let splits = program.contains("/perl") || (program.ends_with("/env") && first.contains('S'));
    (!splits).then(|| {
        Diagnostic::error(format!("{program} would get these words as one argument, and fail"))
            .at(&source.at_line(1))
            .with_hint("keep one at most. In a shell script, give the options to `set` below.")
    })
}

fn unknown_key(name: &str, line: &str, keys: &str) -> Option<Diagnostic> {
    if line.to_ascii_lowercase().starts_with("include ") {
        return None;
    }
    // Quoted values hold whole command lines, and a line may go on from the one before.
    let bare = line.split('"').step_by(2).join("");
    let sides = bare.split('=').collect_vec();
    let mut typed =
        sides[..sides.len() - 1].iter().filter_map(|it| it.split_whitespace().next_back());
    let unknown = typed.find(|key| !keys.split(' ').any(|it| it.eq_ignore_ascii_case(key)))?;
    let found = Diagnostic::error(format!("{name} has no key `{unknown}`"));
    Some(found.with_hint("slurmd would not start").suggesting(unknown, keys.split(' ')))
}

fn plugin_line(line: &str) -> Option<Diagnostic> {
    let words = line.split_whitespace().collect_vec();
    (!matches!(words[..], ["required" | "optional" | "include", _, ..])).then(|| {
        Diagnostic::error("Slurm cannot read this line, and would go on without the plugin")
            .with_hint("write `required PATH`, `optional PATH` or `include PATTERN`")
    })
}
