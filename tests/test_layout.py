"""Each folder keeps to its job: it may import only the folders listed for it."""

import ast
import re
import subprocess
import sys

import pytest
from harness import ROOT

MAY_IMPORT = {
    "support": set(),
    "schemas": set(),
    "feeds": {"schemas"},
    "models": {"schemas"},
    "places": {"schemas", "models"},
    "evaluation": {"schemas"},
    "training": {"schemas", "models", "places", "evaluation"},
    "adaptation": {"schemas", "models", "evaluation"},
    "alerts": {"schemas"},
    "broker": {"schemas"},
    "service": {"schemas", "feeds", "models", "evaluation", "adaptation", "alerts", "broker"},
    "console": {"schemas", "feeds", "broker", "service"},
}
MAY_IMPORT["service"] |= {"places"}
MAY_IMPORT["agents"] = MAY_IMPORT["service"] | {"service"}
MAY_IMPORT["cli"] = set(MAY_IMPORT)


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        nesting = len(path.relative_to(ROOT / folder).parts) - 1
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name.split(".")[0]) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield (
                    node.level and max(1, node.level - nesting),
                    (node.module or node.names[0].name).split(".")[0],
                )


def test_every_package_is_in_the_table():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_follow_the_table(folder):
    found = set(imports(folder))
    assert {name for level, name in found if level == 2} <= MAY_IMPORT[folder] | {"support"}
    assert (0, "crisis_triage") not in found
    if folder != "training":
        assert not found & {(0, "torch"), (0, "transformers")}


def modules_after(*arguments, first=""):
    program = (
        f"{first}\nimport atexit, sys\natexit.register(lambda: print(*sys.modules))\n"
        "from crisis_triage.cli.main import main\nmain()"
    )
    return set(
        subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split()
    )


def test_serving_never_loads_torch():
    modules = ", ".join(f"crisis_triage.{m}" for m in ("agents.score.agent", "agents.train.agent"))
    loaded = modules_after("--help", first=f"import {modules}")
    assert {"onnxruntime", "crisis_triage.cli.commands.train"} <= loaded
    assert not {"torch", "transformers"} & loaded


def test_a_command_starts_without_the_libraries_of_the_others():
    assert not {"numpy", "aiokafka", "fsspec"} & modules_after("produce", "--help")
    assert not {"confluent_kafka", "aiokafka", "fsspec"} & modules_after("score", "--help")


def test_the_architecture_page_names_files_and_functions_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    assert [p for p in re.findall(r"`([\w/]+\.py)`", page) if not (ROOT / p).exists()] == []
    steps = re.findall(r"^\| \d+ \| \[`(.+?)`\]\S+ \| (.+?) \|", page, re.M)
    assert 0 < len(steps) <= 8
    for path, names in steps:
        for name in re.findall(r"(\w+)`(?:,|$)", names):
            assert f"def {name}(" in (ROOT / path).read_text()
