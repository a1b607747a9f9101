"""The guard, the refusals that follow from it, and bench's gate on them."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from answered import TWO_CLASSES, judging, labelled
from helpers import ROOT, write_clinic
from PIL import Image
from sklearn.datasets import load_sample_images

import skinedge
from skinedge.answers import DecisionRule, malignant_probability, reason_for
from skinedge.artifacts.bundle import FlagRule
from skinedge.artifacts.classes import isic_classes
from skinedge.artifacts.settings import Standards
from skinedge.data.synthetic import one_of_each_class
from skinedge.evidence.device import Device
from skinedge.evidence.judge import Candidate, Judge
from skinedge.evidence.measurement import Measurement
from skinedge.evidence.predicted import Predicted
from skinedge.evidence.refusals import count_refusals
from skinedge.ood.fitting import fit_guard
from skinedge.ood.guard import Guard, PictureStatistics
from skinedge.pictures import alterations

GUARDED = DecisionRule(TWO_CLASSES, unfamiliarity_limit=2)


def right_answers(unfamiliarity):
    probabilities = np.eye(2, dtype=np.float32)[np.arange(len(unfamiliarity)) % 2]
    return {"probabilities": probabilities, "unfamiliarity": np.float32(unfamiliarity)[:, None]}


def test_the_limit_itself_is_assessed_and_nan_is_not():
    outputs = right_answers([1, 2, 2.001, np.nan])
    assert DecisionRule(TWO_CLASSES, None, 2).refused(outputs).tolist() == [
        False,
        False,
        True,
        True,
    ]
    assert not DecisionRule(TWO_CLASSES).refused(outputs).any()


def test_one_picture_gets_the_very_answer_that_it_gets_among_many():
    classes, random = isic_classes(), np.random.default_rng(0)
    outputs = {
        "probabilities": np.float32(random.dirichlet([0.05] * len(classes), 400)),
        "unfamiliarity": np.float32([1, 2, 2.1, np.nan] * 100)[:, None],
        "embedding": np.ones((400, 2)),
    }
    malignant = malignant_probability(outputs["probabilities"], classes)
    flag = FlagRule(threshold=float(malignant[0]), sensitivity=0.95)
    # In float32 this limit rounds to the score 2.1, which lies just above it.
    rule = DecisionRule(classes, flag, float(np.float32(2.1)) - 1e-9)
    refused, dark = rule.refused(outputs), np.zeros((8, 8, 3), np.uint8)
    assert refused.tolist() == [False, False, True, True] * 100
    for row, flagged in enumerate(rule.flagged(malignant, refused)):
        one = rule.of_image({name: each[row] for name, each in outputs.items()}, dark)
        assert (one.assessable, one.flagged) == (not refused[row], flagged)
        assert one.malignant == (None if refused[row] else malignant[row])


@pytest.mark.parametrize(
    ("alter", "reason"),
    [
        (lambda picture: alterations.exposed(picture, 0.2), "too dark"),
        (lambda picture: alterations.exposed(picture, 1.8), "overexposed"),
        (lambda picture: alterations.blurred(picture, 0.05), "blurred"),
        (alterations.in_bgr_order, "unlike the training images"),
        (lambda picture: Image.new("RGB", picture.size, "grey"), "unlike the training images"),
    ],
)
def test_the_reason_names_the_fault(alter, reason):
    assert reason_for(np.asarray(alter(Image.fromarray(one_of_each_class()[1])))) == reason


@pytest.mark.parametrize(
    "dark", ["V", "vi", "6", "5.0", "Type VI", "Fitzpatrick 5", "V - brown", "FSTVI", "56"]
)
def test_refusals_of_dark_skin_are_counted_and_said(dark):
    dataset = labelled([{"skin_type": dark}] * 10 + [{"skin_type": "IV"}] * 40 + [{}] * 250)
    found = count_refusals(Predicted.of(dataset, right_answers([3] * 8 + [1] * 292), GUARDED))
    assert (found.images, found.refused, found.unfamiliar) == (300, 8, False)
    assert {k: v.share.value for k, v in found.by_skin_type.items()} == pytest.approx(
        {dark: 0.8, "IV": 0}
    )
    assert "refuses dark skin: it cannot assess 8 of 10 images" in found.dark_skin_warning
    fair = count_refusals(Predicted.of(dataset, right_answers([1] * 292 + [3] * 8), GUARDED))
    assert not fair.dark_skin_warning


@pytest.mark.parametrize(
    ("on_the_device", "verdict"),
    [
        ([2.2] * 20 + [2.02] * 20, "PASS"),
        ([2.2] * 20 + [1.99] * 20, "PASS"),  # those were on the border
        ([1.9] + [2.2] * 19 + [2.02] * 20, "INCONCLUSIVE"),
        ([1.9] * 20 + [2.02] * 20, "FAIL"),
        ([2.2] * 200, "FAIL"),  # a refusal is a flag, so too many cost specificity
    ],
)
def test_a_device_must_refuse_what_fp32_refuses(on_the_device, verdict):
    def among_familiar(scores):
        return right_answers([*scores, *np.linspace(0.5, 1.9, 1000)[len(scores) :]])

    reference, outputs = among_familiar([2.2] * 20 + [2.02] * 20), among_familiar(on_the_device)
    judge = Judge(judging(labelled([{}] * 1000)), reference, Standards())
    flag = FlagRule(threshold=0.5, sensitivity=0.95)
    candidate = Candidate("device", outputs=tuple(outputs), flag=flag, unfamiliarity_limit=2)
    measured = Measurement(outputs={name: rows.tolist() for name, rows in outputs.items()})
    assert judge.verdict(candidate, measured, Device.here()).verdict == verdict


@pytest.fixture(scope="module")
def strange():
    random = np.random.default_rng(0)
    flat = [np.full((90, 120, 3), colour, np.uint8) for colour in (0, 255, 128, (220, 185, 160))]
    noise = random.integers(0, 256, (90, 120, 3), np.uint8)
    return [*flat, noise, *load_sample_images().images]


@pytest.mark.parametrize("name", ["onnx-fp32", "onnx-int8", "openvino-int8", "android-int8"])
def test_every_bundle_refuses_what_is_no_lesion_and_flags_it(demo_run, small_images, strange, name):
    with skinedge.load(demo_run / "export" / name) as model:
        refusals = list(model.predict_many(strange))
        familiar = list(model.predict_many(sorted(small_images.iterdir())))
    assert [(each.assessable, each.flagged) for each in refusals] == [(False, True)] * len(strange)
    assert all((e.label, e.probabilities, e.malignant) == (None, {}, None) for e in refusals)
    assert [each.reason for each in refusals[:2]] == ["too dark", "overexposed"]
    assert np.mean([each.assessable for each in familiar]) > 0.9


def test_predict_shows_no_class_for_a_refused_picture(cli, demo_run):
    Image.new("RGB", (90, 90)).save("black.png")
    row = cli("predict", demo_run, "black.png").out.splitlines()[1]
    assert re.fullmatch(r"black.png +FLAGGED +Cannot assess[ -]+[\d.]+ +too dark .*", row)
    (found,) = csv.DictReader(
        cli("predict", demo_run, "black.png", "--format", "csv").out.splitlines()
    )
    assert (found["assessable"], found["flagged"], found["reason"]) == ("0", "1", "too dark")
    assert found["prediction"] == found["MEL"] == found["malignant_probability"] == ""
    (found,) = json.loads(cli("predict", demo_run, "black.png", "--format", "json").out)
    assert (found["prediction"], found["malignant_probability"]) == (None, None)
    assert (found["probabilities"], found["unfamiliarity"] > 2) == ({}, True)


def test_an_unreadable_photo_flags_its_lesion(demo_run, small_images):
    model, naevus = skinedge.load(demo_run), small_images / "synthetic_000002.jpg"
    assert not model.predict_lesion([naevus]).flagged
    found = model.predict_lesion([naevus, b"not a picture"])
    assert (found.label, found.flagged, found.photos[1].reason) == ("NV", True, "unreadable")
    assert model.predict_lesion([b"not a picture"]).label is None


def test_eval_says_first_that_a_whole_set_is_unfamiliar(cli, run, tmp_path):
    data = write_clinic(tmp_path / "bgr", 6, seed=2, alter=alterations.in_bgr_order)
    result = cli("eval", run, "--data", data, "--json", "scores.json")
    assert result.out.startswith("THIS DATA IS UNFAMILIAR")
    scores = json.loads(Path("scores.json").read_text())
    assert scores["refusals"]["share"]["value"] == scores["flag"]["sensitivity"]["value"] == 1
    assert np.sum(scores["confusion"]) == scores["data"]["images"]


def test_a_bundle_of_format_1_assesses_everything_and_says_so_once(tmp_path, strange, capfd):
    shutil.unpack_archive(ROOT / "tests/formats/version-1.tar.xz", tmp_path)
    assert skinedge.load(tmp_path / "run/export/onnx-int8").predict(strange[0]).assessable
    assert capfd.readouterr().err.count("has no guard") == 1


def test_a_large_input_has_the_texture_of_its_copy_that_pillow_reduced():
    large = Image.fromarray(np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8))
    small = large.resize((160, 160), Image.Resampling.BILINEAR)
    ours, theirs = (
        PictureStatistics(each.width).patches(torch.tensor(np.asarray(each))[None].float())
        for each in (large, small)
    )
    assert (ours - theirs).abs().mean() < 0.01


def test_a_guard_that_was_fitted_at_full_size_stays_so():
    images = np.random.default_rng(0).integers(0, 256, (8, 176, 176, 3), np.uint8)
    tensors = fit_guard(images).tensors
    assert Guard(176, tensors).statistics.side == 160
    del tensors["side"]
    assert Guard(176, tensors).statistics.side == 176
