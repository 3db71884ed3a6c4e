"""Subjects and grants from CSV and JSON Lines."""

import json
import sqlite3
import subprocess
import time

import pytest

from harness import BINARY
from harness.planted import ADDRESS, EMAIL, NAME, OTHER_EMAIL, PHONE

SUBJECTS = (
    f'subject,person,email,phone,address\nquinn,{NAME},{EMAIL},{PHONE},"{ADDRESS}"\nzed,,{OTHER_EMAIL},,\n'
)
VALUES = {
    "quinn": {"person": [NAME], "email": [EMAIL], "phone": [PHONE], "address": [ADDRESS]},
    "zed": {"email": [OTHER_EMAIL]},
}
GRANTS = """subject,recipient,purpose,kinds,expires_at
quinn,partner,support,email;phone,2099-03-25
zed,partner,support,,
"""


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, 'accepts = ["email", "phone"]')


def load(gateway, sort, content, *options, check=True):
    file = gateway.folder / "import"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    done = gateway.command(sort, "import", str(file), "--json", *options, check=check)
    return tuple(json.loads(done.stdout).values()) if check else done.stderr


def values(gateway):
    subjects = gateway.admin("GET", "/v1/subjects").json()["items"]
    return {one["id"]: gateway.admin("GET", f"/v1/subjects/{one['id']}").json()["values"] for one in subjects}


def grants(gateway):
    listed = gateway.admin("GET", "/v1/grants").json()["items"]
    return sorted(
        (one["subject"], one["kinds"], one["expires_at"], bool(one["withdrawn_at"])) for one in listed
    )


@pytest.mark.parametrize(
    "content",
    [
        SUBJECTS,
        "\ufeffCustomers, exported today\r\n\r\n" + SUBJECTS.replace("\n", "\r\n,,,,\r\n"),
        SUBJECTS.encode("utf-16"),
        "ID; Full Name; E-Mail; Phone Number; Address\n"
        f"quinn; {NAME}; {EMAIL}; '{PHONE}; {ADDRESS}\nzed;;{OTHER_EMAIL};N/A",
        "customerId\tfirstName\tlastName\temail 1\tphone\taddress\n"
        f"quinn\tQuinn\tTate\t{EMAIL}\nzed\t\t\t{OTHER_EMAIL}\nquinn\t\t\t\t{PHONE}\t{ADDRESS}\n",
        "\n".join(json.dumps({"id": subject, "values": own}) for subject, own in VALUES.items()),
        "\r\n\r\n".join(
            json.dumps({"subject": subject, **{kind: value for kind, [value] in own.items()}})
            for subject, own in VALUES.items()
        ),
    ],
)
def test_subjects_import_alike_however_the_file_was_saved(gateway, content):
    load(gateway, "subject", content)
    assert values(gateway) == VALUES


@pytest.mark.parametrize(
    "date",
    [
        "2099-03-25T00:00:00Z",
        "2099-03-25 01:00:00+01:00",
        "25.03.2099",
        "3/25/2099",
        "25/03/2099 00:00",
        "25-Mar-2099",
        '"March 25, 2099"',
    ],
)
def test_a_date_is_read_in_any_spelling_that_is_not_ambiguous(gateway, date):
    load(
        gateway,
        "grant",
        GRANTS.replace("2099-03-25", date).replace("partner,support,email;", "Partner,SUPPORT,Email "),
    )
    assert grants(gateway) == [
        ("quinn", ["email", "phone"], "2099-03-25T00:00:00Z", False),
        ("zed", [], None, False),
    ]


def test_an_import_takes_effect_at_once_and_a_second_changes_nothing(gateway, partner):
    assert [load(gateway, "subject", SUBJECTS), load(gateway, "grant", GRANTS)] == [(2, 0, 0)] * 2
    records = gateway.records()
    assert [record["event"] for record in records] == ["subject.register"] * 2 + ["grant.give"] * 2

    assert [load(gateway, "subject", SUBJECTS), load(gateway, "grant", GRANTS)] == [(0, 2, 0)] * 2
    assert gateway.records() == records
    gateway.send("/partner/x", json=[EMAIL, OTHER_EMAIL], headers={"Maskgate-Subject": "quinn"})
    assert partner.saw(EMAIL) and not partner.saw(OTHER_EMAIL)


