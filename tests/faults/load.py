"""Agents that keep sending new values."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

numbers = count()


def document(number):
    """One value is new, and one is shared with requests that are under way."""
    return {"number": number, "to": [f"q{number}@example.test", f"r{number // 9}@example.test"]}


def original(masked):
    return document(masked["number"])


@contextmanager
def repeating(*actions, pause=0.0):
    """Calls each action again and again, with a new number, on a thread of its own."""
    is_done = Event()

    def repeat(action):
        while not is_done.is_set():
            action(next(numbers))
            time.sleep(pause)

    with ThreadPoolExecutor(len(actions)) as pool:
        threads = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            is_done.set()
    for thread in threads:
        thread.result()
