"""The official model SDKs hold whole conversations through both proxies."""

import json
import os
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from harness import AGENT_KEY
from harness.planted import CARD, EMAIL, OTHER_EMAIL

from . import sdks
from .model import Call, Say, model
from .planted import AWKWARD, BLOCK_CARDS, BLOCKED, TERMS, tokens, with_verdict

QUESTIONS = [f"Write to {EMAIL} and {OTHER_EMAIL} about {AWKWARD}.", "Who was first?"]


@pytest.fixture(params=["openai_chat", "openai_responses", "anthropic", "gemini", "node_openai"])
def converse(request):
    if request.param != "node_openai":
        return getattr(sdks, request.param)
    modules = request.getfixturevalue("node_modules")

    def node_openai(url, key, questions):
        script = Path(__file__).with_name("openai_chat.mjs")
        command = ["node", script, url, key, sdks.RESULT, *questions]
        env = {**os.environ, "NODE_PATH": str(modules)}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    return node_openai


def assistant(request):
    first, second = tokens(request.body, "EMAIL")
    [project] = tokens(request.body, "PROJECT")
    if b"Who was first?" in request.body:
        return [Say(first)]
    if cards := tokens(request.body, "CARD"):
        return [Say(f"Paid with {cards[0]} [")]
    calls = [Call("send", {"to": to, "about": project}) for to in (first, second)]
    return [Say(f"Writing to {first} about {project}."), *calls]


def history(request):
    body = request.json()
    return body.get("messages") or body.get("input") or body["contents"]


def test_a_streamed_conversation_gives_tools_real_values_and_the_model_none(door, converse):
    gateway, partner, url, key = door(model(assistant), TERMS)

    said, called = converse(url, key, QUESTIONS)

    assert said == [f"Writing to {EMAIL} about {AWKWARD}.", f"Paid with {CARD} [", EMAIL]
    assert called == [{"to": EMAIL, "about": AWKWARD}, {"to": OTHER_EMAIL, "about": AWKWARD}]
    assert [value for value in (EMAIL, OTHER_EMAIL, CARD, "Falcon", AGENT_KEY) if partner.saw(value)] == []
    assert len(with_verdict(gateway, "forwarded")) == len(partner.received) == 3
    assert len(tokens(partner.last.body)) == 4
    for earlier, later in pairwise(map(history, partner.received)):
        assert later[: len(earlier)] == earlier


def test_a_refusal_is_readable_and_not_retried(door, converse):
    gateway, partner, url, key = door(model(assistant), BLOCK_CARDS)

    with pytest.raises(Exception, match=BLOCKED) as refusal:
        converse(url, key, [f"Charge {CARD}."])

    assert CARD not in str(refusal.value)
    assert len(with_verdict(gateway, "refused")) == 1
    assert partner.connections == 0


def test_an_unreachable_provider_is_explained(door, converse):
    _, partner, url, key = door(model(assistant))
    partner.close()

    with pytest.raises(Exception, match="maskgate: `partner` failed"):
        converse(url, key, ["Hello."])
