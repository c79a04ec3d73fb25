"""The users, and every job that Slurm has accepted from them."""

import shlex
import time
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random

from .history import History
from .inventory import NODES, SPARE_ACCOUNT, SPARE_NODE, SPARE_PARTITION, SPARE_QOS, STEADY_NODE
from .slurm import CONSOLE, Slurm
from .testbed import Failed

FOLDER = "/run/soak"
SMALL = "--mem=100 --time=60"
# Short enough to be backfilled while an earlier job waits for the GPUs of the same nodes.
BRIEF = "--mem=100 --time=2"
LAST = "--nice=1000000"
FOREVER = 10**9


@dataclass(frozen=True)
class JobKind:
    # Options of sbatch that say what the cluster must offer.
    needs: str = ""
    # The other options. PREVIOUS stands for the id of the last job.
    shape: str = ""
    # What follows the job's id in each id under which Slurm lists it.
    suffixes: tuple[str, ...] = ("",)
    # How many times its script starts.
    starts: int = 1
    is_held: bool = False
    has_steps: bool = False


JOB_KINDS = {
    "plain": JobKind(),
    "steady": JobKind(f"-w {STEADY_NODE}"),
    "two-nodes": JobKind("-N 2 -p side"),
    "gpu": JobKind("--gres=gpu:1"),
    "steps": JobKind(has_steps=True),
    "array": JobKind(shape="--array=0-2%2", suffixes=("_0", "_1", "_2"), starts=3),
    # With one node open, Slurm plans its parts one after the other for ever, ahead of any lower job.
    "heterogeneous": JobKind(shape=f"{LAST} -n 1 : {SMALL} {LAST} -n 1", suffixes=("+0", "+1")),
    "dependent": JobKind(shape="--dependency=afterany:PREVIOUS"),
    "reserved": JobKind("--reservation=current"),
    "partitions": JobKind(f"-p main,{SPARE_PARTITION}"),
    "spare-partition": JobKind(f"-p {SPARE_PARTITION}"),
    "spare-node": JobKind(f"-w {SPARE_NODE}"),
    "spare-account": JobKind(f"-A {SPARE_ACCOUNT}"),
    "qualities": JobKind(f"-q short,{SPARE_QOS}"),
    "held": JobKind(is_held=True),
    "held-partitions": JobKind(f"-p main,{SPARE_PARTITION}", is_held=True),
    "held-qualities": JobKind(f"-q short,{SPARE_QOS}", is_held=True),
    "held-spare-node": JobKind(f"-w {SPARE_NODE}", is_held=True),
    "held-choosy": JobKind("-p side -q short -N 2 -C wide --gres=gpu:a100:1", is_held=True),
}


@dataclass
class Job:
    id: str
    name: str
    user: str
    kind: JobKind
    # The change after which its user releases it, while it is held.
    held_until: int | None = None
    is_withdrawn: bool = False

    @property
    def ids(self) -> list[str]:
        return [self.id + suffix for suffix in self.kind.suffixes]

    def __str__(self) -> str:
        return f"job {self.id} ({self.name})"


