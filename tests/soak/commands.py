"""slurmforge's commands, and one run of one."""

import re
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass

from .history import History
from .inventory import SPARE_NODE
from .testbed import Testbed

PLAYBOOK = "- hosts: gpu_nodes\n  gather_facts: false\n  tasks: [command: touch /var/tmp/rolled]\n"
HUNG_SECONDS = 600


@dataclass(frozen=True)
class Command:
    arguments: str
    is_read_only: bool = False
    # Whether it makes the cluster what the inventory says.
    applies: bool = False
    waits_for_jobs: bool = False

    def __str__(self) -> str:
        return self.arguments


APPLY = Command("apply", applies=True)
LIMIT = Command(f"apply --limit {SPARE_NODE}")
PRUNE = Command("apply --prune", applies=True, waits_for_jobs=True)
PLAN = Command("plan", is_read_only=True)
STATUS = Command("status", is_read_only=True)
ROLLBACK = Command("rollback")
ROTATE_KEY = Command("rotate-key")
UPGRADE = Command(
    "upgrade --run roll.yml --max-unavailable 100%", applies=True, waits_for_jobs=True
)
PATCH = Command("upgrade --os --max-unavailable 100%", applies=True, waits_for_jobs=True)
# Debian builds 26.05 without PMIx. A soak has one such change at most, so it is not drawn.
NEW_RELEASE = Command("upgrade --without-plugin mpi_pmix", applies=True, waits_for_jobs=True)
UPGRADES = (UPGRADE, PATCH, NEW_RELEASE)
COMMANDS = {
    "apply": APPLY,
    "limit": LIMIT,
    "prune": PRUNE,
    "plan": PLAN,
    "status": STATUS,
    "rollback": ROLLBACK,
    "rotate-key": ROTATE_KEY,
    "upgrade": UPGRADE,
    "patch": PATCH,
}


@dataclass(frozen=True)
class Interruption:
    signal: signal.Signals
    after_steps: int
    delay_seconds: float


@dataclass(frozen=True)
class Outcome:
    command: Command
    code: int
    output: str
    steps_shown: int
    is_hung: bool

    @property
    def was_interrupted(self) -> bool:
        return self.code in (-signal.SIGKILL, -signal.SIGINT, 128 + signal.SIGINT)

    @property
    def is_refusal(self) -> bool:
        return self.code == 1

    @property
    def is_unfinished_prune(self) -> bool:
        """It stops at a job that cannot end, and the next apply opens what it has closed."""
        return self.command is PRUNE and self.code != 0 and self.steps_shown > 0


def run(
    command: Command,
    testbed: Testbed,
    history: History,
    end_jobs: Callable[[], None],
    interruption: Interruption | None = None,
) -> Outcome:
    """Runs a command to its end. `end_jobs` is called once it says that it waits for jobs."""
    (testbed.folder / "roll.yml").write_text(PLAYBOOK)
    history.note("slurmforge", f"$ {command}")
    lines, steps, is_waiting = [], 0, False
    with testbed.start_slurmforge(command.arguments.split()) as process:
        assert process.stdout
        timers = [watchdog := _after(HUNG_SECONDS, process.kill)]
        try:
            for line in process.stdout:
                lines.append(line)
                history.note("slurmforge", f"| {line.rstrip()}")
                if line.startswith(("+ ", "~ ", "- ", "! ")):
                    steps += 1
                    if interruption and steps == interruption.after_steps:
                        delay, ending = interruption.delay_seconds, interruption.signal
                        timers.append(_after(delay, process.send_signal, ending))
                if command.waits_for_jobs and not is_waiting and _tells_of_waiting(line):
                    is_waiting = True
                    end_jobs()
            code, is_hung = process.wait(), watchdog.finished.is_set()
        finally:
            for timer in timers:
                timer.cancel()
            process.kill()
    history.note("slurmforge", f"exits with {code}")
    return Outcome(command, code, "".join(lines), steps, is_hung)


def _tells_of_waiting(line: str) -> bool:
    return bool(re.search(r"(waiting|waits) for .*\bjobs?\b", line, re.IGNORECASE))


def _after(seconds: float, action: Callable[..., None], *arguments: object) -> threading.Timer:
    timer = threading.Timer(seconds, action, arguments)
    timer.start()
    return timer
