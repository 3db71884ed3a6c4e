"""CPU per streamed event, in maskgate and in nginx with `proxy_buffering off`.

100 chat completions stream at once. The model is a stand-in that writes each OpenAI-style delta by itself,
one word every 20 ms or so, so a proxy reads about one event at a time. Each request plants one value. The
model repeats it as it arrived, split over three events in every fifty or so, so maskgate has to hold back
and restore a mask there.

CPU and events are counted only while all streams are open, which leaves out the cost of the requests. The
figure stands only if events reached the clients meanwhile, the model saw no value through maskgate, and every
client got exactly the text with its own value.
"""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from random import Random

from . import proxies, text
from .report import Figures, Table
from .rig import HOST, PATIENCE_SECONDS, Failure, Rig, Server, listen

STREAMS = 100
PAUSE_SECONDS = 0.02
WORDS = [f" {word}" for sentence in text.SENTENCES[:4] for word in sentence.split()]


@dataclass
class Traffic:
    """What the model and the clients have done. Threads count by appending, which needs no lock."""

    prompts: list[str] = field(default_factory=list)
    sent: list[None] = field(default_factory=list)
    received: list[None] = field(default_factory=list)
    opened: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    ending: threading.Event = field(default_factory=threading.Event)


def run(rig: Rig) -> Table:
    table = Table(f"Streamed events, in {STREAMS} streams at once", target={"cpu_us": 1.5})
    for name in ("nginx", "maskgate"):
        table.measure(name, partial(measure, rig, name))
    table.compare("maskgate", "nginx")
    return table


def measure(rig: Rig, name: str) -> Figures:
    traffic = Traffic()
    values = [text.email(Random(seed)) for seed in range(STREAMS)]
    start = proxies.maskgate if name == "maskgate" else partial(proxies.nginx, buffering=False)
    with listen(model(traffic)) as port, start(rig, port) as proxy, ThreadPoolExecutor(STREAMS) as pool:
        clients = [pool.submit(follow, proxy.port, value, traffic) for value in values]
        try:
            figures = watch(proxy, traffic, rig.seconds)
        finally:
            traffic.ending.set()
            for client in clients:
                client.result()
    if name == "maskgate" and any(value in prompt for prompt in traffic.prompts for value in values):
        raise Failure("a planted value was not masked")
    return figures


def watch(proxy: Server, traffic: Traffic, duration: int) -> Figures:
    def counters() -> tuple[float, ...]:
        return time.monotonic(), proxy.cpu_seconds(), len(traffic.sent), len(traffic.received)

    if not all(traffic.opened.acquire(timeout=PATIENCE_SECONDS) for _ in range(STREAMS)):
        raise Failure("not every stream opened")
    before = counters()
    time.sleep(duration)
    seconds, cpu, sent, received = (now - then for now, then in zip(counters(), before, strict=True))
    if not sent or received < 0.9 * sent:
        raise Failure(f"only {received} of {sent} events arrived: the proxy holds them, or its core is busy")
    return {"cpu_us": cpu / sent * 1e6, "per_second": sent / seconds, "busy": cpu / seconds, "counted": sent}


def follow(port: int, value: str, traffic: Traffic) -> None:
    request = {"model": "bench", "stream": True, "messages": [{"role": "user", "content": value}]}
    headers = {**proxies.HEADERS, "Content-Type": "application/json"}
    with closing(HTTPConnection(HOST, port, PATIENCE_SECONDS)) as connection:
        try:
            connection.request("POST", proxies.PATH, json.dumps(request).encode(), headers)
            reply = connection.getresponse()
        finally:
            traffic.opened.release()
        if reply.status != 200:
            raise Failure(f"status {reply.status}: {reply.read(300).decode(errors='replace')}")
        content = bytearray()
        while piece := reply.read1():
            content += piece
            traffic.received += [None] * piece.count(b"\n\n")
    # Parsing waits until the end, to leave the core to the model's pacing.
    events = [json.loads(line[5:]) for line in content.splitlines() if line.startswith(b"data: {")]
    answer = "".join(event["choices"][0]["delta"].get("content", "") for event in events)
    if not answer or answer.replace("".join(deltas(value)), ""):
        raise Failure("a stream was not restored exactly")


def model(traffic: Traffic) -> type[BaseHTTPRequestHandler]:
    class Model(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][0]["content"]
            traffic.prompts.append(prompt)
            self.send_response_only(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            with suppress(ConnectionError):
                self.stream([event({"content": delta}) for delta in deltas(prompt)])

        def stream(self, events: list[bytes]) -> None:
            random = Random(len(traffic.prompts))
            self.wfile.write(event({"role": "assistant", "content": ""}))
            while not traffic.ending.is_set():
                for each in events:
                    time.sleep(PAUSE_SECONDS * random.uniform(0.5, 1.5))
                    self.wfile.write(each)
                    traffic.sent.append(None)
            self.wfile.write(event({}, "stop") + chunk("data: [DONE]\n\n") + chunk(""))

    return Model


def deltas(value: str) -> list[str]:
    third = len(value) // 3
    return [*WORDS[:20], f" {value[:third]}", value[third : 2 * third], value[2 * third :], *WORDS[20:]]


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    data = {
        "id": "chatcmpl-bench",
        "object": "chat.completion.chunk",
        "created": 1_700_000_000,
        "model": "bench",
        "system_fingerprint": "fp_bench",
        "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}],
    }
    return chunk(f"data: {json.dumps(data, separators=(',', ':'))}\n\n")


def chunk(content: str) -> bytes:
    return f"{len(content):x}\r\n{content}\r\n".encode()
