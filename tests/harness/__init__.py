"""What the tests stand on: the real binary, and loopback partners for it to call."""

from .gateway import AGENT_KEY, BINARY, OPERATOR_KEY, TOKEN, Gateway, refusal
from .partner import Partner, Received, Reply, echo

__all__ = [
    "AGENT_KEY",
    "BINARY",
    "OPERATOR_KEY",
    "TOKEN",
    "Gateway",
    "Partner",
    "Received",
    "Reply",
    "echo",
    "refusal",
]
