"""The invented values that tests plant, and the checks that every test makes on them."""

import re

from harness import TOKEN, Reply

PASSWORD = "made-up-7Qx91"
# A value that JSON, XML, CSV and URLs must each escape, and one that is not ASCII.
AWKWARD = 'Amber "Falcon" <R&D>, a\\b'
ACCENTED = "Zéphyr Öst"

TERMS = f"\n[terms]\nmask = {{ project = ['{AWKWARD}', '{ACCENTED}'] }}\n"
BLOCK_CARDS = 'persona = "strict"\n[personas.strict]\nextends = "assistant"\ncard = "block"\n'
BLOCKED = "which the persona of `partner` blocks"


def tokens(text, kind=""):
    """The distinct tokens of a kind, in the order of their first use."""
    text = text.decode("latin-1") if isinstance(text, bytes) else text
    return [token for token in dict.fromkeys(TOKEN.findall(text)) if token.startswith(f"[{kind}")]


def token_for(gateway, partner, value):
    """The token under which the partner knows a value."""
    answer, partner.answer = partner.answer, lambda request: Reply(b"{}")
    gateway.send("/partner/learn", json={"note": value}).raise_for_status()
    partner.answer = answer
    token = partner.last.json()["note"]
    assert TOKEN.fullmatch(token), token
    return token


def unnumbered(text):
    """Text whose tokens are cut down to their kinds, so that a test can spell it."""
    return re.sub(r"(\[[A-Z_]+)_[0-9a-z]{12}\]", r"\1]", text)


def with_verdict(gateway, verdict):
    return [record for record in gateway.records() if record.get("verdict") == verdict]
