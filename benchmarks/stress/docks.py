"""The usual steps in each dock. A case yields each action, with the test of its end."""

import os
from pathlib import Path
from unittest.mock import patch

from qgis.core import QgsGeometry, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.utils import iface, plugins

from ...algorithms.index_location import remember_index
from ...ui.example_layer import ExampleLayer
from ...ui.review_window import ReviewWindow
from .object_dock import modelled_count


def layer(path):
    kind = QgsVectorLayer if path.suffix in (".geojson", ".gpkg") else QgsRasterLayer
    return QgsProject.instance().addMapLayer(kind(str(path), path.stem), addToLegend=False)


def search(folder):
    """Open the index, draw a rectangle, mark three results, and add all matches."""
    dock, image = _dock("search"), _in_view(folder / "untiled.tif")
    remember_index(image, folder / "fine.landsift")
    page = dock.similar
    page.query.count.setValue(500)
    yield dock.show, page.query.isEnabled
    yield _step(dock, dock.add_place, QgsGeometry.fromRect(image.extent().scaled(0.02)))
    for row in range(3):
        page.hits.item(row).setSelected(True)
    yield _step(dock, page.right_button.click)
    yield _step(dock, page.matches_button.click)
    _expect("places match" in page.status.label.text(), page)


def find_roofs(folder):
    """Draw three boxes, find all, and click one object away."""
    dock, _ = _dock("search"), _in_view(folder / "before.tif")
    yield _step(dock, dock.show)
    for box in layer(folder / "boxes.gpkg").getFeatures():
        yield _step(dock, dock.add_place, box.geometry())
    yield _step(dock, dock.all_button.click)
    _expect(live := dock.objects.live, dock.objects)
    *_, last = live.layer.getFeatures()
    yield _step(dock, dock.add_place, last.geometry().pointOnSurface())


def count_objects(folder):
    return modelled_count(_dock("search"), _in_view(folder / "untiled.tif"))


def land_cover(folder):
    """Update the map, open the review of its changes, and draw reference points."""
    dock = _dock("landcover")
    for key, name in (("MAP", "map"), ("BEFORE", "early"), ("AFTER", "late")):
        dock.inputs.layers[key].setLayer(layer(folder / f"{name}.tif"))
    dock.inputs.legend.setCurrentIndex(dock.inputs.legend.count() - 1)
    dock.inputs.legend_table.setFilePath(str(folder / "legend.csv"))
    dock.inputs.folder.setFilePath(os.environ["LANDSIFT_STRESS_OUTPUT"])
    dock.show()
    yield dock.run_button.click, lambda: not dock.updates.is_busy
    _expect(dock.assess.map.currentLayer(), dock)
    dock.tabs.setCurrentIndex(1)
    yield dock.correct.largest_button.click, lambda: not dock.correct.lookups.is_busy
    _expect(window := dock.findChild(ReviewWindow), dock)
    window.close()
    yield lambda: dock.tabs.setCurrentIndex(2), dock.assess.draw_button.isEnabled
    yield dock.assess.draw_button.click, dock.assess.label_button.isEnabled


def outlines(folder):
    """Map from the example layer, and then add one example."""
    dock, image = _two_dates(folder)
    return _map_and_click(dock, image, folder / "marks.gpkg")


def buildings(folder):
    """Count from the marks, mark one more building, and write the briefing."""
    dock, image = _two_dates(folder)
    dock.scene.kind.setCurrentText("Buildings or other features")
    dock.scene.features.setLayer(footprints := layer(folder / "buildings.gpkg"))
    _add_examples(folder / "marks.gpkg", image)
    yield _step(dock, dock.show)
    _expect(dock.features.headline.text(), dock)
    *_, last = footprints.getFeatures()
    yield _step(dock, dock.marker.tool.drawn.emit, last.geometry().pointOnSurface())
    with patch("landsift.ui.briefing_button.open_file") as open_file:
        yield dock.briefing_button.click, lambda: not dock.briefing_button.is_busy
    _expect(open_file.called, dock)


def tiles(folder):
    dock, image = _dock("disasters"), _in_view(folder / "untiled.tif")
    dock.scene.kind.setCurrentText("Tiles")
    dock.scene.tile_size.setValue(256)
    return _map_and_click(dock, image, folder / "examples.geojson")


def federation(folder):
    dock = _dock("federation")
    dock.output.setFilePath(str(Path(os.environ["LANDSIFT_STRESS_OUTPUT"], "global.safetensors")))
    dock.show()
    yield (
        lambda: dock.add_files([str(f) for f in folder.glob("sites/*")]),
        dock.run_button.isEnabled,
    )
    yield dock.run_button.click, dock.report_button.isEnabled


def _dock(name):
    return plugins["landsift"].desktop.docks[name]


def _in_view(path):
    image = layer(path)
    iface.mapCanvas().setDestinationCrs(image.crs())
    iface.mapCanvas().setExtent(image.extent())
    return image


def _step(dock, act, *arguments):
    return lambda: act(*arguments), lambda: dock.is_up_to_date


def _expect(result, page):
    """A dock tells of a failure only in its status, and would seem quick."""
    if not result:
        raise RuntimeError(page.status.label.text())


def _two_dates(folder):
    dock, image = _dock("disasters"), _in_view(folder / "after.tif")
    dock.scene.before.setLayer(layer(folder / "before.tif"))
    return dock, image


def _add_examples(path, image):
    points, examples = layer(path), ExampleLayer.create(image.crs())
    for feature in points.getFeatures():
        examples.add(feature.geometry(), points.crs(), feature["class"], image)


def _map_and_click(dock, image, examples):
    _add_examples(examples, image)
    yield _step(dock, dock.show)
    _expect(QgsProject.instance().mapLayersByName("Classes"), dock)
    count = (marks := ExampleLayer.find().layer).featureCount()
    yield _step(dock, dock.marker.tool.drawn.emit, QgsGeometry.fromPointXY(image.extent().center()))
    _expect(marks.featureCount() > count, dock)
