"""Make one model of the sites' files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.federated import SITES, AggregateOptions
from ...options.results import Aggregation, SiteShare
from ...progress import Progress, silent
from ..guard import writes
from ..model_file import Header, Tensors, check_model_name, write_model
from ..scenes.names import class_key
from . import heads, rules
from .averaging import joint_specs, stream
from .classes import ClassRows, join_classes, listed, renamed
from .consensus import Mixing, mix
from .graph import make_graph
from .inspection import file_warnings
from .pooling import StatisticsPool, SumsPool
from .privacy import explain
from .reports import write_aggregation
from .rules import Matrix, Rows
from .screening import Verdict, screen
from .sites import Site, find_problems
from .tensor_files import create_tensors, open_tensors

_DEFAULTS = AggregateOptions()
_ROBUST = ("median", "trimmed_mean", "krum")

_Pool = StatisticsPool | SumsPool


@dataclass(frozen=True)
class _Group:
    """Sites with their joint classes. Other programs' files have no header, and weights no pool."""

    sites: Sequence[Site]
    header: Header | None
    rows: ClassRows
    pool: _Pool | None

    @classmethod
    def of(cls, sites: Sequence[Site], progress: Progress) -> _Group:
        if not (headers := [site.header for site in sites if site.header and site.header.classes]):
            return cls(sites, None, [], None)
        header, rows = join_classes(headers)
        kind, paths = (
            SumsPool if header.kind == "sums" else StatisticsPool,
            [s.file.path for s in sites],
        )
        return cls(sites, header, rows, kind(paths, rows, progress) if sites[0].is_pooled else None)

    def screen(self) -> Verdict | None:
        if not self.header:
            return None
        means = (
            self.pool.class_means
            if self.pool
            else heads.class_means(self.sites, self.rows, "centroids")
        )
        return screen(means) if means else None


@writes("output", "report")
def aggregate_models(
    models: Sequence[Path],
    output: Path,
    options: AggregateOptions = _DEFAULTS,
    report: Path | None = None,
    progress: Progress = silent,
) -> Aggregation:
    """Combine LandSift's files, or safetensors, .npz and PyTorch files of one architecture."""
    SITES.check(len(models))
    check_model_name(output)
    with ExitStack() as closer:
        sites = _merged([Site.of(open_tensors(path, closer)) for path in models], options)
        method = _method(sites, options)
        everyone = _Group.of(sites, progress)
        verdict = everyone.screen()
        dropped = verdict.wrong if verdict and options.method == "auto" else {}
        kept = [number for number in range(len(sites)) if number not in dropped]
        group = _Group.of([sites[number] for number in kept], progress) if dropped else everyone
        shares, mixing = _shares(
            group, [options.weights[n] for n in kept if options.weights], options
        )
        if group.pool and group.header:
            write_model(output, group.header, _pool(group, group.pool, method, shares, options))
            used, distances = None if method in _ROBUST else shares, group.pool.distances()
            notes: list[str] = []
        else:
            used, distances, notes = _average(group, method, shares, options, output, progress)
    parts: dict[int, float | None] = dict.fromkeys(dropped, 0.0)
    parts.update(zip(kept, [None] * len(kept) if used is None else used.tolist(), strict=True))
    flagged = set(verdict.wrong) if verdict else set()
    warnings = [*_accusations(everyone, group, verdict)] if verdict else []
    if not group.pool:
        # Honest heads lie far apart if their sites' sizes differ, and their labels are screened.
        for number in compress(kept, rules.find_outliers(distances, only_wild=bool(verdict))):
            flagged.add(number)
            warnings.append(f'"{models[number]}" is far from the other sites; check its examples.')
    unheard = (models[number] for number in kept if mixing and not parts[number])
    warnings += [f'"{path}" is not in the model: the rounds were too few.' for path in unheard]
    result = Aggregation(
        method,
        [SiteShare(site.summary(), parts[n], n in flagged) for n, site in enumerate(sites)],
        [*warnings, *notes, *file_warnings(group.sites, options)],
        mixing.measured(distances) if mixing else None,
        explain(group.header.kind, group.header.privacy) if group.header else "",
    )
    if report:
        write_aggregation(report, result)
    return result


