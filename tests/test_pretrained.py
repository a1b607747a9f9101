"""The trained models that come with skinedge, used as the README uses them."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import skinedge
from skinedge.artifacts import pretrained
from skinedge.artifacts.run import Run
from skinedge.data.lesions.groups import names_in
from skinedge.data.synthetic import one_of_each_class, write_synthetic
from skinedge.support.storage import sha256_of

pytestmark = pytest.mark.slow

RUN, EDGE = (pretrained.INSTALLED / name for name in (pretrained.RUN, pretrained.EDGE))
MODELS = ["pretrained", "pretrained/export/onnx-int8", "pretrained-edge"]


def installed_files():
    return {path: sha256_of(path) for f in (RUN, EDGE) for path in f.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def elsewhere_and_leaving_the_package_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = installed_files()
    yield
    assert installed_files() == before


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(one_of_each_class()[0]).resize((400, 300)).save(tmp_path / "photo.jpg")
    return tmp_path / "photo.jpg"


@pytest.fixture
def clinic(tmp_path):
    write_synthetic(tmp_path / "clinic", lesions_per_class=5)
    return tmp_path / "clinic"


def terms_of(bundle):
    return " ".join(f"{o.source} {o.terms}" for o in skinedge.load(bundle).bundle.manifest.origins)


def test_it_is_small_and_holds_nothing_of_patients_or_of_the_machine_that_made_it():
    files = installed_files()
    assert sum(path.stat().st_size for path in files) <= 50e6
    assert not {"last.safetensors", "keypoints.npz", "label-review.csv"} & {p.name for p in files}
    assert not {".jpg", ".png"} & {path.suffix for path in files}
    assert not any(case.columns for case in Run(RUN).cases("train", "val", "test"))
    assert "data:image/jpeg" not in (RUN / "report.html").read_text(encoding="utf-8")
    for path in files:
        assert not re.search(rb"/(home|root|tmp|work|Users)/\w", path.read_bytes()), path


@pytest.mark.parametrize("model", MODELS)
def test_each_word_predicts_without_writing_and_gives_its_terms(cli, photo, model):
    result = cli("predict", model, photo, "--format", "csv")
    assert result.code == 0
    assert len(list(csv.DictReader(result.out.splitlines()))) == 1
    assert list(Path().iterdir()) == [Path(photo.name)]
    assert all(words in terms_of(model) for words in ("CC BY-NC 4.0", "ViDIR", "MILK study team"))


@pytest.mark.parametrize("model", MODELS[1:])
def test_its_int8_bundles_are_under_five_megabytes(model):
    bundle = skinedge.load(model).bundle
    assert bundle.manifest.precision == "int8"
    assert bundle.size_mb < 5


def test_its_manifest_credits_the_backbones_of_its_teachers():
    assert all(name in terms_of("pretrained") for name in ("convnext_tiny", "dinov2"))


def test_export_works_on_a_copy_which_the_word_then_means(cli):
    before = skinedge.load("pretrained").bundle.manifest.flag.threshold
    result = cli("export", "pretrained", "--target", "tensorrt", "--sensitivity", "0.8")
    assert result.code == 0, result.err
    made = {path.name for path in Path("runs/pretrained/export").iterdir()}
    assert {"tensorrt-fp16", "tensorrt-int8"} <= made
    assert skinedge.load("pretrained").bundle.manifest.flag.threshold > before


def test_it_is_never_the_default_run(cli, clinic):
    result = cli("eval", "pretrained", "--data", clinic)
    assert result.code in (0, 1, 3)
    assert " ".join(result.err.split()).count("neither its images") == 1  # not for each teacher too
    shipped, copied = (len(list(f.glob("evaluations/*"))) for f in (RUN, Path("runs/pretrained")))
    assert copied == shipped + 1
    assert "There is no run" in cli("export").err


def test_the_installed_folder_is_not_written_to_when_it_is_named(cli):
    assert cli("report", RUN).code == 0
    assert Run.exists(Path("runs/pretrained"))


def test_a_copy_of_another_version_is_refused(cli, photo):
    manifest = pretrained.writable("pretrained") / "reference/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"checkpoint_sha256": "0"}))
    result = cli("predict", "pretrained", photo)
    assert result.code == 2
    assert "not a copy of the pretrained run of this version" in " ".join(result.err.split())


def test_a_model_of_the_users_own_keeps_that_name():
    shutil.copytree(EDGE, "pretrained")
    assert skinedge.load("pretrained").bundle.sha256 == skinedge.load(EDGE).bundle.sha256
    with pytest.raises(skinedge.InputError, match="neither a run nor a bundle"):
        skinedge.load("pretrained/export/onnx-int8")


@pytest.mark.parametrize("command", ["eval", "bench", "quantize"])
def test_a_command_that_needs_its_images_says_what_to_do(cli, command):
    result = cli(command, "pretrained")
    assert result.code == 2
    assert "comes without its images" in " ".join(result.err.split())


def test_it_explains_an_image(photo):
    (sheet,) = skinedge.explain("pretrained", [photo])
    assert np.asarray(Image.open(sheet)).std() > 0


def test_an_adapted_model_inherits_the_terms(clinic):
    adapted = skinedge.adapt("pretrained", clinic, out="adapted", epochs=1)
    assert "CC BY-NC 4.0" in terms_of(adapted.run)
    assert not Run(adapted.run).info.published


def test_a_student_inherits_the_terms_and_tests_on_no_lesion_of_the_teacher(clinic, tiny_config):
    seen = {names_in(case.group)[0] for case in Run(RUN).cases("train")[:20]}
    table = clinic / "ISIC_2019_Training_Metadata.csv"
    text = table.read_text()
    for number, lesion in enumerate(sorted(seen)[:8]):
        text = text.replace(f"lesion_{number:06d}", lesion)
    table.write_text(text)
    student = Run(skinedge.train(clinic, out="taught", config=tiny_config, teachers=["pretrained"]))
    sides = [c.split for c in student.cases("train", "val", "test") if c.columns["lesion"] in seen]
    assert len(sides) >= 8
    assert set(sides) == {"train"}
    assert "CC BY-NC 4.0" in terms_of(student.folder)


def test_its_report_names_a_worst_data_set_only_if_it_compared_several():
    shipped = (RUN / "report.html").read_text(encoding="utf-8")
    assert "The flag does worst on <b>the whole data set acral" in shipped
    # Without raw measurements, the four seen images cannot be taken out of acral's scores.
    again = Path(skinedge.write_report("pretrained", images=False)).read_text(encoding="utf-8")
    assert "The flag does worst" not in again
    assert "not been tried at another clinic" not in again
