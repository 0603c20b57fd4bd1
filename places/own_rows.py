"""What a row or a feature of a team's own file says: its names, its kind and where it is."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..schemas.records import PlaceKind
from ..support.terms import fold
from .index import Entry, Named
from .names import first_word_keys, is_written, key_in_full, name_key
from .shapes import circle_around, town_radius

_LISTED_POPULATION = 5000  # a place that a team lists counts for as much as a small town

# Columns and properties, as `name_key` writes them.
_LAT = re.compile(
    r"(?:geo|gps|point)?(?:lat(?:itude?|itudine)?|y|enlem|breite)(?:dd|deg\w*|wgs84|n)?"
)
_LON = re.compile(
    r"(?:geo|gps|point)?(?:lon(?:g|gitude?|gitudine)?|lng|x|boylam|lange)(?:dd|deg\w*|wgs84|e)?"
)
_POINT = re.compile(r"coord(?:inate)?s|latlon[g]?|latlng|gps")
_BETWEEN = re.compile(r"\s*;\s*|,\s+|[,\s]\s*(?=-?\d+\.)")  # the two numbers in one cell
_NAMES = (  # the first of these that a row has is its name
    re.compile(
        r"(?:place|site|feature|facility|location|loc)?name|nombre|nome?|nama|isim|ad|الاسم"
    ),
    re.compile(r"(?:village|town|city|settlement|shelter|street|school|camp)name"),
    re.compile(r"name[a-z]{2}"),
    re.compile(r"shelter|school|camp|site|street|village|settlement|place|location|title"),
    re.compile(r"adm(?:in)?\d(?:name)?[a-z]{2}|address|town|city"),
)
_OTHER_NAMES = re.compile(
    r"name[a-z]{2}|alias(?:es)?|(?:alt(?:ernate|ernative)?|other|local|old|short|official)names?"
)
_OSM_VALUE = re.compile("[a-z_]+")  # as in place=village or shelter=yes
_KIND_COLUMNS = ("kind", "type", "place", "fclass", "category", "class")
_KINDS: dict[PlaceKind, re.Pattern[str]] = {
    "town": re.compile(
        r"(?:town|city|village|hamlet|settlement|neighbou?rhood|suburb|quarter|locality|barrio)"
        r"(?:name)?"
    ),
    "region": re.compile(
        r"region|district|county|province|state|municipality|island|adm(?:in)?\d.*"
    ),
    "site": re.compile(
        r"site|street|road|bridge|shelter|school|hospital|clinic|camp|church|mosque|building"
    ),
    "country": re.compile("country"),
    "address": re.compile("address|house"),
}
_STREET = re.compile(
    r"^(?:calle|avenida|carrera|rua|rue|via|jalan|highway|route|شارع|طريق) "
    r"|(?: (?:st|street|rd|road|ave|avenue|lane|drive|blvd|boulevard|sokak|caddesi)|strasse)\.?$"
)
_HOUSE_NUMBER = re.compile(r"^\d+[A-Za-z]?,? |\S \S.* #?\d+[A-Za-z]?$|(?:ß|ss)e \d")  # not Calle 12
# GeoNames' feature codes. Its files give no extent, so a region's radius is a guess.
_GONE = ("PPLH", "PPLQ", "PPLW", "PPLCH")
_SPOTS = ("BCH", "CAPE", "HBR", "HLL", "MT", "PASS", "PK", "PRT", "TNL", "VLC")
_REGIONS_KM = {"ADM2": 40, "ADM3": 15, "ADM4": 8, "ADMD": 20, "ISL": 20}
_DEGREES = re.compile(
    r"(?P<before>[NSEW]?)\s*(?P<sign>[-+]?)(?P<degrees>\d+(?:\.\d+)?(?:E[-+]\d+)?)\s*[°º]?"
    r"(?:(?<=[°º\s])\s*(?P<minutes>[0-5]?\d(?:\.\d+)?)\s*['′’]"
    r"(?:\s*(?P<seconds>[0-5]?\d(?:\.\d+)?)\s*(?:[\"″”]|''))?)?\s*(?P<after>[NSEW]?)"
)


class BadRow(Exception):
    """Why one row can't be used."""


class Feature(NamedTuple):
    """Of a GeoJSON file."""

    number: int
    properties: dict[str, str]
    points: list[tuple[str, str]]  # latitudes and longitudes
    is_line: bool


def is_header(keys: list[str]) -> bool:
    def has(*patterns: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch(key) for pattern in patterns for key in keys)

    return has(*_NAMES) and ((has(_LAT) and has(_LON)) or has(_POINT))


def geonames_row(line: str) -> Named | None:
    """None for what no one point stands for, such as a river, and what the world's index has."""
    if len(cells := line.split("\t")) < 19 or not (cells[14] or "0").isdecimal():
        raise BadRow("it lacks GeoNames' 19 columns")
    _, name, ascii_name, others, lat, lon, group, code, country, _, first, second, *_ = cells
    if not name:
        raise BadRow("it has no name")
    people, point = int(cells[14] or 0), _point(lat, lon)
    codes = "".join(f"{part}." for part in (country, first, second) if part and part != "00")
    if (group == "P" and code not in _GONE) or code == "LCTY":
        entry = Entry(name, "town", country or None, *point, town_radius(people), people, codes)
    elif group == "S" or code in _SPOTS:
        entry = Entry(name, "site", country or None, *point, 0, 0, codes)
    elif radius := _REGIONS_KM.get(code):
        own_codes = codes if code == "ADM2" and second else ""
        entry = Entry(name, "region", country or None, *point, radius, people, own_codes)
    else:
        return None
    return Named(entry, map(name_key, [name, ascii_name, *filter(is_written, others.split(","))]))


