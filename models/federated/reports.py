"""The reports of an aggregation and of a simulation."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...options.federated import SimulationOptions
from ...options.results import Aggregation, Simulation
from .. import html
from ..scenes.names import merge_names
from . import energy
from .federation import Federation, Trained

# t-SNE takes seconds for this many, and more would hide each other.
_PLOTTED = 1000


def write_aggregation(path: Path, result: Aggregation) -> None:
    names = [Path(site.file.path).name for site in result.sites]
    rows = [
        (
            name,
            site.file.kind,
            "not stated" if site.file.examples is None else round(site.file.examples),
            "one vote" if site.share is None else f"{site.share:.1%}",
            "left out"
            if site.is_outlier and site.share == 0
            else "outlier"
            if site.is_outlier
            else "",
        )
        for name, site in zip(names, result.sites, strict=True)
    ]
    parts = [
        html.paragraph(f"Method: {result.method}."),
        *map(html.paragraph, result.warnings),
        *([html.paragraph(f"The model: {result.privacy}")] if result.privacy else []),
        html.table(("File", "Holds", "Examples", "Share", "Flag"), rows),
    ]
    meanings: dict[str, list[str]] = {}
    for name, site in zip(names, result.sites, strict=True):
        meanings.setdefault(site.file.privacy, []).append(name)
    for meaning, files in meanings.items():
        if meaning not in ("", result.privacy):
            parts.append(html.paragraph(f"{', '.join(files)}: {meaning}"))
    if consensus := result.consensus:
        figures = [
            ("Links", len(consensus.graph.links)),
            ("Rounds", consensus.rounds),
            ("Node whose model was taken", names[consensus.node]),
            ("Second-largest eigenvalue modulus", consensus.contraction),
            ("Distance from the exact mean", f"{consensus.distance:.3g}"),
            ("Its spectral bound", f"{consensus.bound:.3g}"),
        ]
        parts += [html.heading("Consensus"), html.table(("", ""), figures)]
    held = [
        (n, *entry) for n, site in enumerate(result.sites) for entry in site.file.classes.items()
    ]
    if held:
        classes, numbers = merge_names(name for _, name, _ in held)
        counts = np.zeros((len(classes), len(names)), int)
        for number, (column, _, count) in zip(numbers, held, strict=True):
            counts[number, column] += count
        table = [(name, *row) for name, row in zip(classes, counts.tolist(), strict=True)]
        is_noisy = any(site.file.epsilon for site in result.sites)
        title = "Examples by class" + (" (with noise in private files)" if is_noisy else "")
        parts += [html.heading(title), html.table(("Class", *names), table)]
    html.write_page(path, "Aggregation", parts)


def write_simulation(
    path: Path,
    result: Simulation,
    options: SimulationOptions,
    federation: Federation,
    model: Trained,
) -> None:
    given, first = federation.given, result.runs[0].method
    test = given.subset(federation.test)
    confusion = np.zeros((len(given.names),) * 2, int)
    np.add.at(confusion, (test.labels, model.labels), 1)
    costs = [
        (r.method, f"{r.accuracies[-1]:.2%}", r.ground_bytes / 1e6, r.link_bytes / 1e6, r.joules)
        for r in result.runs
    ]
    clients = [
        (number, len(client), len(np.unique(given.labels[client])), int(links.sum()))
        for number, (client, links) in enumerate(
            zip(federation.clients, federation.graph.linked, strict=True), 1
        )
    ]
    some = np.s_[:: 1 + len(test.labels) // _PLOTTED]
    scores = model.scores[some]
    parts = [
        html.paragraph(
            f"{options.clients} clients share {sum(result.examples):,} examples ({options.split} "
            f"split, seed {options.seed}); {len(test.labels):,} more test them. The simulation "
            "lifts the rule that a site needs five examples of each of its classes."
        ),
        html.table(
            ("Method", "Accuracy", "Ground (MB)", "Between satellites (MB)", "Energy (J)"), costs
        ),
        html.paragraph(
            f"Only the method private is private, at epsilon {options.local.epsilon:g}; the others "
            "are not private. It is refined on the unlabelled test examples, as a map would be on "
            "its scene. Its noise is seeded here, so no model from a simulation is private."
        ),
        html.paragraph(energy.MODEL),
        html.line_plot("Accuracy by round", {run.method: run.accuracies for run in result.runs}),
        html.scatter_plot(
            f"The test examples as {first} scores them (t-SNE)",
            _flattened(scores),
            test.labels[some].tolist(),
            given.names,
        ),
        html.heading(f"Confusion of {first}: true classes down, mapped ones across"),
        html.table(
            ("", *(str(number) for number in range(1, len(given.names) + 1))),
            (
                (f"{number + 1} {name}", *(count or "" for count in confusion[number].tolist()))
                for number, name in enumerate(given.names)
            ),
        ),
        html.heading("Clients"),
        html.table(("Client", "Examples", "Classes", "Links"), clients),
    ]
    html.write_page(path, "Simulated federation", parts)


def _flattened(scores: np.ndarray) -> list[list[float]]:
    from sklearn.manifold import TSNE

    perplexity = min(30, len(scores) / 3)
    points = TSNE(perplexity=perplexity, init="random", random_state=0).fit_transform(scores)
    return list(((points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9)).tolist())
