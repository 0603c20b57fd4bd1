"""The product as users install it: with no torch, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from harness import PLEA, ROOT
from packaging.requirements import Requirement

from crisis_triage.support.processes import free_port

UV = [Path(sys.executable).with_name("uv"), "--quiet", "--system-certs"]


def test_every_dependency_has_one_pin():
    pins = map(Requirement, (ROOT / "constraints.txt").read_text().splitlines())
    names = [pin.name for pin in pins if not pin.marker or pin.marker.evaluate()]
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert len(names) == len(set(names))
    assert {Requirement(one).name for one in needed} <= set(names)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository, without what git ignores."""
    folder = tmp_path_factory.mktemp("source")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "core.compression=0", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "source", "--no-gpg-sign"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_score_and_demo_work_without_torch(source, tmp_path, origin):
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, source], check=True)
        [requirement] = tmp_path.glob("*.whl")
        assert requirement.stat().st_size < 100_000_000
    subprocess.run([*UV, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    pins = ["--constraint", ROOT / "constraints.txt"]
    subprocess.run([*UV, "pip", "install", "-p", tmp_path / "env", *pins, requirement], check=True)

    def installed(*arguments, stdin=None):
        return subprocess.run(
            [tmp_path / "env/bin/crisis-triage", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"TRIAGE_METRICS_PORT": "0", "TRIAGE_CONSOLE_PORT": "0"},
            timeout=600,
        )

    scored = installed("score", "-", stdin=json.dumps({"id": "1", "text": PLEA}))
    assert json.loads(scored.stdout)["level"] == "critical"
    demo = installed("demo", "--port", free_port(), "--rate", 500, "--exit-when-done")
    assert (demo.returncode, "CRITICAL" in demo.stdout) == (0, True), demo.stderr
    assert "PROMOTED" in demo.stdout
    train = installed("train", "default", "--train", "a", "--dev", "b", "--out", "c")
    assert "pip install '.[train]'" in train.stderr