def table_row(row: dict[str, str] | None) -> Named:
    if row is None:
        raise BadRow("it has more cells than the header; quote those that hold the delimiter")
    lat, lon = (_first(row, pattern)[1] for pattern in (_LAT, _LON))
    if not (lat or lon) and (both := _first(row, _POINT)[1]):
        lat, lon, *_ = *_BETWEEN.split(both, 1), ""
    return _listed(row, *_point(lat, lon), 0)


def feature_row(feature: Feature) -> Named:
    _, properties, written, is_line = feature
    if not (points := [*dict.fromkeys(_point(*point) for point in written)]):
        raise BadRow("it has no geometry")
    lat, lon, radius = circle_around(points)
    if is_line:  # the middle of a bend is not on the street
        lat, lon = min(points, key=lambda point: abs(point[0] - lat) + abs(point[1] - lon))
    return _listed(properties, lat, lon, round(radius, 2), is_line)


def _listed(
    row: Mapping[str, str], lat: float, lon: float, radius: float, is_line: bool = False
) -> Named:
    column, name = row_name(row)
    if not name_key(name):
        raise BadRow("it has no name")
    others = (value for key, value in row.items() if _OTHER_NAMES.fullmatch(key))
    names = [name, *(one for value in others for one in re.split("[;|,]", value))]
    kind = _kind(row, column)
    is_street = kind in ("site", "address", None) and (is_line or _is_a_street(row, column, name))
    kind = "site" if is_street else kind
    if radius > (5 if is_street else 1) and kind in ("site", None):  # too wide to pass for a spot
        kind = "region" if radius > 25 else "town"
    people = (
        int(count) if (count := row.get("population", "")).isdecimal() and len(count) < 11 else 0
    )
    code = row.get("countrycode") or row.get("country") or ""
    entry = Entry(
        name,
        kind,
        code.upper() if re.fullmatch("[A-Za-z]{2}", code) else None,
        lat,
        lon,
        radius or {"town": town_radius(people), "region": 30, "country": 500}.get(kind or "", 0),
        max(people, _LISTED_POPULATION),
        is_street=is_street and kind == "site",
    )
    keys = [key for one in names for key in (name_key(one), key_in_full(one))]
    return Named(entry, keys, first_words=[key for one in names for key in first_word_keys(one)])


def row_name(row: Mapping[str, str]) -> tuple[str, str]:
    """Its column, and the name. Of several levels of region, the finest is the row's own."""
    found = _first(row, *_NAMES)
    if found[0] in ("place", "shelter", "location") and _OSM_VALUE.fullmatch(found[1]):
        return "", ""
    if found[0].startswith("adm"):
        return max(
            (key, value)
            for key, value in row.items()
            if key[:3] == "adm" and _NAMES[-1].fullmatch(key)
        )
    return found


def _first(row: Mapping[str, str], *patterns: re.Pattern[str]) -> tuple[str, str]:
    found = (cell for pattern in patterns for cell in row.items() if pattern.fullmatch(cell[0]))
    return next(((key, " ".join(value.split())) for key, value in found), ("", ""))


def _stated_kind(row: Mapping[str, str], name_column: str) -> str:
    """What a column says, or else the name's own column, as with "Village"."""
    stated = next((row[key] for key in _KIND_COLUMNS if key != name_column and row.get(key)), "")
    return name_key(stated) or name_column


def _kind(row: Mapping[str, str], name_column: str) -> PlaceKind | None:
    for kind, words in _KINDS.items():
        if words.fullmatch(_stated_kind(row, name_column)):
            return kind
    return "site" if row.keys() & {"amenity", "highway", "building"} else None


def _is_a_street(row: Mapping[str, str], name_column: str, name: str) -> bool:
    if _HOUSE_NUMBER.search(name[:200]):
        return False
    is_stated = _stated_kind(row, name_column).removesuffix("name") in ("street", "road")
    return is_stated or "highway" in row or bool(_STREET.search(fold(name)))


def _point(lat: str, lon: str) -> tuple[float, float]:
    if not (lat and lon):
        raise BadRow("it has no coordinates")
    point = _degrees(lat, "NS"), _degrees(lon, "EW")
    if not (abs(point[0]) <= 90 and abs(point[1]) <= 180):
        raise BadRow(f"{lat[:30]}, {lon[:30]} is not a latitude and a longitude in WGS 84 degrees")
    if point == (0, 0):
        raise BadRow("0, 0 stands for unknown coordinates")
    return point


def _degrees(text: str, sides: str) -> float:
    """Written -66.1, -66,1, 66.1 W or 66°06'W."""
    try:
        return float(text)
    except ValueError:
        parts = _DEGREES.fullmatch(text.lstrip("'").upper().replace(",", ".").replace("−", "-"))
    if not parts or (side := parts["before"] + parts["after"]) not in ("", *sides):
        raise BadRow(f"{text[:30]!r} is not a {'latitude' if sides == 'NS' else 'longitude'}")
    units = ("degrees", "minutes", "seconds")
    size = sum(float(parts[unit] or 0) / 60**power for power, unit in enumerate(units))
    return round(-size if parts["sign"] == "-" or side == sides[1] else size, 7)
