//! The rows for the built-in cluster, with the variables of `inventory/lab`.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use tokio::runtime::Runtime;

use crate::measure::{Contender, in_turn};
use crate::project::Project;
use crate::testbed::{Container, Testbed, has_limit};
use crate::verdict::Sheet;
use crate::verdict::Targets::{AtLeast, AtMost};
use crate::{Settings, delay, floor};

pub const VARIABLES: &str = "inventory/group_vars/all.yml";

/// The limit of the partition `processing`.
const LIMIT: &str = "MaxTime: 24:00:00";

const FIRST_JOB: &str = "su - user1 -c 'srun --gres=gpu:2 printenv CUDA_VISIBLE_DEVICES'";

const MORE_JOBS: &str = "slurm_config:\n  MaxJobCount: 20000";

/// Each is a job of its own, where an array would be one record.
const FILL_QUEUE: &str =
    "seq 10000 | xargs -P 4 -I {} sbatch --quiet --begin=now+1day -D / --wrap true
                          test \"$(squeue -h -t PENDING | wc -l)\" = 10000";

/// For the rows whose runs take several seconds.
const FEW_RUNS: NonZeroUsize = NonZeroUsize::new(5).unwrap();

pub struct Lab<'a> {
    pub testbed: Testbed<'a>,
}

/// A line of `--json`.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Event {
    host: String,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    verb: String,
    subject: String,
}

