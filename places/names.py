"""The ways in which one place's name is written."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

from ..schemas.records import PlaceKind
from ..support.terms import fold

_SHORT_AT_START = {"st": "saint", "ste": "sainte", "ft": "fort", "mt": "mount", "pt": "port"}
_SHORT_AT_START |= {"sta": "santa", "sto": "santo", "av": "avenida", "jl": "jalan", "cd": "ciudad"}
_SHORT_AT_START |= {"n": "north", "s": "south", "e": "east", "w": "west"}
_SHORT_AT_END = {"st": "street", "rd": "road", "ave": "avenue", "dr": "drive", "ln": "lane"}
_SHORT_AT_END |= {"blvd": "boulevard", "ct": "court", "hwy": "highway", "co": "county"}
_SHORT_AT_END |= {"mah": "mahallesi", "mh": "mahallesi", "cad": "caddesi", "cd": "caddesi"}
_SHORT_AT_END |= {"sok": "sokak", "sk": "sokak", "sokagi": "sokak"}

# Words beside a name that say what kind of place it is, or which part of it. They are folded.
_QUARTER = "barrio bairro colonia urbanizacion urb sector barangay brgy mahallesi حي ضاحيه"
_TOWN = f"""city town village municipality ciudad pueblo municipio cidade ville comune kota aldea
desa koyu ilcesi panchayat مدينه مدينتي قريه بلده مركز منطقه منطقتي {_QUARTER}"""
_REGION = """county parish district dist province state region governorate prefecture department
island provincia estado departamento distrito condado isla kabupaten ili taluk tehsil
محافظه محافظتي ولايه اقليم لواء قضاء دوله"""
_PART = """north south east west northern southern eastern western central northeast northwest
southeast southwest northeastern northwestern southeastern southwestern coastal downtown greater
metro upstate rural area شمال جنوب شرق غرب وسط العاصمه"""
KIND_OF_WORD: dict[str, PlaceKind | None] = {
    **dict.fromkeys(_TOWN.split(), "town"),
    **dict.fromkeys(_REGION.split(), "region"),
    **dict.fromkeys(_PART.split()),
}
_LINKS = frozenset({"of", "de", "del", "di", "do", "da"})
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_AFTER_APOSTROPHE = regex.compile(r"['’]\p{L}{0,4}$")  # Houston's, Hatay'da
_ARABIC_PREFIX = regex.compile(r"^[وف]?(?:(?P<article>لل)|[بلك])?")
# An English possessive, and the class of a Chinese, Japanese or Korean place.
_ENDING = regex.compile(r"(?<=\w{5})s$|(?<=\w\w)[市県县省区町村시군구도]$")
_TURKISH_CASE = regex.compile(r"(?<=\w{3})[dt][ae](?:n|ki)?$")


class _Letters(dict[int, str]):
    """For `str.translate`: each character as it stands in a key."""

    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFD", fold(chr(code)))
        kept = (c for c in folded if unicodedata.category(c)[0] in "LMN" and c not in "ʻʼʿʾ")
        self[code] = "".join(kept)
        return self[code]


_LETTERS = _Letters()


def name_key(name: str) -> str:
    """Without case, accents, spaces or punctuation, so that #portauprince is Port-au-Prince."""
    return name.translate(_LETTERS)


def is_written(name: str) -> bool:
    """GeoNames' other names include airports' codes and machine transliterations, as "swldw"."""
    return not (name.isascii() and (name.islower() or name.isupper()))


class Spelling(NamedTuple):
    """A key to look up, and the kind of place that the words left out of it speak of."""

    key: str
    kind: PlaceKind | None = None
    is_quarter: bool = False
    is_a_part: bool = False  # a word such as "north" was left out, which may belong to the name
    country: str | None = None  # the only one whose places are spelled so


def spellings(name: str) -> Iterator[Spelling]:
    """The name as it is written, and then with more and more taken off it."""
    yield Spelling(name_key(name))
    words, kind, is_quarter = _in_full(_AFTER_APOSTROPHE.sub("", name)), None, False
    is_a_part = False
    while words:
        for first in _without_prefix(words[0]):
            yield Spelling(name_key("".join([first, *words[1:]])), kind, is_quarter, is_a_part)
        if len(words) == 1:
            break
        if words[-1] in KIND_OF_WORD:
            word, words = words[-1], words[:-1]
        elif classes := [w for w in _without_prefix(words[0]) if w in KIND_OF_WORD]:
            word, words = classes[0], words[1 + (words[1] in _LINKS) :]
        elif words[0] == "the":
            word, words = "the", words[1:]
        else:
            break
        kind, is_quarter = kind or KIND_OF_WORD.get(word), is_quarter or word in _QUARTER.split()
        is_a_part |= word in _PART.split()
    for ending, country in ((_ENDING, None), (_TURKISH_CASE, "TR")):
        if (bare := ending.sub("", whole := "".join(words))) != whole:
            yield Spelling(name_key(bare), kind, is_quarter, is_a_part, country)


def name_words(text: str) -> list[regex.Match[str]]:
    return list(_WORD.finditer(text))


def first_word_keys(name: str) -> set[str]:
    """Of every way to begin a name of several words."""
    words = _in_full(name)
    if len(words) < 2:
        return set()
    return {
        name_key(words[0]),
        *(short for short, full in _SHORT_AT_START.items() if full == words[0]),
    }


def key_in_full(name: str) -> str:
    """The same for "N Main St" as for "North Main Street"."""
    return name_key("".join(_in_full(name)))


def _in_full(name: str) -> list[str]:
    words = _WORD.findall(fold(name))
    if len(words) > 1:
        words[0] = _SHORT_AT_START.get(words[0], words[0])
        words[-1] = _SHORT_AT_END.get(words[-1], words[-1])
    return words


def _without_prefix(word: str) -> list[str]:
    """Arabic writes "and", "in" and "to" on to the next word."""
    prefix = _ARABIC_PREFIX.match(word)
    if not prefix or not prefix[0] or len(word) < prefix.end() + 3:
        return [word]
    return [word, word[1:], ("ال" if prefix["article"] else "") + word[prefix.end() :]]
