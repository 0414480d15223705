"""Build an index, or finish an interrupted one."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from .codes import Code, choose_code
from .encoding import fill_journal
from .index import Index
from .journal import open_journal
from .kept import Kept
from .manifest import Contents, read_manifest
from .plan import Plan, make_plan
from .recipe import index_recipe, journal_recipe, source_recipe, updated_recipe
from .sources import Source
from .store import open_index, write_index
from .trust import Untrusted, approve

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
    date. Rasters that it holds already are not encoded again, and it stays usable until the new
    one is whole.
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
    approve([encoder.checkpoint or "", *(grid.scene.path for grid in plan.grids)])
    old = _earlier(path)
    contents = contents_of(plan, encoder, options, path, progress, old.sources if old else ())
    known = _known(old, contents) if old else {}
    if old and not options.hash and known:
        code = old.code
    if old and _is_whole(old, contents, known) and code.is_met_by(old.code):
        progress(1, "The index is up to date")
        return old
    if known:
        progress(
            0, f"Keeping the tiles of {len(known):,} of the rasters, which are encoded already"
        )
    missing = [number for number in range(len(plan.grids)) if number not in known]
    kept = {
        known[number]: contents.sources[number] for number in sorted(known, key=known.__getitem__)
    }
    added = replace(contents, sources=tuple(contents.sources[number] for number in missing))
    rewrite(
        path,
        old if known else None,
        kept,
        plan.part(missing),
        added,
        code,
        options.scheduler,
        progress,
    )
    return open_index(path)


def rewrite(
    path: Path,
    old: Index | None,
    kept: Mapping[int, Source],
    plan: Plan,
    added: Contents,
    code: Code,
    scheduler: str | None,
    progress: Progress,
) -> None:
    """Write the index of the `kept` rasters of `old`, by rising number, and those of `plan`."""
    with open_journal(path, journal_recipe(added.sources)) as journal:
        if old and read_manifest(path).contents != old.contents:
            raise LandSiftError(f'Another job has just changed "{path}"; run this one again.')
        contents = replace(added, approximate=old.contents.approximate if old else True)
        if plan.grids:
            contents = fill_journal(journal, plan, contents, scheduler, progress)
        if not old:
            write_index(path, contents, journal, progress, code)
            return
        recipe = old.contents.recipe
        if plan.grids or len(kept) < len(old.sources):
            recipe = updated_recipe(recipe, [*kept], added.recipe)
        contents = replace(
            contents,
            recipe=recipe,
            approximate=old.contents.approximate,
            sources=(*kept.values(), *added.sources),
        )
        write_index(
            path, contents, Kept(old, [*kept], journal if plan.grids else None), progress, code
        )


def with_stretches(plan: Plan, progress: Progress) -> Plan:
    scenes = fit_stretches([grid.scene for grid in plan.grids], progress)
    pairs = zip(plan.grids, scenes, strict=True)
    return replace(plan, grids=[replace(grid, scene=scene) for grid, scene in pairs])


def contents_of(
    plan: Plan,
    encoder: EncoderIdentity,
    options: IndexOptions,
    index: Path,
    progress: Progress,
    earlier: Sequence[Source] = (),
) -> Contents:
    by_path, sources = {source.scene.path: source for source in earlier}, []
    for done, grid in enumerate(plan.grids):
        progress(done / len(plan.grids))
        source = Source.of(
            grid.scene, grid.tile_size, index, by_path.get(grid.scene.path), progress
        )
        sources.append(replace(source, recipe=source_recipe(encoder, options, source)))
    recipe = index_recipe(encoder, options, sources)
    return Contents(recipe, encoder, options.encoder.full_precision, options.grid, tuple(sources))


def _earlier(path: Path) -> Index | None:
    try:
        return open_index(path, check_imagery=False)
    except Untrusted:
        raise  # It is whole, and its other scenes must not be dropped unseen.
    except LandSiftError:
        return None


def _known(old: Index, wanted: Contents) -> dict[int, int]:
    """Return, for each wanted raster that `old` has encoded, its number there."""
    if old.contents.recipe == wanted.recipe:
        return {number: number for number in range(len(wanted.sources))}
    numbers = defaultdict(list)
    for number, source in reversed(list(enumerate(old.sources))):
        numbers[source.recipe].append(number)
    return {n: numbers[s.recipe].pop() for n, s in enumerate(wanted.sources) if numbers[s.recipe]}


def _is_whole(old: Index, wanted: Contents, known: Mapping[int, int]) -> bool:
    return (
        old.contents.encoder == wanted.encoder
        and len(known) == len(wanted.sources) == len(old.sources)
        and all(
            old.sources[there].is_at(wanted.sources[here].scene.path)
            for here, there in known.items()
        )
    )
