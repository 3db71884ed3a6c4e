"""A shop with several agents and recipients, and an operator of each role."""

from typing import Any

from .gateway import AGENT_KEY, Gateway
from .partner import Partner
from .planted import ADDRESS, CARD, CONTROLLER, EMAIL, IBAN, NAME
from .roles import OPERATORS, OPERATORS_ENV

AGENT_KEYS = {"support": AGENT_KEY, "billing": "key-of-billing", "research": "key-of-research"}
ENV = {**OPERATORS_ENV, "BILLING_KEY": AGENT_KEYS["billing"], "RESEARCH_KEY": AGENT_KEYS["research"]}
LISTEN = 'consent = "127.0.0.1:0"'


def config(partner: Partner) -> str:
    return f"""
[agents.billing]
key_env = "BILLING_KEY"
[agents.research]
key_env = "RESEARCH_KEY"

[recipients.llm]
url = "{partner.url}/llm"
purposes = ["support"]
[recipients.courier]
url = "{partner.url}/courier"
purposes = ["delivery"]
persona = "courier"
consent = "required"
accepts = ["address", "phone"]
needs = ["address"]
[recipients.bank]
url = "{partner.url}/bank"
purposes = ["refunds"]
review = ["POST /payments"]
[recipients.search]
url = "{partner.url}/search"
purposes = ["research"]
persona = "careful"

[personas.courier]
extends = "partner"
card = "block"
[personas.careful]
extends = "public"
card = "block"
{OPERATORS}{CONTROLLER}"""


def send(gateway: Gateway, agent: str, path: str, subject: str | None = None, **document: str) -> Any:
    headers = {"Maskgate-Key": AGENT_KEYS[agent], "Maskgate-Subject": subject}
    return gateway.send(path, headers=headers, json=document)


def trade(gateway: Gateway) -> dict[str, Any]:
    """One exchange of each sort. Returns their replies."""
    gateway.register("c1", person=NAME, address=ADDRESS)
    gateway.grant("c1", "address", recipient="courier", purpose="delivery")
    return {
        "masked": send(gateway, "support", "/llm", text=f"Write to {EMAIL} about card {CARD}"),
        "clear": send(gateway, "support", "/courier", "c1", to=ADDRESS),
        "refused": send(gateway, "research", "/search", query=CARD),
        "held": send(gateway, "billing", "/bank/payments", iban=IBAN),
    }
