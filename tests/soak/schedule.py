"""Turns a seed into a sequence of changes. Nothing that the cluster does has a say in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from random import Random

from .commands import COMMANDS, Command
from .edits import EDITS, Edit
from .faults import FAULTS, NO_FAULT, Fault
from .workload import JOB_KINDS

FAULT_SHARE = 0.4
OTHER_COMMAND_SHARE = 0.4


@dataclass(frozen=True)
class Kinds:
    """The names that a run draws from."""

    edits: list[str]
    commands: list[str]
    faults: list[str]


@dataclass(frozen=True)
class Change:
    seed: int
    number: int
    edit: Edit
    command: Command
    fault_name: str | None
    job_kinds: tuple[str, ...]

    @property
    def fault(self) -> Fault:
        return FAULTS[self.fault_name] if self.fault_name else NO_FAULT

    def random(self, purpose: str) -> Random:
        """Each purpose has its own numbers, so one that draws more does not shift the others."""
        return Random(f"{self.seed}/{self.number}/{purpose}")

    def __str__(self) -> str:
        fault = f", with {self.fault_name}" if self.fault_name else ""
        return f"change {self.number}: {self.edit.name} through `{self.command}`{fault}"


def changes(seed: int, kinds: Kinds) -> Iterator[Change]:
    random = Random(seed)
    edits, commands = _deal(kinds.edits, random), _deal(kinds.commands, random)
    faults, jobs = _deal(kinds.faults, random), _deal(list(JOB_KINDS), random)
    allowed = [COMMANDS[name] for name in kinds.commands]
    for number in count(1):
        edit = EDITS[next(edits)]
        is_usual = random.random() >= OTHER_COMMAND_SHARE and edit.command in allowed
        command = edit.command if is_usual else COMMANDS[next(commands)]
        fault = next(faults) if random.random() < FAULT_SHARE and kinds.faults else None
        job_kinds = (next(jobs), next(jobs), random.choice(edit.endangers))
        yield Change(seed, number, edit, command, fault, job_kinds)


def _deal(names: Sequence[str], random: Random) -> Iterator[str]:
    """Deals from a shuffled deck, so that even a short run meets each kind."""
    while True:
        yield from random.sample(names, len(names))
