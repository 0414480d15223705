"""Build an index, or finish an interrupted one."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.stretch import fit_stretches
from ...options.inputs import RasterInput
from ...options.results import IndexSummary
from ...options.search import INDEX_SUFFIX, IndexOptions
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from ..encoders.identity import EncoderIdentity, identify
from .codes import choose_code
from .encoding import fill_journal
from .index import Index
from .journal import open_journal
from .kept import Kept
from .manifest import Contents
from .plan import Plan, make_plan
from .sources import Source
from .store import open_index, write_index

_DEFAULTS = IndexOptions()


def preview_index(
    rasters: Sequence[RasterInput | str],
    options: IndexOptions = _DEFAULTS,
    progress: Progress = silent,
) -> str:
    """Say in words which tiles `build_index` would plan, reading no pixels."""
    return make_plan(rasters, options, progress).description


@with_cpu_fallback
def build_index(
    rasters: Sequence[RasterInput | str],
    output: Path,
    options: IndexOptions = _DEFAULTS,
    progress: Progress = silent,
) -> IndexSummary:
    """Encode the tiles of `rasters` into the index `output`.

    The same call resumes after a cancel or a crash, and returns at once if the index is up to
    date. An index that is already there stays usable until the new one is whole.
    """
    path = Path(os.path.abspath(output))
    if path.suffix.lower() != INDEX_SUFFIX or path.is_dir():
        raise LandSiftError(
            f'"{path}" cannot be an index; name a file that ends in {INDEX_SUFFIX}.'
        )
    plan = make_plan(rasters, options, progress)
    return build_plan(plan, path, identify(options.encoder), options, progress).summary()


def build_plan(
    plan: Plan, path: Path, encoder: EncoderIdentity, options: IndexOptions, progress: Progress
) -> Index:
    """Build the index of these tiles at the absolute `path`, unless it stands there already."""
    code = choose_code(options.hash, encoder)
    progress(0, f"Planned {plan.description}")
    plan = with_stretches(plan, progress)
    contents = contents_of(plan, encoder, options, path, progress)
    if not _is_built(path, contents):
        with open_journal(path, contents.recipe) as journal:
            contents = fill_journal(journal, plan, contents, options.scheduler, progress)
            write_index(path, contents, journal, progress, code)
    elif options.hash and not code.is_met_by(open_index(path).code):
        with open_journal(path, contents.recipe):
            progress(0, "The tiles are encoded already; hashing them anew")
            index = open_index(path)
            contents = replace(contents, approximate=index.contents.approximate)
            write_index(path, contents, Kept(index, range(len(index.sources))), progress, code)
    else:
        progress(1, "The index is up to date")
    return open_index(path)


def with_stretches(plan: Plan, progress: Progress) -> Plan:
    scenes = fit_stretches([grid.scene for grid in plan.grids], progress)
    pairs = zip(plan.grids, scenes, strict=True)
    return replace(plan, grids=[replace(grid, scene=scene) for grid, scene in pairs])


def contents_of(
    plan: Plan, encoder: EncoderIdentity, options: IndexOptions, index: Path, progress: Progress
) -> Contents:
    full_precision = options.encoder.full_precision
    # Paths and times stay out of the recipe, so that a build resumes after its folder has moved.
    settings = (replace(encoder, checkpoint=None), full_precision, options.grid, options.area)
    recipe, sources = hashlib.sha256(repr(settings).encode()), []
    for done, grid in enumerate(plan.grids):
        progress(done / len(plan.grids))
        sources.append(source := Source.of(grid.scene, grid.tile_size, index))
        digests = source.pixel_digest or [file.digest for file in source.files] or grid.scene.path
        recipe.update(repr((replace(grid.scene, path=""), grid.tile_size, digests)).encode())
    return Contents(recipe.hexdigest(), encoder, full_precision, options.grid, tuple(sources))


def _is_built(path: Path, wanted: Contents) -> bool:
    try:
        index = open_index(path)
    except LandSiftError:
        return False
    return (index.contents.recipe, index.contents.encoder) == (
        wanted.recipe,
        wanted.encoder,
    ) and all(
        built.is_at(source.scene.path)
        for built, source in zip(index.sources, wanted.sources, strict=True)
    )
