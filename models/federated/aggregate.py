"""Make one model of the sites' files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ...errors import LandSiftError
from ...options.federated import SITES, AggregateOptions
from ...options.results import Aggregation, SiteFile, SiteShare
from ...progress import Progress, silent
from ..guard import writes
from ..model_file import check_model_name, write_model
from . import rules
from .averaging import joint_specs, stream
from .consensus import Mixing, mix
from .graph import make_graph
from .pooling import Pool
from .reports import write_aggregation
from .rules import Matrix, Rows
from .sites import Site, find_problems, join_classes, with_rows
from .tensor_files import create_tensors, open_tensors

_DEFAULTS = AggregateOptions()
_ROBUST = ("median", "trimmed_mean", "krum")

_Outcome = tuple[Matrix | None, Matrix, list[bool]]
"""The sites' shares, their squared distances, and which of them are outliers."""


def inspect_models(models: Sequence[Path], progress: Progress = silent) -> list[SiteFile]:
    """Say what each file holds and whether it fits the others, without reading its weights."""
    SITES.check(len(models) or None)
    found, sites = {}, {}
    with ExitStack() as closer:
        for number, path in enumerate(models):
            progress(number / len(models))
            try:
                sites[number] = Site.of(open_tensors(path, closer))
            except LandSiftError as error:
                found[number] = SiteFile(str(path), "", {}, None, str(error))
        for number, problem in zip(sites, find_problems(list(sites.values())), strict=True):
            found[number] = sites[number].summary(problem)
    return [found[number] for number in range(len(models))]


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
        sites = [Site.of(open_tensors(path, closer)) for path in models]
        if problem := next(filter(None, find_problems(sites)), None):
            raise LandSiftError(problem)
        method, counts = _method(sites, options), _counts(sites, options)
        shares, mixing = counts / counts.sum(), None
        if method == "consensus":
            rng = np.random.default_rng(options.seed)
            graph = make_graph([site.name for site in sites], options.graph, rng)
            mixing = mix(graph, counts, options.graph.rounds, rng)
            shares = mixing.shares
        combine = _pool if _are_statistics(sites) else _average
        used, distances, outliers = combine(sites, method, shares, options, output, progress)
    parts = [None] * len(sites) if used is None else used.tolist()
    rows = list(map(SiteShare, (site.summary() for site in sites), parts, outliers))
    consensus = mixing.measured(distances) if mixing else None
    result = Aggregation(method, rows, _warnings(sites, rows, options, mixing), consensus)
    if report:
        write_aggregation(report, result)
    return result


def _are_statistics(sites: Sequence[Site]) -> bool:
    return sites[0].header is not None and sites[0].header.kind == "statistics"


def _method(sites: Sequence[Site], options: AggregateOptions) -> str:
    method, count = options.method, len(sites)
    if method == "auto":
        return "statistics" if _are_statistics(sites) else "fedavg"
    if method == "statistics" and not _are_statistics(sites):
        raise LandSiftError(f'"{sites[0].name}" holds {sites[0].kind}; choose another method.')
    if method in _ROBUST and options.weights:
        raise LandSiftError(f"With {method} every site has one vote; leave the weights out.")
    if method in _ROBUST and count < 3:
        raise LandSiftError(f"With {method}, {count} sites cannot outvote one; give 3 or more.")
    return method


def _counts(sites: Sequence[Site], options: AggregateOptions) -> Matrix:
    if options.weights and len(options.weights) != len(sites):
        raise LandSiftError(
            f"There are {len(options.weights)} weights for {len(sites)} files; give one for each."
        )
    stated = [site.examples for site in sites]
    return np.array(options.weights or (stated if all(stated) else [1] * len(sites)), float)


def _average(
    sites: Sequence[Site],
    method: str,
    shares: Matrix,
    options: AggregateOptions,
    output: Path,
    progress: Progress,
) -> _Outcome:
    files, examples = [site.file for site in sites], [site.examples or 0 for site in sites]
    metadata = {"num_examples": f"{sum(examples):.0f}"} if all(examples) else {}
    if sites[0].header and sites[0].header.classes:
        header, rows = join_classes(sites)
        files = [with_rows(*pair, len(header.classes)) for pair in zip(files, rows, strict=True)]
        metadata = header.metadata()
    specs = joint_specs(files)
    with create_tensors(output, specs, metadata) as write:
        if method == "krum":
            distances = stream(files, specs, None, write, progress)
            best = rules.krum(distances, options.bad_sites)
            shares = np.eye(len(sites))[best]
            stream([files[best]], specs, lambda rows: rows[0], write, progress)
            return shares, distances, rules.find_outliers(distances)
        rule = rules.robust(method, options.trim) if method in _ROBUST else rules.weighted(shares)
        distances = stream(files, specs, rule, write, progress)
    return None if method in _ROBUST else shares, distances, rules.find_outliers(distances)


def _pool(
    sites: Sequence[Site],
    method: str,
    shares: Matrix,
    options: AggregateOptions,
    output: Path,
    progress: Progress,
) -> _Outcome:
    def nearest(means: Rows) -> Rows:
        return np.asarray(means[rules.krum(rules.squared_distances(means), options.bad_sites)])

    header, rows = join_classes(sites)
    pool, examples = Pool(sites, rows, progress), np.array([site.examples for site in sites], float)
    if method in _ROBUST:
        pooled = pool.robust(nearest if method == "krum" else rules.robust(method, options.trim))
    else:
        pooled = pool.exact(shares * examples.sum() / examples)
    write_model(output, header, pooled.solve().tensors())
    return None if method in _ROBUST else shares, pool.distances(), pool.outliers()


def _warnings(
    sites: Sequence[Site],
    rows: Sequence[SiteShare],
    options: AggregateOptions,
    mixing: Mixing | None,
) -> list[str]:
    warnings = []
    for site, row in zip(sites, rows, strict=True):
        if row.is_outlier:
            warnings.append(f'"{site.file.path}" is far from the other sites; check its examples.')
        if mixing and not row.share:
            warnings.append(f'"{site.file.path}" is not in the model: the rounds were too few.')
    stated = [site.examples for site in sites]
    if any(stated) and not all(stated) and not options.weights:
        warnings.append("Some files do not state their number of examples, so all weigh the same.")
    if options.method == "trimmed_mean" and options.trim * len(sites) < 100:
        warnings.append(
            f"{options.trim:g} % of {len(sites)} sites is none, so nothing was trimmed."
        )
    if options.method == "krum" and len(sites) < 2 * options.bad_sites + 3:
        warnings.append(f"Krum is only sure to work from {2 * options.bad_sites + 3} sites.")
    if any(
        site.header and site.header.kind == "classifier" and not site.header.round for site in sites
    ):
        warnings.append("Finished models average poorly; give files from Train local model.")
    sizes = [s.header.scale.metres for s in sites if s.header and s.header.scale]
    if (known := [size for size in sizes if size]) and max(known) > 2 * min(known):
        warnings.append(
            f"The sites' tiles range from {min(known):g} to {max(known):g} m; agree on one."
        )
    return warnings
