"""The layers of one run of the update, which are a group in the project."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsLayerTreeNode,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
)

from ..algorithms.host import tr
from ..algorithms.inputs import raster_input
from ..algorithms.landcover.changes import style_changes
from ..algorithms.landcover.maps import shown_map
from ..algorithms.styles import style_written
from ..options.inputs import RasterInput
from ..options.results import MapClass, Written
from .result_layers import raster_layer, vector_layer

_STAGE = "landsift/stage"
CHANGES_FILE, REPORT_FILE = "changes.gpkg", "report.html"


def raster_titles() -> dict[str, str]:
    """Return the titles by the job's names for its rasters, from the top of the group down."""
    return {
        "output": tr("Updated land cover"),
        "aligned": tr("Old map"),
        "status": tr("Status"),
        "confidence": tr("Confidence"),
        "samples": tr("4. Transferred samples"),
        "change": tr("3. Change"),
        "filtered": tr("2. Filtered samples"),
        "refined": tr("1. Refined map"),
    }


def new_folder(parent: Path, stem: str) -> Path:
    """A new one each time, so that no file of an earlier run is overwritten while it is open."""
    folders = (parent / f"{stem}-{number}" for number in itertools.count(1))
    return next(folder for folder in folders if not os.path.exists(folder))


def file_map(layer: QgsRasterLayer) -> RasterInput:
    """Return a map with the classes of its style. Only the tools can fetch an online layer."""
    shown = shown_map(layer)
    return replace(raster_input(layer), variable=shown.variable, classes=shown.classes)


def open_layers(written: Written, folder: Path) -> dict[str, QgsMapLayer]:
    """Open and style a run's files for `Run.add`. It would stall QGIS, so call it in a task."""
    layers = {"changes": vector_layer(str(folder / CHANGES_FILE), tr("Changes"))}
    style_changes(layers["changes"], written.classes["output"])
    for name, title in raster_titles().items():
        if name in written.paths:
            layers[name] = raster_layer(written.paths[name], title)
            style_written(layers[name], written, name)
    layers["changes"].setCrs(layers["output"].crs())
    for layer in layers.values():
        layer.moveToThread(QgsApplication.instance().thread())
    return layers


class Run:
    def __init__(self, group: QgsLayerTreeGroup) -> None:
        self._group = group

    @classmethod
    def latest(cls) -> Run | None:
        """Return the topmost run that still has its map."""
        runs = map(cls, QgsProject.instance().layerTreeRoot().findGroups(True))
        return next((run for run in runs if run.layer("output") is not None), None)

    @classmethod
    def add(
        cls, layers: Mapping[str, QgsMapLayer], folder: Path, on_top: Collection[QgsMapLayer]
    ) -> Run:
        """Show a run in place of the one before, under those of `on_top` that lead the tree."""
        project = QgsProject.instance()
        root, earlier = project.layerTreeRoot(), cls.latest()
        marks = itertools.takewhile(on_top.__contains__, map(_layer_of, root.children()))
        group = root.insertGroup(len(list(marks)), folder.name)
        for name, layer in layers.items():
            layer.setCustomProperty(_STAGE, name)
            if earlier:  # Lists of layers do not show their groups.
                layer.setName(f"{layer.name()} ({folder.name.rpartition('-')[2]})")
            project.addMapLayer(layer, addToLegend=False)
            node = group.addLayer(layer)
            node.setExpanded(name == "output")
            node.setItemVisibilityChecked(name == "output")
        if earlier:
            earlier.show_image(None)
            earlier._group.setItemVisibilityChecked(False)
            earlier._group.setExpanded(False)
        return cls(group)

    @property
    def map(self) -> QgsRasterLayer:
        return self.layer("output")

    @property
    def folder(self) -> Path:
        return Path(self.map.source()).parent

    @property
    def classes(self) -> tuple[MapClass, ...]:
        return shown_map(self.map).classes

    @property
    def shows_image(self) -> bool:
        return self.layer("image") is not None

    def show_image(self, image: QgsRasterLayer | None) -> None:
        """Lay a copy of the image over the run, or remove it. The user's own layer stays put."""
        project = QgsProject.instance()
        if (shown := self.layer("image")) is not None:
            project.removeMapLayer(shown)
        if image is not None:
            (copy := image.clone()).setName(tr("New image"))
            copy.setCustomProperty(_STAGE, "image")
            self._group.insertLayer(0, project.addMapLayer(copy, addToLegend=False))
            self._group.children()[0].setExpanded(False)

    def layer(self, name: str) -> QgsMapLayer | None:
        layers = map(_layer_of, self._group.children())
        valid = (layer for layer in layers if layer is not None and layer.isValid())
        return next((layer for layer in valid if layer.customProperty(_STAGE) == name), None)


def _layer_of(node: QgsLayerTreeNode) -> QgsMapLayer | None:
    return node.layer() if isinstance(node, QgsLayerTreeLayer) else None
