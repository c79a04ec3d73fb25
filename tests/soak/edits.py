"""The edits of the inventory. To add one, write a function with `@edit`."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from .commands import APPLY, PRUNE, UPGRADE, Command
from .inventory import (
    SPARE_ACCOUNT,
    SPARE_NODE,
    SPARE_PARTITION,
    SPARE_QOS,
    STEADY_NODE,
    Inventory,
)

# Edits the inventory. It may return a shell test that Slurm passes once it has the change.
Editor = Callable[[Inventory, Random], str | None]


@dataclass(frozen=True)
class Edit:
    name: str
    make: Editor
    # A harmless edit must be accepted, and stays. Any other may be refused, and is taken back.
    is_harmless: bool
    # The command that is meant for it. Now and then it goes through another.
    command: Command
    # The kinds of job that it could harm. One of them is submitted first.
    endangers: tuple[str, ...]


EDITS: dict[str, Edit] = {}


def edit(
    *, harmless: bool = False, command: Command = APPLY, endangers: tuple[str, ...] = ("steady",)
) -> Callable[[Editor], Editor]:
    def register(make: Editor) -> Editor:
        name = make.__name__.replace("_", "-")
        EDITS[name] = Edit(name, make, harmless, command, endangers)
        return make

    return register


# Harmless edits


@edit(harmless=True)
def nothing(_inventory: Inventory, _random: Random) -> None:
    pass


@edit(harmless=True)
def partition_time(inventory: Inventory, random: Random) -> str:
    name, hours = random.choice(["main", "side", SPARE_PARTITION]), random.randint(10, 23)
    inventory.variables["slurm_partitions"][name]["MaxTime"] = hours * 60
    return f"scontrol show partition {name} | grep MaxTime={hours}:00:00"


@edit(harmless=True, endangers=("steps",))
def scheduling(inventory: Inventory, random: Random) -> str:
    key = random.choice(["PriorityWeightAge", "PriorityWeightJobSize", "MaxArraySize"])
    inventory.config[key] = value = random.randint(1000, 9000)
    return f"scontrol show config | grep -x '{key} *= {value}'"


@edit(harmless=True, endangers=("steps",))
def restart_daemons(inventory: Inventory, random: Random) -> str:
    inventory.config["CommunicationParameters"] = value = f"keepalivetime={random.randint(60, 999)}"
    return f"scontrol show config | grep {value}"


@edit(harmless=True, endangers=("steps",))
def slurmdbd_setting(inventory: Inventory, random: Random) -> str:
    inventory.variables["slurmdbd_config"]["PurgeEventAfter"] = months = random.randint(12, 99)
    return f"sacctmgr show config | grep 'PurgeEventAfter *= {months} '"


@edit(harmless=True, endangers=("qualities",))
def qos_priority(inventory: Inventory, random: Random) -> str:
    inventory.variables["slurm_qos"]["short"]["Priority"] = priority = random.randint(1, 999)
    return f"sacctmgr -nP show qos short format=Priority | grep -x {priority}"


@edit(harmless=True)
def node_weight(inventory: Inventory, random: Random) -> str:
    inventory.variables["slurm_node_config"]["Weight"] = weight = random.randint(2, 999)
    return f"sinfo -h -n {STEADY_NODE} -o %w | grep -x {weight}"


@edit(harmless=True, endangers=("steps", "plain"))
def site_files(inventory: Inventory, random: Random) -> str:
    mark = f"mark{random.randint(0, 999999)}"
    accept = "function slurm_job_{}() return slurm.SUCCESS end\n"
    lua = f"-- {mark}\n" + accept.format("submit") + accept.format("modify")
    files = {"job_submit.lua": lua, f"prolog.d/{mark}": "#!/bin/sh\ntrue\n"}
    inventory.variables["slurm_files"] = {name: {"content": text} for name, text in files.items()}
    inventory.config.update(JobSubmitPlugins="lua", Prolog="/etc/slurm/prolog.d/*")
    return f'test "$(ls /etc/slurm/prolog.d)" = {mark} && scontrol show config | grep prolog.d'


# Removals


@edit(command=PRUNE, endangers=("spare-node", "spare-node", "held-spare-node"))
def remove_node(inventory: Inventory, _random: Random) -> None:
    inventory.nodes.remove(SPARE_NODE)


@edit(command=PRUNE, endangers=("partitions", "spare-partition", "held-partitions"))
def remove_partition(inventory: Inventory, _random: Random) -> None:
    del inventory.variables["slurm_partitions"][SPARE_PARTITION]


@edit(command=PRUNE, endangers=("qualities", "held-qualities", "plain"))
def remove_qos(inventory: Inventory, _random: Random) -> None:
    del inventory.variables["slurm_qos"][SPARE_QOS]
    inventory.variables["slurm_accounts"]["research"]["QOS"].remove(SPARE_QOS)


@edit(command=PRUNE, endangers=("spare-account", "plain"))
def remove_account(inventory: Inventory, _random: Random) -> None:
    del inventory.variables["slurm_accounts"][SPARE_ACCOUNT]


# Edits that leave a pending job unable to start


@edit(endangers=("held-choosy",))
def remove_feature(inventory: Inventory, _random: Random) -> None:
    inventory.variables["slurm_node_config"]["Features"] = "fast"


@edit(endangers=("held-choosy",))
def shrink_partition(inventory: Inventory, random: Random) -> None:
    less = random.choice([{"MaxTime": 10}, {"hosts": STEADY_NODE}, {"AllowQos": "normal"}])
    inventory.variables["slurm_partitions"]["side"] |= less


@edit(endangers=("held-choosy",))
def tighten_qos(inventory: Inventory, random: Random) -> None:
    less = random.choice([{"MaxWall": 10}, {"MaxTRESPerJob": "node=1"}])
    inventory.variables["slurm_qos"]["short"] |= less


@edit(command=UPGRADE, endangers=("held-choosy",))
def rename_gpus(inventory: Inventory, _random: Random) -> None:
    inventory.variables["gpu_type"] = "h100"


# Edits that would end jobs, or make the cluster another one


@edit()
def node_down(inventory: Inventory, _random: Random) -> None:
    line = f"DownNodes={STEADY_NODE} State=DOWN Reason=edit"
    inventory.variables["slurm_extra_lines"] = {"slurm.conf": [line]}


@edit(endangers=("held",))
def select_type(inventory: Inventory, _random: Random) -> None:
    inventory.config.update(SelectType="select/linear", SelectTypeParameters="CR_Memory")


@edit()
def identity(inventory: Inventory, random: Random) -> None:
    inventory.variables |= random.choice(
        [{"cluster_name": "other"}, {"slurm_state_dir": "/srv/state"}]
    )


@edit()
def secrets(inventory: Inventory, random: Random) -> None:
    key = random.randbytes(32).hex()
    inventory.variables |= random.choice([{"munge_key": key}, {"slurm_db_password": key}])


# Mistakes


@edit()
def typo(inventory: Inventory, random: Random) -> None:
    key, value = random.choice([("MaxJobCont", 9), ("KillWait", "soon"), ("FastSchedule", 2)])
    inventory.config[key] = value


@edit()
def missing_hardware(inventory: Inventory, random: Random) -> None:
    if random.random() < 0.5:
        inventory.variables["memory_mb"] = 999999999
    else:
        inventory.variables["slurm_node_config"]["TmpDisk"] = 999999999


@edit()
def unknown_word(inventory: Inventory, random: Random) -> None:
    words = {"DebugFlags": "Gress", "SlurmctldDebug": "verbos", "PrologFlags": "Contain,X12"}
    inventory.config.update([random.choice(list(words.items()))])


@edit()
def undeclared_name(inventory: Inventory, random: Random) -> None:
    key = random.choice(["AllowQos", "AllowAccounts", "QOS"])
    inventory.variables["slurm_partitions"]["side"][key] = "nonesuch"


@edit()
def fatal_setting(inventory: Inventory, random: Random) -> None:
    if random.random() < 0.3:
        inventory.variables["slurm_partitions"]["main"]["TRESBillingWeights"] = "CPU=1,GPU=4"
    else:
        inventory.config.update(
            [random.choice([("JobSubmitPlugins", "lua"), ("Licenses", "a:2, b:5")])]
        )


@edit()
def missing_program(inventory: Inventory, random: Random) -> None:
    inventory.config[random.choice(["Prolog", "TaskProlog", "Epilog"])] = "/etc/slurm/nonesuch"


@edit()
def broken_lua(inventory: Inventory, _random: Random) -> None:
    inventory.config["JobSubmitPlugins"] = "lua"
    inventory.site_files["/etc/slurm/job_submit.lua"] = "function ("


@edit()
def broken_file(inventory: Inventory, random: Random) -> None:
    name, text = random.choice(
        [
            ("job_submit.lua", "return nil .. 1"),
            ("prolog.d/broken", "#!/bin/sh\nif"),
            ("plugstack.conf", "required nonesuch.so"),
            ("acct_gather.conf", "Nonesuch=1"),
        ]
    )
    inventory.variables.setdefault("slurm_files", {})[name] = {"content": text}
    inventory.config.update(JobSubmitPlugins="lua")


@edit(endangers=("gpu",))
def gpu_cores(inventory: Inventory, _random: Random) -> None:
    line = {"Name": "gpu", "Type": "a100", "File": "/dev/nvidia[0-1]", "Cores": "0-1023"}
    inventory.variables["slurm_gres_lines"] = [line]
