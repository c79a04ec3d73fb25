//! The row for a new release of Slurm, under jobs that keep starting steps.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::Settings;
use crate::lab::{Lab, VARIABLES};
use crate::verdict::Targets::AtMost;
use crate::verdict::{Sheet, show};

const STREAM: &str = include_str!("../../tests/it/cluster/stream.sh");
const STEP_HOSTS: [&str; 2] = ["a100-0001", "h100-0001"];
const LOGIN: &str = "login01";

/// The login host's own commands wait at its switch, which is no silence of a controller. So the
/// question is asked by a copy of the old scontrol, with its own plugins.
const START: &str = r#"cd /tmp/stream
    cp -a /usr/bin/scontrol /usr/lib/*/slurm-wlm .
    printf 'Include /etc/slurm/slurm.conf\nPluginDir=/tmp/stream/slurm-wlm\n' >slurm.conf
    systemd-run -q -E SLURM_CONF=$PWD/slurm.conf -E LD_LIBRARY_PATH=$PWD/slurm-wlm -E PERIOD=200 \
        $PWD/stream answers $PWD/scontrol show partition
    submit="sbatch --quiet -D / -o /dev/null --mem=100"
    systemd-run -q $PWD/stream submissions $submit -p training -J short --wrap true
    $submit -p processing -w 'a100-[0001-0002]' --wrap "$PWD/stream steps srun --mpi=pmi2 true"
    $submit -p training -w h100-0001 --wrap "$PWD/stream steps srun true""#;

pub fn measure(settings: &Settings, sheet: &mut Sheet) -> Result<()> {
    let testbed = Lab::blank(settings, &["--newer-slurm"])?.testbed;
    let on = |host: &str, script: &str| {
        Ok(testbed.slurmforge(&["testbed", "exec", host, "--", "sh", "-ec", script])?.stdout)
    };
    let variables = testbed.read(VARIABLES)?;
    let ask_for = |release: &str| {
        testbed.write(VARIABLES, &format!("{variables}\nslurm_version: '{release}'\n"))
    };
    ask_for("24.11")?;
    testbed.slurmforge(&["apply", "--testbed"])?;
    let hosts = STEP_HOSTS.into_iter().chain([LOGIN]).collect_vec();
    for host in &hosts {
        let path = "/tmp/stream/stream";
        on(host, &format!("mkdir /tmp/stream\ncat >{path} <<'END'\n{STREAM}END\nchmod +x {path}"))?;
    }
    testbed.slurm(START)?;
    testbed.await_slurm("test $(squeue -h -t R -n wrap | wc -l) = 2")?;

    let offers = "apt-cache madison slurmd | awk '{ print substr($3, 1, 5) }' | sort | tail -n 1";
    ask_for(&testbed.slurm(offers)?)?;
    let ran = testbed.slurmforge(&["upgrade", "--testbed", "--without-plugin", "mpi_pmix"])?;
    hosts.iter().try_for_each(|host| on(host, "touch /tmp/stream/end").map(drop))?;
    testbed.await_slurm("test -z \"$(squeue -h)\"")?;

    let log = |host: &str, name: &str| -> Result<String> {
        on(host, &format!("cat /tmp/stream/{name}.log"))
    };
    let steps: String = STEP_HOSTS.iter().map(|host| log(host, "steps")).try_collect()?;
    let answers = log(LOGIN, "answers")?;
    ensure!(!answers.contains("FAILED"), "a controller did not answer:\n{answers}");
    let waits = answers.lines().filter_map(|it| it.strip_prefix("passed ")?.parse::<u32>().ok());
    let longest = f64::from(waits.max().context("no controller was asked")?) / 1000.0;
    show("upgrade", ran.seconds, "s", "one run");
    sheet.judge("the longest wait for a controller", longest, "s", AtMost(2.0, 1.0));
    for (name, log) in [("steps", steps), ("submissions", log(LOGIN, "submissions")?)] {
        let [passed, failed] = ["passed", "FAILED"].map(|word| log.matches(word).count());
        let name = format!("failed {name}, of {}", passed + failed);
        sheet.judge(&name, failed as f64, "", AtMost(0.0, 0.0));
    }
    Ok(())
}
