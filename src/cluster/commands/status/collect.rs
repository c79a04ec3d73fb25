//! `status --bundle`: what someone who cannot log in needs to see, from a cluster that may be sick.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::future::join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::health::by_text;
use crate::cluster::commands::site::{Absent, Site};
use crate::cluster::model::{Duty, Member};
use crate::cluster::remote::Sessions;
use crate::cluster::state::Observation;
use crate::host::{Command, Session};
use crate::secret;
use crate::slurm::hostlist;

const MAX_HOSTS: usize = 16;
const MAX_FILE_BYTES: usize = 512 << 10;
const MAX_FOLDER_BYTES: usize = 4 << 20;
/// What hangs on a sick host costs this long.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Each takes a channel, of which sshd allows ten.
const AT_ONCE: usize = 4;

const OF_HOST: &[(&str, &str)] = &[
    ("system", "date; uptime; uname -a; cat /etc/os-release; id slurm; id munge; free -m; df -hl"),
    (
        "packages",
        "{ dpkg-query -W || rpm -qa; } 2>/dev/null | sort |
         grep -iE 'slurm|munge|mariadb|nvidia|cuda|nccl|dcgm|enroot|pmix|sssd|chrony'",
    ),
    (
        "services",
        "systemctl --failed
         systemctl status --full --lines=0 'slurm*' 'munge*' 'mariadb*' 'nvidia*' 'chrony*'",
    ),
    ("files", "ls -lRA /etc/slurm /etc/munge"),
    ("network", "cat /etc/hosts; ip -brief address; ss -ltn; chronyc -n tracking"),
    ("hardware", "lscpu; slurmd -C; ls -l /dev/nvidia*; ibstat; nvidia-smi -q"),
    (
        "journal",
        "journalctl --output=short-iso --lines=3000 -u 'slurm*' -u munge -u mariadb -u 'nvidia*'",
    ),
    ("kernel", "journalctl --output=short-iso --lines=1000 --dmesg"),
];

const OF_SLURM: &[(&str, &str)] = &[
    ("ping", "scontrol ping"),
    ("config", "scontrol show config"),
    ("partitions", "scontrol --all show partition; scontrol show reservation"),
    ("nodes", "scontrol --all show node; sinfo --all --list-reasons"),
    ("queue", "squeue --all --format='%i %P %T %M %D %R'"),
    ("scheduler", "sdiag"),
    ("accounting", "sacctmgr --parsable2 show cluster; sacctmgr --parsable2 show qos"),
];

/// The secrets in it are not masked yet, but [`secret::redact`] knows those of its hosts.
#[derive(Default)]
pub struct Collection {
    /// Each text, by its relative path.
    pub files: Vec<(String, String)>,
    /// What is missing, and why.
    pub gaps: Vec<String>,
}

impl Site {
    /// `seen` is `None` if even looking at the cluster failed.
    pub(super) async fn collect(
        &self,
        seen: Option<&Observation>,
        sessions: &Sessions,
        absent: &Absent,
    ) -> Collection {
        self.progress("Collecting files and logs".into());
        let mut all = Collection::default();
        let unreached = absent.iter().filter(|(host, _)| !sessions.contains_key(host));
        let causes = unreached.map(|(host, error)| (host.clone(), error.message.clone()));
        all.gaps.extend(by_text(causes).iter().map(ToString::to_string));
        let mut members = self.by_interest(seen);
        members.retain(|member| sessions.contains_key(&member.host));
        let left_out = members.split_off(members.len().min(MAX_HOSTS));
        all.gaps.extend((!left_out.is_empty()).then(|| {
            let hosts = hostlist::fold(left_out.iter().map(|it| &it.host));
            format!("{hosts}: a bundle has {MAX_HOSTS} hosts at most; choose them with --limit")
        }));

        let active = seen.and_then(|it| it.active_controller(&self.cluster)).map(|(it, _)| it);
        let asker = active.or(members.iter().copied().find(|it| it.runs_slurm()));
        let of_hosts = members.iter().map(async |Member { host, .. }| {
            let asks_slurm = asker.is_some_and(|it| it.host == *host);
            of_host(&sessions[host], asks_slurm).await.unwrap_or_else(|error| Collection {
                files: Vec::new(),
                gaps: vec![format!("{host}: {error:#}")],
            })
        });
        join_all(of_hosts).await.into_iter().for_each(|it| all.append(it));
        all
    }

