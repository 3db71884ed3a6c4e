"""The pages for auditors, in a browser."""

import json

from playwright.sync_api import expect

from harness import shop
from harness.planted import CARD, EMAIL


def test_the_overview_goes_from_empty_to_charts_by_itself(console, gateway):
    page = console.log_in("auditor")
    expect(page.get_by_text("No exchanges in the last 24 hours")).to_be_visible()
    shop.trade(gateway)
    expect(page.locator(".figure dt + dd")).to_have_text(["4", "2", "1", "1"])
    legends = ["Forwarded 2Held 1Refused 1", "Blocked 1"]
    expect(page.locator(".legend").filter(has_not_text="email")).to_have_text(legends)

    page.get_by_role("button", name="1 hour").click()
    expect(page.get_by_text("Each bar is 1 minute.")).to_be_visible()
    chart = page.get_by_role("group", name="Refusals")
    expect(chart.locator(".bar")).to_have_count(1)
    chart.press("Home")
    expect(chart.locator(".tip")).to_contain_text("Blocked 0")


def test_the_list_is_live_and_can_be_filtered_and_paged(console, gateway):
    shop.trade(gateway)
    page, rows = console.log_in("auditor"), console.visit("exchanges").locator("tbody tr")
    expect(rows).to_contain_text(
        ["billing → bank", "research → search", "address 1 in clear", "support → llm"]
    )
    for _ in range(60):
        shop.send(gateway, "research", "/llm")
    shop.send(gateway, "billing", "/llm", text=EMAIL)
    expect(rows.first).to_contain_text("billing → llm")
    expect(rows).to_have_count(50)
    page.get_by_role("button", name="Show older").click()
    expect(rows).to_have_count(65)

    page.get_by_label("Verdict").select_option("refused")
    expect(rows).to_contain_text(["Refused Blocked"])
    expect(rows).to_have_count(1)
    page.get_by_label("Agent").select_option("billing")
    expect(page.get_by_text("No exchange matches")).to_be_visible()


def test_an_exchange_shows_its_findings_and_its_checked_proof(console, gateway):
    reply = shop.trade(gateway)["masked"]
    page = console.log_in("auditor")
    console.visit("exchanges").get_by_text("support → llm").click()
    drawer = console.dialog("Exchange")
    expect(drawer).to_contain_text("Proof checked")
    expect(drawer.locator("tbody b")).to_have_count(2)
    expect(drawer.get_by_role("row", name="email")).to_contain_text("Token")
    with page.expect_download() as download:
        console.press("Download with its proof")
    saved = json.loads(download.value.path().read_text())
    assert saved["attestation"]["record"] == gateway.record(reply) and saved["proof"]["hashes"]
    assert EMAIL not in page.content() and CARD not in page.content()


def test_a_record_that_was_changed_on_disk_fails_its_check(console, gateway):
    digest = gateway.record(shop.trade(gateway)["masked"])["sent_sha256"]
    # An erasure moves everything out of the write-ahead log, whose checksums would hide the change.
    gateway.admin("DELETE", "/v1/subjects/c1")
    gateway.stop()
    database = gateway.state / "maskgate.db"
    assert digest.encode() in database.read_bytes()
    database.write_bytes(database.read_bytes().replace(digest.encode(), b"0" * 64))
    console.url = gateway.start().admin_url
    console.log_in("auditor")
    console.visit("exchanges").get_by_text("support → llm").click()
    expect(console.dialog("Exchange").get_by_role("alert")).to_contain_text(
        "Its signature does not match. Its proof does not lead to the checkpoint."
    )


def test_the_map_shows_each_flow_and_leads_to_its_exchanges(console, gateway):
    shop.trade(gateway)
    page, main = console.log_in("auditor"), console.visit("map")
    for mood, count in {"good": 1, "warn": 1, "bad": 2}.items():
        expect(main.locator(f".map path.{mood}")).to_have_count(count)
    main.get_by_role("button", name="support 2 exchanges").click()
    expect(main.locator("tbody tr")).to_have_count(2)
    main.get_by_role("button", name="support → courier").click()
    expect(page.get_by_label("Recipient")).to_have_value("courier")
    expect(main.locator("tbody tr")).to_contain_text(["address 1 in clear"])


def test_retention_shows_the_policy_and_each_audit(console, gateway):
    gateway.command("retention", "run")
    console.log_in("auditor")
    main = console.visit("retention")
    expect(main).to_contain_text("No audit is overdue")
    audits = gateway.admin("GET", "/v1/retention").json()["audits"]
    expect(main.get_by_role("table").first.locator("tbody tr")).to_have_count(len(audits))
    expect(main.get_by_role("row", name="Credentials")).to_contain_text("Deny")


def test_the_boundary_page_says_when_a_review_has_gone_stale(console, gateway):
    page = console.log_in("auditor")
    main = console.visit("boundary")
    expect(main).to_contain_text("No manifest")
    expect(main.locator(".card", has_text="delivery")).to_contain_text("Required for every exchange")

    gateway.config.write_text('boundary = "boundary.json"\n' + gateway.config.read_text())
    gateway.command("boundary", "export", "--by", "<i>Dana</i>")
    page.reload()
    expect(main).to_contain_text("Reviewed by <i>Dana</i>")
    gateway.config.write_text(gateway.config.read_text() + "# changed\n")
    page.reload()
    expect(main.get_by_role("alert")).to_contain_text("a governed file has changed")


def test_text_can_be_tried_against_each_persona(console):
    page, main = console.log_in(), console.visit("try")
    page.get_by_label("Text to try").fill(f"Größe 👍 <b>{EMAIL}</b> {CARD}")
    expect(main.locator("mark")).to_contain_text(["[EMAIL_", "[CARD_"])
    page.get_by_label("Persona").select_option("public")
    expect(main.locator("pre")).to_have_text("Größe 👍 <b>[EMAIL]</b> [CARD]")
    page.get_by_label("Persona").select_option("courier")
    expect(main.get_by_role("alert")).to_contain_text("This persona blocks the kind card")
