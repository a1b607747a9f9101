"""Scoring and training on data whose labels or folders are not those of one run."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from data_files import class_folders, lesion, write
from helpers import copy_run
from sklearn import metrics as sk

import skinedge
from skinedge.answers import warn_of_blind_spots
from skinedge.artifacts.classes import LesionClass
from skinedge.artifacts.run import Run
from skinedge.data.dataset import Dataset
from skinedge.data.synthetic import write_synthetic
from skinedge.export.packing import pack_test_set


def relabelled(folder, small_images, labels):
    """The small images, with `labels` in turn."""
    stems = sorted(path.stem for path in shutil.copytree(small_images, folder).iterdir())
    given = [labels[index % len(labels)] for index in range(len(stems))]
    write(folder, {"labels.csv": "\n".join(["image,label", *map("{},{}".format, stems, given)])})
    return given


@pytest.mark.parametrize("labels", [["benign", "Malignant"], ["benign", "MEL", "NV", "malignant"]])
def test_coarse_labels_score_the_flag_and_no_class(cli, trained, small_images, tmp_path, labels):
    given = relabelled(tmp_path / "data", small_images, labels)
    result = cli("eval", trained, "--data", "data", "--json", "eval.json")
    found = json.loads(Path("eval.json").read_text())
    rows = json.loads(cli("predict", trained, "data", "--format", "json").out)
    truth = [label.lower() in ("malignant", "mel") for label in given]
    flags = [row["flagged"] for row in rows]
    assert (result.code, "Flag sensitivity" in result.out) == (0, True)
    assert found["flag"]["sensitivity"]["value"] == pytest.approx(sk.recall_score(truth, flags))
    assert found["flag"]["specificity"]["value"] == pytest.approx(
        sk.recall_score(truth, flags, pos_label=False)
    )
    auc = sk.roc_auc_score(truth, [row["malignant_probability"] for row in rows])
    assert found["flag"]["auc"] == pytest.approx(auc)
    with_class = sum(label.isupper() for label in given)
    assert sum(map(sum, found["confusion"])) == with_class == len(given) - found["coarse_images"]
    assert (found["accuracy"] is None) == (with_class == 0)


def test_bench_judges_the_flag_on_coarse_labels(cli, trained, small_images, tmp_path):
    run = copy_run(trained, tmp_path / "run")
    skinedge.export_bundles(run, target="onnx", precision="fp32")
    relabelled(tmp_path / "data", small_images, ["benign", "malignant"])
    result = cli("bench", run, "--data", "data", "--json", "bench.json")
    (verdict,) = json.loads(Path("bench.json").read_text())["bundles"]
    figures = {each["name"]: each for each in verdict["parity"]["figures"]}
    assert figures["flag sensitivity"]["drop"] == 0
    assert (verdict["verdict"], "flag sensitivity" in result.out) == ("INCONCLUSIVE", True)


def test_eval_maps_and_ignores_labels_and_says_how_many(cli, trained, small_images, tmp_path):
    relabelled(tmp_path / "data", small_images, ["MEL", "UNK", "Muttermal"])
    refused = cli("eval", trained, "--data", "data")
    assert (refused.code, "--ignore-label" in refused.err) == (2, True)
    options = "--ignore-label", "unk", "--map", "muttermal=NV", "--json", "eval.json"
    assert "24 labelled 'UNK'" in cli("eval", trained, "--data", "data", *options).err
    found = json.loads(Path("eval.json").read_text())
    assert [each["images"] for each in found["classes"]] == [24, 24, 0, 0]
    assert cli("eval", trained, "--data", "data", "--map", "UNK").code == 2


def test_run_on_two_folders_keeps_their_columns_and_finds_them_again(cli, tiny_config, tmp_path):
    write_synthetic(tmp_path / "first", lesions_per_class=5)
    class_folders(tmp_path / "second", 5)
    rows = [f"{c}{n},F,{40 + n}" for c in "mn" for n in range(5)]
    write(tmp_path / "second", {"about.csv": "\n".join(["image,Gender,age", *rows])})
    assert cli("train", "first", "second", "--out", "run", "--config", tiny_config).code == 0
    run = Run("run")
    (case,) = (c for c in run.cases("train", "val", "test") if c.image == "m3")
    assert (case.source, case.columns["sex"], case.columns["age"]) == (1, "female", "43")
    assert {case.source for case in run.cases("test")} == {0, 1}
    before = skinedge.evaluate("run")

    Path("moved").mkdir()
    for name in ("first", "second"):
        shutil.move(name, "moved")
    assert "--data" in cli("eval", "run").err
    for data in (("moved/second", "--data", "moved/first"), ("moved/first", "moved/second")):
        assert "on the test split" in cli("eval", "run", "--data", *data, "--json", "e.json").out
        assert json.loads(Path("e.json").read_text())["confusion"] == before.confusion
    moved = Dataset.of_run(run, "test", moved_to="moved")
    pack_test_set(run, moved, as_folder=True, as_android_kit=False)
    shutil.rmtree("moved")
    assert skinedge.evaluate("run") == before


def test_model_without_a_malignant_class_gives_no_malignant_probability(cli, tiny_config, tmp_path):
    write(tmp_path / "data", {f"{'ab'[n % 2]}/{n}.png": lesion(n) for n in range(16)})
    options = "--out", "run", "--config", tiny_config, "--map", "a=a"
    assert "will be empty" in cli("train", "data", *options).err
    result = cli("predict", "run", "data/a/0.png", "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(result.out))
    assert (row["malignant_probability"], row["flagged"]) == ("", "")
    assert "No class of this model is known to be malignant" in result.err
    assert skinedge.load("run").predict("data/a/0.png").malignant is None


def test_older_model_that_took_a_cancer_for_benign_says_so(capsys):
    stored = [("BCC", True), ("Melanoma Invasive", False), ("Nevus", False)]
    warn_of_blind_spots(tuple(LesionClass(code=code, malignant=each) for code, each in stored))
    assert "counts 'Melanoma Invasive' as benign" in capsys.readouterr().err
