"""A run and its bundles of each released format must open, whole, in every later release.

Never write the archives in formats/ again. A new format adds one, made as formats/README.md says.
"""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

import skinedge
from skinedge.bundle import Manifest
from skinedge.run import RunInfo

ARCHIVES = sorted((ROOT / "tests/formats").glob("version-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path / "run"


def test_the_current_formats_have_an_archive():
    for kind in (RunInfo, Manifest):
        version = kind.model_fields["format_version"].default
        assert ROOT / f"tests/formats/version-{version}.tar.xz" in ARCHIVES


def test_bundles_answer_as_they_did(stored):
    for name, rows in json.loads((stored.parent / "answers.json").read_text()).items():
        alone = skinedge.load(shutil.copytree(stored / name, stored.parent / "alone" / name))
        for row in rows:
            found = alone.predict(stored.parent / row["path"]).probabilities
            assert found == pytest.approx(
                row["probabilities"], abs=0.02 if "int8" in name else 1e-4
            )


def test_verdicts_and_scores_are_still_read(cli, stored):
    assert cli("bench", stored, "--import", stored.parent / "bench.json").code == 3
    assert skinedge.evaluate(stored).data.test_split
    page = Path(cli("report", stored, "--no-images").out.strip()).read_text()
    assert "onnx-int8" in page
    assert "INCONCLUSIVE" in page


@pytest.mark.parametrize(
    ("file", "bundle"), [("jetson.json", "tensorrt-int8"), ("phone.json", "android-int8")]
)
def test_what_devices_sent_back_still_imports(cli, stored, file, bundle):
    assert cli("bench", stored, "--import", stored.parent / file).code == 3
    (kept,) = (stored / "verdicts").glob(f"{bundle}@*.json")
    assert json.loads(kept.read_text())["parity"]["agreement"] == 1


def test_reordered_classes_are_refused_in_their_run(stored):
    path = stored / "export/onnx-int8/manifest.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"classes": manifest["classes"][::-1]}))
    with pytest.raises(skinedge.InputError, match="not those of its model"):
        skinedge.load(path.parent)


def test_run_can_be_exported_again_and_trained_further(cli, stored):
    assert cli("export", stored, "--target", "onnx", "--precision", "int8").code == 0
    result = cli("train", stored / "images", "--out", stored, "--resume", "--epochs", 4)
    assert (result.code, "Resuming after epoch 3" in result.err) == (0, True)
