"""The official MCP client and server talk through the gateway, in the newest revision and the older ones."""

import asyncio
import base64
import json
from functools import partial
from urllib.parse import quote

import pytest

from harness import AGENT_KEY
from harness.planted import CARD, EMAIL, OTHER_EMAIL

from .peers import mcp_server
from .planted import ACCENTED, BLOCK_CARDS, BLOCKED, TERMS, tokens, with_verdict

mcp = pytest.importorskip("mcp")
httpx2 = pytest.importorskip("httpx2")


@pytest.fixture(params=["auto", "legacy"])
def talk(request):
    def run(gateway, conversation, **options):
        async def main():
            async with httpx2.AsyncClient(headers={"Maskgate-Key": AGENT_KEY}) as http:
                url = f"{gateway.url}/partner/mcp"
                transport = mcp.client.streamable_http.streamable_http_client(url, http_client=http)
                async with mcp.Client(transport, mode=request.param, **options) as client:
                    assert (client.protocol_version >= "2026") == (request.param == "auto")
                    await client.list_tools()
                    await conversation(client)

        asyncio.run(asyncio.wait_for(main(), 30))

    return run


def test_tools_prompts_and_progress_give_real_values_to_the_client_only(serve_app, gateway_for, talk):
    server = serve_app(mcp_server)
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async def conversation(client):
        for to in (EMAIL, OTHER_EMAIL):
            result = await client.call_tool("send", {"to": to}, progress_callback=note)
            assert result.structured_content == json.loads(result.content[0].text) == {"sent_to": to}
        prompt = await client.get_prompt("greet", {"to": EMAIL})
        assert prompt.messages[0].content.text == f"Greet {EMAIL}"

    talk(gateway_for(server), conversation)

    assert progress == [f"Sending to {EMAIL}", f"Sending to {OTHER_EMAIL}"]
    assert not server.saw("example.test")
    assert len(tokens(bytes(server.seen))) == 2


@pytest.mark.parametrize("value", [EMAIL, ACCENTED, f"é {EMAIL}", f" {EMAIL} "])
def test_a_mirrored_header_gets_the_mask_of_its_argument(value, serve_app, gateway_for, talk):
    server = serve_app(partial(mcp_server, json_response=True))

    async def conversation(client):
        assert (await client.call_tool("route", {"to": value})).content[0].text == value

    talk(gateway_for(server, TERMS), conversation)

    assert not server.saw(EMAIL)
    assert not server.saw(base64.b64encode(value.encode()).decode())


@pytest.mark.parametrize("owner", [EMAIL, quote(EMAIL)])
def test_a_resource_is_read_by_a_masked_uri(owner, serve_app, gateway_for, talk):
    server = serve_app(mcp_server)

    async def conversation(client):
        [content] = (await client.read_resource(f"notes://inbox/{owner}")).contents
        assert content.text == f"Inbox of {EMAIL}"

    talk(gateway_for(server), conversation)

    assert not server.saw("example.test")


def test_the_answer_to_a_servers_question_is_masked(serve_app, gateway_for, talk):
    server = serve_app(mcp_server)
    questions = []

    async def answer(context, question):
        questions.append(question.message)
        return mcp.types.ElicitResult(action="accept", content={"to": OTHER_EMAIL})

    async def conversation(client):
        result = await client.call_tool("share", {"to": EMAIL})
        assert result.content[0].text == f"{EMAIL} and {OTHER_EMAIL}"

    talk(gateway_for(server), conversation, elicitation_callback=answer)

    assert questions == [f"Who gets a copy beside {EMAIL}?"]
    assert not server.saw("example.test")


def test_a_refusal_is_readable_and_the_session_goes_on(serve_app, gateway_for, talk):
    server = serve_app(mcp_server)
    gateway = gateway_for(server, BLOCK_CARDS)

    async def conversation(client):
        with pytest.raises(mcp.MCPError, match=BLOCKED) as refusal:
            await client.call_tool("send", {"to": CARD})
        assert not -32768 <= refusal.value.code <= -32000
        assert (await client.call_tool("send", {"to": EMAIL})).structured_content == {"sent_to": EMAIL}

    talk(gateway, conversation)

    assert len(with_verdict(gateway, "refused")) == 1
    assert not server.saw(CARD)
