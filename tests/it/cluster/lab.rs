//! A testbed for the sandbox's `inventory` folder, with the commands that scenarios share.

use std::ops::Deref;
use std::process::Command;
use std::thread;

use crate::support::{Run, Sandbox};
use crate::testbed::Testbed;

pub struct Lab<'a> {
    pub sandbox: &'a Sandbox,
    testbed: Testbed<'a>,
    /// The host on which jobs are submitted and Slurm is asked.
    console: &'static str,
}

impl<'a> Deref for Lab<'a> {
    type Target = Testbed<'a>;

    fn deref(&self) -> &Testbed<'a> {
        &self.testbed
    }
}

impl<'a> Lab<'a> {
    /// `flags` are those of `testbed up`.
    #[track_caller]
    pub fn up(sandbox: &'a Sandbox, console: &'static str, flags: &[&str]) -> Self {
        Self { sandbox, testbed: Testbed::up(sandbox, "inventory", flags), console }
    }

    /// A slurmforge command on this testbed, for a test that sets more than its arguments.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(args);
        command.arg("--testbed").arg("-i").arg(self.sandbox.path("inventory"));
        command
    }

    pub fn forge(&self, args: &[&str]) -> Run {
        self.sandbox.finish(&mut self.command(args))
    }

    #[track_caller]
    pub fn apply(&self) -> Run {
        self.forge(&["apply"]).success()
    }

    #[track_caller]
    pub fn assert_settled(&self) {
        assert_has(&self.apply(), "Nothing changed, and nothing was restarted.");
    }

    /// Runs a command, which must take the steps that its `--check` shows.
    #[track_caller]
    pub fn as_checked(&self, args: &[&str]) -> Run {
        let steps = |run: &Run| -> Vec<String> {
            let lines = run.stdout.lines().filter(|line| line.starts_with(['!', '~', '+', '-']));
            lines.map(Into::into).collect()
        };
        let shown = steps(&self.forge(&[args, &["--check"]].concat()).success());
        let run = self.forge(args).success();
        assert!(!shown.is_empty());
        assert_eq!(shown, steps(&run));
        run
    }

    /// Replaces text in a file of the inventory.
    #[track_caller]
    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let path = format!("inventory/{file}");
        let text = self.sandbox.read(&path);
        assert!(text.contains(from), "{file} lacks `{from}`");
        self.sandbox.write(&path, text.replacen(from, to, 1));
    }

    /// Runs a script on the console.
    #[track_caller]
    pub fn slurm(&self, script: &str) -> String {
        self.sh(self.console, script)
    }

    /// Submits a script with these options of sbatch, and returns the job's id.
    #[track_caller]
    pub fn submit(&self, options: &str, script: &str) -> String {
        self.slurm(&format!(
            "sbatch --parsable --no-requeue --mem=100 -D / -o /dev/null {options} --wrap '{script}'"
        ))
    }

    /// Starts a job that runs until it is cancelled.
    #[track_caller]
    pub fn start_job(&self, options: &str) -> String {
        let job = self.submit(options, "srun sleep infinity");
        self.wait_for(self.console, &format!("squeue -h -s -j {job} | grep -qF {job}.0"));
        job
    }

    /// Both the controller and the job's nodes must say so.
    #[track_caller]
    pub fn assert_runs(&self, job: &str) {
        let list = format!("squeue -h -j {job} -t RUNNING -o %N");
        let nodes = self.slurm(&format!("scontrol show hostnames \"$({list})\""));
        assert!(!nodes.is_empty(), "{}", self.slurm(&format!("scontrol show job {job}")));
        for node in nodes.lines() {
            self.sh(node, &format!("scontrol listpids {job}.0"));
        }
    }

    /// The release that `--newer-slurm` has brought, such as `26.05`.
    #[track_caller]
    pub fn newer_release(&self) -> String {
        self.slurm("apt-cache madison slurmd | awk '{ print substr($3, 1, 5) }' | sort | tail -n 1")
    }

    /// Such as `idle` or `drained: bad fan`.
    #[track_caller]
    pub fn node_state(&self, node: &str) -> String {
        let state = self.slurm(&format!("sinfo -h -N -n {node} -o '%T: %E' | head -n 1"));
        state.trim_end_matches(": none").into()
    }
}

impl Drop for Lab<'_> {
    /// The containers are about to go, and with them the reason for a failure.
    fn drop(&mut self) {
        let logs =
            "cd /var/log/slurm && test -e slurmctld.log && tail -n 40 slurmctld.log slurmdbd.log";
        for node in thread::panicking().then(|| self.nodes()).into_iter().flatten() {
            #[expect(clippy::print_stdout, reason = "a failed test shows what it has printed")]
            {
                println!(
                    "--- {}\n{}",
                    node.host,
                    self.exec(&node.host, &["sh", "-c", logs]).stdout
                );
            }
        }
    }
}

#[track_caller]
pub fn assert_has(run: &Run, text: &str) {
    assert!(run.to_string().contains(text), "expected `{text}` in:\n{run}");
}

#[track_caller]
pub fn assert_lacks(run: &Run, text: &str) {
    assert!(!run.to_string().contains(text), "did not expect `{text}` in:\n{run}");
}
