"""Tries slurmforge on virtual machines that have their own kernel, disks and firewalls."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from .machine import GATEWAY, REPOSITORY_PORT, Failed, make_network
from .scenarios import ON_CLUSTER, SCENARIOS
from .site import Site


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/vm", description=__doc__)
    names = ", ".join(SCENARIOS)
    parser.add_argument(
        "scenarios", nargs="*", help=f"of: {names}. Without `build`, the last disks"
    )
    parser.add_argument("--binary", type=Path, required=True, help="default: a debug build")
    parser.add_argument("--hold", action="store_true", help="after a failure, wait for Ctrl-C")
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in SCENARIOS]:
        parser.error(f"unknown: {', '.join(unknown)}")
    return options


def main() -> int:
    # The first process of a namespace ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = parse_options()
    names = options.scenarios or list(SCENARIOS)
    image, folder = options.folder / "image", options.folder / "site"
    if "build" in names:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    make_network()
    # It ends with this process, as the machines do, since they share its namespace.
    server = ["http.server", "-b", GATEWAY, "-d", image / "repository", str(REPOSITORY_PORT)]
    quiet = subprocess.DEVNULL
    subprocess.Popen([sys.executable, "-m", *server], stdout=quiet, stderr=quiet)
    site = Site(options.binary.resolve(), image, folder)
    try:
        for machine in site.machines:
            machine.plug_in()
        if names[0] != "power-cut" and SCENARIOS[names[0]] in ON_CLUSTER:
            site.boot()
        for name in names:
            began = time.monotonic()
            SCENARIOS[name](site)
            print(f"{name} passed in {time.monotonic() - began:.0f} s", flush=True)
    except Failed as failure:
        print(f"{failure}\nThe disks, consoles and slurmforge.log are in {folder}.", flush=True)
        if options.hold:
            print(f"The machines run on, in {os.readlink('/proc/self/ns/net')}.", flush=True)
            signal.pause()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
