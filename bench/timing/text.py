"""Invented support notes with planted values, the same in every run.

A note has about 320 bytes and one value: an email address, a phone number, a card number or an IP address,
which are the kinds that every peer can find. Values come back from request to request, as a customer's do,
so the vault is read and not written. Each note holds a stamp that the load changes for every request, so
that no cache of findings is ever hit.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

STAMP = "zzzzzz"
# A stamp is two of these. Without vowels, none spells a name.
STAMP_HALVES = tuple("".join(three).encode() for three in itertools.product("bcdfghjklmnpqrstvwx", repeat=3))

SENTENCES = (
    "The parcel reached the depot late, and nobody had scanned it by noon.",
    "Two of the six glasses were cracked when the box was opened.",
    "We offered a replacement or store credit, whichever is quicker.",
    "It seems that the discount was applied after tax instead of before.",
    "Please summarise what has been promised so far and draft a short answer.",
    "The warehouse expects new stock in about 3 weeks.",
    "After the update, the app shows an empty basket until it is restarted.",
    "Returns are free within 30 days if the packaging is intact.",
    "A second delivery attempt failed because the gate was locked.",
    "Our courier's tracking page still says that the label was printed.",
    "They would rather keep the lamp and get part of the price back.",
    "Nothing else is open on this ticket, so it can be closed afterwards.",
)


@dataclass(frozen=True)
class Body:
    """A request body, cut wherever a stamp goes."""

    content_type: str
    parts: list[bytes]
    planted: list[str]
    # Undoes the format's encoding, so that a value is seen however it was written.
    decode: Callable[[bytes], str] = bytes.decode
    stamp_halves: tuple[bytes, ...] = STAMP_HALVES
    # How many stamps stand inside a value, and so never arrive.
    masked_stamps: int = 0

    def sample(self) -> bytes:
        return (self.stamp_halves[0] * 2).join(self.parts)


def with_new_value(body: Body, domain: str = "larkpost.net") -> Body:
    """Its first stamp becomes part of an email address."""
    first, second, *rest = body.parts
    return replace(body, parts=[first + b"q", f"@{domain}".encode() + second, *rest], masked_stamps=1)


def cut(content: bytes) -> list[bytes]:
    return content.split(STAMP.encode())


def note(random: Random) -> tuple[str, str]:
    """A note and the value in it."""
    lead, make = random.choice(
        (("Replies go to", email), ("Call back on", phone), ("It was paid with", card), ("Sent from", ip))
    )
    value = make(random)
    first, *rest = random.sample(SENTENCES, 4)
    return f"Ticket {STAMP}. {first} {lead} {value} as usual. {' '.join(rest)}", value


def email(random: Random) -> str:
    mailbox = random.choice(("m.okafor", "tlindqvist", "priya.nair", "j_moreau", "sato.k", "dwalsh"))
    return f"{mailbox}{random.randrange(1000)}@{random.choice(('larkpost.net', 'fernbox.org'))}"


def phone(random: Random) -> str:
    return f"{random.choice((303, 404, 503, 702))}-{random.randrange(720, 790)}-{random.randrange(10000):04}"


def card(random: Random) -> str:
    digits = [4, *random.choices(range(10), k=14)]
    luhn = sum((0, 2, 4, 6, 8, 1, 3, 5, 7, 9)[digit] for digit in digits[::2]) + sum(digits[1::2])
    return " ".join(["{}{}{}{}"] * 4).format(*digits, -luhn % 10)


def ip(random: Random) -> str:
    return f"73.{random.randrange(256)}.{random.randrange(256)}.{random.randrange(100, 255)}"
