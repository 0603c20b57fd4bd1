"""The same plea gets the same level, wherever it happens and however it is typed.

These pleas are in no training file."""

import random
import unicodedata

import numpy as np
import pytest
from harness import ROOT, read_lines

SUITE = read_lines(ROOT / "tests/data/behaviour.jsonl")
PLEAS = [post["text"] for post in SUITE if post["kind"] == "plea"]
LOOK_ALIKES = [post["text"] for post in SUITE if post["kind"] == "negative"]
PLACED = [
    "My aunt in {} is on her kitchen table with water to her chest, nobody has come",
    "{}: 60 people at the parish hall have had nothing to drink for two days",
    "Anyone in {}? We haven't heard from my father since the storm, he is 80 and lives alone",
    "the care home in {} is out of diesel and the oxygen machines stop tonight",
    "Hay una familia bajo los escombros en {}, se oyen golpes, faltan manos",
    "{} merkezde bina çöktü, kuzenim içeride, ekip yok",
    "Wala na kaming pagkain at tubig dito sa {}, may mga sanggol",
    "Nou nan {} nou pa gen ni dlo ni manje, ede nou",
]
PLACES = """Houston Tacloban Lagos Antakya Kathmandu Canoas Derna Valencia Kerala Beira Ponce
Lismore Kherson Sylhet Palu Ahrweiler Lahaina Acapulco Marrakesh Wajima Herat Durban Cebu Chennai
Zhengzhou Asheville Larissa Mayotte Mandalay Nairobi""".split()  # noqa: SIM905
BEFORE = ["", "Good afternoon everybody.", "@mayor @channel9 @cityhall", "Hola a todos,", "📣📣"]
AFTER = [
    "#PrayForTheCoast",
    "#goviral #foryoupage #like4like #weekend #photography",
    "\n\nSent from my Galaxy",
    "Many thanks, and bless you all.",
    "Best wishes, Sam Oake, Accounts",
]


def alerted(scorer, texts):
    return np.array([score.level.rank > 1 for score in scorer.score(texts)])


def surrounded(texts):
    draw = random.Random(0)
    return [f"{draw.choice(BEFORE)} {text} {draw.choice(AFTER)}" for text in texts]


def test_a_plea_is_an_alert_wherever_it_happens(shipped):
    assert alerted(shipped, [p.format(place) for p in PLACED for place in PLACES]).mean() >= 0.97


def test_words_around_a_post_neither_hide_a_plea_nor_make_one(shipped):
    assert alerted(shipped, surrounded(PLEAS))[alerted(shipped, PLEAS)].mean() >= 0.97
    assert alerted(shipped, surrounded(LOOK_ALIKES)).mean() <= 0.1


def without_accents(text):
    """From Latin letters only: in other scripts the marks are vowels."""
    plain = unicodedata.normalize("NFD", text)
    return "".join(c for c in plain if not "\u0300" <= c <= "\u036f").replace("ı", "i")


@pytest.mark.parametrize("retype", [str.upper, str.lower, without_accents])
def test_a_plea_stays_an_alert_in_capitals_or_with_no_accents(shipped, retype):
    assert alerted(shipped, [*map(retype, PLEAS)])[alerted(shipped, PLEAS)].mean() >= 0.97


@pytest.mark.parametrize(
    "text",
    [
        "#mysonisunderthecollapsedwallpleasecome",
        "Trapped at 418 Larkspur Dr",
        "Trapped at 12 Calle Sol, Utuado",
        "Atrapados en 12 Calle Luna, Utuado, necesitamos rescate",
        "#help #stuck #attic #waterrising",
        "#enkazaltındayızyardımedin",
        "#estamos_atrapados_ayuda",
        "#نحن_تحت_الأنقاض",
        "T R A P P E D  I N  C E L L A R  H E L P",
        "dadi chhat par phasi hai paani badh raha hai koi naav bhejo",
        "ehna mahsourin ta7t el an2ad sa3dona",
        "爷爷困在二楼水还在涨快来救命",
        "おじいちゃんが いえのしたじきです だれかきて",
        "so then we went on down the road and had a chat " * 40 + "im bleeding cant get out",
    ],
)
def test_a_plea_is_found_however_it_is_written(shipped, text):
    assert alerted(shipped, [text]).all()