@pytest.mark.parametrize("how", ["by id", "all", "before the import"])
def test_an_import_revives_no_withdrawn_grant(gateway, how):
    if how == "before the import":
        gateway.admin("DELETE", f"/v1/grants/{gateway.grant('quinn', 'email')}")
    else:
        load(gateway, "grant", GRANTS)
        own = gateway.admin("GET", "/v1/grants?subject=quinn").json()["items"][0]["id"]
        gateway.admin("DELETE", f"/v1/grants/{own}" if how == "by id" else "/v1/grants?subject=quinn")

    for content in [GRANTS, GRANTS.replace("2099", "2098")]:
        load(gateway, "grant", content)
    assert [is_withdrawn for subject, *_, is_withdrawn in grants(gateway) if subject == "quinn"] == [True]

    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
    assert load(gateway, "grant", f"subject,recipient,purpose,granted_at\nquinn,partner,support,{now}") == (
        1,
        0,
        0,
    )


def test_an_import_revives_nothing_that_was_erased_or_replaced(gateway):
    load(gateway, "subject", SUBJECTS + "ana,Ana Ruiz,ana@example.test,+34 612 345 678,\n")
    load(gateway, "grant", GRANTS)
    gateway.admin("DELETE", "/v1/subjects/quinn")
    gateway.admin("POST", "/v1/erasures", json={"value": "ana@example.test"})
    gateway.register("ana", person="Ana Ruiz")
    before = values(gateway), grants(gateway)

    assert load(gateway, "subject", SUBJECTS + "ana,Ana Ruiz,ana@example.test,+34 612 345 678,\n") == (
        0,
        2,
        1,
    )
    assert load(gateway, "grant", GRANTS) == (0, 1, 1)
    assert (values(gateway), grants(gateway)) == before


def test_listed_grants_import_into_another_gateway(gateway, gateway_for, partner):
    gateway.grant("quinn", "email", notice="https://shop.example/notice", language="en")
    gateway.admin("DELETE", f"/v1/grants/{gateway.grant('zed')}")
    listed, other = gateway.admin("GET", "/v1/grants").json(), gateway_for(partner)

    load(other, "grant", "\n".join(map(json.dumps, listed["items"])))
    assert other.admin("GET", "/v1/grants").json() == listed


