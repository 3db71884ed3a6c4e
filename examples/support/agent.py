"""A support agent. It knows nothing of masks: it only names the customer whom it is serving."""

import json
from dataclasses import dataclass, field
from typing import Any

from loopback import call


@dataclass
class Agent:
    gateway: str
    key: str
    seen: list[str] = field(default_factory=list)

    def look_up(self, customer: str, ticket: str) -> Any:
        """A ticket, and then the record that it refers to."""
        _, found = self.send(customer, "GET", f"/crm/tickets/{ticket}")
        _, record = self.send(customer, "GET", f"/crm/customers/{found['ref']}")
        return {**record, "request": found["text"]}

    def plan(self, customer: str, record: Any) -> Any:
        """The parcel that the model decides to send."""
        chat = {"model": "any", "messages": [{"role": "user", "content": json.dumps(record)}]}
        _, reply = self.send(customer, "POST", "/model/v1/chat/completions", chat)
        return json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])

    def ship(self, customer: str, parcel: Any) -> tuple[int, Any]:
        return self.send(customer, "POST", "/courier/parcels", parcel)

    def send(self, customer: str, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        headers = {"Maskgate-Key": self.key, "Maskgate-Subject": customer}
        status, reply = call(method, self.gateway + path, headers, body)
        self.seen.append(json.dumps(reply))
        return status, reply
