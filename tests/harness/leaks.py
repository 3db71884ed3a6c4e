"""Looks for planted values where none may be."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from . import planted

# Tests make up addresses at that domain as they need them.
VALUES = [
    "@example.test",
    *planted.BY_KIND.values(),
    *(value.replace(" ", "") for value in [planted.PHONE, planted.CARD]),
    planted.NAME,
    *(address.split(",")[0] for address in [planted.ADDRESS, planted.OTHER_ADDRESS]),
    planted.NOTE,
]

Place = tuple[str, bytes]


def files(*paths: Path) -> Iterator[Place]:
    """Each file at or under `paths`."""
    for path in paths:
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            # A gateway that `run` started may be stopping just now.
            with suppress(FileNotFoundError):
                yield str(file), file.read_bytes()


def found(places: Iterable[Place], *more: str) -> list[str]:
    """In any letter case, as it is, in hex, or escaped for a URL."""
    spellings = {
        spelling.lower().encode(): value
        for value in [*VALUES, *more]
        for spelling in [value, value.encode().hex(), value.replace("@", "%40").replace(" ", "%20")]
    }
    lowered = ((name, content.lower()) for name, content in places)
    return [
        f"{value!r} is in {name}"
        for name, content in lowered
        for spelling, value in spellings.items()
        if spelling in content
    ]
