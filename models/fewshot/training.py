"""Train a few-shot module on labelled examples, and measure it on classes that it has not seen."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
# States are compared on the same episodes, so few tell them apart.
_CHECK_EPISODES = 50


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
    """Write a module for `FewShotOptions.module`. A third of the classes stay out, to test it.

    If it does not gain on them, the file holds a module that changes nothing, and the result warns.
    """
    check_model_name(output)
    encoder, catalogue = identify(options.encoder), Catalogue(options.descriptions)
    if not reads_text(encoder):
        raise LandSiftError(f'The encoder "{encoder.name}" reads no words; choose a CLIP encoder.')
    windows = find_examples(examples, scene, encoder, progress)
    trained, held_out = _split(windows, catalogue, options)
    given = embed_examples(windows, encoder, options.encoder.full_precision, progress)
    lexicon = Lexicon(catalogue, encoder, progress)
    plain = Learner(catalogue, lexicon, FewShotOptions.alpha)
    progress(0, f"Training on {len(trained)} classes, holding out {len(held_out)}")
    module, network = _train(
        given, windows, (trained, held_out), catalogue, lexicon, encoder, options, progress
    )
    names, counts = tuple(given.names[n] for n in trained), tuple(given.counts()[trained].tolist())
    header, tuned = Header("module", encoder, names, counts), given
    if network:
        with tempfile.TemporaryDirectory() as folder:
            write_model(candidate := Path(folder, output.name), header, network)
            tuned = embed_examples(windows, read_model(candidate).encoder(encoder), False, progress)

    drawn = draw_episodes(given.labels, held_out, options.ways, options.shots, seed=options.seed)
    tests = list(islice(drawn, options.test_episodes))
    alone, untrained, final = (
        score_episodes(method, learner, data, tests, progress)
        for method, learner, data in (
            ("examples alone", Learner(catalogue, None, 0), given),
            ("with descriptions, untrained", plain, given),
            ("with the trained module", replace(plain, merge=module.merge), tuned),
        )
    )
    warning = ""
    if final.accuracy <= untrained.accuracy:
        warning = (
            f"Training did not help on the held-out classes ({final.accuracy:.1%}, against "
            f'{untrained.accuracy:.1%} without it) and is discarded, so "{output.name}" changes '
            "nothing. Classify without a module, or train on more classes and examples."
        )
        module, network = _untrained(given, encoder, 0, progress), {}
        final = replace(untrained, method="with the saved module, which changes nothing")
    write_model(output, header, module.tensors() | network)
    held_out_names = [given.names[number] for number in held_out]
    result = Training(list(names), held_out_names, [alone, untrained, final], warning)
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


def _untrained(
    given: Labelled, encoder: EncoderIdentity, tokens: int, progress: Progress
) -> SemanticModule:
    from .module import SemanticModule

    return SemanticModule(load_text_tower(encoder, progress), given.vectors.shape[1], tokens)


def _train(
    given: Labelled,
    windows: Sequence[LabelledWindow],
    split: tuple[Sequence[int], Sequence[int]],
    catalogue: Catalogue,
    lexicon: Lexicon,
    encoder: EncoderIdentity,
    options: EpisodeOptions,
    progress: Progress,
) -> tuple[SemanticModule, Tensors]:
    """Return the module, and the image encoder's weights if training them helped."""
    import torch

    from ..encoders.trainable import TrainableEncoder
    from .episode_rule import EpisodeRule
    from .trainer import Trainer

    torch.manual_seed(options.seed)
    (trained, held_out), module = split, _untrained(given, encoder, options.tokens, progress)
    module.fit_axes(given.subset(np.flatnonzero(np.isin(given.labels, trained))))
    rule, device = EpisodeRule(lexicon.meanings.mean(axis=0), options.alpha), module.gate.device
    draw = partial(draw_episodes, given.labels, ways=options.ways, shots=options.shots)
    # Not the episodes that test the result, which would flatter the state that they chose.
    drawn = draw(held_out, seed=options.seed + 1)
    checks = list(islice(drawn, min(_CHECK_EPISODES, options.test_episodes)))

    def run(trainer: Trainer, optimiser: torch.optim.Optimizer, queries: int) -> bool:
        drawn = islice(draw(trained, queries=queries, seed=options.seed), options.episodes)
        episodes = counted(drawn, options.episodes, "episodes", progress)
        judge = replace(trainer, rule=replace(rule, alpha=FewShotOptions.alpha))
        check = partial(judge.expected_accuracies, checks, progress)
        return trainer.train_while_gaining(optimiser, episodes, check)

    sentences = [catalogue.describe(name).sentences for name in given.names]
    frozen = Trainer(
        module, lambda rows: torch.tensor(given.vectors[rows], device=device), sentences, rule
    )
    # The correction goes first and alone, so that it is kept where the rest overfits.
    run(frozen, frozen.correction_optimiser(), QUERIES_PER_CLASS)
    if not options.unfreeze:
        run(frozen, frozen.text_optimiser(), QUERIES_PER_CLASS)
        return module, {}
    network = TrainableEncoder(encoder, progress).to(device)

    def features(positions: Positions) -> torch.Tensor:
        chips = read_chips([windows[position] for position in positions], network.size)
        return network.forward(np.stack(list(chips)))

    unfrozen = replace(frozen, features=features, encoder=network)
    has_gained = run(unfrozen, unfrozen.text_optimiser(), _UNFROZEN_QUERIES)
    return module, network.tensors() if has_gained else {}


def _write_report(path: Path, result: Training, tests: Sequence[Episode]) -> None:
    ways, shots = tests[0].support.shape
    rows = [(s.method, f"{s.accuracy:.1%} ± {s.margin:.1%}") for s in result.scores]
    parts = [
        html.paragraph(f"Trained on: {', '.join(result.trained_on)}."),
        html.paragraph(f"Held out: {', '.join(result.held_out)}."),
        html.heading(f"{len(tests)} {ways}-way {shots}-shot episodes on the held-out classes"),
        html.table(("Method", "Accuracy, with its 95 % interval"), rows),
        html.paragraph(
            result.warning or "The module beats the untrained descriptions, and is saved."
        ),
    ]
    html.write_page(path, "Few-shot training", parts)
