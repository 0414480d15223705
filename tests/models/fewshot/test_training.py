import gzip
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch

from landsift.api import (
    EncoderOptions,
    EpisodeOptions,
    Examples,
    FewShotOptions,
    LandSiftError,
    classify_few_shot,
    classify_scenes,
    train_few_shot,
)
from landsift.models.encoders.identity import find_weights, identify
from landsift.models.encoders.loading import load_encoder
from landsift.models.encoders.text import load_text_tower
from landsift.models.encoders.trainable import TrainableEncoder
from landsift.models.fewshot import training
from landsift.models.fewshot.episode_rule import EpisodeRule
from landsift.models.fewshot.episodes import draw_episodes
from landsift.models.fewshot.learner import Learner
from landsift.models.fewshot.module import SemanticModule, load_module
from landsift.models.fewshot.trainer import Trainer
from landsift.models.model_file import read_model
from landsift.models.scenes.examples import Labelled
from landsift.models.scenes.sample import SceneSample
from landsift.models.vectors import unit
from landsift.models.words.catalogue import Catalogue
from landsift.models.words.lexicon import Lexicon
from landsift.options.results import EpisodeScore
from landsift.progress import silent
from landsift.tests import town
from landsift.tests.helpers import aerial

pytestmark = pytest.mark.slow
CLIP = identify(EncoderOptions())
THREE = town.examples(meadow=(1, 1), forest=(0, 4), burnt=(2, 5))
SENTENCES, VISUAL = ("a flood", "a muddy river"), np.cos(np.arange(768, dtype=np.float32)) / 20


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon(Catalogue(), CLIP, silent)


@pytest.fixture
def varied():
    """Embeddings for the classes of `chips`, which all vary along the same ten directions."""
    rng, labels = np.random.default_rng(0), np.arange(4).repeat(60)
    centres, shared = (unit(rng.normal(size=(count, 512))) for count in (4, 10))
    vectors = 0.3 * centres[labels] + 0.15 * rng.normal(size=(240, 10)) @ shared
    vectors = np.pad(vectors, ((0, 0), (0, 256))) + 0.01 * rng.normal(size=(240, 768)) + 0.03
    return Labelled(["Meadow", "forest", "snow", "water"], labels, unit(vectors.astype(np.float32)))


def trainer_of(given, lexicon, tokens=0):
    torch.manual_seed(0)
    module = SemanticModule(load_text_tower(CLIP, silent), 768, tokens)
    module.fit_axes(given)
    vectors = torch.tensor(given.vectors, device=module.gate.device)
    rule = EpisodeRule(lexicon.meanings.mean(axis=0), FewShotOptions.alpha)
    return Trainer(module, vectors.__getitem__, [(name,) for name in given.names], rule)


def changes_words(module, lexicon):
    plain = unit(lexicon.sentences(SENTENCES).mean(axis=0))
    return not np.allclose(module.merge(SENTENCES, VISUAL), plain, atol=1e-6)


def test_the_text_and_trainable_towers_agree_with_the_plain_ones():
    sentences = ["a flood", "An aerial view of a long, winding river."]
    model = open_clip.create_model(CLIP.architecture, str(find_weights(CLIP, silent))).eval()
    with torch.no_grad():
        wanted = model.encode_text(open_clip.tokenize(sentences), normalize=True)
        patches = np.moveaxis(aerial()[:, :224, :224], 0, -1)[None]
        trainable = TrainableEncoder(CLIP, silent)(patches).numpy()
    assert torch.allclose(load_text_tower(CLIP, silent)(sentences).cpu(), wanted, atol=1e-4)
    assert np.allclose(trainable, load_encoder(CLIP, full_precision=True).embed(patches), atol=1e-4)


def test_episodes_keep_the_support_and_its_scenes_out_of_the_queries():
    labels, groups = np.arange(4).repeat(30), np.arange(120) % 40
    episode = next(draw_episodes(labels, [0, 1, 3], ways=5, shots=2, groups=groups))
    assert episode.support.shape == (3, 2)
    assert (labels[episode.queries] == episode.classes[episode.answers]).all()
    assert not set(groups[episode.queries]) & set(groups[episode.support.ravel()])


@pytest.mark.parametrize("shots", [1, 3])
def test_the_rule_of_training_is_the_one_that_classifies(varied, lexicon, shots):
    episode, catalogue = next(draw_episodes(varied.labels, [1, 2, 3], 3, shots)), Catalogue()
    support, queries = varied.vectors[episode.support], varied.vectors[episode.queries]
    names = ["forest", "river", "beach"]
    given = Labelled(names, np.arange(3).repeat(shots), support.reshape(-1, 768))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("landsift.models.fewshot.prototypes._fit_to_examples", lambda *a: a[:2])
        _, head = Learner(catalogue, lexicon, 1.5).fit(given, SceneSample(queries))
    texts = np.array([lexicon.meaning(catalogue.describe(name)) for name in names])
    rule = EpisodeRule(lexicon.meanings.mean(axis=0), 1.5)
    logits = rule(*map(torch.tensor, (support, texts, queries)))
    assert np.allclose(logits, head.scores(queries), atol=0.01)


