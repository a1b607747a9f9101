"""Distilling from trained runs, vision transformers among them."""

import shutil

import numpy as np
import pytest
import torch
from helpers import ROOT
from safetensors.torch import load_file
from scipy.special import rel_entr, softmax
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score
from sklearn.preprocessing import normalize, scale
from torchvision.transforms.functional import resize

import skinedge
from skinedge.artifacts.run import Run
from skinedge.artifacts.settings import preset_settings
from skinedge.data.cache import cached_pixels
from skinedge.data.dataset import Dataset
from skinedge.export.reference import write_reference
from skinedge.hardware import CPU, Hardware
from skinedge.model.checkpoints import trained_network
from skinedge.model.losses import distillation_loss, feature_map_loss
from skinedge.model.network import Network
from skinedge.training.augmentation import resized
from skinedge.training.batches import Batch, Batches
from skinedge.training.distillation import Teacher, principal_directions
from skinedge.workflows.request import Request, teacher_settings
from skinedge.workflows.teachers import (
    can_start_from,
    teacher_for,
    teacher_network,
    wants_own_teacher,
    without_teachers,
)
from skinedge.workflows.train import new_trainer


def test_distillation_loss_is_the_scaled_divergence():
    student, teacher = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    expected = 9 * rel_entr(softmax(teacher / 3, 1), softmax(student / 3, 1)).sum(1).mean()
    assert distillation_loss(student, teacher, 3).item() == pytest.approx(expected, rel=1e-4)


