//! What is known of one host.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Installed;
use crate::cluster::basics::{Config, Daemon, Hardware, MungeKey, Version, paths};
use crate::slurm::partitions::without_states;
use crate::slurm::{File, site_files};

#[derive(Clone, Default)]
pub struct HostState {
    /// How many seconds its clock is ahead of the laptop's, given the time that the answer took.
    pub clock_offset: Option<RangeInclusive<f64>>,
    /// The unit that keeps its clock right, if one runs.
    pub time_service: Option<String>,
    /// That of the default route comes first.
    pub addresses: Vec<IpAddr>,
    pub hardware: Hardware,
    /// The N of each `/dev/nvidiaN`. Without a driver there is none, though `hardware` has GPUs.
    pub devices: Vec<u32>,
    /// The cluster's files that it has, by path.
    pub files: BTreeMap<String, HostFile>,
    pub daemons: BTreeMap<Daemon, DaemonState>,
    /// The users and groups that have one of the cluster's names or ids.
    pub users: Vec<Account>,
    pub groups: Vec<Account>,
    /// Of those groups, by name.
    pub group_members: HashMap<String, BTreeSet<String>>,
    /// Those of [`paths::TRACES`] that it has.
    pub traces: BTreeSet<&'static str>,
    pub surroundings: super::Surroundings,
    pub system: super::System,
    /// On a controller, the free bytes in the folders of Slurm's files and of the record.
    pub room: BTreeMap<String, u64>,
    /// Whether it has dpkg or rpm.
    pub has_packages: bool,
    pub slurm_version: Option<Version>,
    pub plugins: BTreeSet<String>,
    pub installed: Installed,
    /// Whether it can have no job, so that its roles may change its driver and reboot it. That is
    /// a new host which runs no Slurm, or a node that an upgrade has emptied.
    pub is_vacant: bool,
    /// Whether it is in service in an imported cluster, and still has the site's own files.
    pub is_inherited: bool,
    /// Whether it is complete, though somebody has removed [`paths::MEMBER`].
    pub has_lost_member_file: bool,
    /// Looked at only on a host that lacks Slurm.
    pub offers: Option<Offers>,
    pub state_dir: StateDir,
    /// The names that it was asked to resolve.
    pub resolved: HashMap<String, Option<IpAddr>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostFile {
    pub content: Arc<[u8]>,
    pub owner: String,
    pub group: String,
    pub mode: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DaemonState {
    /// Its main process, if it runs.
    pub pid: Option<u32>,
    pub is_enabled: bool,
    /// Whether it runs and cannot answer, as after SIGSTOP.
    pub is_frozen: bool,
    /// Its files that have changed since it read them.
    pub newer_files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub name: String,
    pub id: u32,
    /// A user's primary group.
    pub gid: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Offers {
    pub all: Vec<Version>,
    pub default: Option<Version>,
    /// The URLs of the repositories in `slurm_repository` that did not answer.
    pub unreadable: Vec<String>,
    /// What those packages need and no repository has. Only dnf is asked.
    pub unmet_needs: Vec<String>,
    /// Whether the package lists were fetched for this.
    pub is_fresh: bool,
}

/// A controller's view of StateSaveLocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateDir {
    pub is_mounted: bool,
    /// When slurmctld last saved its jobs there, if it ever ran there.
    pub saved_at: Option<i64>,
    pub stamp: Option<String>,
    /// The rank of the controller that was in control last, where there are several.
    pub heartbeat_of: Option<usize>,
    /// From 24.11, the number that slurmdbd must know the cluster by.
    pub cluster_id: Option<u32>,
}

/// How far a member has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Blank,
    /// It is being taken over.
    Inherited,
    /// An apply has run all its roles and given it the cluster's files.
    Complete,
}

/// The content of [`paths::MEMBER`].
pub fn membership(cluster_name: &str, progress: Progress) -> String {
    let word = match progress {
        Progress::Blank => "",
        Progress::Inherited => " inherited",
        Progress::Complete => " complete",
    };
    format!("1 {cluster_name}{word}\n")
}

/// The content of [`paths::SITE_FILES`].
pub fn file_list(names: &BTreeSet<String>) -> String {
    names.iter().fold("1\n".into(), |list, name| list + name + "\n")
}

impl HostState {
    /// The site's files that slurmforge has given it.
    pub fn site_file_names(&self) -> BTreeSet<String> {
        let list = self.text(paths::SITE_FILES).unwrap_or_default();
        let names = list.strip_prefix("1\n").unwrap_or_default().lines();
        names.filter(|name| site_files::name_problem(name).is_none()).map(Into::into).collect()
    }

    pub fn text(&self, path: &str) -> Option<Cow<'_, str>> {
        Some(String::from_utf8_lossy(&self.files.get(path)?.content))
    }

    pub fn munge_key(&self) -> Option<MungeKey> {
        MungeKey::new(self.files.get(paths::MUNGE_KEY)?.content.clone())
    }

    /// Slurm's files as they are on its disk, without the partitions' states that are laid over them.
    pub fn config(&self) -> Config {
        let mut config = Config::default();
        for file in File::ALL {
            config.set(file, self.text(paths::of(file)).map(|it| without_states(&it).into()));
        }
        config
    }