@pytest.mark.parametrize(
    ("sort", "row", "words"),
    [
        ("subject", ",Ana Ruiz,,,", "names no `subject`"),
        ("subject", "ana,Ana Ruiz,,,3 Weir Road, Leeds", "cell 6 has no header"),
        ("subject", "ana,,,4.42079E+11,", "rounded"),
        ("subject", "ana,A,,,", "could never be found"),
        ("subject", "Total: 2", "one cell"),
        ("subject", 'ana,"Ana Ruiz,,,\nbo,Bo Berg,,,', "quote"),
        ("subject", 'ana,,,,"3 Weir Road\nbo,,,,4 Weir Road', "quote"),
        ("grant", "ana,partner,support,email", "cut short"),
        ("grant", "ana,nobody,support,,", "no declared recipient"),
        ("grant", "ana,partner,support,emial,", "`kinds`"),
        ("grant", "ana,partner,support,secret,", "no grant uncovers"),
        ("grant", "ana,partner,support,,01/02/2099", "day or the month"),
        ("grant", "ana,partner,support,,1/25/99", "four digits"),
    ],
)
def test_a_wrong_row_is_named_by_its_line_and_nothing_is_imported(gateway, sort, row, words):
    good, filler = (
        (SUBJECTS, "s{0},,s{0}@example.test,,\n")
        if sort == "subject"
        else (GRANTS, "s{0},partner,support,,\n")
    )
    error = load(
        gateway,
        sort,
        (good + "".join(map(filler.format, range(1500))) + "\n" + row).replace("\n", "\r\n"),
        check=False,
    )

    assert "line 1505" in error and words in error and "Ruiz" not in error
    assert values(gateway) == {} and gateway.records() == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"id": "a", "email": "a@example.test"}\n{"id": "b",\n', "line 2"),
        (b"subject,person\na,Ana Ruiz\nb,Jos\xe9 Ruiz\n", "line 3 is not UTF-8"),
        (f"quinn,{EMAIL}\n", "no header"),
        ('# Exported today\n{"id": "a", "email": "a@example.test"}\n', "line 1: it is not one whole JSON"),
        ("subject,dob\na,29050\n", "serial number"),
        ("subject,email,created\na,a@example.test,today\n", "--ignore created"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(gateway, content, words):
    assert words in load(gateway, "subject", content, check=False) and values(gateway) == {}


def test_a_grants_id_cannot_be_given_other_terms(gateway):
    header, rows = (
        "id,subject,recipient,purpose,kinds,note\n",
        ["g1,quinn,partner,support,email,x\n", "g1,quinn,partner,support,phone,x\n"],
    )
    assert "line 2 has this id too" in load(
        gateway, "grant", header + "".join(rows), "--ignore", "Note", check=False
    )
    load(gateway, "grant", header + rows[0], "--ignore", "Note")
    assert "line 2: a grant with this id has other terms" in load(
        gateway, "grant", header + rows[1], "--ignore", "Note", check=False
    )


@pytest.mark.parametrize(
    ("moment", "expected"),
    [("SELECT count(*) FROM imports WHERE NOT ready", 0), ("SELECT count(*) FROM parties", 20_000)],
)
def test_a_killed_import_is_all_or_nothing_and_exchanges_go_on(gateway, moment, expected):
    file = gateway.folder / "import"
    file.write_text(
        "subject,email\n" + "".join(f"s{number},s{number}@example.test\n" for number in range(20_000))
    )
    database = sqlite3.connect(gateway.state / "maskgate.db")
    database.execute(
        f"""CREATE TRIGGER stall BEFORE UPDATE OF ready ON imports WHEN {not expected} BEGIN
            SELECT (WITH RECURSIVE forever AS (SELECT 1 UNION ALL SELECT 1 FROM forever)
                    SELECT count(*) FROM forever);
        END"""
    )
    with subprocess.Popen([BINARY, "subject", "import", file], env=gateway.env) as process:
        while database.execute(moment).fetchone() == (0,):
            time.sleep(0.001)
        assert not expected or gateway.send("/partner/x", json=[EMAIL]).ok
        process.kill()
    assert database.execute("SELECT count(*) FROM parties").fetchone()[0] < 20_000

    deadline = time.monotonic() + 120
    while database.execute("SELECT 1 FROM imports").fetchall() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert database.execute("SELECT count(*) FROM parties").fetchone() == (expected,)


def test_an_import_revives_no_value_in_another_spelling_and_no_subject_erased_beforehand(gateway):
    gateway.register("quinn", phone=PHONE, email=EMAIL)
    gateway.register("quinn", phone=PHONE)
    gateway.admin("POST", "/v1/erasures", json={"value": PHONE})
    gateway.admin("DELETE", "/v1/subjects/zed")

    rows = f"quinn,020 7946 0958,{EMAIL.upper()},NULL,NULL\nzed,,{OTHER_EMAIL},,"
    assert load(gateway, "subject", f"subject,phone,email,first_name,last_name\n{rows}") == (0, 1, 1)
    assert not any(values(gateway)["quinn"].values())


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("granted_at", ["2020-01-01", ""])
def test_an_imported_withdrawal_ends_older_grants_of_the_same(gateway, granted_at, order):
    rows = [
        f"quinn,partner,support,email,{granted_at},",
        "quinn,partner,support,,,2020-06-01",
        "quinn,partner,support,phone,2021-01-01,",
    ]
    content = "\n".join(["subject,recipient,purpose,kinds,granted_at,withdrawn_at", *rows[::order]])
    load(gateway, "grant", content)

    assert [kinds for _, kinds, _, is_withdrawn in grants(gateway) if not is_withdrawn] == [["phone"]]
    assert load(gateway, "grant", content)[0] == 0
