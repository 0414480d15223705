"""The paper's ablation, with its own rule: prototype = visual mean + 0.2 x meaning.

The attention and the prompts are trained on UC Merced and measured on the other sets.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import torch

from ..models.encoders.text import load_text_tower
from ..models.fewshot.episodes import draw_episodes
from ..models.fewshot.module import SemanticModule
from ..models.fewshot.trainer import paper_scores, train_module
from ..models.fewshot.training import score_episodes
from ..models.scenes.examples import Labelled
from ..models.vectors import unit
from ..options.fewshot import EpisodeOptions
from ..progress import silent
from .chips import ENCODER, default_learner, interval, load
from .common import header, row
from .fewshot import EPISODES

_SETS = ("resisc12", "anomaly5")
_Meaning = Callable[[str, np.ndarray], np.ndarray]


def main() -> None:
    learner, sets = default_learner(), [load(name) for name in _SETS]
    describe, lexicon = learner.catalogue.describe, learner.lexicon
    attention, prompts = (_remembered(_trained(tokens)) for tokens in (0, EpisodeOptions.tokens))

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
    for title, merge in (("LandSift's rule, untrained", None), ("with the module", prompts)):
        ours = replace(learner, merge=merge)
        scores = [score_episodes("", ours, s[0], _episodes(*s)) for s in sets]
        row(title, *(f"{100 * score.accuracy:.1f} ± {100 * score.margin:.1f}" for score in scores))


def _episodes(given: Labelled, groups: np.ndarray) -> list:
    drawn = draw_episodes(given.labels, range(len(given.names)), 5, 1, seed=1, groups=groups)
    return list(islice(drawn, EPISODES))


def _trained(tokens: int) -> SemanticModule:
    given, describe = load("ucmerced")[0], default_learner().catalogue.describe
    torch.manual_seed(0)
    module = SemanticModule(load_text_tower(ENCODER, silent), given.vectors.shape[1], tokens)
    drawn = draw_episodes(given.labels, range(len(given.names)), 5, 1)
    vectors = torch.tensor(given.vectors, device=module.output.device)
    sentences = [describe(name).sentences for name in given.names]
    episodes = islice(drawn, EpisodeOptions.episodes)
    train_module(module, episodes, vectors.__getitem__, sentences, EpisodeOptions.alpha)
    return module


def _remembered(module: SemanticModule) -> Callable:
    """The same chip is the support of many episodes."""
    merge = cache(lambda sentences, mean: module.merge(sentences, np.frombuffer(mean, np.float32)))
    return lambda sentences, mean: merge(sentences, mean.tobytes())


def _paper(meaning: _Meaning, given: Labelled, groups: np.ndarray) -> str:
    accuracies = []
    for episode in _episodes(given, groups):
        visual = given.vectors[episode.support].mean(axis=1)
        pairs = zip(episode.classes, visual, strict=True)
        meanings = unit(np.array([meaning(given.names[label], mean) for label, mean in pairs]))
        parts = map(torch.tensor, (visual, meanings, given.vectors[episode.queries]))
        answers = paper_scores(*parts, EpisodeOptions.alpha).argmax(dim=1).numpy()
        accuracies.append(np.mean(answers == episode.answers))
    return interval(accuracies)
