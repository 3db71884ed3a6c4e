"""What a million subjects cost beside ten. The bodies and the load are those of `requests`.

Each subject has an invented name, email address and postal address, and one grant, which the recipient
requires. Both states are made by `subject import` and `grant import`. Ten subjects are named in turn, so the
traffic is the same and only the state differs. In the row `all named`, each request names a subject for the
first time, which also makes the keys of a new scope.
"""

import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random

from . import proxies
from .comparing import in_turns
from .load import Load
from .report import Figures, Table
from .requests import bodies
from .rig import Failure, Rig
from .upstream import Upstream

FEW, MANY = 10, 1_000_000
REQUIRED = 'consent = "required"\naccepts = ["address"]'
SYLLABLES = [
    start + vowel + end
    for start in "bcdfghjklmnprstvwz"
    for vowel in "aeiou"
    for end in ("", "l", "n", "r", "s")
]


def run(rig: Rig, upstream: Upstream, sizes: Mapping[str, int]) -> Iterator[tuple[str, Table]]:
    folders = {FEW: rig.folder(), MANY: rig.folder()}
    imports = Table("Importing subjects, and then a grant for each")
    for count, folder in folders.items():
        # This writes the configuration, and starts no server.
        proxies.maskgate(rig, upstream.port, settings=REQUIRED, folder=folder)
        for sort, rows in (("subject", people(count)), ("grant", grants(count))):
            imports.measure(f"{count:,} {sort}s", partial(imported, rig, folder, sort, rows, count))
    yield "imports", imports

    with ExitStack() as stack:
        few, many = (
            stack.enter_context(proxies.maskgate(rig, upstream.port, settings=REQUIRED, folder=folder))
            for folder in folders.values()
        )
        for name, size in sizes.items():
            table = Table(f"A million subjects beside ten, in requests of {size >> 10} KiB", {"cpu_us": 1.3})
            ten, million = (
                partial(Load, rig, "maskgate", proxy, upstream, bodies(size)) for proxy in (few, many)
            )
            in_turns(table, {"ten": partial(ten, FEW), "million": partial(million, FEW)})
            in_turns(table, {"million, all named": partial(million, MANY)}, rounds=1)
            table.compare("million", "ten")
            yield f"subjects-{name}", table


def imported(rig: Rig, folder: Path, sort: str, rows: Iterator[str], count: int) -> Figures:
    table = "\n".join(rows)
    start = time.monotonic()
    command = [*proxies.maskgate_command(rig), sort, "import", "-"]
    done = subprocess.run(command, input=table, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise Failure(done.stderr.strip())
    return {"per_second": count / (time.monotonic() - start)}


def people(count: int) -> Iterator[str]:
    random = Random(0)
    yield "subject,person,email,address"
    for number in range(count):
        given, family, street = ("".join(random.choices(SYLLABLES, k=length)).title() for length in (2, 3, 2))
        address = f"{random.randrange(1, 999)} {street} Road"
        yield f"s{number},{given} {family},{given}.{family}@larkpost.net,{address}"


def grants(count: int) -> Iterator[str]:
    yield "subject,recipient,purpose,kinds"
    yield from (f"s{number},v1,benchmark,address" for number in range(count))
