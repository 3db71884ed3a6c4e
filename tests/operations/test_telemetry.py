"""Metrics, JSON logs and traces say what happened, and hold nothing that a caller chose."""

import base64
import json
import random
from functools import partial

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from harness import TOKEN, Reply
from harness.planted import EMAIL, OTHER_EMAIL, PHONE

from .support import edit, eventually, metric

TRACE, PARENT = "5f1c0de4a7b3490e8d26c1b7e09fa3d2", "a1b2c3d4e5f60718"
TRACED = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "shop=blue"}
CHOSEN = "chosen-by-the-caller"


def misbehave(gateway):
    """Puts a caller's own word wherever it can go."""
    headers = {"Maskgate-Subject": CHOSEN, "Maskgate-Conversation": CHOSEN, "User-Agent": CHOSEN}
    gateway.send(f"/partner/{CHOSEN}?{CHOSEN}", json=[EMAIL], headers=headers)
    gateway.send("/partner", CHOSEN.upper())
    gateway.send(f"/{CHOSEN}")
    gateway.send("/partner", headers={"Maskgate-Purpose": CHOSEN})
    gateway.send("/partner", headers={"Maskgate-Key": CHOSEN})


def is_discreet(text):
    return CHOSEN not in text.lower() and EMAIL not in text


def test_metrics_count_what_crossed(gateway, partner):
    partner.answer = lambda request: Reply(b"[1]", status=200 if request.body else 503)
    gateway.send("/partner", json=[EMAIL, OTHER_EMAIL, PHONE])
    gateway.send("/partner")
    gateway.send("/_maskgate/mask?recipient=partner&dry_run", json=[EMAIL])

    read = partial(metric, gateway)
    assert read("findings_total", kind="email", action="token") == 2 and read("findings_total") == 3
    assert read("sent_bytes_total", recipient="partner") == len(partner.received[0].body)
    assert read("received_bytes_total", recipient="partner") == 6
    assert read("replies_total", status="2xx") == read("replies_total", status="5xx") == 1
    assert read("recipient_seconds_count", recipient="partner") == read("forwarded_total") == 2
    assert read("clearing_seconds_count") == 3 and read("clearing_seconds_sum") > 0
    assert read("open_connections", listener="proxy") == 1 and read("open_streams") == 0

    misbehave(gateway)
    assert is_discreet(gateway.admin("GET", "/metrics").text)


def test_a_websocket_counts_while_it_is_open(gateway_for, talker):
    gateway = gateway_for(talker)
    with talker.connect(gateway) as socket:
        socket.send("hello")
        socket.recv(10)
        assert metric(gateway, "open_streams", sort="websocket") == metric(gateway, "open_streams") == 1
        assert metric(gateway, "sent_bytes_total") == metric(gateway, "received_bytes_total") == 5
    eventually(lambda: metric(gateway, "open_streams") == 0)


def test_every_line_of_a_json_log_is_an_object(gateway_for, partner):
    gateway = gateway_for(partner, env={"MASKGATE_LOG_FORMAT": "json", "RUST_LOG": "trace"})
    reply = gateway.send("/partner", json=[EMAIL])
    misbehave(gateway)
    gateway.stop()

    lines = [json.loads(line) for line in gateway.log.read_text().splitlines()]
    assert all({"timestamp", "level", "message"} <= line.keys() for line in lines)
    [cleared] = [line for line in lines if line.get("attestation") == reply.headers["Maskgate-Attestation"]]
    assert (cleared["agent"], cleared["recipient"]) == ("support", "partner")
    assert "unknown_agent" in [line.get("code") for line in lines]
    assert is_discreet(gateway.log.read_text())

    edit(gateway, "url =", "uri =")
    assert "maskgate.toml:" in json.loads(gateway.command("serve", check=False).stderr)["message"]


@pytest.fixture
def collector(make_partner):
    return make_partner(lambda _: Reply(b"{}"))


@pytest.fixture
def traced(gateway_for, partner, collector):
    def make(traces="", recipient=""):
        table = f'[traces]\nurl = "{collector.url}/v1/traces"\n'
        table += 'credential = { header = "X-Key", value_env = "K" }'
        return gateway_for(partner, f"{recipient}\n{table}\n{traces}", env={"K": "collector-key"})

    return make