def _merged(sites: list[Site], options: AggregateOptions) -> list[Site]:
    """Refuse files that do not fit, and rename the classes that the user merged."""
    if problem := next(filter(None, find_problems(sites)), None):
        raise LandSiftError(problem)
    headers = renamed([site.header for site in sites if site.header], options.merge)
    return [replace(s, header=h) for s, h in zip(sites, headers, strict=False)] or sites


def _method(sites: Sequence[Site], options: AggregateOptions) -> str:
    method, count = options.method, len(sites)
    if options.weights and len(options.weights) != count:
        raise LandSiftError(
            f"There are {len(options.weights)} weights for {count} files; give one for each."
        )
    if method == "auto":
        return "statistics" if sites[0].is_pooled else "fedavg"
    if method == "statistics" and not sites[0].is_pooled:
        raise LandSiftError(f'"{sites[0].name}" holds {sites[0].kind}; choose another method.')
    if method in _ROBUST and options.weights:
        raise LandSiftError(f"With {method} every site has one vote; leave the weights out.")
    if method in _ROBUST and count < 3:
        raise LandSiftError(f"With {method}, {count} sites cannot outvote one; give 3 or more.")
    return method


def _shares(
    group: _Group, weights: Sequence[float], options: AggregateOptions
) -> tuple[Matrix, Mixing | None]:
    stated = [site.examples for site in group.sites]
    counts = np.array(weights or (stated if all(stated) else [1] * len(stated)), float)
    if group.pool and not weights:
        counts *= group.pool.precisions() / group.pool.precisions().mean()
    if options.method != "consensus":
        return counts / counts.sum(), None
    rng = np.random.default_rng(options.seed)
    graph = make_graph([site.name for site in group.sites], options.graph, rng)
    mixing = mix(graph, counts, options.graph.rounds, rng)
    return mixing.shares, mixing


def _average(
    group: _Group,
    method: str,
    shares: Matrix,
    options: AggregateOptions,
    output: Path,
    progress: Progress,
) -> tuple[Matrix | None, Matrix, list[str]]:
    """Return the shares that were used, the sites' squared distances, and warnings."""
    files, examples = [s.file for s in group.sites], [s.examples or 0 for s in group.sites]
    metadata, notes = {"num_examples": f"{sum(examples):.0f}"} if all(examples) else {}, []
    if group.header:
        (files, lost), metadata = heads.aligned(group.sites, group.rows), group.header.metadata()
        if lost:
            notes = [
                f"The model lacks {listed(lost)}, which could not be pooled; unknown needs it."
            ]
    specs = joint_specs(files)
    with create_tensors(output, specs, metadata) as write:
        if method == "krum":
            distances = stream(files, specs, None, write, progress)
            best = rules.krum(distances, options.bad_sites)
            stream([files[best]], specs, lambda rows: rows[0], write, progress)
            return np.eye(len(files))[best], distances, notes
        rule = rules.robust(method, options.trim) if method in _ROBUST else rules.weighted(shares)
        distances = stream(files, specs, rule, write, progress)
    return None if method in _ROBUST else shares, distances, notes


def _pool(
    group: _Group, pool: _Pool, method: str, shares: Matrix, options: AggregateOptions
) -> Tensors:
    def nearest(means: Rows) -> Rows:
        return np.asarray(means[rules.krum(rules.squared_distances(means), options.bad_sites)])

    if method in _ROBUST:
        return pool.robust(nearest if method == "krum" else rules.robust(method, options.trim))
    examples = np.array([site.examples or 1 for site in group.sites], float)
    return pool.weighted(shares * examples.sum() / examples)


def _accusations(everyone: _Group, kept: _Group, verdict: Verdict) -> Iterator[str]:
    names, left = (group.header.classes if group.header else () for group in (everyone, kept))
    paths = [site.file.path for site in everyone.sites]
    for number, classes in verdict.wrong.items():
        fate = (
            "check its labels"
            if kept is everyone
            else "it is left out until its labels are put right"
        )
        disputed = listed(names[row] for row in classes)
        yield f'"{paths[number]}" contradicts the other sites on {disputed}; {fate}.'
    if lost := [name for name in names if class_key(name) not in {*map(class_key, left)}]:
        yield f"No other site has {listed(lost)}, so the model lacks them."
    for (one, other), classes in verdict.disputes.items():
        yield (
            f'"{paths[one]}" and "{paths[other]}" contradict each other on '
            f"{listed(names[row] for row in classes)}; both are kept, so check their labels."
        )
