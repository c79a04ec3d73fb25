//! The one batch of probes that describes a host, and its parser.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::hardware;
use crate::cluster::basics::{Daemon, Hardware, Version, paths};
use crate::cluster::model::{Cluster, Duty, Member};
use crate::cluster::parts::{packages, storage};
use crate::cluster::state::{
    Account, DaemonState, HostFile, HostState, Installed, Offers, StateDir, Surroundings, System,
};
use crate::host::{Command, Probe, Session};
use crate::modules::common::GroupEntry;
use crate::slurm::File;
use crate::slurm::site_files::{self, BESIDE_SLURM_CONF};

const SCRIPT: &str =
    concat!(include_str!("system.sh"), include_str!("software.sh"), include_str!("host.sh"));

const TIME_SERVICES: [&str; 6] =
    ["chrony", "chronyd", "systemd-timesyncd", "ntpsec", "ntp", "ntpd"];

/// The kernel counts a process's age in hundredths of a second, and the clock is read apart from it.
const CLOCK_SLACK_SECONDS: f64 = 0.02;

/// `USER_HZ`, which Linux fixes on x86-64, Arm and POWER.
const TICKS_A_SECOND: f64 = 100.0;

const FETCH_PATIENCE: Duration = Duration::from_secs(300);

fn wanted_files(cluster: &Cluster, member: &Member) -> Vec<&'static str> {
    let mut wanted = vec![paths::MEMBER];
    if cluster.manages_etc_hosts {
        wanted.extend([paths::ETC_HOSTS].iter().chain(&paths::ETC_HOSTS_TEMPLATES));
    }
    if member.runs_slurm() {
        let is_here = |&file: &File| file != File::Slurmdbd || member.is(Duty::Dbd);
        wanted.extend(File::ALL.into_iter().filter(is_here).map(paths::of));
        wanted.extend([paths::MUNGE_KEY, paths::SITE_FILES]);
    }
    if member.is(Duty::Controller) {
        wanted.extend([paths::STAMP, paths::RECORD, paths::JOURNAL, paths::NEXT_MUNGE_KEY]);
    }
    wanted
}

/// The names and ids that must mean the same on every host.
pub fn accounts(cluster: &Cluster) -> String {
    let services =
        [(&*cluster.slurm_user, cluster.slurm_uid.value), ("munge", cluster.munge_uid.value)];
    let users = cluster.users.iter().map(|user| (&*user.name, user.uid));
    let groups = cluster.groups.iter().map(|group| (&*group.name, group.gid));
    services
        .into_iter()
        .chain(users)
        .chain(groups)
        .map(|(name, id)| format!("{name} {id}"))
        .join(" ")
}

pub async fn look(
    session: &Session,
    cluster: &Cluster,
    member: &Member,
    accounts: &str,
    site_file_names: &BTreeSet<String>,
) -> Result<HostState> {
    let of_site =
        site_file_names.iter().filter(|_| member.runs_slurm()).map(|it| site_files::path(it));
    let files =
        wanted_files(cluster, member).into_iter().map(String::from).chain(of_site).collect_vec();
    let watched = BESIDE_SLURM_CONF.iter().map(|(name, _)| site_files::path(name));
    let state_dir = if member.is(Duty::Controller) { &*cluster.state_dir.value } else { "" };
    let units = Daemon::ALL.map(Daemon::unit).join(" ");
    let shared = storage::mounts(cluster, member).filter(|mount| !mount.share.is_state);
    let (time_services, shared) = (TIME_SERVICES.join(" "), shared.map(|it| it.path).join(" "));
    let command = Command::script(SCRIPT, [state_dir, &units, &time_services, accounts, &shared])
        .args(files.iter().cloned().chain(watched))
        .args(paths::DATABASE_TUNING.iter().chain(paths::TRACES).copied());
    let contents = files.iter().map(|path| Probe::content(&**path));
    let surroundings = Surroundings::command(cluster, member);
    let contents = contents.chain(surroundings.clone().map(Probe::query));
    let probes = contents.chain([Probe::query(command.clone())]).collect_vec();

    session.forget();
    let asked = now();
    let observed = session.observe(&probes).await?;
    let answered = now();
    let output = observed.query(&command)?;
    let text = output.text();
    let sections = Sections::of(&text).with_context(|| output.complaint())?;
    let mut host = sections.host(asked, answered)?;
    if let Some(command) = &surroundings {
        host.surroundings = Surroundings::parse(command, &*observed.query(command)?)?;
    }
    for (path, Stat { owner, group, mode, .. }) in sections.stats() {
        let Some(path) = files.iter().find(|wanted| *wanted == path) else { continue };
        let Some(content) = observed.content(path)? else { continue };
        host.files.insert(path.clone(), HostFile { content, owner, group, mode });
    }
    sections.get("credential").iter().for_each(|credential| compare_key(&mut host, credential));
    host.is_vacant = !host.may_have_jobs();
    Ok(host)
}