    /// The name of the cluster that slurmforge made it a member of.
    pub fn member_of(&self) -> Option<String> {
        Some(self.text(paths::MEMBER)?.split_whitespace().nth(1)?.into())
    }

    /// `None` if it is no member.
    fn progress(&self) -> Option<Progress> {
        if self.has_lost_member_file {
            return Some(Progress::Complete);
        }
        Some(match self.text(paths::MEMBER)?.split_whitespace().nth(2) {
            Some("complete") => Progress::Complete,
            Some("inherited") => Progress::Inherited,
            _ => Progress::Blank,
        })
    }

    /// Whether it is a working part of the cluster, by an apply or from before an import.
    pub fn is_set_up(&self) -> bool {
        self.is_inherited || self.progress() == Some(Progress::Complete)
    }

    /// Whether something other than slurmforge has set Slurm up here, and no apply has replaced that.
    pub fn has_foreign_slurm(&self) -> bool {
        if let Some(progress) = self.progress() {
            return progress == Progress::Inherited;
        }
        let daemons = [Daemon::Slurmdbd, Daemon::Slurmctld, Daemon::Slurmd];
        let runs = daemons.iter().any(|it| self.runs(*it)) || self.installed.has_job_steps;
        // Some packages ship a slurm.conf for localhost.
        let names_controller = || {
            let controllers = self.config().only(File::Slurm).parse().slurm.controllers();
            controllers.iter().any(|controller| controller.name != "localhost")
        };
        // A reinstalled controller may find the state of its own cluster.
        let has_state = self.state_dir.saved_at.is_some() && self.state_dir.stamp.is_none();
        runs || has_state || self.installed.is_configless() || names_controller()
    }

    pub fn has_staged_slurm(&self) -> bool {
        self.traces.contains(paths::STAGED)
    }

    pub fn is_changing_packages(&self) -> bool {
        self.traces.contains(paths::PACKAGES_UNIT)
    }

    /// Whether its files may be another Slurm's than its packages say, now or at any moment.
    pub fn is_in_flux(&self) -> bool {
        self.is_changing_packages() || self.traces.contains(paths::UNFINISHED_SWITCH)
    }

    /// Whether its Slurm is another than `version`, or is halfway between two.
    pub fn lacks(&self, version: Version) -> bool {
        self.slurm_version.is_some_and(|own| !version.admits(own))
            || self.traces.contains(paths::UNFINISHED_SWITCH)
    }

    pub fn may_have_jobs(&self) -> bool {
        // Debian enables slurmd, so after a reboot it waits for a configuration on a new node too.
        let is_configured =
            self.files.contains_key(paths::of(File::Slurm)) || self.installed.is_configless();
        self.is_set_up()
            || self.installed.has_job_steps
            || (self.runs(Daemon::Slurmd) && is_configured)
            || self.runs(Daemon::Slurmctld)
            || self.runs(Daemon::Slurmdbd)
    }

    pub fn pid(&self, daemon: Daemon) -> Option<u32> {
        self.daemons.get(&daemon)?.pid
    }

    pub fn runs(&self, daemon: Daemon) -> bool {
        self.pid(daemon).is_some()
    }

    pub fn is_frozen(&self, daemon: Daemon) -> bool {
        self.daemons.get(&daemon).is_some_and(|state| state.is_frozen)
    }

    pub fn is_enabled(&self, daemon: Daemon) -> bool {
        self.daemons.get(&daemon).is_some_and(|state| state.is_enabled)
    }

    pub fn newer_files(&self, daemon: Daemon) -> &[String] {
        self.daemons.get(&daemon).map_or(&[], |state| &state.newer_files)
    }

    pub fn runs_current_files(&self, daemon: Daemon) -> bool {
        self.runs(daemon) && self.newer_files(daemon).is_empty()
    }

    /// As [`Self::runs_current_files`], for the five files that describe the cluster.
    pub fn runs_current_config(&self, daemon: Daemon) -> bool {
        let is_newer = |file| self.newer_files(daemon).iter().any(|it| it == paths::of(file));
        self.runs(daemon) && !File::ALL.into_iter().any(is_newer)
    }

    pub fn user(&self, name: &str) -> Option<&Account> {
        self.users.iter().find(|user| user.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_on_which_slurm_cannot_run_is_without_jobs() {
        let may_have_jobs = |daemon: Option<Daemon>, software: &[&str]| {
            let running = DaemonState { pid: Some(7), ..DaemonState::default() };
            let daemons = daemon.map(|it| (it, running)).into_iter().collect();
            let installed = Installed::parse(software, &[]);
            HostState { daemons, installed, ..HostState::default() }.may_have_jobs()
        };
        assert!(!may_have_jobs(None, &[]));
        assert!(!may_have_jobs(Some(Daemon::Slurmd), &[]));
        assert!(may_have_jobs(Some(Daemon::Slurmd), &["file /run/slurm/conf/slurm.conf"]));
        assert!(may_have_jobs(Some(Daemon::Slurmctld), &[]));
        assert!(may_have_jobs(None, &["jobs"]));
    }
}
