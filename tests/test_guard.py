"""The guard, the refusals that follow from it, and bench's gate on them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skinedge import alterations
from skinedge.assessment import reason_for, refused
from skinedge.bench.device import Device
from skinedge.bench.judge import Candidate, Judge
from skinedge.bench.refusals import count_refusals
from skinedge.bench.testset import DataInfo, JudgingSet
from skinedge.bench.timing import Measurement
from skinedge.classes import LesionClass
from skinedge.data.dataset import Dataset
from skinedge.data.synthetic import one_of_each_class
from skinedge.flag import FlagRule
from skinedge.run import Case
from skinedge.settings import ParitySettings

CLASSES = (LesionClass(code="NV", malignant=False), LesionClass(code="MEL", malignant=True))


def labelled(columns):
    """A nevus and a melanoma in turn, each of its own lesion."""
    cases = [
        Case(str(n), CLASSES[n % 2].code, str(n), "", columns=each)
        for n, each in enumerate(columns)
    ]
    return Dataset(Path(), cases, CLASSES)


def right_answers(unfamiliarity):
    probabilities = np.eye(2, dtype=np.float32)[np.arange(len(unfamiliarity)) % 2]
    return {"probabilities": probabilities, "unfamiliarity": np.float32(unfamiliarity)[:, None]}


def test_the_limit_itself_is_assessed_and_nan_is_not():
    outputs = right_answers([1, 2, 2.001, np.nan])
    assert refused(outputs, 2).tolist() == [False, False, True, True]
    assert not refused(outputs, None).any()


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


@pytest.mark.parametrize("dark", ["V", "vi", "6", "5.0", "Type VI", "Fitzpatrick 5"])
def test_refusals_of_dark_skin_are_counted_and_said(dark):
    dataset = labelled([{"skin_type": dark}] * 10 + [{"skin_type": "IV"}] * 40 + [{}] * 250)
    found = count_refusals(dataset, right_answers([3] * 8 + [1] * 292), 2)
    assert (found.images, found.refused, found.unfamiliar) == (300, 8, False)
    assert {k: v.share.value for k, v in found.by_skin_type.items()} == pytest.approx(
        {dark: 0.8, "IV": 0}
    )
    assert "refuses dark skin: it cannot assess 8 of 10 images" in found.dark_skin_warning
    fair = count_refusals(dataset, right_answers([1] * 292 + [3] * 8), 2)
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

    info = DataInfo(test_split=False, synthetic=True, leak=None, images=1000, lesions=0, sha256="")
    reference, outputs = among_familiar([2.2] * 20 + [2.02] * 20), among_familiar(on_the_device)
    judge = Judge(JudgingSet(labelled([{}] * 1000), info), reference, ParitySettings())
    flag = FlagRule(threshold=0.5, sensitivity=0.95)
    candidate = Candidate("device", outputs=tuple(outputs), flag=flag, unfamiliarity_limit=2)
    measured = Measurement(outputs={name: rows.tolist() for name, rows in outputs.items()})
    assert judge.verdict(candidate, measured, Device.here()).verdict == verdict