    /// The control plane whatever the limit, then the nodes that are in trouble.
    fn by_interest(&self, seen: Option<&Observation>) -> Vec<&Member> {
        let rows = seen.iter().flat_map(|it| &it.queue).flat_map(|queue| queue.nodes.values());
        let troubled: HashSet<_> =
            rows.filter(|row| !row.state.is_in_service()).map(|row| &*row.name).collect();
        let members = self.cluster.members.iter();
        let members = members.filter(|it| it.is_control_plane() || self.limit.admits(it));
        let rank = |it: &&Member| {
            (!it.is_control_plane(), !troubled.contains(&*it.name), !it.is(Duty::Login))
        };
        members.sorted_by_key(rank).collect()
    }
}

impl Collection {
    fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.gaps.extend(other.gaps);
    }
}

/// Nothing is taken from a host whose secrets could not be learnt.
async fn of_host(session: &Session, asks_slurm: bool) -> Result<Collection> {
    let survey = session.query(&bounded(Command::shell(include_str!("survey.sh")))).await?;
    let mut paths = Vec::new();
    for line in survey.check()?.text().lines() {
        match line.split_once(' ') {
            Some(("key", base64)) => conceal_key(base64),
            Some(("password", text)) => conceal_password(text),
            Some(("file", path)) => paths.push(path.to_owned()),
            _ => {}
        }
    }
    let report = |&(name, script): &(&str, &str)| (format!("{name}.txt"), last_of(script, ""));
    let files = paths.iter().unique().map(|path| {
        let parts = path.split('/').filter(|part| !matches!(*part, "" | "." | ".."));
        (parts.format("/").to_string(), last_of(r#"tail -c "$1" "$2""#, path))
    });
    let of_host = OF_HOST.iter().map(report).chain(files).collect();
    let mut all = gather(session, &format!("hosts/{}", session.host()), of_host).await;
    if asks_slurm {
        all.append(gather(session, "slurm", OF_SLURM.iter().map(report).collect()).await);
    }
    Ok(all)
}

/// In each form that a program or a person is likely to have written it in.
fn conceal_key(base64: &str) {
    let bytes = STANDARD.decode(base64).unwrap_or_default();
    let wrapped = base64.as_bytes().chunks(76).map(String::from_utf8_lossy).join("\n");
    let as_text = String::from_utf8_lossy(&bytes);
    for form in [base64, &wrapped, &hex::encode(&bytes), &hex::encode_upper(&bytes), &as_text] {
        secret::conceal(form);
    }
}

/// As its file has it, and as that is read: without a comment, quotes and escapes.
fn conceal_password(written: &str) {
    let words = shlex::split(written).unwrap_or_default();
    let unquoted = written.trim().trim_matches(['"', '\'']);
    let forms = [written, unquoted, &unquoted.replace(r"\#", "#").replace(r"\\", r"\")];
    forms.into_iter().chain(words.first().map(String::as_str)).for_each(secret::conceal);
}

fn bounded(command: Command) -> Command {
    command.timeout(TIMEOUT).patience(TIMEOUT * 2)
}

/// The end of what a script prints. It gets the limit and `argument`.
fn last_of(script: &str, argument: &str) -> Command {
    let script = format!("{{ {script}\n}} 2>&1 | tail -c \"$1\"");
    bounded(Command::script(script, [&MAX_FILE_BYTES.to_string(), argument]))
}

async fn gather(session: &Session, folder: &str, commands: Vec<(String, Command)>) -> Collection {
    let count = commands.len();
    let answers = stream::iter(commands)
        .map(async |(name, command)| (format!("{folder}/{name}"), session.query(&command).await));
    let (mut answers, mut all) = (answers.buffered(AT_ONCE).enumerate(), Collection::default());
    let mut room = MAX_FOLDER_BYTES;
    while let Some((index, (path, answer))) = answers.next().await {
        match answer {
            Ok(output) if output.stdout.len() > room => {
                let (more, limit) = (count - index - 1, MAX_FOLDER_BYTES >> 20);
                all.gaps.push(format!("{path} and {more} more: over the limit of {limit} MiB"));
                break;
            }
            Ok(output) => {
                room -= output.stdout.len();
                all.files.push((path, whole_lines(&output.stdout)));
            }
            Err(error) => all.gaps.push(format!("{path}: {error:#}")),
        }
    }
    all
}

/// A line that was cut may start in the middle of a secret, which nothing would then recognise.
fn whole_lines(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if bytes.len() < MAX_FILE_BYTES {
        return text.into();
    }
    format!("[the start is left out]\n{}", text.split_once('\n').map_or("", |(_, rest)| rest))
}
