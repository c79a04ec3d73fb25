"""The inventory that the soak edits."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PRIMARY, STANDBY = "ctl1", "ctl2"
DATABASE_HOST = STANDBY
NODES = ("n1", "n2", "n3")
HOSTS = (PRIMARY, STANDBY, *NODES)
# The admin never drains or reserves this node, so a job that asks for it starts.
STEADY_NODE = "n1"
# Edits take these out of the inventory.
SPARE_NODE, SPARE_PARTITION, SPARE_QOS, SPARE_ACCOUNT = "n3", "extra", "spare", "guests"
STATE_FOLDER = "/var/spool/slurmctld"


def partition(**keys: object) -> dict[str, object]:
    # Jobs share cores, so that the machine's size does not decide which of them run.
    return {"hosts": "gpu_nodes", "OverSubscribe": "FORCE:32", "MaxTime": 600, **keys}


def initial_variables() -> dict[str, Any]:
    qos = ["normal", "short", SPARE_QOS]
    return {
        "cluster_name": "soak",
        "gpu_type": "a100",
        "gpus_per_node": 2,
        "slurm_node_config": {"Features": "fast,wide"},
        "slurm_db_buffer_pool_mb": 128,
        "cluster_users": {
            "user1": {"uid": 2001, "account": "research"},
            "user2": {"uid": 2002, "account": "research"},
            "judge": {"uid": 2003, "account": "court"},
        },
        "slurm_qos": {"short": {"MaxWall": 120}, SPARE_QOS: {"Priority": 5}},
        "slurm_accounts": {
            "research": {"QOS": qos, "DefaultQOS": "normal"},
            SPARE_ACCOUNT: {"users": ["user1", "user2"]},
            "court": {},
        },
        "slurm_partitions": {
            "main": partition(Default="YES"),
            "side": partition(),
            SPARE_PARTITION: partition(),
            # Only the judge uses it, and nobody edits or closes it.
            "probe": partition(),
        },
        "slurm_config": {
            # No other number in the product's output can be taken for a job's id.
            "FirstJobId": 7000001,
            "SlurmctldTimeout": 10,
            "MessageTimeout": 5,
            "KillWait": 2,
            "SchedulerParameters": "sched_interval=1,batch_sched_delay=0,bf_interval=1",
        },
        "slurmdbd_config": {},
    }


@dataclass
class Inventory:
    nodes: list[str] = field(default_factory=lambda: list(NODES))
    variables: dict[str, Any] = field(default_factory=initial_variables)
    # What a site role writes on every host, by path.
    site_files: dict[str, str] = field(default_factory=dict)

    @property
    def config(self) -> dict[str, object]:
        config: dict[str, object] = self.variables["slurm_config"]
        return config

    def write(self, folder: Path) -> None:
        groups = {
            "slurm_controllers": [PRIMARY, STANDBY],
            "slurm_dbd": [DATABASE_HOST],
            "gpu_nodes": self.nodes,
        }
        roles = {"site_roles": ["site"]} if self.site_files else {}
        tasks = [
            {"copy": {"dest": path, "content": text, "mode": "0644"}}
            for path, text in self.site_files.items()
        ]
        files = {
            "hosts": "".join(
                "\n".join([f"[{group}]", *hosts, ""]) for group, hosts in groups.items()
            ),
            "group_vars/all.yml": json.dumps(self.variables | roles, indent=2),
            "../roles/site/tasks/main.yml": json.dumps(tasks, indent=2),
        }
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
