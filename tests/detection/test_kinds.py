"""Each kind is found by default, whole, however it is written."""

import json
import random
import string
from importlib import import_module

import pytest
from stdnum.exceptions import ValidationError

from harness import TOKEN

VALUES = [
    ("person", "Please tell {} that the parcel is late.", "Ingrid Halvorsen"),
    ("person", "Mit freundlichen Grüßen\n{}", "Jürgen Schäfer"),
    ("person", "Bonjour, je m'appelle {}.", "élodie marchand"),
    ("person", "La factura es para {}, gracias.", "María José Peña"),
    ("username", "ping {} about it", "@kofi_dev88"),
    ("address", "Ship to {} today.", "742 Evergreen Terrace, Apt 4, Springfield, OR 97477"),
    ("address", "Ship to {} today.", "10 Downing Street\nLondon\nSW1A 2AA"),
    ("address", "Bitte an {} liefern.", "Goethestraße 12a, 80336 München"),
    ("address", "Livrer au {} demain.", "8 boulevard des Capucines, 75009 Paris"),
    ("address", "Enviar a {} hoy.", "Avenida de la Constitución 7, 41004 Sevilla"),
    ("coordinates", "we are at {} now", "59.91387, 10.75225"),
    ("date_of_birth", "shipped 2026-05-01, born {}", "14 July 1979"),
    ("phone", "ring {} later", "+254 712 123456"),
    ("iban", "pay {} now", "NL 91 ABNA 0417 1643 00"),
    ("account", "my account number is {}.", "00412345678"),
    ("national_id", "it says {} on the form", "536-90-4399"),
    ("secret", "Passwort: {}", "gr8-Horse!"),
    ("secret", "redis://default:{}@cache.example.test:6379", "p4ssw0rd"),
]


@pytest.mark.parametrize(("kind", "frame", "value"), VALUES)
def test_a_value_is_found_whole(find, kind, frame, value):
    assert find(frame.format(value)) == [[(kind, value)]]


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", '{"first_name":"wei","LastName":"zhang","dob":"1990-01-02","ZIP":"02134"}'),
        ("application/json", '{"name":"wei zhang","birth-date":"1990-01-02","postalCode":"02134"}'),
        ("application/x-www-form-urlencoded", "vorname=wei&nachname=zhang&geburtsdatum=1990-01-02&plz=02134"),
        ("application/xml", "<p><prenom>wei</prenom><surname>zhang</surname><dob>1990-01-02</dob></p>"),
        ("text/csv", "id,given name,apellido,dob,zip\r\n7,wei,zhang,1990-01-02,02134\r\n"),
        ("text/plain", "First name: wei\nSurname: zhang\nDOB: 1990-01-02\nZip: 02134"),
        ("text/plain", "| first_name | last_name | dob |\n|---|---|---|\n| wei | zhang | 1990-01-02 |"),
    ],
)
def test_the_names_of_fields_give_their_values_away(sent, content_type, body):
    masked = sent(body, content_type)
    assert not [value for value in ["wei", "zhang", "1990", "02134"] if value in TOKEN.sub("", masked)]


def test_name_is_judged_by_its_neighbours(sent):
    def name_in(**fields):
        return json.loads(sent(json.dumps(fields, ensure_ascii=False), "application/json"))["name"]

    assert name_in(name="東京タワー", height=333) == "東京タワー"
    assert name_in(name="Garden Hose", email="qt@example.test") == "Garden Hose"
    assert name_in(name="山田花子", email="qt@example.test").startswith("[PERSON_")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("CARD", "５５５５ ５５５５ ５５５５ ４４４４"),
        ("CARD", "5555\u00a05555\u00a05555\u202f4444"),
        ("EMAIL", "q\u200bt@exam\u200dple.test"),
        ("PERSON", "Jose\u0301 Garci\u0301a"),
        ("PERSON", "Mar\u200bgaret\u00a0Ｔhompson"),
    ],
)
def test_unusual_characters_hide_nothing_and_come_back_exactly(sent, kind, value):
    masked = sent(f"please note {value} for me")
    assert TOKEN.sub("#", masked) == "please note # for me"
    assert f"[{kind}_" in masked


def test_health_is_personal_only_when_it_is_someones(sent):
    talk = "is metformin right for type 2 diabetes?"
    assert sent(talk) == talk
    for masked in [sent(f"Ingrid Halvorsen asks: {talk}"), sent(talk, **{"Maskgate-Subject": "s1"})]:
        assert "[MEDICATION_" in masked and "[CONDITION_" in masked
    assert sent(talk) == talk


# Each scheme's module in python-stdnum, a cue, and its layout: `9` is any digit and `?` any digit or capital.
SCHEMES = [
    ("au.tfn", "TFN", "999 999 999"),
    ("be.nn", "", "15.07.18-999.99"),
    ("br.cpf", "", "999.999.999-99"),
    ("ca.sin", "SIN", "199 999 999"),
    ("ch.ssn", "", "756.9999.9999.99"),
    ("cl.rut", "", "19.999.999-9"),
    ("cn.ric", "", "11010120010101999?"),
    ("es.dni", "", "99999999?"),
    ("fi.hetu", "", "131052-399?"),
    ("fr.nir", "", "2 85 10 75 999 999 99"),
    ("gb.nhs", "NHS", "9999999999"),
    ("ie.pps", "PPS", "9999999?"),
    ("in_.aadhaar", "Aadhaar", "299999999999"),
    ("it.codicefiscale", "", "RCCMNL99S18D999?"),
    ("mx.curp", "", "BOXW990820HNERXN09"),
    ("nl.bsn", "BSN", "199999999"),
    ("no.fodselsnummer", "fnr", "151086 19999"),
    ("pl.pesel", "PESEL", "99051499999"),
    ("pt.nif", "NIF", "299999999"),
    ("se.personnummer", "", "880320-9999"),
    ("tr.tckimlik", "kimlik", "19999999999"),
]


@pytest.mark.parametrize(("module", "cue", "layout"), SCHEMES)
def test_checksums_agree_with_an_independent_library(find, module, cue, layout):
    chance, choices = random.Random(1), {"9": string.digits, "?": string.digits + string.ascii_uppercase}
    numbers = ["".join(chance.choice(choices.get(mark, mark)) for mark in layout) for _ in range(1500)]

    def is_valid(number):
        try:
            return bool(import_module(f"stdnum.{module}").validate(number))
        except ValidationError:
            return False

    found = find(*(f"{cue} {number}" for number in numbers))
    valid = set(filter(is_valid, numbers))
    assert valid
    assert {value for spans in found for kind, value in spans if kind == "national_id"} == valid
