"""What Slurm's own commands say about the cluster."""

import re
from collections import defaultdict
from dataclasses import dataclass

from .inventory import STANDBY
from .testbed import Testbed

# Users and the admin work here. No fault touches this host's munged or its commands.
CONSOLE = STANDBY


@dataclass(frozen=True)
class QueuedJob:
    name: str
    state: str
    restarts: int


@dataclass(frozen=True)
class Record:
    """A row of accounting, for a job or a step."""

    name: str
    state: str
    has_times: bool


@dataclass(frozen=True)
class Node:
    flags: frozenset[str]
    reason: str

    @property
    def is_in_service(self) -> bool:
        return self.flags <= {"idle", "mixed", "allocated", "completing", "planned", "reserved"}


class Slurm:
    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed

    def run(self, script: str, user: str = "root") -> str:
        return self.testbed.sh(CONSOLE, script, user)

    def queue(self) -> dict[str, QueuedJob]:
        """The unfinished jobs by id, with one for each array task and heterogeneous component."""
        rows = self._table("squeue -a -h -r -O 'JobArrayID:0|,Name:0|,State:0|,RestartCnt:0'")
        return {job: QueuedJob(name, state, int(count)) for job, name, state, count in rows}

    def records(self) -> dict[str, list[Record]]:
        """All of accounting by id. A job has a row for each time that it was queued."""
        records = defaultdict(list)
        # Asked by time, as a site's reports do. That misses a job whose times were lost.
        query = "sacct -a -D -n -P -S 2020-01-01 -o JobID,JobName,State,Eligible,Start,End"
        for job, name, state, *times in self._table(query):
            has_times = all(time[:1].isdigit() for time in times)
            records[job].append(Record(name, state.split()[0], has_times))
        return dict(records)

    def nodes(self) -> dict[str, Node]:
        rows = self._table("sinfo -h -N -p probe -O 'NodeList:0|,StateComplete:0|,Reason:0'")
        return {
            name: Node(frozenset(state.lower().split("+")), "|".join(reason))
            for name, state, *reason in rows
        }

    def partition_states(self) -> dict[str, str]:
        listing = self.run("scontrol -a -o show partition")
        return dict(re.findall(r"^PartitionName=(\S+) .* State=(\S+)", listing, re.MULTILINE))

    def reservations(self) -> dict[str, str]:
        """The terms of each reservation, by name."""
        terms = r"\b(?:StartTime|EndTime|Nodes|PartitionName|Users)=\S+"
        lines = self.run("scontrol -o show reservation").splitlines()
        return {
            line.split()[0].removeprefix("ReservationName="): " ".join(re.findall(terms, line))
            for line in lines
            if line.startswith("ReservationName=")
        }

    def settings(self) -> list[str]:
        """What the daemons hold of their configuration, less what jobs and time change."""
        return self.run(
            "scontrol show config | grep -v -e '^Configuration data' -e ^NEXT_JOB_ID\n"
            "scontrol -a -o show partition\n"
            "sinfo -h -N -p probe -o '%N %c %m %G %f %w'\n"
            "sacctmgr -nP show qos\n"
            "sacctmgr -nP show associations"
        ).splitlines()

    def _table(self, command: str) -> list[list[str]]:
        return [line.split("|") for line in self.run(command).splitlines()]
