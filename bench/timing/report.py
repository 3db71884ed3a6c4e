"""A part's figures, as a table or as JSON."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from http.client import HTTPException

from .rig import Failure

Figures = dict[str, float]

# The heading and the format of each figure, in the order of the columns.
COLUMNS = {
    "bytes": ("bytes", ",.0f"),
    "wal_bytes": ("WAL bytes", ",.0f"),
    "cpu_us": ("CPU µs", ",.1f"),
    "cpu_ns_per_byte": ("CPU ns/byte", ",.1f"),
    "per_second": ("per second", ",.0f"),
    "mb_per_second": ("MB/s", ",.0f"),
    "p50_ms": ("p50 ms", ",.2f"),
    "p99_ms": ("p99 ms", ",.2f"),
    "lone_p50_ms": ("lone p50 ms", ",.3f"),
    "added_ms": ("added ms", ",.3f"),
    "wall_ms": ("wall ms", ",.1f"),
    "cpu_ms": ("CPU ms", ",.1f"),
    "cpu_ms_tenfold": ("at 10x", ",.1f"),
    "rise_mib": ("rise MiB", ",.1f"),
    "rise_mib_tenfold": ("at 10x", ",.1f"),
    "job": ("job grows", ".0f"),
    "cpu_growth": ("CPU / job", ",.2f"),
    "memory_growth": ("MiB / job", ",.2f"),
    "signed": ("signed", ",.0f"),
    "idle_mib": ("idle MiB", ",.1f"),
    "kib_each": ("KiB each", ",.1f"),
    "times_body": ("x the body", ",.2f"),
    "peak_mib": ("peak MiB", ",.1f"),
    "busy": ("busy", ".0%"),
    "counted": ("counted", ",.0f"),
}
# These say how far to trust a row, and have no ratio.
DIAGNOSTICS = ("busy", "counted")


@dataclass
class Table:
    title: str
    # The most that a figure's ratio may be.
    target: Figures = field(default_factory=dict)
    # The most that a figure itself may be, in every row that has it.
    limit: Figures = field(default_factory=dict)
    figures: dict[str, Figures] = field(default_factory=dict)
    ratios: dict[str, Figures] = field(default_factory=dict)
    misses_target: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def measure(self, name: str, measure: Callable[[], Figures]) -> None:
        try:
            self.figures[name] = measure()
        except (Failure, HTTPException, OSError) as failure:
            self.failures[name] = str(failure)

    def compare(self, name: str, base: str) -> None:
        if name == base or not {name, base} <= self.figures.keys():
            return
        ours, theirs, label = self.figures[name], self.figures[base], f"{name} / {base}"
        ratios = {key: ours[key] / theirs[key] for key in ours if key not in DIAGNOSTICS and theirs.get(key)}
        self.ratios[label] = ratios
        if any(ratios[key] > most for key, most in self.target.items()):
            self.misses_target.append(label)

    def lines(self) -> Iterator[str]:
        keys = [key for key in COLUMNS if any(key in row for row in self.figures.values())]

        def line(label: str, cells: Mapping[str, str]) -> str:
            return (f"{label:42}" + "".join(f"{cells.get(key, ''):>12}" for key in keys)).rstrip()

        yield self.title
        yield line("", {key: COLUMNS[key][0] for key in keys})
        for name, row in self.figures.items():
            yield line(name, {key: format(value, COLUMNS[key][1]) for key, value in row.items()})
        for label, row in self.ratios.items():
            yield line(label, {key: f"{ratio:,.2f}x" for key, ratio in row.items()})
        for name, why in self.failures.items():
            yield f"{name} was not timed: {why}"
        for key, most in self.target.items() if self.ratios else ():
            yield f"Target, at most {most:g}x in {COLUMNS[key][0]}: {self._verdict(self.misses_target)}"
        for key, most in self.limit.items() if self.figures else ():
            over = [name for name, row in self.figures.items() if row.get(key, 0) > most]
            yield f"Target, at most {most:g} {COLUMNS[key][0]}: {self._verdict(over)}"

    def _verdict(self, misses: list[str]) -> str:
        if misses:
            return f"missed by {'; '.join(misses)}"
        return "met by those timed" if self.failures else "met"