def spans(gateway, collector):
    """Stops the gateway, and reads what it sent with OTLP's own definitions, which are strict."""
    gateway.process.terminate()
    gateway.process.wait(20)

    def as_protobuf(pairs):
        return {k: base64.b64encode(bytes.fromhex(v)).decode() if k.endswith("Id") else v for k, v in pairs}

    documents = [json.loads(request.body, object_pairs_hook=as_protobuf) for request in collector.received]
    exports = [ParseDict(document, ExportTraceServiceRequest()) for document in documents]
    return [span for export in exports for span in export.resource_spans[0].scope_spans[0].spans]


def attributes(span):
    return {one.key: one.value.string_value or one.value.int_value for one in span.attributes}


def test_spans_join_the_agents_trace_and_lead_on_to_the_recipient(traced, partner, collector):
    gateway = traced()
    reply = gateway.send("/partner", json=[EMAIL], headers=TRACED)
    eventually(lambda: collector.received)
    exchange, forward = spans(gateway, collector)

    assert (collector.last.target, collector.last.headers["X-Key"]) == ("/v1/traces", "collector-key")
    assert (exchange.kind, forward.kind) == (Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CLIENT)
    assert exchange.trace_id.hex() == forward.trace_id.hex() == TRACE
    assert (exchange.parent_span_id.hex(), forward.parent_span_id) == (PARENT, exchange.span_id)
    assert partner.last.headers["traceparent"] == f"00-{TRACE}-{forward.span_id.hex()}-01"
    assert partner.last.headers["tracestate"] == "shop=blue"
    assert exchange.start_time_unix_nano < forward.start_time_unix_nano < forward.end_time_unix_nano
    assert forward.end_time_unix_nano <= exchange.end_time_unix_nano
    assert attributes(exchange) == {
        "http.request.method": "POST",
        "http.response.status_code": 200,
        "maskgate.agent": "support",
        "maskgate.recipient": "partner",
        "maskgate.purpose": "support",
        "maskgate.attestation": reply.headers["Maskgate-Attestation"],
    }


def test_refusals_have_spans_and_strangers_and_callers_words_none(traced, collector):
    gateway = traced()
    misbehave(gateway)
    sent = spans(gateway, collector)

    refusals = [attributes(span).get("maskgate.refusal") for span in sent if span.name == "exchange"]
    assert refusals == [None, None, "unknown_recipient", "purpose_not_declared"]
    assert Status.STATUS_CODE_ERROR in [span.status.code for span in sent]
    assert all(is_discreet(request.body.decode()) for request in collector.received)


def test_what_is_not_sampled_passes_untouched(traced, partner, collector):
    gateway, unsampled = traced("sample = 0.0"), f"00-{TRACE}-{PARENT}-00"
    gateway.send("/partner")
    gateway.send("/partner", headers={"traceparent": unsampled})
    assert [request.headers["traceparent"] for request in partner.received] == [None, unsampled]
    gateway.send("/partner", headers=TRACED)
    assert len(spans(gateway, collector)) == 2


def test_a_masked_or_signed_traceparent_is_not_written_over(traced, partner):
    traced(recipient='fields = { "header:traceparent" = "account" }').send("/partner", headers=TRACED)
    assert TOKEN.fullmatch(partner.last.headers["traceparent"])
    traced().send("/partner", headers={**TRACED, "Signature": "sig=:YQ==:"})
    assert partner.last.headers["traceparent"] == TRACED["traceparent"]


def test_with_traces_off_any_traceparent_passes_as_it_came(gateway, partner):
    some = random.Random(1).randbytes
    sent = [f"00-{some(16).hex()}-{some(8).hex()}-01" for _ in range(300)]
    for value in sent:
        gateway.send("/partner", headers={"traceparent": value})
    assert [request.headers["traceparent"] for request in partner.received] == sent


def test_a_collector_that_fails_costs_only_spans(traced, collector):
    collector.answer = lambda _: Reply(status=503)
    gateway = traced()
    assert gateway.send("/partner").ok
    eventually(lambda: metric(gateway, "dropped_spans_total") == 2)