/// Dates cannot tell whether munged holds the key in its file, but a credential of its making can.
fn compare_key(host: &mut HostState, credential: &str) {
    let key = host.munge_key();
    let is_silent = credential == "none";
    let listens_elsewhere =
        is_silent && host.config().only(File::Slurm).parse().slurm.get("AuthInfo").is_some();
    let Some(munge) = host.daemons.get_mut(&Daemon::Munge).filter(|it| it.pid.is_some()) else {
        return;
    };
    if is_silent {
        munge.is_frozen |= !listens_elsewhere;
    } else {
        let is_current = key.is_some_and(|key| key.has_signed(credential));
        munge.newer_files = Vec::from_iter((!is_current).then(|| paths::MUNGE_KEY.into()));
    }
}

pub async fn offers(session: &Session, member: &Member, fetches_lists: bool) -> Result<Offers> {
    let own = packages::repositories(member);
    let command =
        Command::script(include_str!("offers.sh"), [if fetches_lists { "fetch" } else { "" }])
            .args(member.software.packaging().slurmd_packages())
            .args(
                own.iter().map(|it| format!("{} {} {}", it.url, it.suite, it.components.join(" "))),
            );
    let output = session.query(&command.patience(FETCH_PATIENCE)).await?;
    let text = output.text();
    let versions =
        |kind| text.lines().filter_map(move |line| Version::of_package(line.strip_prefix(kind)?));
    let all = versions("offer ").sorted().dedup().collect_vec();
    let after = |word| text.lines().filter_map(move |line| line.strip_prefix(word)).unique();
    let [unreadable, unmet_needs] =
        ["unreadable ", "lacks "].map(|word| after(word).map(Into::into).collect());
    // The site's own repositories come last.
    let default = versions("default ").next_back().or(all.last().copied());
    Ok(Offers { default, all, unreadable, unmet_needs, is_fresh: fetches_lists })
}

