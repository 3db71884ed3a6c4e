"""Prints the tagger's training texts as JSON lines. The same packages and sets always give the same texts."""

import argparse
import json
import random
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from lexicon import TRAINING_SETS, faker_words, lookup, packaged

LOCALES = [
    "en_US", "en_US", "en_US", "en_GB", "en_IN", "en_IE", "en_NZ", "en_NG", "en_KE", "en_PK", "de_DE",
    "fr_FR", "es_ES", "es_MX", "it_IT", "pt_BR", "nl_NL", "pl_PL", "cs_CZ", "sv_SE", "da_DK", "no_NO",
    "fi_FI", "hu_HU", "ro_RO", "tr_TR", "hr_HR", "sl_SI", "id_ID", "is_IS", "et_EE", "lt_LT",
]  # fmt: skip
GERMAN_NOUN = re.compile(r"\w+(ung|eit|schaft|ion|nis|en|[tsbg]e|el|ie|ik|tät|ment|ag|and|uch|fall|haus)")
CASES: list[Callable[[str], str]] = [str, str.lower, str.upper]
# How often a made-up name is any from the census. Rare names teach the network to go by the sentence.
RARE_SHARE = 0.4
TRANSLATED = {"Django": "django", "django-allauth": "allauth", "django-oscar": "oscar", "wagtail": "wagtail"}
CODE = {
    "Django": "django",
    "numpy": "numpy",
    "pandas": "pandas",
    "pydantic": "pydantic",
    "rich": "rich",
    "Pygments": "pygments",
    "Jinja2": "jinja2",
}
CREDITS = re.compile(
    r"(?i)author|copyright|\(c\)|thanks|contribut|written|maintain|credit|\bby\b|\w@\w|et al|\[\d+\]"
)

Row = dict[str, Any]
# A stretch of text and its kind, which is empty outside any span.
Piece = tuple[str, str]

chance = random.Random(1)
faker = import_module("faker")
faker.Faker.seed(1)
fakers = {locale: faker.Faker(locale) for locale in LOCALES}
rare_names = [
    [line.split()[0].title() for line in packaged("names", f"names/dist.{part}").read_text().splitlines()]
    for part in ["female.first", "all.last"]
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="the folder of labelled sets")
    parser.add_argument("mail", type=Path, help="what label.py printed")
    arguments = parser.parse_args()
    sources = [labelled(arguments.sets / f"{name}.jsonl", copies=2, swaps=3) for name in TRAINING_SETS]
    sources += [labelled(arguments.mail, copies=1, swaps=1), framed(), code(), translations()]
    for document in chain(*sources):
        print(json.dumps(document))


def row(pieces: list[Piece], restyle: Callable[[str], str] = str) -> Row:
    text, spans = b"", []
    for piece, kind in pieces:
        start, text = len(text), text + restyle(piece).encode()
        if kind:
            spans.append({"start": start, "end": len(text), "kind": kind})
    return {"text": text.decode(), "spans": spans}


def pieces_of(document: Row) -> list[Piece]:
    text, done, pieces = document["text"].encode(), 0, []
    for span in sorted(document["spans"], key=lambda span: span["start"]):
        pieces += [(text[done : span["start"]], ""), (text[span["start"] : span["end"]], span["kind"])]
        done = span["end"]
    return [(piece.decode(), kind) for piece, kind in [*pieces, (text[done:], "")]]


def name(form: str, locale: str) -> str:
    source = fakers[locale]
    given, family = source.first_name(), source.last_name()
    if chance.random() < RARE_SHARE:
        given, family = (chance.choice(names) for names in rare_names)
    middle = chance.choices(["", f"{given[-1].upper()}. ", f"{source.first_name()} "], [12, 2, 1])[0]
    return str({"G": given, "F": family, "P": f"{given} {middle}{family}"}[form])


def labelled(path: Path, copies: int, swaps: int) -> Iterator[Row]:
    """Each text as it is, with other people's names in it, and now and then in one case."""
    for line in path.read_text().splitlines():
        pieces = pieces_of(json.loads(line))
        yield from [row(pieces)] * copies
        for _ in range(swaps * any(kind == "person" for _, kind in pieces)):
            yield row([(other_name(text) if kind == "person" else text, kind) for text, kind in pieces])
        if chance.random() < 0.3:
            yield row(pieces, chance.choices(CASES, [0, 5, 1])[0])


def other_name(like: str) -> str:
    other = name("P" if " " in like else chance.choice("GFF"), chance.choice(LOCALES))
    return other.lower() if like.islower() else other


def framed() -> Iterator[Row]:
    frequencies = lookup("de_lexeme_prob")
    names = set(faker_words("person", "^first_.*names|last_.*names", "[de][en]_*"))
    names |= set(faker_words("address", "cities|countries|states"))
    common = sorted(filter(str.istitle, frequencies), key=frequencies.get, reverse=True)[:60000]
    nouns = [word for word in common if GERMAN_NOUN.fullmatch(word) and word not in names]
    lexers = import_module("pygments.lexers").get_all_lexers(plugins=False)
    software = sorted(title for title, *_ in lexers if title.istitle() and title not in names)

    def fill(slot: str, locale: str) -> Piece:
        match slot:
            case "L":
                return fakers[locale].city(), "location"
            case "O":
                return fakers[locale].company(), "org"
            case "T":
                return chance.choice(software), "other"
            case "N":
                ranks = [int(len(nouns) * chance.random() ** 3) for _ in range(chance.choice([1, 1, 2]))]
                return "".join(nouns[rank] for rank in ranks).title(), ""
            case _:
                return name(slot, chance.choice([locale, chance.choice(LOCALES)])), "person"

    for line in Path(__file__).with_name("frames.txt").read_text().splitlines():
        if line.startswith("["):
            locale = line.strip("[]")
        elif not line.startswith("#"):
            parts = re.split(r"\{([A-Z])\}", line.replace("\\n", "\n"))
            for _ in range(60):
                pieces = [fill(part, locale) if index % 2 else (part, "") for index, part in enumerate(parts)]
                yield row(pieces, chance.choices(CASES, [30, 2, 1])[0])


def code() -> Iterator[Row]:
    """Source code, without the lines that credit people or use them as examples."""
    given = set(faker_words("person", "^first_.*names", "en_US")) - {"Mark", "Max", "Will", "May", "Grant"}
    for package, folder in CODE.items():
        files = sorted(
            path for path in packaged(package, folder).rglob("*.*") if path.suffix in (".py", ".js", ".h")
        )
        lines = [
            line for path in files if "tests" not in path.parts for line in path.read_text().splitlines()
        ]
        lines = [
            line
            for line in lines
            if not CREDITS.search(line) and given.isdisjoint(re.findall(r"\w+", line.title()))
        ]
        for start in chance.sample(range(0, len(lines), 20), min(len(lines) // 20, 1500)):
            yield {"text": "\n".join(lines[start : start + 20]), "spans": [], "partial": True}


def translations() -> Iterator[Row]:
    for language in ["de", "fr", "es"]:
        yield from ({"text": text, "spans": [], "partial": True} for text in [*messages(language)] * 2)


def messages(language: str) -> Iterator[str]:
    for package, folder in TRANSLATED.items():
        for path in sorted(packaged(package, folder).rglob(f"locale/{language}/LC_MESSAGES/*.po")):
            yield from re.findall(r'(?m)^msgstr\S* "(.+)"$', path.read_text().replace('"\n"', ""))[1:]


if __name__ == "__main__":
    main()
