"""A GPU node whose driver is a module of its own kernel."""

from concurrent.futures import ThreadPoolExecutor

from .machine import GATEWAY, REPOSITORY_PORT, Failed, expect
from .site import USER, Site

# image.sh builds these.
OLD, NEW = "570.172.08", "580.95.05"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
ON_GPU = "-p gpu --gpus 1"
# The module names the bridge of the second socket as its GPU's place.
TWO_SOCKETS = """-smp 2,sockets=2 -device pxb,bus_nr=128,numa_node=1
    -object memory-backend-ram,id=m0,size=768M -numa node,nodeid=0,cpus=0,memdev=m0
    -object memory-backend-ram,id=m1,size=768M -numa node,nodeid=1,cpus=1,memdev=m1"""
# Until the first reboot, that bridge also shows NVIDIA's number and a GPU's class.
PLUG_IN_CARD = """for field in vendor=0x10de class=0x030200; do
    echo "${field#*=}" >"/tmp/$field"
    sudo mount --bind "/tmp/$field" "/sys/bus/pci/devices/0000:80:00.0/${field%=*}"
done"""


def driver(site: Site) -> None:
    """A GPU node joins, and gets another driver once its job has ended."""
    url = f"http://{GATEWAY}:{REPOSITORY_PORT}/nvidia"
    fingerprint = (site.image / "repository/nvidia/fingerprint").read_text().strip()
    mirror = {"url": url, "key": f"{url}/key.asc", "fingerprint": fingerprint}

    def forge(command: str, version: str) -> str:
        variables = {"nvidia_driver_version": version, "nvidia_repository": mirror}
        return site.forge(command, 0, nvidia_dcgm=False, **variables)

    with site.spare_machine("g1", 31, "system=ufw", TWO_SOCKETS) as node:
        site.gpu_nodes = [node]
        node.sh(PLUG_IN_CARD)
        forge("apply", OLD)
        expect(OLD, site.n1.sh(f"srun {ON_GPU} cat /proc/driver/nvidia/version", USER))
        for cpus, expected in ((1, "\t1\n"), (2, "\t0-1\n")):
            status = site.n1.sh(f"srun {ON_GPU} -c {cpus} cat /proc/self/status", USER)
            expect(f"Cpus_allowed_list:{expected}", status)
        boot = node.sh(BOOT_ID)

        work = "until [ -e done ]; do sleep 1; done; nvidia-smi -L >done"
        site.n1.sh(f"sbatch {ON_GPU} -o /dev/null --wrap '{work}'", USER)
        site.n1.wait_for("squeue -h -t RUNNING | grep .")
        with ThreadPoolExecutor() as pool:
            upgrade = pool.submit(forge, "upgrade", NEW)
            try:
                site.n1.wait_for("sinfo -h -n g1 -o %T | grep draining")
                expect(OLD, node.sh("sudo dkms status"))
            finally:
                site.n1.sh("touch done", USER)
            upgrade.result()
        expect("GPU 0", site.n1.sh("cat done; rm done", USER))

        built = node.sh("sudo dkms status")
        expect(f"nvidia/{NEW}", built)
        if OLD in built or node.sh(BOOT_ID) == boot:
            raise Failed(f"the node has not rebooted, or has kept its old module:\n{built}")
        in_job = (
            "sh -c 'nvidia-smi -L && cat /sys/module/nvidia/version /proc/driver/nvidia/version'"
        )
        expect(NEW, site.n1.sh(f"srun {ON_GPU} {in_job}", USER))
        expect("Nothing changed", forge("apply", NEW))
        site.gpu_nodes = []
        site.forge("apply --prune")
