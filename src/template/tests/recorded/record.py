#!/usr/bin/env python3
"""Runs cases.txt through ansible-playbook and writes results.jsonl.

Ansible needs community.general, ansible.utils, jmespath, netaddr and passlib.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def task(case: str, number: int, folder: Path) -> dict[str, Any]:
    text = case.replace("⏎", "\n").replace("␍", "\r")
    kind, _, rest = text.partition(" ")
    if kind == "when:":
        return {"debug": {"msg": True}, "when": rest}
    if kind == "var:":
        return {"debug": {"var": rest}}
    if kind == "file:":
        (folder / f"templates/{number}.j2").write_bytes(rest.encode())
        return {"template": {"src": f"{number}.j2", "dest": f"{folder}/{number}.out"}}
    value = "{{ " + rest + " }}" if kind == "=" else text
    return {"debug": {"msg": {"value": value}}}


def outcome(case: str, number: int, result: dict[str, Any], folder: Path) -> dict[str, Any]:
    kind, _, rest = case.partition(" ")
    if result.get("failed"):
        return {"fails": True}
    if kind == "when:":
        return {"value": not result.get("skipped")}
    if kind == "var:":
        return {"value": result[rest]}
    if kind == "file:":
        return {"value": (folder / f"{number}.out").read_bytes().decode()}
    return result["msg"] or {"omitted": True}


def main() -> None:
    lines = (HERE / "cases.txt").read_text().split("\n")
    cases = [line for line in lines if line and not line.startswith("# ")]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(HERE, f"{temporary}/play"))
        tasks = [task(case, n, folder) | {"register": f"r{n}"} for n, case in enumerate(cases)]
        results = "{{ [" + ", ".join(f"r{n}" for n in range(len(cases))) + "] | to_json }}"
        tasks.append({"copy": {"dest": f"{folder}/results", "content": results}})
        play = {"hosts": "ctl01", "connection": "local", "gather_facts": False}
        play |= {"ignore_errors": True, "vars_files": ["vars.yml"], "tasks": tasks}
        play["vars"] = {"ansible_python_interpreter": "{{ ansible_playbook_python }}"}
        (folder / "site.yml").write_text(json.dumps([play], ensure_ascii=False))
        subprocess.run(["ansible-playbook", "-i", "hosts", "site.yml"], cwd=folder, check=True)
        with (HERE / "results.jsonl").open("w") as file:
            for n, result in enumerate(json.loads((folder / "results").read_text())):
                row = {"case": cases[n]} | outcome(cases[n], n, result, folder)
                print(json.dumps(row, ensure_ascii=False), file=file)


if __name__ == "__main__":
    main()
