"""The paper's ablation, with its own rule: prototype = visual mean + 0.2 x meaning.

Then LandSift's rule, with and without a module from `train_few_shot`. All training is on UC Merced,
and all measuring on the other sets.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize, pad

from .. import api
from ..models.encoders.text import load_text_tower
from ..models.fewshot.episodes import draw_episodes
from ..models.fewshot.module import SemanticModule, load_module
from ..models.fewshot.trainer import Trainer
from ..models.fewshot.training import score_episodes
from ..models.model_file import read_model
from ..models.scenes.examples import Labelled
from ..models.vectors import unit
from ..options.fewshot import EpisodeOptions
from ..progress import silent
from .chips import ENCODER, default_learner, interval, load
from .common import data, header, row
from .fewshot import EPISODES

_SETS = ("resisc12", "anomaly5")
_PAPER_ALPHA, _PAPER_TOKENS, _PAPER_LOGIT_SCALE = 0.2, 2, 50
_Meaning = Callable[[str, np.ndarray], np.ndarray]


def main() -> None:
    learner, sets = default_learner(), [load(name) for name in _SETS]
    describe, lexicon = learner.catalogue.describe, learner.lexicon
    attention, prompts = (_remembered(_trained(tokens)) for tokens in (0, _PAPER_TOKENS))

    def sentence(template: str) -> _Meaning:
        return lambda name, _: lexicon.sentences([template.format(name.replace("_", " "))])[0]

    header("5-way 1-shot (%)", *_SETS)
    for title, meaning in {
        "visual only": lambda *_: np.zeros(512, np.float32),
        "class name": sentence("{}"),
        "template": sentence("This is a photo of {}"),
        "descriptions, averaged": lambda name, _: lexicon.meaning(describe(name)),
        "descriptions, attention": lambda name, mean: attention(describe(name).sentences, mean),
        "attention and soft prompts": lambda name, mean: prompts(describe(name).sentences, mean),
    }.items():
        row(title, *(_paper(meaning, *labelled) for labelled in sets))
    print()
    _own_rule((*_SETS, "eurosat"))


def _own_rule(names: tuple[str, ...]) -> None:
    sets = [load(name) for name in names]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.safetensors")
        training = api.train_few_shot(api.Examples(folder=str(data("scenes/ucmerced"))), path)
        module = _remembered(load_module(read_model(path), ENCODER, silent))
    header("5-way (%)", *names)
    for shots in (1, 5):
        for title, merge in (("LandSift's rule, untrained", None), ("with the module", module)):
            ours = replace(default_learner(), merge=merge)
            scores = [score_episodes("", ours, s[0], _episodes(*s, shots)) for s in sets]
            figures = (f"{100 * score.accuracy:.1f} ± {100 * score.margin:.1f}" for score in scores)
            row(f"{title}, {shots}-shot", *figures)
    print("\nHeld-out classes of UC Merced:", training.warning)
    for score in training.scores:
        print(f"{score.method}: {score.accuracy:.1%} ± {score.margin:.1%}")


def _episodes(given: Labelled, groups: np.ndarray, shots: int = 1) -> list:
    drawn = draw_episodes(given.labels, range(len(given.names)), 5, shots, seed=1, groups=groups)
    return list(islice(drawn, EPISODES))


def _trained(tokens: int) -> SemanticModule:
    given, describe = load("ucmerced")[0], default_learner().catalogue.describe
    torch.manual_seed(0)
    module = SemanticModule(load_text_tower(ENCODER, silent), given.vectors.shape[1], tokens)
    # The paper's prompts count in full from the start.
    module.gate.data.fill_(1)
    module.gate.register_hook(torch.zeros_like)
    drawn = draw_episodes(given.labels, range(len(given.names)), 5, 1)
    vectors = torch.tensor(given.vectors, device=module.output.device)
    sentences = [describe(name).sentences for name in given.names]
    trainer = Trainer(module, vectors.__getitem__, sentences, _paper_rule)
    trainer.train(trainer.text_optimiser(), islice(drawn, EpisodeOptions.episodes))
    return module


def _remembered(module: SemanticModule) -> Callable:
    """The same chip is the support of many episodes."""
    merge = cache(lambda sentences, mean: module.merge(sentences, np.frombuffer(mean, np.float32)))
    return lambda sentences, mean: merge(sentences, mean.tobytes())


def _paper_rule(support: torch.Tensor, texts: torch.Tensor, queries: torch.Tensor) -> torch.Tensor:
    padded = pad(texts, (0, queries.shape[1] - texts.shape[1]))
    prototypes = normalize(normalize(support.mean(dim=1)) + _PAPER_ALPHA * padded)
    return _PAPER_LOGIT_SCALE * queries @ prototypes.T


def _paper(meaning: _Meaning, given: Labelled, groups: np.ndarray) -> str:
    accuracies = []
    for episode in _episodes(given, groups):
        support = given.vectors[episode.support]
        pairs = zip(episode.classes, support.mean(axis=1), strict=True)
        meanings = unit(np.array([meaning(given.names[label], mean) for label, mean in pairs]))
        parts = map(torch.tensor, (support, meanings, given.vectors[episode.queries]))
        answers = _paper_rule(*parts).argmax(dim=1).numpy()
        accuracies.append(np.mean(answers == episode.answers))
    return interval(accuracies)
