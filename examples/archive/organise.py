"""Runs the story in README.md: python examples/archive/organise.py [MASKGATE_BINARY]"""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from file_service import FileService
from organiser import Organiser, call


@dataclass
class Office:
    archive: FileService
    organiser: Organiser
    admin: str
    approver_key: str
    command: list[str]

    def approver(self, method: str, hold: Any, act: str = "", body: Any = None) -> Any:
        key = {"Authorization": f"Bearer {self.approver_key}"}
        return call(self.admin, key, method, f"/v1/holds/{hold['id']}{act}", body)

    def roll_back(self, hold: Any) -> str:
        return subprocess.check_output([*self.command, "hold", "rollback", hold["id"]], text=True).strip()


@contextmanager
def open_office(binary: str) -> Iterator[Office]:
    keys, archive = {name: secrets.token_hex(16) for name in ("AGENT_KEY", "APPROVER_KEY")}, FileService()
    with tempfile.TemporaryDirectory() as folder:
        template = Template(Path(__file__).with_name("maskgate.toml").read_text())
        Path(folder, "maskgate.toml").write_text(template.substitute(archive=archive.url))
        command = [binary, "--config", f"{folder}/maskgate.toml", "--state", f"{folder}/state"]
        with subprocess.Popen([*command, "serve"], env=os.environ | keys, stdout=subprocess.PIPE) as gateway:
            try:
                assert gateway.stdout
                proxy, admin = re.findall(r"http://([\d.:]+)", gateway.stdout.readline().decode())
                yield Office(
                    archive, Organiser(proxy, keys["AGENT_KEY"]), admin, keys["APPROVER_KEY"], command
                )
            finally:
                gateway.terminate()


def tell(office: Office) -> None:
    def show(moment: str) -> None:
        print(f"\n{moment}", *office.archive.paths(), sep="\n  ")

    show("The archive:")
    hold = office.organiser.plan()
    print(f"\nThe agent sees a file as: {office.organiser.seen[0][0]}")
    print(f"and its content as: {office.organiser.seen[2]['output']['summary']}\n\nThe approver sees:")
    for item in office.approver("GET", hold)["items"]:
        print(f"  {item['index']}: {item['request']['url']} {item['request']['body']}")
    office.approver("POST", hold, "/approve", {"items": [0, 1, 2]})
    office.approver("POST", hold, "/deny", {"rest": True})
    show("Three items are approved, and nothing has moved:")
    show(f"The plan is {office.organiser.apply(hold)['state']}:")
    show(office.roll_back(hold))

    hold = office.organiser.plan()
    office.approver("POST", hold, "/approve")
    office.archive.files["f-71503"].content += " Paid."
    journal = [item["progress"] for item in office.organiser.apply(hold)["items"]]
    show(f"A file changed after a second plan's review, so its journal is {journal}:")


if __name__ == "__main__":
    with open_office(sys.argv[1] if len(sys.argv) > 1 else "maskgate") as opened:
        tell(opened)
