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
from landsift.models.fewshot.episodes import draw_episodes
from landsift.models.fewshot.module import SemanticModule
from landsift.models.fewshot.trainer import paper_scores, train_module
from landsift.models.model_file import read_model
from landsift.progress import silent
from landsift.tests import town
from landsift.tests.helpers import aerial

pytestmark = pytest.mark.slow
CLIP = identify(EncoderOptions())
THREE = town.examples(meadow=(1, 1), forest=(0, 4), burnt=(2, 5))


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


def test_training_teaches_the_module_what_the_words_did_not_say():
    torch.manual_seed(0)
    tower, labels = load_text_tower(CLIP, silent), np.arange(2).repeat(20)
    centres = torch.nn.functional.normalize(torch.randn(2, 768, device=tower.device))
    vectors = torch.nn.functional.normalize(
        centres[labels] + 0.02 * torch.randn(40, 768, device=tower.device)
    )
    module, sentences = SemanticModule(tower, 768, tokens=2), [("one", "this"), ("two",)]

    def lead():
        scores = paper_scores(torch.zeros_like(centres), module(sentences, centres), centres, 1)
        return float((scores.diag() - scores.flip(1).diag()).mean().detach())

    before, drawn = lead(), draw_episodes(labels, [0, 1], 2, 1)
    train_module(module, [next(drawn) for _ in range(15)], vectors.__getitem__, sentences, 0.2)
    assert lead() > before + 0.03
    assert module.generator.abs().max() > 0


@pytest.mark.parametrize("unfreeze", [False, True])
def test_a_module_is_tested_on_unseen_classes_and_then_maps(chips, burnt, tmp_path, unfreeze):
    module, report = tmp_path / "module.safetensors", tmp_path / "report.html"
    options = EpisodeOptions(episodes=1, unfreeze=unfreeze, test_episodes=5)
    result = train_few_shot(Examples(folder=str(chips)), module, options=options, report=report)
    assert sorted(result.trained_on + result.held_out) == ["Meadow", "forest", "snow", "water"]
    assert [score.accuracy > 0.9 for score in result.scores] == [True] * 3
    assert "5 2-way 1-shot episodes" in report.read_text("utf-8")
    assert read_model(module).is_tuned == unfreeze

    scene, model = town.scene(burnt), tmp_path / "model.safetensors"
    found = classify_few_shot(scene, THREE, FewShotOptions(module=str(module)), model)
    assert town.letters(found, m="meadow", f="forest", b="burnt") == town.LAYOUT
    classify_few_shot(scene, THREE, model=(plain := tmp_path / "plain.safetensors"))
    assert not np.allclose(*(read_model(file).tensors["weight"] for file in (model, plain)))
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
