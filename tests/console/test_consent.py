"""The pages that act on holds, subjects and grants, in a browser."""

import json

from playwright.sync_api import expect

from harness import refusal, shop
from harness.planted import ADDRESS, IBAN


def deliver(gateway, subject):
    return shop.send(gateway, "support", "/courier", subject, to=ADDRESS)


def test_an_approver_approves_one_hold_and_denies_another(console, gateway, partner):
    console.log_in("approver")
    main = console.visit("holds")
    expect(main).to_contain_text("Nothing is waiting")
    for subject in ("c1", "c2"):
        gateway.register(subject, address=ADDRESS)
        assert refusal(deliver(gateway, subject))
    for subject, choice in {"c1": "Approve", "c2": "Deny"}.items():
        main.get_by_role("button", name=f"Consent of {subject}").click()
        console.press(choice)
    expect(main).to_contain_text("Nothing is waiting")
    assert refusal(deliver(gateway, "c2")) and not partner.saw(ADDRESS)
    assert deliver(gateway, "c1").ok and partner.saw(ADDRESS)
    decisions = [record for record in gateway.records() if record["event"].startswith("hold.")]
    assert [record["operator"] for record in decisions] == ["the-approver"] * 2


def test_an_app_makes_a_link_and_cannot_decide(console, gateway):
    gateway.register("c1", address=ADDRESS)
    deliver(gateway, "c1")
    console.log_in("app")
    console.visit("holds").get_by_role("button", name="Consent of c1").click()
    console.press("Make a link for the subject")
    link = console.dialog("Consent").locator(".mono").inner_text()
    assert "Example Shop" in gateway.session.get(link).text
    expect(console.page.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_review_shows_what_would_leave_and_sends_it_once_applied(console, gateway, partner):
    shop.send(gateway, "billing", "/bank/payments", iban=IBAN)
    console.log_in("approver")
    console.visit("holds").get_by_role("button", name="Review of an exchange").click()
    drawer = console.dialog("Review")
    shown = drawer.locator("pre").inner_text()
    console.press("Approve")
    console.press("Apply")
    assert partner.received == []
    console.press("Apply")
    expect(drawer).to_contain_text("Answered 200")
    [sent] = partner.received
    assert shown.endswith(sent.body.decode()) and IBAN not in shown


def test_a_review_spells_out_invisible_characters(console, gateway):
    gateway.send("/bank/payments", data="pay \u202e001".encode(), headers={"Content-Type": "text/plain"})
    console.log_in("approver")
    console.visit("holds").get_by_role("button", name="Review of").click()
    expect(console.dialog("Review").locator("pre")).to_contain_text("pay \\u{202e}001")


def test_a_plan_is_decided_item_by_item_and_rolled_back(console, gateway, partner):
    items = [
        {"method": "POST", "url": f"/llm/{name}", "undo": {"method": "DELETE", "url": f"/llm/{name}"}}
        for name in "abc"
    ]
    gateway.send("/_maskgate/holds", json={"items": items})
    console.log_in("approver")
    console.visit("holds").get_by_role("button", name="Review of a plan").click()
    for name in ["Deny item 1", "Approve 2 undecided", "Apply", "Apply"]:
        console.press(name)
    expect(console.page.get_by_role("dialog")).to_have_count(1)
    console.press("Roll back")
    console.press("Roll back")
    expect(console.dialog("Review")).to_contain_text("Rolled back")
    sent = [f"{request.method} {request.target}" for request in partner.received]
    assert sent == ["POST /llm/a", "POST /llm/c", "DELETE /llm/c", "DELETE /llm/a"]


def test_a_subject_is_registered_grants_withdraws_and_is_erased(console, gateway, partner):
    page, main = console.log_in("app"), console.visit("subjects")
    main.get_by_role("button", name="Register a subject").click()
    form = console.dialog("Register a subject")
    form.get_by_role("textbox").first.fill("shop/7?#")
    console.press("Add a value")
    form.get_by_label("Value", exact=True).last.fill("x")
    console.press("Register")
    expect(form.get_by_role("alert")).to_contain_text("could never be found")
    form.get_by_label("Value", exact=True).last.fill(ADDRESS)
    console.press("Register")

    main.get_by_role("button", name="shop/7?#").click()
    drawer = console.dialog("Subject")
    expect(drawer).to_contain_text("No grants")
    expect(drawer).not_to_contain_text(ADDRESS)
    console.press("Show values")
    expect(drawer).to_contain_text(ADDRESS)

    console.press("Record a grant")
    page.get_by_label("Recipient").select_option("courier")
    page.get_by_role("checkbox", name="address").check()
    page.get_by_label("Last day").fill("2099-06-15")
    console.press("Record")
    expect(drawer).to_contain_text("Live until 15 Jun 2099")
    assert deliver(gateway, "shop/7?#").ok and partner.saw(ADDRESS)

    console.press("Withdraw")
    console.press("Withdraw")
    expect(drawer).to_contain_text("Withdrawn")
    assert refusal(deliver(gateway, "shop/7?#"))

    console.press("Erase")
    with page.expect_download() as download:
        console.press("Erase for good")
    assert json.loads(download.value.path().read_text())["id"] == "shop/7?#"
    expect(main).to_contain_text("No subjects yet")
    page.get_by_label("Find by exact id").fill("shop/7?#")
    page.keyboard.press("Enter")
    expect(main.get_by_role("alert")).to_have_text("There is no such subject")
    assert "shop" not in page.url


def test_a_grant_to_a_role_lets_its_recipients_remember_a_topic(console, gateway, partner):
    notes = f'[recipients.notes]\nurl = "{partner.url}/notes"\npurposes = ["recall"]\nrole = "archive"\n'
    gateway.config.write_text(f"{gateway.config.read_text()}\n{notes}memory = true\n")
    assert gateway.admin("POST", "/v1/reload").ok
    gateway.register("c1", address=ADDRESS)

    def remember():
        return shop.send(gateway, "support", "/notes", "c1", text="My lawyer filed the lawsuit.")

    assert refusal(remember())
    page, main = console.log_in("app"), console.visit("grants")
    main.get_by_role("button", name="Record a grant").click()
    page.get_by_label("Subject", exact=True).fill("c1")
    page.get_by_label("Recipient or role").select_option("any archive")
    expect(page.get_by_role("checkbox", name="minors")).to_have_count(0)
    page.get_by_role("checkbox", name="legal").check()
    console.press("Record")
    expect(main).to_contain_text("any archive for recall")
    assert remember().ok


def test_markup_in_a_name_stays_text(console, gateway):
    name = '<img src=x onerror="document.title=1"><u>Mallory'
    gateway.register(name, person=f"{name} Tate", address=ADDRESS)
    gateway.grant(name, recipient="llm")
    deliver(gateway, name)
    shop.send(gateway, "billing", "/bank/payments", note="<u>now<script>document.title=1</script>")
    page = console.log_in()

    def shows(part, text):
        expect(part).to_contain_text(text)
        expect(page.locator("img[src=x], u, body script")).to_have_count(0)

    shows(console.visit("grants"), name)
    shows(console.visit("holds"), name)
    for row, dialog, text in [("Consent of", "Consent", name), ("Review of", "Review", "<u>now<script>")]:
        page.get_by_role("button", name=row).click()
        shows(console.dialog(dialog), text)
        console.press("Close")
    console.visit("subjects").get_by_role("button", name=name).click()
    console.press("Show values")
    shows(console.dialog("Subject"), f"{name} Tate")
    console.press("Erase")
    shows(console.dialog("Erase this subject?"), name)
