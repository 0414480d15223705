"""Train a few-shot module on labelled examples, and measure it on classes that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import LandSiftError
from ...options.fewshot import EpisodeOptions, FewShotOptions
from ...options.results import EpisodeScore, Training
from ...options.scenes import Examples, SceneInput
from ...progress import Progress, counted, silent
from .. import html
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import EncoderIdentity, identify
from ..encoders.text import load_text_tower, reads_text
from ..guard import writes
from ..model_file import Header, Tensors, check_model_name, read_model, write_model
from ..scenes.examples import Labelled, LabelledWindow, embed_examples, find_examples, read_chips
from ..scenes.names import merge_names
from ..scenes.sample import SceneSample
from ..words.catalogue import Catalogue
from ..words.lexicon import Lexicon
from .episodes import QUERIES_PER_CLASS, Episode, Positions, draw_episodes, summarise
from .learner import Learner

if TYPE_CHECKING:
    from .module import SemanticModule

_DEFAULTS = EpisodeOptions()
# Queries per class with the encoder unfrozen, when each costs a forward and a backward pass.
_UNFROZEN_QUERIES = 3


@writes("output", "report")
@with_cpu_fallback
def train_few_shot(
    examples: Examples,
    output: Path,
    scene: SceneInput | None = None,
    options: EpisodeOptions = _DEFAULTS,
    report: Path | None = None,
    progress: Progress = silent,
) -> Training:
    """Write a module for `FewShotOptions.module`. A third of the classes stay out, to test it."""
    check_model_name(output)
    encoder, catalogue = identify(options.encoder), Catalogue(options.descriptions)
    if not reads_text(encoder):
        raise LandSiftError(f'The encoder "{encoder.name}" reads no words; choose a CLIP encoder.')
    windows = find_examples(examples, scene, encoder, progress)
    trained, held_out = _split(windows, catalogue, options)
    given = embed_examples(windows, encoder, options.encoder.full_precision, progress)
    progress(0, f"Training on {len(trained)} classes, holding out {len(held_out)}")
    module, tensors = _train(given, windows, trained, catalogue, encoder, options, progress)
    names, counts = tuple(given.names[n] for n in trained), tuple(given.counts()[trained].tolist())
    write_model(output, Header("module", encoder, names, counts), tensors)

    tuned = given
    if options.unfreeze:
        tuned = embed_examples(windows, read_model(output).encoder(encoder), False, progress)
    plain = Learner(catalogue, Lexicon(catalogue, encoder, progress), FewShotOptions.alpha)
    drawn = draw_episodes(given.labels, held_out, options.ways, options.shots, seed=options.seed)
    tests = list(islice(drawn, options.test_episodes))
    scores = [
        score_episodes(method, learner, data, tests, progress)
        for method, learner, data in (
            ("examples alone", Learner(catalogue, None, 0), given),
            ("with descriptions, untrained", plain, given),
            ("with the trained module", replace(plain, merge=module.merge), tuned),
        )
    ]
    result = Training(list(names), [given.names[number] for number in held_out], scores)
    if report:
        _write_report(report, result, tests)
    return result


def score_episodes(
    method: str,
    learner: Learner,
    given: Labelled,
    episodes: Sequence[Episode],
    progress: Progress = silent,
) -> EpisodeScore:
    """Classify as `classify_few_shot` does, with an episode's queries as the scene."""
    accuracies = []
    for episode in counted(episodes, len(episodes), "test episodes", progress):
        ways, shots = episode.support.shape
        names, labels = [given.names[n] for n in episode.classes], np.arange(ways).repeat(shots)
        support, queries = given.vectors[episode.support.ravel()], given.vectors[episode.queries]
        _, head = learner.fit(Labelled(names, labels, support), SceneSample(queries))
        accuracies.append(float(np.mean(head.classify(queries)[0] == episode.answers)))
    return summarise(method, accuracies)


def _split(
    windows: Sequence[LabelledWindow], catalogue: Catalogue, options: EpisodeOptions
) -> tuple[list[int], list[int]]:
    names, labels = merge_names(example.name for example in windows)
    if len(names) < 4:
        raise LandSiftError(
            f"There are {len(names)} classes; give at least 4, two to train on and two to test."
        )
    for name, count in zip(names, np.bincount(labels), strict=True):
        if count <= options.shots:
            raise LandSiftError(f'"{name}" has {count} examples; give more than {options.shots}.')
        if not catalogue.describe(name).sentences:
            raise LandSiftError(f'The name "{name}" means nothing; describe it, or rename it.')
    order = np.random.default_rng(options.seed).permutation(len(names)).tolist()
    held_out = max(2, len(names) // 3)
    return sorted(order[held_out:]), sorted(order[:held_out])


def _train(
    given: Labelled,
    windows: Sequence[LabelledWindow],
    classes: Sequence[int],
    catalogue: Catalogue,
    encoder: EncoderIdentity,
    options: EpisodeOptions,
    progress: Progress,
) -> tuple[SemanticModule, Tensors]:
    import torch

    from ..encoders.trainable import TrainableEncoder
    from .module import SemanticModule
    from .trainer import train_module

    torch.manual_seed(options.seed)
    tower = load_text_tower(encoder, progress)
    module = SemanticModule(tower, given.vectors.shape[1], options.tokens)
    network = TrainableEncoder(encoder, progress).to(tower.device) if options.unfreeze else None

    def features(positions: Positions) -> torch.Tensor:
        if network is None:
            return torch.tensor(given.vectors[positions], device=tower.device)
        chips = read_chips([windows[position] for position in positions], network.size)
        return network.forward(np.stack(list(chips)))

    queries = _UNFROZEN_QUERIES if network else QUERIES_PER_CLASS
    drawn = draw_episodes(given.labels, classes, options.ways, options.shots, queries, options.seed)
    episodes = counted(islice(drawn, options.episodes), options.episodes, "episodes", progress)
    sentences = [catalogue.describe(name).sentences for name in given.names]
    train_module(module, episodes, features, sentences, options.alpha, network)
    tensors: Tensors = {name: t.cpu().numpy() for name, t in module.state_dict().items()}
    return module, tensors | (network.tensors() if network else {})


def _write_report(path: Path, result: Training, tests: Sequence[Episode]) -> None:
    ways, shots = tests[0].support.shape
    rows = [(s.method, f"{s.accuracy:.1%} ± {s.margin:.1%}") for s in result.scores]
    parts = [
        html.paragraph(f"Trained on: {', '.join(result.trained_on)}."),
        html.paragraph(f"Held out: {', '.join(result.held_out)}."),
        html.heading(f"{len(tests)} {ways}-way {shots}-shot episodes on the held-out classes"),
        html.table(("Method", "Accuracy, with its 95 % interval"), rows),
        html.paragraph("Use the module only if it beats the untrained descriptions."),
    ]
    html.write_page(path, "Few-shot training", parts)
