//! What an operation asks hosts before it begins, beyond the usual look at them. Asking changes nothing.

use crate::cluster::basics::{HostName, Version};
use crate::diagnostic::Diagnostic;
use crate::software::Dotted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// The names of the regular dumps that the host has.
    Dumps,
    /// Since when the database has known the cluster, in seconds, if it does.
    DatabaseAge,
    RoomForDump,
    RoomForState,
    /// Whether the version can be installed. The answer has its exact `version`, the host's `cgroup`
    /// version, and `lost FILE` for each plugin that it lacks.
    Packages(Version),
    /// Whether that version's slurmctld starts on a copy of the state, and keeps every job.
    NewController(Version),
    /// The SPANK plugins that the host loads, and that slurmforge does not build.
    OwnPlugins,
    /// Of a controller: a hostlist for each job whose own slurmstepd manages its steps.
    StepManagers,
    /// The ids of the jobs that have run on the node since before its last switch to another release.
    Survivors,
    /// The ids of the jobs whose srun or salloc runs on the host.
    Sessions,
    /// Which builds of Slurm it keeps, and if it may have to make one, what it lacks for that.
    Builds {
        may_build: bool,
    },
    /// Whether the driver can be installed. The answer is `unlisted` if the host lacks its repository.
    Driver(Dotted),
    /// These are about the backups in a folder.
    DumpIsWhole(String),
    StateCopyIsWhole(String),
    DatabaseIsUnchanged(String),
    QueueIsUnchanged(String),
}

#[derive(Clone)]
pub struct Answer {
    pub host: HostName,
    pub question: Question,
    /// What the host printed, or why the answer is no.
    pub result: Result<String, Diagnostic>,
}

impl Answer {
    /// Of an answer that lists jobs to wait for.
    pub fn job_ids(&self) -> impl Iterator<Item = &str> {
        let lists_jobs = matches!(self.question, Question::Survivors | Question::Sessions);
        self.result.iter().filter(move |_| lists_jobs).flat_map(|ids| ids.split_whitespace())
    }
}
