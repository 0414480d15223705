"""The search dock with 20,000 objects, as many again under the threshold, and 900 zones.

Finding so many takes long, so the worker's answer is modelled. All that QGIS does with it is real.
"""

import gc
import os
from itertools import product
from pathlib import Path
from unittest.mock import patch

from qgis.core import QgsFeature, QgsGeometry, QgsPointXY, QgsProject, QgsRectangle, QgsVectorLayer

from ...engine.jobs import Jobs
from ...engine.messages import Pieces, in_pieces
from ...options.objects import FoundObject, FoundObjects

_OBJECTS_ACROSS, _ZONES_ACROSS = 200, 30


def modelled_count(dock, image):
    """Yield each action with the test of its end: find, slide, split, correct, keep and save."""
    page, extent = dock.objects, image.extent()
    found, zones = _modelled(image), _zones(image)
    gc.collect()  # Or the leftovers of modelling would be collected during the first step.
    dock.pages.setCurrentWidget(page)

    def split():
        page.zones.layers.setLayer(zones)
        page.zones.layers.activated.emit(page.zones.layers.currentIndex())

    with patch.object(Jobs, "find_objects", lambda *_: found, create=True):
        for act in (
            dock.show,
            lambda: dock.add_place(QgsGeometry.fromRect(extent.scaled(0.004))),
            dock.all_button.click,
            lambda: page.threshold.slider.setValue(0),
            page.threshold.auto_button.click,
            split,
            lambda: dock.add_place(next(page.live.layer.getFeatures()).geometry().centroid()),
            page.keep_button.click,
            lambda: page.save(Path(os.environ["LANDSIFT_CACHE"], "objects.gpkg")),
        ):
            yield act, lambda: dock.is_up_to_date
    if not page.count.text().endswith("20,000") or "Saved" not in page.status.label.text():
        raise RuntimeError(page.status.label.text())


def _cells(extent, across):
    width, height = extent.width() / across, extent.height() / across
    for column, row in product(range(across), repeat=2):
        middle = QgsPointXY(
            extent.xMinimum() + (column + 0.5) * width, extent.yMinimum() + (row + 0.5) * height
        )
        yield QgsRectangle.fromCenterAndSize(middle, width, height)


def _modelled(image):
    """Return round objects in pieces of text, as a long result comes from the worker."""
    objects = []
    for number, cell in enumerate(_cells(image.extent(), _OBJECTS_ACROSS)):
        outline = QgsGeometry.fromPointXY(cell.center()).buffer(cell.width() / 3, 8)
        objects.append(
            FoundObject(number % 100 / 100, bytes(outline.asWkb()).hex(), 9, 3, 3, 0, False)
        )
    *messages, _ = in_pieces({"result": FoundObjects(objects, 20_000, 0.5, None)})
    pieces = Pieces(len(objects))
    pieces.texts = [message["piece"][2] for message in messages]
    return FoundObjects(pieces, 20_000, 0.5, image.crs().toWkt())


def _zones(image):
    zones = QgsVectorLayer("Polygon", "zones", "memory")
    zones.setCrs(image.crs())
    for cell in _cells(image.extent(), _ZONES_ACROSS):
        (feature := QgsFeature()).setGeometry(QgsGeometry.fromRect(cell))
        zones.dataProvider().addFeature(feature)
    return QgsProject.instance().addMapLayer(zones, addToLegend=False)
