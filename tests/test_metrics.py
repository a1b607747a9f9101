import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from skinedge.metrics import scores
from skinedge.metrics.figures import Figures
from skinedge.metrics.pairs import draw_pairs, pair_accuracy, pair_scores

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.choice(4, 500, p=[0.7, 0.15, 0.1, 0.05])
PROBABILITIES = RANDOM.dirichlet(np.ones(4), 500) + 0.3 * np.eye(4)[LABELS]
PREDICTED = PROBABILITIES.argmax(1)
EACH_ALONE = np.arange(500)


def test_scores_match_scikit_learn():
    confusion = scores.confusion_matrix(LABELS, PROBABILITIES)
    assert np.array_equal(confusion, sk.confusion_matrix(LABELS, PREDICTED))
    assert scores.accuracy(confusion) == pytest.approx(sk.accuracy_score(LABELS, PREDICTED))
    expected = sk.balanced_accuracy_score(LABELS, PREDICTED)
    assert scores.balanced_accuracy(confusion) == pytest.approx(expected)


def test_figures_match_scikit_learn():
    figures = Figures(LABELS, EACH_ALONE, 4)
    sensitivities = sk.recall_score(LABELS, PREDICTED, average=None)
    specificities = [sk.recall_score(k != LABELS, k != PREDICTED) for k in range(4)]
    assert [f.value(PREDICTED) for f in figures.sensitivities] == pytest.approx(sensitivities)
    assert [f.value(PREDICTED) for f in figures.specificities] == pytest.approx(specificities)
    assert figures.accuracy.value(PREDICTED) == pytest.approx(sk.accuracy_score(LABELS, PREDICTED))
    assert figures.mean_sensitivity.value(PREDICTED) == pytest.approx(np.mean(sensitivities))
    assert figures.mean_specificity.value(PREDICTED) == pytest.approx(np.mean(specificities))


@pytest.mark.parametrize("decimals", [1, 8])
def test_auc_matches_scikit_learn_with_and_without_ties(decimals):
    values = PROBABILITIES[:, 1].round(decimals)
    assert scores.roc_auc(LABELS == 1, values) == pytest.approx(
        sk.roc_auc_score(LABELS == 1, values)
    )


@pytest.mark.parametrize("decimals", [1, 8])
def test_mean_average_precision_matches_scikit_learn_and_skips_an_absent_class(decimals):
    values = PROBABILITIES.round(decimals)
    expected = sk.average_precision_score(np.eye(4)[LABELS], values)
    assert scores.mean_average_precision(LABELS, values) == pytest.approx(expected)
    with_absent = np.c_[values, np.zeros(500)]
    assert scores.mean_average_precision(LABELS, with_absent) == pytest.approx(expected)


def test_divergence_matches_scipy():
    first, second = np.random.default_rng(1).dirichlet(np.ones(4), (2, 50))
    assert scores.divergence(first, second) == pytest.approx(
        stats.entropy(first, second, axis=1).mean()
    )


@pytest.mark.parametrize("found", [0, 1, 25, 40])
def test_sensitivity_interval_is_wilsons_when_each_image_is_a_lesion(found):
    predicted = (np.arange(40) >= found).astype(int)
    estimate = Figures(np.zeros(40, int), np.arange(40), 2).sensitivities[0].estimate(predicted)
    expected = stats.binomtest(found, 40).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-5)


def test_copies_of_a_lesion_do_not_narrow_an_interval():
    once = Figures(LABELS, EACH_ALONE, 4).mean_sensitivity.estimate(PREDICTED)
    labels, groups, predicted = (np.repeat(each, 3) for each in (LABELS, EACH_ALONE, PREDICTED))
    thrice = Figures(labels, groups, 4).mean_sensitivity.estimate(predicted)
    assert thrice.model_dump() == pytest.approx(once.model_dump(), abs=1e-5)


def test_absent_class_has_no_sensitivity_and_shifts_no_other():
    labels, predicted = np.array([0, 0, 2, 2]), np.array([0, 1, 2, 2])
    figures = Figures(labels, np.arange(4), 3)
    assert figures.sensitivities[1].estimate(predicted) is None
    assert figures.sensitivities[2].value(predicted) == 1
    assert figures.mean_sensitivity.value(predicted) == pytest.approx(0.75)


def test_pairs_draw_classes_evenly_and_never_one_lesion_twice():
    groups = LABELS * 1000 + EACH_ALONE // 4
    first, second = draw_pairs(LABELS, groups).T
    assert (groups[first] != groups[second]).all()
    assert np.bincount(LABELS[first]) / len(first) == pytest.approx([0.25] * 4, abs=0.02)
    assert (LABELS[first] == LABELS[second]).mean() == pytest.approx(0.6, abs=0.02)


def test_pair_auc_tells_a_perfect_embedding_from_a_collapsed_one():
    assert pair_scores(np.eye(4)[LABELS], LABELS, EACH_ALONE).auc == 1
    collapsed = pair_scores(np.ones((500, 4)), LABELS, EACH_ALONE)
    assert (collapsed.auc, collapsed.mean_distance) == (0.5, 0)


def test_pair_accuracy_matches_a_plain_search_on_each_fold():
    random = np.random.default_rng(2)
    same = random.random(300) < 0.6
    distances, right = (random.normal(size=300) + ~same).round(1), 0
    for fold in range(10):
        held = np.arange(300) % 10 == fold
        best = max(sorted(distances[~held]), key=lambda t: ((distances <= t) == same)[~held].sum())
        right += ((distances <= best) == same)[held].sum()
    assert pair_accuracy(same, distances) == right / 300


def test_mean_auc_and_log_loss_match_scikit_learn():
    shares = PROBABILITIES / PROBABILITIES.sum(1, keepdims=True)
    expected = sk.roc_auc_score(LABELS, shares, multi_class="ovr")
    assert scores.mean_auc(LABELS, shares) == pytest.approx(expected)
    assert scores.log_loss(LABELS, shares) == pytest.approx(sk.log_loss(LABELS, shares))
