"""The process that reads a PDF ends when it takes too long."""

import contextlib
import os
import signal
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BINARY, refusal

from .test_pdf import LINE, MASKED, PDF, ask, pdf, text_seen
from .test_pdf_layout import stream


def busy():
    """Forty drawings, each of which draws the next twice."""
    forms = [stream(b"/Subtype/Form", b"/X%d Do " % (index + 1) * 2) for index in range(40)]
    return pdf(zlib.compress(b"/X0 Do"), more=[*forms, stream(b"/Subtype/Form", b"")])


def test_it_is_killed_after_ten_seconds_of_cpu_time():
    before = os.times()

    done = subprocess.run([BINARY, "extract-text"], input=f"{PDF}\n".encode() + busy(), timeout=200)

    assert -done.returncode in (signal.SIGKILL, signal.SIGXCPU)
    assert 9 < sum(os.times()[2:4]) - sum(before[2:4]) < 12


def test_one_that_hangs_is_killed_and_holds_up_no_other(gateway, partner):
    tasks = Path(f"/proc/{gateway.process.pid}/task")
    if not list(tasks.glob("*/children")):
        pytest.skip("this system does not show a process's children")

    with ThreadPoolExecutor() as pool:
        reply, children = pool.submit(ask, gateway, busy(), timeout=90), []
        while not children and not reply.done():
            time.sleep(0.5)
            children = [int(id) for task in tasks.glob("*/children") for id in task.read_text().split()]
        os.kill(children[0], signal.SIGSTOP)
        assert ask(gateway, pdf(LINE)).ok and not reply.done()

    assert refusal(reply.result()) == "unreadable" and "longer than the limit" in reply.result().text
    stat = Path(f"/proc/{children[0]}/stat")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        assert stat.read_text().rpartition(")")[2].split()[0] != "T"


def test_thousands_of_pages_are_read_within_the_limit(gateway, partner):
    reply = ask(gateway, pdf(*["Boots"] * 8000, LINE), timeout=90)

    assert reply.ok and text_seen(partner).endswith(MASKED)