def test_teachers_answer_in_the_students_class_order_without_their_logit_adjustment(trained):
    run = Run(trained)
    dataset = Dataset.of_run(run, "train", "val", "test")
    backwards = Dataset(dataset.folder, dataset.cases, dataset.classes[::-1])
    network = trained_network(run)
    pixels = CPU.batch(cached_pixels(dataset.only("train"), network.input_rule))
    expected = (network(pixels).logits - network.logit_offset).flip(1)
    twice = run.settings.changed({"teachers": [str(trained)] * 2})
    found = teacher_for(twice, None, backwards.only("train"), CPU).stored
    torch.testing.assert_close(found.logits, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("size", [16, 32])
def test_live_teacher_answers_for_the_students_own_views(trained, size):
    run = Run(trained)
    dataset = Dataset.of_run(run, "train", "val", "test")
    backwards = Dataset(dataset.folder, dataset.cases, dataset.classes[::-1])
    ours = Batches(dataset.only("train"), run.settings, CPU)
    network, similarity = trained_network(run), np.ones((len(dataset.classes),) * 2)
    by_four = run.settings.changed({"teachers": [str(trained)] * 4, "loss": {"live_teacher": True}})
    by_four = by_four.changed({"model": {"integer_only": True}})
    live = teacher_network(run, backwards.classes)
    teacher = teacher_for(by_four, live, backwards.only("train"), CPU)
    drawn = ours.draw(similarity, max(size, teacher.least_size), 2)
    batch, views = teacher.teach(drawn, size), drawn.pixels
    smaller = resize(views, [size, size], antialias=True)
    torch.testing.assert_close(batch.pixels, smaller, atol=2, rtol=0)

    # Beside three teachers whose answers are stored.
    unaltered = CPU.batch(cached_pixels(dataset.only("train"), network.input_rule))[batch.images]
    mean = (network(views).logits + 3 * network(unaltered).logits) / 4 - network.logit_offset
    torch.testing.assert_close(batch.taught.logits, mean.flip(1), atol=1e-4, rtol=1e-4)
    maps = network.trunk(network.normalise(views))
    torch.testing.assert_close(batch.taught.feature_maps, maps, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("rank", "processes"), [(0, 1), (1, 2), (2, 3), (4, 6)])
def test_live_teachers_take_turns_by_a_pictures_place_in_the_whole_batch(
    trained, monkeypatch, rank, processes
):
    model = Run(trained).settings.model
    networks = [Network(model.replaced(input_size=size), 4).eval() for size in (32, 24, 16)]
    pixels = torch.randint(256, (12, 3, 32, 32)).float()
    answers = [each(resized(pixels, each.input_size)).logits for each in networks]
    expected = torch.stack([answers[place % 3][place] for place in range(12)])
    monkeypatch.setattr("skinedge.support.distributed.size", lambda: processes)
    monkeypatch.setattr("skinedge.support.distributed.rank", lambda: rank)
    teacher, mine = Teacher.of([], networks, 8, CPU), slice(rank, None, processes)
    taught = teacher.teach(Batch(pixels[mine], None, None, None), 32).taught
    torch.testing.assert_close(taught.logits, expected[mine], atol=1e-4, rtol=1e-4)
    assert (teacher.least_size, taught.feature_maps) == (32, None)


@pytest.mark.parametrize("live", [True, False])
def test_only_a_student_of_live_teachers_starts_from_the_one_with_its_backbone(trained, live):
    run = Run(trained)
    changes = {"teachers": [str(trained)] * 2, "loss": {"live_teacher": live}}
    dataset = Dataset.of_run(run, "train", "val")
    trainer = new_trainer(dataset, run.settings.changed(changes), from_start=True)
    pixels = CPU.batch(cached_pixels(dataset.only("val"), run.settings.model.input_rule))
    ours, theirs = (
        (each.eval()(pixels).logits - each.logit_offset)
        for each in (trainer.learner.network, trained_network(run))
    )
    assert torch.allclose(ours, theirs, atol=1e-4) == live
    assert (len(trainer.teacher.live), trainer.teacher.stored is None) == (2 * live, live)


@pytest.mark.parametrize(("backbone", "starts"), [("test_vit", False), ("test_convnext", True)])
def test_a_transformer_cannot_start_from_a_teacher_of_another_input_size(backbone, starts):
    teacher = preset_settings("accurate").model.replaced(backbone=backbone)
    assert can_start_from(teacher, teacher)
    assert can_start_from(teacher, teacher.replaced(input_size=160)) == starts


def test_feature_map_loss_is_the_share_of_each_channel_that_is_unexplained():
    wanted, noise = torch.randn(2, 50, 3, 4, 4, generator=torch.Generator().manual_seed(0))
    scales = torch.tensor([1.0, 10, 100]).view(3, 1, 1)
    maps, wanted = scales * wanted + noise, scales * wanted
    explained = r2_score(*(each.permute(0, 2, 3, 1).flatten(0, 2) for each in (wanted, maps)))
    assert feature_map_loss(maps, wanted).item() == pytest.approx(1 - explained, rel=0.01)
    assert feature_map_loss(resize(wanted, [3, 3], antialias=True), wanted) < 1e-9


def test_teachers_features_become_their_principal_components():
    features = np.random.default_rng(0).normal(size=(50, 6)) @ np.triu(np.ones((6, 6)))
    expected = normalize(PCA(3).fit_transform(scale(features)))
    found = principal_directions(torch.from_numpy(features), 3).numpy()
    assert found @ found.T == pytest.approx(expected @ expected.T, abs=1e-5)
    assert principal_directions(torch.from_numpy(features), 9).shape == (50, 9)


def test_run_trains_its_own_teacher_once_on_the_same_split(
    cli, small_data, tiny_config, tmp_path, checkpoints_only
):
    config = tmp_path / "taught.toml"
    teacher = 'when = "always"\nbackbone = "test_convnext"\nweights = "none"\nepochs = 1'
    config.write_text(f"{tiny_config.read_text()}\n[split]\nseed = 3\n[teacher]\n{teacher}")
    train = "train", small_data, "--config", config, "--out", "student"
    assert cli(*train).code == 0
    student, teacher = Run("student"), Run("student-teacher")
    assert student.settings.teachers == (str(teacher.folder.resolve()),)
    assert teacher.settings.model.backbone == "test_convnext"
    assert teacher.cases("train") == student.cases("train")
    assert not teacher.reference.exists()
    assert cli(*train, "--resume", "--epochs", 4).code == 0
    shutil.rmtree("student")
    again = cli(*train)
    assert "student-teacher is finished" in again.err
    assert "Asking the teacher" not in again.err

    # Whoever wants to use the teacher itself can finish it, and finds it as the student did.
    taught_by = teacher_network(teacher, teacher.info.classes).state_dict()
    write_reference(teacher)
    torch.testing.assert_close(
        taught_by, trained_network(teacher).state_dict(), rtol=1e-3, atol=1e-5
    )


@pytest.mark.parametrize(
    ("device", "changes", "wanted"),
    [
        ("cuda", {}, True),
        ("cpu", {}, False),
        ("cuda", {"teachers": ["runs/mine"]}, False),
        ("cuda", {"model": {"weights": "offline.safetensors"}}, False),
        ("cuda", {"teacher": {"when": "never"}}, False),
    ],
)
def test_default_has_a_teacher_only_on_a_gpu(monkeypatch, device, changes, wanted):
    monkeypatch.setattr(Hardware, "choose", lambda settings: Hardware(torch.device(device)))
    assert wants_own_teacher(preset_settings("accurate").changed(changes)) == wanted


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (0, 0, 0.85)),
        ({"model.dropout": 0.4}, (0.4, 0, 0.85)),
        ({"teacher.when": "never"}, (0.25, 0.1, 0.5)),
        ({"loss.live_teacher": False}, (0.25, 0.1, 0.5)),
        ({"model.weights": "none"}, (0.25, 0.1, 0.5)),
        ({"preset": "accurate", "loss.live_teacher": True}, (0.25, 0.1, 0.5)),
        ({"preset": "accurate", "loss.live_teacher": True, "teacher.when": "always"}, (0, 0, 0.85)),
    ],
)
def test_only_a_run_with_a_live_teacher_goes_without_dropout(changes, expected):
    def regularisation(settings):
        return settings.model.dropout, settings.model.drop_path, settings.loss.teacher_weight

    settings = Request.of(None, None).setting({"preset": "edge", **changes}).for_new_run()
    assert regularisation(settings) == expected
    assert regularisation(without_teachers(settings)) == (0.25, 0.1, 0.5)


