"""Three servers, their inventory, and slurmforge as the admin runs it."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .machine import GATEWAY, Failed, Machine

USER = "user1"


class Site:
    """`store` serves /home and the state, `n1` is the controller, and `n1` and `n2` run jobs."""

    def __init__(self, binary: Path, image: Path, folder: Path) -> None:
        self.binary = binary
        self.image = image
        self.folder = folder
        self.store = Machine("store", 11, "system=ufw", image, folder)
        self.n1 = Machine("n1", 21, "system=ufw provisioner=cloud-init", image, folder)
        self.n2 = Machine("n2", 22, "system=firewalld security=selinux", image, folder)
        self.machines = [self.store, self.n1, self.n2]
        self.gpu_nodes: list[Machine] = []
        self.variables: dict[str, object] = {
            "ansible_user": "admin",
            "ansible_ssh_private_key_file": str(image / "key"),
            "ansible_ssh_common_args": f"-o UserKnownHostsFile={folder / 'known_hosts'}",
            "ansible_timeout": 60,
            "cluster_users": {USER: {"uid": 2001, "ssh_keys": [(image / "key.pub").read_text()]}},
            "shared_folders": {"/home": {}},
            "ntp_servers": [GATEWAY],
            "pam_slurm_adopt": True,
        }

    def boot(self) -> None:
        for machine in self.machines:
            machine.switch_on()
        for machine in self.machines:
            machine.await_boot()

    @contextmanager
    def spare_machine(
        self, name: str, number: int, options: str, hardware: str = ""
    ) -> Iterator[Machine]:
        """A blank one. After a failure it runs on, to be looked at."""
        machine = Machine(name, number, options, self.image, self.folder, hardware)
        machine.disk.unlink(missing_ok=True)
        machine.plug_in()
        machine.switch_on()
        machine.await_boot()
        yield machine
        machine.unplug()

    def forge(self, command: str, exit_code: int = 0, **variables: object) -> str:
        """Runs slurmforge, with these variables over the usual ones, and returns its output."""
        self._write_inventory(self.variables | variables)
        done = subprocess.run(
            [self.binary, *command.split(), "-i", "inventory"],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        with (self.folder / "slurmforge.log").open("a") as log:
            log.write(f"$ slurmforge {command}\n{done.stdout}\n")
        if done.returncode != exit_code:
            raise Failed(f"`{command}` exited with {done.returncode}:\n{done.stdout}")
        return done.stdout

    def _write_inventory(self, variables: dict[str, object]) -> None:
        addresses = "".join(f"{it.name} ansible_host={it.address}\n" for it in self.machines)
        groups = "[nfs_servers]\nstore\n[slurm_controllers]\nn1\n[login]\nn1\n[cpu_nodes]\nn1\nn2\n"
        groups += "[gpu_nodes]\n"
        groups += "".join(
            f"{it.name} ansible_host={it.address} gpus_per_node=1\n" for it in self.gpu_nodes
        )
        (self.folder / "inventory/group_vars").mkdir(parents=True, exist_ok=True)
        (self.folder / "inventory/hosts").write_text(addresses + groups)
        (self.folder / "inventory/group_vars/all.yml").write_text(json.dumps(variables, indent=2))
