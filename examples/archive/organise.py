"""Runs the story in README.md: python examples/archive/organise.py [MASKGATE_BINARY]"""

import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))
from file_service import FileService
from loopback import Gateway, call, serve
from organiser import Organiser

CONFIG = Path(__file__).with_name("maskgate.toml")


@dataclass
class Office:
    archive: FileService
    organiser: Organiser
    gateway: Gateway
    approver_key: str

    def approver(self, method: str, hold: Any, act: str = "", body: Any = None) -> Any:
        key = {"Authorization": f"Bearer {self.approver_key}"}
        return call(method, f"{self.gateway.admin}/v1/holds/{hold['id']}{act}", key, body)[1]

    def roll_back(self, hold: Any) -> str:
        return self.gateway.command("hold", "rollback", hold["id"])


@contextmanager
def open_office(binary: str) -> Iterator[Office]:
    keys, archive = {name: secrets.token_hex(16) for name in ("AGENT_KEY", "APPROVER_KEY")}, FileService()
    with serve(binary, CONFIG, {"archive": archive.url}, keys) as gateway:
        yield Office(archive, Organiser(gateway.proxy, keys["AGENT_KEY"]), gateway, keys["APPROVER_KEY"])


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
