"""An admin who drains, closes and reserves by hand, and remembers it."""

import shlex
from random import Random

from .history import History
from .inventory import NODES, SPARE_NODE, SPARE_PARTITION, STEADY_NODE
from .slurm import Slurm

REASONS = ("bad fan", "ticket 41: DIMM B2, see Reason=ECC", "State=IDLE | not really", "upgrade")
RESERVED_NODE = "n2"
RESERVATIONS = {
    "current": f"StartTime=now Nodes={RESERVED_NODE} Flags=IGNORE_JOBS",
    "node-next-week": f"StartTime=now+7days Nodes={SPARE_NODE}",
    "partition-next-month": f"StartTime=now+30days Nodes=n1 PartitionName={SPARE_PARTITION}",
}


class Admin:
    def __init__(self, slurm: Slurm, history: History) -> None:
        self.slurm = slurm
        self.history = history
        self.drain_reasons: dict[str, str] = {}
        self.closed_partitions: dict[str, str] = {}
        self.reservations: dict[str, str] = {}

    def act(self, random: Random) -> None:
        """Does one thing, or undoes the last of its kind, so that most of the cluster works."""
        match random.choice(["node", "partition", "reservation"]):
            case "node" if self.drain_reasons:
                self.resume_nodes()
            case "node":
                nodes = [node for node in NODES if node != STEADY_NODE]
                self.drain(random.choice(nodes), random.choice(REASONS))
            case "partition" if self.closed_partitions:
                self.open_partitions()
            case "partition":
                state = random.choice(["DOWN", "DRAIN", "INACTIVE"])
                self.close(random.choice(["side", SPARE_PARTITION]), state)
            case "reservation" if self.reservations:
                self.delete_unused_reservations()
            case "reservation":
                self.reserve(random.choice(["current", *RESERVATIONS]))

    def drain(self, node: str, reason: str) -> None:
        self._scontrol(f"update NodeName={node} State=DRAIN Reason={shlex.quote(reason)}")
        self.drain_reasons[node] = reason

    def resume_nodes(self) -> None:
        for node in self.drain_reasons:
            self._scontrol(f"update NodeName={node} State=UNDRAIN")
        self.drain_reasons.clear()

    def close(self, partition: str, state: str) -> None:
        self._scontrol(f"update PartitionName={partition} State={state}")
        self.closed_partitions[partition] = state

    def open_partitions(self) -> None:
        for partition in self.closed_partitions:
            self._scontrol(f"update PartitionName={partition} State=UP")
        self.closed_partitions.clear()

    def reserve(self, name: str) -> None:
        terms = f"Users=user1,user2 Duration=2-0 {RESERVATIONS[name]}"
        self._scontrol(f"create reservation ReservationName={name} {terms}")
        self.reservations[name] = self.slurm.reservations()[name]

    def delete_unused_reservations(self) -> None:
        used = self.slurm.run("squeue -a -h -o %v").split()
        for name in sorted(self.reservations.keys() - used):
            self._scontrol(f"delete ReservationName={name}")
            del self.reservations[name]

    def forget_what_has_left(self) -> None:
        """A node or partition that was removed on purpose takes its state with it."""
        if SPARE_NODE not in self.slurm.nodes():
            self.drain_reasons.pop(SPARE_NODE, None)
        if SPARE_PARTITION not in self.slurm.partition_states():
            self.closed_partitions.pop(SPARE_PARTITION, None)

    def keeps_users_off(self, node: str) -> bool:
        is_reserved = node == RESERVED_NODE and "current" in self.reservations
        return is_reserved or node in self.drain_reasons

    def _scontrol(self, arguments: str) -> None:
        self.history.note("admin", f"scontrol {arguments}")
        self.slurm.run(f"scontrol {arguments}")
