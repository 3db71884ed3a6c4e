"""Prints how well and how fast maskgate's default detectors find personal data. See docs/detection.md."""

import argparse
import json
import os
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import accuracy_sets
import accuracy_sources
from accuracy_sets import Row

ROOT = Path(__file__).parents[1]
# What each labelled set was to the shipped rules and weights.
USES = {
    "ewt_b": "held out", "wnut_dev": "tuned", "ewt_a": "tuned", "presidio": "tuned", "tau_retail": "tuned",
    "usaddress": "tuned", "phones": "tuned", "neg_json": "tuned", "neg_logs": "tuned", "btc": "trained",
    "wikigold": "trained", "wnut_train": "trained",
}  # fmt: skip
# The sources that shaped no rule. Every other generated set counts as tuned.
HELD_OUT = ("faker_js", "mimesis_card", "mimesis_email", "mimesis_phone", "schwifty", "veles")
UNSCORED = {"location", "org", "other"}
TEXT_BYTES = 16384


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets and their scorer, score.py")
    parser.add_argument("--prose", type=Path, action="append", default=[], help="a further text to time")
    parser.add_argument("--binary", default=ROOT / "target/release/maskgate")
    parser.add_argument("--throughput", default=ROOT / "target/release/examples/throughput")
    parser.add_argument("--no-build", action="store_true", help="use the two programs as they are")
    arguments = parser.parse_args()
    if not arguments.no_build:
        build = ["cargo", "build", "--release", "--bin", "maskgate", "--example", "throughput"]
        subprocess.run(build, cwd=ROOT, check=True)

    scorer = runpy.run_path(str(arguments.data / "score.py"))
    labelled = {name: scorer["load"](arguments.data / f"{name}.jsonl") for name in USES}
    crates = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"), "registry/src")
    sets = labelled | accuracy_sets.generated() | accuracy_sources.sets(crates)
    sets |= accuracy_sets.code(crates) | accuracy_sets.translations()
    scores = {name: scorer["score"](rows, scan(arguments.binary, rows)) for name, rows in sets.items()}
    print_accuracy(scores)
    print_false_findings(scores)

    texts = {"prose with a value in every 300 bytes": accuracy_sets.prose()}
    texts["dense with names (wikigold)"] = "\n".join(row["text"] for row in labelled["wikigold"])
    texts["code (rust_crates)"] = "\n".join(row["text"] for row in sets["rust_crates"][:60])
    print_speed(arguments.throughput, texts | {path.name: path.read_text() for path in arguments.prose})


def scan(binary: Path, rows: list[Row]) -> list[Row]:
    """Runs without any configuration of the user's."""
    lines = "\n".join(json.dumps({"id": row["id"], "text": row["text"]}) for row in rows)
    with tempfile.TemporaryDirectory() as home:
        found = subprocess.check_output([binary, "scan", "--jsonl"], input=lines.encode(), env={"HOME": home})
    return [json.loads(line) for line in found.splitlines()]


def print_accuracy(scores: dict[str, Any]) -> None:
    print("| Set | Use | Kind | Values | Recall | Precision | Same kind |\n|---|---|---|--:|--:|--:|--:|")
    for name, score in scores.items():
        for kind, result in score["kinds"].items():
            if result["gold"] >= 10 and kind not in UNSCORED:
                shares = [f"{100 * (result[key] or 0):.1f}" for key in ["recall", "precision", "same_kind"]]
                use = USES.get(name, "held out" if name.startswith(HELD_OUT) else "tuned")
                print("|", " | ".join([name, use, kind, str(result["gold"]), *shares]), "|")


def print_false_findings(scores: dict[str, Any]) -> None:
    print("\n| Set without labels | KB | Findings per 100 KB |\n|---|--:|--:|")
    for name, score in scores.items():
        if not any(result["gold"] for result in score["kinds"].values()):
            print(f"| {name} | {score['bytes'] // 1000} | {score['fp_per_100kb']:.1f} |")


def print_speed(program: Path, texts: dict[str, str]) -> None:
    print("\n| Text, in pieces of 16 KiB | Detectors, MB/s | With the search for copies |\n|---|--:|--:|")
    for name, text in texts.items():
        pieces = "\0".join(text[at : at + TEXT_BYTES] for at in range(0, len(text), TEXT_BYTES))
        print(
            "|", " | ".join([name, *subprocess.check_output([program], input=pieces, text=True).split()]), "|"
        )


if __name__ == "__main__":
    main()
