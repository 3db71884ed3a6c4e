"""Verifies an export as docs/audit.md describes it: python verify_export.py FILE PUBLIC_KEY"""

import json
import sys
from base64 import b64decode
from hashlib import sha256
from typing import Any

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def signed_lines(note: str, key: str) -> list[str]:
    name, key_id, public = key.split("+", 2)
    verifier = Ed25519PublicKey.from_public_bytes(b64decode(public)[1:])
    text, signatures = note.rsplit("\n\n", 1)
    for line in signatures.splitlines():
        _, signer, encoded = line.split(" ")
        signature = b64decode(encoded)
        if (signer, signature[:4].hex()) == (name, key_id):
            verifier.verify(signature[4:], f"{text}\n".encode())
            return text.split("\n")
    raise ValueError("a note is not signed with this key")


def node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def climb(leaf: bytes, index: int, size: int, proof: list[bytes]) -> tuple[bytes, list[bytes]]:
    """The root that an inclusion proof leads to, and the subtrees before the leaf, largest first."""
    if size == 1:
        require(index == 0 and not proof, "a proof does not fit the tree")
        return leaf, []
    half = 1 << (size - 1).bit_length() - 1
    if index < half:
        root, before = climb(leaf, index, half, proof[:-1])
        return node(root, proof[-1]), before
    root, before = climb(leaf, index - half, size - half, proof[:-1])
    return node(proof[-1], root), [proof[-1], *before]


def tree(leaves: list[bytes]) -> bytes:
    half = 1 << (len(leaves) - 1).bit_length() >> 1
    return node(tree(leaves[:half]), tree(leaves[half:])) if half else leaves[0]


def verify_log(lines: list[Any], size: int, root: bytes, is_run: bool) -> None:
    peaks: list[bytes] = []  # the roots of the complete subtrees so far
    for at, line in enumerate(lines):
        index, entry = line["index"], {part: line[part] for part in ("record", "key_id", "hmac")}
        leaf = sha256(b"\0" + rfc8785.dumps(entry)).digest()
        if at == 0 or not is_run:  # the first proof also stands in for archived records
            reached, peaks = climb(leaf, index, size, [b64decode(step) for step in line["proof"]])
            require(reached == root, f"record {index} is not in the log")
        if is_run:
            require(index == size - len(lines) + at, "the indexes have a gap")
            while index & 1:
                leaf, index = node(peaks.pop(), leaf), index >> 1
            peaks.append(leaf)
    if lines and is_run:
        while len(peaks) > 1:
            peaks[-2:] = [node(*peaks[-2:])]
        require(peaks == [root], "a record was changed")


def verify(path: str, key: str) -> int:
    with open(path, encoding="utf-8-sig") as file:
        lines = [json.loads(line) for line in file if line.strip()]
    require(lines and "checkpoint" in lines[-1], "the tail is cut")
    end = lines.pop()
    for handover in end.get("handovers", []):
        if handover.split("\n")[:2] == ["maskgate.handover.v1", key]:
            key = signed_lines(handover, key)[2]
            signed_lines(handover, key)
    name, size, root, *listed = signed_lines(end["checkpoint"], key)
    *contents, selection = signed_lines(end["contents"], key)
    positions = [line.get("log", 0) << 40 | line["index"] for line in lines]
    digest = sha256(b"".join(position.to_bytes(8, "big") for position in positions)).hexdigest()
    require(name == key.split("+")[0], "the checkpoint is of another log")
    require(contents == ["maskgate.export.v1", root, str(len(lines)), digest], "records were added or cut")

    heads = [head.split(" ")[1:] for head in listed] or [[size, root]]
    if listed:
        require(
            tree([sha256(b"\0" + head.encode()).digest() for head in listed]) == b64decode(root),
            "a head is wrong",
        )
    require(all(line.get("log", 0) in range(len(heads)) for line in lines), "a record is of no log")
    for log, (size, root) in enumerate(heads):
        verify_log(
            [line for line in lines if line.get("log", 0) == log],
            int(size),
            b64decode(root),
            selection == "all",
        )
    return len(lines)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(f"verified {verify(sys.argv[1], sys.argv[2].strip())} records")
    except InvalidSignature:
        sys.exit("not verified: a signature is wrong")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as fault:
        sys.exit(f"not verified: {fault}")