def test_gpu_recipe_gives_its_teacher_larger_pictures_and_the_same_split():
    student = Request.of(ROOT / "examples/isic-2019-gpu.toml", None).for_new_run()
    teacher = teacher_settings(student)
    assert (teacher.model.input_size, teacher.epochs, teacher.split) == (224, 10, student.split)
    assert not wants_own_teacher(teacher)


def test_student_learns_from_a_transformer_and_a_cnn_and_resumes(
    cli, small_data, tiny_config, trained, tmp_path, request
):
    config = tmp_path / "vit.toml"
    config.write_text(tiny_config.read_text().replace("input_size = 32", "input_size = 48"))
    vit = skinedge.train(small_data, out="vit", config=config, backbone="test_vit", epochs=1)
    request.getfixturevalue("checkpoints_only")
    train = "train", small_data, "--config", tiny_config, "--out", "student"
    assert cli(*train, "--teacher", vit, "--teacher", trained).code == 0
    student = Run("student")
    assert student.settings.teachers == (str(vit.resolve()), str(trained.resolve()))
    taught, alone = (load_file(each.last_checkpoint) for each in (student, Run(trained)))
    name = "network.branches.classify.weight"
    assert not torch.allclose(taught[name], alone[name])
    with_one = cli(*train, "--resume", "--teacher", vit)
    assert (with_one.code, "other settings (teachers)" in with_one.err) == (2, True)
    assert cli(*train, "--resume", "--epochs", 4).code == 0


def test_teacher_that_trained_on_held_out_lesions_is_refused(
    cli, small_data, tiny_config, trained, tmp_path
):
    config = tmp_path / "other-split.toml"
    config.write_text(tiny_config.read_text() + "\n[split]\nseed = 1\n")
    result = cli("train", small_data, "--config", config, "--teacher", trained, "--out", "student")
    assert (result.code, "was trained on the lesions of" in result.err) == (2, True)
    assert not (tmp_path / "student").exists()


def test_teacher_must_be_a_run(cli, small_data):
    result = cli("train", small_data, "--teacher", small_data)
    assert (result.code, "is not a run" in result.err) == (2, True)
