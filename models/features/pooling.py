"""Pool the spectra, the tokens and the change between two dates over each feature."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ...imagery.pixel_grid import BLOCK, grown
from ..dense.dino import PATCH, WIDTH
from ..landcover.block import Block, Mask, Planes
from ..landcover.study_area import Layers
from ..outlines.evidence import Evidence
from ..outlines.examples import lattice_inside
from ..outlines.scene import Recipe, Scene
from ..physics.clouds import CloudRule, is_clouded
from ..physics.sampling import AFTER, BEFORE, sampled_values
from ..vectors import Vectors, unit
from .shapes import Pieces, Shapes
from .structure import BLUR, align, correlations, detail

MEASURES = TEXTURE, STRUCTURE, COLOUR, CONTRAST = range(4)
"""The tokens' cosine distance, 1 minus the edges' correlation, the spectra's distance, and how
strong the edges were before."""

# Of each piece.
_PIXELS = 256
# Pixels take turns to look a quarter of a patch aside, so that a small feature has several tokens.
_QUARTERS = np.array([[-1, -1], [1, 1], [-1, 1], [1, -1]]) / 4
# A roof's edge is its surest structure, and lies just outside many footprints.
_RIM = 2
# In metres: how far the dates may be apart, by viewing angle and by georeferencing.
_OFFSET = 8
_MIN_REACH, _MAX_REACH = 2, 16


@dataclass(frozen=True)
class Pooled:
    """A row for each feature: means over the part of it that every date shows.

    Attributes:
        seen: (n,) that part's share.
        spectra: (n, 2 x planes): each plane's mean, and then its spread.
        margins: (n, rules), positive where a physical rule finds its class on most of a feature.
        tokens: (n, 384) of the later date, or (n, 0) without the encoder.
        measures: (n, `MEASURES`), or (n, 0) without an earlier date.
    """

    seen: Vectors
    spectra: Vectors
    margins: Vectors
    tokens: NDArray[np.float16]
    measures: Vectors

    @property
    def observed(self) -> Mask:
        return np.asarray(self.seen >= 0.5)

    def __getitem__(self, rows: NDArray[np.intp] | Mask | slice) -> Pooled:
        return Pooled(*(table[rows] for table in vars(self).values()))


def pool(
    scene: Scene, shapes: Shapes, recipe: Recipe, with_encoder: bool, scheduler: str | None
) -> Pooled:
    """Only the ground under the features is read and encoded."""
    recipe = replace(recipe, token_axes=None)
    return _Pooling(scene, recipe, with_encoder).run(shapes, scheduler)


@dataclass(frozen=True)
class _Spot:
    """A piece's (n, 2) rows and columns in its block, without and with its rim."""

    inner: NDArray[np.intp]
    rimmed: NDArray[np.intp]


