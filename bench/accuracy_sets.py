"""The sets that the accuracy benchmark makes for itself: generated values, and text that should hold none."""

import json
import random
import re
import string
import sysconfig
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# The rules were tuned on other draws than this seed gives.
SEED = 3
CREDIT = re.compile(r"(?im)^.*(?:author|copyright|\(c\)|(?:written|contributed) by|\w@\w+\.\w).*$")
FRAMES = [
    "{}",
    "Please use {} from now on.",
    "note: {}",
    '{{"value": "{}"}}',
    "I wrote down {}, is that right?",
]
ADDRESS_LOCALES = "en_GB en_CA en_AU de_DE de_AT de_CH fr_FR es_ES it_IT nl_NL pt_BR pl_PL sv_SE da_DK fi_FI"
PHONE_LOCALES = "en_US en_GB en_IN en_AU de_DE fr_FR es_ES it_IT nl_NL pt_BR pl_PL sv_SE ja_JP tr_TR"
# `#` stands for a letter or digit, `%` for a hex digit and `^` for a capital or digit. The count follows.
SECRETS = [
    "sk-#48", "sk-proj-#74_#40", "sk-ant-api03-#93AA", "AKIA^16", "AIza#35", "ghp_#36", "github_pat_#22_#59",
    "glpat-#20", "xoxb-123456789012-1234567890123-#24", "sk_live_#24", "hf_#34", "npm_#36", "SG.#22.#43",
    "eyJ#17.eyJ#60.#43", "aws_secret_access_key = |#40", "DB_PASSWORD=|#14", "Authorization: Bearer |#40",
    "X-Api-Key: |%32", "AccountKey=|#86==", "client_secret: |#32", "token=|%40",
]  # fmt: skip
ALPHABETS = {
    "#": string.ascii_letters + string.digits,
    "%": "0123456789abcdef",
    "^": string.ascii_uppercase + "234567",
}


def generated() -> dict[str, list[Row]]:
    faker = import_module("faker")
    faker.Faker.seed(SEED)
    chance = random.Random(SEED)

    def values(method: str, locales: str, count: int) -> list[str]:
        sources = [faker.Faker(locale) for locale in locales.split()]
        return [getattr(source, method)() for source in sources for _ in range(count)]

    def secret(form: str) -> str:
        return re.sub(
            r"([#%^])(\d+)", lambda run: "".join(chance.choices(ALPHABETS[run[1]], k=int(run[2]))), form
        )

    ibans = values("iban", "en_GB de_DE fr_FR es_ES it_IT nl_NL pl_PL", 50)
    phones = [f"Phone: |{phone}" for phone in values("phone_number", PHONE_LOCALES, 30)]
    return {
        "faker_address_us": framed("address", values("address", "en_US", 300)),
        "faker_address_world": framed("address", values("address", ADDRESS_LOCALES, 30)),
        "faker_email": framed("email", values("email", "en_US de_DE fr_FR", 100)),
        "faker_card": framed(
            "card", [f"card |{grouped(card)}" for card in values("credit_card_number", "en_US", 300)]
        ),
        "faker_iban": framed("iban", map(grouped, ibans)),
        "faker_phone": framed("phone", phones),
        "made_secrets": framed("secret", map(secret, SECRETS * 15)),
    }


def grouped(value: str) -> str:
    return random.Random(value).choice(["", " ", "-"]).join(re.findall(".{1,4}", value))


def framed(kind: str, values: Iterable[str]) -> list[Row]:
    """What stands before a `|` in a value is context, and no part of the span."""
    rows = []
    for number, value in enumerate(values):
        lead, _, value = value.rpartition("|")
        before, after = FRAMES[number % len(FRAMES)].format("\0").split("\0")
        start = len((before + lead).encode())
        span = {"start": start, "end": start + len(value.encode()), "kind": kind}
        rows.append({"id": str(number), "text": before + lead + value + after, "spans": [span]})
    return rows


def code(crates: Path) -> dict[str, list[Row]]:
    """Real code credits real people, so each sample is also given without the lines that do."""
    library = Path(sysconfig.get_path("stdlib"))
    modules = (path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    samples = {"python_stdlib": sample(modules), "rust_crates": sample(crates.rglob("*.rs"))}
    samples |= {
        f"{name}, no credits": [CREDIT.sub("", text) for text in texts] for name, texts in samples.items()
    }
    return {name: unlabelled(texts) for name, texts in samples.items()}


def sample(paths: Iterable[Path]) -> list[str]:
    files = sorted(paths)
    chosen = random.Random(SEED).sample(files, min(len(files), 1000))
    return [path.read_text(errors="replace")[:16384] for path in chosen]


def translations() -> dict[str, list[Row]]:
    """The messages of JupyterLab, which are about nobody."""

    def messages(locale: str) -> list[str]:
        package = f"jupyterlab_language_pack_{locale}"
        path = distribution(package).locate_file(f"{package}/locale/{locale}/LC_MESSAGES/jupyterlab.json")
        return [forms[0] for key, forms in json.loads(path.read_text()).items() if key]

    return {
        f"jupyterlab_{locale[:2]}": unlabelled(messages(locale)) for locale in ["de_DE", "fr_FR", "es_ES"]
    }


def unlabelled(texts: Iterable[str]) -> list[Row]:
    return [{"id": str(number), "text": text, "spans": []} for number, text in enumerate(texts)]


def prose() -> str:
    """Sentences of common words in random order, with a value after every few."""
    source = import_module("faker").Faker("en_US")
    source.seed_instance(SEED)
    makers = [source.email, source.basic_phone_number, source.credit_card_number, source.iban, source.ipv4]
    return " ".join(
        f"{source.sentence(20)} {source.sentence(20)} Use {make()} for it." for make in makers * 200
    )
