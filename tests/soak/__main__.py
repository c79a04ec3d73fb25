"""Changes a busy Slurm cluster at random, under faults, and judges what slurmforge did to it."""

import argparse
import shlex
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .commands import COMMANDS
from .edits import EDITS
from .faults import FAULTS
from .history import History
from .inventory import PRIMARY, STANDBY
from .judge import Violation
from .sabotage import prove_judge
from .scenario import BOTH_RELEASES, DEFAULT_RELEASE, Scenario
from .schedule import Kinds, changes
from .testbed import Failed, private_testbed

FAMILIES: dict[str, Collection[str]] = {"edits": EDITS, "commands": COMMANDS, "faults": FAULTS}


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.replace(",", " ").split()
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(unknown)}")
        return names

    return parse


def parse_options() -> tuple[argparse.Namespace, Kinds]:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("seed", type=int, help="the same seed and kinds give the same changes")
    add("--changes", type=int, default=100, metavar="N", help="default: %(default)s")
    add("--slurm", choices=[DEFAULT_RELEASE, "newer", BOTH_RELEASES], default=DEFAULT_RELEASE)
    add("--binary", type=Path, required=True, help="default: a release build of the checkout")
    for family, known in FAMILIES.items():
        hint = f"draw only these, of: {', '.join(known)}"
        add(f"--{family}", type=names_among(known), default=list(known), metavar="A,B", help=hint)
    every_name = [name for known in FAMILIES.values() for name in known]
    add(
        "--without", type=names_among(every_name), default=[], metavar="A,B", help="leave these out"
    )
    add("--list", action="store_true", help="print the changes, and run nothing")
    add("--sabotage", action="store_true", help="test the judge, by harming the cluster by hand")
    options = parser.parse_args()
    drawn = {
        family: [name for name in getattr(options, family) if name not in options.without]
        for family in FAMILIES
    }
    if not drawn["edits"] or not drawn["commands"]:
        parser.error("at least one edit and one command are needed")
    return options, Kinds(**drawn)


def soak(scenario: Scenario, options: argparse.Namespace, kinds: Kinds) -> None:
    began = time.monotonic()
    for change in islice(changes(options.seed, kinds), options.changes):
        if options.slurm == BOTH_RELEASES and change.number == (options.changes + 1) // 2:
            scenario.change_release(change)
        else:
            scenario.play(change)
    scenario.finish()
    pace = (time.monotonic() - began) / max(options.changes, 1)
    lines = [line.split()[0] for line in scenario.workload.journal().elements() if line]
    print(
        f"Seed {options.seed} passed: {options.changes} changes of {pace:.1f} seconds each, "
        f"{len(scenario.workload.jobs)} jobs, {lines.count('step')} steps. "
        f"Slurm stalled or turned down {lines.count('failed-step')} more steps."
    )


def report(scenario: Scenario, seed: int, failure: Exception) -> None:
    print(f"\nHistory:\n{scenario.history}")
    for host in (PRIMARY, STANDBY):
        with suppress(Failed, KeyError):
            log = scenario.testbed.sh(host, "tail -n 30 /var/log/slurm/slurmctld.log")
            print(f"\nThe end of slurmctld's log on {host}:\n{log}")
    with suppress(Failed, KeyError):
        print(f"\nThe queue:\n{scenario.slurm.run('squeue --all --long')}")
    print(f"\nSeed {seed} failed: {failure}")
    print(f"To repeat it: scripts/soak {shlex.join(sys.argv[1:])}")


def main() -> int:
    options, kinds = parse_options()
    if options.list:
        print(*islice(changes(options.seed, kinds), options.changes), sep="\n")
        return 0
    with private_testbed(options.binary.resolve()) as testbed:
        scenario = Scenario(testbed, History())
        try:
            scenario.build(options.slurm)
            if options.sabotage:
                prove_judge(scenario)
            else:
                soak(scenario, options, kinds)
        except (Violation, Failed) as failure:
            report(scenario, options.seed, failure)
            return 1
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
