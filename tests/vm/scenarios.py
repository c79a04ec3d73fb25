"""What is tried on the machines, in this order. Each leaves a cluster that works."""

import subprocess
import time
from collections.abc import Callable

from .driver import driver
from .laptop import testbed_docker, testbed_podman
from .machine import GATEWAY, Failed, expect
from .site import USER, Site


def run_mpi_job(site: Site) -> None:
    """It writes into the user's shared home."""
    site.n1.wait_for("test \"$(sinfo -h -o '%D %T')\" = '2 idle'")
    site.n1.sh("srun -N 2 --mpi=pmix sh -c 'ranks >ranks.$SLURM_PROCID'", USER)
    printed = site.store.sh(f"cd /home; sudo cat {USER}/ranks.0 {USER}/ranks.1")
    expect("rank 0 on n1: 1\nrank 1 on n2: 1", printed)
    site.n1.sh("rm ranks.0 ranks.1", USER)


def build(site: Site) -> None:
    """Blank hosts behind firewalls, with the admin's home in /home."""
    expect("let the cluster's members through the firewall", site.forge("plan"))
    site.forge("apply")
    expect("slurmforge", site.n1.sh("sudo ufw status"))
    expect(site.n1.address, site.n2.sh("sudo firewall-cmd --zone=trusted --list-sources"))
    run_mpi_job(site)
    expect("Nothing changed, and nothing was restarted.", site.forge("apply"))
    site.forge("status")
    for node in (site.n1, site.n2):
        expect(node.address, node.sh("getent ahosts $(hostname) | head -n 1"))
        expect(GATEWAY, node.sh("timedatectl show-timesync -p SystemNTPServers"))
    expect("cgroup2", site.n2.sh("stat -f -c %T /sys/fs/cgroup"))
    dial = ["timeout", "3", "bash", "-c", f": </dev/tcp/{site.n1.address}/6817"]
    if subprocess.run(dial, check=False).returncode == 0:
        raise Failed("the firewall lets others than the members reach slurmctld")


def power_cut(site: Site) -> None:
    """The NFS server returns last, and nobody types a command."""
    for machine in site.machines:
        machine.cut_power()
    for node in (site.n1, site.n2):
        node.switch_on()
    for node in (site.n1, site.n2):
        node.wait_for("systemctl is-active ssh")
    site.store.switch_on()
    run_mpi_job(site)
    expect(site.n1.address, site.n1.sh("getent ahosts n1 | head -n 1"))


def node_crash(site: Site) -> None:
    """Slurm sets such a node down, and the node returns by itself."""
    site.n2.cut_power()
    site.n2.switch_on()
    site.n2.wait_for("sudo journalctl -b -u slurmforge-boot | grep 'n2 is back in service'")
    run_mpi_job(site)


def dead_nfs_server(site: Site) -> None:
    site.store.sh("sudo systemctl stop nfs-server")
    for command in ("status", "apply"):
        began = time.monotonic()
        said = site.forge(command, exit_code=1)
        expect("the mount /var/spool/slurmctld", said)
        print(f"  `{command}` answers in {(seconds := time.monotonic() - began):.0f} s", flush=True)
        if seconds > 15:
            raise Failed(f"`{command}` took too long:\n{said}")
    site.store.sh("sudo systemctl start nfs-server")
    run_mpi_job(site)


def selinux(site: Site) -> None:
    """A user reaches the node of their job, and no other."""
    site.n2.sh("sudo setenforce 1")
    if site.n2.ssh("true", USER).returncode == 0:
        raise Failed("a user without a job has logged in")
    job = site.n1.sh("sbatch --parsable -w n2 --wrap 'sleep 900'", USER)
    site.n2.wait_for(f"sudo scontrol listpids {job}")
    expect("step_extern", site.n2.sh("cat /proc/self/cgroup; touch ~/from-n2", USER))
    site.n1.sh(f"rm from-n2; scancel {job}", USER)
    site.n2.sh("sudo setenforce 0")


def needrestart(site: Site) -> None:
    """After an update of a library, it restarts other services and leaves the cluster's alone."""
    starts = "systemctl show -P InvocationID"
    before = [site.n1.sh(f"{starts} {units}") for units in ("slurmctld slurmd munge", "cron")]
    site.n1.sh(
        """cd /usr/lib/x86_64-linux-gnu
        sudo cp -p libc.so.6 libc.new; sudo mv libc.new libc.so.6; sudo needrestart -l -r a"""
    )
    after = [site.n1.sh(f"{starts} {units}") for units in ("slurmctld slurmd munge", "cron")]
    if before[0] != after[0] or before[1] == after[1]:
        raise Failed(f"the daemons' and cron's starts were {before}, and are {after}")


ON_CLUSTER = (build, selinux, needrestart, dead_nfs_server, node_crash, power_cut, driver)
SCENARIOS: dict[str, Callable[[Site], None]] = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (*ON_CLUSTER, testbed_docker, testbed_podman)
}