impl<'a> Lab<'a> {
    /// `flags` are those of `testbed up`.
    pub fn blank(settings: &'a Settings, flags: &'static [&'static str]) -> Result<Self> {
        let project = Project::new(settings, "lab")?;
        project.copy("inventory/lab", "inventory")?;
        // What --testbed chooses, since the containers share one machine's memory.
        project.write("inventory/group_vars/slurm_dbd.yml", "slurm_db_buffer_pool_mb: 128\n")?;
        Ok(Self { testbed: Testbed::up(project, flags)? })
    }

    /// With `--testbed`, as an apply would otherwise wait for time servers that are out of reach.
    pub fn first_job(&self, sheet: &mut Sheet) -> Result<()> {
        let (testbed, packages) = (&self.testbed, self.planned_packages()?);
        let runs = testbed.settings.long_runs;
        let mut is_used = false;
        let [floor, own] = in_turn([
            Contender::new("its packages alone", runs, || {
                if std::mem::replace(&mut is_used, true) {
                    testbed.renew()?;
                }
                floor::install(&testbed.access()?, |host| packages[host].join(" "))
            }),
            Contender::new("slurmforge", runs, || {
                testbed.renew()?;
                let started = Instant::now();
                testbed.slurmforge(&["apply", "--testbed"])?;
                let gpus = testbed.slurm(FIRST_JOB)?;
                ensure!(gpus == "0,1", "the job got the GPUs `{gpus}`");
                Ok(started.elapsed().as_secs_f64())
            }),
        ])?;
        sheet.judge("slurmforge / packages", own / floor, "×", AtMost(1.5, 1.2));
        Ok(())
    }

    fn planned_packages(&self) -> Result<HashMap<String, Vec<String>>> {
        let plan = self.testbed.slurmforge(&["plan", "--testbed", "--json"])?.stdout;
        let events: Vec<Event> = plan.lines().map(serde_json::from_str).try_collect()?;
        let packages = events.iter().flat_map(|Event { host, changes }| {
            let added = changes.iter().filter(|change| change.verb == "add");
            added.filter_map(|it| Some((host.clone(), it.subject.strip_prefix("package ")?.into())))
        });
        let packages = packages.into_group_map();
        ensure!(packages.len() == self.testbed.host_count(), "a host gets no package:\n{plan}");
        Ok(packages)
    }

    /// Builds the cluster if it is blank, and then does what `--testbed` leaves out.
    pub fn settle(&self) -> Result<()> {
        self.testbed.slurmforge(&["apply", "--testbed"])?;
        self.testbed.slurmforge(&["apply"]).map(drop)
    }

    fn confirm(&self, arguments: &[&str]) -> Result<f64> {
        self.testbed.slurmforge(arguments)?.unchanged(self.testbed.host_count())
    }

    pub fn unchanged(&self, sheet: &mut Sheet) -> Result<()> {
        let (access, runs) = (self.testbed.access()?, self.testbed.settings.runs);
        let [plan, apply, floor] = in_turn([
            Contender::new("plan", runs, || self.confirm(&["plan", "--fail-on-changes"])),
            Contender::new("apply", runs, || self.confirm(&["apply"])),
            Contender::new("floor", runs, || floor::probe(&access)),
        ])?;
        sheet.judge("plan / floor", plan / floor, "×", AtMost(3.0, 2.0));
        sheet.judge("apply / floor", apply / floor, "×", AtMost(3.0, 2.0));
        Ok(())
    }

    pub fn round_trips(&self, sheet: &mut Sheet) -> Result<()> {
        for command in ["plan", "apply"] {
            let ran = self.testbed.slurmforge(&[command, "-vv"])?;
            ran.unchanged(self.testbed.host_count())?;
            let trips = ran.stderr.lines().filter_map(|line| line.split_once(" round trip host="));
            let hosts = trips.filter_map(|(_, fields)| fields.split(' ').next());
            let most = hosts.filter(|host| host.contains("100-")).counts().into_values().max();
            let most = most.context("the log shows no round trip")?;
            sheet.judge(command, most as f64, "", AtMost(8.0, 4.0));
        }
        Ok(())
    }

    pub fn delayed(&self, sheet: &mut Sheet) -> Result<()> {
        let (access, proxies) = (self.testbed.access()?, Runtime::new()?);
        let routes = access.containers.iter().map(|Container { host, address }| {
            let port = proxies.block_on(delay::listen(*address))?;
            anyhow::Ok(format!(
                "Host {host}\n HostName 127.0.0.1\n Port {port}\n HostKeyAlias {address}\n \
                 ProxyCommand none"
            ))
        });
        self.testbed.write("delayed.ssh", &routes.process_results(|it| access.ssh_config(it))?)?;
        let runs = self.testbed.settings.runs.min(FEW_RUNS);
        for command in ["plan", "apply"] {
            let [near, far] = in_turn([
                Contender::new(command, runs, || self.confirm(&[command])),
                Contender::new(&format!("{command}, delayed"), runs, || {
                    self.confirm(&[command, "-e", "ansible_ssh_args=-Fdelayed.ssh"])
                }),
            ])?;
            sheet.judge("the difference", far - near, "s", AtMost(3.0, 1.5));
        }
        Ok(())
    }

    /// It leaves the queue full.
    pub fn rehearsal(&self, sheet: &mut Sheet) -> Result<()> {
        let testbed = &self.testbed;
        let seconds = |arguments: &[&str]| -> Result<Vec<f64>> {
            let log = testbed.slurmforge(arguments)?.stderr;
            let logged = log.lines().filter_map(|line| line.split_once(" rehearsed seconds="));
            Ok(logged.map(|(_, seconds)| seconds.trim().parse()).try_collect()?)
        };
        let variables = testbed.read(VARIABLES)?.replace("slurm_config:", MORE_JOBS);
        testbed.write(VARIABLES, &variables)?;
        testbed.slurmforge(&["apply"])?;
        testbed.slurm(FILL_QUEUE)?;
        let without_change = seconds(&["apply", "-vv"])?.len();
        sheet.judge(
            "rehearsals with nothing to change",
            without_change as f64,
            "",
            AtMost(0.0, 0.0),
        );
        testbed.write(VARIABLES, &variables.replace("20000", "30000"))?;
        let [own] = in_turn([Contender::new(
            "one rehearsal",
            testbed.settings.runs.min(FEW_RUNS),
            || seconds(&["plan", "-vv"])?.pop().context("the plan made no rehearsal"),
        )])?;
        sheet.judge("one rehearsal", own, "s", AtMost(2.0, 1.0));
        Ok(())
    }

    /// `mitogen` is the seconds that it takes for the like on the site.
    pub fn limit(&self, mitogen: Option<f64>, sheet: &mut Sheet) -> Result<()> {
        let testbed = &self.testbed;
        let variables = testbed.read(VARIABLES)?;
        let mut hours = 24;
        let runs = testbed.settings.runs.min(FEW_RUNS);
        let [own] = in_turn([Contender::new("slurmforge", runs, || {
            hours += 1;
            testbed
                .write(VARIABLES, &variables.replace(LIMIT, &format!("MaxTime: {hours}:00:00")))?;
            // Slurm counts in seconds, so changes that follow each other closely take longer.
            std::thread::sleep(std::time::Duration::from_secs(2));
            let ran = testbed.slurmforge(&["apply"])?;
            testbed.slurm(&has_limit("processing", hours)).context("the limit is not live")?;
            Ok(ran.seconds)
        })])?;
        let mitogen = mitogen.context("there is no time of Mitogen's to compare with")?;
        sheet.judge("Mitogen / slurmforge", mitogen / own, "×", AtLeast(6.0, 10.0));
        Ok(())
    }
}
