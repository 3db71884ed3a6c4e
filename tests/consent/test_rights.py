"""A subject's rights: receipts, export, and erasure by subject, conversation or value."""

import hmac
import json
import sqlite3

import pytest
import rfc8785

from harness import Reply
from harness.planted import ADDRESS, CONTROLLER, EMAIL, NAME, OTHER_EMAIL, PHONE

QUINN = {"Maskgate-Subject": "quinn"}


def erase(gateway, **what):
    return gateway.admin("POST", "/v1/erasures", json=what)


def masks_for(gateway, partner, values, headers=None):
    gateway.send("/partner/x", json=values, headers=headers or {})
    return partner.last.json()


def restore(gateway, masks, headers=None):
    return gateway.send("/_maskgate/restore?recipient=partner", json=masks, headers=headers or {}).json()


def test_a_grant_exports_as_a_consent_receipt(gateway_for, partner):
    gateway = gateway_for(partner, f'role = "courier"\ntitle = "Example Couriers"\n{CONTROLLER}')
    notice = f"{NAME}, may we tell the courier where you live?"
    times = {"granted_at": "2020-01-01T00:00:00Z", "expires_at": "2020-01-31T00:00:00Z"}
    old = gateway.grant("quinn", "address", **times)
    grant = gateway.grant(
        "quinn",
        "address",
        recipient=None,
        role="courier",
        granted_by="guardian",
        notice=notice,
        language="en-GB",
    )
    gateway.admin("DELETE", f"/v1/grants/{grant}")

    receipt = gateway.admin("GET", f"/v1/grants/{grant}/receipt").json()
    events = receipt.pop("events")
    assert [(event["event_state"], event["entity_id"]) for event in events] == [
        ("given", "guardian"),
        ("withdrawn", None),
    ]
    assert [(party["party_type"], party["party_name"]) for party in receipt.pop("parties")] == [
        ("controller", "Example Shop"),
        ("recipient", "Example Couriers"),
    ]
    assert receipt == {
        "schema_version": "ISO/IEC TS 27560:2023",
        "record_id": grant,
        "pii_principal_id": "quinn",
        "privacy_notice": notice,
        "language": "en-GB",
        "purpose": "support",
        "lawful_basis": "consent",
        "pii_information": ["address"],
        "pii_controllers": ["controller"],
        "storage_locations": ["United Kingdom"],
        "retention_period": "Two years",
        "jurisdiction": "GB",
        "recipient_third_parties": ["recipient:partner"],
        "withdrawal_method": "Contact privacy@shop.example",
    }
    events = json.loads(gateway.command("grant", "receipt", old).stdout)["events"]
    assert [(event["event_state"], event["validity_duration"]) for event in events] == [
        ("given", "PT720H"),
        ("expired", None),
    ]
    assert not any(NAME.encode() in file.read_bytes() for file in gateway.state.glob("maskgate.db*"))


def test_a_receipt_needs_a_controller(gateway):
    assert "[controller]" in gateway.admin("GET", f"/v1/grants/{gateway.grant('quinn')}/receipt").text


def test_an_export_shows_who_got_what_and_nothing_of_anyone_else(gateway_for, partner):
    gateway = gateway_for(partner, 'accepts = ["email"]')
    gateway.register("quinn", email=EMAIL, address=ADDRESS)
    others = gateway.register("zed", email=OTHER_EMAIL)
    grant = gateway.grant("quinn", "email")
    named = gateway.send("/partner/x", json=[EMAIL, OTHER_EMAIL, PHONE], headers=QUINN)
    mentioned = gateway.send("/partner/x", json=[ADDRESS, PHONE], headers={"Maskgate-Subject": "zed"})
    gateway.send("/partner/x", json=[OTHER_EMAIL])

    export = gateway.admin("GET", "/v1/subjects/quinn").json()

    assert export == json.loads(gateway.command("subject", "export", "quinn").stdout)
    assert [
        (
            one["attestation"],
            one["recipient"],
            [(found["kind"], found["action"], found.get("grant")) for found in one["findings"]],
        )
        for one in export["exchanges"]
    ] == [
        (
            named.headers["Maskgate-Attestation"],
            "partner",
            [("email", "clear", grant), ("phone", "token", None)],
        ),
        (mentioned.headers["Maskgate-Attestation"], "partner", [("address", "token", None)]),
    ]
    assert {(entry["kind"], entry["value"]) for entry in export["vault"]} == {
        ("email", None),
        ("phone", PHONE),
        ("address", ADDRESS),
    }
    assert OTHER_EMAIL not in json.dumps(export) and others not in json.dumps(export)


