"""What can be said of the sites' files before they are combined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ...errors import LandSiftError
from ...options.federated import SITES, AggregateOptions
from ...options.results import SiteFile
from ...progress import Progress, silent
from ..model_file import Header
from ..scenes.names import class_key
from .classes import scarce_classes, scarcity_warning, similar_names
from .sites import Site, find_problems
from .tensor_files import open_tensors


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
    own = {n: s.header for n, s in sites.items() if s.header and s.header.classes}
    if headers := {number: own[number] for number in own if not found[number].problem}:
        scarce = _scarce(list(headers.values()))
        for number, similar in zip(headers, similar_names(list(headers.values())), strict=True):
            holds_one = {*map(class_key, scarce)} & {*map(class_key, headers[number].classes)}
            warnings = [scarcity_warning(scarce)] if holds_one else []
            found[number] = replace(found[number], similar=similar, warnings=warnings)
    return [found[number] for number in range(len(models))]


def file_warnings(sites: Sequence[Site], options: AggregateOptions) -> Iterator[str]:
    stated = [site.examples for site in sites]
    if any(stated) and not all(stated) and not options.weights:
        yield "Some files do not state their number of examples, so all weigh the same."
    if options.method == "trimmed_mean" and options.trim * len(sites) < 100:
        yield f"{options.trim:g} % of {len(sites)} sites is none, so nothing was trimmed."
    if options.method == "krum" and len(sites) < 2 * options.bad_sites + 3:
        yield f"Krum is only sure to work from {2 * options.bad_sites + 3} sites."
    for site in sites:
        yield from (f'"{site.file.path}": {note}' for note in site.file.notes)
    if headers := [site.header for site in sites if site.header and site.header.classes]:
        yield from _header_warnings(headers)


def _header_warnings(headers: Sequence[Header]) -> Iterator[str]:
    if any(header.kind == "classifier" and not header.round for header in headers):
        yield "Finished models average poorly; give files from Train local model."
    sizes = [header.scale.metres for header in headers if header.scale and header.scale.metres]
    if sizes and max(sizes) > 2 * min(sizes):
        yield f"The sites' tiles range from {min(sizes):g} to {max(sizes):g} m; agree on one."
    if {"statistics", "sums"} <= {header.kind for header in headers}:
        yield "Beside private files, statistics add only their class means, not their scatter."
    if headers[0].kind == "sums" and not any(header.scale for header in headers):
        yield "No file tells its tile size; set one when you map with the model."
    for pairs in similar_names(headers):
        for name, other in pairs.items():
            yield f'"{name}" and "{other}" are kept as two classes; merge them if they are one.'
    if scarce := _scarce(headers):
        yield scarcity_warning(scarce)


def _scarce(headers: Sequence[Header]) -> dict[str, int]:
    """In later rounds, the global model knows more of each class than the counts say."""
    return {} if headers[0].round else scarce_classes(headers)
