"""What goes wrong around a command. A fault begins before it, and is lifted after it."""

import signal
import time
from random import Random

from .commands import Interruption
from .inventory import DATABASE_HOST, NODES, PRIMARY, STANDBY, STATE_FOLDER
from .slurm import CONSOLE
from .testbed import Testbed

# slurmctld saves a change within five seconds. A crash before that loses it, whoever is to blame.
STATE_SAVE_SECONDS = 6


class Fault:
    """One that does nothing."""

    # Whether a command may fail because of it.
    hinders = False
    # Slurm by itself may lose a job that starts or ends during this fault, so none does.
    needs_calm = False
    # Slurm may not answer every question until an apply has started a daemon again.
    stops_daemon = False
    silences_controller = False

    def interruption(self, _random: Random) -> Interruption | None:
        return None

    def begin(self, _testbed: Testbed, _random: Random) -> str:
        """Returns the host that it has struck."""
        return CONSOLE

    def lift(self, _testbed: Testbed, _host: str) -> None:
        pass


class KilledCommand(Fault):
    def interruption(self, random: Random) -> Interruption:
        ending = random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT])
        return Interruption(ending, random.choice([1, 1, 2, 2, 3, 4, 6]), random.uniform(0, 0.2))


class Aftermath(Fault):
    """The time after a fault, in which its daemon is still down."""

    def __init__(self, fault: Fault) -> None:
        self.needs_calm = fault.needs_calm
        self.stops_daemon = fault.stops_daemon


class SignalledDaemon(Fault):
    hinders = True
    stops_daemon = True

    def __init__(self, name: str, unit: str, hosts: tuple[str, ...]) -> None:
        self.signal_name = name
        self.unit = unit
        self.hosts = hosts
        self.needs_calm = unit not in ("slurmdbd", "mariadb")
        self.silences_controller = hosts == (PRIMARY,)

    def begin(self, testbed: Testbed, random: Random) -> str:
        host = random.choice(self.hosts)
        if self.silences_controller:
            time.sleep(STATE_SAVE_SECONDS)
        testbed.sh(host, self._send(self.signal_name))
        return host

    def lift(self, testbed: Testbed, host: str) -> None:
        # A controller that woke would work beside the standby that has taken over.
        ending = "KILL" if self.unit == "slurmctld" else "CONT"
        is_frozen = f"grep -qs '^State:.T' /proc/$(systemctl show -P MainPID {self.unit})/status"
        testbed.sh(host, f"if {is_frozen}; then {self._send(ending)}; fi")

    def _send(self, signal_name: str) -> str:
        return f"systemctl kill --kill-whom=main --signal={signal_name} {self.unit}"


class Takeover(Fault):
    hinders = True
    needs_calm = True
    stops_daemon = True

    def begin(self, testbed: Testbed, _random: Random) -> str:
        testbed.sh(CONSOLE, "scontrol takeover; until squeue; do sleep 0.5; done")
        return PRIMARY


class FullDisk(Fault):
    """Fills a small tmpfs at the folder, which is first moved onto one if need be."""

    hinders = True

    def __init__(self, folder: str, hosts: tuple[str, ...], rooms_kib: tuple[int, ...]) -> None:
        self.folder = folder
        self.rooms_kib = rooms_kib
        self.hosts = hosts

    def begin(self, testbed: Testbed, random: Random) -> str:
        host, room_kib = random.choice(self.hosts), random.choice(self.rooms_kib)
        testbed.sh(
            host,
            f"""if ! mountpoint -q {self.folder}; then
                small=$(mktemp -d)
                mount -t tmpfs -o size=16m soak "$small"
                cp -a {self.folder}/. "$small"
                mount --bind "$small" {self.folder}
            fi
            test "$(stat -f -c %T {self.folder})" = tmpfs
            head -c 40M /dev/zero >{self.folder}/.filler || true
            truncate -s -{room_kib}K {self.folder}/.filler""",
        )
        return host

    def lift(self, testbed: Testbed, host: str) -> None:
        testbed.sh(host, f"rm {self.folder}/.filler")


NO_FAULT = Fault()
FAULTS = {
    "kill": KilledCommand(),
    "frozen-slurmd": SignalledDaemon("STOP", "slurmd", NODES),
    "frozen-munged": SignalledDaemon("STOP", "munge", NODES),
    "frozen-slurmdbd": SignalledDaemon("STOP", "slurmdbd", (DATABASE_HOST,)),
    "frozen-mariadb": SignalledDaemon("STOP", "mariadb", (DATABASE_HOST,)),
    "frozen-primary": SignalledDaemon("STOP", "slurmctld", (PRIMARY,)),
    "frozen-standby": SignalledDaemon("STOP", "slurmctld", (STANDBY,)),
    "crashed-slurmd": SignalledDaemon("KILL", "slurmd", NODES),
    "crashed-slurmdbd": SignalledDaemon("KILL", "slurmdbd", (DATABASE_HOST,)),
    "crashed-primary": SignalledDaemon("KILL", "slurmctld", (PRIMARY,)),
    "crashed-standby": SignalledDaemon("KILL", "slurmctld", (STANDBY,)),
    "takeover": Takeover(),
    # Room for a few jobs' scripts and none for the queue is worse than no room at all.
    "full-state": FullDisk(STATE_FOLDER, (PRIMARY,), (0, 28, 32, 36)),
    "full-config": FullDisk("/etc/slurm", (PRIMARY, STANDBY, *NODES), (0, 4)),
    "full-record": FullDisk("/var/lib/slurmforge", (PRIMARY, STANDBY), (0, 4, 16)),
}