def test_the_receipt_of_an_erasure_is_signed_and_lets_its_holder_audit(gateway, tmp_path):
    pseudonym = gateway.register("quinn", email=EMAIL)
    exchanges = [
        gateway.send("/partner/x", json=[EMAIL], headers=headers).headers["Maskgate-Attestation"]
        for headers in [QUINN, {}]
    ]
    gateway.send("/partner/x", json=[OTHER_EMAIL])

    receipt = gateway.admin("DELETE", "/v1/subjects/quinn").json()

    signed = {key: value for key, value in receipt.items() if key not in ("hmac", "key_id")}
    key = bytes.fromhex(gateway.command("audit", "key").stdout)
    assert hmac.digest(key, rfc8785.dumps(signed), "sha256").hex() == receipt["hmac"]
    assert (receipt["id"], receipt["pseudonym"]) == ("quinn", pseudonym)
    assert gateway.admin("DELETE", "/v1/subjects/quinn").status_code == 404
    assert not any(
        secret in file.read_bytes()
        for file in gateway.state.glob("maskgate.db*")
        for secret in [receipt["hmac"].encode(), bytes.fromhex(receipt["hmac"])]
    )

    file = tmp_path / "receipt.json"
    file.write_text(json.dumps(receipt))
    listed = json.loads(gateway.command("audit", "list", "--receipt", str(file), "--json").stdout)["items"]
    assert [one["record"]["id"] for one in listed][1:] == [*exchanges, receipt["attestation"]]
    assert listed == gateway.admin("GET", f"/v1/attestations?subject={pseudonym}").json()["items"]
    file.write_text(json.dumps({**receipt, "id": "zed"}))
    assert (
        "signature is wrong" in gateway.command("audit", "list", "--receipt", str(file), check=False).stderr
    )


def test_erasing_a_conversation_spares_the_others(gateway, partner):
    one, two = ({"Maskgate-Conversation": name, **QUINN} for name in ["one", "two"])
    masks = [masks_for(gateway, partner, [EMAIL], headers) for headers in [one, two]]
    pseudonym = gateway.records()[0]["conversation"]

    receipt = json.loads(gateway.command("subject", "erase", "--conversation", "one").stdout)

    assert (receipt["event"], receipt["pseudonym"]) == ("conversation.erase", pseudonym)
    assert (
        masks_for(gateway, partner, [EMAIL], one) != masks[0]
        and gateway.records()[-1]["conversation"] != pseudonym
    )
    assert [restore(gateway, masks[0], one), restore(gateway, masks[1], two)] == [masks[0], [EMAIL]]
    assert erase(gateway, conversation="three").status_code == 404


@pytest.mark.parametrize("persona", ["assistant", "partner"])
@pytest.mark.parametrize(("value", "spelling"), [(EMAIL, EMAIL.upper()), (PHONE, "020 7946 0958")])
def test_erasing_a_value_reaches_every_scope_and_subject(gateway_for, partner, persona, value, spelling):
    gateway = gateway_for(partner, f'persona = "{persona}"')
    kind = "email" if value == EMAIL else "phone"
    gateway.register("zed", **{kind: value})
    gateway.register("zed", person="Zed Okafor")
    gateway.register("quinn", **{kind: value, "person": NAME})
    scopes = [QUINN, {"Maskgate-Subject": "zed", "Maskgate-Conversation": "1"}]
    masks = [masks_for(gateway, partner, [value, OTHER_EMAIL], headers) for headers in scopes]

    receipt = erase(gateway, value=spelling).json()

    assert (
        gateway.admin("GET", f"/v1/attestations/{receipt['attestation']}").json()["record"]["event"]
        == "value.erase"
    )
    assert value not in "".join(
        gateway.admin("GET", f"/v1/subjects/{subject}").text for subject in ["quinn", "zed"]
    )
    for headers, (old, kept) in zip(scopes, masks, strict=True):
        again = masks_for(gateway, partner, [value, OTHER_EMAIL], headers)
        assert again[0] != old and again[1] == kept
        assert restore(gateway, [old, kept], headers) == [old, OTHER_EMAIL]


