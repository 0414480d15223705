"""Turn a label per tile into what users get: polygons, areas, and a raster to preview."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...imagery.outputs import Layout
from ...options.colours import class_colours
from ...options.results import ClassArea, MapClass, Preview, SceneMap, UncertainTile
from ...options.scenes import UNKNOWN_NAME
from ..tables import write_table
from ..vectors import Vectors
from .head import UNKNOWN
from .names import merge_names
from .tiles import TiledScene

# About as many as an analyst reviews before the map is fitted again.
_REVIEWED = 50


@dataclass(frozen=True)
class Labelling:
    """`labels` are positions in `names`, or `UNKNOWN`; `values` are confidences or scores."""

    scene: TiledScene
    names: Sequence[str]
    labels: NDArray[np.intp]
    values: Vectors

    def scene_map(self, areas: Path | None = None) -> SceneMap:
        classes, labels = self._classes
        if areas:
            rows = [(c.name, c.tiles, "" if c.km2 is None else round(c.km2, 6)) for c in classes]
            write_table(areas, ("class", "tiles", "km2"), rows)
        scene, values = self.scene, self.values.astype(float).round(4).tolist()
        places = (scene.levels.tolist(), scene.cells.corners.tolist(), scene.cells.crs)
        return SceneMap(
            classes, labels.tolist(), values, *places, max(scene.planned - len(labels), 0)
        )

    def preview(self, path: Path, unmarked: NDArray[np.bool_]) -> Preview:
        """Write the raster, and list the least certain of the `unmarked` tiles."""
        (classes, labels), cells = self._classes, self.scene.cells
        legend = tuple(MapClass(code, c.name, c.colour) for code, c in enumerate(classes, 1))
        cells.write(labels + 1, path, Layout(("class",), legend))
        certainty = np.where(unmarked, self.values, np.inf)
        least = np.argpartition(certainty, min(_REVIEWED, len(labels) - 1))[:_REVIEWED]
        uncertain = [
            UncertainTile(
                cells.corners[tile].tolist(), classes[labels[tile]].name, float(certainty[tile])
            )
            for tile in sorted(least[unmarked[least]], key=certainty.__getitem__)
        ]
        return Preview(str(path), classes, uncertain, cells.crs)

    @cached_property
    def _classes(self) -> tuple[list[ClassArea], NDArray[np.intp]]:
        # UNKNOWN picks the last number, which is a user's own class if they gave one that name.
        names, numbers = merge_names([*self.names, *[UNKNOWN_NAME][: UNKNOWN in self.labels]])
        labels, cells = np.array(numbers)[self.labels], self.scene.cells
        counts = np.bincount(labels[cells.finest], minlength=len(names)).tolist()
        km2 = [None] * len(names)
        if cells.km2 is not None:
            km2 = np.bincount(labels, cells.km2 * cells.finest, len(names)).tolist()
        rows = zip(names, class_colours(names), counts, km2, strict=True)
        return [ClassArea(*row) for row in rows], labels
