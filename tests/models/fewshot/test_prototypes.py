import numpy as np
import pytest

from landsift.models.fewshot.learner import Learner
from landsift.models.scenes.examples import Labelled
from landsift.models.scenes.sample import SceneSample
from landsift.models.vectors import unit
from landsift.models.words.catalogue import Catalogue


def draw(random, labels):
    """Return embeddings that share most of their direction, as real ones do."""
    centres = np.random.default_rng(0).normal(size=(4, 96)) * [[6], [0.6], [0.6], [0.6]]
    noise = random.normal(size=(len(labels), 96))
    return unit((centres[0] + centres[1:][labels] + noise).astype(np.float32))


def mapped(names, shown, truth):
    random, shown = np.random.default_rng(1), np.array(shown)
    given, scene = Labelled(names, shown, draw(random, shown)), draw(random, truth)
    return Learner(Catalogue(), None, 0).fit(given, SceneSample(scene))[1].classify(scene)[0]


@pytest.mark.parametrize("share", [0.02, 0.5, 0.93])
@pytest.mark.parametrize("names", [["flood"], ["flood", "normal"]])
def test_no_balance_is_assumed(names, share):
    truth = (np.arange(1000) >= 1000 * share).astype(int)
    labels = mapped(names, np.arange(len(names)).repeat(5), truth)
    assert np.mean(labels[truth == 0] == 0) > 0.9
    assert np.mean(labels[truth == 1] == 1) > 0.9


def test_one_example_holds_its_own_against_fifty():
    truth = np.arange(3).repeat(200)
    labels = mapped(["a", "b", "c"], [0, *[1] * 50, *[2] * 50], truth)
    assert np.mean(labels[truth == 0] == 0) > 0.9


def test_a_scene_of_one_tile_or_of_equal_tiles_gets_an_answer():
    given = Labelled(["a", "b"], np.arange(2), draw(np.random.default_rng(0), [0, 1]))
    for count in (1, 30):
        scene = given.vectors[[1] * count]
        labels, sure = (
            Learner(Catalogue(), None, 0).fit(given, SceneSample(scene))[1].classify(scene)
        )
        assert (labels == 1).all()
        assert np.isfinite(sure).all()
