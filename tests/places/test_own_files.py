"""A team's own places, and keeping an index."""

import gzip
import json
import subprocess
import zipfile

import msgspec
import pytest
from harness import run
from marked import Marks, pins, places_in, world
from stories import scored

from crisis_triage.alerts.position import position
from crisis_triage.places.gazetteer import Gazetteer, Source
from crisis_triage.places.own_files import own_places
from crisis_triage.schemas.records import ScoredPost
from crisis_triage.support.errors import TriageError

LIST = """name,lat,lon,kind,alt_names
Los Quemados,18.2031,-66.7412,village,Quemaos
Escuela Ramón Vélez,18.2702,-66.7011,shelter,
Luna Street,18.2655,-66.7003,street,
"12 Sol Street",18.2661,-66.7009,address,
"""


def entries(tmp_path, content):
    (path := tmp_path / "places").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    problems = []
    found = [place.entry for place in own_places(path, problems)]
    return [(e.name, e.kind, round(e.lat, 3), round(e.lon, 3)) for e in found], problems


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def geonames(name, group, code):
    cells = ["1", name, name, "", "18.25", "-66.5", group, code, "PR", "", "141", "", "", "", "0"]
    return "\t".join([*cells, "", "9", "America/Puerto_Rico", "2020-01-01"]) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        "name,lat,lon,type\nAlto Sano,18.25,-66.5,Village\n",
        "\ufeffMarch;;\r\n\r\nVillage name;Longitude;Latitude\r\nAlto Sano;-66,5;18,25\r\n;;",
        "X\tY\tNAME\tplace\n#geo+lon\t#geo+lat\t#loc\t\n-66.5\t18.25\t Alto  Sano\thamlet",
        'Village,Coordinates\nAlto Sano,"18.25, -66.5"',
        "village,lat (N),lng\nAlto Sano,18°15'N,66° 30' 0\" W",
        gzip.compress(b"town,lat,long\nAlto Sano,18.25,-66.5", mtime=0),
        json.dumps(feature("Point", [-66.5, 18.25, 410], name="Alto Sano", place="village")),
        geonames("Alto Sano", "P", "PPL") + geonames("Río Largo", "H", "STM"),
    ],
)
def test_a_file_is_read_as_people_save_it(tmp_path, content):
    assert entries(tmp_path, content) == ([("Alto Sano", "town", 18.25, -66.5)], [])


def test_a_geonames_archive_is_read_as_it_is_served(tmp_path):
    with zipfile.ZipFile(tmp_path / "PR.zip", "w") as archive:
        archive.writestr("readme.txt", "About")
        archive.writestr("PR.txt", geonames("Escuela Alta", "S", "SCH"))
    assert entries(tmp_path, (tmp_path / "PR.zip").read_bytes())[0][0][:2] == (
        "Escuela Alta",
        "site",
    )


def test_a_streets_pieces_are_joined_and_its_namesake_is_not(tmp_path):
    lines = [[[0, 1], [0.001, 1]], [[5, 5], [5, 5.0001]], [[0.001, 1], [0.002, 1]]]
    features = [feature("LineString", line, name="Mill Lane") for line in lines]
    found, _ = entries(tmp_path, json.dumps({"type": "FeatureCollection", "features": features}))
    assert found == [("Mill Lane", "site", 1, 0.001), ("Mill Lane", "site", 5, 5)]


def test_a_street_is_known_by_its_kind_or_its_name_and_a_house_on_it_is_none(tmp_path):
    streets = ["Broadway,street", "5th Avenue,", "Calle 12,", "Mill Lane,address"]
    spots = ["12 Mill Lane,", "Calle Sol 12,", "Mill Lane School,", "Church Street,village"]
    rows = [f"{row},1,1" for row in streets + spots]
    (path := tmp_path / "places.csv").write_text("\n".join(["name,kind,lat,lon", *rows]))
    assert [one.entry.is_street for one in own_places(path, [])] == [True] * 4 + [False] * 4


def test_a_wide_outline_is_no_exact_site(tmp_path):
    def park(size):
        ring = [[0, 1], [size, 1], [size, 1 + size], [0, 1 + size], [0, 1]]
        return json.dumps(feature("Polygon", [ring], name="Alder Park", type="site"))

    assert [entries(tmp_path, park(size))[0][0][1] for size in (0.005, 0.05)] == ["site", "town"]


