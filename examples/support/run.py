"""Runs the story in README.md: python examples/support/run.py [MASKGATE_BINARY]"""

import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))
import services
from agent import Agent
from loopback import Service, call, serve

CONFIG = Path(__file__).with_name("maskgate.toml")


@dataclass
class Shop:
    agent: Agent
    app: services.App
    services: dict[str, Service]
    admin_url: str
    app_key: str

    def admin(self, method: str, path: str, body: Any = None) -> Any:
        return call(method, self.admin_url + path, {"Authorization": f"Bearer {self.app_key}"}, body)[1]

    def next_link(self) -> str:
        """Waits for the webhook of a hold, and mints its link."""
        hold = self.app.holds.get(timeout=30)
        return str(self.admin("POST", f"/v1/holds/{hold['id']}/link")["url"])


@contextmanager
def open_shop(binary: str) -> Iterator[Shop]:
    keys = {name: secrets.token_hex(16) for name in ("AGENT_KEY", "APP_KEY", "WEBHOOK_SECRET")}
    app = services.App(keys["WEBHOOK_SECRET"])
    running = {
        "crm": Service(services.crm),
        "model": Service(services.model),
        "courier": Service(services.courier),
        "app": Service(app),
    }
    with serve(binary, CONFIG, {name: service.url for name, service in running.items()}, keys) as gateway:
        shop = Shop(Agent(gateway.proxy, keys["AGENT_KEY"]), app, running, gateway.admin, keys["APP_KEY"])
        for customer, record in services.CUSTOMERS.items():
            values = {"person": [record["name"]], "email": [record["email"]], "address": [record["address"]]}
            shop.admin("PUT", f"/v1/subjects/{customer}", {"values": values})
        yield shop


def tell(shop: Shop) -> None:
    def ship() -> None:
        status, reply = shop.agent.ship("c-1001", parcel)
        print(f"The agent ships:  {status} {reply.get('code') or reply['status']}")
        if status == 200:
            print(f"The courier got:  {shop.services['courier'].received[-1]}")

    record = shop.agent.look_up("c-1001", ticket="1")
    print(f"The agent sees:   {record}")
    parcel = shop.agent.plan("c-1001", record)
    print(f"The model got:    {shop.services['model'].received[-1]}")
    ship()
    input(f"\nOpen {shop.next_link()} as the customer, choose, and press Enter. ")
    ship()
    input("\nWithdraw on that page if you agreed, and press Enter. ")
    ship()
    print(f"\nErasure receipt:  {shop.admin('DELETE', '/v1/subjects/c-1001')}")


if __name__ == "__main__":
    with open_shop(sys.argv[1] if len(sys.argv) > 1 else "maskgate") as opened:
        tell(opened)