@pytest.mark.parametrize("what", [{"subject": "quinn"}, {"conversation": "talk"}])
def test_erasure_reaches_what_a_source_said_under_that_name(gateway_for, partner, what):
    gateway = gateway_for(partner, 'mask_replies = "assistant"')
    gateway.register("zed", email=OTHER_EMAIL)
    partner.answer = lambda _: Reply(json.dumps([PHONE]).encode())
    [mask] = gateway.send("/partner/x", headers={**QUINN, "Maskgate-Conversation": "talk"}).json()
    partner.answer = lambda _: Reply(json.dumps([OTHER_EMAIL]).encode())
    [kept] = gateway.send("/partner/x", headers=QUINN).json()

    erase(gateway, **what)
    assert masks_for(gateway, partner, [mask, kept]) == [mask, OTHER_EMAIL]


@pytest.mark.parametrize("what", [{"subject": "quinn"}, {"conversation": "talk"}, {"value": EMAIL}])
def test_no_erased_byte_stays_in_free_pages_or_the_write_ahead_log(gateway, what):
    gateway.register("quinn", email=EMAIL)
    gateway.send("/partner/x", json=[EMAIL], headers={**QUINN, "Maskgate-Conversation": "talk"})

    def stored():
        columns = [
            "sealed FROM entries",
            "digest FROM entries",
            "seal_key FROM scopes",
            "mask_key FROM scopes",
            "key FROM parties",
            "sealed FROM parties",
            "sealed FROM registered",
            "digest FROM registered",
        ]
        database = sqlite3.connect(gateway.state / "maskgate.db")
        rows = database.execute(" UNION ".join(f"SELECT {column}" for column in columns)).fetchall()
        database.close()
        return {blob for (blob,) in rows if blob}

    before = stored()
    assert erase(gateway, **what).ok
    disk = b"".join(file.read_bytes() for file in gateway.state.glob("maskgate.db*"))
    gone = before - stored()
    assert len(gone) >= 3 and [blob for blob in gone if blob in disk] == []


def test_a_conversation_can_be_erased_after_one_of_its_subjects(gateway, partner):
    talk = {"Maskgate-Conversation": "talk"}
    masks_for(gateway, partner, [EMAIL], {**QUINN, **talk})
    masks, old = masks_for(gateway, partner, [OTHER_EMAIL], talk), gateway.records()[0]["conversation"]
    erase(gateway, subject="quinn")
    assert restore(gateway, masks, talk) == [OTHER_EMAIL]

    assert erase(gateway, conversation="talk").json()["pseudonym"] != old
    assert restore(gateway, masks, talk) == masks


def test_erasing_a_conversation_spares_a_mask_that_another_has_too(gateway_for, partner):
    gateway = gateway_for(partner, 'mask_replies = "assistant"')
    partner.answer = lambda _: Reply(json.dumps([PHONE]).encode())
    [masks, _] = [gateway.send("/partner/x", headers={"Maskgate-Conversation": name}).json() for name in "ab"]

    for name, expected in [("a", [PHONE]), ("b", masks)]:
        erase(gateway, conversation=name)
        assert masks_for(gateway, partner, masks) == expected


def test_erasure_reaches_a_name_with_more_words_or_in_another_order(gateway, partner):
    gateway.register("quinn", person=NAME)
    masks = masks_for(gateway, partner, {"full_name": ["Quinn M. Tate", "Tate, Quinn", "Mara J. Tate"]})
    erase(gateway, subject="quinn")
    assert restore(gateway, masks["full_name"]) == [*masks["full_name"][:2], "Mara J. Tate"]