def test_a_module_starts_as_the_identity_and_all_its_parts_learn(varied, lexicon):
    trainer = trainer_of(varied, lexicon, tokens=2)
    module, episode = trainer.module, next(draw_episodes(varied.labels, [0, 1], 2, 1))
    assert not changes_words(module, lexicon)
    before = trainer.expected_accuracies([episode], silent)
    for optimiser in (trainer.correction_optimiser(), trainer.text_optimiser()):
        trainer.train(optimiser, repeat(episode, 3))
    assert trainer.expected_accuracies([episode], silent) > before
    assert all(part.any() for part in (module.strength, module.generator, module.output))


def test_training_stops_after_two_checks_without_gain_and_goes_back_to_the_best(varied, lexicon):
    trainer, strengths = trainer_of(varied, lexicon), []
    # The third has a higher mean than the second, but by no more than chance.
    scores = iter([[0.5, 0.5], [0.7, 0.7], [0.9, 0.6], [0.6, 0.6], [1, 1]])

    def check():
        strengths.append(trainer.module.strength.item())
        return next(scores)

    episodes = islice(draw_episodes(varied.labels, [0, 1], 2, 1), 100)
    assert trainer.train_while_gaining(trainer.correction_optimiser(), episodes, check)
    assert len(set(strengths)) == 4
    assert trainer.module.strength.item() == strengths[1]


def test_a_module_gains_on_classes_that_it_has_not_seen(
    chips, varied, lexicon, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "embed_examples", lambda *_: varied)
    path, options = tmp_path / "m.safetensors", EpisodeOptions(50, test_episodes=30)
    result = train_few_shot(Examples(folder=str(chips)), path, options=options)
    assert result.scores[2].accuracy > result.scores[1].accuracy + 0.02
    assert not result.warning
    assert changes_words(load_module(read_model(path), CLIP, silent), lexicon)


def test_a_module_that_loses_is_not_saved(chips, varied, lexicon, tmp_path, monkeypatch):
    harmful = trainer_of(varied, lexicon).module
    harmful.strength.data[:] = -5
    monkeypatch.setattr(training, "embed_examples", lambda *_: varied)
    monkeypatch.setattr(training, "_train", lambda *_: (harmful, {}))
    path, report = tmp_path / "m.safetensors", tmp_path / "report.html"
    options = EpisodeOptions(test_episodes=30)
    result = train_few_shot(Examples(folder=str(chips)), path, options=options, report=report)
    assert "Training did not help" in result.warning
    assert "Training did not help" in report.read_text("utf-8")
    assert result.scores[2].accuracy == result.scores[1].accuracy
    assert not changes_words(load_module(read_model(path), CLIP, silent), lexicon)


@pytest.mark.parametrize(
    ("version", "wanted"),
    [(1, [-0.04386, 0.02786, 0.03041, -0.06385]), (2, [0.09421, -0.09671, 0.11611, -0.03618])],
)
def test_a_stored_module_gives_what_the_release_that_wrote_it_did(tmp_path, version, wanted):
    """The files' weights are a short repeated pattern, so that they compress."""
    packed = Path(__file__).with_name(f"format_{version}") / "module.safetensors.gz"
    (path := tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    module = load_module(read_model(path), CLIP, silent)
    assert module.merge(SENTENCES, VISUAL)[:4] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(("unfreeze", "gains"), [(False, True), (True, True), (True, False)])
def test_a_module_is_tested_on_unseen_classes_and_then_maps(
    chips, burnt, tmp_path, monkeypatch, unfreeze, gains
):
    # The chips are so easy that nothing can gain on them, so the judges are made to see a gain.
    checks, scores = iter([[0], [1]] * 2), iter([0.7, 0.8, 0.9 if gains else 0.75])
    monkeypatch.setattr(Trainer, "expected_accuracies", lambda *_: next(checks))
    monkeypatch.setattr(training, "summarise", lambda name, _: EpisodeScore(name, next(scores), 0))
    module, report = tmp_path / "module.safetensors", tmp_path / "report.html"
    options = EpisodeOptions(episodes=1, unfreeze=unfreeze, test_episodes=5)
    result = train_few_shot(Examples(folder=str(chips)), module, options=options, report=report)
    assert sorted(result.trained_on + result.held_out) == ["Meadow", "forest", "snow", "water"]
    assert "5 2-way 1-shot episodes" in report.read_text("utf-8")
    assert read_model(module).is_tuned == (unfreeze and gains)

    scene, model = town.scene(burnt), tmp_path / "model.safetensors"
    found = classify_few_shot(scene, THREE, FewShotOptions(module=str(module)), model)
    assert town.letters(found, m="meadow", f="forest", b="burnt") == town.LAYOUT
    classify_few_shot(scene, THREE, model=(plain := tmp_path / "plain.safetensors"))
    weights = (read_model(file).tensors["weight"] for file in (model, plain))
    assert np.allclose(*weights, atol=1e-3) != gains
    with pytest.raises(LandSiftError, match="is a few-shot module"):
        classify_scenes(scene, module)
    module.unlink()
    assert classify_scenes(scene, model).labels == found.labels


def test_too_few_classes_or_examples_are_refused(chips, burnt, tmp_path):
    output = tmp_path / "module.safetensors"
    with pytest.raises(LandSiftError, match="There are 3 classes"):
        train_few_shot(THREE, output, town.scene(burnt))
    with pytest.raises(LandSiftError, match="has 6 examples; give more than 6"):
        train_few_shot(Examples(folder=str(chips)), output, options=EpisodeOptions(shots=6))
