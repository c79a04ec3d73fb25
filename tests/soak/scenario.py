"""The story: build a cluster, then change it again and again, and have each change judged."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace

from . import commands
from .admin import Admin
from .commands import (
    APPLY,
    LIMIT,
    NEW_RELEASE,
    PLAN,
    PRUNE,
    ROLLBACK,
    ROTATE_KEY,
    UPGRADES,
    Command,
    Interruption,
    Outcome,
)
from .edits import EDITS
from .faults import NO_FAULT, Aftermath, Fault
from .history import History
from .inventory import NODES, PRIMARY, SPARE_NODE, Inventory
from .judge import PROGRESS, SECRETS, Judge, Violation
from .schedule import Change
from .slurm import Slurm
from .testbed import Testbed
from .workload import FOREVER, Workload

DEFAULT_RELEASE = "24.11"
# The default release at first, and the newer one from halfway.
BOTH_RELEASES = "both"


class Scenario:
    """Between two changes, the cluster works and is what `inventory` says."""

    def __init__(self, testbed: Testbed, history: History) -> None:
        self.testbed = testbed
        self.history = history
        self.inventory = Inventory()
        self.slurm = Slurm(testbed)
        self.workload = Workload(self.slurm, history)
        self.admin = Admin(self.slurm, history)
        self.judge = Judge(self.slurm, self.workload, self.admin)

    def build(self, release: str) -> None:
        if release in (DEFAULT_RELEASE, BOTH_RELEASES):
            self.inventory.variables["slurm_version"] = DEFAULT_RELEASE
        self.inventory.write(self.testbed.inventory)
        self.testbed.up(*([] if release == DEFAULT_RELEASE else ["--newer-slurm"]))
        self.workload.install()
        _require_success(self.run(APPLY), "on blank hosts")
        self.judge.check_cluster_works(NODES)
        self.history.announce(f"built a cluster of {self.slurm.run('sinfo --version')}")

    def play(self, change: Change) -> None:
        self.history.announce(str(change))
        self.workload.advance_to(change.number)
        self.admin.act(change.random("admin"))
        users = change.random("users")
        for kind in change.job_kinds:
            self.workload.submit(kind, users)
        self.workload.let_jobs_start()
        if change.fault.needs_calm:
            self.workload.calm_down()

        edited = deepcopy(self.inventory)
        effect = change.edit.make(edited, change.random("edit"))
        outcome = self._attempt(change, change.command, edited, change.fault)

        is_applied = change.edit.is_harmless and change.command.applies
        if is_applied and not change.fault.hinders:
            _require_success(outcome, "for a harmless edit")
        if is_applied and outcome.code == 0:
            self.judge.insist_on(PROGRESS, effect or "true")
            self.inventory = edited
        self._restore(change, outcome, is_edit_kept=self.inventory == edited)

    def change_release(self, change: Change) -> None:
        """With the change's jobs and fault. If that stops the upgrade, the admin runs it again."""
        offers = "apt-cache madison slurmctld | awk '{ print substr($3, 1, 5) }' | sort | tail -n 1"
        self.inventory.variables["slurm_version"] = newer = self.testbed.sh(PRIMARY, offers)
        for fault_name in dict.fromkeys([change.fault_name, None]):
            self.play(
                replace(change, edit=EDITS["nothing"], command=NEW_RELEASE, fault_name=fault_name)
            )
        self.judge.insist_on(PROGRESS, f'test "$(sinfo -h -o %v | cut -c 1-5)" = {newer}')

    def finish(self) -> None:
        """With nothing left to hold them back, all jobs must run."""
        self.history.announce("letting every job run")
        self.admin.resume_nodes()
        self.admin.open_partitions()
        self.workload.advance_to(FOREVER)
        self.judge.check_queue_empties()
        self.judge.check_nothing_is_lost()

    def run(
        self,
        command: Command,
        interruption: Interruption | None = None,
        before_jobs_end: Callable[[], None] = lambda: None,
    ) -> Outcome:
        def end_jobs() -> None:
            before_jobs_end()
            self.workload.end_running_jobs()

        outcome = commands.run(command, self.testbed, self.history, end_jobs, interruption)
        if outcome.is_hung:
            raise Violation(PROGRESS, f"`{command}` hung")
        return outcome

    def _attempt(
        self, change: Change, command: Command, inventory: Inventory, fault: Fault = NO_FAULT
    ) -> Outcome:
        """Runs a command under a fault, and holds it to every rule that the fault allows."""
        judge, with_daemons = self.judge, not fault.stops_daemon
        inventory.write(self.testbed.inventory)
        secrets = judge.secrets()
        startable = [] if isinstance(fault, Aftermath) else judge.startable_jobs()

        host = fault.begin(self.testbed, change.random("fault"))
        if change.fault_name and fault is change.fault:
            self.history.note("fault", f"{change.fault_name} on {host}")

        def mend_leaving_node() -> None:
            """No command touches a host that has left the inventory, and its jobs must end."""
            if host in NODES and host not in inventory.nodes and fault.stops_daemon:
                fault.lift(self.testbed, host)
                self.testbed.sh(host, "systemctl start slurmd")

        before, said = judge.fingerprint(with_daemons), ""
        with (
            nullcontext() if fault.silences_controller else judge.listening_to_controller(),
            nullcontext() if fault.needs_calm else self._submitting_meanwhile(change),
        ):
            interruption = fault.interruption(change.random("interruption"))
            outcome = self.run(command, interruption, mend_leaving_node)
            if was_interrupted := outcome.was_interrupted:
                said, again = outcome.output, self.run(command)
                outcome = replace(again, steps_shown=outcome.steps_shown + again.steps_shown)
        self.history.announce(f"  `{command}` exits with {outcome.code}")

        if command.is_read_only or (outcome.is_refusal and not was_interrupted):
            written = [] if command.is_read_only else list(inventory.site_files)
            judge.check_unchanged(before, with_daemons, written)
        # A plan promises nothing, and --limit nothing about a fault outside it.
        vouches = outcome.code == 0 and command is not PLAN
        vouches &= not (command is LIMIT and fault.hinders)
        if vouches:
            judge.check_cluster_works(inventory.nodes)
            for job in judge.check_stranded_are_named(startable, said + outcome.output):
                self.workload.withdraw(job)
        fault.lift(self.testbed, host)

        if vouches or (with_daemons and not outcome.is_unfinished_prune):
            if command in (PRUNE, ROLLBACK):
                self.admin.forget_what_has_left()
            judge.check_nothing_is_lost()
        self._check_secrets(secrets, outcome, "slurm_db_password" in inventory.variables)
        return outcome

    def _check_secrets(self, before: list[str], outcome: Outcome, declares_password: bool) -> None:
        (old_key, old_password), (key, password) = before, self.judge.secrets()
        if declares_password and outcome.command in (APPLY, PRUNE, *UPGRADES):
            password = old_password
        if password != old_password or (key != old_key and outcome.command is not ROTATE_KEY):
            raise Violation(SECRETS, f"`{outcome.command}` changed one")
        if key == old_key and outcome.command is ROTATE_KEY and outcome.code == 0:
            raise Violation(PROGRESS, "the munge key is the old one")

    def _restore(self, change: Change, outcome: Outcome, is_edit_kept: bool) -> None:
        """Does what an admin would after the fault or the bad edit, which must be enough."""
        command = outcome.command
        is_untouched = command.is_read_only or outcome.is_refusal
        is_done = outcome.code == 0 and is_edit_kept and command is not ROLLBACK
        if (is_untouched or is_done) and change.fault is NO_FAULT:
            return
        if command is PRUNE and outcome.code == 0 and SPARE_NODE not in self.slurm.nodes():
            self.testbed.sh(SPARE_NODE, "systemctl stop slurmd")
            self._attempt(change, LIMIT, self.inventory)
        is_unfinished = command is ROTATE_KEY and outcome.code != 0
        is_unfinished |= command in UPGRADES and not is_done
        for again in [command, APPLY] if is_unfinished and not is_untouched else [APPLY]:
            mending = self._attempt(change, again, self.inventory, Aftermath(change.fault))
            _require_success(mending, "with the last good inventory and no fault")

    @contextmanager
    def _submitting_meanwhile(self, change: Change) -> Iterator[None]:
        random, is_over = change.random("meanwhile"), threading.Event()

        def submit() -> None:
            for _ in range(3):
                self.workload.submit(random.choice(["plain", "held", "steps"]), random)
                if is_over.wait(random.uniform(0.5, 3)):
                    return

        user = threading.Thread(target=submit, daemon=True)
        user.start()
        try:
            yield
        finally:
            is_over.set()
        user.join()


def _require_success(outcome: Outcome, circumstance: str) -> None:
    if outcome.code != 0:
        raise Violation(PROGRESS, f"`{outcome.command}` exited with {outcome.code} {circumstance}")