class _Pooling:
    """Works on the pixels that the encoder sees, which are `shrink` of the scene's to a side."""

    def __init__(self, scene: Scene, recipe: Recipe, with_encoder: bool) -> None:
        self._scene, self._recipe = scene, recipe
        self._shrink = max(round(scene.patch / PATCH), 1)
        self._grid = scene.grid.coarser(self._shrink)
        reach = round(_OFFSET / (self._grid.resolution or 0.5))
        self._reach = min(max(reach, _MIN_REACH), _MAX_REACH)
        # Threads may not read, so all that needs the scene's sample is fetched here.
        self._dense, self._own = scene.dense if with_encoder else {}, scene.spectra
        self._clouds = {
            name: CloudRule.of(raster, sampled_values(scene.plots, name))
            for name, raster in scene.dates.rasters.items()
        }
        for kind in recipe.kinds:
            scene.rule(kind)

    def run(self, shapes: Shapes, scheduler: str | None) -> Pooled:
        geometries = shapely.transform(shapes.geometries, lambda xy: xy / self._shrink)
        pieces = Pieces.of(geometries, self._grid.outline)
        groups, total = self._by_block(pieces), self._blank(len(geometries))
        if scheduler:
            self._scene.encode_on(scheduler, self._reached(pieces), bool(self._dense))

        def compute(block: Block) -> Layers:
            members = groups[block.window.flatten()]
            return vars(self._pool_block(block, pieces.polygons[members]))

        with self._scene.dates.on(self._grid).open(self._scene.progress) as area:
            windows = [Window(*edges) for edges in groups]
            for window, tables in area.stream(compute, 0, windows) if windows else ():
                members = groups[window.flatten()]
                weights = tables.pop("seen") * pieces.shares[members, None]
                np.add.at(total.seen, pieces.owners[members], weights)
                for name, table in tables.items():
                    np.add.at(getattr(total, name), pieces.owners[members], weights * table)
        for table in (total.spectra, total.margins, total.tokens, total.measures):
            table /= np.maximum(total.seen, 1e-3)
        return replace(total, seen=total.seen[:, 0])

    def _reached(self, pieces: Pieces) -> Iterator[Window]:
        """Yield the scene's pixels that each piece may lie on, however far the dates are apart."""
        reach = self._reach * (BEFORE in self._dense) + 1
        for left, top, right, bottom in shapely.bounds(pieces.polygons).astype(int).tolist():
            window = grown(Window(left, top, right - left, bottom - top), reach)
            yield Window(*(side * self._shrink for side in window.flatten()))

    def _blank(self, count: int) -> Pooled:
        has_before = BEFORE in self._scene.dates.rasters
        return Pooled(
            np.zeros((count, 1), np.float32),
            np.zeros((count, 2 * self._recipe.plane_count), np.float32),
            np.zeros((count, len(self._recipe.kinds)), np.float32),
            np.zeros((count, WIDTH * bool(self._dense)), np.float16),
            np.zeros((count, len(MEASURES) * has_before), np.float32),
        )

    def _by_block(self, pieces: Pieces) -> dict[tuple[int, ...], list[int]]:
        """Group the pieces by the block of their corner, under the window that holds them all."""
        bounds, blocks = shapely.bounds(pieces.polygons).astype(int), defaultdict(list)
        for number, (left, top) in enumerate((bounds[:, :2] // BLOCK).tolist()):
            blocks[top, left].append(number)
        groups = {}
        for _, members in sorted(blocks.items()):
            (left, top), (right, bottom) = bounds[members, :2].min(0), bounds[members, 2:].max(0)
            window = Window(*map(int, (left, top, right - left + 1, bottom - top + 1)))
            groups[grown(window, _RIM + _MAX_REACH + BLUR).flatten()] = members
        return groups

    def _pool_block(self, block: Block, polygons: NDArray[np.object_]) -> Pooled:
        evidence, rows = self._scene.evidence(self._recipe, block), self._blank(len(polygons))
        corner = np.array([block.window.row_off, block.window.col_off])
        spots = [
            _Spot(*(lattice_inside(p, _PIXELS)[:, ::-1].astype(np.intp) - corner for p in pair))
            for pair in zip(polygons, shapely.buffer(polygons, _RIM, quad_segs=1), strict=True)
        ]
        offsets = np.zeros((len(spots), 2), np.intp)
        if BEFORE in block.images:
            planes = evidence.planes if self._recipe.spectra is self._own else None
            offsets = self._compare(block, spots, rows.measures, planes, evidence.valid)
        clouds = [rule.suspects(block.images[name]) for name, rule in self._clouds.items()]
        for number, (spot, offset) in enumerate(zip(spots, offsets, strict=True)):
            is_seen = evidence.valid[*spot.inner.T]
            if not is_seen.any() or any(is_clouded(c, spot.inner, BLUR) for c in clouds):
                continue
            rows.seen[number], pixels = is_seen.mean(), spot.inner[is_seen]
            _pool_spectra(evidence, pixels, offset, rows[number : number + 1])
            if self._dense:
                self._pool_tokens(pixels + corner, offset, rows[number : number + 1])
        return rows

    def _compare(
        self,
        block: Block,
        spots: list[_Spot],
        measures: Vectors,
        planes: Planes | None,
        valid: Mask,
    ) -> NDArray[np.intp]:
        """Fill in the change of structure and colour, and return the later date's offsets."""
        after, before = self._own.by_date(self._own.planes(block) if planes is None else planes)
        then, now = (detail(date[:3], valid) for date in (before, after))
        surfaces = np.array([correlations(then, now, spot.rimmed, self._reach) for spot in spots])
        offsets, likeness = align(surfaces, np.array([spot.inner.mean(axis=0) for spot in spots]))
        measures[:, STRUCTURE] = 1 - likeness
        for row, spot, offset in zip(measures, spots, offsets, strict=True):
            row[CONTRAST] = then[:, *spot.rimmed.T].std()
            if len(pixels := spot.inner[valid[*spot.inner.T] & valid[*(spot.inner + offset).T]]):
                change = after[:, *(pixels + offset).T] - before[:, *pixels.T]
                row[COLOUR] = np.sqrt(np.square(change).mean(axis=0)).mean()
        return offsets

    def _pool_tokens(self, pixels: NDArray[np.intp], offset: NDArray[np.intp], row: Pooled) -> None:
        """Compare patch by patch: interpolated tokens lose the detail that tells rubble."""
        patch = self._scene.patch
        shifts = _QUARTERS[np.arange(len(pixels)) % len(_QUARTERS)]
        cells = np.floor((pixels + 0.5) * self._shrink / patch + shifts)
        cells, counts = np.unique(cells, axis=0, return_counts=True)
        places, shares = (cells + 0.5) * patch, (counts / len(pixels)).astype(np.float32)
        tokens, around = self._dense[AFTER].at(places + offset * self._shrink)
        row.tokens[:] = shares @ tokens
        if BEFORE in self._dense:
            # Season and sensor move all tokens of a date alike, and so does their mean.
            now, then = tokens - around, np.subtract(*self._dense[BEFORE].at(places))
            row.measures[:, TEXTURE] = 1 - shares @ (unit(now) * unit(then)).sum(axis=1)


def _pool_spectra(
    evidence: Evidence, pixels: NDArray[np.intp], offset: NDArray[np.intp], row: Pooled
) -> None:
    moved = pixels + offset
    moved = np.where(evidence.valid[*moved.T, None], moved, pixels)
    values = evidence.planes[:, *moved.T]
    row.spectra[:] = np.concatenate([values.mean(axis=1), values.std(axis=1)])
    row.margins[:] = np.median(evidence.margins[:, *moved.T], axis=1)
