"""Invented values that the default rules find."""

EMAIL = "qt@example.test"
OTHER_EMAIL = "zz@example.test"
PHONE = "+44 20 7946 0958"
CARD = "5555 5555 5555 4444"
IBAN = "GB82WEST12345698765432"
IP = "203.0.113.77"
SECRET = "ghp" + "_" + "x7Qm2Lk9Vb4Tz8Rw1Nc6Yd3Hs5Jf0Pg2Ka9E"

BY_KIND = {"email": EMAIL, "phone": PHONE, "card": CARD, "iban": IBAN, "ip": IP, "secret": SECRET}
ALL = "; ".join(BY_KIND.values())

NAME = "Quinn Tate"
ADDRESS = "14 Orchard Lane, Leeds LS6 2QT"
OTHER_ADDRESS = "82 Canal Street, Derby DE1 2RJ"
NOTE = "The toddler pulled the pan off the hob while we argued"

CONTROLLER = """
[controller]
name = "Example Shop"
address = "1 Market Square"
contact = "privacy@shop.example"
jurisdiction = "GB"
storage_locations = ["United Kingdom"]
retention = "Two years"
"""