def test_a_bad_row_is_named_and_the_rest_are_kept(tmp_path):
    rows = [
        "A,,",
        "B,2018000,740000",
        "C,18,25,-66,5",
        "D,0,0",
        ",1,1",
        "E,18 E,1",
        "F,nan,1",
        "G,1,2",
    ]
    found, problems = entries(tmp_path, "\n".join(["name,lat,lon", *rows]))
    assert found == [("G", None, 1, 2)]
    assert [problem.split(" is left")[0] for problem in problems] == [
        f"line {n}" for n in range(2, 9)
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,address\nHall,1 Mill Lane", "no header names the columns name, lat and lon"),
        ("", "no header"),
        ("name,lat,lon\nPeñuelas,1,2".encode("cp1252"), "UTF-8"),
        ("name,lat,lon\nA,1,2".encode("utf-16"), "UTF-8"),
        ('name,lat,lon\n"A,1,2\nB,1,2', "quote in line 2"),
        ('{"features": [', "not valid GeoJSON"),
        (json.dumps(feature("Point", [740000, 2018000], name="A")), "WGS 84"),
        (json.dumps(feature("Point", [1, 2], place="village")), "no name"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, content, message):
    with pytest.raises(TriageError, match=message):
        entries(tmp_path, content)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    (path := tmp_path_factory.mktemp("own") / "places.csv").write_text(LIST)
    return Gazetteer([*world().sources, Source(path, [path.parent])]).wait()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No water in [quemaos]", ["Los Quemados town PR"]),
        ("We are at escuela ramon velez", ["Escuela Ramón Vélez site PR"]),
        ("At Escuela [Ramón] Vélez", ["Escuela Ramón Vélez site PR"]),
        ("[Ladera de Los Quemados|site]", [None, "Los Quemados town PR"]),
        ("curan a los quemados", []),
        ("[12 Sol St|address]", ["12 Sol Street address PR"]),
        ("[7 Luna St apt 2|address], [Utuado]", [None, "Luna Street site PR", "Utuado town PR"]),
        ("[7 Luna St|address], [Ponce]", [None, "Ponce town PR"]),
        ("[7 Old Luna St|address]", [None]),
    ],
)
def test_a_teams_places_are_pinned(own, text, expected):
    assert pins(text, gazetteer=own) == expected


@pytest.mark.parametrize(
    ("text", "basis"),
    [
        ("[Luna St|address] is flooded", "street"),
        ("[7 Luna St|address]", "street"),
        ("[12 Sol St|address]", "address"),
        ("[Escuela Ramón Vélez|site]", "site"),
    ],
)
def test_only_a_house_or_a_site_is_an_exact_pin(own, text, basis):
    post = scored(1, Marks().read(text), places=places_in(text, gazetteer=own))
    stored = msgspec.json.encode(post)
    assert position(msgspec.json.decode(stored, type=ScoredPost)).basis == basis
    assert (b"is_street" in stored) == (basis == "street")


def test_an_index_is_built_once_by_all_and_again_if_damaged(tmp_path, monkeypatch):
    def counted(*arguments, **options):
        builds.append(arguments)
        return build(*arguments, **options)

    builds, build = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", counted)
    (path := tmp_path / "places.csv").write_text(LIST)
    Gazetteer(sources := [Source(path, [tmp_path]) for _ in range(3)]).wait()
    assert ([len(source.index) for source in sources], len(builds)) == ([4, 4, 4], 1)
    [file] = tmp_path.glob("*.index")
    damaged = file.read_bytes()[:-9]
    file.unlink()
    file.write_bytes(damaged)
    assert len(Gazetteer([Source(path, [tmp_path])]).wait().sources[0].index) == 4


def test_a_worker_follows_a_file_with_nowhere_to_write_and_outlives_a_bad_edit(tmp_path, caplog):
    def after_saving(content):
        path.write_text(content)
        gazetteer.refresh()
        return places_in("[Los Quemados]", gazetteer=gazetteer.wait(60))[0].lat

    path = tmp_path / "places.csv"
    (no_folder := tmp_path / "a file").touch()
    gazetteer = Gazetteer([Source(path, [no_folder])]).wait(60)
    assert f"can't read {path}: No such file" in caplog.text
    assert after_saving(LIST) == 18.2031
    assert after_saving("half saved") == 18.2031
    assert after_saving(LIST.replace("18.2031", "18.3")) == 18.3


def test_the_command_looks_a_name_up_and_names_a_bad_file(tmp_path):
    assert run("places", "Paris, Texas").stdout.startswith("Paris, Texas, United States (town)")
    refused = run("places", env={"TRIAGE_GAZETTEER": str(tmp_path / "nowhere.csv")})
    assert (refused.returncode, "nowhere.csv" in refused.stderr) == (1, True)
