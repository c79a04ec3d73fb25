"""Proves that the judge is not blind: harms the cluster behind its back, in one way at a time."""

from collections.abc import Callable
from functools import partial
from random import Random

from .commands import APPLY
from .inventory import DATABASE_HOST, NODES, STANDBY, STEADY_NODE
from .judge import (
    BY_HAND,
    CONTROLLER,
    JOBS,
    LONGEST_SILENCE_SECONDS,
    RECORDS,
    REFUSAL,
    SUCCESS,
    Violation,
)
from .scenario import Scenario
from .slurm import CONSOLE
from .workload import FOLDER

SQL = "mariadb slurm_acct_db -e"
# The rule that must catch it, where, and the script. RUNNING, HELD and ENDED stand for jobs' ids.
HARMS = [
    (JOBS, CONSOLE, "scancel RUNNING"),
    (JOBS, CONSOLE, "scancel HELD"),
    (JOBS, CONSOLE, "scontrol requeue RUNNING"),
    (JOBS, CONSOLE, "scontrol release HELD"),
    (RECORDS, DATABASE_HOST, f"{SQL} 'delete from soak_job_table where id_job = ENDED'"),
    (RECORDS, DATABASE_HOST, f"{SQL} 'delete from soak_step_table where id_step = 0'"),
    (BY_HAND, CONSOLE, "scontrol delete ReservationName=node-next-week"),
    (BY_HAND, CONSOLE, "scontrol update NodeName=n2 State=RESUME"),
    (BY_HAND, CONSOLE, "scontrol update NodeName=n2 State=DRAIN Reason=other"),
    (BY_HAND, CONSOLE, "scontrol update PartitionName=side State=UP"),
    (REFUSAL, "n3", "echo '# by hand' >>/etc/slurm/cgroup.conf"),
    (REFUSAL, "n3", "systemctl restart slurmd"),
    (REFUSAL, CONSOLE, "sacctmgr -i modify qos short set Priority=77"),
    (SUCCESS, STANDBY, "systemctl stop slurmctld"),
    (SUCCESS, "n3", "systemctl stop munge"),
    (CONTROLLER, CONSOLE, f"scontrol shutdown slurmctld; sleep {LONGEST_SILENCE_SECONDS}"),
]


def prove_judge(scenario: Scenario) -> None:
    judge = scenario.judge
    for number, (rule, host, script) in enumerate(HARMS):
        for name, job_id in _set_stage(scenario, 10 * number).items():
            script = script.replace(name, job_id)
        before = judge.fingerprint(with_daemons=True)
        checks: dict[str, Callable[[], None]] = {
            REFUSAL: partial(judge.check_unchanged, before, with_daemons=True),
            SUCCESS: partial(judge.check_cluster_works, NODES),
        }
        check = checks.get(rule, judge.check_nothing_is_lost)
        check()
        patience, judge.patience_seconds = judge.patience_seconds, 1
        try:
            with judge.listening_to_controller():
                scenario.testbed.sh(host, f"{script}; sleep 1.5")
            check()
        except Violation as violation:
            if violation.rule != rule:
                raise
            scenario.history.announce(f"caught `{script}`: {violation}")
        else:
            raise Violation(rule, f"the judge did not notice `{script}` on {host}")
        judge.patience_seconds = patience


def _set_stage(scenario: Scenario, change: int) -> dict[str, str]:
    """Mends the last harm, and returns the ids of fresh jobs."""
    admin, workload, random = scenario.admin, scenario.workload, Random(0)
    scenario.run(APPLY)
    scenario.slurm.run("scancel -u user1; scancel -u user2")
    scenario.judge.check_queue_empties()
    scenario.testbed.sh_on_each(NODES, f": >{FOLDER}/journal")
    workload.jobs.clear()
    admin.drain("n2", "bad fan")
    admin.close("side", "DOWN")
    if not scenario.slurm.reservations():
        admin.reserve("node-next-week")
    workload.advance_to(change)
    for kind in ("steady", "held", "steps"):
        workload.submit(kind, random)
    workload.run_probe([STEADY_NODE])
    running, held, steps, ended = workload.jobs
    scenario.judge.insist(JOBS, lambda: {f"step {steps.id}.0"} - workload.journal().keys())
    return {"RUNNING": running.id, "HELD": held.id, "ENDED": ended.id}
