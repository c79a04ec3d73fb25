"""A virtual machine, and the private network that joins it to the others and to slurmforge."""

import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

NETWORK = "192.0.2"
GATEWAY = f"{NETWORK}.1"
REPOSITORY_PORT = 8000
PATIENCE_SECONDS = 600
KERNEL_WORDS = (
    "root=/dev/vda ro console=ttyS0 quiet net.ifnames=0 "
    # These only save time.
    "mitigations=off init_on_alloc=0 systemd.getty_auto=no systemd.ssh_auto=no"
)


class Failed(Exception):
    """Something is not as it should be."""


def expect(wanted: str, text: str) -> None:
    if wanted not in text:
        raise Failed(f"expected `{wanted}` in:\n{text}")


def ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


def has_kvm() -> bool:
    """Inside some virtual machines the device is there, and cannot run an ordinary kernel."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return os.access("/dev/kvm", os.W_OK) and ("vmx" in flags or "svm" in flags)


def make_network() -> None:
    ip("link set lo up")
    ip("link add switch up type bridge")
    ip(f"address add {GATEWAY}/24 dev switch")


@dataclass
class Machine:
    name: str
    number: int
    # Further words for the kernel, which passes those that it does not know to installer.sh.
    options: str
    image: Path
    folder: Path
    # Further arguments for qemu.
    hardware: str = ""
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def address(self) -> str:
        return f"{NETWORK}.{self.number}"

    @property
    def disk(self) -> Path:
        return self.folder / f"{self.name}.qcow2"

    def plug_in(self) -> None:
        ip(f"tuntap add {self.name} mode tap")
        ip(f"link set {self.name} master switch up")

    def unplug(self) -> None:
        self.cut_power()
        ip(f"link delete {self.name}")

    def await_boot(self) -> None:
        self.wait_for("systemctl is-system-running --wait | grep -E 'running|degraded'")

    def switch_on(self) -> None:
        disk = self.disk
        words = f"{KERNEL_WORDS} {self.options}"
        if not disk.exists():
            blank = ["-F", "raw", "-b", str(self.image / "disk.raw")]
            subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", *blank, disk], check=True)
            words += f" init=/usr/local/sbin/installer name={self.name} address={self.address}"
        options = {
            "-accel": "kvm" if has_kvm() else "tcg,tb-size=512",
            "-cpu": "host" if has_kvm() else "qemu64",
            "-m": "1536",
            "-display": "none",
            "-kernel": self.image / "kernel",
            "-initrd": self.image / "initrd",
            "-append": words,
            # What the machine has written outlasts a power cut, and what it has cached does not.
            "-drive": f"file={disk},if=none,id=disk,cache=unsafe",
            "-nic": f"tap,ifname={self.name},script=no,downscript=no,model=virtio-net-pci,"
            f"mac=52:54:00:00:00:{self.number}",
            "-device": "virtio-blk-pci,drive=disk",
            "-serial": f"file:{self.folder / self.name}.console",
        }
        arguments = [str(word) for pair in options.items() for word in pair]
        arguments += ["-device", "virtio-rng-pci", *self.hardware.split()]
        self.process = subprocess.Popen(["qemu-system-x86_64", "-nodefaults", *arguments])

    def cut_power(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def ssh(self, script: str, user: str = "admin") -> subprocess.CompletedProcess[str]:
        options = ["BatchMode=yes", "StrictHostKeyChecking=accept-new", "ConnectTimeout=60"]
        options += [f"UserKnownHostsFile={self.folder / 'known_hosts'}", "LogLevel=error"]
        login = ["-F", "none", "-i", str(self.image / "key"), f"{user}@{self.address}"]
        return subprocess.run(
            ["ssh", *(f"-o{option}" for option in options), *login, "sh -e"],
            input=script,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_SECONDS,
            check=False,
        )

    def sh(self, script: str, user: str = "admin") -> str:
        """Runs a script, each command of which must succeed, and returns its output."""
        done = self.ssh(script, user)
        if done.returncode != 0:
            raise Failed(f"{user}@{self.name}: `{script}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def wait_for(self, test: str, user: str = "admin") -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.ssh(test, user).returncode != 0:
            if time.monotonic() > deadline:
                self.sh(test, user)
                return
            time.sleep(10)
