"""Prints the licences of the crates that the binary is built from, for the platform given."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE")


def main(platform: str) -> None:
    command = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", platform]
    crates = dependencies(json.loads(subprocess.check_output(command)))
    users = defaultdict(list)
    print("maskgate is built from these crates.\n")
    for crate in crates:
        print(crate["name"], crate["version"], f"({crate['license']})", crate["repository"] or "")
        for file in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
            if file.name.upper().startswith(NAMES) and file.suffix != ".rs" and file.is_file():
                users[file.read_text("utf-8", "replace").strip()].append(crate["name"])
    for text, names in users.items():
        print(f"\n\n==== {', '.join(dict.fromkeys(names))} ====\n\n{text}")


def dependencies(metadata: Any) -> list[Any]:
    """Without the workspace's own crates, and without those that only tests and build scripts use."""
    crates = {crate["id"]: crate for crate in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    reached, waiting = set(), [key for key, crate in crates.items() if crate["name"] == "maskgate"]
    while waiting:
        if (key := waiting.pop()) not in reached:
            reached.add(key)
            waiting += [to["pkg"] for to in edges[key] if any(use["kind"] is None for use in to["dep_kinds"])]
    return [crate for key, crate in crates.items() if key in reached and crate["source"]]


if __name__ == "__main__":
    main(sys.argv[1])
