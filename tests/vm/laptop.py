"""The container testbed, on a machine with cgroup v2."""

from pathlib import Path

from .machine import GATEWAY, REPOSITORY_PORT, expect
from .site import Site

DOWNLOAD = f"curl -fsS http://{GATEWAY}:{REPOSITORY_PORT}"
# A stand-in GPU has no driver, so the error tells whether the job may open it.
OPEN_GPUS = "for n in 0 1; do LC_ALL=C cat /dev/nvidia$n 2>&1 || true; done"


def testbed_docker(site: Site) -> None:
    """As a member of the group docker."""
    _reach_gpu_job(site, "docker", "sudo systemctl start docker", "")


def testbed_podman(site: Site) -> None:
    """As root, since only root can make devices."""
    _reach_gpu_job(site, "podman", "true", "sudo")


def _reach_gpu_job(site: Site, engine: str, start: str, become: str) -> None:
    served = site.image / "repository/slurmforge"
    served.unlink(missing_ok=True)
    served.symlink_to(site.binary)
    hosts = (Path(__file__).parent / "lab/hosts").read_text()
    with site.spare_machine("laptop", 41, "system=plain", "-smp 2") as laptop:
        laptop.sh(f"{DOWNLOAD}/slurmforge -O; chmod +x slurmforge; cat >hosts <<END\n{hosts}END")
        laptop.sh(f"{start}; {DOWNLOAD}/images.tar | {become} {engine} load")

        def forge(command: str, rest: str = "") -> str:
            program = f"{become} env SLURMFORGE_TESTBED_ENGINE={engine} ./slurmforge"
            return laptop.sh(f"{program} {command} -i hosts {rest} </dev/null")

        forge("testbed up")
        forge("apply --testbed")
        expect("cgroup2", forge("testbed exec", "gpu -- stat -f -c %T /sys/fs/cgroup"))
        job = f"runuser -u testbed -- srun -D / --gpus 1 sh -c '{OPEN_GPUS}'"
        opened = forge("testbed exec", f"ctl -- {job}")
        expect("nvidia0: No such device or address", opened)
        expect("nvidia1: Operation not permitted", opened)
        expect("Nothing changed", forge("apply --testbed"))
        forge("testbed down")