class Workload:
    """Jobs last a number of changes, not of seconds, so a slow machine plays the same story."""

    def __init__(self, slurm: Slurm, history: History) -> None:
        self.slurm = slurm
        self.history = history
        self.jobs: list[Job] = []
        self._change = 0
        self._serials = count(1)

    def install(self) -> None:
        script = shlex.quote(Path(__file__).with_name("job.sh").read_text())
        self.slurm.testbed.sh_on_each(
            [CONSOLE, *NODES],
            f"mkdir {FOLDER}; cd {FOLDER}; printf %s {script} >job.sh; chmod 755 job.sh\n"
            "echo 0 >clock; touch journal; mkfifo silence; chmod 666 journal silence",
        )

    def advance_to(self, change: int) -> None:
        """Ends and releases the jobs whose time has come."""
        self._change = change
        self._set_clock(change)
        for job in self.jobs:
            if job.held_until is not None and job.held_until < change:
                # In a closed partition, Slurm releases the job and still reports an error.
                is_free = f"squeue -h -j {job.id} -o %r | grep -qv JobHeld"
                self.slurm.run(f"scontrol release {job.id} || {is_free}", job.user)
                self.history.note(job.user, f"releases {job}")
                job.held_until = None

    def end_running_jobs(self) -> None:
        """Until the next change, each job ends as soon as it runs."""
        self.history.note("users", "let their jobs end")
        self._set_clock(FOREVER)

    def submit(self, kind_name: str, random: Random) -> None:
        kind, user = JOB_KINDS[kind_name], random.choice(["user1", "user2"])
        held_until = self._change + random.randrange(2) if kind.is_held else None
        last_change = self._change + random.randrange(3)
        name = f"{kind_name}-{next(self._serials)}"
        previous = next((job.id for job in self.jobs[::-1] if job.user != "judge"), "1")
        options = f"{kind.needs} {kind.shape.replace('PREVIOUS', previous)}"
        try:
            answer = self.slurm.run(
                f"sbatch --parsable -J {name} -o /dev/null {SMALL} {'--hold' * kind.is_held} "
                f"{options} {FOLDER}/job.sh {last_change} {'steps' * kind.has_steps}",
                user,
            )
        except Failed as failure:
            # Only a job that Slurm has acknowledged is owed anything.
            self.history.note(user, f"cannot submit {name}: {failure}")
            return
        self.jobs.append(job := Job(answer, name, user, kind, held_until))
        self.history.note(user, f"submits {job}, to run through change {last_change}: {options}")

    def run_probe(self, nodes: list[str]) -> None:
        name = f"probe-{next(self._serials)}"
        printed = self.slurm.run(
            f"timeout 20 srun -J {name} -p probe {BRIEF} -N {len(nodes)} -w {','.join(nodes)} "
            "printenv SLURM_JOB_ID",
            "judge",
        )
        self.jobs.append(job := Job(printed.split()[0], name, "judge", JobKind(starts=0)))
        self.history.note("judge", f"ran {job} on {' '.join(nodes)}")

    def could_start(self, job: Job) -> bool:
        """Whether Slurm sees a time at which a job with the same needs would start."""
        # Slurm leaves out of a new job's list the partitions that take no jobs.
        partitions = f'-p "$(squeue -a -h -j {job.id} -o %P)"'
        test = f"sbatch --test-only {SMALL} {job.kind.needs} {partitions} --wrap true"
        # It does not look past the end of a reservation that has begun.
        later = f"{test} --begin=now+3days"
        return " to start at " in self.slurm.run(f"({test} || {later}) 2>&1 || true", job.user)

    def withdraw(self, job: Job) -> None:
        self.slurm.run(f"scancel {job.id}", job.user)
        self.history.note(job.user, f"cancels {job}")
        job.held_until, job.is_withdrawn = None, True

    def let_jobs_start(self) -> None:
        """Waits a moment for the scheduler to look at each new job."""
        unseen = "squeue -a -h -t PENDING -o %r | grep -qx None"
        self.slurm.run(f"for _ in $(seq 20); do {unseen} || break; sleep 0.1; done")

    def calm_down(self) -> None:
        """Stops new steps until the next change, and waits until no job starts or ends."""
        self.slurm.testbed.sh_on_each(NODES, f"touch {FOLDER}/calm")
        before = None
        for _ in range(30):
            now = self.slurm.queue(), self.journal()
            if now == before and all(job.state != "COMPLETING" for job in now[0].values()):
                return
            before = now
            time.sleep(1.5)
        raise Failed("jobs kept starting or ending")

    def journal(self) -> Counter[str]:
        """How often the jobs themselves wrote each line, such as `start plain-7`."""
        journals = self.slurm.testbed.sh_on_each(NODES, f"cat {FOLDER}/journal")
        return Counter("\n".join(journals.values()).splitlines())

    def _set_clock(self, change: int) -> None:
        script = f"cd {FOLDER}; echo {change} >next; mv next clock; rm -f calm"
        self.slurm.testbed.sh_on_each(NODES, script)
