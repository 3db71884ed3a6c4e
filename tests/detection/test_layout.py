"""Line breaks in a number, and rows of unequal length in a table, hide nothing."""

import pytest

from harness import TOKEN
from harness.planted import CARD, PHONE

NUMBERS = [
    ("card", CARD),
    ("card", "4111-1111-1111-1111"),
    ("card", "4111111111111111"),
    ("card", "3782 822463 10005"),
    ("phone", PHONE),
    ("phone", "+33 6 12 34 56 78"),
    ("phone", "020 7946 0958"),
    ("phone", "(212) 555-0100"),
    ("phone", "212-555-0100"),
    ("national_id", "536-90-4399"),
]


@pytest.mark.parametrize(("kind", "number"), NUMBERS)
@pytest.mark.parametrize("line_break", ["\n", "\r\n", " \n    ", "\n> "])
def test_a_number_is_found_whole_wherever_it_is_wrapped(kind, number, line_break, find):
    places = range(2, len(number) - 1)
    wrapped = [number[:at].rstrip() + line_break + number[at:].lstrip() for at in places if number[at] != ")"]

    assert find(*(f"It was {one} on Monday" for one in wrapped)) == [[(kind, one)] for one in wrapped]


def test_a_wrapped_number_is_restored_with_its_line_break(sent):
    text = "Charge 5555 5555\n5555 4444 and ring +44 20 7946\r\n0958."

    assert TOKEN.sub("X", sent(text)) == "Charge X and ring X."


@pytest.mark.parametrize(
    "next_line", ["2. Pay", "12 boxes", "2027-01-02", "    14\tpass", "10:30", PHONE[4:]]
)
def test_a_whole_number_takes_nothing_from_the_next_line(next_line, find):
    numbers = [PHONE, CARD, "06 12 34 56 78"] if next_line != "12 boxes" else [PHONE, CARD]

    assert [found[0][1] for found in find(*(f"use {one}\n{next_line}" for one in numbers))] == numbers


def test_numbers_on_neighbouring_lines_are_not_joined(find):
    columns = "\n".join(f"{4000 + 37 * row} {5100 + 91 * row}" for row in range(60)).replace(" ", "\t")
    texts = [columns, "took 2345\n6789 later", "size 612\n345 678 bytes", "a,4111\n1111,b"]

    assert find(*texts) == [[]] * len(texts)


@pytest.mark.parametrize("label", ["text/csv", "text/plain"])
@pytest.mark.parametrize(
    "table",
    [
        "id,dob,note,more\n1,{0}\n2,{0}\n3,{0},late\n4,{0}\n",
        "id,dob,note\n1,{0},,,\n2,{0},ok,,\n3,{0},ok,,\n",
        "Staff list\n\nid;dob;note\na;{0}\nb;{0}\n",
        "Export, all rows, weekly, unsorted\nid,dob\n1,{0}\n2,{0}\n",
    ],
    ids=["wider", "narrower", "under a title", "under a wider title"],
)
def test_a_header_labels_rows_of_another_width(table, label, sent):
    assert TOKEN.sub("X", sent(table.format("1979-07-14"), label)) == table.format("X")


def test_a_field_rule_reaches_a_column_of_a_ragged_table(gateway_for, partner):
    gateway = gateway_for(partner, 'fields = { "$[*].ref" = "account" }')

    gateway.send("/partner", data="id,ref,note\n1,zq\n2,zr\n", headers={"Content-Type": "text/csv"})

    assert TOKEN.sub("X", partner.last.body.decode()) == "id,ref,note\n1,X\n2,X\n"
