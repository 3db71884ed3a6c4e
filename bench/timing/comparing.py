"""Two ways to compare: loads that take turns, and a lone connection beside other work."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from multiprocessing import get_context

from .load import Load
from .report import Figures, Table
from .requests import CONNECTIONS
from .rig import Failure, Rig, Server
from .text import Body
from .upstream import Upstream

ROUNDS = 3


def side_by_side(
    table: Table,
    rig: Rig,
    upstream: Upstream,
    gateways: Mapping[str, AbstractContextManager[Server]],
    bodies: Sequence[Body],
) -> None:
    """Starts the gateways, loads them in turns, and compares the last with each of the others."""
    with ExitStack() as stack:
        load = partial(Load, rig, "maskgate", upstream=upstream, bodies=bodies)
        in_turns(table, {name: partial(load, stack.enter_context(one)) for name, one in gateways.items()})
    *others, last = gateways
    for other in others:
        table.compare(last, other)


def in_turns(table: Table, makers: Mapping[str, Callable[[], Load]], rounds: int = ROUNDS) -> None:
    """Keeps each load's cheapest round, since the others mostly measure what else the machine was doing."""
    loads = {name: make() for name, make in makers.items()}
    for name, load in [*loads.items()] * rounds:
        figures = load.saturated(CONNECTIONS) | {"peak_mib": load.proxy.peak_mib()}
        load.proxy.settle()
        table.figures[name] = min(figures, table.figures.get(name, figures), key=lambda row: row["cpu_us"])


def latency(load: Load) -> Figures:
    p50, p99 = load.lone_ms()
    return {"p50_ms": p50, "p99_ms": p99, "peak_mib": load.proxy.peak_mib()}


@contextmanager
def repeating(work: Callable[[], object]) -> Iterator[None]:
    def repeat() -> None:
        while True:
            work()

    process = get_context("fork").Process(target=repeat)
    process.start()
    try:
        yield
        if not process.is_alive():
            raise Failure("the work beside the small requests failed")
    finally:
        process.kill()
        process.join()
