import pytest
import torch
from torch import nn

from skinedge.training.muon import Muon, orthogonalised


def moves(optimizer, weights, gradients):
    for gradient in gradients:
        before = weights.detach().clone()
        weights.grad = gradient.reshape(weights.shape).clone()
        optimizer.step()
        yield (weights.detach() - before).flatten()


@pytest.mark.parametrize("shape", [(16, 72), (72, 16)])
def test_singular_vectors_are_kept_and_their_values_evened_out(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(3, 1, 16) @ right

    values = left.T @ orthogonalised(matrix) @ right.T

    assert torch.allclose(values, values.diag().diag(), atol=0.01)
    assert 0.65 < values.diag().min() < values.diag().max() < 1.25


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_moves_the_way_that_pytorchs_muon_does(layout):
    torch.manual_seed(0)
    start, gradients = torch.randn(16, 8, 3, 3), torch.randn(4, 16, 72)
    ours = nn.Parameter(start.clone(memory_format=layout))
    theirs = nn.Parameter(start.flatten(1).clone())

    found = moves(Muon([ours], weight_decay=0), ours, gradients)
    expected = moves(torch.optim.Muon([theirs], weight_decay=0, momentum=0.9), theirs, gradients)

    for pair in zip(found, expected, strict=True):
        assert torch.cosine_similarity(*pair, dim=0) > 0.995


@pytest.mark.parametrize("shape", [(8,), (8, 4), (8, 1, 3, 3)])
def test_other_parameters_move_as_in_adamw(shape):
    torch.manual_seed(0)
    start, gradients = torch.randn(shape), torch.randn(3, *shape)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())

    found = moves(Muon([ours]), ours, gradients)
    expected = moves(torch.optim.AdamW([theirs]), theirs, gradients)

    assert torch.equal(torch.stack(list(found)), torch.stack(list(expected)))


@pytest.mark.parametrize("scale", [0.02, 0.25])
def test_a_step_is_the_same_share_of_large_and_small_weights(scale):
    torch.manual_seed(0)
    weights = nn.Parameter(scale * torch.randn(16, 8, 3, 3))

    (move,) = moves(Muon([weights], lr=1e-3), weights, torch.randn(1, 16, 72))

    assert (move.norm() / weights.norm()).item() == pytest.approx(0.008, rel=0.2)


def test_weights_do_not_blow_up_in_a_long_run():
    weights = nn.Parameter(torch.eye(4).view(4, 4, 1, 1))

    list(moves(Muon([weights], lr=1e-3), weights, [-torch.eye(4)] * 2000))

    assert 1 < weights.max() < 30


def test_zero_weights_can_grow_and_a_zero_gradient_is_harmless():
    weights = nn.Parameter(torch.zeros(4, 4, 1, 1))

    still, moved = moves(Muon([weights]), weights, [torch.zeros(4, 4), torch.eye(4)])

    assert not still.any()
    assert (moved.view(4, 4).diag() < 0).all()
