"""The distance between two outputs, held against hand arithmetic."""

import numpy as np
import pytest

from onnxscan.runtime.distance import Reference

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.uniform(0.2, 0.9, (32, 3))
LOGITS = RANDOM.standard_normal((32, 10))


def error(expected, found):
    return Reference("y", np.asarray(expected)).distance_of(np.asarray(found)).error


@pytest.mark.parametrize("boxes", [[640, 640, 640, 640], [640, 640, 100, 12]])
@pytest.mark.parametrize("layout", [lambda x: x, np.transpose, lambda x: x.reshape(1, -1)])
def test_scores_beside_boxes_are_judged_on_their_own_scale(boxes, layout):
    boxes = np.linspace(0.3, 1, 32)[:, None] * boxes
    assert error(*(layout(np.hstack([boxes, x])) for x in (SCORES, 1.1 * SCORES))) == pytest.approx(0.1)


@pytest.mark.parametrize("masks", [[-1e4, -1e4], [-1e9, 1e9], [-np.inf, -np.inf]])
def test_a_mask_hides_nothing(masks):
    expected, found = (np.hstack([np.tile(masks, (32, 1)), x]) for x in (LOGITS, 0 * LOGITS))
    assert error(expected, found) == pytest.approx(1)


def test_the_channels_of_an_embedding_are_one_part():
    """The error lies in the smallest of ten channels, whose scales rise from 1 to 19."""
    expected = np.sign(LOGITS) * np.arange(1, 20, 2)
    found = expected * np.array([1.1] + [1] * 9)
    assert error(expected, found) == pytest.approx(0.1 / np.sqrt(1330))


def test_a_part_near_zero_raises_no_alarm():
    expected = np.hstack([LOGITS, np.full((32, 1), 1e-7)])
    assert error(expected, np.hstack([LOGITS, np.zeros((32, 1))])) < 1e-6


def test_integers_are_counted():
    assert error(np.arange(1000, 1200), np.arange(1000, 1200) + (np.arange(200) < 50)) == 0.25


def test_the_background_of_a_mask_is_not_counted():
    assert error(np.arange(10_000) < 200, np.arange(10_000) < 100) == 0.5


def test_the_best_class_is_counted_and_an_offset_does_not_hide_it():
    expected = np.float64([[0, 1], [0, 1], [1, 0], [1, 0]]) - 1000
    distance = Reference("logits", expected).distance_of(expected[[2, 1, 2, 3]])
    assert (distance.changed_best, distance.error) == (0.25, 0.25)
    assert Reference("last_hidden_state", expected).distance_of(expected[::-1]).changed_best is None


def test_another_length_is_named():
    assert Reference("y", np.ones(3)).distance_of(np.ones(4)).reason == "the output y is 4 in place of 3"


@pytest.mark.parametrize(
    ("values", "is_evidence"),
    [([], False), ([-np.inf, -np.inf], False), ([-1.0, -1.0], False), ([0.0, 0.0], False), ([-np.inf, 2.0], True)],
)
def test_what_is_no_evidence(values, is_evidence):
    assert (Reference("y", np.array(values)).why_no_evidence is None) is is_evidence
