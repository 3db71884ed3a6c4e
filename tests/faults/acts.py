"""What the store is asked to do. Each act is set up anew for one number, and is judged from outside."""

import json

from harness import TOKEN
from harness.quarantine import output

from .evidence import restored

SETTINGS = """
capabilities = ["attachment_text"]
[recipients.partner]
url = "{url}"
purposes = ["support"]
accepts = ["email"]
[recipients.bank]
url = "{url}"
purposes = ["refunds"]
review = true
"""


class Act:
    """Each that is done has one record of `event`."""

    event = ""

    def __init__(self, gateway, partner, number):
        self.gateway, self.partner = gateway, partner
        self.subject, self.value = f"c{number}", f"customer{number}@example.test"
        self.named = {"Maskgate-Subject": self.subject}
        self.prepare()

    def prepare(self):
        pass

    def as_sent(self, **headers):
        reply = self.gateway.send("/_maskgate/mask?recipient=partner", data=self.value, headers=headers)
        assert reply.ok, reply.text
        return reply.text

    def is_uncovered(self):
        return self.as_sent(**self.named) == self.value


class Exchange(Act):
    """With a new scope and a new value."""

    def prepare(self):
        self.path = f"/{self.subject}"

    def do(self):
        headers = {"Maskgate-Conversation": self.subject}
        return self.gateway.send("/partner" + self.path, json=[self.value], headers=headers)

    def is_done(self):
        bodies = [request.body for request in self.partner.received if request.target == self.path]
        for body in bodies:
            assert TOKEN.search(body.decode())
            back = restored(self.gateway, body, **{"Maskgate-Conversation": self.subject})
            assert json.loads(back) == [self.value]
        return bool(bodies)


class Registration(Act):
    event = "subject.register"

    def do(self):
        document = {"values": {"email": [self.value]}}
        return self.gateway.admin("PUT", f"/v1/subjects/{self.subject}", json=document)

    def is_done(self):
        reply = self.gateway.admin("GET", f"/v1/subjects/{self.subject}")
        assert self.value in reply.text or reply.status_code == 404
        return reply.ok


class Grant(Act):
    event = "grant.give"

    def prepare(self):
        self.gateway.register(self.subject, email=self.value)
        assert not self.is_uncovered()

    def do(self):
        terms = {"subject": self.subject, "recipient": "partner", "purpose": "support", "kinds": ["email"]}
        return self.gateway.admin("POST", "/v1/grants", json=terms)

    def is_done(self):
        return self.is_uncovered()


class Withdrawal(Act):
    event = "grant.withdraw"

    def prepare(self):
        self.gateway.register(self.subject, email=self.value)
        self.route = "/v1/grants/" + self.gateway.grant(self.subject, "email")
        assert self.is_uncovered()

    def do(self):
        return self.gateway.admin("DELETE", self.route)

    def is_done(self):
        is_withdrawn = bool(self.gateway.admin("GET", self.route).json().get("withdrawn_at"))
        assert self.is_uncovered() != is_withdrawn
        return is_withdrawn


class Erasure(Act):
    event = "subject.erase"

    def prepare(self):
        self.gateway.register(self.subject, email=self.value)
        self.token = self.as_sent()
        assert restored(self.gateway, self.token) == self.value

    def do(self):
        return self.gateway.admin("DELETE", f"/v1/subjects/{self.subject}")

    def is_done(self):
        is_gone = self.gateway.admin("GET", f"/v1/subjects/{self.subject}").status_code == 404
        assert restored(self.gateway, self.token) == (self.token if is_gone else self.value)
        return is_gone


class Quarantine(Act):
    event = "message.ingest"

    def do(self):
        options = {"params": {"session_id": self.subject}, "headers": {"Content-Type": "text/plain"}}
        return self.gateway.send("/_maskgate/quarantine", data=f"Write to {self.value}", **options)

    def is_done(self):
        listing = self.gateway.admin("GET", "/v1/quarantine?limit=1000").json()["items"]
        blobs = [blob for blob in listing if blob["metadata"]["session_id"] == self.subject]
        for blob in blobs:
            text = output(self.gateway, "attachment_text", blob, session_id=self.subject)["text"]
            assert TOKEN.sub("", text) == "Write to "
        return bool(blobs)


class Purge(Quarantine):
    event = "quarantine.purge"

    def prepare(self):
        assert super().do().ok

    def do(self):
        return self.gateway.admin("DELETE", "/v1/quarantine", params={"session_id": self.subject})

    def is_done(self):
        return not super().is_done()


class Approval(Act):
    event = "approval.decision"

    def prepare(self):
        self.route = "/v1/holds/" + self.gateway.send("/bank", json=[self.value]).headers["Maskgate-Hold"]

    def do(self):
        return self.gateway.admin("POST", f"{self.route}/approve")

    def is_done(self):
        own = self.route.replace("/v1/", "/_maskgate/")
        return self.gateway.send(own, "GET").json()["state"] == "approved"


ACTS = [Exchange, Registration, Grant, Withdrawal, Erasure, Quarantine, Purge, Approval]
