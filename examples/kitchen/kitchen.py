"""Runs the story in README.md: python examples/kitchen/kitchen.py [MASKGATE_BINARY]"""

import json
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))
from loopback import Service, call, serve

CONFIG = Path(__file__).with_name("maskgate.toml")
HOME = Path(__file__).with_name("home.json")
SHELF = {"rice": [], "lentils": [], "satay sauce": ["peanuts"]}


def grocer(path: str, headers: Message, body: bytes) -> Any:
    """Packs what the allergen block allows, and delivers in the window."""
    order = json.loads(body)
    rules = {constraint["type"]: constraint["value"] for constraint in order["constraints"]}
    blocked = set(rules["allergen_block"]["allergens"])
    packed = [item for item in order["items"] if not blocked.intersection(SHELF[item])]
    return {"packed": packed, "arrives": rules["delivery_window"]["from"]}


@dataclass
class Kitchen:
    """The agent, and the grocer that it orders from."""

    proxy: str
    admin: str
    keys: dict[str, str]
    grocer: Service

    def derive(self, role: str) -> Any:
        headers = {
            "Authorization": f"Bearer {self.keys['DEVICE_KEY']}",
            "Idempotency-Key": secrets.token_hex(8),
        }
        request = {"recipientRole": role, "purpose": "groceries"}
        return call("POST", f"{self.admin}/household/constraints", headers, request)[1]

    def order(self, **more: Any) -> Any:
        order = {"items": list(SHELF), "constraints": self.derive("grocer")["constraints"], **more}
        return call("POST", f"{self.proxy}/grocer/orders", {"Maskgate-Key": self.keys["AGENT_KEY"]}, order)[1]

    def slips(self) -> list[Any]:
        """Three orders by an agent that has learnt more than it should, and passes it on."""
        facets = json.loads(HOME.read_text())
        return [
            self.order(context=facets[1]),
            self.order(note="If we are out, the key is under the blue flowerpot by the shed."),
            self.order(also={"kind": "DerivedConstraint", "type": "child_safe_zones", "value": {}}),
        ]


@contextmanager
def open_kitchen(binary: str) -> Iterator[Kitchen]:
    keys, shop = {name: secrets.token_hex(16) for name in ("AGENT_KEY", "DEVICE_KEY")}, Service(grocer)
    with serve(binary, CONFIG, {"grocer": shop.url}, keys) as gateway:
        gateway.command("household", "put", str(HOME))
        yield Kitchen(gateway.proxy, gateway.admin, keys, shop)


def tell(kitchen: Kitchen) -> None:
    derived = kitchen.derive("grocer")
    print("The grocer may have:", *(f"{c['type']}: {c['value']}" for c in derived["constraints"]), sep="\n  ")
    print("\nThese stay home:", *(f"{w['facet']}: {w['reason']}" for w in derived["withheld"]), sep="\n  ")
    print(f"\nThe grocer answers: {kitchen.order()}")
    print("\nThe agent slips three times:", *(slip["detail"] for slip in kitchen.slips()), sep="\n  ")


if __name__ == "__main__":
    with open_kitchen(sys.argv[1] if len(sys.argv) > 1 else "maskgate") as opened:
        tell(opened)
