"""An agent's side of one conversation."""

from typing import Any
from urllib.parse import quote

import requests

from .gateway import AGENT_KEY, Gateway


class Conversation:
    def __init__(
        self, gateway: Gateway, name: str | None = "chat-1", subject: str | None = None, key: str = AGENT_KEY
    ) -> None:
        self.gateway = gateway
        self.headers = {"Maskgate-Key": key, "Maskgate-Conversation": name, "Maskgate-Subject": subject}
        self.path = f"/_maskgate/conversations/{quote(name or '_default', safe='')}"
        # A named conversation's routes need only the key.
        self.own = {"Maskgate-Key": key, "Maskgate-Subject": None if name else subject}

    def send(self, path: str, document: Any) -> requests.Response:
        return self.gateway.send(path, json=document, headers=self.headers)

    def say(self, text: str) -> requests.Response:
        return self.send("/partner/chat", {"text": text})

    def noticed(self, text: str) -> str | None:
        reply = self.say(text)
        assert reply.ok, reply.text
        return reply.headers.get("Maskgate-Notice")

    def remember(self, text: str) -> requests.Response:
        return self.send("/notes/add", {"text": text})

    def notices(self) -> list[Any]:
        return list(self.gateway.send(f"{self.path}/notices", "GET", headers=self.own).json()["items"])

    def topics(self) -> list[str]:
        return [notice["topic"] for notice in self.notices()]

    def control(self, control: str, **fields: str) -> requests.Response:
        return self.gateway.send(
            f"{self.path}/controls", json={"control": control, **fields}, headers=self.own
        )
