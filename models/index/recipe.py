"""Digests of all that went into an index's embeddings, by which a build knows its earlier work.

The texts that are hashed here are part of the index format: one changed character would make every
stored index look out of date. Paths and times stay out, so that a folder can move.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence

from ...options.search import IndexOptions
from ..encoders.identity import EncoderIdentity
from .sources import Source


def index_recipe(encoder: EncoderIdentity, options: IndexOptions, sources: Iterable[Source]) -> str:
    grid = options.grid
    tiling = (
        f"GridOptions(tile_size={grid.tile_size}, overlap={grid.overlap}, levels={grid.levels})"
    )
    area = _tuple(
        [f"Region(geometry={r.geometry!r}, crs={r.crs!r}, id={r.id})" for r in options.area]
    )
    settings = _tuple([_encoder(encoder), str(options.encoder.full_precision), tiling, area])
    return _digest("".join([settings, *map(_source, sources)]))


def source_recipe(encoder: EncoderIdentity, options: IndexOptions, source: Source) -> str:
    """Unlike the index's recipe, this is the same however the options' numbers were typed."""
    area = json.dumps([(region.geometry, region.crs) for region in options.area])
    values = (
        options.encoder.full_precision,
        float(options.grid.overlap),
        options.grid.levels,
        area,
    )
    settings = _tuple([_encoder(encoder), *map(repr, values)])
    return _digest(_tuple([settings, _source(source)]))[:32]


def journal_recipe(sources: Iterable[Source]) -> str:
    return _digest(f"({[source.recipe for source in sources]},)")


def updated_recipe(earlier: str, kept: Sequence[int], added: str) -> str:
    """Return the recipe of an index that keeps the sources numbered `kept`, and gains others."""
    return _digest(f"('{earlier}', {list(kept)}, '{added}')")


def _encoder(encoder: EncoderIdentity) -> str:
    return (
        f"EncoderIdentity(name={encoder.name!r}, architecture={encoder.architecture!r}, "
        f"revision={encoder.revision!r}, preprocessing={encoder.preprocessing!r}, checkpoint=None)"
    )


def _source(source: Source) -> str:
    scene = source.scene
    stretch = scene.stretch and f"Stretch(low={scene.stretch.low}, high={scene.stretch.high})"
    record = (
        f"Scene(path='', width={scene.width}, height={scene.height}, "
        f"geotransform={scene.geotransform}, crs={scene.crs!r}, band_count={scene.band_count}, "
        f"bands={scene.bands}, kind={scene.kind!r}, nodata={scene.nodata}, stretch={stretch})"
    )
    content = source.pixel_digest or [file.digest for file in source.files] or scene.path
    return _tuple([record, str(source.tile_size), repr(content)])


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
