import json
import shutil
import subprocess
import sys

import pytest

from crisis_triage.models.scorer import Scorer
from crisis_triage.support.errors import TriageError


@pytest.fixture
def copy(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "bundle")


def test_a_changed_file_is_refused_by_name(copy):
    content = bytearray((copy / "words.bin").read_bytes())
    content[10] ^= 1
    (copy / "words.bin").write_bytes(content)
    with pytest.raises(TriageError, match=r"words\.bin is missing or damaged"):
        Scorer.from_folder(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "has format 99"),
        ({"files": {"../outside": "0"}}, "damaged"),
        ({"types": ["News"]}, "25 TREC-IS types"),
        ({"preparation": "other"}, "unknown text preparation"),
        ({"probes": {"rain": [1.0] * 26}}, "does not reproduce its stored scores"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(copy, change, message):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(TriageError, match=message):
        Scorer.from_folder(copy)


def test_a_folder_that_is_no_bundle_is_refused(tmp_path):
    with pytest.raises(TriageError, match="not a model bundle"):
        Scorer.from_folder(tmp_path)


def test_onnx_runtime_keeps_no_telemetry(tiny_bundle, tmp_path):
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    code = (
        "import sys, pathlib, crisis_triage.models.scorer as s;"
        "s.Scorer.from_folder(pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", code, tiny_bundle], env=home, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
