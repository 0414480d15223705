"""Add scenes to an index, remove some, or give it another hash. No tile is encoded twice."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.datasets import absolute
from ...imagery.sources.selection import separate_images
from ...options.destinations import file_key
from ...options.encoder import EncoderOptions
from ...options.grid import MAX_TILES, RASTERS
from ...options.inputs import RasterInput, Region
from ...options.results import IndexSummary
from ...options.search import IndexOptions
from ...progress import Progress, silent
from ..encoders.device import with_cpu_fallback
from .build import contents_of, rewrite
from .codes import choose_code
from .index import Index
from .plan import Plan, make_plan
from .store import open_index
from .trust import approve


@with_cpu_fallback
def update_index(
    index: Path,
    add: Sequence[RasterInput | str] = (),
    remove: Sequence[str] = (),
    hash: str | None = None,
    area: Sequence[Region] = (),
    scheduler: str | None = None,
    progress: Progress = silent,
) -> IndexSummary:
    """Change `index`, which stays usable until the change is complete.

    Args:
        add: Rasters or folders, cut to `area`. One that is indexed but has changed is replaced.
        remove: Paths of rasters or of their folders, or file names. They need not exist any more.
        hash, scheduler: As in `IndexOptions`.
    """
    if not (add or remove or hash):
        raise LandSiftError("There is nothing to do; give scenes to add or to remove, or a hash.")
    approve(raster.path for raster in separate_images(add))
    old = open_index(index, check_imagery=False)
    contents, gone = old.contents, {n for name in remove for n in _named(old, name)}
    code = choose_code(hash, contents.encoder) if hash else old.code
    options = IndexOptions(
        contents.grid, EncoderOptions(full_precision=contents.full_precision), tuple(area)
    )
    plan = _plan_additions(old, gone, add, options, progress) if add else Plan()
    added = contents_of(plan, contents.encoder, options, old.path, progress)
    replaced = {file_key(source.scene.path) for source in added.sources}
    kept = {
        number: source
        for number, source in enumerate(old.sources)
        if number not in gone and file_key(source.scene.path) not in replaced
    }
    if not kept and not plan.grids:
        raise LandSiftError("That would remove every scene; delete the index instead.")
    RASTERS.check(len(kept) + len(plan.grids))
    if len(kept) == len(old.sources) and not plan.grids and code.is_met_by(old.code):
        progress(1, "The index is up to date")
        return old.summary()
    rewrite(old.path, old, kept, plan, added, code, scheduler, progress)
    return open_index(index, check_imagery=False).summary()


def _named(index: Index, name: str) -> list[int]:
    paths, wanted = [Path(source.scene.path) for source in index.sources], absolute(name)
    folder = Path(os.path.abspath(name))
    beside = [Path(os.path.normpath(index.path.parent / s.relative_path)) for s in index.sources]
    found = [
        n
        for n, source in enumerate(index.sources)
        if source.is_at(wanted)
        or paths[n].is_relative_to(folder)
        or beside[n].is_relative_to(folder)
    ]
    by_name = [number for number, path in enumerate(paths) if path.name == name]
    if not found and len(by_name) != 1:
        raise LandSiftError(
            f'The index has {len(by_name)} scenes named "{name}"; '
            "give the path that search results show as their source."
        )
    return found or by_name


def _plan_additions(
    index: Index,
    gone: set[int],
    rasters: Sequence[RasterInput | str],
    options: IndexOptions,
    progress: Progress,
) -> Plan:
    staying = {file_key(s.scene.path): s for n, s in enumerate(index.sources) if n not in gone}
    roles, indexed = index.contents.encoder.family.bands, [s.raster for s in index.sources]
    chose_bands = any(isinstance(raster, RasterInput) and raster.bands for raster in rasters)
    found, added, grids = make_plan(rasters, options, roles, progress, indexed), [], []
    for raster, grid in zip(found.rasters, found.grids, strict=True):
        same = staying.get(file_key(raster.path))
        if not same or not same.is_unchanged():
            added.append(raster)
            grids.append(replace(grid, tile_size=same.tile_size) if same else grid)
        elif options.area or (chose_bands and raster.numbers != same.scene.bands):
            raise LandSiftError(
                f'"{raster.path}" is indexed already; to index another area or other bands '
                "of it instead, remove it in the same run."
            )
    if not added:
        return Plan()
    plan = Plan.of(added, grids)
    if len(index) + sum(plan.counts) > MAX_TILES:
        raise LandSiftError(f"The index would pass {MAX_TILES:,} tiles; start another one.")
    progress(0, f"Adding {plan.description}")
    return plan.with_stretches(progress)
