"""Times maskgate: requests beside nginx and any installed peer, and each feature at scale.

Exits with 1 if something could not be timed. A missed target is only reported.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from . import (
    aliases,
    audit,
    formats,
    growth,
    large,
    memory,
    overhead,
    postgres,
    proxies,
    quarantine,
    requests,
    start,
    streams,
    subjects,
    topics,
    upstream,
    vault,
)
from .report import Table
from .rig import Failure, Rig, find, load_echo_module, require

TARGET = Path(__file__).resolve().parents[2] / "target"
PARTS = (
    *("requests", "history", "latency", "workers", "tunnels", "streams", "formats", "aliases", "topics"),
    *("subjects", "start", "memory", "large", "quarantine", "growth", "postgres", "vault", "log"),
)
CHOICES = (*PARTS, *requests.SIZES, *proxies.NAMES)


def main() -> int:
    options = parse()
    # Leaving by an exception stops the servers and removes their folders.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    tables = {}
    try:
        with prepare(options) as rig:
            for key, table in run(rig, options):
                tables[key] = table
                print(*table.lines(), "", sep="\n", file=sys.stderr if options.json else None, flush=True)
    except Failure as failure:
        print(f"bench/speed: {failure}", file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps({key: asdict(table) for key, table in tables.items()}, indent=2))
    return int(any(table.failures for table in tables.values()))


def run(rig: Rig, options: argparse.Namespace) -> Iterator[tuple[str, Table]]:
    only, database = options.only, options.postgres

    def chosen(group: Sequence[str]) -> list[str]:
        return [name for name in group if name in only] or list(group)

    parts = chosen(PARTS) if not only or set(only) & set(PARTS) else ["requests"]
    names = [name for name in chosen(proxies.NAMES) if name not in proxies.PEERS or name in rig.programs]
    with upstream.start(rig) as recipient:
        if "requests" in parts:
            for size in chosen(list(requests.SIZES)):
                yield f"requests-{size}", requests.run(rig, recipient, requests.SIZES[size], names)
        if "history" in parts:
            yield "history", requests.history(rig, recipient, names)
        if "latency" in parts:
            yield "latency", overhead.latency(rig, recipient)
        if "workers" in parts:
            yield "workers", overhead.workers(rig, recipient)
        if "tunnels" in parts:
            for size in chosen(["1k", "16k"]):
                yield f"tunnels-{size}", overhead.tunnelled(rig, recipient, requests.SIZES[size])
            yield "new-tunnels", overhead.new_tunnels(rig, recipient)
        if "streams" in parts:
            yield "streams", streams.run(rig)
        if "formats" in parts:
            yield "formats", formats.run(rig, recipient)
        if "aliases" in parts:
            for size in chosen(list(requests.SIZES)):
                yield f"aliases-{size}", aliases.run(rig, recipient, requests.SIZES[size])
        if "topics" in parts:
            for size in chosen(list(requests.SIZES)):
                yield f"topics-{size}", topics.run(rig, recipient, requests.SIZES[size])
        if "subjects" in parts:
            yield from subjects.run(
                rig, recipient, {size: requests.SIZES[size] for size in chosen(["1k", "16k"])}
            )
        if "start" in parts:
            yield "start", start.run(rig, recipient)
        if "memory" in parts:
            yield "memory", memory.run(rig, recipient)
        if "large" in parts:
            yield from large.run(rig, recipient)
        if "quarantine" in parts:
            yield "quarantine", quarantine.run(rig, recipient)
        if "growth" in parts:
            yield "growth", growth.run(rig, recipient)
        if "postgres" in parts and database:
            for size in chosen(["1k", "16k"]):
                yield f"postgres-{size}", postgres.run(rig, recipient, requests.SIZES[size], database)
        if "vault" in parts:
            folder = vault.filled(options.vault or rig.folder(), options.entries, lambda: filler(options))
            sizes = {size: requests.SIZES[size] for size in chosen(["1k", "16k"])}
            yield from vault.run(rig, recipient, folder, sizes)
    if "log" in parts:
        yield from audit.run(rig, filler(options))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON, and the tables to standard error")
    parser.add_argument("--seconds", type=int, default=5, help="the least length of a load (default: 5)")
    parser.add_argument(
        "--only",
        type=lambda names: names.split(","),
        default=[],
        metavar="NAME,...",
        help=f"parts to run, and sizes and proxies for the requests: {', '.join(CHOICES)}",
    )
    parser.add_argument(
        "--maskgate", type=Path, metavar="FILE", help="the binary (default: build target/release/maskgate)"
    )
    parser.add_argument(
        "--scratch", type=Path, default=TARGET, metavar="FOLDER", help="a disk for state (default: target)"
    )
    parser.add_argument("--postgres", metavar="URL", help="a scratch database on this machine, for that part")
    parser.add_argument("--fill", type=Path, metavar="FILE", help="the store's example (default: build it)")
    parser.add_argument(
        "--entries", type=int, default=10_000_000, help="the size of the large vault (default: 10000000)"
    )
    parser.add_argument("--vault", type=Path, metavar="FOLDER", help="keep that vault here, or use it again")
    options = parser.parse_args()
    if "postgres" in options.only and not options.postgres:
        parser.error("the part postgres needs --postgres")
    if unknown := [name for name in options.only if name not in CHOICES]:
        parser.error(f"--only does not know {unknown[0]!r}; choose from {', '.join(CHOICES)}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    return options


@contextmanager
def prepare(options: argparse.Namespace) -> Iterator[Rig]:
    if sys.platform != "linux" or len(cores := sorted(os.sched_getaffinity(0))) < 2:
        raise Failure("this needs Linux and two cores")
    programs = {name: require(name) for name in ("wrk", "nginx", "openssl", "time")}
    load_echo_module(programs["nginx"])  # so that its absence shows before a long build
    for peer in proxies.PEERS:
        if path := find(peer):
            programs[peer] = path
        else:
            absent = f"{peer} is not installed; `cargo install {peer}-cli` adds it"
            if peer in options.only:
                raise Failure(absent)
            print(absent, file=sys.stderr)
    scratch = options.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    if subprocess.check_output(["stat", "-f", "-c", "%T", scratch], text=True).strip() in ("tmpfs", "ramfs"):
        raise Failure(f"{scratch} is in memory, where a sync is free; give --scratch a folder on a disk")
    binary = (options.maskgate or build()).resolve()
    if not (binary.is_file() and os.access(binary, os.X_OK)):
        raise Failure(f"{binary} is not a program")
    # wrk and this process's threads inherit the load's core.
    os.sched_setaffinity(0, cores[:1])
    with tempfile.TemporaryDirectory(prefix="speed-", dir=scratch) as folder:
        yield Rig({**programs, "maskgate": str(binary)}, Path(folder), cores[0], cores[-1], options.seconds)


def filler(options: argparse.Namespace) -> Path:
    return Path(options.fill or build("--example", "fill").parent / "examples/fill").resolve()


def build(*targets: str) -> Path:
    command = ["build", "--release", "--locked", "--target-dir", str(TARGET), *targets]
    if not (cargo := find("cargo")) or subprocess.run([cargo, *command], cwd=TARGET.parent).returncode:
        raise Failure("`cargo build --release` failed; fix it, or name a binary with --maskgate")
    return TARGET / "release/maskgate"
