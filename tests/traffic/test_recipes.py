"""The recipes of docs/clients.md for a running gateway work as they are written."""

import shlex

import pytest

from harness import AGENT_KEY
from harness.planted import EMAIL

from .model import Say, model
from .peers import a2a_agent, mcp_server
from .planted import tokens
from .recipes import recipe

CREDENTIAL = 'credential = { header = "Authorization", value_env = "PARTNER_AUTH" }\n'


@pytest.fixture
def follow(gateway_for, shell):
    """Runs a script against a partner, and checks that the value came back without having left."""

    def follow(partner, script, **env):
        gateway = gateway_for(partner, CREDENTIAL, env={"PARTNER_AUTH": "Bearer partner-key"})
        assert EMAIL in shell(gateway, script, MASKGATE_URL=gateway.url, MASKGATE_KEY=AGENT_KEY, **env).stdout
        assert not partner.saw(EMAIL)

    return follow


def python(heading, url=""):
    return shlex.join(["python", "-c", recipe(heading, url)])


@pytest.fixture
def parrot(make_partner):
    return make_partner(model(lambda request: [Say(f"Writing to {tokens(request.body)[0]}")]))


def test_the_curl_recipe_works(program, make_partner, follow):
    program("curl")
    partner = make_partner(tls=True)
    follow(partner, recipe("curl", partner.url))


def test_the_requests_recipe_works(make_partner, follow):
    partner = make_partner(tls=True)
    follow(partner, "maskgate ca > ca.pem\n" + python("requests", partner.url))


@pytest.mark.parametrize(
    ("heading", "module"), [("OpenAI", "openai"), ("Anthropic", "anthropic"), ("Gemini", "google.genai")]
)
def test_a_model_sdks_recipe_works(heading, module, parrot, follow):
    pytest.importorskip(module)
    follow(parrot, python(heading))


@pytest.mark.parametrize("wrapper", ["", "env -u MASKGATE_URL -u MASKGATE_KEY maskgate run -- "])
def test_the_recipe_for_nodes_openai_works(wrapper, node_modules, parrot, follow):
    script = wrapper + shlex.join(["node", "-e", recipe("OpenAI for Node")])
    follow(parrot, script, NODE_PATH=str(node_modules))


@pytest.mark.parametrize(("heading", "make_app"), [("MCP", mcp_server), ("A2A", a2a_agent)])
def test_an_agent_protocols_recipe_works(heading, make_app, serve_app, follow):
    pytest.importorskip(heading.lower())
    follow(serve_app(make_app), python(heading))


def test_the_recipe_without_http_works(program, partner, follow, shell):
    program("curl")
    follow(partner, recipe("Without HTTP"))
    assert len(tokens((shell.folder / "masked.json").read_text())) == 1
