"""Distilling from trained runs, vision transformers among them."""

import pytest
import torch
from safetensors.torch import load_file
from scipy.special import rel_entr, softmax

import skinedge
from skinedge.data.dataset import Dataset
from skinedge.model.checkpoints import trained_network
from skinedge.model.losses import distillation_loss
from skinedge.run import Run
from skinedge.training.teachers import Teachers


def test_distillation_loss_is_the_scaled_divergence():
    student, teacher = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    expected = 9 * rel_entr(softmax(teacher / 3, 1), softmax(student / 3, 1)).sum(1).mean()
    assert distillation_loss(student, teacher, 3).item() == pytest.approx(expected, rel=1e-4)


def test_teachers_answer_in_the_students_class_order_without_their_logit_adjustment(trained):
    run = Run(trained)
    dataset = Dataset.of_run(run, "train", "val", "test")
    backwards = Dataset(dataset.folder, dataset.cases, dataset.classes[::-1])
    pixels, network = 255 * torch.rand(3, 3, 32, 32), trained_network(run)
    expected = (network(pixels).logits - network.logit_offset).flip(1)
    found = Teachers.of_runs([str(trained)] * 2, backwards).logits(pixels)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_student_learns_from_a_transformer_and_a_cnn_and_resumes(
    cli, small_data, tiny_config, trained, tmp_path
):
    config = tmp_path / "vit.toml"
    config.write_text(tiny_config.read_text().replace("input_size = 32", "input_size = 48"))
    vit = skinedge.train(small_data, out="vit", config=config, backbone="test_vit", epochs=1)
    train = "train", small_data, "--config", tiny_config, "--out", "student"
    assert cli(*train, "--teacher", vit, "--teacher", trained).code == 0
    student = Run("student")
    assert student.settings.teachers == (str(vit.resolve()), str(trained.resolve()))
    taught, alone = (load_file(each.last_checkpoint) for each in (student, Run(trained)))
    name = "network.branches.classify.weight"
    assert not torch.allclose(taught[name], alone[name])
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
