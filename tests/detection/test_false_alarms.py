"""What is about nobody leaves byte for byte."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TOKEN

HARMLESS = [
    "build 1790000456 rev 0123456789abcdef0123456789abcdef01234567 lib v3.10.4.2 job-20270102-07",
    'api_key = os.environ["SVC_KEY"]',
    "def greet(first_name: str, zip: int):\n    username = request.user.username\n    return Max(Order)",
    "pub struct Account { pub phone: Option<String>, address: SocketAddr, password: SecretString }",
    "@staticmethod\n@app.route('/')\nimport x from '@types/node'",
    "You are Claude, an AI assistant. Use the Read, Grep and Bash tools. Mark each task as done.",
    "The order shipped on 3 March 2026 and costs 1,299.00. See Chapter 5, Page 12.",
    "Die Rechnung für den Hund liegt auf dem Tisch, und der Bäcker bringt das Brot am Morgen.",
    "La commande est partie hier. Merci de vérifier votre boîte aux lettres.",
    "El pedido llega mañana. Gracias por su paciencia y buenas tardes.",
]


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_general_talk_are_unchanged(sent, text):
    assert sent(text) == text


def test_a_checksum_that_passes_by_chance_is_no_card(sent):
    body = '{"at":1790000001235,"id":"43170025-6082-4191-9abc-0d1e2f3a4b5c"}'
    assert sent(body, "application/json") == body
    assert TOKEN.fullmatch(sent("5555 5555 5555 4444"))


def test_a_client_may_introduce_itself_and_name_its_headers(sent, partner):
    agent = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) Jackson Murphy Gecko/20100101"
    sent("You are Claude Code.", **{"User-Agent": agent, "X-Claude-Code-Jennifer": "1"})
    assert {name.lower(): value for name, value in partner.last.headers.items()}["user-agent"] == agent


def test_a_name_is_remembered_in_any_case_but_a_common_word_is_not(sent):
    assert TOKEN.sub("#", sent("first_name: Will\nlast_name: Okonedo")) == "first_name: #\nlast_name: #"
    assert TOKEN.sub("#", sent("Will you open okonedo.txt? I will.")) == "Will you open #.txt? I will."


def test_a_growing_history_is_quick_and_starves_nobody(gateway):
    """The budgets leave room for a debug build on a busy machine."""
    turn = "Ingrid Halvorsen wrote from qt@example.test about order {}. " + "The parcel was late again. " * 91

    def seconds(count):
        messages = [{"role": "user", "content": turn.format(number)} for number in range(count)]
        start = time.monotonic()
        reply = gateway.send("/partner", json={"messages": messages})
        assert json.loads(reply.text) == {"messages": messages}
        return time.monotonic() - start

    with ThreadPoolExecutor(1) as pool:
        histories = pool.submit(lambda: [seconds(200 + extra) for extra in range(10)])
        assert max(seconds(1) for _ in range(10)) < 2
        assert sum(histories.result()) < 15
