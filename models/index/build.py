"""Build an index, or finish an interrupted one."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.coverage import reading_notes
from ...options.encoder import PRESETS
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
from .manifest import Contents, read_manifest
from .plan import Plan, make_plan
from .recipe import index_recipe, journal_recipe, source_recipe, updated_recipe
from .reuse import ReusedEmbeddings
from .sources import RasterRecord, Source
from .store import open_index, write_index
from .trust import Untrusted, approve

_DEFAULTS = IndexOptions()


def preview_index(
    rasters: Sequence[RasterInput | str],
    options: IndexOptions = _DEFAULTS,
    progress: Progress = silent,
) -> str:
    """Say in words which tiles `build_index` would plan, from the rasters' headers."""
    roles = PRESETS[options.encoder.name].family.bands
    return make_plan(rasters, options, roles, progress).description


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
    one is complete.
    """
    path = Path(os.path.abspath(output))
    if path.suffix.lower() != INDEX_SUFFIX or path.is_dir():
        raise LandSiftError(
            f'"{path}" cannot be an index; name a file that ends in {INDEX_SUFFIX}.'
        )
    encoder = identify(options.encoder)
    plan = make_plan(rasters, options, encoder.family.bands, progress)
    approve([encoder.checkpoint or "", *(raster.path for raster in plan.rasters)])
    if (old := _earlier(path)) and _continues(old, plan, encoder):
        encoder = old.contents.encoder
    if old and old.contents.encoder.is_same(encoder):
        plan = _as_recorded(plan, old, progress)
    return build_plan(plan, path, encoder, options, progress).summary()


def build_plan(
    plan: Plan, path: Path, encoder: EncoderIdentity, options: IndexOptions, progress: Progress
) -> Index:
    """Build the index of these tiles at the absolute `path`, unless it stands there already."""
    code = choose_code(options.hash, encoder)
    progress(0, f"Planned {plan.description}")
    for note in reading_notes(plan.rasters[0]):  # It speaks for the others, which may be thousands.
        progress(0, note)
    plan = plan.with_stretches(progress)
    old = _earlier(path)
    contents = contents_of(plan, encoder, options, path, progress, old.sources if old else ())
    known = _known(old, contents) if old else {}
    if old and not options.hash and known:
        code = old.code
    if old and _is_up_to_date(old, contents, known) and code.is_met_by(old.code):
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
            path,
            contents,
            ReusedEmbeddings(old, [*kept], journal if plan.grids else None),
            progress,
            code,
        )


def _continues(old: Index, plan: Plan, encoder: EncoderIdentity) -> bool:
    """Tell whether `old` has some of these rasters by this preset, which may since have changed."""
    then, paths = old.contents.encoder, {raster.path for raster in plan.rasters}
    is_same_preset = then.is_preset and encoder.is_preset and then.name == encoder.name
    return is_same_preset and any(source.scene.path in paths for source in old.sources)


def _as_recorded(plan: Plan, old: Index, progress: Progress) -> Plan:
    """See unchanged rasters with the bands and stretch that `old` recorded for them."""
    by_path, rasters = {source.scene.path: source for source in old.sources}, list(plan.rasters)
    # Chips share a stretch, which a new one must be part of.
    has_new_chip = any(r.grid.is_chip and r.path not in by_path for r in rasters)
    for number, raster in enumerate(rasters):
        source, now = by_path.get(raster.path), RasterRecord.of(raster)
        if not source or (has_new_chip and raster.grid.is_chip):
            continue
        then = replace(source.scene, stretch=now.stretch, bands_chosen=now.bands_chosen)
        then = replace(then, radar=now.radar)
        if not (now.bands_chosen or source.scene.bands_chosen):
            then = replace(then, bands=now.bands)
        if then == now and source.is_unchanged():
            rasters[number] = replace(source.raster, bands_chosen=now.bands_chosen)
    if any(a.numbers != b.numbers for a, b in zip(rasters, plan.rasters, strict=True)):
        progress(0, "Keeping the bands that the index was built from; give bands to change them")
    return replace(plan, rasters=rasters)


def contents_of(
    plan: Plan,
    encoder: EncoderIdentity,
    options: IndexOptions,
    index: Path,
    progress: Progress,
    earlier: Sequence[Source] = (),
) -> Contents:
    by_path, sources = {source.scene.path: source for source in earlier}, []
    for done, (raster, grid) in enumerate(zip(plan.rasters, plan.grids, strict=True)):
        progress(done / len(plan.grids))
        source = Source.of(raster, grid.tile_size, index, by_path.get(raster.path), progress)
        sources.append(replace(source, recipe=source_recipe(encoder, options, source)))
    recipe = index_recipe(encoder, options, sources)
    return Contents(recipe, encoder, options.encoder.full_precision, options.grid, tuple(sources))


def _earlier(path: Path) -> Index | None:
    try:
        return open_index(path, check_imagery=False)
    except Untrusted:
        raise  # It is intact, and its other scenes must not be dropped unseen.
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


def _is_up_to_date(old: Index, wanted: Contents, known: Mapping[int, int]) -> bool:
    return (
        old.contents.encoder == wanted.encoder
        and len(known) == len(wanted.sources) == len(old.sources)
        and all(
            old.sources[there].is_at(wanted.sources[here].scene.path)
            for here, there in known.items()
        )
    )