pub async fn resolve(session: &Session, names: &[&str]) -> Result<HashMap<String, Option<IpAddr>>> {
    let command = Command::script(include_str!("resolve.sh"), names.iter().copied());
    let mut resolved: HashMap<_, _> = names.iter().map(|&name| (name.to_owned(), None)).collect();
    let output = session.query(&command).await?;
    for (name, address) in output.text().lines().filter_map(|line| line.split_once(' ')) {
        resolved.insert(name.into(), address.parse().ok());
    }
    Ok(resolved)
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

struct Stat {
    modified: f64,
    owner: String,
    group: String,
    mode: u32,
}

/// The output of `host.sh`.
struct Sections<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Sections<'a> {
    fn of(output: &'a str) -> Result<Self> {
        let lines = output.lines().collect_vec();
        let sections = lines.chunk_by(|_, next| !next.starts_with("== "));
        let named = sections.filter_map(|it| Some((it[0].strip_prefix("== ")?, it[1..].to_vec())));
        let sections: HashMap<_, _> = named.collect();
        ensure!(sections.contains_key("end"), "the host's description is incomplete");
        Ok(Self(sections))
    }

    fn get(&self, name: &str) -> &[&'a str] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn host(&self, asked: f64, answered: f64) -> Result<HostState> {
        let clocks = self.get("now").iter().filter_map(|line| line.parse::<f64>().ok());
        let (clock, uptime) = clocks.collect_tuple().context("cannot read the host's clock")?;
        let (units, stats) = (self.units(), self.stats());
        let is_active = |unit: &&HashMap<_, &str>| unit.get("ActiveState") == Some(&"active");
        let time_service = units.iter().skip(Daemon::ALL.len()).find(is_active);
        let installed = self.get("slurm").iter().filter(|line| !line.ends_with(" enroot+caps"));
        let installed = installed.filter_map(|it| it.strip_prefix("installed ")?.split(' ').next());
        Ok(HostState {
            clock_offset: Some(clock - answered..=clock - asked),
            time_service: time_service.and_then(|it| Some(it.get("Id")?.to_string())),
            addresses: self.addresses(),
            hardware: self.hardware(),
            devices: self.devices(),
            daemons: self.daemons(&units, clock, uptime),
            users: self.accounts("users"),
            groups: self.accounts("groups"),
            group_members: self.group_members(),
            traces: paths::TRACES.iter().copied().filter(|it| stats.contains_key(it)).collect(),
            has_packages: self.0.contains_key("slurm"),
            slurm_version: installed.filter_map(Version::of_package).max(),
            plugins: self.plugins(),
            installed: Installed::parse(self.get("software"), self.get("slurm")),
            state_dir: self.state_dir(),
            room: self.room(),
            system: System::parse(self.get("system")),
            ..HostState::default()
        })
    }

    fn stats(&self) -> HashMap<&'a str, Stat> {
        let stat = |line: &&'a str| {
            let (modified, owner, group, mode, path) = line.splitn(5, ' ').collect_tuple()?;
            let (modified, mode) = (modified.parse().ok()?, u32::from_str_radix(mode, 8).ok()?);
            Some((path, Stat { modified, owner: owner.into(), group: group.into(), mode }))
        };
        self.get("files").iter().filter_map(stat).collect()
    }

    /// In the order in which they were asked for.
    fn units(&self) -> Vec<HashMap<&'a str, &'a str>> {
        let blocks = self.get("units").split(|line| line.is_empty());
        blocks.map(|lines| lines.iter().filter_map(|line| line.split_once('=')).collect()).collect()
    }

    fn daemons(
        &self,
        units: &[HashMap<&str, &str>],
        clock: f64,
        uptime: f64,
    ) -> BTreeMap<Daemon, DaemonState> {
        let stats = self.stats();
        let modified = |path: &str| Some(stats.get(path)?.modified);
        let states = Daemon::ALL.into_iter().zip(units).map(|(daemon, unit)| {
            let pid = unit.get("MainPID").and_then(|pid| pid.parse().ok());
            let started =
                pid.and_then(|pid| Some(clock - uptime + self.age_of_system_at_start(pid)?));
            // Up to 23.02 a daemon rereads its files in place, and a marker says when.
            let reread = modified(&format!("/run/slurmforge/loaded-{daemon}"));
            let loaded = started.map(|at| reread.map_or(at, |it| it.max(at)) + CLOCK_SLACK_SECONDS);
            // A date in the future says nothing, and would restart the daemon at every apply.
            let is_newer = |path: &&str| {
                modified(path).zip(loaded).is_some_and(|(at, loaded)| loaded < at && at <= clock)
            };
            let state = DaemonState {
                pid: pid.filter(|_| started.is_some()),
                is_frozen: unit.get("FreezerState") == Some(&"frozen")
                    || pid
                        .and_then(|pid| self.process_field(pid, 3))
                        .is_some_and(|it| it.eq_ignore_ascii_case("T")),
                is_enabled: unit.get("UnitFileState") == Some(&"enabled"),
                newer_files: (stats.keys().copied().filter(|it| daemon.reads(it)))
                    .filter(is_newer)
                    .sorted()
                    .map(Into::into)
                    .collect(),
            };
            (daemon, state)
        });
        states.collect()
    }

    /// In seconds.
    fn age_of_system_at_start(&self, pid: u32) -> Option<f64> {
        Some(self.process_field(pid, 22)?.parse::<f64>().ok()? / TICKS_A_SECOND)
    }

    /// Of `/proc/PID/stat`, as its manual numbers them.
    fn process_field(&self, pid: u32, number: usize) -> Option<&'a str> {
        let line =
            self.get("processes").iter().find(|line| line.starts_with(&format!("{pid} (")))?;
        line.rsplit_once(") ")?.1.split(' ').nth(number - 3)
    }

    fn hardware(&self) -> Hardware {
        let devices = Some(self.devices()).filter(|devices| !devices.is_empty());
        let on_bus = || (0..).take(self.get("pci").len()).collect();
        hardware::parse(self.get("hardware"), devices.unwrap_or_else(on_bus))
    }

    fn devices(&self) -> Vec<u32> {
        let paths = self.get("devices").iter();
        paths.filter_map(|path| path.strip_prefix("/dev/nvidia")?.parse().ok()).sorted().collect()
    }

    fn plugins(&self) -> BTreeSet<String> {
        let names = self.get("plugins").iter().filter_map(|path| path.rsplit('/').next());
        names.filter(|name| *name != "*.so").map(Into::into).collect()
    }

    fn addresses(&self) -> Vec<IpAddr> {
        let lines = self.get("addresses").iter().map(|line| line.split_whitespace().collect_vec());
        let (routes, addresses): (Vec<_>, Vec<_>) =
            lines.partition(|it| it.first() == Some(&"default"));
        let default = routes.iter().flatten().skip_while(|word| **word != "dev").nth(1);
        let ranked = addresses.iter().filter_map(|words| {
            let address: IpAddr = words.get(3)?.split('/').next()?.parse().ok()?;
            Some(((address.is_ipv6(), words.get(1) != default), address))
        });
        ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, address)| address).collect()
    }

    fn accounts(&self, section: &str) -> Vec<Account> {
        let account = |line: &&str| {
            let fields = line.split(':').collect_vec();
            let gid = fields.get(3).filter(|_| section == "users").and_then(|it| it.parse().ok());
            Some(Account { name: fields[0].into(), id: fields.get(2)?.parse().ok()?, gid })
        };
        self.get(section).iter().unique().filter_map(account).collect()
    }

    fn group_members(&self) -> HashMap<String, BTreeSet<String>> {
        let groups = self.get("groups").iter().filter_map(|line| GroupEntry::parse(line));
        groups.map(|group| (group.name, group.members.into_iter().collect())).collect()
    }

    fn room(&self) -> BTreeMap<String, u64> {
        let room = |line: &&str| {
            let (blocks, size, folder) = line.split(' ').collect_tuple()?;
            Some((folder.into(), blocks.parse::<u64>().ok()?.saturating_mul(size.parse().ok()?)))
        };
        self.get("room").iter().filter_map(room).collect()
    }

    fn state_dir(&self) -> StateDir {
        let after = |word| self.get("state").iter().find_map(|line| line.strip_prefix(word));
        StateDir {
            is_mounted: after("mounted").is_some(),
            saved_at: after("saved ").and_then(|seconds| seconds.parse().ok()),
            stamp: after("stamp ").map(|stamp| format!("{stamp}\n")),
            heartbeat_of: after("heartbeat ").and_then(|rank| rank.trim().parse().ok()),
            cluster_id: after("name ").and_then(|name| name.split_once('|')?.1.parse().ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::basics::Processors;

    const OUTPUT: &str = "\
== now
2000.50
1000.50
== files
1500.000000000 root root 644 /etc/slurm/slurm.conf
1100.000000000 munge munge 400 /etc/munge/munge.key
== units
MainPID=10
UnitFileState=enabled

MainPID=0

MainPID=0

MainPID=0

MainPID=20
UnitFileState=disabled
== processes
10 (munged) S 1 9 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 4 0 20000 0
20 (slurmd) T 1 9 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 4 0 30000 0
== hardware
/proc/meminfo:MemTotal:       1056460800 kB
/sys/devices/system/cpu/cpu0/topology/physical_package_id:0
/sys/devices/system/cpu/cpu1/topology/physical_package_id:1
/sys/devices/system/cpu/cpu2/topology/physical_package_id:0
/sys/devices/system/cpu/cpu3/topology/physical_package_id:1
/sys/devices/system/cpu/cpu0/topology/thread_siblings_list:0,2
/sys/devices/system/cpu/cpu1/topology/thread_siblings_list:1,3
/sys/devices/system/cpu/cpu2/topology/thread_siblings_list:0,2
/sys/devices/system/cpu/cpu3/topology/thread_siblings_list:1,3
/proc/driver/nvidia/gpus/0000:07:00.0/information:Model: \t\t NVIDIA H100 80GB HBM3
== devices
/dev/nvidia10
/dev/nvidia2
== addresses
default via 192.0.2.1 dev eno2 proto static
2: docker0    inet 172.17.0.1/16 brd 172.17.255.255 scope global docker0
3: eno2    inet 192.0.2.11/24 brd 192.0.2.255 scope global eno2
== slurm
installed 24.11.5-4
== end
";

    #[test]
    fn a_description_is_read() {
        let host = Sections::of(OUTPUT).unwrap().host(1990.0, 1991.0).unwrap();
        assert_eq!(host.clock_offset, Some(9.5..=10.5));
        assert_eq!(host.addresses[0].to_string(), "192.0.2.11");
        assert_eq!(host.slurm_version.unwrap().to_string(), "24.11.5");
        let Hardware { processors, memory_mb, gpus, .. } = &host.hardware;
        assert_eq!(
            *processors,
            Processors { sockets: 2, cores_per_socket: 1, threads_per_core: 2 }
        );
        assert_eq!((*memory_mb, &gpus[..]), (1_031_700, &[2, 10][..]));
        assert_eq!(host.hardware.gpu_type().as_deref(), Some("h100"));
    }

    #[test]
    fn a_numa_node_without_cpus_is_the_gpus_only_on_a_superchip() {
        let gpu_memory = |model: &str| {
            let output = format!(
                "== hardware\n/proc/meminfo:MemTotal:  601374720 kB\n\
                 /sys/devices/system/node/node0/cpulist:0-71\n\
                 /sys/devices/system/node/node0/meminfo:Node 0 MemTotal:  501760000 kB\n\
                 /sys/devices/system/node/node1/meminfo:Node 1 MemTotal:  99614720 kB\n\
                 /sys/devices/system/node/node2/meminfo:Node 2 MemTotal:  0 kB\n\
                 /proc/driver/nvidia/gpus/0009:01:00.0/information:Model: \t\t {model}\n== end"
            );
            let hardware = Sections::of(&output).unwrap().hardware();
            assert_eq!(hardware.memory_mb, 587_280);
            hardware.gpu_memory_mb
        };
        let models = ["NVIDIA GH200 480GB", "NVIDIA GB200", "NVIDIA H200"];
        assert_eq!(models.map(gpu_memory), [97_280, 97_280, 0]);
    }

    #[test]
    fn a_daemon_that_started_before_its_file_changed_runs_on_older_files() {
        let host = Sections::of(OUTPUT).unwrap().host(0.0, 0.0).unwrap();
        assert!(host.runs_current_files(Daemon::Munge));
        assert_eq!(host.newer_files(Daemon::Slurmd), ["/etc/slurm/slurm.conf"]);
        assert!(!host.runs(Daemon::Slurmctld));
        assert!(host.is_frozen(Daemon::Slurmd) && !host.is_frozen(Daemon::Munge));
    }

    #[test]
    fn a_description_that_is_cut_short_is_an_error() {
        assert!(Sections::of(&OUTPUT[..200]).is_err());
    }
}
