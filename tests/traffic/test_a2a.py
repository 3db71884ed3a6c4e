"""The official A2A client and server talk through the gateway, in both versions and bindings."""

import asyncio
import json
from functools import partial

import pytest

from harness import AGENT_KEY, Reply
from harness.planted import CARD, EMAIL, OTHER_EMAIL

from .peers import a2a_agent
from .planted import BLOCK_CARDS, BLOCKED, tokens, with_verdict

a2a = pytest.importorskip("a2a.client")
helpers = pytest.importorskip("a2a.helpers")
types = pytest.importorskip("a2a.types")
httpx = pytest.importorskip("httpx")


@pytest.fixture(params=["JSONRPC 1.0", "JSONRPC 0.3", "HTTP+JSON 1.0", "HTTP+JSON 0.3"])
def agent(request, serve_app):
    binding, version = request.param.split()
    return serve_app(partial(a2a_agent, binding=binding, version=version))


def talk(gateway, conversation, streaming=True):
    """The client knows only the gateway's URL. It learns the rest from the agent's card."""

    async def main():
        async with httpx.AsyncClient(headers={"Maskgate-Key": AGENT_KEY}) as http:
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = a2a.ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=bindings)
            await conversation(await a2a.create_client(f"{gateway.url}/partner", config))

    asyncio.run(asyncio.wait_for(main(), 30))


async def say(client, text, *parts, **ids):
    message = helpers.new_text_message(text, role=types.Role.ROLE_USER, **ids)
    message.parts.extend(parts)
    return [event async for event in client.send_message(types.SendMessageRequest(message=message))]


def text_of(artifacts):
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


def test_a_streamed_task_of_two_turns_is_masked_and_restored(agent, gateway_for):
    questions = [f"Write to {EMAIL} [", f"Then to {OTHER_EMAIL}"]

    async def conversation(client):
        first = await say(client, questions[0], helpers.new_data_part({"id": OTHER_EMAIL}))
        ids = {"task_id": first[0].task.id, "context_id": first[0].task.context_id}
        second = await say(client, questions[1], **ids)
        task = await client.get_task(types.GetTaskRequest(id=ids["task_id"]))

        streamed = [text_of(event.artifact_update.artifact for event in turn) for turn in (first, second)]
        assert streamed == questions
        assert helpers.get_data_parts(first[-1].status_update.status.message.parts) == [{"id": OTHER_EMAIL}]
        assert task.status.state == types.TaskState.TASK_STATE_COMPLETED
        assert task.history[0].parts[0].text == questions[0]

    talk(gateway_for(agent), conversation)

    assert not agent.saw("example.test")
    assert len(tokens(bytes(agent.seen))) == 2


def test_a_mask_that_is_split_over_the_parts_of_a_stored_artifact_is_restored(agent, gateway_for):
    async def conversation(client):
        [event] = await say(client, f"Write to {EMAIL} now")
        assert text_of(event.task.artifacts) == f"Write to {EMAIL} now"

    talk(gateway_for(agent), conversation, streaming=False)

    assert not agent.saw(EMAIL)


@pytest.mark.parametrize("streaming", [True, False])
def test_a_refusal_is_readable_and_not_retried(streaming, agent, gateway_for):
    gateway = gateway_for(agent, BLOCK_CARDS)

    async def conversation(client):
        with pytest.raises(Exception, match=BLOCKED):
            await say(client, f"Charge {CARD}")

    talk(gateway, conversation, streaming)

    assert len(with_verdict(gateway, "refused")) == 1
    assert not agent.saw(CARD)


@pytest.mark.parametrize("path", ["agent-card.json", "agent.json"])
def test_every_interface_of_a_card_leads_back_through_the_gateway(path, partner, gateway):
    def card(url):
        return {
            "name": "parrot",
            "url": f"{url}/rpc",
            "additionalInterfaces": [{"url": f"{url}/rest", "transport": "HTTP+JSON"}],
            "supportedInterfaces": [{"url": f"{url}/rpc", "protocolBinding": "JSONRPC"}],
            "documentationUrl": "https://docs.example.com/parrot",
        }

    partner.answer = lambda request: Reply(json.dumps(card(partner.url)).encode())

    assert gateway.send(f"/partner/.well-known/{path}", "GET").json() == card(f"{gateway.url}/partner")
